"""Convolution and pooling. `pads` are top, bottom, left and right.

Alone they work on NC1HWC0. Where the engine fuses them with other nodes, it gives them plain tensors.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware.dtypes import F32
from ascendtile.tensor import Tensor, compute, library, reduce
from ascendtile.tensor.contract import Stack
from ascendtile.tensor.sizes import must_keep_symbols
from ascendtile.tensor.sliding import Slide, Windows, over_windows, padded

from .. import dims
from ..declaration import each, operator
from ..layout_formulas import Panels, in_format, packed
from ..layouts import sizes_of
from ..sides import Ints, Side, means_of, positions_of, sides_of
from ..specs import TensorSpec
from .arithmetic import FLOATS, of_one
from .matmul import CUBE_DTYPES, check_bias, in_panels

IN_5HD = each(FLOATS, "NC1HWC0")

convolving = partial(
    operator, inputs="x filter bias?", outputs="y", heavy=True, precision_reduce=True, keeps_padding=True
)


def nchw_of(spec: TensorSpec, name: str) -> dims.Shape:
    if spec.origin_format == "ND" or spec.rank != 4:
        cause = f"{name} is {spec}, but must have four named axes"
        raise Error(Kind.SHAPE, cause, remedy='give it a format such as NCHW, or use `.as_format("NCHW")`')
    return sizes_of(spec.origin_shape, spec.origin_format, "NCHW")


def _sides(x: TensorSpec, taps: Sequence[int], strides: Ints, pads: Ints, dilations: Ints) -> list[Side]:
    return sides_of(nchw_of(x, "x")[2:], taps, strides, pads, dilations)


def _result(x: TensorSpec, channels: dims.Dim, sides: Sequence[Side], ceil_mode: bool = False) -> TensorSpec:
    return x.like(sizes_of((nchw_of(x, "x")[0], channels, *positions_of(sides, ceil_mode)), "NCHW", x.format))


def windows_of(x: Tensor, y: TensorSpec, sides: Sequence[Side], fill: Any = 0) -> Windows:
    """Over images that end in H, W and C0. A window's leading indices end in C0."""
    *leading, down, across, lane = range(len(x.shape))
    slides, positions = [it.slide for it in sides], planes_of(y)[3:]
    # The padding comes first, so that it is in this format if it must be stored.
    sizes = *map(Slide.padded_size, slides, x.shape[down:lane], positions), x.shape[lane]
    whole = padded(x, (*(it.before for it in slides), 0), sizes, fill)
    images = library.permuted(whole, (*leading, lane, down, across))
    return Windows(images, [it._replace(before=0) for it in slides], positions, fill)


def blocks_of(x: TensorSpec) -> Tensor:
    """As N, C1, H, W and C0. A plain image has blocks of one channel."""
    if x.is_heavy:
        return library.reshaped(x.tensor, x.shape)
    images = in_format(x.tensor, x.format, "NCHW")
    return library.reshaped(images, (*images.shape, 1))


def planes_of(y: TensorSpec) -> dims.Shape:
    """N, C1, C0, H and W."""
    batch, channels, *sizes = nchw_of(y, "y")
    return batch, *((y.shape[1], y.shape[4]) if y.is_heavy else (channels, 1)), *sizes


def from_planes(planes: Tensor, y: TensorSpec) -> Tensor:
    if y.is_heavy:
        return library.permuted(planes, (0, 1, 3, 4, 2))
    return in_format(library.reshaped(planes, nchw_of(y, "y")), "NCHW", y.format)


def convolved(
    x: TensorSpec, weights: Tensor, bias: Tensor | None, y: TensorSpec, sides: Sequence[Side]
) -> Tensor:
    """`weights` has the axes of the groups, their filters, C1, H, W and C0; and `bias` the first two.

    Each group is an image of its own. The padding of the channels is zero, so it is summed with the rest.
    """
    groups, filters, panels, *taps, lanes = weights.shape
    blocks = blocks_of(x)
    batch = blocks.shape[0] // groups
    windows = windows_of(library.reshaped(blocks, (batch, groups, *blocks.shape[1:])), y, sides)

    def term(n: Any, group: Any, h: Any, w: Any, own: Any, lane: Any, panel: Any, *tap: Any) -> Any:
        pixel = windows((n, group, panel, lane), (h, w), tap)
        return library.widened(pixel) * library.widened(weights[(group, own, panel, *tap, lane)])

    shape = batch, groups, *planes_of(y)[3:], filters
    sums = reduce("sum", shape, (lanes, panels, *taps), term, y.dtype if bias is None else F32, "convolution")
    if bias is not None:
        sums = compute(shape, lambda *at, x=sums: x[at] + library.widened(bias[at[1], at[-1]]), y.dtype, "y")
    images = library.reshaped(sums, (blocks.shape[0], *shape[2:]))
    return packed(images, y, "NHWC")


def _infer_convolution(
    x: TensorSpec, filter: TensorSpec, bias: TensorSpec | None, *, strides: Ints, pads: Ints, dilations: Ints
) -> TensorSpec:
    channels, (outputs, inputs, *taps) = nchw_of(x, "x")[1], nchw_of(filter, "filter")
    if not dims.same(channels, inputs):
        raise dims.mismatch(f"the channels of {x} and the filter {filter} differ", channels, inputs)
    check_bias(bias, outputs)
    return _result(x, outputs, _sides(x, taps, strides, pads, dilations))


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
) -> Tensor:
    filters, _, *taps = nchw_of(filter, "filter")
    sides = _sides(x, taps, strides, pads, dilations)
    shifts = library.reshaped(bias.tensor, (1, filters)) if bias else None
    if not x.is_heavy:
        blocks = blocks_of(filter)
        return convolved(x, library.reshaped(blocks, (1, *blocks.shape)), shifts, y, sides)
    if (*taps, *strides) == (1, 1, 1, 1) and not any(pads) and x.tensor.size != 0:
        return _pointwise(x, filter, bias, y)
    if not dims.is_static(*x.shape[1:], filters):
        if must_keep_symbols():
            return _pointwise(_unfolded(x, y, sides), filter, bias, y)
        raise dims.Undecided("a convolution needs all sizes but the batch")
    blocks = library.reshaped(
        filter.tensor, (1, x.shape[1], *taps, math.prod(filter.shape[1:3]), filter.shape[3])
    )
    weights = library.permuted(blocks, (0, 4, 1, 2, 3, 5))
    weights = library.sliced(weights, (1, filters, *weights.shape[2:]))
    return convolved(x, weights, shifts, y, sides)


def _unfolded(x: TensorSpec, y: TensorSpec, sides: Sequence[Side]) -> TensorSpec:
    """An image with a window's elements as the channels of each pixel, in a FRACTAL_Z filter's order."""
    windows, (batch, panels, *_, lanes) = windows_of(x.tensor, y, sides), x.shape
    taps, plane = [it.slide.taps for it in sides], y.shape[2:4]
    patches = compute(
        (batch, panels, *taps, *plane, lanes),
        lambda n, panel, i, j, h, w, lane: windows((n, panel, lane), (h, w), (i, j)),
        name="windows",
    )
    image = TensorSpec((batch, panels * math.prod(taps) * lanes, *plane), x.dtype, "NCHW")
    return replace(image.stored_as(x.dtype, "NC1HWC0"), tensor=patches)


def _pointwise(x: TensorSpec, filter: TensorSpec, bias: TensorSpec | None, y: TensorSpec) -> Tensor:
    pixels, filters = _as_matrices(x), _as_matrices(filter)
    stacks = pixels, filters._replace(batch=(), cols=pixels.cols, is_transposed=True), _as_matrices(y)
    return in_panels(x, filter, bias.tensor if bias else None, y, stacks)


def _as_matrices(x: TensorSpec) -> Stack:
    """A row for each pixel or filter, and a column for each channel."""
    panels = Panels(x)
    return Stack((panels.outer,), panels.rows, panels.cols, panels.height)


def _infer_pool(
    x: TensorSpec, *, ksize: Ints, strides: Ints, pads: Ints, dilations: Ints, ceil_mode: bool, **others: Any
) -> TensorSpec:
    sides = _sides(x, ksize, strides, pads, dilations)
    if any(max(slide.before, after) >= slide.reach(1) for _, slide, after in sides):
        raise Error(Kind.ARGUMENT, "pads must be smaller than the window")
    return _result(x, nchw_of(x, "x")[1], sides, ceil_mode)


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
) -> Tensor:
    windows = windows_of(blocks_of(x), y, _sides(x, ksize, strides, pads, dilations), -math.inf)
    return from_planes(
        over_windows("max", planes_of(y), windows.slides, windows, x.tensor.dtype, "max_pool"), y
    )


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
) -> Tensor:
    """With `exclusive`, the padding does not count towards a mean."""
    sides = _sides(x, ksize, strides, pads, dilations)
    windows = windows_of(blocks_of(x), y, sides)
    sums = over_windows("sum", planes_of(y), windows.slides, windows, F32, "sum")
    return from_planes(means_of(sums, sides, not exclusive, y.dtype, "avg_pool"), y)
