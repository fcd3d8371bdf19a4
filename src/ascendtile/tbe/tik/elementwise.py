"""The elementwise vector instructions. `vadd` takes all the strides, and `vec_add` those of the repeats."""

from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.diagnostics import Kind
from ascendtile.hardware import DType, Pipe
from ascendtile.hardware.dtypes import F16, F32, I8, I16, I32, U8, U16, U32
from ascendtile.targets.basic.instructions import struct

from . import arguments
from .arguments import FLOATS, MOVABLE, NUMBERS, WORDS, require_defaults
from .calls import call, declare
from .places import Place
from .program import Program
from .repeats import Repeats, Strided, issue, lanes_of, narrow, params_of, repeats_of, strided


class Row(NamedTuple):
    instruction: str
    dtypes: tuple[DType, ...]
    commutes: bool = False
    conversions: tuple[tuple[DType, DType], ...] = ()
    """The pairs of a source's dtype and another that the destination may then have."""


_BITS = (I16, U16)
_WIDENS = ((F16, F32),)
_NARROWS = ((F32, F16), (F16, I8), (I16, I8))

_UNARY = {
    "abs": Row("Abs", FLOATS),
    "exp": Row("Exp", FLOATS),
    "ln": Row("Ln", FLOATS),
    "not": Row("Not", _BITS),
    "rec": Row("Reciprocal", FLOATS),
    "relu": Row("Relu", (*FLOATS, I32)),
    "rsqrt": Row("Rsqrt", FLOATS),
    "sqrt": Row("Sqrt", FLOATS),
}
_BINARY = {
    "add": Row("Add", NUMBERS, commutes=True),
    "sub": Row("Sub", NUMBERS),
    "mul": Row("Mul", NUMBERS, commutes=True),
    "div": Row("Div", FLOATS),
    "max": Row("Max", NUMBERS, commutes=True),
    "min": Row("Min", NUMBERS, commutes=True),
    "and": Row("And", _BITS, commutes=True),
    "or": Row("Or", _BITS, commutes=True),
    "mla": Row("MulAddDst", FLOATS, conversions=_WIDENS),
    "madd": Row("FusedMulAdd", FLOATS),
    "maddrelu": Row("FusedMulAddRelu", FLOATS),
    "addrelu": Row("AddRelu", (*FLOATS, I16), commutes=True),
    "subrelu": Row("SubRelu", (*FLOATS, I16)),
    "addreluconv": Row("AddReluCast", (*FLOATS, I16), conversions=_NARROWS),
    "subreluconv": Row("SubReluCast", (*FLOATS, I16), conversions=_NARROWS),
    "mulconv": Row("MulCast", (F16,), conversions=((F16, I8), (F16, U8))),
}
_WITH_SCALAR = {
    "adds": Row("Adds", NUMBERS),
    "muls": Row("Muls", NUMBERS),
    "maxs": Row("Maxs", NUMBERS),
    "mins": Row("Mins", NUMBERS),
    "axpy": Row("Axpy", FLOATS, conversions=_WIDENS),
    "lrelu": Row("LeakyRelu", FLOATS),
    "shl": Row("ShiftLeft", WORDS),
}


def _target(p: Program, row: Row, dst: Any, source: Place) -> Place:
    target = arguments.place(p, "dst", dst)
    others = [to for given, to in row.conversions if given is source.dtype]
    arguments.require_dtype(
        p, "dst", target, others if row.instruction.endswith("Cast") else [source.dtype, *others]
    )
    return target


def apply(
    p: Program, name: str, repeats: Repeats, operands: list[Strided], *middle: Any, last: Any = ()
) -> None:
    """An instruction that takes its operands, `middle`, a mask, repeats and strides, and then `last`."""

    def emit(refs: list[ir.Ref], mask: Any, times: Any) -> None:
        p.instr(Pipe.V, name, *refs, *middle, mask, times, params_of(*operands), *last)

    issue(p, repeats, operands, emit, is_narrow=len(operands) == 2)


def _unary(
    row: Row,
    p: Program,
    mask: Any,
    dst: Any,
    src: Any,
    repeat_times: Any,
    dst_blk_stride: Any,
    src_blk_stride: Any,
    dst_rep_stride: Any,
    src_rep_stride: Any,
    stride_unit: int = 0,
    mask_mode: str = "normal",
) -> None:
    strides = (dst_blk_stride, src_blk_stride, dst_rep_stride, src_rep_stride)
    repeats, operands = _one_source(row, p, mask, dst, src, repeat_times, strides, stride_unit, mask_mode)
    apply(p, row.instruction, repeats, operands)


def _one_source(
    row: Row,
    p: Program,
    mask: Any,
    dst: Any,
    src: Any,
    times: Any,
    strides: tuple[Any, ...],
    stride_unit: int,
    mask_mode: str,
) -> tuple[Repeats, list[Strided]]:
    require_defaults(p, stride_unit=stride_unit)
    source = arguments.source(p, "src", src)
    target = _target(p, row, dst, source)
    repeats = repeats_of(p, mask, times, lanes_of(target, source), mask_mode)
    return repeats, [_result(p, target, *strides[::2]), strided(p, "src", source, *strides[1::2])]


def _result(p: Program, target: Place, block: Any, repeat: Any) -> Strided:
    """With fewer than two sources, TIK takes a block stride of 0 for 1, and many programs write it so."""
    operand = strided(p, "dst", target, block, repeat)
    return operand._replace(block=ir.simplify(ir.maximum(operand.block, 1)))


def _dense_unary(
    row: Row,
    p: Program,
    mask: Any,
    dst: Any,
    src: Any,
    repeat_times: Any,
    dst_rep_stride: Any,
    src_rep_stride: Any,
) -> None:
    _unary(row, p, mask, dst, src, repeat_times, 1, 1, dst_rep_stride, src_rep_stride)


def _with_scalar(
    row: Row,
    p: Program,
    mask: Any,
    dst: Any,
    src: Any,
    scalar: Any,
    repeat_times: Any,
    dst_blk_stride: Any,
    src_blk_stride: Any,
    dst_rep_stride: Any,
    src_rep_stride: Any,
    stride_unit: int = 0,
    mask_mode: str = "normal",
) -> None:
    strides = (dst_blk_stride, src_blk_stride, dst_rep_stride, src_rep_stride)
    repeats, operands = _one_source(row, p, mask, dst, src, repeat_times, strides, stride_unit, mask_mode)
    apply(p, row.instruction, repeats, operands, arguments.scalar(p, scalar, operands[1].place.dtype))


def _dense_with_scalar(
    row: Row,
    p: Program,
    mask: Any,
    dst: Any,
    src: Any,
    scalar: Any,
    repeat_times: Any,
    dst_rep_stride: Any,
    src_rep_stride: Any,
    mask_mode: str = "normal",
) -> None:
    _with_scalar(
        row, p, mask, dst, src, scalar, repeat_times, 1, 1, dst_rep_stride, src_rep_stride, 0, mask_mode
    )


@call(dtypes=WORDS)
def vshr(
    p: Program,
    mask: Any,
    dst: Any,
    src: Any,
    scalar: Any,
    repeat_times: Any,
    dst_blk_stride: Any,
    src_blk_stride: Any,
    dst_rep_stride: Any,
    src_rep_stride: Any,
    stride_unit: int = 0,
    round_en: bool = False,
    mask_mode: str = "normal",
) -> None:
    row, strides = Row("ShiftRight", WORDS), (dst_blk_stride, src_blk_stride, dst_rep_stride, src_rep_stride)
    repeats, operands = _one_source(row, p, mask, dst, src, repeat_times, strides, stride_unit, mask_mode)
    distance = arguments.scalar(p, scalar, operands[1].place.dtype)
    apply(p, row.instruction, repeats, operands, distance, last=[bool(round_en)])


def _binary(
    row: Row,
    p: Program,
    mask: Any,
    dst: Any,
    src0: Any,
    src1: Any,
    repeat_times: Any,
    dst_blk_stride: Any,
    src0_blk_stride: Any,
    src1_blk_stride: Any,
    dst_rep_stride: Any,
    src0_rep_stride: Any,
    src1_rep_stride: Any,
    stride_unit: int = 0,
) -> None:
    require_defaults(p, stride_unit=stride_unit)
    first = arguments.source(p, "src0", src0)
    second, target = arguments.like(p, "src1", src1, first), _target(p, row, dst, first)
    repeats = repeats_of(p, mask, repeat_times, lanes_of(target, first))
    result = strided(p, "dst", target, dst_blk_stride, dst_rep_stride, is_binary=True)
    left = strided(p, "src0", first, src0_blk_stride, src0_rep_stride, is_binary=True)
    right = strided(p, "src1", second, src1_blk_stride, src1_rep_stride, is_binary=True)
    if row.commutes and target == first and result.repeat == left.repeat == 0:
        left, right = right, left  # This chip accumulates over the repeats only in its second source.
    apply(p, row.instruction, repeats, [result, left, right])


def _dense_binary(
    row: Row,
    p: Program,
    mask: Any,
    dst: Any,
    src0: Any,
    src1: Any,
    repeat_times: Any,
    dst_rep_stride: Any,
    src0_rep_stride: Any,
    src1_rep_stride: Any,
) -> None:
    _binary(
        row, p, mask, dst, src0, src1, repeat_times, 1, 1, 1, dst_rep_stride, src0_rep_stride, src1_rep_stride
    )


for _table, _full, _dense in (
    (_UNARY, _unary, _dense_unary),
    (_BINARY, _binary, _dense_binary),
    (_WITH_SCALAR, _with_scalar, _dense_with_scalar),
):
    for _name, _row in _table.items():
        declare(f"v{_name}", _full, _row, dtypes=_row.dtypes)
        declare(f"vec_{_name}", _dense, _row, dtypes=_row.dtypes)


def _generate(p: Program, name: str, repeats: Repeats, target: Strided, value: ir.Expr) -> None:
    """An instruction that makes its elements from one scalar."""

    def emit(refs: list[ir.Ref], mask: Any, times: Any) -> None:
        p.instr(Pipe.V, name, *refs, value, mask, times, target.block, narrow(target.repeat))

    issue(p, repeats, [target], emit, is_narrow=True)


@call(dtypes=MOVABLE)
def vector_dup(
    p: Program,
    mask: Any,
    dst: Any,
    scalar: Any,
    repeat_times: Any,
    dst_blk_stride: Any,
    dst_rep_stride: Any,
    stride_unit: int = 0,
    mask_mode: str = "normal",
) -> None:
    require_defaults(p, stride_unit=stride_unit)
    target = arguments.source(p, "dst", dst)
    repeats = repeats_of(p, mask, repeat_times, lanes_of(target), mask_mode)
    operand = _result(p, target, dst_blk_stride, dst_rep_stride)
    _generate(p, "Duplicate", repeats, operand, arguments.scalar(p, scalar, target.dtype))


@call(dtypes=MOVABLE)
def vec_dup(p: Program, mask: Any, dst: Any, scalar: Any, repeat_times: Any, dst_rep_stride: Any) -> None:
    vector_dup(p, mask, dst, scalar, repeat_times, 1, dst_rep_stride)


@call(dtypes=NUMBERS)
def vci(
    p: Program,
    mask: Any,
    dst_index: Any,
    start_point: Any,
    repeat_times: Any,
    dst_blk_stride: Any,
    dst_rep_stride: Any,
    stride_unit: int = 0,
    mask_mode: str = "normal",
) -> None:
    require_defaults(p, stride_unit=stride_unit)
    target = arguments.source(p, "dst_index", dst_index)
    repeats = repeats_of(p, mask, repeat_times, lanes_of(target), mask_mode)
    if repeats.count is not None:
        raise p.error(Kind.UNSUPPORTED, "mask_mode='counter' is not supported")
    operand = strided(p, "dst", target, dst_blk_stride, dst_rep_stride, is_binary=True)
    _generate(p, "CreateVecIndex", repeats, operand, arguments.scalar(p, start_point, target.dtype))


def copy_lanes(p: Program, repeats: Repeats, target: Strided, source: Strided) -> None:
    words = U16 if target.place.dtype.bytes == 2 else U32
    operands = [it._replace(place=it.place.viewed_as(words)) for it in (target, source)]
    params = struct(
        "CopyRepeatParams",
        dstStride=target.block,
        srcStride=source.block,
        dstRepeatSize=target.repeat,
        srcRepeatSize=source.repeat,
    )
    issue(p, repeats, operands, lambda refs, mask, times: p.instr(Pipe.V, "Copy", *refs, mask, times, params))


@call(dtypes=MOVABLE)
def vcopy(
    p: Program,
    mask: Any,
    dst: Any,
    src: Any,
    repeat_times: Any,
    dst_blk_stride: Any,
    src_blk_stride: Any,
    dst_rep_stride: Any,
    src_rep_stride: Any,
    mask_mode: str = "normal",
) -> None:
    row, strides = Row("Copy", MOVABLE), (dst_blk_stride, src_blk_stride, dst_rep_stride, src_rep_stride)
    repeats, operands = _one_source(row, p, mask, dst, src, repeat_times, strides, 0, mask_mode)
    copy_lanes(p, repeats, *operands)
