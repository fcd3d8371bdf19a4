"""Ops in which each element of the result comes from the same element of each operand."""

from typing import Any

import numpy as np

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F16, I16, I32, I64
from ascendtile.ir import Call

from .checks import require_a_tile, require_choice
from .dtypes import ALL_FLOATS, FLOATS, INTEGERS, NUMBERS, WORDS
from .effects import COUNTED
from .record import Count, Extreme, In, InOrNumber, InOrScalar, InOut, Op, Out, Rows, Scalar, op

_ARITHMETIC = (*FLOATS, *WORDS)


def _one_source(dst: Out, src0: In) -> None: ...
def _two_sources(dst: Out, src0: InOrNumber, src1: InOrScalar) -> None: ...


def _unary(name: str, dtypes: tuple[DType, ...], reference: Any, summary: str, **fields: Any) -> Op:
    fields |= {"dtypes": dtypes, "reference": reference, "summary": summary}
    return op(f"tile.{name}", rows=Rows.INDEPENDENT, **fields)(_one_source)


def _binary(name: str, dtypes: tuple[DType, ...], reference: Any, summary: str, **fields: Any) -> Op:
    fields |= {"dtypes": dtypes, "reference": reference, "summary": summary}
    return op(f"tile.{name}", rows=Rows.INDEPENDENT, broadcasts=True, prepare=require_a_tile, **fields)(
        _two_sources
    )


exp = _unary("exp", FLOATS, np.exp, "e to the power of each element.", operator="exp")
ln = _unary("ln", FLOATS, np.log, "The natural logarithm.", operator="log")
absolute = _unary("abs", _ARITHMETIC, np.abs, "The magnitude.", operator="abs", keeps_zeros=True)
sqrt = _unary("sqrt", FLOATS, np.sqrt, "The square root.", operator="sqrt")
rsqrt = _unary("rsqrt", FLOATS, lambda x: x**-0.5, "One over the square root; coarse on the chip.")
reciprocal = _unary("reciprocal", FLOATS, lambda x: 1 / x, "One over each element; coarse on the chip.")
relu = _unary(
    "relu", (*FLOATS, I32), lambda x: np.maximum(x, 0), "Zero in place of negative values.", keeps_zeros=True
)
add = _binary("add", _ARITHMETIC, np.add, "`src0 + src1`.", operator="+")
sub = _binary("sub", _ARITHMETIC, np.subtract, "`src0 - src1`.", operator="-")
mul = _binary("mul", _ARITHMETIC, np.multiply, "`src0 * src1`.", operator="*", keeps_zeros=True)
div = _binary("div", FLOATS, np.divide, "`src0 / src1`.", operator="/")
maximum = _binary(
    "max",
    _ARITHMETIC,
    np.maximum,
    "The greater of `src0` and `src1`.",
    operator="max",
    chooses=Extreme.GREATEST,
)
minimum = _binary(
    "min", _ARITHMETIC, np.minimum, "The lesser of `src0` and `src1`.", operator="min", chooses=Extreme.LEAST
)


@op("tile.leaky_relu", dtypes=FLOATS, rows=Rows.INDEPENDENT, reference=lambda x, a: np.where(x < 0, x * a, x))
def leaky_relu(dst: Out, src0: In, scalar_value: Scalar) -> None:
    """Negative elements times `scalar_value`; the others as they are."""


@op("tile.axpy", dtypes=FLOATS, rows=Rows.INDEPENDENT, reference=lambda y, x, a: y + a * x)
def axpy(dst: InOut, src0: In, scalar_value: Scalar) -> None:
    """`dst += scalar_value * src0`. A float16 source may be added to float32."""


@op("tile.mul_add_dst", dtypes=FLOATS, rows=Rows.INDEPENDENT, reference=lambda y, a, b: y + a * b)
def mul_add_dst(dst: InOut, src0: In, src1: In) -> None:
    """`dst += src0 * src1`. float16 sources may be added to float32."""


@op("tile.materialise", rows=Rows.INDEPENDENT, public=False)
def materialise(dst: Out, src: InOrScalar) -> None:
    """Copy a vector that `T.Parallel` broadcasts into a tile of the full shape."""


@op("tile.bitwise_and", dtypes=INTEGERS, rows=Rows.INDEPENDENT, reference=np.bitwise_and, operator="&")
def bitwise_and(dst: Out, src0: In, src1: InOrScalar) -> None:
    """`src0 & src1`."""


@op("tile.bitwise_or", dtypes=INTEGERS, rows=Rows.INDEPENDENT, reference=np.bitwise_or, operator="|")
def bitwise_or(dst: Out, src0: In, src1: InOrScalar) -> None:
    """`src0 | src1`."""


@op("tile.bitwise_not", dtypes=INTEGERS, rows=Rows.INDEPENDENT, reference=np.invert, operator="~")
def bitwise_not(dst: Out, src0: In) -> None:
    """`~src0`."""


@op("tile.bitwise_xor", dtypes=INTEGERS, rows=Rows.INDEPENDENT, reference=np.bitwise_xor, operator="^")
def bitwise_xor(dst: Out, src0: In, src1: InOrScalar) -> None:
    """`src0 ^ src1`."""


@op(
    "tile.bitwise_lshift",
    dtypes=WORDS,
    broadcasts=True,
    rows=Rows.INDEPENDENT,
    reference=np.left_shift,
    operator="<<",
)
def bitwise_lshift(dst: Out, src0: In, scalarValue: InOrScalar) -> None:
    """`src0 << scalarValue`, by a scalar or a tile of integers. The width or more shifts every bit out."""


@op(
    "tile.bitwise_rshift",
    dtypes=WORDS,
    broadcasts=True,
    rows=Rows.INDEPENDENT,
    reference=np.right_shift,
    operator=">>",
)
def bitwise_rshift(dst: Out, src0: In, scalarValue: InOrScalar) -> None:
    """`src0 >> scalarValue`, with counts as in `bitwise_lshift`. It keeps the sign of a signed type."""


@op("tile.clamp_max", dtypes=NUMBERS, reference=np.minimum, **COUNTED)
def clamp_max(out: Out, buffer: In, scalar_value: Scalar, count: Count) -> None:
    """The first `count` elements, at most `scalar_value`."""


@op("tile.clamp_min", dtypes=NUMBERS, reference=np.maximum, **COUNTED)
def clamp_min(out: Out, buffer: In, scalar_value: Scalar, count: Count) -> None:
    """The first `count` elements, at least `scalar_value`."""


@op("tile.clamp", dtypes=NUMBERS, reference=np.clip, **COUNTED)
def clamp(out: Out, buffer: In, min_scalar: Scalar, max_scalar: Scalar, count: Count) -> None:
    """The first `count` elements, held between the two scalars."""


@op("tile.sub_experiment", dtypes=NUMBERS, reference=np.subtract, **COUNTED)
def sub_experiment(dst: Out, src0: In, src1: In, count: Count) -> None:
    """`sub` of the first `count` elements."""


@op("tile.abs_experiment", dtypes=FLOATS, reference=np.abs, **COUNTED)
def abs_experiment(dst: Out, src: In, count: Count) -> None:
    """`abs` of the first `count` elements."""


@op("tile.mins_experiment", dtypes=NUMBERS, reference=np.minimum, **COUNTED)
def mins_experiment(dst: Out, src: In, scalarValue: Scalar, count: Count) -> None:
    """`min` of the first `count` elements and a scalar."""


def _exact_power(x: Any, y: Any) -> Any:
    return x**y if x.dtype.kind == "f" else np.where((y < 0) & (abs(x) != 1), 0, x ** abs(y))


@op(
    "tile.pow",
    dtypes=(*ALL_FLOATS, I16, I32, I64),
    rows=Rows.INDEPENDENT,
    reference=_exact_power,
    operator="pow",
    prepare=require_a_tile,
)
def power(dst: Out, src0: InOrNumber, src1: InOrScalar) -> None:
    """`src0 ** src1`, with floats as in C's `pow`. A negative power of an integer is truncated.

    In float32 the error is at most `3 + |src1| + 3 * |log(result)|` ulp. A constant operand is faster.
    """


_CAST_MODES = ("CAST_NONE", "CAST_RINT", "CAST_FLOOR", "CAST_CEIL", "CAST_ROUND", "CAST_TRUNC", "CAST_ODD")


def _check_mode(call: Call) -> Call:
    require_choice("cast mode", call["mode"], _CAST_MODES)
    return call


@op("tile.cast", prepare=_check_mode, keeps_zeros=True, takes_stored_dtypes=True, **COUNTED)
def tile_cast(dst: Out, src: In, mode: str, count: Count) -> None:
    """Convert the first `count` elements, rounding by `mode`.

    int32 to float16 is scaled by `T.set_deq_scale`, or else by 1. A pair that the chip lacks goes through a
    third type.
    """


def is_scaled(call: Call) -> bool:
    """Whether a call reads the register that `T.set_deq_scale` sets."""
    return call.op is tile_cast and (call["src"].dtype, call["dst"].dtype) == (I32, F16)


@op("set_deq_scale")
def set_deq_scale(scale: Scalar) -> None:
    """Set the factor by which `T.tile.cast` scales int32 on its way to float16."""
