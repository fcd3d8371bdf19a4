"""One kernel for all that is elementwise: formulas, broadcasts, casts, fills, slices and transposes."""

from collections.abc import Callable, Sequence
from typing import Any

import ascendtile.language as T

from ...dims import Shape
from ...specs import Launch, TensorSpec
from .strided import Window, plan_walk, strides_of, whole
from .tasks import as_dtype, unravel, vector_blocks, vector_share

Compute = Callable[..., Any]
"""From the operands' tiles to the result's. It may overwrite them."""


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
    """Tiles are converted to `work`, if it is given, before `compute`. Without that, zeros are written."""
    walk = plan_walk(extents, (target, *sources))
    y_type, *input_types = (walk.tensor_type(place) for place in range(len(walk.windows)))

    @T.prim_func
    def map_tiles(y: y_type, *inputs: input_types):
        with T.Kernel(vector_blocks(walk.tasks), is_npu=True) as (cid, vid):
            for task in vector_share(walk.tasks, cid, vid):
                position = unravel(task, walk.grid)
                row = position[-2] * walk.tile[0]
                col = position[-1] * walk.tile[1]
                rows = T.min(walk.row.extent - row, walk.tile[0])
                cols = T.min(walk.col.extent - col, walk.tile[1])
                tiles = []
                for place, x in enumerate(inputs, 1):
                    start = walk.offset(place, [*position[:-2], row, col])
                    tile = _load(walk, place, x, start, rows, cols)
                    tiles.append(as_dtype(tile, work) if work else tile)
                if compute:
                    result = as_dtype(compute(*tiles), y.dtype)
                else:
                    result = T.alloc_ub(walk.tile, y.dtype)
                    T.tile.clear(result)
                start = walk.offset(0, [*position[:-2], row, col])
                T.copy(result, walk.region(0, y, start, rows, cols))

    return Launch(map_tiles, [window.spec for window in walk.windows])


@T.macro
def _load(walk, place, x, start, rows, cols):
    tile = T.alloc_ub(walk.tile, x.dtype)
    meeting = walk.meeting(place)
    if meeting == "plane" or (meeting == "row" and walk.tile[0] == 1):
        T.copy(walk.region(place, x, start, rows, cols), tile)
    elif meeting == "transposed":
        turned = T.alloc_ub(walk.tile[::-1], x.dtype)
        T.copy(walk.region(place, x, start, cols, rows), turned)
        T.tile.transpose(tile, turned)
    elif meeting == "element":
        element = T.alloc_ub((1,), x.dtype)
        T.copy(x[start : start + 1], element)
        T.tile.fill(tile, element[0])
    else:
        axis = 0 if meeting == "row" else 1
        line = T.alloc_ub((walk.tile[1 - axis],), x.dtype)
        T.copy(x[start : start + (rows if axis else cols)], line)
        T.tile.broadcast(tile, line, axis)
    return tile
