"""The rows and columns of a GM tensor that a copy moves."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Memory
from ascendtile.ir import (
    Int,
    Mode,
    Ref,
    Region,
    both,
    equal,
    maximum,
    minimum,
    proves,
    select,
    show,
    simplify,
)
from ascendtile.ops.shapes import row_axis, start_of
from ascendtile.passes.emitter import Emitter


def check_whole_shapes(src: Region, dst: Region) -> None:
    """Refuses a copy of whole buffers that would leave out a part, since it does not say which part.

    A tensor that is smaller than its tile is only the usual edge: padded on loading, clipped on storing.
    """
    inner, outer = (dst, src) if dst.memory is Memory.GM else (src, dst)
    if src.is_whole and dst.is_whole and proves(inner.size > outer.size):
        cause = f"cannot copy {src.name} {show(src.extents)} to {dst.name} {show(dst.extents)}"
        raise Error(Kind.SHAPE, cause, remedy="slice the larger one, or index it at the tile's first element")


@dataclass(frozen=True, slots=True)
class Plane:
    """Rows and columns of a GM tensor, clipped to its shape. Either count may be 0."""

    region: Region
    rows: Any
    cols: Any
    pitch: Any

    def ref(self, mode: Mode, row: Int = 0) -> Ref:
        offset = simplify(start_of(self.region) + row * self.pitch)
        size = simplify((self.rows - row - 1) * self.pitch + self.cols)
        return Ref(self.region.buffer, offset, size, mode, self.region)

    @property
    def is_filled(self) -> Any:
        return both(self.rows > 0, self.cols > 0)


def plane_of(b: Emitter, region: Region, max_rows: Int, max_cols: Int, inside: Any = True) -> Plane:
    buffer, axis = region.buffer, row_axis(region)

    def clipped(index: int, most: Int) -> Any:
        wanted = minimum(region.extents[index], most)
        return maximum(minimum(wanted, buffer.shape[index] - region.starts[index]), 0)

    rows = b.let("rows", select(inside, 1 if axis is None else clipped(axis, max_rows), 0))
    cols = b.let("cols", clipped(-1, max_cols))
    return Plane(region, rows, cols, buffer.shape[-1] if axis is None else simplify(buffer.strides[axis]))


def outer_axes(region: Region) -> list[int]:
    """The moving axes that are neither rows nor columns."""
    return [axis for axis in region.long_axes if axis < (row_axis(region) or 0)]


@contextmanager
def planes(b: Emitter, gm: Region, local: Region) -> Iterator[tuple[Region, Region, Any]]:
    """Loops over any outer axes. Yields both sides' rows and columns, and whether GM has such a plane."""
    outer = outer_axes(gm)
    inside: Any = True
    local_axes = [axis for axis in local.long_axes if axis < len(local.extents) - 1]
    if len(local_axes) <= len(outer) and outer:
        local, local_axes = _unflattened(local, gm), list(range(len(outer)))
    with ExitStack() as loops:
        for gm_axis, local_axis in zip(outer, local_axes, strict=False):
            index = loops.enter_context(
                b.loop(minimum(gm.extents[gm_axis], local.extents[local_axis]), "plane")
            )
            gm = gm.with_axis(gm_axis, gm.starts[gm_axis] + index, 1)
            local = local.with_axis(local_axis, local.starts[local_axis] + index, 1)
            inside = both(inside, gm.starts[gm_axis] < gm.buffer.shape[gm_axis])
        yield gm, local, simplify(inside)


def _unflattened(local: Region, gm: Region) -> Region:
    """`local`, which has fewer axes than `gm`, in `gm`'s shape."""
    shape = tuple(gm.extents[axis] for axis in sorted({*gm.long_axes, len(gm.extents) - 1}))
    if local.buffer.is_fractal or not local.is_whole or not proves(equal(gm.size, local.size)):
        raise Error(Kind.SHAPE, f"cannot copy between shapes {show(gm.extents)} and {show(local.extents)}")
    return replace(local.buffer, shape=shape, base=local.buffer.root, address=None).whole()
