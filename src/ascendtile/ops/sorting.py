"""Sorting and merging (score, index) pairs: descending, and in their first order where scores are equal."""

from collections.abc import Mapping
from typing import Any

from ascendtile.diagnostics import Kind
from ascendtile.hardware.dtypes import F16, F32, I32, U32
from ascendtile.ir import Call, Int, Mode, Region, minimum, product, proves, round_up, same, show, simplify

from .checks import ArgumentError, differ
from .dtypes import ALL_FLOATS
from .effects import writes_only
from .record import Count, Extreme, In, MaybeCount, MaybeIn, Out, Scalar, op

RUN, RECORD_BYTES = 32, 8
"""The chip sorts runs of this many scores, into records of this size."""


def _choose_rows(call: Call) -> Call:
    """Afterwards `dim` is the last axis of `src` if each row is sorted by itself, and otherwise None."""
    dst, src, dim, count = (call[name] for name in ("dst", "src", "dim", "actual_num"))
    last = len(src.extents) - 1
    if dim is None and not _suggests_rows(call):
        return call
    if dim is not None and (type(dim) is not int or dim not in (-1, last)):
        cause = f"T.{call.op.name} works along the last axis, and not along axis {show(dim)}"
        raise ArgumentError(Kind.ARGUMENT, cause, remedy="transpose the tile first")
    if differ(_rows(dst), _rows(src)):
        cause = f"{dst.name} has {show(_rows(dst))} rows, but {src.name} has {show(_rows(src))}"
        raise ArgumentError(Kind.SHAPE, cause)
    return call.with_args(dim=last, actual_num=src.extents[-1] if count is None else count)


def _suggests_rows(call: Call) -> bool:
    """Whether the tiles have the same rows, and to take each as one list would use only the first."""
    dst, src, count = call["dst"], call["src"], call["actual_num"]
    if count is None or _rows(src) == 1 or not same(_rows(dst), _rows(src)):
        return False
    if call.op is topk:
        return not (proves(count > src.extents[-1]) or proves(2 * call["K"] > dst.extents[-1]))
    return proves(count <= src.extents[-1]) and proves(2 * count <= dst.extents[-1])


def _rows(tile: Region) -> Any:
    return simplify(product(tile.extents[:-1]))


def _written(call: Call, pairs: Int) -> Mapping[str, Mode]:
    """The effects of an op that gives so many pairs for each list."""
    room = call["dst"].size if call["dim"] is None else call["dst"].extents[-1]
    return {"dst": Mode.WRITE if proves(2 * pairs >= room) else Mode.UPDATE}


_SORTING: dict[str, Any] = {
    "prepare": _choose_rows,
    "rows": lambda call: ("dst", "src") if call["dim"] is not None and _rows(call["src"]) != 1 else None,
}


@op(
    "tile.sort",
    chooses=Extreme.GREATEST,
    dtypes=ALL_FLOATS,
    effects=lambda call: _written(call, round_up(call["actual_num"], RUN)),
    **_SORTING,
)
def sort(dst: Out, src: In, actual_num: Count, *, dim: int | None = None) -> None:
    """Sort the first `actual_num` scores into `score, index, score, index...`, with the indices as numbers.

    Where `dst` has room, pairs of -inf follow up to a multiple of 32. Unless only the scores are read, `dst`
    must hold every index: float16 counts to 2,048, and bfloat16 to 256.

    With `dim=-1`, each row of `src` is sorted into the same row of `dst`, and the indices are columns. That
    is implied if the tiles have the same rows, and a row of each is sure to hold `actual_num`.
    """


def _topk_effects(call: Call) -> Mapping[str, Mode]:
    if call["actual_num"] is None:
        return {"dst": Mode.UPDATE}
    return _written(call, minimum(call["K"], call["actual_num"]))


@op("tile.topk", dtypes=ALL_FLOATS, effects=_topk_effects, chooses=Extreme.GREATEST, **_SORTING)
def topk(dst: Out, src: In, K: Count, actual_num: MaybeCount = None, *, dim: int | None = None) -> None:
    """The first `K` pairs that `sort` would give.

    Without `actual_num`, `dst` and `src` each hold `K` sorted float32 pairs, and `dst` keeps the best `K`.

    With `dim=-1`, each row of `dst` gets the best of the same row of `src`, or of its first `actual_num`.
    That is implied by an `actual_num` and tiles with the same rows, unless a row is sure to be too short.
    """


def _merged_size(call: Call) -> Any:
    return sum(region.size for region in call.args[1:] if region is not None)


@op("tile.merge_sort", dtypes=(F32,), effects=writes_only("dst", _merged_size))
def merge_sort(dst: Out, src0: In, src1: In, src2: MaybeIn = None, src3: MaybeIn = None) -> None:
    """Merge two to four sorted lists of `score, index` pairs."""


def record_elements(dst: Region, scores: Region) -> Any:
    return simplify(scores.size * (RECORD_BYTES // dst.dtype.bytes))


@op(
    "tile.sort32",
    chooses=Extreme.GREATEST,
    dtypes=(F16, F32),
    effects=writes_only("dst", lambda call: record_elements(*call.args[:2])),
)
def sort32(dst: Out, src0: In, src1: In) -> None:
    """Sort each 32 scores of `src0` into records of 8 bytes: the score, and in the last four its `src1`."""


@op("tile.init_sort_buf", dtypes=(F32, I32, U32), effects=writes_only("buffer", lambda call: call["num"]))
def init_sort_buf(buffer: Out, num: Count, rsv: Scalar) -> None:
    """Fill the first `num` elements with pairs that sort last: -inf, and an index of all ones."""
