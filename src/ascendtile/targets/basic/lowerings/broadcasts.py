"""A vector repeated over the rows or columns of a tile."""

from ascendtile.diagnostics import Kind
from ascendtile.hardware.units import BLOCKS_PER_REPEAT
from ascendtile.ir import Region, is_multiple, proves, same, show
from ascendtile.ops import reductions as records
from ascendtile.ops.checks import ArgumentError, differ, require_dtype
from ascendtile.ops.record import In, MaybeInOut, Out
from ascendtile.ops.shapes import is_contiguous
from ascendtile.passes.emitter import Emitter

from ..vector.operands import broadcast_over, copy_broadcast
from ..vector.overlap import may_overlap
from ..vector.repeats import elementwise, fill_view, move, row_values
from ..vector.staging import packed
from ..vector.views import RowValues, Source, View, line, matched, matrix
from .registry import lowers


@lowers(records.broadcast)
def broadcast(b: Emitter, dst: Out, src: In, axis: int | None) -> None:
    if axis is None:
        with matched(b, [dst, src]) as (target, source):
            move(b, target, source)
        return
    target, values = matrix(dst), packed(b, src)
    if may_overlap(target, values):
        values, original = line(b, values.max_cols, src.dtype).part(cols=values.cols), values
        move(b, values, original)
    if src.size == 1:
        _broadcast_one(b, target.flat() if target.is_dense else target, values)
    elif axis == 0:
        move(b, target, values.repeated(target.rows, target.cols))
    else:
        b.require(target.rows <= values.cols, Kind.SHAPE, f"{show(src)} has too few values for {show(dst)}")
        _broadcast_column(b, target, values.part(cols=target.rows))


def _broadcast_one(b: Emitter, dst: View, value: View) -> None:
    if dst.dtype.bits > 8:
        move(b, dst, RowValues(row_values(b, value).blocks.repeated(dst.rows, dst.per_block)))
    else:
        fill_view(b, dst, value.load(0, 0))


def _broadcast_column(b: Emitter, dst: View, values: View) -> None:
    if dst.dtype.bits == 8 or not dst.is_aligned or dst.is_narrow:
        copy_broadcast(b, dst, values, per_row=True)
    elif _holds_blocks(dst, values):
        row_values(b, values, dst)
    else:
        move(b, dst, row_values(b, values))


def _holds_blocks(view: View, values: View) -> bool:
    """Whether Brcb can write a block for each value straight into this view."""
    is_whole = view.cols == view.pitch == view.per_block and view.is_aligned and view.dtype.bits < 64
    return is_whole and same(view.rows, values.cols) and is_multiple(view.rows, BLOCKS_PER_REPEAT)


def _per_row(b: Emitter, dst: View, src1: Region, tmp: Region | None) -> Source:
    given = matrix(src1)
    if given.cols == given.per_block and same(given.rows, dst.rows) and not same(src1.size, dst.rows):
        blocks = given if given.is_aligned else packed(b, src1).reshaped(given.rows, given.cols)
        return RowValues(blocks)
    if differ(src1.size, dst.rows):
        cause = (
            f"{show(src1)} must have a value, or a block of copies of it, for each of {show(dst.rows)} rows"
        )
        raise ArgumentError(Kind.SHAPE, cause)
    values = packed(b, src1)
    if tmp is not None and tmp.dtype is src1.dtype and is_contiguous(tmp):
        blocks = matrix(tmp).reshaped(dst.rows, dst.per_block)
        if proves(blocks.size <= tmp.size) and _holds_blocks(blocks, values):
            return row_values(b, values, blocks)
    return broadcast_over(b, dst, values, per_row=True)


@lowers(records.row_mul, "Mul")
@lowers(records.row_mul_experiment, "Mul")
@lowers(records.row_sub, "Sub")
@lowers(records.row_div, "Div")
def by_row(instruction: str, b: Emitter, dst: Out, src0: In, src1: In, tmp: MaybeInOut) -> None:
    require_dtype(src0, dst.dtype)
    require_dtype(src1, dst.dtype)
    target, source = matrix(dst), matrix(src0)
    if differ(target.rows, source.rows) or differ(target.cols, source.cols):
        cause = f"{src0.name} has shape {show(src0.extents)}, but {dst.name} has {show(dst.extents)}"
        raise ArgumentError(Kind.SHAPE, cause)
    elementwise(b, instruction, target, [source, _per_row(b, target, src1, tmp)])
