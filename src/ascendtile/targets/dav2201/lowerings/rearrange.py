"""Strided, reversed, grouped, broadcast and transposed copies within UB."""

from contextlib import ExitStack
from typing import Any

from ascendtile import ir
from ascendtile.ops import parallel as records
from ascendtile.ops.parallel import Steps
from ascendtile.ops.record import Anything, Count, In, Out
from ascendtile.ops.shapes import start_of
from ascendtile.passes.emitter import Emitter

from .registry import lowers


def _offset(tile: ir.Region, steps: tuple[Steps, ...], extents: tuple[Any, ...], counters: list[Any]) -> Any:
    offset = start_of(tile)
    for own, extent, counter in zip(steps, extents, counters, strict=True):
        for step, stride in zip(own, tile.buffer.strides, strict=True):
            offset += (counter if step > 0 else counter - (extent - 1)) * step * stride
    return ir.simplify(offset)


@lowers(records.rearrange)
def rearrange(
    b: Emitter, dst: Out, src: In, count: Count, extents: Anything, dst_steps: Anything, src_steps: Anything
) -> None:
    extents = (count, *extents)
    with ExitStack() as loops:
        counters = [loops.enter_context(b.loop(extent)) for extent in extents]
        value = ir.Load(src.buffer, (_offset(src, src_steps, extents, counters),), src.dtype)
        b.store(dst.buffer, (_offset(dst, dst_steps, extents, counters),), value)
