"""Quantised operators. Their products run on the cube in int8, and their zero points are corrected after."""

from functools import partial
from typing import Any

import numpy as np

from ascendtile.opdef import dims

from ..arrays import dtype_of, on_chip, type_of
from ..building import Builder
from .products import as_matrices
from .shapes import repeated
from .table import Ints, rule
from .windows import Window, grouped_product, patches_of, window_of


def _laid_over(b: Builder, parameter: Any, shape: dims.Shape, axis: int, block_size: int) -> Any:
    """A scale or a zero point for a whole tensor, for each place on an axis, or for each block of one."""
    if dims.is_one(dims.product(parameter.shape)):
        return b.reshape(parameter, ())
    at = dims.axis_of(axis, len(shape))
    if not block_size:
        return b.along(parameter, at, len(shape))
    repeats = [block_size if it == at else 1 for it in range(len(shape))]
    return b.slice(repeated(b, parameter, repeats, each_element=True), at, 0, shape[at])


def _is_zero(operand: Any) -> bool:
    return operand is None or (isinstance(operand, np.ndarray) and not operand.astype("float32").any())


def _saturated(b: Builder, x: Any, zero_point: Any, dtype: str) -> Any:
    """A float as the nearest integer, moved by the zero point, and held within the dtype."""
    limits, whole = np.iinfo(on_chip(dtype)), b.in_float32(b.op("Round", x))
    moved = whole if _is_zero(zero_point) else b.op("Add", whole, b.in_float32(zero_point))
    return b.cast(b.clamp(moved, limits.min, limits.max), dtype)


@rule("QuantizeLinear")
def quantise(
    b: Builder,
    x: Any,
    scale: Any,
    zero_point: Any = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Any:
    dtype = (
        type_of(zero_point) if zero_point is not None else dtype_of(output_dtype) if output_dtype else "uint8"
    )
    scale, zero_point = (
        None if it is None else _laid_over(b, it, x.shape, axis, block_size) for it in (scale, zero_point)
    )
    exact = (
        dtype_of(precision) if precision else type_of(scale) if type_of(scale) == type_of(x) else "float32"
    )
    operands = (b.in_float32(it) if exact == "float32" else b.cast(it, exact) for it in (x, scale))
    return _saturated(b, b.op("Div", *operands), zero_point, dtype)


@rule("DequantizeLinear")
def dequantise(
    b: Builder,
    x: Any,
    scale: Any,
    zero_point: Any = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Any:
    def laid(parameter: Any) -> Any:
        return _laid_over(b, b.in_float32(parameter), x.shape, axis, block_size)

    wide = b.in_float32(x)
    centred = wide if _is_zero(zero_point) else b.op("Sub", wide, laid(zero_point))
    return b.cast(
        b.op("Mul", centred, laid(scale)), dtype_of(output_dtype) if output_dtype else type_of(scale)
    )


def _signed(b: Builder, x: Any, zero_point: Any) -> tuple[Any, Any]:
    """The operand in int8, and its zero point there in int32, or None for 0."""
    if on_chip(type_of(x)) not in ("int8", "uint8"):
        raise ValueError(f"it multiplies int8 and uint8, not {type_of(x)}")
    zero_point = np.zeros((), "int32") if zero_point is None else zero_point
    is_known, shift = isinstance(zero_point, np.ndarray), 128 if type_of(x) == "uint8" else 0
    if shift:
        x = b.cast(b.op("Sub", b.cast(x, "int32"), shift), "int8")
    if is_known:
        moved = np.asarray(zero_point.astype("int32") - shift)
        return x, None if _is_zero(moved) else moved
    wide = b.cast(zero_point, "int32")
    return x, b.op("Sub", wide, shift) if shift else wide


def _integer_product(b: Builder, x1: Any, x2: Any, zero1: Any, zero2: Any) -> Any:
    """`(x1 - zero1) @ (x2 - zero2)`, where the first zero point is a column, and the second a row."""
    (x1, zero1), (x2, zero2) = _signed(b, x1, zero1), _signed(b, x2, zero2)
    y = b.op("QuantBatchMatmul", x1, x2)
    if zero1 is not None:
        columns = b.reduce("Sum", b.cast(x2, "int32"), [-2])
        if zero2 is not None:
            columns = b.op("Sub", columns, b.op("Mul", zero2, b.number_like(x2.shape[-2], columns)))
        y = b.op("Sub", y, b.op("Mul", columns, zero1))
    if zero2 is not None:
        y = b.op("Sub", y, b.op("Mul", b.reduce("Sum", b.cast(x1, "int32"), [-1]), zero2))
    return y


def _as_column(b: Builder, parameter: Any) -> Any:
    return b.along(parameter, 0, 2) if parameter is not None and len(parameter.shape) == 1 else parameter


@rule("MatMulInteger")
def integer_matmul(b: Builder, x1: Any, x2: Any, zero1: Any = None, zero2: Any = None) -> Any:
    return as_matrices(b, x1, x2, partial(_integer_product, b, zero1=_as_column(b, zero1), zero2=zero2))


def _requantised(b: Builder, sums: Any, scale1: Any, scale2: Any, scale: Any, zero_point: Any) -> Any:
    factor = b.op("Div", b.op("Mul", b.widened(scale1), b.widened(scale2)), b.widened(scale))
    return _saturated(b, b.op("Mul", b.in_float32(sums), factor), zero_point, type_of(zero_point))


@rule("QLinearMatMul")
def quantised_matmul(b: Builder, *operands: Any) -> Any:
    x1, scale1, zero1, x2, scale2, zero2, scale, zero_point = operands

    def multiply(left: Any, right: Any) -> Any:
        sums = _integer_product(b, left, right, _as_column(b, zero1), zero2)
        return _requantised(
            b, sums, _as_column(b, scale1), scale2, _as_column(b, scale), _as_column(b, zero_point)
        )

    return as_matrices(b, x1, x2, multiply)


@rule("ConvInteger")
def integer_convolution(
    b: Builder,
    x: Any,
    weights: Any,
    x_zero: Any = None,
    w_zero: Any = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Any:
    window = window_of(x.shape[2:], weights.shape[2:], strides, pads, dilations, auto_pad)
    return _integer_convolution(b, x, weights, x_zero, w_zero, window, group)


def _integer_convolution(
    b: Builder, x: Any, weights: Any, x_zero: Any, w_zero: Any, window: Window, group: int
) -> Any:
    x_zero = np.zeros((), type_of(x)) if x_zero is None else b.reshape(x_zero, ())
    patches = patches_of(b, x, weights.shape[2:], window, x_zero)
    if w_zero is not None:
        w_zero = b.reshape(w_zero, () if dims.is_one(dims.product(w_zero.shape)) else (group, -1, 1))
    return grouped_product(
        b, weights, patches, group, partial(_integer_product, b, zero1=w_zero, zero2=x_zero)
    )


@rule("QLinearConv")
def quantised_convolution(
    b: Builder,
    *operands: Any,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Any:
    x, x_scale, x_zero, weights, w_scale, w_zero, scale, zero_point, *more = operands
    bias = more[0] if more else None
    window, rank = window_of(x.shape[2:], weights.shape[2:], strides, pads, dilations, auto_pad), len(x.shape)
    sums = _integer_convolution(b, x, weights, x_zero, w_zero, window, group)
    sums = sums if bias is None else b.op("Add", sums, b.along(bias, 1, rank))
    return _requantised(b, sums, x_scale, b.along(w_scale, 1, rank), scale, zero_point)
