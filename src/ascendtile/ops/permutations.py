"""Ops that only move elements: transposing, and gathering by offsets, indices or a pattern."""

from typing import Any

from ascendtile.ir import Call, Int, Region, minimum

from .checks import require_choice
from .dtypes import MOVABLE
from .effects import writes_only
from .record import Anything, Count, In, Out, op

# The number that the chip knows a pattern by, its period, and which element of a period it keeps.
PATTERNS = {
    "P0101": (1, 2, 0),
    "P1010": (2, 2, 1),
    "P0001": (3, 4, 0),
    "P0010": (4, 4, 1),
    "P0100": (5, 4, 2),
    "P1000": (6, 4, 3),
    "P1111": (7, 1, 0),
}


@op("tile.transpose", keeps_zeros=True)
def transpose(dst: Out, src: In) -> None:
    """`dst[j, i] = src[i, j]`."""


def _gathered(call: Call) -> Any:
    return minimum(call["dst"].size, call["src_offset"].size)


@op("tile.gather", dtypes=MOVABLE, effects=writes_only("dst", _gathered))
def gather(dst: Out, src: In, src_offset: In, src_base_addr: Count) -> None:
    """Element `k` comes from `src_base_addr + src_offset[k]` bytes into `src`."""


def _kept(call: Call) -> Any:
    pattern = call["src1Pattern"]
    return pattern.size if isinstance(pattern, Region) else kept_by(pattern, call["src"].size)


def kept_by(pattern: str, size: Int) -> Any:
    _, period, phase = PATTERNS[pattern]
    return (size + (period - 1 - phase)) // period


def _check_pattern(call: Call) -> Call:
    if not isinstance(call["src1Pattern"], Region):
        require_choice("pattern", call["src1Pattern"], PATTERNS)
    return call


@op("tile.gather_mask", dtypes=MOVABLE, prepare=_check_pattern, effects=writes_only("dst", _kept))
def gather_mask(dst: Out, src: In, src1Pattern: Anything) -> None:
    """Pack the elements that a pattern picks at the start of `dst`, as far as it has room.

    "P0101" and "P1010" pick even and odd elements; "P0001", "P0010", "P0100" and "P1000" the first to fourth
    of every four; "P1111" all. A tile of uint32 gives the indices of the elements instead.
    """
