"""Reading elements by a tile of indices, and checking such indices."""

from ascendtile import ir
from ascendtile.hardware import Pipe
from ascendtile.hardware.dtypes import F32, I32, I64, U32
from ascendtile.hardware.units import REPEAT_BYTES
from ascendtile.ops import parallel as records
from ascendtile.ops.record import Count, In, InOrScalar, Out
from ascendtile.ops.shapes import is_contiguous
from ascendtile.passes.emitter import Emitter

from ..instructions import MAX_REPEATS
from ..vector.converting import convert
from ..vector.evaluation import compute
from ..vector.folding import MAX, reduce_rows
from ..vector.repeats import elementwise, fill_view, move, row_values
from ..vector.staging import PIECE_BYTES
from ..vector.strided import count_up, gather_from
from ..vector.terms import Term
from ..vector.views import View, flat, line, matrix, scratch_like
from .registry import lowers

_PIECE = 2 * PIECE_BYTES // I32.bytes
"""So many indices are dealt with at a time."""
_SHORT_ROW = 32
"""Issuing a Gather for each row takes longer than gathering so many elements."""


def _rows(source: InOrScalar, rows: ir.Int) -> View:
    if isinstance(source, ir.Broadcast):
        row = flat(source.region)
        return row.repeated(rows, row.cols)
    assert isinstance(source, ir.Region)
    return matrix(source)


@lowers(records.take)
def take(b: Emitter, dst: Out, src: InOrScalar, columns: InOrScalar) -> None:
    if any(dst.extents[axis] != dst.buffer.shape[axis] for axis in dst.long_axes[1:-1]):
        # Its rows are evenly spaced only within each place on the first axis.
        with b.loop(dst.extents[dst.long_axes[0]], "plane") as plane:
            take(
                b,
                _plane(dst, plane),
                src,
                _plane(columns, plane) if isinstance(columns, ir.Region) else columns,
            )
        return
    target = matrix(dst)
    table, indices = _rows(src, target.rows), _rows(columns, target.rows)
    if table.pitch == 0 and target.is_dense and indices.is_dense:
        target, indices, table = target.flat(), indices.flat(), table.part(0, 1)
    if dst.dtype.bits == 64:
        target, table, indices = target.viewed_as(I32), table.viewed_as(I32), _of_words(b, indices)
    _take(b, target, table, indices)


def _plane(region: ir.Region, at: ir.Int) -> ir.Region:
    axis = region.long_axes[0]
    return region.with_axis(axis, region.starts[axis] + at, 1)


def _of_words(b: Emitter, indices: View) -> View:
    """The indices of both words of each 64-bit element, side by side."""

    def both(index: Term) -> Term:
        high = ((index * 2 + 1).cast(F32) * 2.0**32).cast(I64, "CAST_RINT")
        return (index * 2).cast(I64).by_words("+", high)

    given = indices.part(0, 1) if indices.pitch == 0 else indices
    compute(b, pairs := scratch_like(b, given, I64), [given], both)
    words = pairs.viewed_as(I32)
    return words.repeated(indices.rows, words.cols) if indices.pitch == 0 else words


def _take(b: Emitter, target: View, table: View, indices: View) -> None:
    if target.rows != 1 and (target.max_cols < _SHORT_ROW or not target.is_aligned):
        _take_in_bands(b, target, table, indices)
        return
    is_shared = indices.pitch == 0
    band = target.max_rows if is_shared else max(_PIECE // target.max_cols, 1)
    with (
        b.chunks(target.cols, _PIECE, "piece") as (col, cols),
        b.chunks(target.rows, band, "band") as (first, rows),
    ):
        part = target.part(first, rows, col, cols)
        result = part if part.is_aligned else scratch_like(b, part)
        offsets = _in_bytes(b, indices.part(first, 1 if is_shared else rows, col, cols), target.dtype.bytes)
        with b.loop(rows, "row") as row:
            _gather(
                b, result.part(row, 1), table.part(first + row, 1), offsets.part(0 if is_shared else row, 1)
            )
        move(b, part, result)


def _in_bytes(b: Emitter, indices: View, size: int, offsets: View | None = None) -> View:
    offsets = offsets or scratch_like(b, indices)
    elementwise(b, "Muls", offsets, [indices], ir.cast(size, I32))
    return offsets


def _take_in_bands(b: Emitter, dst: View, src: View, indices: View) -> None:
    """Short or unaligned rows go many to a call, by offsets from the first of them."""
    pitch = dst.pitch if dst.is_dense and dst.flat().is_aligned else ir.round_up(dst.max_cols, dst.per_block)
    pitch = pitch if isinstance(pitch, int) else ir.round_up(dst.max_cols, dst.per_block)
    band = min(ir.round_up(max(PIECE_BYTES // I32.bytes // pitch, 1), dst.per_block), dst.max_rows)
    starts = line(b, band, I32, "starts")
    count_up(b, starts, src.pitch * dst.dtype.bytes)
    with b.chunks(dst.rows, band, "band") as (row, rows):
        target = dst.part(row, rows)
        is_direct = target.is_dense and target.flat().is_aligned and target.pitch == pitch
        result = target if is_direct else View(b.scratch((band, pitch), dst.dtype), 0, rows, dst.cols, pitch)
        offsets = View(b.scratch((band, pitch), I32, name="offsets"), 0, rows, dst.cols, pitch)
        if not offsets.is_dense:
            fill_view(b, offsets.part(cols=pitch), 0)
        _in_bytes(b, indices.part(row, rows), dst.dtype.bytes, offsets)
        elementwise(b, "Add", offsets, [offsets, row_values(b, starts.part(cols=rows))])
        whole = [view.part(cols=pitch).flat() for view in (result, offsets)]
        _gather(b, whole[0], src.part(row, rows), whole[1])
        move(b, target, result)


def _gather(b: Emitter, dst: View, src: View, offsets: View) -> None:
    table, base = gather_from(src, src.ref().size)
    most = MAX_REPEATS * REPEAT_BYTES // dst.dtype.bytes
    with b.chunks(dst.cols, most, "part") as (first, count), b.when(count > 0):
        places = offsets.part(col=first, cols=count).viewed_as(U32).ref()
        b.instr(
            Pipe.V, "Gather", dst.part(col=first, cols=count).ref(ir.Mode.WRITE), table, places, base, count
        )


@lowers(records.check_range)
def check_range(b: Emitter, indices: In, size: Count, message: str) -> None:
    """The vector unit finds the index furthest from the middle. Only if that fails is each one read."""
    given = flat(indices) if is_contiguous(indices) else matrix(indices)
    middle = ir.binary("*", ir.cast(size - 1, F32), 0.5)
    # A size that float32 rounds leaves the indices near the ends in doubt.
    furthest = ir.binary("+", ir.binary("*", middle, 1 - 2.0**-20), 0.5)
    band = max(_PIECE // ir.round_up(given.max_cols, given.per_block), 1)
    with (
        b.chunks(given.rows, band, "band") as (row, rows),
        b.chunks(given.cols, _PIECE, "piece") as (first, cols),
        b.when(rows * cols > 0),
    ):
        part = given.part(row, rows, first, cols)
        distances = scratch_like(b, part, F32)
        convert(b, distances, part)
        elementwise(b, "Adds", distances, [distances], ir.unary("-", middle))
        elementwise(b, "Abs", distances, [distances])
        with b.when(_greatest(b, distances) > furthest), b.loop(rows, "row") as at, b.loop(part.cols) as col:
            index = b.let("index", part.load(at, col))
            b.add(ir.Assert(ir.both(index >= 0, index < size), message, (index, size)))


def _greatest(b: Emitter, values: View) -> ir.Expr:
    while True:
        peaks = line(b, values.max_rows, F32, "peaks").part(cols=values.rows)
        reduce_rows(b, MAX, peaks.reshaped(values.rows, 1), values)
        if values.rows == 1:
            return b.let("furthest", peaks.load(0, 0))  # type: ignore[no-any-return]
        values = peaks
