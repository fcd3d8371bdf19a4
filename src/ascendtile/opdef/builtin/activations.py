"""Activation functions."""

import math
from typing import Literal

import ascendtile.language as T
from ascendtile.language.activations import normal_gated, unrounded_mish
from ascendtile.tensor import Tensor

from ..specs import TensorSpec
from .arithmetic import FLOATS, SIGNED, binary, in_float32, mapped, unary, zero_on_zeros


@unary("Relu", f"{FLOATS} {SIGNED}", keeps_padding=True)
def relu(x: TensorSpec, y: TensorSpec) -> Tensor:
    return mapped(lambda a: T.max(a, 0), x)


@unary("LeakyRelu", keeps_padding=True)
def leaky_relu(x: TensorSpec, y: TensorSpec, *, negative_slope: float = 0.0) -> Tensor:
    return in_float32(lambda a: T.max(a, 0) + T.min(a, 0) * negative_slope, x)


@binary("PRelu", FLOATS, keeps_padding=True)
def prelu(x1: TensorSpec, x2: TensorSpec, y: TensorSpec) -> Tensor:
    return zero_on_zeros(lambda a, slope: T.max(a, 0) + T.min(a, 0) * slope, x1, x2, y)


@unary("Elu", keeps_padding=True)
def elu(x: TensorSpec, y: TensorSpec, *, alpha: float = 1.0) -> Tensor:
    return in_float32(lambda a: T.max(a, 0) + T.expm1(T.min(a, 0)) * alpha, x)


@unary("Sigmoid")
def sigmoid(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(T.sigmoid, x)


@unary("HardSigmoid")
def hard_sigmoid(x: TensorSpec, y: TensorSpec, *, alpha: float = 1 / 6, beta: float = 0.5) -> Tensor:
    return in_float32(lambda a: T.min(T.max(a * alpha + beta, 0), 1), x)


@unary("Swish", keeps_padding=True)
def swish(x: TensorSpec, y: TensorSpec, *, scale: float = 1.0) -> Tensor:
    return in_float32(lambda a: T.silu(a) if scale == 1 else a * T.sigmoid(a * scale), x)


@unary("Tanh", keeps_padding=True)
def tanh(x: TensorSpec, y: TensorSpec) -> Tensor:
    return mapped(T.tanh, x)


@unary("Softplus", precision_reduce=False)
def softplus(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(lambda a: T.max(a, 0) + T.log1p(T.exp(-T.abs(a))), x)


@unary("Mish", keeps_padding=True)
def mish(x: TensorSpec, y: TensorSpec) -> Tensor:
    return in_float32(unrounded_mish, x)


@unary("Erf", keeps_padding=True)
def erf(x: TensorSpec, y: TensorSpec) -> Tensor:
    return mapped(T.erf, x)


@unary("Gelu", keeps_padding=True)
def gelu(x: TensorSpec, y: TensorSpec, *, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    if approximate == "tanh":
        return in_float32(lambda a: a * T.sigmoid(a * (a * a * 0.044715 + 1.0) * math.sqrt(8 / math.pi)), x)
    # The limit avoids multiplying an infinity by zero. Below -3, `1 + erf` has too few digits for float32.
    if y.dtype == "float32":
        return in_float32(lambda a: T.erfc(a * -math.sqrt(0.5)) * 0.5 * T.max(a, -1e4), x)
    return in_float32(lambda a: normal_gated(T.max(a, -1e4), x.tensor.dtype), x)
