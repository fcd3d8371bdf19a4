"""The ops that only `T.Parallel` makes: choosing by a comparison, and moving elements by their indices.

Their tiles have any number of axes. An axis of extent 1 does not count.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ascendtile.hardware.dtypes import I64, U64
from ascendtile.ir import Call, Int, Mode, Region, product, proves

from .dtypes import MOVABLE
from .record import Anything, Count, In, InOrScalar, Out, Rows, op


@op(
    "tile.where",
    dtypes=(*MOVABLE, I64, U64),
    rows=Rows.INDEPENDENT,
    broadcasts=True,
    uses_reserved_space=lambda call: True,
    public=False,
)
def where(
    dst: Out,
    left: InOrScalar,
    right: InOrScalar,
    mode: str,
    then: InOrScalar,
    otherwise: InOrScalar,
    candidate: str | None = None,
) -> None:
    """`then` where `left` is "EQ", "GT", "GE", "LT" or "LE" to `right`, and `otherwise` elsewhere.

    `left` is no scalar. It is float16 or float32, or else int32 under "EQ". If one side is the best so far,
    as in a running maximum, `candidate` names the other. A tail's padding in that one fails the comparison.

    A choice of 64-bit values is made for each half, so `left` is then int64 with all or none of its bits set.
    """


@op("tile.take", dtypes=(*MOVABLE, I64, U64), rows=Rows.INDEPENDENT, public=False)
def take(dst: Out, src: InOrScalar, columns: InOrScalar) -> None:
    """`dst[r, c] = src[r, columns[r, c]]`, where the rows are all the axes but the last.

    Either source may be one row for all. `columns` is int32, and is known to be in range.
    """


@op("tile.check_range", rows=Rows.INDEPENDENT, has_side_effects=True, public=False)
def check_range(indices: In, size: Count, message: str) -> None:
    """Assert that each int32 is at least 0 and under `size`. The message has a `{}` for it and for `size`."""


@op("tile.reinterpret", rows=Rows.INDEPENDENT, operator="reinterpret", keeps_zeros=True, public=False)
def reinterpret(dst: Out, src: In) -> None:
    """The bits of each element, as another dtype of the same size."""


Steps = tuple[int, ...]
"""How far one step moves along each axis of a buffer."""


class Loop(NamedTuple):
    """One of the nested loops of a `rearrange`."""

    extent: Int
    dst: Steps
    src: Steps


def loops_of(call: Call) -> Iterator[Loop]:
    return map(Loop, (call["count"], *call["extents"]), call["dst_steps"], call["src_steps"])


def _rows(call: Call) -> tuple[str, ...] | None:
    """The rows are independent if only the first loop walks the first long axis of each side."""
    first, *rest = loops_of(call)

    def walks_rows(tile: Region, steps: Steps, others: list[Steps]) -> bool:
        axis = next(iter(tile.long_axes), None)
        is_unit = all(step == (at == axis) for at, step in enumerate(steps))
        return axis is not None and is_unit and not any(other[axis] for other in others)

    if not walks_rows(call["dst"], first.dst, [loop.dst for loop in rest]):
        return None
    if not any(first.src):
        return ("dst",)
    return ("dst", "src") if walks_rows(call["src"], first.src, [loop.src for loop in rest]) else None


def _effects(call: Call) -> Mapping[str, Mode]:
    is_whole = proves(product(loop.extent for loop in loops_of(call)) >= call["dst"].size)
    return {"dst": Mode.WRITE if is_whole else Mode.UPDATE}


@op("tile.rearrange", effects=_effects, rows=_rows, keeps_zeros=True, public=False)
def rearrange(
    dst: Out, src: In, count: Count, extents: Anything, dst_steps: Anything, src_steps: Anything
) -> None:
    """Copy one element in each iteration of nested loops, whose extents are `count` and then `extents`.

    Each loop has `Steps` on both sides, which may be 0 in `src`, or negative. That covers strided, reversed,
    grouped, broadcast and transposed accesses. Each tile is just large enough for the elements that are
    touched, so an axis starts at its far end by as much as its negative steps take back. No element is
    written twice, and the tiles are in different buffers of one dtype.
    """
