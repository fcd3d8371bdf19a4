"""Sorting and merging (score, index) pairs: descending, and in their first order where scores are equal."""

import math
from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Kind
from ascendtile.hardware import Pipe
from ascendtile.hardware.dtypes import F32, I32, U32, U64
from ascendtile.ops import sorting as records
from ascendtile.ops.checks import require_dtype, require_room
from ascendtile.ops.dtypes import ALL_FLOATS
from ascendtile.ops.record import Count, In, MaybeCount, MaybeIn, Out, Scalar
from ascendtile.ops.shapes import is_contiguous
from ascendtile.ops.sorting import RUN, record_elements
from ascendtile.passes.emitter import Emitter

from ..instructions import MAX_REPEATS, lane_bits
from ..vector.converting import convert
from ..vector.overlap import may_overlap
from ..vector.repeats import copied, fill_view, move
from ..vector.staging import packed, unpack, written
from ..vector.strided import low_bits
from ..vector.views import View, flat, leading, line, matrix, max_size
from .merging import BAND_SCORES, merge, merge_long, sort_runs, sorted_bands, sorted_pairs
from .registry import lowers

_TOPK_BATCH = 2048
"""`topk` sorts this many scores at a time, so that its scratch does not grow with the source."""


def _scores(b: Emitter, src: ir.Region, count: ir.Int) -> View:
    require_dtype(src, *ALL_FLOATS)
    require_room(b, src, count)
    row = flat(src) if is_contiguous(src) else packed(b, src)
    return row.part(cols=b.let("count", ir.minimum(ir.maximum(count, 0), max_size(src))))


@lowers(records.sort)
def sort(b: Emitter, dst: Out, src: In, actual_num: Count, *, dim: int | None = None) -> None:
    if dim is not None:
        _each_row(b, dst, src, actual_num, None)
        return
    scores = _scores(b, src, actual_num)
    require_room(b, dst, 2 * scores.cols)
    if dst.dtype is F32 and is_contiguous(dst):
        row = flat(dst)
        has_room = ir.bounds(row.cols)[0] >= 2 * ir.round_up(scores.max_cols, RUN)
        if has_room and row.is_aligned and not may_overlap(row, scores):
            sorted_pairs(b, scores, room=row)
            return
    _keep(b, dst, sorted_pairs(b, scores), dst.size)


def _keep(b: Emitter, dst: ir.Region, pairs: View, most: ir.Int) -> None:
    count = b.let("kept", ir.minimum(pairs.cols, most))
    unpack(b, leading(dst, count), pairs.part(cols=count))


@lowers(records.topk)
def topk(b: Emitter, dst: Out, src: In, K: Count, actual_num: MaybeCount, *, dim: int | None = None) -> None:
    count = b.let("best", K)
    if dim is not None:
        _each_row(b, dst, src, actual_num, count)
        return
    require_room(b, dst, 2 * count)
    if actual_num is None:
        _keep_best(b, dst, src, count)
        return
    scores = _scores(b, src, actual_num)
    most = int(min(ir.bounds(count)[1], max_size(dst) // 2))
    if scores.max_cols <= 2 * _TOPK_BATCH or most > _TOPK_BATCH:
        _keep(b, dst, sorted_pairs(b, scores), 2 * count)
        return
    best, merged = line(b, 2 * most, F32, "best"), line(b, 4 * most, F32, "merged")
    with b.chunks(scores.cols, _TOPK_BATCH, "batch") as (first, length):
        pairs = sorted_pairs(b, scores.part(col=first, cols=length), first)
        pairs = pairs.part(cols=ir.minimum(pairs.cols, best.cols))
        with b.when(ir.equal(first, 0)):
            move(b, best.part(cols=pairs.cols), pairs)
        with b.unless(ir.equal(first, 0)):
            merge(b, merged, [best, pairs])
            move(b, best, merged.part(cols=best.cols))
    _keep(b, dst, best.part(cols=ir.minimum(best.cols, 2 * ir.round_up(scores.cols, RUN))), 2 * count)


def _each_row(b: Emitter, dst: ir.Region, src: ir.Region, length: Any, best: "ir.Int | None") -> None:
    """Sorts the first `length` scores of each row, and keeps the `best`, or else all that `dst` holds."""
    require_dtype(src, *ALL_FLOATS)
    target, source = matrix(dst), matrix(src)
    for tile, needed in ((src, length), (dst, 2 * (length if best is None else best))):
        message = f"a row of {ir.show(tile)} is shorter than the {ir.show(needed)} elements that the op needs"
        b.require(needed <= tile.extents[-1], Kind.SHAPE, message)
    source = source.part(cols=b.let("count", ir.minimum(ir.maximum(length, 0), source.max_cols)))
    source = copied(b, source) if may_overlap(source, target) else source
    is_few = best is not None and 4 * ir.bounds(best)[1] <= source.max_cols <= 2 * _TOPK_BATCH
    if source.max_cols > BAND_SCORES and not is_few:
        with b.loop(source.rows, "row") as row:
            tiles = [_row_of(view, row) for view in (target, source)]
            if best is None:
                sort(b, tiles[0], tiles[1], source.cols)
            else:
                topk(b, tiles[0], tiles[1], best, source.cols)
        return
    kept = ir.minimum(target.cols if best is None else 2 * best, 2 * ir.round_up(source.cols, RUN))
    target = target.part(cols=b.let("kept", ir.maximum(kept, 0)))
    with sorted_bands(b, source, ir.ceil_div(target.max_cols, 2)) as (row, pairs):
        convert(b, target.part(row, pairs.rows), pairs.part(cols=target.cols))


def _row_of(view: View, row: ir.Int) -> ir.Region:
    elements = replace(view.buffer, shape=(view.buffer.size,), base=view.buffer.root, address=None)
    return ir.Region(elements, (view.part(row).offset,), (view.cols,))


def _keep_best(b: Emitter, dst: ir.Region, src: ir.Region, count: ir.Int) -> None:
    for region in (dst, src):
        require_dtype(region, F32)
    require_room(b, src, 2 * count)
    lists = [packed(b, leading(region, 2 * count)) for region in (dst, src)]
    merged = line(b, sum(view.max_cols for view in lists), F32, "merged")
    merge_long(b, merged, lists)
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
        merge_long(b, target, lists)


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
        sort_runs(b, target, scores, indices)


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
