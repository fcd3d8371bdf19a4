"""The compiler's back end for the Atlas A2 and A3, whose cube and vector cores are separate."""

from ascendtile.passes import Target

from .instructions import INSTRUCTIONS
from .lowerings import LOWERINGS, scalars
from .passes import COSTLY, PASSES, VERIFIED_AFTER

TARGET = Target(
    passes=PASSES,
    verified_after=VERIFIED_AFTER,
    costly=COSTLY,
    instructions=INSTRUCTIONS,
    lowerings=LOWERINGS,
    scalar_maths=scalars.scalar_maths,
    flush_line=scalars.flush_line,
)
