"""A vector repeated over the rows or columns of a tile."""

from ascendtile.diagnostics import Kind
from ascendtile.ir import Call, Region, is_multiple, proves, same, show

from .checks import ArgumentError, differ, require_dtype
from .dtypes import FLOATS, NUMBERS
from .emitter import Emitter
from .lowering.overlap import may_overlap
from .lowering.staging import packed
from .lowering.vector import BLOCKS_PER_REPEAT, RowValues, elementwise, fill_view, move, row_values
from .lowering.views import View, is_contiguous, line, matched, matrix
from .record import In, MaybeInOut, Out, Rows, op


def _choose_axis(call: Call) -> Call:
    """Afterwards `axis` is 0 to repeat a row, 1 to repeat a column, and None for a plain copy."""
    dst, src, axis = call["dst"], call["src"], call["axis"]
    require_dtype(src, dst.dtype)
    if axis not in (None, 0, 1):
        raise ArgumentError(Kind.ARGUMENT, f"the axis of a broadcast is 0 or 1, not {show(axis)}")
    target, source = matrix(dst), matrix(src)
    is_vector = len(src.extents) == 1 or (source.rows == 1 and axis == 1)
    fits = {
        0: source.rows == 1 and (source.cols == 1 or not differ(source.cols, target.cols)),
        1: (is_vector or source.cols == 1) and (src.size == 1 or not differ(src.size, target.rows)),
    }
    # Where sizes are not known yet, the axis that is sure to fit goes first.
    order = (1, 0) if same(src.size, target.rows) and not same(src.size, target.cols) else (0, 1)
    for candidate in order if axis is None else (axis,):
        if fits[candidate]:
            return call.with_args(axis=candidate)
    if not differ(source.rows, target.rows) and not differ(source.cols, target.cols):
        return call.with_args(axis=None)
    cause = f"cannot broadcast {src.name} of shape {show(src.extents)} to shape {show(dst.extents)}"
    raise ArgumentError(Kind.SHAPE, cause + ("" if axis is None else f" along axis {axis}"))


def _broadcast_rows(call: Call) -> tuple[str, ...]:
    return ("dst",) if call["axis"] == 0 or call["src"].size == 1 else ("dst", "src")


@op("tile.broadcast", prepare=_choose_axis, rows=_broadcast_rows)
def broadcast(b: Emitter, dst: Out, src: In, axis: int | None = None) -> None:
    """Repeat a row down `dst` (axis 0), or a column across it (axis 1).

    Without `axis` the shapes decide, and a vector that fits either way is a row.
    """
    if axis is None:
        with matched(b, [dst, src]) as (target, source):
            move(b, target, source)
        return
    target, values = matrix(dst), packed(b, src)
    if may_overlap(target, values):
        values, original = line(b, values.max_cols, src.dtype).part(cols=values.cols), values
        move(b, values, original)
    if src.size == 1:
        _spread_one(b, target.flat() if target.is_dense else target, values)
    elif axis == 0:
        move(b, target, values.repeated(target.rows, target.cols))
    else:
        b.require(target.rows <= values.cols, Kind.SHAPE, f"{show(src)} has too few values for {show(dst)}")
        _spread_column(b, target, values.part(cols=target.rows))


def _spread_one(b: Emitter, dst: View, value: View) -> None:
    if dst.dtype.bits in (16, 32):
        move(b, dst, RowValues(row_values(b, value).blocks.repeated(dst.rows, dst.per_block)))
    else:
        fill_view(b, dst, value.load(0, 0))


def _spread_column(b: Emitter, dst: View, values: View) -> None:
    if dst.dtype.bits not in (16, 32):
        with b.loop(dst.rows, "row") as row:
            fill_view(b, dst.part(row, 1), values.load(0, row))
    elif _holds_blocks(dst, values):
        row_values(b, values, dst)
    else:
        move(b, dst, row_values(b, values))


def _holds_blocks(view: View, values: View) -> bool:
    """Whether Brcb can write a block for each value straight into this view."""
    is_whole = view.cols == view.pitch == view.per_block and view.is_aligned
    return is_whole and same(view.rows, values.cols) and is_multiple(view.rows, BLOCKS_PER_REPEAT)


def _per_row(b: Emitter, dst: View, src1: Region, tmp: Region | None) -> RowValues:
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
    return row_values(b, values)


def _define_by_row(name: str, instruction: str, symbol: str) -> None:
    def lower(b: Emitter, dst: Out, src0: In, src1: In, tmp: MaybeInOut = None) -> None:
        require_dtype(src0, dst.dtype)
        require_dtype(src1, dst.dtype)
        target, source = matrix(dst), matrix(src0)
        if differ(target.rows, source.rows) or differ(target.cols, source.cols):
            cause = f"{src0.name} has shape {show(src0.extents)}, but {dst.name} has {show(dst.extents)}"
            raise ArgumentError(Kind.SHAPE, cause)
        elementwise(b, instruction, target, [source, _per_row(b, target, src1, tmp)])

    lower.__doc__ = (
        f"`dst[i, j] = src0[i, j] {symbol} src1[i]`. `src1` may be spread already, as by `brcb`."
        " `tmp` is never needed."
    )
    dtypes = FLOATS if instruction == "Div" else NUMBERS
    op(f"tile.{name}", dtypes=dtypes, rows=Rows.INDEPENDENT)(lower)


_define_by_row("row_expand_mul", "Mul", "*")
_define_by_row("row_expand_mul_experiment", "Mul", "*")
_define_by_row("row_expand_sub_experiment", "Sub", "-")
_define_by_row("row_expand_div_experiment", "Div", "/")
