"""Elementwise arithmetic. Two operands broadcast as in NumPy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ascendtile.language as T
from ascendtile.diagnostics import Error, Kind

from ..declaration import broadcast, each, operator
from ..specs import Launch, TensorSpec
from .kernels.elementwise import map_tensors, pointwise

FLOATS = "float16 float32"
NUMBERS = "float16 float32 int32"
_FORMATS = "NCHW NC1HWC0 NHWC ND"

of_one = partial(operator, inputs="x", outputs="y")
_of_two = partial(operator, inputs="x1 x2", outputs="y")


def _infer_binary(x1: TensorSpec, x2: TensorSpec) -> TensorSpec:
    if x1.dtype != x2.dtype and not ("float" in x1.dtype and "float" in x2.dtype):
        raise Error(Kind.TYPE, f"x1 is {x1.dtype}, but x2 is {x2.dtype}", remedy="add a Cast node")
    # Floats of two widths are promoted to the wider, as they are in NumPy.
    dtype = (
        x1.dtype if x1.dtype == x2.dtype else max(x1.dtype, x2.dtype, "float32", key=lambda name: name[-2:])
    )
    return broadcast(x1, x2).like(dtype=dtype)


def binary(op_type: str, dtypes: str, **options: Any) -> Callable[..., Any]:
    supports = each(dtypes, _FORMATS)
    return _of_two(op_type, supports=supports, infer=_infer_binary, pattern="broadcast", **options)


def unary(op_type: str, dtypes: str = FLOATS, **options: Any) -> Callable[..., Any]:
    supports = each(dtypes, "ND NC1HWC0 FRACTAL_NZ")
    return of_one(op_type, supports=supports, pattern="formatAgnostic", **options)


def in_float32(formula: Callable[..., Any], y: TensorSpec, *inputs: TensorSpec) -> Launch:
    return map_tensors(pointwise(formula), y, *inputs, work="float32")


@binary("Add", NUMBERS)
def add(x1: TensorSpec, x2: TensorSpec, y: TensorSpec) -> Launch:
    return map_tensors(pointwise(lambda a, b: a + b), y, x1, x2)


@binary("Sub", NUMBERS)
def sub(x1: TensorSpec, x2: TensorSpec, y: TensorSpec) -> Launch:
    return map_tensors(pointwise(lambda a, b: a - b), y, x1, x2)


@binary("Mul", NUMBERS)
def mul(x1: TensorSpec, x2: TensorSpec, y: TensorSpec) -> Launch:
    return map_tensors(pointwise(lambda a, b: a * b), y, x1, x2)


@binary("Div", NUMBERS)
def div(x1: TensorSpec, x2: TensorSpec, y: TensorSpec) -> Launch:
    """An integer quotient drops its fraction, and is 0 where the divisor is 0."""
    if y.dtype == "int32":
        return map_tensors(pointwise(lambda a, b: T.if_then_else(b == 0, 0, T.truncdiv(a, b))), y, x1, x2)
    return map_tensors(pointwise(lambda a, b: a / b), y, x1, x2)


@binary("Maximum", NUMBERS)
def maximum(x1: TensorSpec, x2: TensorSpec, y: TensorSpec) -> Launch:
    return map_tensors(pointwise(T.max), y, x1, x2)


@binary("Minimum", NUMBERS)
def minimum(x1: TensorSpec, x2: TensorSpec, y: TensorSpec) -> Launch:
    return map_tensors(pointwise(T.min), y, x1, x2)


@binary("Pow", FLOATS, precision_reduce=False)
def power(x1: TensorSpec, x2: TensorSpec, y: TensorSpec) -> Launch:
    def compute(base: Any, exponent: Any) -> Any:
        result = T.alloc_ub(base.shape, base.dtype)
        T.tile.pow(result, base, exponent)
        return result

    return map_tensors(compute, y, x1, x2)


@unary("Neg", NUMBERS, keeps_padding=True)
def neg(x: TensorSpec, y: TensorSpec) -> Launch:
    return map_tensors(pointwise(lambda a: a * -1), y, x)


@unary("Abs", NUMBERS, keeps_padding=True)
def absolute(x: TensorSpec, y: TensorSpec) -> Launch:
    return map_tensors(pointwise(T.abs if "float" in x.dtype else lambda a: T.max(a, a * -1)), y, x)


@unary("Square", NUMBERS, keeps_padding=True)
def square(x: TensorSpec, y: TensorSpec) -> Launch:
    return map_tensors(pointwise(lambda a: a * a), y, x)


@unary("Sqrt", keeps_padding=True)
def sqrt(x: TensorSpec, y: TensorSpec) -> Launch:
    return in_float32(T.sqrt, y, x)


@unary("Reciprocal")
def reciprocal(x: TensorSpec, y: TensorSpec) -> Launch:
    return in_float32(lambda a: 1.0 / a, y, x)


@unary("Exp", precision_reduce=False)
def exp(x: TensorSpec, y: TensorSpec) -> Launch:
    return in_float32(T.exp, y, x)


@unary("Log", precision_reduce=False)
def log(x: TensorSpec, y: TensorSpec) -> Launch:
    return in_float32(T.log, y, x)
