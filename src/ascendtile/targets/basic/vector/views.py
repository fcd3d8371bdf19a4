"""A region of a row-major buffer as the hardware sees it: rows of equal length at a fixed pitch."""

import functools
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.diagnostics import Diagnostic, Error, Kind, warn
from ascendtile.hardware import BLOCK_BYTES, DType
from ascendtile.hardware.dtypes import U8
from ascendtile.hardware.units import BLOCKS_PER_REPEAT, REPEAT_BYTES
from ascendtile.ops.checks import differ
from ascendtile.ops.shapes import is_contiguous, matrix_shape, start_of
from ascendtile.passes.emitter import Emitter

_MAX_REPEATED = 2**18
"""A bound on the rows of a view that repeats one row. No tile has as many."""


@dataclass(frozen=True, slots=True)
class View:
    """The offset and the sizes count elements. A pitch of 0 repeats one row."""

    buffer: ir.Buffer
    offset: Any
    rows: Any
    cols: Any
    pitch: Any

    @property
    def dtype(self) -> DType:
        return self.buffer.dtype

    @property
    def per_block(self) -> int:
        return BLOCK_BYTES // self.dtype.bytes

    @property
    def block_pitch(self) -> Any:
        """The pitch as an instruction's stride takes it."""
        return self.pitch // self.per_block

    @property
    def size(self) -> Any:
        return ir.simplify(self.rows * self.cols)

    @property
    def is_dense(self) -> bool:
        return self.rows == 1 or ir.same(self.cols, self.pitch)

    @property
    def is_aligned(self) -> bool:
        """Whether every row is known to start on a block."""
        return ir.is_multiple(self.offset, self.per_block) and (
            self.rows == 1 or ir.is_multiple(self.pitch, self.per_block)
        )

    @property
    def padding(self) -> int:
        """The elements after each row that mean nothing, and may be overwritten."""
        spare, pitch = self.buffer.padding, self.buffer.shape[-1]
        has_rows = spare and (self.rows == 1 or self.pitch == pitch)
        return spare if has_rows and ir.is_multiple(self.offset + self.cols + spare, pitch) else 0

    @property
    def is_narrow(self) -> bool:
        """Whether a repeat for each row would leave most of its lanes idle."""
        return self.max_rows > BLOCKS_PER_REPEAT and self.max_cols * self.dtype.bytes <= REPEAT_BYTES // 4

    @property
    def max_rows(self) -> int:
        if self.pitch == 0:
            return _at_most(self.rows, _MAX_REPEATED)
        return _at_most(self.rows, self.buffer.size // int(max(ir.bounds(self.pitch)[0], 1)) + 1)

    @property
    def max_cols(self) -> int:
        is_free = isinstance(self.cols, int) or self.pitch == 0
        return _at_most(self.cols, self.buffer.size if is_free else _at_most(self.pitch, self.buffer.size))

    def flat(self) -> "View":
        """A dense view as one row."""
        return self.reshaped(1, self.size)

    def reshaped(self, rows: ir.Int, cols: ir.Int) -> "View":
        return View(self.buffer, self.offset, rows, cols, cols)

    def repeated(self, rows: ir.Int, cols: ir.Int) -> "View":
        """The start of the first row, as every row."""
        return View(self.buffer, self.offset, rows, cols, 0)

    def part(
        self, row: ir.Int = 0, rows: "ir.Int | None" = None, col: ir.Int = 0, cols: "ir.Int | None" = None
    ) -> "View":
        """A window on the view. If `rows` or `cols` is left out, it reaches to the end."""
        return View(
            self.buffer,
            ir.simplify(self.offset + row * self.pitch + col),
            ir.simplify(self.rows - row if rows is None else rows),
            ir.simplify(self.cols - col if cols is None else cols),
            self.pitch,
        )

    def viewed_as(self, dtype: DType) -> "View":
        """The same bytes. Each length must be a whole number of the new elements."""

        def scaled(length: ir.Int) -> Any:
            return ir.simplify(length * self.dtype.bytes // dtype.bytes)

        buffer = self.buffer.viewed_as(dtype)
        return View(buffer, scaled(self.offset), self.rows, scaled(self.cols), scaled(self.pitch))

    def ref(self, mode: ir.Mode = ir.Mode.READ) -> ir.Ref:
        return ir.Ref(self.buffer, self.offset, ir.simplify((self.rows - 1) * self.pitch + self.cols), mode)

    def load(self, row: ir.Int, col: ir.Int) -> ir.Load:
        return ir.Load(self.buffer, (ir.simplify(self.offset + row * self.pitch + col),), self.dtype)

    def store(self, b: Emitter, row: ir.Int, col: ir.Int, value: Any) -> None:
        b.store(self.buffer, self.load(row, col).indices, value)


@dataclass(frozen=True, slots=True)
class RowValues:
    """One value for each row, held as a block of its copies."""

    blocks: View

    @property
    def dtype(self) -> DType:
        return self.blocks.dtype

    def viewed_as(self, dtype: DType) -> "RowValues":
        return RowValues(self.blocks.viewed_as(dtype))


Source = View | RowValues


def _at_most(value: ir.Int, limit: int) -> int:
    return int(max(min(ir.bounds(value)[1], limit), 1))


def view_of(buffer: ir.Buffer) -> View:
    """A whole buffer, with its last axis as the columns."""
    return View(buffer, 0, buffer.size // buffer.shape[-1], buffer.shape[-1], buffer.shape[-1])


def scratch_like(b: Emitter, view: View, dtype: DType | None = None) -> View:
    """Scratch of the same rows and columns, in which every row starts on a block."""
    dtype = dtype or view.dtype
    pitch = ir.round_up(view.max_cols, BLOCK_BYTES // dtype.bytes)
    return View(b.scratch((view.max_rows, pitch), dtype), 0, view.rows, view.cols, pitch)


def line(b: Emitter, size: int, dtype: DType, name: str = "scratch") -> View:
    """One row of scratch."""
    return view_of(b.scratch(size, dtype, name=name))


def max_size(region: ir.Region) -> int:
    shape: tuple[Any, ...] = region.buffer.shape
    return math.prod(_at_most(extent, limit) for extent, limit in zip(region.extents, shape, strict=True))


def flat(region: ir.Region) -> View:
    """A region that must be one run of elements."""
    if not is_contiguous(region):
        cause = f"{ir.show(region)} is not one contiguous run, which this op needs"
        raise Error(Kind.SHAPE, cause, remedy="copy it to a buffer of its own first")
    size = ir.simplify(region.size)
    return View(region.buffer, start_of(region), 1, size, size)


def matrix(region: ir.Region) -> View:
    return View(region.buffer, start_of(region), *matrix_shape(region))


def _shape(region: ir.Region) -> tuple[ir.Int, ...]:
    return tuple(region.extents[axis] for axis in region.long_axes)


@contextmanager
def matched(b: Emitter, regions: Sequence[ir.Region], as_matrix: bool = False) -> Iterator[list[View]]:
    """Yields views of one shape that pair the regions' elements in order, in loops if they need them.

    The first region gives the count. A later one may be longer, if it is contiguous.
    """
    windows = [region for region in regions if not is_contiguous(region)]
    model = windows[0] if windows else regions[0]
    for region in regions:
        _check_matches(region, model, regions[0])
    if not windows and not as_matrix:
        yield [flat(region).reshaped(1, ir.simplify(model.size)) for region in regions]
        return
    shape = _shape(model)
    # A column has no contiguous axis: it is rows of one element.
    is_column = any(region.extents[-1] == 1 and region.buffer.shape[-1] != 1 for region in windows)
    shape = (1, 1, *shape, 1) if is_column else (1, 1, *shape)
    strides = [_strides(region, shape, is_column) for region in regions]
    axes = [_Axis(extent, steps) for extent, *steps in zip(shape, *strides, strict=True)]
    if not as_matrix and len(axes) > 4:
        axes = _fewest(axes, may_reorder=len({region.buffer.root for region in regions}) == len(set(regions)))
    *outer, rows, cols = axes
    with ExitStack() as loops:
        starts = [start_of(region) for region in regions]
        for axis in outer:
            index = loops.enter_context(b.loop(axis.extent))
            starts = [start + index * step for start, step in zip(starts, axis.steps, strict=True)]
        yield [
            View(region.buffer, ir.simplify(start), rows.extent, cols.extent, pitch)
            for region, start, pitch in zip(regions, starts, rows.steps, strict=True)
        ]


class _Axis(NamedTuple):
    extent: Any
    steps: list[Any]
    """One for each region."""


def _strides(region: ir.Region, shape: tuple[ir.Int, ...], is_column: bool) -> list[Any]:
    strides: list[Any] = [region.buffer.strides[axis] for axis in region.long_axes]
    if is_column:
        strides.append(1)
    if is_contiguous(region):
        strides = [1]
        for extent in reversed(shape[1:]):
            strides.insert(0, ir.simplify(strides[0] * extent))
    return [0] * (len(shape) - len(strides)) + strides


def _fewest(axes: list[_Axis], may_reorder: bool) -> list[_Axis]:
    """Merges the axes that continue each other in every region. The longest but the last becomes the rows."""
    merged = axes[-1:]
    for axis in reversed([axis for axis in axes[:-1] if axis.extent != 1]):
        inner = merged[0]
        if all(ir.same(a, step * inner.extent) for a, step in zip(axis.steps, inner.steps, strict=True)):
            merged[0] = _Axis(ir.simplify(axis.extent * inner.extent), inner.steps)
        else:
            merged.insert(0, axis)
    *outer, cols = merged if len(merged) > 1 else (axes[0], *merged)
    if may_reorder:
        outer.sort(key=lambda axis: ir.bounds(axis.extent)[1])
    return [*outer, cols]


def _check_matches(region: ir.Region, model: ir.Region, first: ir.Region) -> None:
    if is_contiguous(region):
        too_long = region is first and ir.proves(region.size > model.size)
        fits = not too_long and not ir.proves(region.size < model.size)
    else:
        pairs = list(zip(_shape(region), _shape(model), strict=False))
        same_rank = len(_shape(region)) == len(_shape(model))
        fits = same_rank and not any(differ(a, b) for a, b in pairs)
    if not fits:
        given, wanted = ir.show(region.extents), ir.show(model.extents)
        remedy = "nothing broadcasts by itself: use T.tile.broadcast or T.Parallel"
        cause = f"{region.name} has shape {given}, but {model.name} has {wanted}"
        raise Error(Kind.SHAPE, cause, remedy=remedy)


def first_elements(region: ir.Region, count: ir.Int) -> ir.Region:
    """The leading `count` elements from a region's start, as an op with an explicit count takes them."""
    if ir.same(count, region.size):
        return region
    start = flat(region).offset
    buffer = region.buffer
    if ir.proves(start + count > buffer.bytes // buffer.dtype.bytes):
        raise Error(Kind.SHAPE, f"{ir.show(count)} elements from {ir.show(region)} run past its buffer's end")
    whole = replace(buffer, shape=(buffer.size,), base=buffer.root, address=None)
    return ir.Region(whole, (start,), (ir.simplify(count),))


def counted(b: Emitter, count: ir.Int, *regions: ir.Region) -> list[ir.Region]:
    """The first `count` elements of each, the destination first.

    A constant count that is too great stops at a buffer's end, provided that the destination is full by then.
    """
    if isinstance(count, int) and (short := [region for region in regions if _may_overrun(region, count)]):
        rooms = [region.buffer.size - start_of(region) for region in regions]
        for region, room in zip(regions, rooms, strict=True):
            message = (
                f"{ir.show(region)} ends before {count} elements, and before {ir.show(regions[0])} is full"
            )
            b.require(room >= ir.minimum(count, regions[0].size), Kind.SHAPE, message)
        cause = f"{count} elements from {ir.show(short[0])} can run past its buffer's end, where the op stops"
        warn(Diagnostic(Kind.OUT_OF_BOUNDS, cause, b.span, remedy="give the number that the tile has"))
        count = b.let("count", functools.reduce(ir.minimum, rooms, count))
    return [first_elements(region, count) for region in regions]


def _may_overrun(region: ir.Region, count: int) -> bool:
    end = region.buffer.bytes // region.dtype.bytes
    return ir.proves(count > region.size) and not ir.proves(flat(region).offset + count <= end)


def as_bytes(region: ir.Region) -> ir.Region:
    """A region's bytes, as uint8 unless they are 8-bit already."""
    if region.dtype.bits == 8:
        return region
    view = flat(region).viewed_as(U8)
    return ir.Region(view.buffer, (view.offset,), (view.cols,))


def leading(region: ir.Region, count: ir.Int) -> ir.Region:
    """The first `count` elements of a region that has as many, and is a vector or else contiguous."""
    axes = region.long_axes
    if len(axes) == 1 and not ir.same(count, region.size):
        return region.with_axis(axes[0], region.starts[axes[0]], ir.simplify(count))
    return first_elements(region, count)
