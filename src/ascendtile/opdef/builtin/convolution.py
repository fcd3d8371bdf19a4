"""Convolution and pooling, on NC1HWC0. `pads` are top, bottom, left and right."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import FRACTAL_ROWS

from .. import dims
from ..declaration import each, operator
from ..layouts import sizes_of
from ..specs import Launch, TensorSpec
from .arithmetic import FLOATS, of_one
from .kernels.convolution import C0, Slide, im2col, pool
from .kernels.matmul import Matrices, multiply
from .matmul import CUBE_DTYPES, check_bias

Ints = tuple[int, ...]
IN_5HD = each(FLOATS, "NC1HWC0")

convolving = partial(operator, inputs="x filter bias?", outputs="y", heavy=True, precision_reduce=True)


def nchw_of(spec: TensorSpec, name: str) -> dims.Shape:
    if spec.origin_format == "ND" or spec.rank != 4:
        cause = f"{name} is {spec}, but must have four named axes"
        raise Error(Kind.SHAPE, cause, remedy='give it a format such as NCHW, or use `.as_format("NCHW")`')
    return sizes_of(spec.origin_shape, spec.origin_format, "NCHW")


def slides_of(
    x: TensorSpec, taps: Sequence[int], strides: Ints, pads: Ints, dilations: Ints
) -> tuple[Slide, Slide]:
    if (len(taps), len(strides), len(dilations), len(pads)) != (2, 2, 2, 4):
        raise Error(Kind.ARGUMENT, "the window, strides and dilations need two values each, and pads four")
    if not dims.is_static(*taps):
        raise dims.Undecided("the window needs a fixed height and width")
    if min(*taps, *strides, *dilations) < 1 or min(pads) < 0:
        cause = "the window, strides and dilations must be positive, and pads not negative"
        raise Error(Kind.ARGUMENT, cause)
    sizes = nchw_of(x, "x")[2:]
    down, across = (
        Slide(sizes[at], taps[at], strides[at], dilations[at], *pads[2 * at : 2 * at + 2]) for at in (0, 1)
    )
    return down, across


def result_of(
    x: TensorSpec, channels: dims.Dim, slides: Sequence[Slide], ceil_mode: bool = False
) -> TensorSpec:
    sizes = [ir.simplify(slide.positions(ceil_mode)) for slide in slides]
    if any(ir.proves(size < 1) for size in sizes):
        raise Error(Kind.SHAPE, f"the window is larger than {dims.show(x.shape)} with its padding")
    return x.like(sizes_of((nchw_of(x, "x")[0], channels, *sizes), "NCHW", x.format))


def windows_of(
    x: TensorSpec, taps: Sequence[int], strides: Ints, pads: Ints, dilations: Ints
) -> tuple[TensorSpec, list[Launch]]:
    """The im2col matrices of `x`, and the launch that makes them. A 1x1 window needs no launch."""
    if (*taps, *strides) == (1, 1, 1, 1) and not any(pads):
        return x, []
    windows, launch = im2col(x, *slides_of(x, taps, strides, pads, dilations))
    return windows, [launch]


def _infer_convolution(
    x: TensorSpec, filter: TensorSpec, bias: TensorSpec | None, *, strides: Ints, pads: Ints, dilations: Ints
) -> TensorSpec:
    channels, (outputs, inputs, *taps) = nchw_of(x, "x")[1], nchw_of(filter, "filter")
    if not dims.same(channels, inputs):
        raise dims.mismatch(f"the channels of {x} and the filter {filter} differ", channels, inputs)
    check_bias(bias, outputs)
    return result_of(x, outputs, slides_of(x, taps, strides, pads, dilations))


_SUPPORTS = [
    (f"{operand} NC1HWC0", f"{operand} FRACTAL_Z", result, f"{result} NC1HWC0")
    for operand, result in CUBE_DTYPES
]


@convolving("Conv2D", supports=_SUPPORTS, infer=_infer_convolution)
def conv2d(
    x: TensorSpec,
    filter: TensorSpec,
    bias: TensorSpec | None,
    y: TensorSpec,
    *,
    strides: Ints = (1, 1),
    pads: Ints = (0, 0, 0, 0),
    dilations: Ints = (1, 1),
) -> list[Launch]:
    """The vector cores do im2col, and the cube multiplies the result by the filter."""
    outputs, _, *taps = nchw_of(filter, "filter")
    batch, pixels, depth = x.shape[:1], y.shape[2] * y.shape[3], filter.shape[0] * C0
    windows, launches = windows_of(x, taps, strides, pads, dilations)
    left = Matrices(windows, batch, pixels, depth, pixels)
    right = Matrices(filter, (), outputs, depth, filter.shape[1] * FRACTAL_ROWS, transposed=True)
    return launches + multiply(left, right, Matrices(y, batch, pixels, outputs, pixels), bias)


def _infer_pool(
    x: TensorSpec, *, ksize: Ints, strides: Ints, pads: Ints, dilations: Ints, ceil_mode: bool, **others: Any
) -> TensorSpec:
    slides = slides_of(x, ksize, strides, pads, dilations)
    if any(max(slide.before, slide.after) > (slide.taps - 1) * slide.dilation for slide in slides):
        raise Error(Kind.ARGUMENT, "pads must be smaller than the window")
    return result_of(x, nchw_of(x, "x")[1], slides, ceil_mode)


_pooling = partial(of_one, supports=IN_5HD, infer=_infer_pool, heavy=True, keeps_padding=True)


@_pooling("MaxPool")
def max_pool(
    x: TensorSpec,
    y: TensorSpec,
    *,
    ksize: Ints,
    strides: Ints = (1, 1),
    pads: Ints = (0, 0, 0, 0),
    dilations: Ints = (1, 1),
    ceil_mode: bool = False,
) -> Launch:
    return pool(x, y, *slides_of(x, ksize, strides, pads, dilations), "max")


@_pooling("AvgPool")
def avg_pool(
    x: TensorSpec,
    y: TensorSpec,
    *,
    ksize: Ints,
    strides: Ints = (1, 1),
    pads: Ints = (0, 0, 0, 0),
    dilations: Ints = (1, 1),
    ceil_mode: bool = False,
    exclusive: bool = True,
) -> Launch:
    """With `exclusive`, the padding does not count towards a mean."""
    return pool(
        x, y, *slides_of(x, ksize, strides, pads, dilations), "mean" if exclusive else "mean with padding"
    )
