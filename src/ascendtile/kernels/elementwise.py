"""Any function of two tensors' elements, with NumPy's broadcasting."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ascendtile import language as T
from ascendtile.diagnostics import Error, Kind
from ascendtile.jit import jit

from .shapes import FLOATS, cores, dtype_of, tile

Shape = tuple[int, ...]


@jit(out_idx=-1)
def elementwise_kernel(
    function: Callable[[Any, Any], Any], x_shape: Shape, y_shape: Shape, dtype: str
) -> T.PrimFunc:
    """The two shapes must have the same rank, of at least 2."""
    *outer, rows, cols = shape = tuple(map(max, x_shape, y_shape))
    # A copy needs 16 KB to reach its full rate. bfloat16 is computed in float32, which needs more room.
    most = 8192 if dtype in ("float16", "int16") else 4096
    width = tile(cols, most)
    height = min(rows, max(most // width, 1))
    grid = (*outer, T.ceildiv(rows, height), T.ceildiv(cols, width))
    blocks = min(T.ceildiv(math.prod(grid), 2), cores())

    def start(number: Any, operand: Shape) -> tuple[Any, ...]:
        """Where an operand's part of a tile begins."""
        place = [number // math.prod(grid[axis + 1 :]) % size for axis, size in enumerate(grid)]
        steps = (*[1] * len(outer), height, width)
        return tuple(
            at * step if size > 1 else 0 for at, step, size in zip(place, steps, operand, strict=True)
        )

    def part(operand: Shape) -> Shape:
        return height if operand[-2] > 1 else 1, width if operand[-1] > 1 else 1

    def element(held: Any, i: Any, j: Any) -> Any:
        return held[i if held.shape[0] > 1 else 0, j if held.shape[1] > 1 else 0]

    @T.prim_func
    def elementwise(
        X: T.Tensor(x_shape, dtype), Y: T.Tensor(y_shape, dtype), Z: T.Tensor(shape, dtype)
    ) -> None:
        with T.Kernel(blocks) as (cid, vid):
            x, y = T.alloc_ub(part(x_shape), dtype), T.alloc_ub(part(y_shape), dtype)
            z = T.alloc_ub((height, width), dtype)
            for number in range(cid * 2 + vid, math.prod(grid), blocks * 2):
                # The function may divide by either operand, so a tile's tail is padded with ones.
                T.copy(X[start(number, x_shape)], x, pad_value=1)
                T.copy(Y[start(number, y_shape)], y, pad_value=1)
                for i, j in T.Parallel(height, width):
                    z[i, j] = _storable(function(element(x, i, j), element(y, i, j)), dtype)
                T.copy(z, Z[start(number, shape)])

    return elementwise


def _storable(value: Any, dtype: str) -> Any:
    if dtype not in FLOATS and getattr(value, "dtype", None) in FLOATS:
        cause = f"the function gives {value.dtype}, which a result of {dtype} would truncate"
        raise Error(Kind.TYPE, cause, remedy="pass floats, divide with `//`, or convert with T.cast")
    return value


def _merged(x_shape: Shape, y_shape: Shape) -> tuple[Shape, Shape]:
    """The two shapes, with adjacent axes merged where they broadcast in the same way."""
    rank = max(len(x_shape), len(y_shape))
    axes: list[tuple[int, int]] = []
    for x, y in zip(
        (1,) * (rank - len(x_shape)) + x_shape, (1,) * (rank - len(y_shape)) + y_shape, strict=True
    ):
        if axes and (axes[-1][0] > 1, axes[-1][1] > 1) == (x > 1, y > 1):
            axes[-1] = axes[-1][0] * x, axes[-1][1] * y
        elif x > 1 or y > 1:
            axes.append((x, y))
    xs, ys = zip(*[(1, 1)] * (2 - len(axes)), *axes, strict=True)
    return xs, ys


def elementwise(function: Callable[[Any, Any], Any], x: Any, y: Any) -> Any:
    """`function(x, y)` for each element, such as `lambda x, y: T.max(x + y, 0)`."""
    dtype = dtype_of((*FLOATS, "int16", "int32"), x=x, y=y)
    try:
        shape = np.broadcast_shapes(tuple(x.shape), tuple(y.shape))
    except ValueError:
        cause = f"the shapes {tuple(x.shape)} and {tuple(y.shape)} do not broadcast"
        raise Error(Kind.SHAPE, cause) from None
    if 0 in shape:
        raise Error(Kind.SHAPE, f"the result would have shape {shape}, which is empty")
    return elementwise_kernel(function, *_merged(tuple(x.shape), tuple(y.shape)), dtype)(x, y).reshape(shape)
