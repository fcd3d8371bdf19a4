"""Roundings, and the functions of floats that are no activations."""

import ascendtile.language as T
from ascendtile.tensor import Tensor

from ..specs import TensorSpec
from .arithmetic import discontinuous, in_float32, unary


@unary("Floor", keeps_padding=True)
def floor(x: TensorSpec, y: TensorSpec) -> Tensor:
    return discontinuous(T.floor, x)


@unary("Ceil", keeps_padding=True)
def ceil(x: TensorSpec, y: TensorSpec) -> Tensor:
    return discontinuous(T.ceil, x)


@unary("Round", keeps_padding=True)
def round_to_even(x: TensorSpec, y: TensorSpec) -> Tensor:
    """A tie goes to the even number."""
    return discontinuous(T.round, x)


@unary("Sqrt", keeps_padding=True)
def sqrt(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(T.sqrt, x)


@unary("Reciprocal")
def reciprocal(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(lambda a: 1.0 / a, x)


@unary("Exp", precision_reduce=False)
def exp(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(T.exp, x)


@unary("Log", precision_reduce=False)
def log(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(T.log, x)


@unary("Expm1", keeps_padding=True, precision_reduce=False)
def expm1(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(T.expm1, x)


@unary("Log1p", keeps_padding=True)
def log1p(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(T.log1p, x)


@unary("Sin", keeps_padding=True)
def sin(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(T.sin, x)


@unary("Cos")
def cos(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(T.cos, x)


@unary("Tan", keeps_padding=True, precision_reduce=False)
def tan(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(T.tan, x)


@unary("Asin", keeps_padding=True)
def asin(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(T.asin, x)


@unary("Acos")
def acos(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(T.acos, x)


@unary("Atan", keeps_padding=True)
def atan(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(T.atan, x)


@unary("Sinh", keeps_padding=True, precision_reduce=False)
def sinh(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(T.sinh, x)


@unary("Cosh", precision_reduce=False)
def cosh(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(T.cosh, x)


@unary("Asinh", keeps_padding=True)
def asinh(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(T.asinh, x)


@unary("Acosh")
def acosh(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(T.acosh, x)


@unary("Atanh", keeps_padding=True)
def atanh(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(T.atanh, x)
