"""The lowerings that differ from the basic ones."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from ascendtile import ir
from ascendtile.ops import Op, copies, instructions
from ascendtile.passes.emitter import Emitter

from ..basic import lowerings as basic
from . import crossings

# The user gives these ops the counts of their calls. Every other lowering leaves an empty call out itself.
_COUNTS = {
    **dict.fromkeys(
        (instructions.wholereducemax, instructions.wholereducemin, instructions.wholereducesum),
        ("mask", "repeattimes"),
    ),
    **dict.fromkeys(
        (instructions.block_reduce_max, instructions.block_reduce_min, instructions.block_reduce_sum),
        ("mask", "repeat"),
    ),
    **dict.fromkeys((instructions.brcb, instructions.brcb_experiment), ("repeat_times",)),
    instructions.gatherb: ("repeat_time",),
    instructions.fill_experiment: ("repeatTimes",),
}


def _unless_empty(op: Op, counts: tuple[str, ...]) -> Callable[..., None]:
    """The 950 does not promise that a vector call with a count of 0 does nothing."""
    lowering = basic.LOWERINGS[op]

    @functools.wraps(lowering)
    def lower(b: Emitter, *args: Any) -> None:
        given = inspect.signature(lowering).bind(b, *args).arguments
        with b.when(functools.reduce(ir.both, (ir.differs(given[name], 0) for name in counts))):
            lowering(b, *args)

    return lower


LOWERINGS: dict[Op, Callable[..., None]] = {
    **basic.LOWERINGS,
    **{op: _unless_empty(op, counts) for op, counts in _COUNTS.items()},
    copies.send_to_vectors: crossings.send_to_vectors,
    copies.send_to_cube: crossings.send_to_cube,
}
