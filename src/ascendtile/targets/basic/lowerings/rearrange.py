"""Strided, reversed, grouped, broadcast and transposed copies within UB."""

from collections.abc import Sequence
from typing import Any

from ascendtile import ir
from ascendtile.ops import parallel as records
from ascendtile.ops.parallel import Steps
from ascendtile.ops.record import Anything, Count, In, Out
from ascendtile.ops.shapes import start_of
from ascendtile.passes.emitter import Emitter

from ..vector.rearranging import routes
from ..vector.rearranging.nests import Axis, Nest
from .registry import lowers


@lowers(records.rearrange)
def rearrange(
    b: Emitter, dst: Out, src: In, count: Count, extents: Anything, dst_steps: Anything, src_steps: Anything
) -> None:
    extents = (count, *extents)
    axes = tuple(
        Axis.of(extent, _flat(dst, to), _flat(src, source), min(_room(dst, to), _room(src, source)))
        for extent, to, source in zip(extents, dst_steps, src_steps, strict=True)
    )
    starts = _first(dst, dst_steps, extents), _first(src, src_steps, extents)
    routes.rearrange(b, Nest(dst.buffer, starts[0], src.buffer, starts[1], axes))


def _flat(tile: ir.Region, steps: Steps) -> int:
    return sum(step * stride for step, stride in zip(steps, tile.buffer.strides, strict=True))


def _room(tile: ir.Region, steps: Steps) -> float:
    """The most iterations that stay inside the buffer."""
    pairs = zip(tile.buffer.shape, steps, strict=True)
    return min(((size - 1) // abs(step) + 1 for size, step in pairs if step), default=float("inf"))


def _first(tile: ir.Region, steps: Sequence[Steps], extents: Sequence[ir.Int]) -> Any:
    """The element of the first iteration, which is at the far end of each axis that is walked backwards."""
    backwards = (_flat(tile, tuple(min(step, 0) for step in own)) for own in steps)
    lead = sum((1 - extent) * step for extent, step in zip(extents, backwards, strict=True))
    return ir.simplify(start_of(tile) + lead)
