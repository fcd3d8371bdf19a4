"""Convolutions and pools. Along one or two axes, the usual ones become the operators that take NC1HWC0."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.opdef import dims

from ..arrays import is_integer, type_of
from ..building import Builder
from .indexing import coordinates
from .reductions import lp_norm
from .slices import padded
from .table import Ints, one_of, rule

_SAME = ("SAME_UPPER", "SAME_LOWER")


class Window(NamedTuple):
    """ONNX's attributes as the built-in operators take them."""

    strides: Ints
    pads: Ints
    """Before and after each axis in turn."""
    dilations: Ints

    def in_two_axes(self) -> "Window":
        pads = (0, 0) * (2 - len(self.strides)) + self.pads
        return Window(dims.with_rank(self.strides, 2), pads, dims.with_rank(self.dilations, 2))

    def rooms(self, plane: dims.Shape, taps: dims.Shape) -> list[int]:
        """How far the window can move along each axis."""
        reaches = (
            (dims.fixed(count) - 1) * step + 1 for count, step in zip(taps, self.dilations, strict=True)
        )
        return [
            dims.fixed(plane[at]) + sum(self.pads[2 * at : 2 * at + 2]) - it for at, it in enumerate(reaches)
        ]

    def places(self, b: Builder, plane: dims.Shape, taps: dims.Shape) -> Any:
        """For each tap and each position, the coordinates of the pixel, which may lie in the padding."""
        sizes = [
            room // stride + 1 for room, stride in zip(self.rooms(plane, taps), self.strides, strict=True)
        ]
        b.reserve(16 * len(plane) * math.prod((*taps, *sizes)))
        offsets = np.indices(taps).reshape(len(plane), -1, *[1] * len(plane))
        tap, position = (np.moveaxis(it, 0, -1) for it in (offsets, np.indices(sizes)))
        return tap * self.dilations + position * self.strides - self.pads[::2]


def _shared(total: int, auto_pad: str) -> tuple[int, int]:
    """The padding before and after an axis."""
    before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return before, total - before


def window_of(
    sizes: dims.Shape,
    taps: Sequence[int],
    strides: Ints,
    pads: Ints,
    dilations: Ints,
    auto_pad: str = "NOTSET",
) -> Window:
    axes = len(sizes)
    strides, dilations, edges = strides or (1,) * axes, dilations or (1,) * axes, [(0, 0)] * axes
    if one_of("auto_pad", auto_pad, "NOTSET", "VALID", *_SAME) == "NOTSET" and pads:
        edges = list(zip(pads[:axes], pads[axes:], strict=True))
    for at, (size, stride) in enumerate(zip(sizes, strides, strict=True) if auto_pad in _SAME else ()):
        spare = 0 if stride == 1 else (dims.fixed(size) - 1) % stride
        edges[at] = _shared(max((dims.fixed(taps[at]) - 1) * dilations[at] - spare, 0), auto_pad)
    return Window(strides, tuple(edge for pair in edges for edge in pair), dilations)


def _as_images(b: Builder, x: Any) -> Any:
    """A sequence is an image of one row."""
    return b.reshape(x, (*x.shape[:2], *dims.with_rank(x.shape[2:], 2)))


def _like_input(b: Builder, y: Any, x: Any) -> Any:
    return y if len(x.shape) == 4 else b.reshape(y, (*y.shape[:2], y.shape[3]))


@rule("Conv")
def convolution(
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
    window = window_of(x.shape[2:], weights.shape[2:], strides, pads, dilations, auto_pad)
    if group != 1 or len(x.shape) not in (3, 4) or len(weights.shape) != len(x.shape):
        return b.op("Convolution", x, weights, bias, groups=group, **window._asdict())
    y = b.op("Conv2D", _as_images(b, x), _as_images(b, weights), bias, **window.in_two_axes()._asdict())
    return _like_input(b, y, x)


@rule("ConvTranspose")
def transposed_convolution(
    b: Builder,
    x: Any,
    weights: Any,
    bias: Any = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Any:
    plane, taps = x.shape[2:], weights.shape[2:]
    window = window_of(plane, taps, strides, pads, dilations, "VALID" if auto_pad in _SAME else auto_pad)
    sizes, edges = [], list[int]()
    for at, (size, stride, more) in enumerate(
        zip(plane, window.strides, output_padding or (0,) * len(plane), strict=True)
    ):
        whole = (size - 1) * stride + more + (taps[at] - 1) * window.dilations[at] + 1
        pair = window.pads[2 * at : 2 * at + 2]
        wanted = (
            output_shape[at - len(plane)] if output_shape else size * stride if auto_pad in _SAME else None
        )
        if wanted is not None:
            pair = _shared(max(dims.fixed(ir.simplify(whole - wanted)), 0), auto_pad)
        sizes.append(ir.simplify(whole - sum(pair) if wanted is None else wanted))
        edges += pair
    options = window._replace(pads=tuple(edges))._asdict()
    return b.op("Deconvolution", x, weights, bias, size=tuple(sizes), groups=group, **options)


def _pool(b: Builder, x: Any, mode: str, taps: Ints, window: Window, ceil_mode: int) -> Any:
    reaches = ((it - 1) * dilation + 1 for it, dilation in zip(taps, window.dilations, strict=True))
    is_covered = all(max(window.pads[2 * at : 2 * at + 2]) < it for at, it in enumerate(reaches))
    if mode == "sum" or is_integer(x) or len(x.shape) not in (3, 4) or not is_covered:
        return b.op("Pooling", x, mode=mode, ksize=taps, ceil_mode=bool(ceil_mode), **window._asdict())
    options = window.in_two_axes()._asdict() | ({} if mode == "max" else {"exclusive": mode == "mean"})
    op_type, images = "MaxPool" if mode == "max" else "AvgPool", _as_images(b, x)
    y = b.op(op_type, images, ksize=dims.with_rank(taps, 2), ceil_mode=bool(ceil_mode), **options)
    return _like_input(b, y, x)


@rule("MaxPool")
def max_pool(
    b: Builder,
    x: Any,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    storage_order: int = 0,
    strides: Ints = (),
) -> Any:
    plane = x.shape[2:]
    window = window_of(plane, kernel_shape, strides, pads, dilations, auto_pad)
    if not b.wants(1):
        return _pool(b, x, "max", kernel_shape, window, ceil_mode)
    y, places = b.ops(
        "MaxPoolWithArgmax", x, ksize=kernel_shape, ceil_mode=bool(ceil_mode), **window._asdict()
    )
    places = b.cast(places, "int32")
    if storage_order:
        places, *others = coordinates(b, places, plane)
        for at, index in enumerate(others, 1):
            places = b.op("Add", places, b.op("Mul", index, b.number_like(dims.product(plane[:at]), index)))
    planes, step = dims.product(x.shape[:2]), dims.fixed(math.prod(plane))
    starts = b.op("Range", limit=planes * step, delta=step)
    return [y, b.cast(b.op("Add", places, b.reshape(starts, (*x.shape[:2], *[1] * len(plane)))), "int64")]


@rule("AveragePool")
def average_pool(
    b: Builder,
    x: Any,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Any:
    window = window_of(x.shape[2:], kernel_shape, strides, pads, dilations, auto_pad)
    # Without dilation, torch's pools settle that a tap beyond the padding does not count.
    is_disputed = count_include_pad and ceil_mode and max(window.dilations) > 1
    if is_disputed and any(map(operator.mod, window.rooms(x.shape[2:], kernel_shape), window.strides)):
        cause = (
            "its last dilated window reaches beyond the padding, and ONNX's reference counts those taps "
            "towards the mean, while onnxruntime does not"
        )
        raise Error(Kind.UNSUPPORTED, cause, remedy="give the padding in `pads`, and drop `ceil_mode`")
    return _pool(b, x, "padded_mean" if count_include_pad else "mean", kernel_shape, window, ceil_mode)


@rule("LpPool")
def lp_pool(
    b: Builder,
    x: Any,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    p: int = 2,
    pads: Ints = (),
    strides: Ints = (),
) -> Any:
    window = window_of(x.shape[2:], kernel_shape, strides, pads, dilations, auto_pad)
    return b.cast(
        lp_norm(b, x, p, lambda it: _pool(b, it, "sum", kernel_shape, window, ceil_mode)), type_of(x)
    )


@rule("Col2Im")
def columns_to_image(
    b: Builder,
    x: Any,
    image_shape: Any,
    block_shape: Any,
    *,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Any:
    size, taps = tuple(b.sizes(image_shape, "image_shape")), tuple(b.numbers(block_shape, "block_shape"))
    return b.op(
        "Col2im", x, size=size, ksize=taps, **window_of(size, taps, strides, pads, dilations)._asdict()
    )


def patches_of(b: Builder, x: Any, taps: dims.Shape, window: Window, filler: Any) -> Any:
    """The image under each tap, on a new axis after the channels. The padding is one more pixel."""
    plane = tuple(map(dims.fixed, x.shape[2:]))
    places = window.places(b, plane, taps)
    is_inside = ((places >= 0) & (places < plane)).all(-1)
    numbers = np.ravel_multi_index(tuple(np.moveaxis(places, -1, 0)), plane, "clip")
    pixels = b.reshape(x, (*x.shape[:2], count := dims.product(plane)))
    pixels = padded(b, pixels, 2, 0, int(not is_inside.all()), filler)
    return b.op("Gather", pixels, np.where(is_inside, numbers, count).astype("int32"), axis=2)


def grouped_product(b: Builder, weights: Any, patches: Any, groups: int, multiply: Callable[..., Any]) -> Any:
    """A convolution, from each channel's patches. `multiply` takes the matrices of each group."""
    (batch, channels, taps, *plane), (filters, each) = patches.shape, weights.shape[:2]
    if groups < 1 or dims.fixed(filters) % groups or dims.fixed(channels) != dims.fixed(each) * groups:
        raise Error(
            Kind.SHAPE,
            f"{channels} channels and the filter {dims.show(weights.shape)} do not make {groups} groups",
        )
    matrices = b.reshape(weights, (groups, filters // groups, each * taps))
    y = multiply(matrices, b.reshape(patches, (batch, groups, each * taps, dims.product(plane))))
    return b.reshape(y, (batch, filters, *plane))
