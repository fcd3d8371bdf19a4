"""Sums whose rows are given by numbers, rather than by the shape of a tile."""

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware.dtypes import F32
from ascendtile.ir import Int, Region
from ascendtile.ops import reductions as records
from ascendtile.ops.checks import named_items, require_dtype, require_room
from ascendtile.ops.dtypes import FLOATS
from ascendtile.ops.record import Anything, Count, In, Out
from ascendtile.passes.emitter import Emitter

from ..vector.folding import SUM, reduce_into, reduce_rows
from ..vector.views import View, flat, line
from .registry import lowers


@lowers(records.reduce_sum_experiment)
def reduce_sum_experiment(b: Emitter, dst: Out, src: In, count: Count) -> None:
    _sum_rows(b, dst, src, 1, b.let("count", count), 0)


@lowers(records.reduce_sum_mask_experiment)
def reduce_sum_mask_experiment(
    b: Emitter, dst: Out, src: In, mask: Count, repeatTime: Count, srcRepStride: int
) -> None:
    rows = _rows(b, src, repeatTime, mask, _static("srcRepStride", srcRepStride) * flat(src).per_block)
    sums = line(b, rows.max_rows, F32, "partial").part(cols=rows.rows)
    reduce_rows(b, SUM, sums.reshaped(rows.rows, 1), rows)
    reduce_into(b, SUM, dst, sums, each_row=True)


@lowers(records.sum_experiment)
def sum_experiment(b: Emitter, dst: Out, src: In, sumParams: Anything) -> None:
    rows, pitch, cols = named_items("sumParams", sumParams, ("outter", "inner", "n")).values()
    _sum_rows(b, dst, src, rows, cols, 0 if rows == 1 else _static("the pitch of several rows", pitch))


def _static(what: str, value: object) -> int:
    if not isinstance(value, int) or value < 0:
        raise Error(Kind.ARGUMENT, f"{what} must be known when compiling, and not negative")
    return value


def _rows(b: Emitter, src: Region, rows: Int, cols: Int, pitch: int) -> View:
    view = View(src.buffer, flat(src).offset, b.let("rows", rows), b.let("cols", cols), pitch)
    if pitch and not isinstance(view.cols, int):
        b.require(view.cols <= pitch, Kind.ARGUMENT, "rows of run-time length must not overlap")
    require_room(b, src, view.ref().size)
    return view


def _sum_rows(b: Emitter, dst: Region, src: Region, rows: Int, cols: Int, pitch: int) -> None:
    require_dtype(src, *FLOATS)
    reduce_into(b, SUM, dst, _rows(b, src, rows, cols, pitch), each_row=True)
