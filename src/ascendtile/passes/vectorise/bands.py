"""Cuts a range into bands, if the temporaries for the whole of it would take too much of UB."""

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES, Memory
from ascendtile.ops import op_of

from ..context import Context
from .domain import Domain
from .nests import is_independent
from .predication import Sequential

_BAND_BYTES = 16 * 1024
"""An instruction on this much takes a few times longer than its start-up."""
_ALIGNED = 32
"""A band of the last axis is a multiple of this, so that each starts on a block."""


def band_of(
    domain: Domain, steps: ir.Block, body: ir.Block, context: Context, shares_rows: bool
) -> tuple[ir.Var, int] | None:
    """The axis to cut and the length of a band, given the predicated `steps` and their tile ops."""
    temporaries = [it for it in ir.buffers_in(body) if it.scratch and it.memory is Memory.UB]
    largest, allowed = max((it.bytes for it in temporaries), default=0), context.options.temporary_bytes
    if any(op_of(call).uses_reserved_space(call) for call in ir.find(body, ir.Call)):
        largest = max(largest, BLOCK_BYTES)
    if largest <= allowed:
        context.largest_temporary = max(context.largest_temporary, largest)
        return None
    bands = ir.ceil_div(largest, max(min(allowed, _BAND_BYTES), 1))
    for axis in domain.axes if allowed else ():
        unit = _ALIGNED if axis is domain.axes[-1] else 1
        if axis.limit > unit and is_independent(axis.var, steps, domain, temporaries):
            most = max(axis.limit // bands // unit, 1) * unit
            return axis.var, _even_length(axis.extent, most, unit, 2 if shares_rows else 1)
    free = next((var for var in domain.vars if is_independent(var, steps, domain, temporaries)), None)
    # If the iterations read what others write, a scalar loop would give another result.
    if free is None or (allowed > 0 and largest <= context.options.chip.usable(Memory.UB) // 2):
        context.largest_temporary = max(context.largest_temporary, allowed)
        return None
    if len(domain.axes) > 1:
        return free, 1
    cause = "its temporaries do not fit in UB beside the kernel's buffers"
    raise Sequential(steps[0].span, cause, "use smaller tiles")


def _even_length(extent: ir.Int, most: int, unit: int, cores: int) -> int:
    """A length that gives each core the same number of whole bands, if one is not much shorter."""
    lengths = range(most, most // 4, -unit) if isinstance(extent, int) else ()
    return next((length for length in lengths if extent % (length * cores) == 0), most)
