"""The operators of `com.microsoft` that onnxruntime's quantiser writes, and its simpler fusions."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.opdef import dims

from ..arrays import type_of
from ..building import Builder
from .norms import layer_norm, rms_norm
from .quantisation import dequantise, integer_matmul, quantise
from .table import RULES, Ints, Rule
from .windows import average_pool


def _plus(b: Builder, x: Any, term: Any) -> Any:
    return x if term is None else b.op("Add", x, term)


def _in_floats(b: Builder, function: Callable[..., Any], count: int, operands: tuple[Any, ...]) -> Any:
    """Each of `count` tensors comes with its scale and zero point, and the result's follow them."""
    given = (*operands, None)
    floats = [dequantise(b, *given[3 * at : 3 * at + 3]) for at in range(count)]
    return _quantised(b, function(*floats), given[3 * count], given[3 * count + 1], like=operands[0])


def _quantised(b: Builder, y: Any, scale: Any, zero_point: Any, like: Any) -> Any:
    return quantise(b, y, scale, b.full((), 0, type_of(like)) if zero_point is None else zero_point)


def _elementwise(op_type: str, count: int) -> Rule:
    return lambda b, *operands: _in_floats(b, partial(b.op, op_type), count, operands)


def _leaky_relu(b: Builder, *operands: Any, alpha: float = 0.01) -> Any:
    return _in_floats(b, partial(b.op, "LeakyRelu", negative_slope=alpha), 1, operands)


def _softmax(b: Builder, *operands: Any, axis: int = -1, opset: int) -> Any:
    """Before opset 13, it is over all the axes from `axis` on."""

    def softmax(x: Any) -> Any:
        at = dims.axis_of(axis, len(x.shape))
        rows = x if opset >= 13 else b.reshape(x, (*x.shape[:at], dims.product(x.shape[at:])))
        return b.reshape(b.op("Softmax", rows, axis=at), x.shape)

    return _in_floats(b, softmax, 1, operands)


def _concat(b: Builder, scale: Any, zero_point: Any, *operands: Any, axis: int) -> Any:
    joined = partial(b.concat, axis=axis)
    return _in_floats(b, lambda *it: joined(it), len(operands) // 3, (*operands, scale, zero_point))


def _where(b: Builder, condition: Any, *operands: Any) -> Any:
    return _in_floats(b, partial(b.select, condition), 2, operands)


def _global_average_pool(b: Builder, *operands: Any, channels_last: int = 0) -> Any:
    rank = len(operands[0].shape)
    axes = range(1, rank - 1) if channels_last else range(2, rank)
    return _in_floats(b, lambda x: b.reduce("Mean", x, axes), 1, operands)


def _average_pool(
    b: Builder,
    *operands: Any,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    channels_last: int = 0,
    count_include_pad: int = 0,
    pads: Ints = (),
    strides: Ints = (),
) -> Any:
    def pooled(x: Any) -> Any:
        last = len(x.shape) - 1
        y = average_pool(
            b,
            b.transpose(x, (0, last, *range(1, last))) if channels_last else x,
            kernel_shape=kernel_shape,
            auto_pad=auto_pad,
            ceil_mode=ceil_mode,
            count_include_pad=count_include_pad,
            pads=pads,
            strides=strides,
        )
        return b.transpose(y, (0, *range(2, last + 1), 1)) if channels_last else y

    return _in_floats(b, pooled, 1, operands)


def _gemm(b: Builder, *operands: Any, alpha: float = 1.0, transA: int = 0, transB: int = 0) -> Any:
    """Its bias is in the units of the sums. Without a scale for the result, that stays a float."""
    x1, scale1, zero1, x2, scale2, zero2, bias, scale, zero_point = (*operands, *[None] * 3)[:9]
    x1, x2 = (b.transpose(x, (1, 0)) if flips else x for x, flips in ((x1, transA), (x2, transB)))
    sums = _plus(b, integer_matmul(b, x1, x2, zero1, zero2), bias)
    y = b.op("Mul", b.in_float32(sums), b.op("Mul", b.op("Mul", scale1, alpha), scale2))
    return y if scale is None else _quantised(b, y, scale, zero_point, like=x1)


def _integer_matmul_to_float(b: Builder, *operands: Any) -> Any:
    x1, x2, scale1, scale2, zero1, zero2, bias = (*operands, *[None] * 3)[:7]
    sums = b.in_float32(integer_matmul(b, x1, x2, zero1, zero2))
    y = b.op("Mul", sums, b.op("Mul", b.widened(scale1), b.widened(scale2)))
    return b.cast(_plus(b, y, b.widened(bias)), type_of(scale1))


def _gelu(approximate: str) -> Rule:
    return lambda b, x, bias=None: b.op("Gelu", _plus(b, x, bias), approximate=approximate)


def _skip_layer_norm(
    b: Builder, x: Any, skip: Any, scale: Any, shift: Any = None, bias: Any = None, *, epsilon: float = 1e-12
) -> Any:
    return _after_skip(b, x, skip, bias, lambda it: layer_norm(b, it, scale, shift, epsilon=epsilon))


def _skip_rms_norm(
    b: Builder, x: Any, skip: Any, scale: Any, bias: Any = None, *, epsilon: float = 1e-12
) -> Any:
    return _after_skip(b, x, skip, bias, lambda it: rms_norm(b, it, scale, epsilon=epsilon))


def _after_skip(b: Builder, x: Any, skip: Any, bias: Any, norm: Callable[[Any], Any]) -> Any:
    """The sum is the fourth output. The two before it serve only training."""
    if b.wants(1) or b.wants(2):
        raise Error(Kind.UNSUPPORTED, "its mean and its inverse deviation are not supported as outputs")
    total = _plus(b, b.op("Add", x, skip), bias)
    y = norm(total)
    return [y[0] if isinstance(y, list) else y, None, None, total]


_RULES: dict[str, Rule] = {
    "QuantizeLinear": quantise,
    "DequantizeLinear": dequantise,
    "QLinearAdd": _elementwise("Add", 2),
    "QLinearMul": _elementwise("Mul", 2),
    "QLinearSigmoid": _elementwise("Sigmoid", 1),
    "QLinearLeakyRelu": _leaky_relu,
    "QLinearSoftmax": _softmax,
    "QLinearConcat": _concat,
    "QLinearWhere": _where,
    "QLinearGlobalAveragePool": _global_average_pool,
    "QLinearAveragePool": _average_pool,
    "QGemm": _gemm,
    "MatMulIntegerToFloat": _integer_matmul_to_float,
    "Gelu": _gelu("none"),
    "BiasGelu": _gelu("none"),
    "FastGelu": _gelu("tanh"),
    "QuickGelu": lambda b, x, *, alpha=1.702: b.op("Swish", x, scale=alpha),
    "SkipLayerNormalization": _skip_layer_norm,
    "SkipSimplifiedLayerNormalization": _skip_rms_norm,
}
RULES.update({f"com.microsoft.{name}": it for name, it in _RULES.items()})
# onnxruntime writes this one in the standard domain.
RULES.update(SimplifiedLayerNormalization=rms_norm)
