"""The back ends for the chips whose AI Core has both the cube unit and the vector unit.

Each is the basic target, with a block's cores joined into one, and with substitutes for what the chip lacks.
"""

from dataclasses import replace

from ascendtile.hardware import DAV_2002, DAV_3002

from .. import basic
from .lowerings import LOWERINGS
from .passes import PASSES, VERIFIED_AFTER
from .substitutes import INSTRUCTIONS, SUBSTITUTES

TARGETS = {
    arch: replace(
        basic.TARGET,
        passes=PASSES,
        verified_after=VERIFIED_AFTER,
        instructions=INSTRUCTIONS,
        lowerings=LOWERINGS,
        substitutes=SUBSTITUTES[arch],
    )
    for arch in (DAV_3002, DAV_2002)
}
