"""Narrowing integers as ONNX and NumPy do. The vector unit's own conversions saturate."""

import math
from typing import Any

import ascendtile.language as T
from ascendtile.hardware import find_dtype

from .tasks import as_dtype


def low_bits(tile: Any, dtype: str) -> Any:
    """The low bits of each integer, as a tile of int32 that `dtype` can hold. It may overwrite `tile`."""
    words = _low_words(tile) if tile.dtype == "int64" else as_dtype(tile, "int32")
    if dtype == "int32":
        return words
    spare = 32 - 8 * find_dtype(dtype).bytes
    T.tile.bitwise_lshift(words, words, spare)
    if dtype == "uint8":
        # A right shift extends the sign of a signed type, so the words are read as unsigned.
        unsigned = T.alloc_ub(words.shape, "uint32")
        T.reinterpretcast(unsigned, words, "uint32_t")
        T.tile.bitwise_rshift(unsigned, unsigned, spare)
    else:
        T.tile.bitwise_rshift(words, words, spare)
    return words


def _low_words(tile: Any) -> Any:
    halves, words = T.alloc_ub((2 * math.prod(tile.shape),), "int32"), T.alloc_ub(tile.shape, "int32")
    T.reinterpretcast(halves, tile, "int32_t")
    T.tile.gather_mask(words, halves, "P0101")
    return words
