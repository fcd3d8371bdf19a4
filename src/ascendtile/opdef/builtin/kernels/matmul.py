"""Batches of matrix products on the cube, over plain matrices and matrices cut into panels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import ascendtile.language as T

from ... import dims
from ...dims import Dim, Shape
from ...specs import Launch, TensorSpec
from .elementwise import map_windows, pointwise
from .layout_conversion import padded_vector
from .strided import whole
from .tasks import BLOCKS, tile_side, unravel

PANEL = 16
_MOST_SIDE = 128


@dataclass(frozen=True)
class Matrices:
    """`rows` and `cols` are as stored; the product takes the transposes if `transposed`."""

    spec: TensorSpec
    batch: Shape
    rows: Dim
    cols: Dim
    height: Dim | None = None
    """The rows in each panel of 16 columns; None for plain matrices."""
    transposed: bool = False

    @property
    def shape(self) -> Shape:
        count = math.prod(self.batch)
        if self.height is None:
            return count, self.rows, self.cols
        return count, T.ceildiv(self.cols, PANEL), self.height, PANEL

    def number(self, position: Sequence[Dim]) -> Dim:
        """The index of the matrix that is broadcast to this position in the batch of results."""
        number = 0
        for index, size in zip(position[len(position) - len(self.batch) :], self.batch, strict=True):
            number = number if dims.is_one(size) else number * size + index
        return number

    def oriented(self, pair: tuple[Any, Any]) -> tuple[Any, Any]:
        return pair[::-1] if self.transposed else pair


@T.macro
def _transfer(matrices, tensor, number, origin, tile, loads):
    """Copy between a tile and the matrix at `origin`. What lies beyond the matrix loads as zeros."""
    row, col = origin
    rows, cols = tile.shape
    if matrices.height is None:
        _copy(tensor[number, row : row + rows, col : col + cols], tile, loads)
    else:
        for start in tuple(range(0, cols, PANEL)):
            part = tile[:, start : start + PANEL]
            if start == 0 or col + start < matrices.cols:
                _copy(tensor[number, (col + start) // PANEL, row : row + rows, :], part, loads)
            elif loads:
                # This panel does not exist. Reading past the first panel's last row loads zeros.
                T.copy(tensor[number, 0, matrices.height : matrices.height + rows, :], part)


def _copy(stored: Any, tile: Any, loads: bool) -> None:
    T.copy(*((stored, tile) if loads else (tile, stored)))


def multiply(a: Matrices, b: Matrices, y: Matrices, bias: TensorSpec | None) -> list[Launch]:
    """`y = a @ b + bias`. The sum is rounded to `y`'s dtype only once.

    The bias is a vector, or in a heavy format one for each matrix of `b`.
    """
    if bias is None:
        return [_multiply(a, b, y)]
    sums = TensorSpec(y.shape, "float32", name="sums")
    launches = [_multiply(a, b, replace(y, spec=sums))]
    shape: Shape = (y.cols,)
    if bias.is_heavy:
        shape = (*b.batch, y.shape[1], 1, PANEL)
    elif y.height is not None:
        bias, padding = padded_vector(bias)
        launches, shape = [*launches, padding], (y.shape[1], 1, PANEL)
    extents = (*y.batch, *y.shape[1:])
    windows = whole(y.spec, shape=extents), whole(sums, shape=extents), whole(bias, extents, shape)
    return [
        *launches,
        map_windows(pointwise(lambda total, shift: total + shift), extents, *windows, work="float32"),
    ]


def _multiply(a: Matrices, b: Matrices, y: Matrices) -> Launch:
    depth, height = a.oriented((a.rows, a.cols))[1], y.rows if y.height is None else y.height
    tile_m, tile_n, tile_k = (tile_side(extent, _MOST_SIDE, PANEL) for extent in (height, y.cols, depth))
    grid = (*y.batch, T.ceildiv(height, tile_m), T.ceildiv(y.cols, tile_n))
    tasks = math.prod(grid)
    a_type, b_type, y_type = (T.Tensor(each.shape, each.spec.dtype) for each in (a, b, y))

    @T.prim_func
    def mat_mul(x1: a_type, x2: b_type, product: y_type):
        with T.Kernel(T.max(T.min(tasks, BLOCKS), 1), is_npu=True) as (cid, _):
            left = T.alloc_L1(a.oriented((tile_m, tile_k)), x1.dtype)
            right = T.alloc_L1(b.oriented((tile_k, tile_n)), x2.dtype)
            total = T.alloc_L0C((tile_m, tile_n), "float32")
            for task in T.serial(cid, tasks, BLOCKS):
                position = unravel(task, grid)
                row = position[-2] * tile_m
                col = position[-1] * tile_n
                for step in T.serial(T.max(T.ceildiv(depth, tile_k), 1)):
                    _transfer(
                        a, x1, a.number(position[:-2]), a.oriented((row, step * tile_k)), left, loads=True
                    )
                    _transfer(
                        b, x2, b.number(position[:-2]), b.oriented((step * tile_k, col)), right, loads=True
                    )
                    T.gemm_v0(left, right, total, a.transposed, b.transposed, init=step == 0)
                _transfer(y, product, y.number(position[:-2]), (row, col), total, loads=False)

    return Launch(mat_mul, [a.spec, b.spec, y.spec])
