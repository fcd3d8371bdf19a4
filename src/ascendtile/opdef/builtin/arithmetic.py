"""Elementwise arithmetic. Two operands broadcast as in NumPy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ascendtile.language as T
from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.language.values import arithmetic, scalar
from ascendtile.tensor import Tensor, library
from ascendtile.tensor.formulas import working_dtype

from ..declaration import broadcast, each, operator
from ..layout_formulas import with_zero_padding
from ..specs import TensorSpec

FLOATS = "float16 float32"
NUMBERS = "float16 float32 int32"
SIGNED = "int8 int16 int32 int64"
INTEGERS = f"{SIGNED} uint8 uint16 uint32 uint64"
ALL_NUMBERS = f"{FLOATS} {INTEGERS}"
_FORMATS = "NCHW NC1HWC0 NHWC ND"

of_one = partial(operator, inputs="x", outputs="y")
_of_two = partial(operator, inputs="x1 x2", outputs="y")


def in_formats(dtypes: str, formats: str) -> list[str]:
    """The dtypes that the cube's neighbours have get these formats, and the others only ND."""
    return [row for it in dtypes.split() for row in each(it, formats if it in NUMBERS.split() else "ND")]


def infer_binary(x1: TensorSpec, x2: TensorSpec) -> TensorSpec:
    if x1.dtype != x2.dtype and not (x1.is_float and x2.is_float):
        raise Error(Kind.TYPE, f"x1 is {x1.dtype}, but x2 is {x2.dtype}", remedy="add a Cast node")
    # Floats of two widths are promoted to the wider, as they are in NumPy.
    dtype = (
        x1.dtype if x1.dtype == x2.dtype else max(x1.dtype, x2.dtype, "float32", key=lambda name: name[-2:])
    )
    return broadcast(x1, x2).like(dtype=dtype)


def binary(op_type: str, dtypes: str, **options: Any) -> Callable[..., Any]:
    supports = in_formats(dtypes, _FORMATS)
    return _of_two(op_type, supports=supports, infer=infer_binary, pattern="broadcast", **options)


def unary(op_type: str, dtypes: str = FLOATS, **options: Any) -> Callable[..., Any]:
    supports = in_formats(dtypes, "ND NC1HWC0 FRACTAL_NZ")
    return of_one(op_type, supports=supports, pattern="formatAgnostic", **options)


def mapped(function: Callable[..., Any], *inputs: TensorSpec) -> Tensor:
    """Narrow integers are computed in int32, and then wrap."""
    return library.elementwise(
        lambda *it: function(*map(_worked, it)), *(it.tensor for it in inputs), name="y"
    )


def _worked(value: Any) -> Any:
    dtype = ir.as_expr(scalar(value)).dtype
    return T.cast(value, working_dtype(dtype)) if dtype.is_integer else value


def in_float32(function: Callable[..., Any], *inputs: TensorSpec) -> Tensor:
    """Between fused steps, such a result is not rounded to 16 bits."""
    return mapped(lambda *its: function(*map(library.widened, its)), *inputs)


def discontinuous(function: Callable[..., Any], *inputs: TensorSpec) -> Tensor:
    """A function of floats that jumps. It must see its operands as they would be stored, even when fused."""
    operands = (library.rounded(it.tensor) for it in inputs)
    return library.elementwise(lambda *its: function(*map(library.widened, its)), *operands, name="y")


def zero_on_zeros(
    function: Callable[[Any, Any], Any], x1: TensorSpec, x2: TensorSpec, y: TensorSpec
) -> Tensor:
    """Such a function keeps the padding zero, unless an operand is a single number."""
    result = in_float32(function, x1, x2)
    return result if x1.is_heavy and x2.is_heavy else with_zero_padding(result, y)


@binary("Add", ALL_NUMBERS, keeps_padding=True)
def add(x1: TensorSpec, x2: TensorSpec, y: TensorSpec) -> Tensor:
    return zero_on_zeros(lambda a, b: a + b, x1, x2, y)


@binary("Sub", ALL_NUMBERS, keeps_padding=True)
def sub(x1: TensorSpec, x2: TensorSpec, y: TensorSpec) -> Tensor:
    return zero_on_zeros(lambda a, b: a - b, x1, x2, y)


@binary("Mul", ALL_NUMBERS, keeps_padding=True)
def mul(x1: TensorSpec, x2: TensorSpec, y: TensorSpec) -> Tensor:
    return zero_on_zeros(lambda a, b: a * b, x1, x2, y)


@binary("Div", ALL_NUMBERS)
def div(x1: TensorSpec, x2: TensorSpec, y: TensorSpec) -> Tensor:
    """An integer quotient drops its fraction, and is 0 where the divisor is 0."""
    if not y.is_float:
        return _divided(T.truncdiv if _is_signed(x1) else T.floordiv, x1, x2)
    return in_float32(lambda a, b: a / b, x1, x2)


def _is_signed(integers: TensorSpec) -> bool:
    return integers.dtype in SIGNED.split()


def _divided(function: Callable[[Any, Any], Any], x1: TensorSpec, x2: TensorSpec) -> Tensor:
    return mapped(lambda a, b: T.if_then_else(b == 0, 0, function(a, b)), x1, x2)


def _remainder(function: Callable[[Any, Any], Any], x1: TensorSpec, x2: TensorSpec) -> Tensor:
    """A float is first brought within the range of `T.fmod`."""
    if not x1.is_float:
        return _divided(function if _is_signed(x1) else T.floormod, x1, x2)
    return discontinuous(lambda a, b: function(arithmetic("partial_fmod", a, b), b), x1, x2)


@binary("Mod", ALL_NUMBERS)
def mod(x1: TensorSpec, x2: TensorSpec, y: TensorSpec) -> Tensor:
    """The remainder that has the sign of `x1`."""
    return _remainder(T.fmod, x1, x2)


@binary("FloorMod", ALL_NUMBERS)
def floor_mod(x1: TensorSpec, x2: TensorSpec, y: TensorSpec) -> Tensor:
    """The remainder that has the sign of `x2`."""
    return _remainder(T.floormod, x1, x2)


@binary("Maximum", ALL_NUMBERS, keeps_padding=True)
def maximum(x1: TensorSpec, x2: TensorSpec, y: TensorSpec) -> Tensor:
    return zero_on_zeros(T.max, x1, x2, y)


@binary("Minimum", ALL_NUMBERS, keeps_padding=True)
def minimum(x1: TensorSpec, x2: TensorSpec, y: TensorSpec) -> Tensor:
    return zero_on_zeros(T.min, x1, x2, y)


@binary("Pow", f"{FLOATS} int32 int64", precision_reduce=False)
def power(x1: TensorSpec, x2: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(T.pow, x1, x2)


@unary("Neg", f"{FLOATS} {SIGNED}", keeps_padding=True)
def neg(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(lambda a: a * -1, x)


@unary("Abs", ALL_NUMBERS, keeps_padding=True)
def absolute(x: TensorSpec, y: TensorSpec) -> Tensor:
    if x.is_float:
        return mapped(T.abs, x)
    return mapped(lambda a: T.max(a, a * -1) if _is_signed(x) else a, x)


@unary("Sign", ALL_NUMBERS, keeps_padding=True)
def sign(x: TensorSpec, y: TensorSpec) -> Tensor:
    if not x.is_float:
        return mapped(T.sign, x)
    return discontinuous(lambda a: T.if_then_else(a != a, a, T.sign(a)), x)


@unary("Square", ALL_NUMBERS, keeps_padding=True)
def square(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(lambda a: a * a, x)
