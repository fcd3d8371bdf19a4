"""Operators on images that have a batch, channels, and then any number of axes.

`pads` has the padding before and after each of those axes in turn.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware.dtypes import F32
from ascendtile.tensor import Tensor, compute, library, sliding
from ascendtile.tensor.library import grid_sampling, pools
from ascendtile.tensor.sliding import number_of

from .. import dims
from ..declaration import each, operator
from ..sides import Ints, means_of, positions_of, sides_of
from ..specs import TensorSpec
from .arithmetic import FLOATS, of_one
from .matmul import CUBE_DTYPES, check_bias

_POOLED = f"{FLOATS} int8 uint8"


def _plane(spec: TensorSpec) -> list[int]:
    return list(map(dims.fixed, spec.shape[2:]))


def _check_groups(x: TensorSpec, filter: TensorSpec, groups: int, channels: dims.Dim) -> None:
    """The filter's first axis is shared out between the groups."""
    shapes = f"{dims.show(x.shape)} and the filter {dims.show(filter.shape)}"
    if groups < 1 or dims.fixed(filter.shape[0]) % groups:
        raise Error(Kind.SHAPE, f"{shapes} do not make {groups} groups")
    if not dims.same(x.shape[1], channels):
        raise dims.mismatch(f"{shapes} do not make {groups} groups", x.shape[1], channels)


def _convolved(
    formula: Callable[..., Tensor],
    operands: tuple[TensorSpec, TensorSpec, TensorSpec | None],
    y: TensorSpec,
    groups: int,
    *window: Ints,
) -> Tensor:
    x, filter, bias = operands
    slides = [it.slide for it in sides_of(_plane(x), _plane(filter), *window)]
    sums = formula(x.tensor, filter.tensor, slides, _plane(y), groups, F32 if bias else y.dtype)
    if bias is None:
        return sums
    return compute(y.shape, lambda *at: sums[at] + library.widened(bias.tensor[at[1]]), y.dtype, "y")


_convolving = partial(
    operator,
    inputs="x filter bias?",
    outputs="y",
    supports=[(given, given, made, made) for given, made in CUBE_DTYPES],
    heavy=True,
    precision_reduce=True,
)


def _infer_convolution(
    x: TensorSpec, filter: TensorSpec, bias: TensorSpec | None, *, groups: int, **window: Ints
) -> TensorSpec:
    sides = sides_of(x.shape[2:], filter.shape[2:], **window)
    _check_groups(x, filter, groups, filter.shape[1] * groups)
    check_bias(bias, filter.shape[0])
    return x.like((x.shape[0], filter.shape[0], *positions_of(sides)))


@_convolving("Convolution", infer=_infer_convolution)
def convolution(
    x: TensorSpec,
    filter: TensorSpec,
    bias: TensorSpec | None,
    y: TensorSpec,
    *,
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
    groups: int = 1,
) -> Tensor:
    """The filter has an axis for the result's channels, one for those of a group of `x`, and the taps."""
    return _convolved(sliding.convolution, (x, filter, bias), y, groups, strides, pads, dilations)


def _infer_deconvolution(
    x: TensorSpec, filter: TensorSpec, bias: TensorSpec | None, *, groups: int, size: Ints, **window: Ints
) -> TensorSpec:
    if len(sides_of(x.shape[2:], filter.shape[2:], **window)) != len(size):
        raise Error(Kind.ARGUMENT, f"`size` must have {x.rank - 2} values")
    _check_groups(x, filter, groups, filter.shape[0])
    check_bias(bias, filter.shape[1] * groups)
    return x.like((x.shape[0], filter.shape[1] * groups, *size))


@_convolving("Deconvolution", infer=_infer_deconvolution)
def deconvolution(
    x: TensorSpec,
    filter: TensorSpec,
    bias: TensorSpec | None,
    y: TensorSpec,
    *,
    size: Ints,
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
    groups: int = 1,
) -> Tensor:
    """The transpose of the Convolution, with these attributes and this filter, of an image of this `size`."""
    return _convolved(sliding.transposed_convolution, (x, filter, bias), y, groups, strides, pads, dilations)


def _infer_pool(
    x: TensorSpec, *, ksize: Ints, ceil_mode: bool, mode: str = "max", **window: Ints
) -> TensorSpec:
    return x.like((*x.shape[:2], *positions_of(sides_of(x.shape[2:], ksize, **window), ceil_mode)))


@of_one("Pooling", supports=each(_POOLED), infer=_infer_pool)
def pooling(
    x: TensorSpec,
    y: TensorSpec,
    *,
    mode: Literal["max", "sum", "mean", "padded_mean"],
    ksize: Ints,
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
    ceil_mode: bool = False,
) -> Tensor:
    """The padding counts only towards a `padded_mean`."""
    sides = sides_of(_plane(x), ksize, strides, pads, dilations)
    slides = [it.slide for it in sides]
    if mode == "max":
        return pools.max_pool(x.tensor, slides, _plane(y))[0]
    sums = pools.window_sums(x.tensor, slides, _plane(y))
    return sums if mode == "sum" else means_of(sums, sides, mode == "padded_mean", y.dtype, "mean")


def _infer_with_places(x: TensorSpec, **window: Any) -> tuple[TensorSpec, TensorSpec]:
    y = _infer_pool(x, **window)
    return y, y.like(dtype="int64")


@of_one(
    "MaxPoolWithArgmax",
    outputs="y argmax",
    supports=[(it, it, "int64") for it in _POOLED.split()],
    infer=_infer_with_places,
)
def max_pool_with_argmax(
    x: TensorSpec,
    y: TensorSpec,
    argmax: TensorSpec,
    *,
    ksize: Ints,
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
    ceil_mode: bool = False,
) -> list[Tensor]:
    """A place is counted within its channel."""
    slides = [it.slide for it in sides_of(_plane(x), ksize, strides, pads, dilations)]
    return list(pools.max_pool(x.tensor, slides, _plane(y)))


def _infer_col2im(x: TensorSpec, *, size: Ints, ksize: Ints, **window: Ints) -> TensorSpec:
    windows = dims.product(positions_of(sides_of(size, ksize, **window)))
    channels = dims.quotient(x.shape[1], math.prod(ksize)) if x.rank == 3 else None
    if channels is None or not dims.same(x.shape[2], windows):
        cause = f"{dims.show(x.shape)} does not hold the windows {list(ksize)} of an image {dims.show(size)}"
        raise dims.mismatch(cause, *x.shape[1:], *x.shape[1:2], windows)
    return TensorSpec((x.shape[0], channels, *size), x.dtype)


@of_one("Col2im", supports=each(f"{FLOATS} int32"), infer=_infer_col2im)
def col2im(
    x: TensorSpec,
    y: TensorSpec,
    *,
    size: Ints,
    ksize: Ints,
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
) -> Tensor:
    """Adds up the windows of an image of this `size`. Each is a column, with the taps of each channel."""
    sides = sides_of(_plane(y), ksize, strides, pads, dilations)
    positions, shape = positions_of(sides), tuple(map(dims.fixed, y.shape))

    def part(leading: Any, tap: Any, position: Any) -> Any:
        row = number_of((leading[1], *tap), (shape[1], *ksize))
        return x.tensor[leading[0], row, number_of(position, positions)]

    return sliding.added_up(shape, [it.slide for it in sides], positions, part, x.tensor.dtype, "col2im")


def _infer_grid_sample(x: TensorSpec, grid: TensorSpec, **_: Any) -> TensorSpec:
    if x.rank < 3 or grid.rank != x.rank:
        raise Error(Kind.SHAPE, f"the grid {dims.show(grid.shape)} has no points in {dims.show(x.shape)}")
    given, wanted = (grid.shape[0], grid.shape[-1]), (x.shape[0], x.rank - 2)
    if not dims.same_shape(given, wanted):
        cause = f"the grid {dims.show(grid.shape)} must start and end with {dims.show(wanted)}"
        raise dims.mismatch(cause, *given, *wanted)
    return x.like((*x.shape[:2], *grid.shape[1:-1]))


@operator(
    "GridSample",
    inputs="x grid",
    outputs="y",
    supports=[(x, grid, x) for x in FLOATS.split() for grid in dict.fromkeys((x, "float32"))],
    infer=_infer_grid_sample,
    precision_reduce=False,
)
def grid_sample(
    x: TensorSpec,
    grid: TensorSpec,
    y: TensorSpec,
    *,
    interpolation_mode: Literal["linear", "nearest", "cubic"] = "linear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
    align_corners: bool = False,
    in_pixels: bool = False,
) -> Tensor:
    """A point's coordinates run from -1 to 1, unless they are in pixels, and the last axis comes first."""
    return grid_sampling.sampled(
        x.tensor, grid.tensor, interpolation_mode, padding_mode, align_corners, in_pixels
    )
