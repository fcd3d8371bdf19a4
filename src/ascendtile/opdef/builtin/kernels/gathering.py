"""Picking slices of a tensor by their indices."""

import math

import ascendtile.language as T

from ...specs import Launch, TensorSpec
from .tasks import TILE_ELEMENTS, per_block, tile_side, unravel, vector_blocks, vector_share


def gather_along(x: TensorSpec, indices: TensorSpec, y: TensorSpec, axis: int) -> Launch:
    outer, length, inner = math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])
    cols = tile_side(inner, TILE_ELEMENTS, per_block(x.dtype))
    rows = tile_side(outer, TILE_ELEMENTS // cols)
    grid = (indices.size, T.ceildiv(outer, rows), T.ceildiv(inner, cols))
    tasks = math.prod(grid)
    x_type, y_type = (T.Tensor((outer, count, inner), x.dtype) for count in (length, indices.size))
    indices_type = T.Tensor((indices.size,), indices.dtype)

    @T.prim_func
    def gather(source: x_type, picks: indices_type, target: y_type):
        with T.Kernel(vector_blocks(tasks), is_npu=True) as (cid, vid):
            tile = T.alloc_ub((rows, cols), source.dtype)
            for task in vector_share(tasks, cid, vid):
                place, band, part = unravel(task, grid)
                down, across = slice(band * rows, (band + 1) * rows), slice(part * cols, (part + 1) * cols)
                pick = picks[place]
                assert -length <= pick < length, "an index of Gather is out of range"
                index = T.cast(T.if_then_else(pick < 0, pick + length, pick), "int32")
                T.copy(source[down, index, across], tile)
                T.copy(tile, target[down, place, across])

    return Launch(gather, [x, indices, y])
