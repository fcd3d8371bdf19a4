"""Windows that slide over NC1HWC0 images: im2col, depthwise convolution and pooling."""

import math
from dataclasses import dataclass
from typing import Any

import ascendtile.language as T

from ... import dims
from ...dims import Dim
from ...specs import Launch, TensorSpec
from .tasks import as_dtype, tile_side, unravel, vector_blocks, vector_share

C0 = 16
_MOST_PIXELS = 128


@dataclass(frozen=True)
class Slide:
    """How a window moves along one axis."""

    size: Dim
    taps: int
    stride: int
    dilation: int
    before: int
    after: int

    def positions(self, ceil_mode: bool = False) -> Dim:
        room = self.size + self.before + self.after - (self.taps - 1) * self.dilation - 1
        if not ceil_mode:
            return room // self.stride + 1
        if not dims.is_static(self.size):
            raise dims.Undecided("ceil_mode needs a fixed height and width")
        # The last window must start before the padding does.
        return min(-(-room // self.stride), (self.size + self.before - 1) // self.stride) + 1

    def source(self, position: Any, tap: Any) -> Any:
        return position * self.stride + tap * self.dilation - self.before

    def reach(self, tap: Any, start: Any, most: int, low: Dim, high: Dim) -> tuple[Any, Any]:
        """The range, among `most` positions from `start`, in which the tap lies in [low, high)."""
        origin = self.source(start, tap)
        first, last = (T.ceildiv(T.max(edge - origin, 0), self.stride) for edge in (low, high))
        return T.min(first, most), T.min(last, most)


class _Sweep:
    """A task makes part of one row of the result, for one group of C0 channels."""

    def __init__(self, x: TensorSpec, down: Slide, across: Slide, rows: Dim, cols: Dim) -> None:
        self.down, self.across, self.pixels = down, across, tile_side(cols, _MOST_PIXELS)
        self.grid = (x.shape[0] * x.shape[1], rows, T.ceildiv(cols, self.pixels))
        self.tasks = math.prod(self.grid)
        # The image is declared with one row for each stride, so the pixels under one tap are a rectangle.
        self.image_type = T.Tensor((T.ceildiv(x.size // C0, across.stride), across.stride * C0), x.dtype)


@T.macro
def _load_tap(sweep, image, plane, row, col, i, j, outside):
    """The pixels under tap (i, j) of the windows from (row, col) on."""
    down, across = sweep.down, sweep.across
    tile = T.alloc_ub((sweep.pixels, C0), image.dtype)
    T.tile.fill(tile, outside)
    line = down.source(row, i)
    first, last = across.reach(j, col, sweep.pixels, 0, across.size)
    if 0 <= line < down.size and first < last:
        pixel = (plane * down.size + line) * across.size + across.source(col + first, j)
        top, left = pixel // across.stride, pixel % across.stride * C0
        T.copy(image[top : top + last - first, left : left + C0], tile[first:last, :])
    return tile


def im2col(x: TensorSpec, down: Slide, across: Slide) -> tuple[TensorSpec, Launch]:
    """Every window as a matrix row, in panels that are ordered like those of a FRACTAL_Z filter."""
    rows, cols = down.positions(), across.positions()
    sweep = _Sweep(x, down, across, rows, cols)
    matrix = TensorSpec((sweep.grid[0], down.taps, across.taps, rows, cols, C0), x.dtype, name="windows")
    image_type, windows_type = sweep.image_type, T.Tensor(matrix.shape, x.dtype)

    @T.prim_func
    def img2col(image: image_type, windows: windows_type):
        with T.Kernel(vector_blocks(sweep.tasks), is_npu=True) as (cid, vid):
            for task in vector_share(sweep.tasks, cid, vid):
                plane, row, part = unravel(task, sweep.grid)
                col = part * sweep.pixels
                for i, j in T.grid(down.taps, across.taps):
                    tile = _load_tap(sweep, image, plane, row, col, i, j, 0.0)
                    T.copy(tile, windows[plane, i, j, row, col : col + sweep.pixels, :])

    return matrix, Launch(img2col, [x, matrix])


def weigh_windows(
    x: TensorSpec, weights: TensorSpec, bias: TensorSpec | None, y: TensorSpec, down: Slide, across: Slide
) -> Launch:
    """The weighted sum of each window, channel by channel."""
    sweep, panels = _Sweep(x, down, across, *y.shape[2:4]), x.shape[1]
    image_type, sums_type = sweep.image_type, T.Tensor((sweep.grid[0], *y.shape[2:]), y.dtype)
    weights_type = T.Tensor(weights.shape[1:], weights.dtype)
    bias_types = [T.Tensor((panels, C0), bias.dtype)] if bias else []

    def load_row(region: Any, dtype: str) -> Any:
        row = T.alloc_ub((C0,), dtype)
        T.copy(region, row)
        return as_dtype(row, "float32")

    @T.prim_func
    def weighing(image: image_type, factors: weights_type, sums: sums_type, *shifts: bias_types):
        with T.Kernel(vector_blocks(sweep.tasks), is_npu=True) as (cid, vid):
            total = T.alloc_ub((sweep.pixels, C0), "float32")
            for task in vector_share(sweep.tasks, cid, vid):
                plane, row, part = unravel(task, sweep.grid)
                col = part * sweep.pixels
                T.tile.clear(total)
                for i, j in T.grid(down.taps, across.taps):
                    tile = as_dtype(_load_tap(sweep, image, plane, row, col, i, j, 0.0), "float32")
                    factor = load_row(factors[plane % panels, i, j, :], factors.dtype)
                    for pixel, channel in T.Parallel(sweep.pixels, C0):
                        total[pixel, channel] = total[pixel, channel] + tile[pixel, channel] * factor[channel]
                for each in shifts:
                    shift = load_row(each[plane % panels, :], each.dtype)
                    for pixel, channel in T.Parallel(sweep.pixels, C0):
                        total[pixel, channel] = total[pixel, channel] + shift[channel]
                T.copy(as_dtype(total, sums.dtype), sums[plane, row, col : col + sweep.pixels, :])

    return Launch(weighing, [x, weights, y, *([bias] if bias else [])])


def pool(x: TensorSpec, y: TensorSpec, down: Slide, across: Slide, kind: str) -> Launch:
    """`kind` is `max`, `mean`, or `mean with padding`, which counts the padding as zeros."""
    sweep = _Sweep(x, down, across, *y.shape[2:4])
    image_type, pooled_type = sweep.image_type, T.Tensor((sweep.grid[0], *y.shape[2:]), y.dtype)
    outside, fold = (-math.inf, T.tile.max) if kind == "max" else (0.0, T.tile.add)
    top, bottom, left, right = (
        edge
        for slide in (down, across)
        for edge in ((0, slide.size) if kind == "mean" else (-slide.before, slide.size + slide.after))
    )

    @T.prim_func
    def pooling(image: image_type, pooled: pooled_type):
        with T.Kernel(vector_blocks(sweep.tasks), is_npu=True) as (cid, vid):
            total = T.alloc_ub((sweep.pixels, C0), "float32")
            counts = T.alloc_ub((sweep.pixels, C0), "float32")
            for task in vector_share(sweep.tasks, cid, vid):
                plane, row, part = unravel(task, sweep.grid)
                col = part * sweep.pixels
                T.tile.fill(total, outside)
                if kind != "max":
                    T.tile.clear(counts)
                for i, j in T.grid(down.taps, across.taps):
                    fold(
                        total,
                        total,
                        as_dtype(_load_tap(sweep, image, plane, row, col, i, j, outside), "float32"),
                    )
                    if kind != "max":
                        first, last = across.reach(j, col, sweep.pixels, left, right)
                        if top <= down.source(row, i) < bottom and first < last:
                            T.tile.add(counts[first:last, :], counts[first:last, :], 1.0)
                if kind != "max":
                    T.tile.div(total, total, counts)
                T.copy(as_dtype(total, pooled.dtype), pooled[plane, row, col : col + sweep.pixels, :])

    return Launch(pooling, [x, y])
