"""Softmax and the norms, over the last axis.

Each kernel reads a row once for each statistic and once for the result, so rows can be of any length.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ascendtile import language as T
from ascendtile.jit import jit

from .shapes import FLOATS, cores, dtype_of, sizes_of, tile

_TILE_ELEMENTS = 4096


@dataclass(frozen=True)
class _Rows:
    """A matrix in bands of rows, each of which is read in pieces."""

    rows: int
    cols: int
    dtype: str

    @property
    def piece(self) -> tuple[int, int]:
        width = tile(self.cols, _TILE_ELEMENTS)
        return max(min(_TILE_ELEMENTS // width, T.ceildiv(self.rows, 2 * cores())), 1), width

    @property
    def blocks(self) -> int:
        return int(min(T.ceildiv(self.rows, 2 * self.piece[0]), cores()))

    def bands(self, cid: Any, vid: Any) -> Any:
        return T.serial((cid * 2 + vid) * self.piece[0], self.rows, 2 * self.blocks * self.piece[0])

    @T.macro
    def load(self, source: Any, shape: Any) -> Any:
        stored, wide = T.alloc_ub(shape, self.dtype), T.alloc_ub(shape, "float32")
        T.copy(source, stored)
        if self.dtype == "float32":
            return stored
        T.copy(stored, wide)
        return wide

    @T.macro
    def statistic(self, X: Any, top: Any, reduce: Any, start: float, term: Callable[[Any, Any], Any]) -> Any:
        """For each row `i` of a band, the reduction of `term(element, i)`."""
        height, width = self.piece
        result = T.alloc_ub(height, "float32")
        T.tile.fill(result, start)
        for col in range(0, self.cols, width):
            x = self.load(X[top, col], self.piece)
            for i, j in T.Parallel(height, width):
                x[i, j] = term(x[i, j], i)
            reduce(x[:, : T.min(self.cols - col, width)], result, dim=-1, clear=False)
        return result

    @T.macro
    def write(self, X: Any, Y: Any, top: Any, value: Callable[..., Any], *vectors: Any) -> None:
        """Store `value(element, i, ...)`, which is also given each vector's element for the column."""
        height, width = self.piece
        y = T.alloc_ub(self.piece, self.dtype)
        for col in range(0, self.cols, width):
            x = self.load(X[top, col], self.piece)
            parts = [self.load(vector[col], width) for vector in vectors]
            for i, j in T.Parallel(height, width):
                y[i, j] = value(x[i, j], i, *(part[j] for part in parts))
            T.copy(y, Y[top, col])


@jit(out_idx=-1)
def softmax_kernel(rows: int, cols: int, dtype: str) -> T.PrimFunc:
    matrix = _Rows(rows, cols, dtype)

    @T.prim_func
    def softmax(X: T.Tensor((rows, cols), dtype), Y: T.Tensor((rows, cols), dtype)) -> None:
        with T.Kernel(matrix.blocks) as (cid, vid):
            for top in matrix.bands(cid, vid):
                peak = matrix.statistic(X, top, T.reduce_max, -math.inf, lambda x, i: x)
                total = matrix.statistic(X, top, T.reduce_sum, 0, lambda x, i: T.exp(x - peak[i]))
                matrix.write(X, Y, top, lambda x, i: T.exp(x - peak[i]) / total[i])

    return softmax


@jit(out_idx=-1)
def rms_norm_kernel(rows: int, cols: int, dtype: str, eps: float) -> T.PrimFunc:
    matrix = _Rows(rows, cols, dtype)

    @T.prim_func
    def rms_norm(
        X: T.Tensor((rows, cols), dtype), W: T.Tensor(cols, dtype), Y: T.Tensor((rows, cols), dtype)
    ) -> None:
        with T.Kernel(matrix.blocks) as (cid, vid):
            for top in matrix.bands(cid, vid):
                squares = matrix.statistic(X, top, T.reduce_sum, 0, lambda x, i: x * x)
                matrix.write(X, Y, top, lambda x, i, w: x / T.sqrt(squares[i] / cols + eps) * w, W)

    return rms_norm


@jit(out_idx=-1)
def layer_norm_kernel(rows: int, cols: int, dtype: str, eps: float) -> T.PrimFunc:
    matrix, whole, vector = _Rows(rows, cols, dtype), T.Tensor((rows, cols), dtype), T.Tensor(cols, dtype)

    @T.prim_func
    def layer_norm(X: whole, W: vector, B: vector, Y: whole) -> None:
        with T.Kernel(matrix.blocks) as (cid, vid):
            for top in matrix.bands(cid, vid):
                mean = matrix.statistic(X, top, T.reduce_sum, 0, lambda x, i: x)
                T.tile.div(mean, mean, cols)
                squares = matrix.statistic(X, top, T.reduce_sum, 0, lambda x, i: (x - mean[i]) ** 2)
                matrix.write(
                    X,
                    Y,
                    top,
                    lambda x, i, w, b: (x - mean[i]) / T.sqrt(squares[i] / cols + eps) * w + b,
                    W,
                    B,
                )

    return layer_norm


def _matrix(x: Any, **vectors: Any) -> tuple[int, int, str]:
    dtype = dtype_of(FLOATS, x=x, **vectors)
    axes = [*(f"axis{n}" for n in range(len(x.shape) - 1)), "width"]
    width = sizes_of(x=(x, " ".join(axes)), **{name: (v, "width") for name, v in vectors.items()})["width"]
    return math.prod(x.shape[:-1]), width, dtype


def softmax(x: Any) -> Any:
    """`exp(x) / sum(exp(x))`."""
    return softmax_kernel(*_matrix(x))(x).reshape(x.shape)


def rms_norm(x: Any, weight: Any, eps: float = 1e-6) -> Any:
    """`x / sqrt(mean(x * x) + eps) * weight`."""
    return rms_norm_kernel(*_matrix(x, weight=weight), eps)(x, weight).reshape(x.shape)


def layer_norm(x: Any, weight: Any, bias: Any, eps: float = 1e-5) -> Any:
    """`(x - mean(x)) / sqrt(variance(x) + eps) * weight + bias`."""
    return layer_norm_kernel(*_matrix(x, weight=weight, bias=bias), eps)(x, weight, bias).reshape(x.shape)
