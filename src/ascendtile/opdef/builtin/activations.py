"""Activation functions."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import ascendtile.language as T

from ..specs import Launch, TensorSpec
from .arithmetic import FLOATS, NUMBERS, binary, in_float32, unary
from .kernels.elementwise import map_tensors, pointwise

# Near zero the closed forms lose their digits to a subtraction, so a Taylor series takes over.
_TANH_SERIES = (1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835)
_ERF_SERIES = tuple((-1) ** n * 2 / math.sqrt(math.pi) / (math.factorial(n) * (2 * n + 1)) for n in range(6))
# Abramowitz and Stegun's formula 7.1.26, good to 1.5e-7.
_ERFC_SCALE = 0.3275911
_ERFC_TERMS = (0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)


def _polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    total: Any = float(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + float(coefficient)
    return total


def _sigmoid(x: Any) -> Any:
    return 1.0 / (T.exp(x * -1.0) + 1.0)


def _tanh(x: Any) -> Any:
    return T.if_then_else(T.abs(x) < 0.3, x * _polynomial(x * x, _TANH_SERIES), _sigmoid(x * 2.0) * 2.0 - 1.0)


@T.macro
def _tail(x, scale):
    """A tile of erfc(|x * scale|)."""
    tail = T.alloc_ub(x.shape, x.dtype)
    for i, j in T.Parallel(*x.shape):
        tail[i, j] = 1.0 / (T.abs(x[i, j]) * (scale * _ERFC_SCALE) + 1.0)
        tail[i, j] = (
            tail[i, j] * _polynomial(tail[i, j], _ERFC_TERMS) * T.exp(x[i, j] * x[i, j] * -(scale**2))
        )
    return tail


@unary("Relu", NUMBERS, keeps_padding=True)
def relu(x: TensorSpec, y: TensorSpec) -> Launch:
    return map_tensors(pointwise(lambda a: T.max(a, 0)), y, x)


@unary("LeakyRelu", keeps_padding=True)
def leaky_relu(x: TensorSpec, y: TensorSpec, *, negative_slope: float = 0.0) -> Launch:
    return in_float32(lambda a: T.max(a, 0) + T.min(a, 0) * negative_slope, y, x)


@binary("PRelu", FLOATS)
def prelu(x1: TensorSpec, x2: TensorSpec, y: TensorSpec) -> Launch:
    return map_tensors(pointwise(lambda a, slope: T.max(a, 0) + T.min(a, 0) * slope), y, x1, x2)


@unary("Elu", keeps_padding=True)
def elu(x: TensorSpec, y: TensorSpec, *, alpha: float = 1.0) -> Launch:
    return in_float32(lambda a: T.max(a, 0) + (T.exp(T.min(a, 0)) - 1.0) * alpha, y, x)


@unary("Sigmoid")
def sigmoid(x: TensorSpec, y: TensorSpec) -> Launch:
    return in_float32(_sigmoid, y, x)


@unary("HardSigmoid")
def hard_sigmoid(x: TensorSpec, y: TensorSpec, *, alpha: float = 1 / 6, beta: float = 0.5) -> Launch:
    return in_float32(lambda a: T.min(T.max(a * alpha + beta, 0), 1), y, x)


@unary("Swish", keeps_padding=True)
def swish(x: TensorSpec, y: TensorSpec, *, scale: float = 1.0) -> Launch:
    return in_float32(lambda a: a * _sigmoid(a * scale), y, x)


@unary("Tanh", keeps_padding=True)
def tanh(x: TensorSpec, y: TensorSpec) -> Launch:
    return in_float32(_tanh, y, x)


@unary("Softplus", precision_reduce=False)
def softplus(x: TensorSpec, y: TensorSpec) -> Launch:
    return in_float32(lambda a: T.max(a, 0) + T.log(T.exp(T.abs(a) * -1.0) + 1.0), y, x)


@unary("Erf", keeps_padding=True)
def erf(x: TensorSpec, y: TensorSpec) -> Launch:
    def formula(a: Any, tail: Any) -> Any:
        far = T.if_then_else(a < 0, tail - 1.0, 1.0 - tail)
        return T.if_then_else(T.abs(a) < 0.5, a * _polynomial(a * a, _ERF_SERIES), far)

    return map_tensors(lambda tile: pointwise(formula)(tile, _tail(tile, 1.0)), y, x, work="float32")


@unary("Gelu", keeps_padding=True)
def gelu(x: TensorSpec, y: TensorSpec, *, approximate: Literal["none", "tanh"] = "none") -> Launch:
    if approximate == "tanh":
        return in_float32(lambda a: a * _sigmoid(a * (a * a * 0.044715 + 1.0) * math.sqrt(8 / math.pi)), y, x)
    # The limit avoids multiplying an infinity by a tail that has underflowed to zero.
    exact = pointwise(lambda a, tail: T.max(a, 0) - T.min(T.abs(a), 1e4) * tail * 0.5)
    return map_tensors(lambda tile: exact(tile, _tail(tile, math.sqrt(0.5))), y, x, work="float32")
