"""Cutting work into tiles, and sharing the tiles among cores."""

import math
from collections.abc import Sequence
from typing import Any

import ascendtile.language as T
from ascendtile.hardware import BLOCK_BYTES, find_dtype

from ...dims import Dim, is_static

BLOCKS = 20
"""The number of blocks that even the smallest chip runs at once."""
TILE_ELEMENTS = 2048
"""Small enough that a formula's temporaries all fit in UB."""


def vector_blocks(tasks: Dim) -> Dim:
    return T.max(T.min(T.ceildiv(tasks, 2), BLOCKS), 1)


def vector_share(tasks: Dim, cid: Any, vid: Any) -> Any:
    """A loop over the tasks of this vector core."""
    return T.serial(cid * 2 + vid, tasks, 2 * BLOCKS)


def tile_side(extent: Dim, most: int, unit: int = 1) -> int:
    """A tile's side: a multiple of `unit`, at most `most`, and no larger than the extent needs."""
    units = min(math.ceil(extent / unit), most // unit) if is_static(extent) else most // unit
    return int(max(units, 1)) * unit


def per_block(*dtypes: str) -> int:
    """The least number of elements that fills whole 32-byte blocks in all these dtypes."""
    return max(BLOCK_BYTES // find_dtype(dtype).bytes for dtype in dtypes)


def unravel(number: Dim, extents: Sequence[Dim]) -> list[Dim]:
    """The row-major position of `number`, which lies within the extents."""
    position = []
    for extent in reversed(extents[1:]):
        position.append(number % extent)
        number = number // extent
    return [number, *reversed(position)] if extents else []


def as_dtype(tile: Any, dtype: str) -> Any:
    """A tile itself, or its copy in another dtype."""
    if tile.dtype == dtype:
        return tile
    converted = T.alloc_ub(tile.shape, dtype)
    T.copy(tile, converted)
    return converted
