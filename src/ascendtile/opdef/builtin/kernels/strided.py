"""Covering strided windows on tensors with tiles that the copy engines can move."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import ascendtile.language as T

from ... import dims
from ...dims import Dim, Shape
from ...specs import TensorSpec
from .tasks import TILE_ELEMENTS, per_block, tile_side

_TRANSPOSED_SIDE = 64


class Window(NamedTuple):
    """A strided view of a tensor: the stride in elements of each loop axis, and the first element."""

    spec: TensorSpec
    strides: Shape
    offset: Dim = 0


class _Axis(NamedTuple):
    extent: Dim
    strides: Shape
    """The stride of this axis in each window."""


def strides_of(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def whole(spec: TensorSpec, extents: Shape | None = None, shape: Shape | None = None) -> Window:
    """All of a tensor, read as `shape` and broadcast to `extents`."""
    shape = spec.shape if shape is None else shape
    shape = dims.with_rank(shape, len(shape if extents is None else extents))
    strides = (0 if dims.is_one(size) else step for size, step in zip(shape, strides_of(shape), strict=True))
    return Window(spec, tuple(strides))


@dataclass(frozen=True)
class StridedTiling:
    """The axes as loops around a tile of rows and columns. Window 0 is the target."""

    windows: Sequence[Window]
    outer: Sequence[_Axis]
    row: _Axis
    col: _Axis
    tile: tuple[int, int]

    @property
    def grid(self) -> list[Dim]:
        tiles = T.ceildiv(self.row.extent, self.tile[0]), T.ceildiv(self.col.extent, self.tile[1])
        return [*(axis.extent for axis in self.outer), *tiles]

    @property
    def tasks(self) -> Dim:
        return math.prod(self.grid)

    def access_kind(self, place: int) -> str:
        """How a tile is read from this window: as it is (`plane`), transposed, or broadcast."""
        down, across = self.row.strides[place], self.col.strides[place]
        if dims.same(across, 0):
            return "element" if dims.same(down, 0) else "column"
        if not dims.same(across, 1):
            return "transposed"
        return "row" if dims.same(down, 0) else "plane"

    def _pitch(self, place: int) -> Dim | None:
        pitches = {"plane": self.row.strides[place], "transposed": self.col.strides[place]}
        return pitches.get(self.access_kind(place))

    def tensor_type(self, place: int) -> Any:
        """A tensor is declared with the rows that its tiles have."""
        spec, pitch = self.windows[place].spec, self._pitch(place)
        return T.Tensor((spec.size,) if pitch is None else (T.ceildiv(spec.size, pitch), pitch), spec.dtype)

    def offset(self, place: int, position: Sequence[Dim]) -> Dim:
        axes = (*self.outer, self.row, self.col)
        moves = (index * axis.strides[place] for index, axis in zip(position, axes, strict=True))
        return sum(moves, self.windows[place].offset)

    def region(self, place: int, tensor: Any, offset: Dim, rows: Dim, cols: Dim) -> Any:
        pitch = self._pitch(place)
        if pitch is None:
            return tensor[offset : offset + cols]
        row, col = offset // pitch, offset % pitch
        return tensor[row : row + rows, col : col + cols]


def plan_tiling(extents: Shape, windows: Sequence[Window]) -> StridedTiling:
    axes = _merged(extents, windows)
    unit = _Axis(1, (1,) * len(windows))
    # Copies move runs of adjacent elements, so the columns must be adjacent in the target.
    col = axes.pop() if axes and dims.same(axes[-1].strides[0], 1) else unit
    is_scattered = any(not (dims.same(stride, 0) or dims.same(stride, 1)) for stride in col.strides)
    across = [at for at, axis in enumerate(axes) if dims.same(axis.strides[-1], 1)]
    align = per_block(*(window.spec.dtype for window in windows))
    if is_scattered and across and _is_forward(col):
        row, align = axes.pop(across[0]), max(align, 16)
        tile = tile_side(row.extent, _TRANSPOSED_SIDE, align), tile_side(col.extent, _TRANSPOSED_SIDE, align)
        return StridedTiling(windows, axes, row, col, tile)
    if is_scattered:
        axes, col = [*axes, col], unit
    row = axes.pop() if axes and _is_forward(axes[-1]) else _Axis(1, (0,) * len(windows))
    cols = tile_side(col.extent, TILE_ELEMENTS if dims.is_one(row.extent) else TILE_ELEMENTS // 4, align)
    return StridedTiling(windows, axes, row, col, (tile_side(row.extent, TILE_ELEMENTS // cols), cols))


def _is_forward(axis: _Axis) -> bool:
    return not any(dims.is_negative(stride) for stride in axis.strides)


def _merged(extents: Shape, windows: Sequence[Window]) -> list[_Axis]:
    """The axes without those of extent 1, and with adjacent axes merged if contiguous in every window."""
    axes: list[_Axis] = []
    for at, extent in enumerate(extents):
        strides = tuple(window.strides[at] for window in windows)
        if dims.is_one(extent):
            continue
        if axes and dims.same_shape(axes[-1].strides, [stride * extent for stride in strides]):
            extent = axes.pop().extent * extent
        axes.append(_Axis(extent, strides))
    return axes
