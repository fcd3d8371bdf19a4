"""Sorting and merging (score, index) pairs: descending, and in their first order where scores are equal."""

import math
from collections.abc import Sequence

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Pipe
from ascendtile.hardware.dtypes import F32, I32, U16, U32, U64
from ascendtile.ops import sorting as records
from ascendtile.ops.checks import require_dtype, require_room
from ascendtile.ops.dtypes import ALL_FLOATS
from ascendtile.ops.record import Count, In, MaybeCount, MaybeIn, Out, Scalar
from ascendtile.ops.shapes import is_contiguous
from ascendtile.ops.sorting import RECORD_BYTES, RUN, record_elements
from ascendtile.passes.emitter import Emitter

from ..instructions import MAX_REPEATS, lane_bits, struct
from ..vector.converting import convert
from ..vector.overlap import may_overlap
from ..vector.repeats import fill_view, move
from ..vector.staging import packed, unpack, written
from ..vector.strided import low_bits
from ..vector.views import View, flat, leading, line, max_size
from .registry import lowers
from .sequences import progression

_WAYS, _MAX_LIST = 4, 4095
_TOPK_BATCH = 2048
"""`topk` sorts this many scores at a time, so that its scratch does not grow with the source."""


def _sort_runs(b: Emitter, dst: View, scores: View, indices: View) -> None:
    """Sort each 32 scores into records."""
    per_record = RECORD_BYTES // dst.dtype.bytes
    with b.chunks(scores.cols // RUN, MAX_REPEATS, "part") as (first, runs), b.when(runs > 0):
        start, count = first * RUN, runs * RUN
        target = dst.part(col=start * per_record, cols=count * per_record).ref(ir.Mode.WRITE)
        sources = (view.part(col=start, cols=count).ref() for view in (scores, indices.viewed_as(U32)))
        b.instr(Pipe.V, "Sort32", target, *sources, runs)


def _merge(
    b: Emitter, dst: View, lists: Sequence[View], ways: "ir.Int | None" = None, repeats: ir.Int = 1
) -> None:
    """Merge two to four rows of float32 pairs, or the first `ways` of them; repeats take adjacent rows."""
    lengths = [ir.simplify(view.cols // 2) for view in lists] + [0] * (_WAYS - len(lists))
    total = ir.simplify(sum(view.cols for view in lists))
    refs = [view.part(cols=(repeats - 1) * total + view.cols).ref() for view in lists]
    sources = dict(zip(("src1", "src2", "src3", "src4"), refs + refs[:1] * _WAYS, strict=False))
    info = struct(
        "MrgSort4Info",
        elementLengths=ir.Local(U16.cpp, "lengths", tuple(ir.cast(length, U16) for length in lengths)),
        ifExhaustedSuspension=False,
        validBit=ir.simplify(ir.plain(ir.binary("<<", 1, len(lists) if ways is None else ways)) - 1),
        repeatTimes=repeats,
    )
    target = dst.part(cols=total * repeats).ref(ir.Mode.WRITE)
    b.instr(Pipe.V, "MrgSort", target, struct("MrgSortSrcList<float>", **sources), info)


def _split(view: View, size: int) -> list[View]:
    """A row in parts of `size` elements, of which any at the end may turn out empty."""
    starts = [ir.minimum(start, view.cols) for start in range(0, view.max_cols, size)]
    return [view.part(col=start, cols=ir.minimum(view.cols - start, size)) for start in starts]


def _merge_long(b: Emitter, dst: View, lists: Sequence[View]) -> None:
    """The parts of a sorted list are sorted lists, which gets round the limit on their length."""
    parts = [part for view in lists for part in _split(view, 2 * _MAX_LIST)]
    if len(parts) > _WAYS:
        cause = f"these lists do not fit one merge, which takes {_WAYS} of at most {_MAX_LIST} pairs"
        raise Error(Kind.SHAPE, cause, remedy="merge fewer at a time")
    _merge(b, dst, parts)


def _merge_pass(b: Emitter, dst: View, src: View, run: int) -> None:
    """Make sorted runs of four times `run` pairs from runs of `run`."""
    size = 2 * run
    if run > _MAX_LIST:
        _merge_long(b, dst, _split(src, size))
        return
    groups = b.let("groups", src.cols // (_WAYS * size))
    with b.when(groups > 0):
        _merge(b, dst, [src.part(col=way * size, cols=size) for way in range(_WAYS)], repeats=groups)
    rest = src.part(col=groups * _WAYS * size, cols=b.let("rest", src.cols % (_WAYS * size)))
    target = dst.part(col=groups * _WAYS * size, cols=rest.cols)
    with b.when(rest.cols > size):
        _merge(b, target, _split(rest, size), ways=ir.simplify(ir.ceil_div(rest.cols, size)))
    with b.unless(rest.cols > size):
        move(b, target, rest)


def _sorted_pairs(b: Emitter, src: View, first_index: ir.Int = 0, room: View | None = None) -> View:
    """The pairs of a row, padded with -inf to whole runs. They end up in `room` if there is one."""
    most, count = ir.round_up(src.max_cols, RUN), b.let("padded", ir.round_up(src.cols, RUN))
    runs = [RUN * _WAYS**k for k in range(math.ceil(math.log2(most // RUN) / 2))]
    result, spare = room or line(b, 2 * most, F32, "pairs"), line(b, 2 * most, F32, "pairs")
    current, other = (spare, result) if len(runs) % 2 else (result, spare)
    indices = other.part(cols=count)
    progression(b, indices, first_index)
    scores = src
    if not (src.dtype is F32 and src.is_aligned and ir.is_multiple(src.cols, RUN)):
        scores = other.part(col=count, cols=count)
        if not ir.is_multiple(src.cols, RUN):
            with b.when(count > 0):
                fill_view(b, scores.part(col=count - RUN, cols=RUN), -math.inf)
        convert(b, scores.part(cols=src.cols), src)
    _sort_runs(b, current, scores, indices)
    for run in runs:
        _merge_pass(b, other, current.part(cols=2 * count), run)
        current, other = other, current
    return current.part(cols=2 * count)


def _scores(b: Emitter, src: ir.Region, count: ir.Int) -> View:
    require_dtype(src, *ALL_FLOATS)
    require_room(b, src, count)
    row = flat(src) if is_contiguous(src) else packed(b, src)
    return row.part(cols=b.let("count", ir.minimum(ir.maximum(count, 0), max_size(src))))


@lowers(records.sort)
def sort(b: Emitter, dst: Out, src: In, actual_num: Count) -> None:
    scores = _scores(b, src, actual_num)
    require_room(b, dst, 2 * scores.cols)
    if dst.dtype is F32 and is_contiguous(dst):
        row = flat(dst)
        has_room = ir.bounds(row.cols)[0] >= 2 * ir.round_up(scores.max_cols, RUN)
        if has_room and row.is_aligned and not may_overlap(row, scores):
            _sorted_pairs(b, scores, room=row)
            return
    _keep(b, dst, _sorted_pairs(b, scores), dst.size)


def _keep(b: Emitter, dst: ir.Region, pairs: View, most: ir.Int) -> None:
    count = b.let("kept", ir.minimum(pairs.cols, most))
    unpack(b, leading(dst, count), pairs.part(cols=count))


@lowers(records.topk)
def topk(b: Emitter, dst: Out, src: In, K: Count, actual_num: MaybeCount) -> None:
    count = b.let("best", K)
    require_room(b, dst, 2 * count)
    if actual_num is None:
        _keep_best(b, dst, src, count)
        return
    scores = _scores(b, src, actual_num)
    most = int(min(ir.bounds(count)[1], max_size(dst) // 2))
    if scores.max_cols <= 2 * _TOPK_BATCH or most > _TOPK_BATCH:
        _keep(b, dst, _sorted_pairs(b, scores), 2 * count)
        return
    best, merged = line(b, 2 * most, F32, "best"), line(b, 4 * most, F32, "merged")
    with b.chunks(scores.cols, _TOPK_BATCH, "batch") as (first, length):
        pairs = _sorted_pairs(b, scores.part(col=first, cols=length), first)
        pairs = pairs.part(cols=ir.minimum(pairs.cols, best.cols))
        with b.when(ir.equal(first, 0)):
            move(b, best.part(cols=pairs.cols), pairs)
        with b.unless(ir.equal(first, 0)):
            _merge(b, merged, [best, pairs])
            move(b, best, merged.part(cols=best.cols))
    _keep(b, dst, best.part(cols=ir.minimum(best.cols, 2 * ir.round_up(scores.cols, RUN))), 2 * count)


def _keep_best(b: Emitter, dst: ir.Region, src: ir.Region, count: ir.Int) -> None:
    for region in (dst, src):
        require_dtype(region, F32)
    require_room(b, src, 2 * count)
    lists = [packed(b, leading(region, 2 * count)) for region in (dst, src)]
    merged = line(b, sum(view.max_cols for view in lists), F32, "merged")
    _merge_long(b, merged, lists)
    _keep(b, dst, merged, 2 * count)


@lowers(records.merge_sort)
def merge_sort(b: Emitter, dst: Out, src0: In, src1: In, src2: MaybeIn, src3: MaybeIn) -> None:
    sources = [region for region in (src0, src1, src2, src3) if region is not None]
    for region in sources:
        require_dtype(region, F32)
        b.require(ir.equal(region.size % 2, 0), Kind.SHAPE, f"{ir.show(region)} does not hold whole pairs")
    total = ir.simplify(sum(region.size for region in sources))
    require_room(b, dst, total)
    lists = [_pairs(b, region) for region in sources]
    with written(b, leading(dst, total), apart=lists) as target:
        _merge_long(b, target, lists)


def _pairs(b: Emitter, region: ir.Region) -> View:
    """A sorted list as a row. MrgSort needs it aligned only to a pair, and not to a block."""
    return (
        flat(region)
        if is_contiguous(region) and ir.is_multiple(flat(region).offset, 2)
        else packed(b, region)
    )


@lowers(records.sort32)
def sort32(b: Emitter, dst: Out, src0: In, src1: In) -> None:
    require_dtype(src0, dst.dtype)
    require_dtype(src1, U32, I32, F32)
    b.require(
        ir.equal(src0.size % RUN, 0), Kind.SHAPE, f"{ir.show(src0)} is not a whole number of runs of {RUN}"
    )
    size = record_elements(dst, src0)
    require_room(b, dst, size)
    require_room(b, src1, src0.size)
    scores, indices = packed(b, src0), packed(b, src1)
    with written(b, leading(dst, size), apart=[scores, indices]) as target:
        _sort_runs(b, target, scores, indices)


@lowers(records.init_sort_buf)
def init_sort_buf(b: Emitter, buffer: Out, num: Count, rsv: Scalar) -> None:
    odd_lanes, lanes = 0xAAAAAAAAAAAAAAAA, 64
    require_room(b, buffer, num)
    with written(b, leading(buffer, b.let("count", num))) as row:
        fill_view(b, row.viewed_as(F32), -math.inf)
        words, ones = row.viewed_as(I32), ir.cast(-1, I32)
        with b.chunks(row.cols // lanes, MAX_REPEATS, "part") as (first, repeats), b.when(repeats > 0):
            target = words.part(col=first * lanes, cols=repeats * lanes).ref(ir.Mode.UPDATE)
            b.instr(Pipe.V, "Duplicate", target, ones, lane_bits(odd_lanes), repeats, 1, 8)
        rest = ir.simplify(row.cols % lanes)
        with b.when(rest > 1):
            mask = lane_bits(ir.binary("&", ir.cast(odd_lanes, U64), low_bits(rest)))
            b.instr(
                Pipe.V, "Duplicate", words.part(col=row.cols - rest).ref(ir.Mode.UPDATE), ones, mask, 1, 1, 8
            )
