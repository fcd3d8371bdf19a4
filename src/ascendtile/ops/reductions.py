"""Sums, maxima and minima along an axis of a tile, and broadcasts along one."""

from collections.abc import Mapping
from typing import Any

from ascendtile.diagnostics import Kind
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F32, I32, I64
from ascendtile.ir import Call, Expr, Mode, Region, minimum, product, proves, same, show, simplify

from .checks import ArgumentError, differ, require_choice, require_dtype
from .dtypes import ALL_FLOATS, FLOATS, NUMBERS
from .effects import writes_only
from .record import Anything, Count, Extreme, In, MaybeInOut, Op, Out, Rows, op, op_of
from .shapes import matrix_shape


def _axis(buffer: Region, dim: object) -> int:
    """-1 to reduce each row, 0 to reduce each column. On three axes, upstream's 0 and 1 name the last two."""
    rank = len(buffer.extents)
    axes = {1: {0: -1, -1: -1}, 2: {0: 0, -2: 0, 1: -1, -1: -1}, 3: {-2: 0, 2: -1, -1: -1}}.get(rank)
    if axes is None:
        raise ArgumentError(Kind.SHAPE, f"a reduction takes up to three axes, but {show(buffer)} has {rank}")
    if rank == 3 and buffer.extents[0] == 1:
        axes |= {0: 0, 1: -1}
    if type(dim) is not int or dim not in axes:
        cause = f"cannot reduce axis {show(dim)} of {show(buffer)}, which has shape {show(buffer.extents)}"
        raise ArgumentError(Kind.ARGUMENT, cause, remedy=f"use one of {', '.join(map(str, sorted(axes)))}")
    return axes[dim]


def _window(buffer: Region, real_shape: object) -> Region:
    """The corner of the tile that `real_shape` names; 0 stands for a whole axis."""
    if not isinstance(real_shape, tuple | list) or len(real_shape) != 2:
        raise ArgumentError(Kind.ARGUMENT, "real_shape must be a list of the rows and columns to reduce")
    for axis, extent in zip((-1, -2), reversed(real_shape), strict=True):
        if type(extent) is not int and not (isinstance(extent, Expr) and extent.dtype.is_integer):
            raise ArgumentError(Kind.ARGUMENT, f"real_shape must hold integers, not {show(extent)}")
        whole = buffer.extents[axis] if -axis <= len(buffer.extents) else 1
        if proves(extent < 0) or proves(extent > whole):
            cause = f"real_shape {show(tuple(real_shape))} does not fit in shape {show(buffer.extents)}"
            raise ArgumentError(Kind.SHAPE, cause)
        if extent != 0 and -axis <= len(buffer.extents):
            buffer = buffer.with_axis(axis, buffer.starts[axis], simplify(minimum(extent, whole)))
    return buffer


def _result_size(buffer: Region, dim: int) -> Any:
    *planes, rows, cols = (1, *buffer.extents)
    return simplify(product([*planes, rows if dim == -1 else cols]))


def _prepare(call: Call) -> Call:
    """Afterwards `buffer` is just what is reduced, and `dim` is -1 or 0."""
    buffer, out, real_shape = call["buffer"], call["out"], call["real_shape"]
    dim = _axis(buffer, call["dim"])
    if not isinstance(call["clear"], bool):
        raise ArgumentError(Kind.ARGUMENT, "`clear` must be True or False")
    if real_shape is not None:
        buffer = _window(buffer, real_shape)
    size = _result_size(buffer, dim)
    may_be_longer = real_shape is not None or len(buffer.extents) == 3 or not out.is_whole
    if proves(out.size < size) or (isinstance(size, int) and proves(out.size > size) and not may_be_longer):
        cause = f"reducing {show(buffer)} gives {show(size)} results, but {show(out)} has {show(out.size)}"
        raise ArgumentError(Kind.SHAPE, cause, remedy="the source comes first, then the result")
    return call.with_args(buffer=buffer, dim=dim, real_shape=None)


def _prepare_with_positional(call: Call) -> Call:
    """`clear` and `real_shape` may follow `dim` in either order."""
    named = {"clear" if isinstance(value, bool) else "real_shape": value for value in call["args"]}
    is_repeated = ("real_shape" in named and call["real_shape"] is not None) or (
        "clear" in named and call["clear"] is not True
    )
    if is_repeated or len(named) < len(call["args"]):
        raise ArgumentError(Kind.ARGUMENT, f"T.{call.op.name} takes `clear` and `real_shape` once each")
    return _prepare(call.with_args(args=(), **named))


def _prepare_by_name(call: Call) -> Call:
    require_choice(
        "reduction", call["reduce_type"], [name for name, it in REDUCTIONS_BY_NAME.items() if it.public]
    )
    return _prepare(call)


def _effects(call: Call) -> Mapping[str, Mode]:
    replaced = call["clear"] is True and proves(_result_size(call["buffer"], call["dim"]) >= call["out"].size)
    return {"out": Mode.WRITE if replaced else Mode.UPDATE}


def _rows(call: Call) -> tuple[str, ...] | None:
    buffer = call["buffer"]
    keeps_first_axis = len(buffer.extents) == 3 or (len(buffer.extents) == 2 and call["dim"] == -1)
    return ("buffer", "out") if keeps_first_axis else None


_RECORD: dict[str, Any] = {"dtypes": (*ALL_FLOATS, I32, I64), "effects": _effects, "rows": _rows}
_OPTIONS = """

`dim` is -1 for a result per row, and 0 for one per column. `clear=False` combines with what `out` holds.
`real_shape=[rows, columns]` reduces only that corner."""


def _operands(
    buffer: In, out: Out, dim: int = -1, *args: Anything, clear: bool = True, real_shape: Anything = None
) -> None: ...


def _reduction(name: str, summary: str, chooses: Extreme | None = None, **fields: Any) -> Op:
    fields = {**_RECORD, "chooses": chooses, "summary": summary + _OPTIONS, **fields}
    return op(name, prepare=_prepare_with_positional, **fields)(_operands)


reduce_sum = _reduction("reduce_sum", "The sum along an axis. Floats add up in float32, and integers wrap.")
reduce_max = _reduction("reduce_max", "The greatest element along an axis.", Extreme.GREATEST)
reduce_min = _reduction("reduce_min", "The least element along an axis.", Extreme.LEAST)
reduce_product = _reduction(
    "reduce_product",
    "The product along an axis. Only `T.Parallel` makes it.",
    dtypes=(F32, I32),
    public=False,
)
_OF_MAGNITUDES: dict[str, Any] = {"dtypes": ALL_FLOATS, "needs_zero_padding": lambda call: True}
reduce_abssum = _reduction("reduce_abssum", "The sum of the magnitudes along an axis.", **_OF_MAGNITUDES)
reduce_absmax = _reduction(
    "reduce_absmax", "The greatest magnitude along an axis.", Extreme.GREATEST, **_OF_MAGNITUDES
)
REDUCTIONS_BY_NAME = {
    record.name: record
    for record in (reduce_sum, reduce_product, reduce_max, reduce_min, reduce_abssum, reduce_absmax)
}


def resolved_op(call: Call) -> Op:
    """The op of a call. For `T.reduce`, it is the reduction that the call names."""
    return REDUCTIONS_BY_NAME[call["reduce_type"]] if call.op in (reduce, reduce_groups) else op_of(call)


@op("reduce", prepare=_prepare_by_name, **_RECORD)
def reduce(
    buffer: In, out: Out, reduce_type: str, dim: int, real_shape: Anything = None, clear: bool = True
) -> None:
    """The reduction that `reduce_type` names, such as "reduce_sum"."""


def _grouped_rows(call: Call) -> tuple[str, ...] | None:
    return ("buffer", "out") if len(call["buffer"].long_axes) > 1 else None


@op("reduce_groups", dtypes=_RECORD["dtypes"], rows=_grouped_rows, public=False)
def reduce_groups(buffer: In, out: Out, reduce_type: str, size: int, dim: int = -1) -> None:
    """A result for each `size` neighbours in a row. Only `T.Parallel` makes it."""


REDUCTIONS = (reduce, reduce_groups, *REDUCTIONS_BY_NAME.values())


@op("tile.reduce_sum_experiment", dtypes=FLOATS, effects=writes_only("dst", lambda call: 1))
def reduce_sum_experiment(dst: Out, src: In, count: Count) -> None:
    """The sum of the first `count` elements, in the first of `dst`."""


@op("tile.reduce_sum_mask_experiment", dtypes=FLOATS, effects=writes_only("dst", lambda call: 1))
def reduce_sum_mask_experiment(dst: Out, src: In, mask: Count, repeatTime: Count, srcRepStride: int) -> None:
    """The sum of the first `mask` elements of every repeat, in the first element of `dst`."""


@op("tile.sum_experiment", dtypes=FLOATS, effects=writes_only("dst", lambda call: 0))
def sum_experiment(dst: Out, src: In, sumParams: Anything) -> None:
    """The sum of each row. `sumParams` is `[rows, pitch, columns]`, in elements."""


def _choose_axis(call: Call) -> Call:
    """Afterwards `axis` is 0 to repeat a row, 1 to repeat a column, and None for a plain copy."""
    dst, src, axis = call["dst"], call["src"], call["axis"]
    require_dtype(src, dst.dtype)
    if axis not in (None, 0, 1):
        raise ArgumentError(Kind.ARGUMENT, f"the axis of a broadcast is 0 or 1, not {show(axis)}")
    target, source = matrix_shape(dst), matrix_shape(src)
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
def broadcast(dst: Out, src: In, axis: int | None = None) -> None:
    """Repeat a row down `dst` (axis 0), or a column across it (axis 1).

    Without `axis` the shapes decide, and a vector that fits either way is a row.
    """


def _row_operands(dst: Out, src0: In, src1: In, tmp: MaybeInOut = None) -> None: ...


def _by_row(name: str, symbol: str, dtypes: tuple[DType, ...]) -> Op:
    summary = (
        f"`dst[i, j] = src0[i, j] {symbol} src1[i]`. `src1` may be broadcast already, as by `brcb`."
        " `tmp` is never needed."
    )
    return op(f"tile.{name}", dtypes=dtypes, rows=Rows.INDEPENDENT, summary=summary)(_row_operands)


row_mul = _by_row("row_expand_mul", "*", NUMBERS)
row_mul_experiment = _by_row("row_expand_mul_experiment", "*", NUMBERS)
row_sub = _by_row("row_expand_sub_experiment", "-", NUMBERS)
row_div = _by_row("row_expand_div_experiment", "/", FLOATS)
BY_ROW = (row_mul, row_mul_experiment, row_sub, row_div)
"""The ops whose second source has a value for each row."""
