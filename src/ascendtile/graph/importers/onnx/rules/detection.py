"""The operators of object detectors: boxes, regions and deformable windows."""

import itertools
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ascendtile.opdef import dims

from ..arrays import is_given, type_of
from ..building import Builder
from .indexing import coordinates
from .ordering import positions_of
from .table import Ints, one_of, rule, share_of
from .windows import grouped_product, window_of

_FIRST_ROUNDS = 4


def _setting(b: Builder, operand: Any) -> Any:
    """One number as a tensor without axes, or None if it is left out."""
    return b.reshape(operand, ()) if is_given(operand) else None


def _overlaps(b: Builder, boxes: Any, is_centred: int) -> Any:
    """For boxes along the last axis but one, each pair's intersection over its union."""
    *batch, count, _ = boxes.shape
    intersection = area = None
    for axis in (0, 1):
        first, second = (b.pick(boxes, -1, it) for it in (axis, axis + 2))
        if is_centred:
            low, high = (b.op(it, first, b.op("Mul", second, 0.5)) for it in ("Sub", "Add"))
        else:
            low, high = (b.op(it, first, second) for it in ("Minimum", "Maximum"))
        start, end = (
            b.op(op_type, b.reshape(it, (*batch, count, 1)), b.reshape(it, (*batch, 1, count)))
            for op_type, it in (("Maximum", low), ("Minimum", high))
        )
        common, side = b.op("Relu", b.op("Sub", end, start)), b.op("Sub", high, low)
        intersection = common if intersection is None else b.op("Mul", intersection, common)
        area = side if area is None else b.op("Mul", area, side)
    both = b.op("Add", b.reshape(area, (*batch, count, 1)), b.reshape(area, (*batch, 1, count)))
    return b.op("Div", intersection, b.op("Sub", both, intersection))


def _survivors(b: Builder, is_valid: Any, suppresses: Any) -> Any:
    """A box stays unless a better one that stays suppresses it.

    That is applied to all the boxes at once until nothing changes, which takes as many rounds as the longest
    chain of overlaps. The host looks after each batch of rounds, and each batch is twice the last.
    """
    stays = is_valid
    for attempt in itertools.count():
        for _ in range(_FIRST_ROUNDS << attempt):
            hits = b.op("LogicalAnd", b.reshape(stays, (*stays.shape, 1)), suppresses)
            is_hit = b.reduce("Max", hits, [-2], keep_dims=False)
            earlier, stays = stays, b.op("LogicalAnd", is_valid, b.op("LogicalNot", is_hit))
        has_changed = b.reduce("Max", b.op("NotEqual", earlier, stays), range(3), keep_dims=False)
        if not b.number(has_changed, f"test {attempt + 1} for convergence"):
            break
    return stays


@rule("NonMaxSuppression")
def suppress(b: Builder, boxes: Any, scores: Any, *settings: Any, center_point_box: int = 0) -> Any:
    most, overlap, threshold = (_setting(b, it) for it in (*settings, None, None, None)[:3])
    batch, classes, count = scores.shape
    if most is None or not dims.holds(dims.product(scores.shape) > 0):
        return np.zeros((0, 3), "int64")
    if threshold is not None:
        passing = b.reduce("Sum", b.cast(b.op("Greater", scores, threshold), "int32"), [2])
        count = b.size(b.reduce("Max", passing, range(3), keep_dims=False), "number of candidates")
    if not dims.holds(count > 0):
        return np.zeros((0, 3), "int64")
    best, order = b.ops("TopK", scores, k=count)
    is_valid = b.full(best.shape, True, "bool") if threshold is None else b.op("Greater", best, threshold)
    chosen = b.op("GatherNd", boxes, b.reshape(order, (*order.shape, 1)), batch_dims=1)
    is_near = b.op("Greater", _overlaps(b, chosen, center_point_box), 0.0 if overlap is None else overlap)
    is_better = b.op("Less", b.iota(count, 0, 2), b.iota(count, 1, 2))
    stays = _survivors(b, is_valid, b.op("LogicalAnd", is_near, is_better))
    ranks = b.cast(b.op("Cumsum", b.cast(stays, "int32"), axis=2), "int64")
    positions = positions_of(b, b.op("LogicalAnd", stays, b.op("LessEqual", ranks, most)))
    image, kind, _ = coordinates(b, positions, (batch, classes, count))
    return b.cast(b.stack([image, kind, b.op("Gather", b.along(order, 0, 1), positions)], 1), "int64")


class _Taps(NamedTuple):
    """Along one axis, for each region, bin and tap. Each of a bin's samples has two taps."""

    pixel: Any
    weight: Any
    is_used: Any
    """All bins have room for as many taps as those of the largest region need."""
    samples: Any
    """For each region, their number in a bin."""


def _taps(b: Builder, start: Any, extent: Any, size: int, bins: int, ratio: int, what: str) -> _Taps:
    width = b.op("Div", extent, bins)
    count = b.full(width.shape, ratio, "float32") if ratio > 0 else b.op("Ceil", width)
    if ratio <= 0:
        ratio = max(dims.fixed(b.size(b.cast(b.reduce("Max", count, range(3)), "int32"), what)), 1)
    b.reserve(32 * ratio + 4 * bins)
    sample, is_second = np.arange(2 * ratio, dtype="float32") // 2, np.arange(2 * ratio) % 2 == 1
    corner = b.op("Add", start, b.op("Mul", width, np.arange(bins, dtype="float32")[:, None]))
    place = b.op("Add", corner, b.op("Div", b.op("Mul", width, sample + 0.5), b.op("Maximum", count, 1)))
    is_inside = b.op("LogicalAnd", b.op("GreaterEqual", place, -1), b.op("LessEqual", place, size))
    held = b.select(is_inside, b.clamp(place, 0, size - 1), 0.0)
    rest = b.op("Sub", held, floor := b.op("Floor", held))
    pixel = b.op("Minimum", b.op("Add", b.cast(floor, "int32"), is_second.astype("int32")), size - 1)
    weight = b.select(is_inside, b.select(is_second, rest, b.op("Sub", 1.0, rest)), 0.0)
    return _Taps(pixel, weight, b.broadcast(b.op("Greater", count, sample), pixel.shape), b.op("Relu", count))


def _pooled(b: Builder, x: Any, images: Any, down: _Taps, across: _Taps, mode: str) -> Any:
    """A term's axes are the region, the bin's row and column, its two taps, and the channel."""
    batch, channels, height, width = x.shape

    def paired(op_type: str, first: Any, second: Any) -> Any:
        left = b.reshape(first, (*first.shape[:2], 1, first.shape[2], 1, 1))
        return b.op(op_type, left, b.reshape(second, (second.shape[0], 1, second.shape[1], 1, -1, 1)))

    rows = b.op("Add", b.op("Mul", b.along(b.cast(images, "int32"), 0, 3), height), down.pixel)
    places = paired("Add", b.op("Mul", rows, width), across.pixel)
    table = b.reshape(b.transpose(x, (0, 2, 3, 1)), (batch * height * width, channels))
    pixels = b.op("Gather", table, b.reshape(places, places.shape[:-1]))
    terms = b.op("Mul", pixels, paired("Mul", down.weight, across.weight))
    is_used = paired("LogicalAnd", down.is_used, across.is_used)
    count = b.along(b.op("Mul", down.samples, across.samples), 0, 4)
    if one_of("mode", mode, "avg", "max") == "avg":
        total = b.reduce("Sum", b.select(is_used, terms, 0.0), (3, 4), keep_dims=False)
        return b.op("Div", total, b.op("Maximum", count, 1))
    greatest = b.reduce("Max", b.select(is_used, terms, -np.inf), (3, 4), keep_dims=False)
    return b.select(b.op("Greater", count, 0), greatest, 0.0)


@rule("RoiAlign")
def roi_align(
    b: Builder,
    x: Any,
    rois: Any,
    images: Any,
    *,
    coordinate_transformation_mode: str = "",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Any:
    height, width = map(dims.fixed, x.shape[2:])
    if not dims.holds(rois.shape[0] > 0):
        return b.full((0, x.shape[1], output_height, output_width), 0, type_of(x))
    transform = coordinate_transformation_mode or ("half_pixel" if b.opset >= 16 else "output_half_pixel")
    is_centred = transform == "half_pixel"
    corners = b.op("Sub", b.op("Mul", b.widened(rois), spatial_scale), 0.5 * is_centred)

    def along(column: int, size: int, bins: int, what: str) -> _Taps:
        start, end = (b.along(b.pick(corners, 1, it), 0, 3) for it in (column, column + 2))
        extent = b.clamp(b.op("Sub", end, start), None if is_centred else 1, None)
        return _taps(b, start, extent, size, bins, sampling_ratio, what)

    down = along(1, height, output_height, "samples down")
    y = _pooled(b, b.widened(x), images, down, along(0, width, output_width, "samples across"), mode)
    return b.cast(b.transpose(y, (0, 3, 1, 2)), type_of(x))


@rule("DeformConv")
def deformable_convolution(
    b: Builder,
    x: Any,
    weights: Any,
    offsets: Any,
    bias: Any = None,
    mask: Any = None,
    *,
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    offset_group: int = 1,
    pads: Ints = (),
    strides: Ints = (),
) -> Any:
    """The patches are sampled at their moved places, and then multiplied as those of any convolution."""
    (batch, channels), rank = x.shape[:2], len(x.shape)
    each = share_of(dims.fixed(channels), offset_group, "channels")
    plane, taps, sizes = (tuple(map(dims.fixed, it.shape[2:])) for it in (x, weights, offsets))
    window, count, points = (
        window_of(plane, taps, strides, pads, dilations),
        dims.product(taps),
        dims.product(sizes),
    )
    regular = window.places(b, plane, taps).reshape(count, points, rank - 2)
    moves = b.transpose(
        b.reshape(b.widened(offsets), (batch * offset_group, count, rank - 2, points)), (0, 1, 3, 2)
    )
    grid = b.flip(b.op("Add", moves, regular.astype("float32")), -1)
    images = b.reshape(x, (batch * offset_group, each, *plane))
    grid = b.reshape(grid, (grid.shape[0], count * sizes[0], *sizes[1:], rank - 2))
    patches = b.op("GridSample", images, grid, in_pixels=True)
    if mask is not None:
        patches = b.op("Mul", patches, b.reshape(mask, (grid.shape[0], 1, *patches.shape[2:])))
    patches = b.reshape(patches, (batch, channels, count, *sizes))
    y = grouped_product(b, weights, patches, group, partial(b.op, "BatchMatMul"))
    return y if bias is None else b.op("Add", y, b.along(bias, 1, rank))
