"""Grouped convolutions. Groups are never mixed, so an infinity in one cannot reach another."""

from ascendtile.diagnostics import Error, Kind

from .. import dims
from ..specs import Launch, TensorSpec
from .convolution import IN_5HD, Ints, convolving, nchw_of, result_of, slides_of, windows_of
from .kernels.convolution import C0, weigh_windows
from .kernels.matmul import Matrices, multiply
from .matmul import CUBE_DTYPES

_GROUPED = [tuple(f"{dtype} NC1HWC0" for dtype in (given, given, made, made)) for given, made in CUBE_DTYPES]


def _check_shape(name: str, spec: TensorSpec | None, wanted: dims.Shape) -> None:
    if spec and not dims.same_shape(sizes := nchw_of(spec, name), wanted):
        raise dims.mismatch(f"{name} is {dims.show(sizes)}, but must be {dims.show(wanted)}", *sizes, *wanted)


def _infer_depthwise(
    x: TensorSpec, filter: TensorSpec, bias: TensorSpec | None, **window: Ints
) -> TensorSpec:
    channels, taps = nchw_of(x, "x")[1], nchw_of(filter, "filter")[2:]
    _check_shape("filter", filter, (1, channels, *taps))
    _check_shape("bias", bias, (1, channels, 1, 1))
    return result_of(x, channels, slides_of(x, taps, **window))


@convolving("ChannelwiseConv2D", supports=IN_5HD, infer=_infer_depthwise, keeps_padding=True)
def channelwise_conv2d(
    x: TensorSpec,
    filter: TensorSpec,
    bias: TensorSpec | None,
    y: TensorSpec,
    *,
    strides: Ints = (1, 1),
    pads: Ints = (0, 0, 0, 0),
    dilations: Ints = (1, 1),
) -> Launch:
    """Each channel is a group. The filter is [1, C, H, W], and the bias [1, C, 1, 1]."""
    return weigh_windows(x, filter, bias, y, *slides_of(x, filter.shape[2:4], strides, pads, dilations))


def _infer_grouped(
    x: TensorSpec, filter: TensorSpec, bias: TensorSpec | None, *, groups: int, **window: Ints
) -> TensorSpec:
    (images, channels, *_), (filters, _, *taps) = nchw_of(x, "x"), nchw_of(filter, "filter")
    outputs = dims.quotient(filters, groups) if groups > 0 else None
    if outputs is None or dims.quotient(images, groups) is None:
        raise Error(Kind.SHAPE, f"{x} and the filter {filter} do not make {groups} groups")
    _check_shape("filter", filter, (filters, channels, *taps))
    _check_shape("bias", bias, (groups, outputs, 1, 1))
    return result_of(x, outputs, slides_of(x, taps, **window))


@convolving("GroupwiseConv2D", supports=_GROUPED, infer=_infer_grouped)
def groupwise_conv2d(
    x: TensorSpec,
    filter: TensorSpec,
    bias: TensorSpec | None,
    y: TensorSpec,
    *,
    groups: int,
    strides: Ints = (1, 1),
    pads: Ints = (0, 0, 0, 0),
    dilations: Ints = (1, 1),
) -> list[Launch]:
    """Each group is an image of its own: `x` is [N * groups, C, H, W], and the bias [groups, O, 1, 1]."""
    filters, panels, *taps, _ = filter.shape
    batch, outputs = (x.shape[0] // groups, groups), filters // groups
    pixels, depth = y.shape[2] * y.shape[3], panels * taps[0] * taps[1] * C0
    windows, launches = windows_of(x, taps, strides, pads, dilations)
    left = Matrices(windows, batch, pixels, depth, pixels)
    # In NC1HWC0, a filter is a row whose elements are ordered like a window's.
    right = Matrices(filter, (groups,), outputs, depth, transposed=True)
    return launches + multiply(left, right, Matrices(y, batch, pixels, outputs, pixels), bias)
