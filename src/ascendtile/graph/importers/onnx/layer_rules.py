"""Rules for the ONNX operators that compute."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from ascendtile.diagnostics import Error, Kind
from ascendtile.opdef import dims

from .building import Builder
from .shape_rules import flatten_at

Rule = Callable[..., Any]
Ints = tuple[int, ...]


def _widened(b: Builder, x: Any) -> Any:
    """Widen 16-bit floats, which would round, overflow or underflow when a node becomes several."""
    return b.cast(x, "float32") if x is not None and str(x.dtype) in ("float16", "bfloat16") else x


def _as_is(op_type: str) -> Rule:
    return lambda b, *inputs: b.op(op_type, *inputs)


def _chained(op_type: str) -> Rule:
    return lambda b, *inputs: reduce(partial(b.op, op_type), inputs)


def _power(b: Builder, x: Any, exponent: Any) -> Any:
    # Pow is computed with exp and ln, which would make a square inexact.
    is_one_number = isinstance(exponent, np.ndarray) and exponent.size == 1
    if is_one_number and exponent.ndim <= len(x.shape) and exponent.item() == 2:
        return b.op("Square", x)
    if exponent.dtype == x.dtype:
        return b.op("Pow", x, exponent)
    return b.cast(b.op("Pow", _widened(b, x), b.cast(exponent, "float32")), x.dtype)


def _clip(b: Builder, x: Any, low: Any = None, high: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = low if min is None else min, high if max is None else max
    x = x if low is None else b.op("Maximum", x, low)
    return x if high is None else b.op("Minimum", x, high)


def _reduction(op_type: str) -> Rule:
    def rule(
        b: Builder,
        x: Any,
        given: Any = None,
        *,
        axes: Any = None,
        keepdims: int = 1,
        noop_with_empty_axes: int = 0,
    ) -> Any:
        named = tuple(b.numbers(axes if given is None else given, "axes"))
        if noop_with_empty_axes and not named:
            return x
        return b.op(op_type, x, axes=named, keep_dims=bool(keepdims))

    return rule


def _global_pool(op_type: str) -> Rule:
    return lambda b, x: b.op(op_type, x, axes=tuple(range(2, len(x.shape))), keep_dims=True)


def _softmax(op_type: str) -> Rule:
    def rule(b: Builder, x: Any, *, axis: int | None = None) -> Any:
        if b.opset >= 13:
            return b.op(op_type, x, axis=-1 if axis is None else axis)
        # Older opsets take all the axes from `axis` on as one.
        return b.reshape(b.op(op_type, flatten_at(b, x, axis=1 if axis is None else axis)), x.shape)

    return rule


def _matmul(b: Builder, x1: Any, x2: Any) -> Any:
    left = b.reshape(x1, (1, *x1.shape)) if len(x1.shape) == 1 else x1
    right = b.reshape(x2, (*x2.shape, 1)) if len(x2.shape) == 1 else x2
    y = b.op("MatMul" if max(len(left.shape), len(right.shape)) == 2 else "BatchMatMul", left, right)
    rows, cols = y.shape[-2:-1] if left is x1 else (), y.shape[-1:] if right is x2 else ()
    return b.reshape(y, (*y.shape[:-2], *rows, *cols))


def _gemm(
    b: Builder,
    x1: Any,
    x2: Any,
    c: Any = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Any:
    is_bias = (
        c is not None and alpha == beta == 1 and dims.same_shape(c.shape, [x2.shape[0 if transB else 1]])
    )
    flips = {"transpose_x1": bool(transA), "transpose_x2": bool(transB)}
    if is_bias or (c is None and alpha == 1):
        return b.op("MatMul", x1, x2, c, **flips)
    left, right, c = (_widened(b, each) for each in (x1, x2, c))
    y = b.op("MatMul", left, right, **flips)
    y = y if alpha == 1 else b.op("Mul", y, alpha)
    # As in BLAS, nothing of `c` is read if `beta` is 0.
    y = y if c is None or beta == 0 else b.op("Add", y, c if beta == 1 else b.op("Mul", c, beta))
    return b.cast(y, x1.dtype)


def _mean(b: Builder, *inputs: Any) -> Any:
    total = _chained("Add")(b, *(_widened(b, each) for each in inputs))
    return b.cast(b.op("Div", total, len(inputs)), inputs[0].dtype)


def _layer_norm(
    b: Builder,
    x: Any,
    scale: Any,
    shift: Any = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Any:
    row = tuple(x.shape[axis:])
    operands = (scale, np.zeros((), x.dtype) if shift is None else shift)
    gamma, beta = (
        each if dims.same_shape(each.shape, row) else b.op("BroadcastTo", each, shape=row)
        for each in operands
    )
    return b.op("LayerNorm", x, gamma, beta, begin_norm_axis=axis, epsilon=epsilon)


def _batch_norm(
    b: Builder,
    x: Any,
    *statistics: Any,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    spatial: int = 1,
) -> Any:
    """One Mul and one Add on `x`. The nodes that make their operands are constant, and run once."""
    if training_mode or not spatial:
        raise Error(Kind.UNSUPPORTED, "only inference with statistics per channel is supported")
    scale, shift, mean, variance = (_widened(b, each) for each in statistics)
    factor = b.op("Div", scale, b.op("Sqrt", b.op("Add", variance, epsilon)))
    offset = b.op("Sub", shift, b.op("Mul", mean, factor))
    shape = (1, x.shape[1], *[1] * (len(x.shape) - 2))
    y = b.op("Add", b.op("Mul", _widened(b, x), b.reshape(factor, shape)), b.reshape(offset, shape))
    return b.cast(y, x.dtype)


def _as_images(b: Builder, x: Any) -> Any:
    """A sequence is an image of one row."""
    if len(x.shape) not in (3, 4):
        raise Error(Kind.UNSUPPORTED, f"it slides along one or two axes, not {len(x.shape) - 2}")
    return b.reshape(x, (*x.shape[:2], *dims.with_rank(x.shape[2:], 2)))


def _window(
    b: Builder, x: Any, taps: Sequence[int], strides: Ints, pads: Ints, dilations: Ints, auto_pad: str
) -> dict[str, Ints]:
    """ONNX's attributes as ours, for two axes."""
    axes = len(x.shape) - 2
    strides, dilations = strides or (1,) * axes, dilations or (1,) * axes
    edges = (
        list(zip(pads[:axes], pads[axes:], strict=True)) if pads and auto_pad == "NOTSET" else [(0, 0)] * axes
    )
    if auto_pad in ("SAME_UPPER", "SAME_LOWER"):
        for at, (size, stride) in enumerate(zip(x.shape[2:], strides, strict=True)):
            spare = 0 if stride == 1 else (b.numbers([size], "height and width")[0] - 1) % stride
            total = max((taps[at] - 1) * dilations[at] - spare, 0)
            before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
            edges[at] = (before, total - before)
    elif auto_pad not in ("NOTSET", "VALID"):
        raise ValueError(f"auto_pad is {auto_pad}")
    flat = (0, 0) * (2 - axes) + tuple(edge for pair in edges for edge in pair)
    return {"strides": dims.with_rank(strides, 2), "pads": flat, "dilations": dims.with_rank(dilations, 2)}


def _like_input(b: Builder, y: Any, x: Any) -> Any:
    return y if len(x.shape) == 4 else b.reshape(y, (*y.shape[:2], y.shape[3]))


def _in_groups(b: Builder, x: Any, filters: Any, bias: Any, groups: int, window: dict[str, Ints]) -> Any:
    (batch, channels, *pixels), (outputs, inputs, *taps) = x.shape, filters.shape
    each = dims.quotient(outputs, groups) if groups > 0 else None
    if each is None or not dims.same(channels, inputs * groups):
        cause = f"{dims.show(x.shape)} and the filter {dims.show(filters.shape)} do not make {groups} groups"
        raise dims.mismatch(cause, channels, outputs, inputs)
    if dims.is_one(inputs) and dims.is_one(each):
        bias = None if bias is None else b.reshape(bias, (1, groups, 1, 1))
        return b.op("ChannelwiseConv2D", x, b.reshape(filters, (1, groups, *taps)), bias, **window)
    bias = None if bias is None else b.reshape(bias, (groups, each, 1, 1))
    images = b.reshape(x, (batch * groups, inputs, *pixels))
    y = b.op("GroupwiseConv2D", images, filters, bias, groups=groups, **window)
    return b.reshape(y, (batch, outputs, *y.shape[2:]))


def _convolution(
    b: Builder,
    x: Any,
    weights: Any,
    bias: Any = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Any:
    images, filters = _as_images(b, x), _as_images(b, weights)
    window = _window(b, x, weights.shape[2:], strides, pads, dilations, auto_pad)
    if group != 1:
        return _like_input(b, _in_groups(b, images, filters, bias, group, window), x)
    return _like_input(b, b.op("Conv2D", images, filters, bias, **window), x)


def _pooling(op_type: str) -> Rule:
    def rule(
        b: Builder,
        x: Any,
        *,
        kernel_shape: Ints,
        auto_pad: str = "NOTSET",
        ceil_mode: int = 0,
        count_include_pad: int = 0,
        dilations: Ints = (),
        pads: Ints = (),
        storage_order: int = 0,
        strides: Ints = (),
    ) -> Any:
        images = _as_images(b, x)
        options: dict[str, Any] = _window(b, x, kernel_shape, strides, pads, dilations, auto_pad)
        options |= {"exclusive": not count_include_pad} if op_type == "AvgPool" else {}
        y = b.op(op_type, images, ksize=dims.with_rank(kernel_shape, 2), ceil_mode=bool(ceil_mode), **options)
        return _like_input(b, y, x)

    return rule


_SAME_NAMES = "Abs Add Div Erf Exp Log Mul Neg PRelu Reciprocal Relu Sigmoid Softplus Sqrt Sub Tanh"

LAYER_RULES: dict[str, Rule] = {
    **{name: _as_is(name) for name in _SAME_NAMES.split()},
    **{name: _reduction(name) for name in ("ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum")},
    "AveragePool": _pooling("AvgPool"),
    "BatchNormalization": _batch_norm,
    "Clip": _clip,
    "Conv": _convolution,
    "Elu": lambda b, x, *, alpha=1.0: b.op("Elu", x, alpha=alpha),
    "Gelu": lambda b, x, *, approximate="none": b.op("Gelu", x, approximate=approximate),
    "Gemm": _gemm,
    "GlobalAveragePool": _global_pool("ReduceMean"),
    "GlobalMaxPool": _global_pool("ReduceMax"),
    "HardSigmoid": lambda b, x, *, alpha=0.2, beta=0.5: b.op("HardSigmoid", x, alpha=alpha, beta=beta),
    "HardSwish": lambda b, x: b.op("Mul", x, b.op("HardSigmoid", x)),
    "LayerNormalization": _layer_norm,
    "LeakyRelu": lambda b, x, *, alpha=0.01: b.op("LeakyRelu", x, negative_slope=alpha),
    "LogSoftmax": _softmax("LogSoftmax"),
    "MatMul": _matmul,
    "Max": _chained("Maximum"),
    "MaxPool": _pooling("MaxPool"),
    "Mean": _mean,
    "Min": _chained("Minimum"),
    "Pow": _power,
    "Softmax": _softmax("Softmax"),
    "Sum": _chained("Add"),
    "Swish": lambda b, x, *, alpha=1.0: b.op("Swish", x, scale=alpha),
}
