"""Sums, maxima and minima along one axis of a tile."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascendtile.diagnostics import Kind
from ascendtile.hardware import DType, Pipe
from ascendtile.hardware.dtypes import BF16, F16, F32
from ascendtile.ir import (
    Call,
    Expr,
    Int,
    Mode,
    Region,
    ceil_div,
    is_multiple,
    minimum,
    product,
    proves,
    round_up,
    same,
    show,
    simplify,
)

from .checks import ArgumentError, require_choice, require_dtype, require_room
from .emitter import Emitter, constant, struct
from .fills import fill_view
from .record import Anything, In, Out, op
from .staging import PIECE_BYTES, may_overlap, packed, readable, unpack
from .vector import BLOCKS_PER_REPEAT, MAX_REPEAT_STRIDE, MAX_REPEATS, REPEAT_BYTES, elementwise, move
from .views import View, flat, is_contiguous, leading, line, long_axes, matrix, max_size

REDUCIBLE = (F16, BF16, F32)


@dataclass(frozen=True, slots=True)
class Reduction:
    name: str
    """As in WholeReduceSum."""
    combine: str
    identity: float


SUM, MAX, MIN = (
    Reduction("Sum", "Add", 0.0),
    Reduction("Max", "Max", -math.inf),
    Reduction("Min", "Min", math.inf),
)
_BY_NAME = {"reduce_sum": SUM, "reduce_max": MAX, "reduce_min": MIN}


def reduce_into(
    b: Emitter, how: Reduction, out: Region, src: View, each_row: bool, clear: bool = True
) -> None:
    """One result for each row of `src`, or each column, in the leading elements of `out`."""
    count = src.rows if each_row else src.cols
    require_room(b, out, count)
    out = leading(out, count)
    dtype = _work_type(how, src, out, each_row)
    reducer = reduce_rows if each_row else _reduce_columns
    target = _direct_target(out, each_row) if clear and out.dtype is dtype else None
    if target and not may_overlap(target, src):
        reducer(b, how, target, src)
        return
    result = line(b, max_size(out), dtype, "reduced").part(cols=count)
    reducer(b, how, result.reshaped(count, 1) if each_row else result, src)
    if not clear:
        old = readable(b, packed(b, out), dtype)
        if is_contiguous(out) and old == flat(out):
            elementwise(b, how.combine, old, [old, result])
            return
        elementwise(b, how.combine, result, [result, old])
    unpack(b, out, result)


def _work_type(how: Reduction, src: View, out: Region, each_row: bool) -> DType:
    """A float16 sum that takes more than one instruction would round at every step."""
    is_short = each_row and src.max_cols <= _lanes(F16)
    return F16 if (src.dtype, out.dtype) == (F16, F16) and (how is not SUM or is_short) else F32


def _direct_target(out: Region, each_row: bool) -> View | None:
    """Results of rows can go to any evenly spaced elements; those of columns need an aligned row."""
    if not each_row:
        return flat(out) if is_contiguous(out) and flat(out).is_aligned else None
    if is_contiguous(out):
        return flat(out).reshaped(simplify(out.size), 1)
    return matrix(out) if out.extents[-1] == 1 and len(long_axes(out)) == 1 else None


def _lanes(dtype: DType) -> int:
    return REPEAT_BYTES // dtype.bytes


def reduce_rows(b: Emitter, how: Reduction, dst: View, src: View) -> None:
    """`dst` is a column. Each row is folded to one repeat, which one instruction then reduces."""
    lanes = _lanes(dst.dtype)
    is_native = src.is_aligned and src.dtype is dst.dtype
    if is_native and src.max_cols <= lanes and proves(src.cols > 0):
        _reduce_repeats(b, how, dst, src)
        return
    with b.chunks(src.rows, PIECE_BYTES // REPEAT_BYTES, "band") as (row, rows):
        band = src.part(row, rows)
        width = min(lanes, round_up(src.max_cols, dst.per_block))
        folded = View(b.scratch((band.max_rows, width), dst.dtype, name="folded"), 0, rows, width, width)
        if is_native and proves(src.cols >= 2 * lanes):
            elementwise(b, how.combine, folded, [band.part(cols=lanes), band.part(col=lanes, cols=lanes)])
            band = band.part(col=2 * lanes)
        else:
            fill_view(b, folded, how.identity)
        if is_native:
            _fold_strips(b, how, folded, band)
        else:
            step = max(PIECE_BYTES // REPEAT_BYTES // band.max_rows, 1) * lanes
            with b.chunks(band.cols, step, "piece") as (col, cols):
                _fold_strips(b, how, folded, readable(b, band.part(col=col, cols=cols), dst.dtype))
        _reduce_repeats(b, how, dst.part(row, rows), folded)


def _fold_strips(b: Emitter, how: Reduction, folded: View, src: View) -> None:
    """Combine each repeat's width of `src` into `folded`, with a call a strip or else a call a row."""
    lanes = _lanes(src.dtype)
    strips, most = simplify(src.cols // lanes), src.max_cols // lanes
    if most > src.max_rows or (most and not proves(src.pitch // src.per_block <= MAX_REPEAT_STRIDE)):
        with b.loop(src.rows, "row") as row:
            _accumulate(b, how, folded.part(row, 1), src.part(row, 1).reshaped(strips, lanes))
    elif most:
        with b.loop(strips, "strip") as strip:
            elementwise(b, how.combine, folded, [src.part(col=strip * lanes, cols=lanes), folded])
    rest = b.let("rest", src.cols % lanes)
    with b.when(rest > 0):
        target = folded.part(cols=rest)
        elementwise(b, how.combine, target, [src.part(col=strips * lanes, cols=rest), target])


def _accumulate(b: Emitter, how: Reduction, total: View, src: View) -> None:
    """Combine rows of at most one repeat into `total`. The chip lets only the second source feed back."""
    blocks = {"dstBlkStride": 1, "src0BlkStride": 1, "src1BlkStride": 1}
    stride = src.pitch // src.per_block
    params = struct("BinaryRepeatParams", **blocks, dstRepStride=0, src0RepStride=stride, src1RepStride=0)
    with b.chunks(src.rows, MAX_REPEATS, "part") as (row, rows), b.when(rows > 0):
        source = src.part(row, rows).ref()
        b.instr(Pipe.V, how.combine, total.ref(Mode.UPDATE), source, total.ref(), src.cols, rows, params)


def _reduce_repeats(b: Emitter, how: Reduction, dst: View, src: View) -> None:
    # Whole groups of eight keep the results of each call on a block.
    with b.chunks(src.rows, MAX_REPEATS // 16 * 16, "band") as (row, rows), b.when(rows > 0):
        target, source = dst.part(row, rows), src.part(row, rows)
        if _suits_blocks(target, source):
            _reduce_blocks(b, how, target.flat(), source)
            return
        order = () if how is SUM else (constant("ReduceOrder::ORDER_ONLY_VALUE"),)
        strides = (target.pitch, 1, source.pitch // source.per_block)
        refs = (target.ref(Mode.WRITE), source.ref())
        b.instr(Pipe.V, f"WholeReduce{how.name}", *refs, source.cols, rows, *strides, *order)


def _suits_blocks(dst: View, src: View) -> bool:
    """For float32, a repeat of BlockReduce takes one cycle and one of WholeReduce seven."""
    is_whole = src.cols == _lanes(F32) or (src.cols == src.per_block and src.is_dense)
    in_groups = is_multiple(src.rows, BLOCKS_PER_REPEAT) and dst.is_dense and dst.flat().is_aligned
    return src.dtype is F32 and is_whole and in_groups


def _reduce_blocks(b: Emitter, how: Reduction, dst: View, src: View) -> None:
    name, lanes = f"BlockReduce{how.name}", _lanes(src.dtype)
    if src.cols == lanes:
        blocks = line(b, src.max_rows * BLOCKS_PER_REPEAT, src.dtype, "partial")
        blocks = blocks.reshaped(src.rows, BLOCKS_PER_REPEAT)
        b.instr(
            Pipe.V, name, blocks.ref(Mode.WRITE), src.ref(), src.rows, lanes, 1, 1, src.pitch // src.per_block
        )
        src = blocks
    repeats = simplify(src.rows // BLOCKS_PER_REPEAT)
    b.instr(Pipe.V, name, dst.ref(Mode.WRITE), src.ref(), repeats, lanes, 1, 1, BLOCKS_PER_REPEAT)


def _reduce_columns(b: Emitter, how: Reduction, dst: View, src: View) -> None:
    """`dst` is an aligned row."""
    if src.is_aligned and src.dtype is dst.dtype:
        if proves(src.rows > 0):
            move(b, dst, src.part(0, 1))
            src = src.part(1)
        else:
            fill_view(b, dst, how.identity)
        _fold_rows(b, how, dst, src)
        return
    fill_view(b, dst, how.identity)
    size = PIECE_BYTES // dst.dtype.bytes
    band = max(size // round_up(src.max_cols, dst.per_block), 1)
    with b.chunks(src.rows, band, "band") as (row, rows), b.chunks(src.cols, size, "piece") as (col, cols):
        _fold_rows(
            b, how, dst.part(col=col, cols=cols), readable(b, src.part(row, rows, col, cols), dst.dtype)
        )


def _fold_rows(b: Emitter, how: Reduction, total: View, src: View) -> None:
    lanes = _lanes(src.dtype)
    if (
        proves(src.pitch // src.per_block <= MAX_REPEAT_STRIDE)
        and ceil_div(src.max_cols, lanes) < src.max_rows
    ):
        with b.chunks(src.cols, lanes, "strip") as (col, cols), b.when(cols > 0):
            _accumulate(b, how, total.part(col=col, cols=cols), src.part(col=col, cols=cols))
        return
    with b.loop(src.rows, "row") as row:
        elementwise(b, how.combine, total, [src.part(row, 1), total])


def _lower(b: Emitter, how: Reduction, buffer: Region, out: Region, dim: int, clear: bool) -> None:
    require_dtype(out, *REDUCIBLE)
    if len(buffer.extents) < 3 or buffer.extents[0] == 1:
        reduce_into(b, how, out, matrix(buffer), dim == -1, clear)
        return
    count = buffer.extents[1 if dim == -1 else 2]
    require_room(b, out, buffer.extents[0] * count)
    with b.loop(buffer.extents[0], "plane") as plane:
        source = matrix(buffer.with_axis(0, simplify(buffer.starts[0] + plane), 1))
        reduce_into(b, how, _plane_of(out, buffer.extents[0], plane, count), source, dim == -1, clear)


def _plane_of(out: Region, planes: Int, plane: Int, count: Int) -> Region:
    if len(out.extents) == 1:
        return out.with_axis(0, simplify(out.starts[0] + plane * count), count)
    axis = long_axes(out)[0]
    if not same(out.extents[axis], planes):
        raise ArgumentError(Kind.SHAPE, f"{show(out)} needs a row for each of the {show(planes)} planes")
    return out.with_axis(axis, simplify(out.starts[axis] + plane), 1)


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
    require_choice("reduction", call["reduce_type"], _BY_NAME)
    return _prepare(call)


def _effects(call: Call) -> Mapping[str, Mode]:
    replaced = call["clear"] is True and proves(_result_size(call["buffer"], call["dim"]) >= call["out"].size)
    return {"out": Mode.WRITE if replaced else Mode.UPDATE}


def _rows(call: Call) -> tuple[str, ...] | None:
    buffer = call["buffer"]
    keeps_first_axis = len(buffer.extents) == 3 or (len(buffer.extents) == 2 and call["dim"] == -1)
    return ("buffer", "out") if keeps_first_axis else None


_RECORD: dict[str, Any] = {"dtypes": REDUCIBLE, "effects": _effects, "rows": _rows}
_OPTIONS = """

`dim` is -1 for a result per row, and 0 for one per column. `clear=False` combines with what `out` holds.
`real_shape=[rows, columns]` reduces only that corner."""


def _define(name: str, reference: Any, text: str) -> None:
    def lower(
        b: Emitter,
        buffer: In,
        out: Out,
        dim: int = -1,
        *args: Anything,
        clear: bool = True,
        real_shape: Anything = None,
    ) -> None:
        _lower(b, _BY_NAME[name], buffer, out, dim, clear)

    lower.__doc__ = text + _OPTIONS
    op(name, prepare=_prepare_with_positional, reference=reference, **_RECORD)(lower)


_define("reduce_sum", np.sum, "The sum along an axis. float16 adds in float32, except in rows of up to 128.")
_define("reduce_max", np.max, "The greatest element along an axis.")
_define("reduce_min", np.min, "The least element along an axis.")


@op("reduce", prepare=_prepare_by_name, **_RECORD)
def reduce(
    b: Emitter,
    buffer: In,
    out: Out,
    reduce_type: str,
    dim: int,
    real_shape: Anything = None,
    clear: bool = True,
) -> None:
    """The reduction that `reduce_type` names: "reduce_sum", "reduce_max" or "reduce_min"."""
    _lower(b, _BY_NAME[reduce_type], buffer, out, dim, clear)
