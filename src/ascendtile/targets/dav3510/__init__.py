"""The compiler's back end for the Ascend 950. It is the basic one, with the differences in this folder."""

from dataclasses import replace

from ascendtile.hardware import Pipe
from ascendtile.passes import PassConfigKey

from .. import basic
from .lowerings import LOWERINGS
from .passes import LOW_LEVEL_PASSES, PASSES

_ADDED = {Pipe.S: {"SetLoadDataRepeatWithStride"}, Pipe.MTE1: {"LoadDataWithStride"}}
_REMOVED = {Pipe.MTE1: {"InitConstValue", "LoadDataWithTranspose"}}

TARGET = replace(
    basic.TARGET,
    passes=PASSES,
    low_level_passes=LOW_LEVEL_PASSES,
    costly=(PassConfigKey.DIRECT_COPIES, *basic.TARGET.costly),
    instructions={
        pipe: frozenset(names).union(_ADDED.get(pipe, ())).difference(_REMOVED.get(pipe, ()))
        for pipe, names in basic.TARGET.instructions.items()
    },
    lowerings=LOWERINGS,
    substitutes={},  # A call that the table does not give this chip is refused.
)
