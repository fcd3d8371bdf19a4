"""Scans. The vector unit combines rows with rows, so a scan along a row goes through a transpose."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from ascendtile import ir
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F32, I32, I64
from ascendtile.hardware.units import LANES
from ascendtile.ops import scans as records
from ascendtile.ops.record import In, InOut, MaybeInOut
from ascendtile.ops.shapes import start_of
from ascendtile.passes.emitter import Emitter

from ..formulas.exponentials import log1p
from ..formulas.floats import GREATEST, exp
from ..vector.evaluation import compute
from ..vector.exact_casts import converted
from ..vector.integer_maths import apply
from ..vector.overlap import clashes
from ..vector.rearranging.routes import copy_strided
from ..vector.repeats import copied, elementwise, fill_view, move
from ..vector.terms import OPERATORS, UNSIGNED, Term
from ..vector.views import View, line, view_of
from .registry import lowers

_SIDE = 16
"""A transpose takes rows and columns in multiples of this."""
_PIECE = 4096
"""The elements in one piece of scratch."""
_FEW_INTEGERS = {I32: 64, I64: 512}
"""The scalar unit scans so many in the time that the vector unit takes to start its steps."""
_INSTRUCTIONS = {symbol: instruction for instruction, symbol in OPERATORS.items()}


@lowers(records.scan)
def scan(b: Emitter, tile: InOut, dim: int, operator: str) -> None:
    steps = _Scan(b, tile.dtype, False, operator)
    with _planes(b, tile, tile, dim) as (target, source, is_across):
        if is_across and target.max_rows * target.max_cols <= _FEW_INTEGERS.get(tile.dtype, 0):
            _by_scalars(b, target, operator)
        else:
            (steps.across if is_across else steps.down)(target, source)


def _by_scalars(b: Emitter, tile: View, operator: str) -> None:
    # C++ lets only unsigned integers wrap.
    dtype = UNSIGNED[tile.dtype.bits] if operator in ("+", "*") else tile.dtype
    with b.loop(tile.rows, "row") as row:
        total = ir.unknown("total", dtype, mutable=True)
        b.add(ir.Let(ir.cast(tile.load(row, 0), dtype), total))
        with b.loop(tile.cols - 1, "col") as col:
            b.add(ir.Assign(total, ir.binary(operator, total, ir.cast(tile.load(row, col + 1), dtype))))
            tile.store(b, row, col + 1, total)


@lowers(records.cumsum)
def cumsum(b: Emitter, src: In, dst: MaybeInOut, dim: int, reverse: bool) -> None:
    assert dst is not None
    scan = _Scan(b, F32 if dst.dtype.is_float else I32, bool(reverse))
    with _planes(b, dst, src, dim) as (target, source, is_across):
        source = copied(b, source) if clashes(source, target) else source
        (scan.across if is_across else scan.down)(target, source)


@contextmanager
def _planes(b: Emitter, dst: ir.Region, src: ir.Region, dim: int) -> Iterator[tuple[View, View, bool]]:
    """Yields matrices, in loops if they need them, and whether the scan runs along their rows."""
    axes: list[Any] = [
        (src.extents[axis], dst.buffer.strides[paired], src.buffer.strides[axis])
        for axis, paired in zip(src.long_axes, dst.long_axes, strict=True)
    ]
    at, unit = sum(axis < dim for axis in src.long_axes), (1, 1, 1)
    scanned = axes.pop(at) if dim in src.long_axes else unit
    others = _merged(axes)
    is_across = scanned[0] != 1 and scanned[1:] == (1, 1)
    other = others.pop() if others and (is_across or others[-1][1:] == (1, 1)) else unit
    rows, cols = (other, scanned) if is_across else (scanned, other)
    with ExitStack() as loops:
        counters = [loops.enter_context(b.loop(axis[0], "plane")) for axis in others]

        def plane(tile: ir.Region, side: int) -> View:
            offset = start_of(tile) + sum(i * axis[side] for i, axis in zip(counters, others, strict=True))
            pitch = cols[0] if rows is unit else rows[side]
            return View(tile.buffer, ir.simplify(offset), rows[0], cols[0], pitch)

        yield plane(dst, 1), plane(src, 2), is_across


def _merged(axes: list[Any]) -> list[Any]:
    """Each axis is an extent and two strides. Neighbours that step as one in both tiles are joined."""
    merged: list[Any] = []
    for extent, *strides in axes:
        if merged and all(ir.same(a, extent * b) for a, b in zip(merged[-1][1:], strides, strict=True)):
            extent = ir.simplify(merged.pop()[0] * extent)
        merged.append((extent, *strides))
    return merged


class _Scan:
    """Running totals by one operator, in one dtype."""

    def __init__(self, b: Emitter, dtype: DType, reverse: bool, operator: str = "+") -> None:
        self.b, self.dtype, self.reverse, self.operator = b, dtype, reverse, operator

    def down(self, dst: View, src: View) -> None:
        """Scans each column."""
        if dst.is_aligned and dst.dtype is self.dtype:
            self._convert(dst, src)
            self._scan_down(dst)
            return
        width = min(ir.round_up(dst.max_cols, _SIDE), 4 * LANES)
        band = min(dst.max_rows, _PIECE // width)
        with self.b.chunks(dst.cols, width, "strip") as (col, cols):
            carry = self._identities(1, width).part(cols=cols) if band < dst.max_rows else None
            with self._in_order(dst.rows, band) as (row, rows):
                totals = self._matrix(band + 1, width).part(0, rows + (carry is not None), 0, cols)
                self._convert(self._own_rows(totals, rows), src.part(row, rows, col, cols))
                self._scan_down(totals, carry)
                self._convert(dst.part(row, rows, col, cols), self._own_rows(totals, rows))

    def across(self, dst: View, src: View) -> None:
        """Scans each row. A few long rows are cut into segments, to fill the lanes."""
        if dst.max_rows <= _SIDE // 2 and dst.max_cols > _SIDE**2 // 2:
            band, most = dst.max_rows, _PIECE >> (dst.max_rows - 1).bit_length()
            segments = LANES if most == _PIECE and dst.max_cols >= _SIDE * LANES else _SIDE
            width = min(ir.round_up(dst.max_cols, _SIDE * segments), most)
            scan_piece: Any = partial(self._scan_segments, segments)
        else:
            width = min(ir.round_up(dst.max_cols, _SIDE), _PIECE // min(_power_of_two(dst.max_rows), LANES))
            band = min(ir.round_up(dst.max_rows, _SIDE), _PIECE // width // _SIDE * _SIDE)
            scan_piece = self._scan_across
        with self.b.chunks(dst.rows, band, "band") as (row, rows):
            carry = self._identities(1, ir.round_up(band, _SIDE)) if width < dst.max_cols else None
            with self._in_order(dst.cols, width) as (col, cols):
                target, source = (view.part(row, rows, col, cols) for view in (dst, src))
                with self._whole(target, source, band, width) as piece:
                    scan_piece(*piece, carry)

    @contextmanager
    def _whole(self, dst: View, src: View, rows: int, cols: int) -> Iterator[tuple[View, View]]:
        """Yields both as aligned matrices of this shape and of the scan's dtype, padded with the identity."""
        is_full = (dst.rows, dst.cols) == (rows, cols)

        def suits(view: View) -> bool:
            is_cut = rows % _SIDE != 0
            return is_full and view.is_aligned and view.dtype is self.dtype and (view.is_dense or not is_cut)

        staged = (self._matrix if is_full else self._identities)(rows, cols)
        corner = staged.part(0, dst.rows, 0, dst.cols)
        if not suits(src):
            self._convert(corner, src)
        yield dst if suits(dst) else staged, src if suits(src) else staged
        if not suits(dst):
            self._convert(dst, corner)

    def _scan_across(self, dst: View, src: View, carry: View | None, exclusive: bool = False) -> None:
        """With `exclusive`, an element is left out of its own result, and there must be a `carry`."""
        totals = self._matrix(src.cols + (carry is not None), src.rows)
        self._transpose(self._own_rows(totals, src.cols), src)
        self._scan_down(totals, carry)
        shifted = totals.part(int(self.reverse), src.cols) if exclusive else self._own_rows(totals, src.cols)
        self._transpose(dst, shifted)

    def _scan_segments(self, segments: int, dst: View, src: View, carry: View | None) -> None:
        """Each segment is scanned by itself, and then gets the total of those before it."""
        count, length = src.rows * segments, src.cols // segments
        totals, ends = self._matrix(length, count), self._identities(_SIDE, segments)
        self._transpose(totals, src.reshaped(count, length))
        self._scan_down(totals)
        move(self.b, ends.reshaped(1, count), self._ends(totals)[1])
        self._scan_across(ends, ends, carry or self._identities(1, _SIDE), exclusive=True)
        self._combine(totals, totals, ends.repeated(length, count))
        self._transpose(dst.reshaped(count, length), totals)

    def _scan_down(self, totals: View, carry: View | None = None) -> None:
        """Brent and Kung's scan, in place. A carry stands in for the first row, and then gets the last."""
        first, last = self._ends(totals)
        if carry:
            move(self.b, first, carry)
        steps = [1 << level for level in range(totals.max_rows.bit_length() - 1)]
        for step in steps:
            self._combine_level(totals, 2 * step - 1, step)
        for step in reversed(steps):
            self._combine_level(totals, 3 * step - 1, step)
        if carry:
            move(self.b, carry, last)

    def _combine_level(self, totals: View, first: int, step: int) -> None:
        """Combines row `first` of the scan, and each `2 * step` on, with the row `step` before it."""
        count = self.b.let("rows", (totals.rows + 2 * step - 1 - first) // (2 * step))
        row = totals.rows - 1 - first - (count - 1) * 2 * step if self.reverse else first
        with self.b.when(count > 0):
            start = self.b.let("row", row)
            target, source = (
                View(totals.buffer, totals.part(at).offset, count, totals.cols, 2 * step * totals.pitch)
                for at in (start, start + step if self.reverse else start - step)
            )
            self._combine(target, source, target)

    def _combine(self, dst: View, *sources: View) -> None:
        if self.operator == "logaddexp":
            compute(self.b, dst, sources, _logaddexp)
        elif self.dtype.bits == 64:
            compute(self.b, dst, sources, partial(apply, self.operator))
        else:
            elementwise(self.b, _INSTRUCTIONS[self.operator], dst, sources)

    def _ends(self, totals: View) -> tuple[View, View]:
        """The first and the last row, in the order of the scan."""
        top, bottom = totals.part(0, 1), totals.part(totals.rows - 1, 1)
        return (bottom, top) if self.reverse else (top, bottom)

    def _own_rows(self, totals: View, rows: ir.Int) -> View:
        """All but the carry's row, if there is one."""
        return totals.part(0 if self.reverse else totals.rows - rows, rows)

    @contextmanager
    def _in_order(self, total: ir.Int, size: int) -> Iterator[tuple[Any, Any]]:
        """Yields the start and length of each chunk, in the order of the scan."""
        with self.b.chunks(total, size, "piece") as (first, length):
            if self.reverse and ir.simplify(total <= size) is not True:
                first = ir.simplify((ir.ceil_div(total, size) - 1) * size - first)
                length = self.b.let("length", ir.minimum(total - first, size))
            yield first, length

    def _matrix(self, rows: int, cols: int) -> View:
        return view_of(self.b.scratch((rows, cols), self.dtype, name="totals"))

    def _identities(self, rows: int, cols: int) -> View:
        totals = line(self.b, rows * cols, self.dtype, "totals")
        fill_view(self.b, totals, ir.identity(self.operator, self.dtype).value)
        return totals.reshaped(rows, cols)

    def _convert(self, dst: View, src: View) -> None:
        compute(self.b, dst, [src], partial(converted, dtype=dst.dtype))

    def _transpose(self, dst: View, src: View) -> None:
        copy_strided(self.b, dst, View(src.buffer, src.offset, src.cols, src.rows, 1), src.pitch)


def _power_of_two(rows: int) -> int:
    return max(1 << (rows - 1).bit_length(), _SIDE)


def _logaddexp(x: Term, y: Term) -> Term:
    """The limits keep two equal infinities from giving NaN."""
    high = x.max(y)
    return high + log1p(F32, exp(x.min(y).min(GREATEST) - high.max(-GREATEST)))
