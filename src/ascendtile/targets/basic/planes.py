"""The rows and columns of a GM tensor that a copy moves."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Memory
from ascendtile.ops.shapes import row_axis, start_of
from ascendtile.passes.emitter import Emitter


def check_whole_shapes(src: ir.Region, dst: ir.Region) -> None:
    """Refuses a copy of whole buffers that would leave out a part, since it does not say which part.

    A tensor that is smaller than its tile is only the usual edge: padded on loading, clipped on storing.
    """
    inner, outer = (dst, src) if dst.memory is Memory.GM else (src, dst)
    if src.is_whole and dst.is_whole and ir.proves(inner.size > outer.size):
        cause = f"cannot copy {src.name} {ir.show(src.extents)} to {dst.name} {ir.show(dst.extents)}"
        raise Error(Kind.SHAPE, cause, remedy="slice the larger one, or index it at the tile's first element")


@dataclass(frozen=True, slots=True)
class Plane:
    """Rows and columns of a GM tensor, clipped to its shape. Either count may be 0."""

    region: ir.Region
    rows: Any
    cols: Any
    pitch: Any

    def ref(self, mode: ir.Mode, row: ir.Int = 0) -> ir.Ref:
        offset = ir.simplify(start_of(self.region) + row * self.pitch)
        size = ir.simplify((self.rows - row - 1) * self.pitch + self.cols)
        return ir.Ref(self.region.buffer, offset, size, mode, self.region)

    @property
    def is_filled(self) -> Any:
        return ir.both(self.rows > 0, self.cols > 0)


def plane_of(b: Emitter, region: ir.Region, max_rows: ir.Int, max_cols: ir.Int, inside: Any = True) -> Plane:
    buffer, axis = region.buffer, row_axis(region)

    def clipped(index: int, most: ir.Int) -> Any:
        wanted = ir.minimum(region.extents[index], most)
        return ir.maximum(ir.minimum(wanted, buffer.shape[index] - region.starts[index]), 0)

    rows = b.let("rows", ir.select(inside, 1 if axis is None else clipped(axis, max_rows), 0))
    cols = b.let("cols", clipped(-1, max_cols))
    return Plane(region, rows, cols, buffer.shape[-1] if axis is None else ir.simplify(buffer.strides[axis]))


def outer_axes(region: ir.Region) -> list[int]:
    """The moving axes that are neither rows nor columns."""
    return [axis for axis in region.long_axes if axis < (row_axis(region) or 0)]


@contextmanager
def planes(b: Emitter, gm: ir.Region, local: ir.Region) -> Iterator[tuple[ir.Region, ir.Region, Any]]:
    """Loops over any outer axes. Yields both sides' rows and columns, and whether GM has such a plane."""
    gm, local = _stacked(gm, _as_column(local, gm))
    outer = outer_axes(gm)
    inside: Any = True
    local_axes = [axis for axis in local.long_axes if axis < len(local.extents) - 1]
    if len(local_axes) <= len(outer) and outer:
        local, local_axes = _unflattened(local, gm), list(range(len(outer)))
    with ExitStack() as loops:
        for gm_axis, local_axis in zip(outer, local_axes, strict=False):
            index = loops.enter_context(
                b.loop(ir.minimum(gm.extents[gm_axis], local.extents[local_axis]), "plane")
            )
            gm = gm.with_axis(gm_axis, gm.starts[gm_axis] + index, 1)
            local = local.with_axis(local_axis, local.starts[local_axis] + index, 1)
            inside = ir.both(inside, gm.starts[gm_axis] < gm.buffer.shape[gm_axis])
        yield gm, local, ir.simplify(inside)


def _stacked(gm: ir.Region, local: ir.Region) -> tuple[ir.Region, ir.Region]:
    """A copy of three axes or more, with those joined that follow each other on both sides."""
    mine, theirs = ([it.extents[axis] for axis in it.long_axes] for it in (local, gm))
    if local.memory is not Memory.UB or len(theirs) < 3 or mine != theirs:
        return gm, local
    for place in (-2, -1) if gm.extents[-1] != 1 and local.extents[-1] != 1 else ():
        if (far := _merged(gm, place)) and (near := _merged(local, place)):
            return _stacked(far, near)
    return gm, local


def _merged(region: ir.Region, place: int) -> ir.Region | None:
    """With one of its last long axes, counted from the end, joined to the one before it."""
    buffer, (outer, inner) = region.buffer, (region.long_axes[at] for at in (place - 1, place))
    length, strides = buffer.shape[inner], buffer.strides
    is_whole = isinstance(length, int) and region.starts[inner] == 0 and region.extents[inner] == length
    is_next = inner == outer + 1 and ir.same(strides[outer], strides[inner] * length)
    # The rows of a copy cannot overlap, as those of sliding windows would once they were joined.
    rows_apart = [strides[axis] for axis in region.long_axes[-3:-2] if place == -1]
    if not (is_whole and is_next) or any(ir.proves(it < region.extents[outer] * length) for it in rows_apart):
        return None

    def merged(values: tuple[Any, ...], value: Any) -> tuple[Any, ...]:
        return *values[:outer], ir.simplify(value), *values[inner + 1 :]

    shape, starts, extents = (
        merged(it, it[outer] * length) for it in (buffer.shape, region.starts, region.extents)
    )
    pitches = buffer.pitches and merged(buffer.pitches, strides[inner])
    view = replace(buffer, shape=shape, pitches=pitches, base=buffer.root, address=None)
    # The view numbers the elements in a way of its own, so its indices must not be compared with another's.
    return ir.Region(view.as_alias() if buffer.memory is Memory.GM else view, starts, extents)


def _as_column(local: ir.Region, gm: ir.Region) -> ir.Region:
    """A tile of UB, with a last axis of 1 if `gm` has one after the same long axes."""
    mine, theirs = ([it.extents[axis] for axis in it.long_axes] for it in (local, gm))
    is_alike = len(mine) == len(theirs) and all(map(ir.same, mine, theirs))
    if local.memory is not Memory.UB or not (is_alike and gm.extents[-1] == 1 and local.extents[-1] != 1):
        return local
    buffer = replace(local.buffer, shape=(*local.buffer.shape, 1), base=local.buffer.root, address=None)
    return ir.Region(buffer, (*local.starts, 0), (*local.extents, 1))


def _unflattened(local: ir.Region, gm: ir.Region) -> ir.Region:
    """`local`, which has fewer axes than `gm`, in `gm`'s shape."""
    shape = tuple(gm.extents[axis] for axis in sorted({*gm.long_axes, len(gm.extents) - 1}))
    if local.buffer.is_fractal or not local.is_whole or not ir.proves(ir.equal(gm.size, local.size)):
        cause = f"cannot copy between shapes {ir.show(gm.extents)} and {ir.show(local.extents)}"
        raise Error(Kind.SHAPE, cause)
    return replace(local.buffer, shape=shape, base=local.buffer.root, address=None).whole()
