"""The compiler's back end in Ascend C's basic API. It serves the Atlas A2 and A3 as it is."""

from ascendtile.passes import Target

from .instructions import INSTRUCTIONS
from .lowerings import LOWERINGS, scalars
from .passes import COSTLY, LOW_LEVEL_PASSES, PASSES, VERIFIED_AFTER

TARGET = Target(
    passes=PASSES,
    low_level_passes=LOW_LEVEL_PASSES,
    verified_after=VERIFIED_AFTER,
    costly=COSTLY,
    instructions=INSTRUCTIONS,
    lowerings=LOWERINGS,
    scalar_maths=scalars.scalar_maths,
    flush_line=scalars.flush_line,
)
