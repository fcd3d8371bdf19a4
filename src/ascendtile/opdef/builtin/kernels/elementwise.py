"""One kernel for all that is elementwise: formulas, broadcasts, casts, fills, slices and transposes."""

from collections.abc import Callable, Sequence
from typing import Any

import ascendtile.language as T

from ...dims import Shape
from ...specs import Launch, TensorSpec
from .strided import Window, plan_tiling, strides_of, whole
from .tasks import as_dtype, unravel, vector_blocks, vector_share

Compute = Callable[..., Any]
"""Computes the result's tile from the operands' tiles, which it may overwrite."""


def pointwise(formula: Callable[..., Any]) -> Any:
    """From a formula on scalars to a computation on tiles."""

    @T.macro
    def compute(*tiles):
        result = T.alloc_ub(tiles[0].shape, tiles[0].dtype)
        for i, j in T.Parallel(*result.shape):
            result[i, j] = formula(*[tile[i, j] for tile in tiles])
        return result

    return compute


def map_tensors(compute: Compute, y: TensorSpec, *inputs: TensorSpec, work: str | None = None) -> Launch:
    """`compute` over inputs that broadcast to `y`."""
    return map_windows(compute, y.shape, whole(y), *(whole(x, y.shape) for x in inputs), work=work)


def copy_window(extents: Shape, target: Window, source: Window) -> Launch:
    return map_windows(lambda tile: tile, extents, target, source)


def permute(y: TensorSpec, x: TensorSpec, order: Sequence[int]) -> Launch:
    source = Window(x, tuple(strides_of(x.shape)[axis] for axis in order))
    extents = tuple(x.shape[axis] for axis in order)
    return copy_window(extents, Window(y, strides_of(extents)), source)


def map_windows(
    compute: Compute | None, extents: Shape, target: Window, *sources: Window, work: str | None = None
) -> Launch:
    """Apply `compute` to tiles, in the dtype `work` if one is given. Without `compute`, write zeros."""
    tiling = plan_tiling(extents, (target, *sources))
    y_type, *input_types = (tiling.tensor_type(place) for place in range(len(tiling.windows)))

    @T.prim_func
    def map_tiles(y: y_type, *inputs: input_types):
        with T.Kernel(vector_blocks(tiling.tasks), is_npu=True) as (cid, vid):
            for task in vector_share(tiling.tasks, cid, vid):
                position = unravel(task, tiling.grid)
                row = position[-2] * tiling.tile[0]
                col = position[-1] * tiling.tile[1]
                rows = T.min(tiling.row.extent - row, tiling.tile[0])
                cols = T.min(tiling.col.extent - col, tiling.tile[1])
                tiles = []
                for place, x in enumerate(inputs, 1):
                    start = tiling.offset(place, [*position[:-2], row, col])
                    tile = _load(tiling, place, x, start, rows, cols)
                    tiles.append(as_dtype(tile, work) if work else tile)
                if compute:
                    result = as_dtype(compute(*tiles), y.dtype)
                else:
                    result = T.alloc_ub(tiling.tile, y.dtype)
                    T.tile.clear(result)
                start = tiling.offset(0, [*position[:-2], row, col])
                T.copy(result, tiling.region(0, y, start, rows, cols))

    return Launch(map_tiles, [window.spec for window in tiling.windows])


@T.macro
def _load(tiling, place, x, start, rows, cols):
    tile = T.alloc_ub(tiling.tile, x.dtype)
    kind = tiling.access_kind(place)
    if kind == "plane" or (kind == "row" and tiling.tile[0] == 1):
        T.copy(tiling.region(place, x, start, rows, cols), tile)
    elif kind == "transposed":
        turned = T.alloc_ub(tiling.tile[::-1], x.dtype)
        T.copy(tiling.region(place, x, start, cols, rows), turned)
        T.tile.transpose(tile, turned)
    elif kind == "element":
        element = T.alloc_ub((1,), x.dtype)
        T.copy(x[start : start + 1], element)
        T.tile.fill(tile, element[0])
    else:
        axis = 0 if kind == "row" else 1
        line = T.alloc_ub((tiling.tile[1 - axis],), x.dtype)
        T.copy(x[start : start + (rows if axis else cols)], line)
        T.tile.broadcast(tile, line, axis)
    return tile
