"""Activation functions."""

import math
from collections.abc import Callable
from typing import Any, Literal

import ascendtile.language as T

from ..specs import Launch, TensorSpec
from .arithmetic import FLOATS, NUMBERS, binary, in_float32, unary
from .kernels.elementwise import Compute, map_tensors, pointwise


def _in_place(op: Callable[..., None]) -> Compute:
    """A tile op widens a 16-bit float by itself, and then takes a shorter polynomial than for float32."""

    def compute(tile: Any) -> Any:
        op(tile, tile)
        return tile

    return compute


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
    return in_float32(lambda a: T.max(a, 0) + T.expm1(T.min(a, 0)) * alpha, y, x)


@unary("Sigmoid")
def sigmoid(x: TensorSpec, y: TensorSpec) -> Launch:
    return in_float32(T.sigmoid, y, x)


@unary("HardSigmoid")
def hard_sigmoid(x: TensorSpec, y: TensorSpec, *, alpha: float = 1 / 6, beta: float = 0.5) -> Launch:
    return in_float32(lambda a: T.min(T.max(a * alpha + beta, 0), 1), y, x)


@unary("Swish", keeps_padding=True)
def swish(x: TensorSpec, y: TensorSpec, *, scale: float = 1.0) -> Launch:
    return in_float32(lambda a: T.silu(a) if scale == 1 else a * T.sigmoid(a * scale), y, x)


@unary("Tanh", keeps_padding=True)
def tanh(x: TensorSpec, y: TensorSpec) -> Launch:
    return map_tensors(_in_place(T.tile.tanh), y, x)


@unary("Softplus", precision_reduce=False)
def softplus(x: TensorSpec, y: TensorSpec) -> Launch:
    return in_float32(lambda a: T.max(a, 0) + T.log1p(T.exp(-T.abs(a))), y, x)


@unary("Erf", keeps_padding=True)
def erf(x: TensorSpec, y: TensorSpec) -> Launch:
    return map_tensors(_in_place(T.tile.erf), y, x)


@unary("Gelu", keeps_padding=True)
def gelu(x: TensorSpec, y: TensorSpec, *, approximate: Literal["none", "tanh"] = "none") -> Launch:
    if approximate == "tanh":
        return in_float32(
            lambda a: a * T.sigmoid(a * (a * a * 0.044715 + 1.0) * math.sqrt(8 / math.pi)), y, x
        )
    # The limit avoids multiplying an infinity by zero.
    return in_float32(lambda a: (T.erf(a * math.sqrt(0.5)) * 0.5 + 0.5) * T.max(a, -1e4), y, x)
