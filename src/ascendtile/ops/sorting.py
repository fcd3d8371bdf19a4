"""Sorting and merging (score, index) pairs: descending, and in their first order where scores are equal."""

from collections.abc import Mapping
from typing import Any

from ascendtile.hardware.dtypes import F16, F32, I32, U32
from ascendtile.ir import Call, Mode, Region, minimum, round_up, simplify

from .dtypes import ALL_FLOATS
from .effects import writes_only
from .record import Count, Extreme, In, MaybeCount, MaybeIn, Out, Scalar, op

RUN, RECORD_BYTES = 32, 8
"""The chip sorts runs of this many scores, into records of this size."""


@op(
    "tile.sort",
    chooses=Extreme.GREATEST,
    dtypes=ALL_FLOATS,
    effects=writes_only("dst", lambda call: 2 * round_up(call["actual_num"], RUN)),
)
def sort(dst: Out, src: In, actual_num: Count) -> None:
    """Sort the first `actual_num` scores into `score, index, score, index...`, with the indices as numbers.

    Where `dst` has room, pairs of -inf follow up to a multiple of 32. Unless only the scores are read, `dst`
    must hold every index: float16 counts to 2,048, and bfloat16 to 256.
    """


def _topk_effects(call: Call) -> Mapping[str, Mode]:
    if call["actual_num"] is None:
        return {"dst": Mode.UPDATE}
    return writes_only("dst", lambda call: 2 * minimum(call["K"], call["actual_num"]))(call)


@op("tile.topk", dtypes=ALL_FLOATS, effects=_topk_effects, chooses=Extreme.GREATEST)
def topk(dst: Out, src: In, K: Count, actual_num: MaybeCount = None) -> None:
    """The first `K` pairs that `sort` would give.

    Without `actual_num`, `dst` and `src` each hold `K` sorted float32 pairs, and `dst` keeps the best `K`.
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
