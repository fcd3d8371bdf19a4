"""Copies in which no element changes its place within a block, so that strides and a mask do the work."""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES, Pipe
from ascendtile.hardware.dtypes import U64
from ascendtile.hardware.units import BLOCKS_PER_REPEAT
from ascendtile.passes.emitter import Emitter

from ...instructions import MAX_REPEATS, lane_bits, struct
from ..strided import low_bits
from .nests import Axis, Nest, chunked, in_phases, looped

_MAX_STRIDE = 4095
_BANK_GROUPS = 16
_ONCE = Axis.of(1, 0, 0)


def keeps_lanes(nest: Nest) -> bool:
    return nest.is_whole(nest.dst_start - nest.src_start, *(axis.dst - axis.src for axis in nest.axes))


def move_lanes(b: Emitter, nest: Nest) -> None:
    """Copy a nest that keeps its lanes, or in which each block of the source holds copies of one element."""
    inner = nest.inner
    has_run = inner.dst < nest.per_block and nest.per_block % inner.dst == 0 and inner.src in (0, inner.dst)
    outer, run = (nest.axes[:-1], inner) if has_run else (nest.axes, Axis.of(1, 1, 1))
    with b.unordered(), in_phases(b, nest.over(*outer), range(len(outer))) as rows:
        _move_runs(b, rows, run)


def _move_runs(b: Emitter, rows: Nest, run: Axis) -> None:
    """The rows are whole blocks apart. The first and the last block of each may need a mask of their own."""
    width = rows.per_block
    skipped = b.let("skipped", rows.dst_start % width)
    end = b.let("end", skipped + (run.extent - 1) * run.dst + 1)
    pattern = ir.binary("<<", _word(sum(1 << lane for lane in range(0, width, run.dst))), skipped % run.dst)
    dst_start, src_start = (ir.simplify(start // width * width) for start in (rows.dst_start, rows.src_start))
    rows = replace(rows, dst_start=dst_start, src_start=src_start)
    blocks = Axis.of(1, width, width if run.src else 0)

    def move(first: ir.Int, count: ir.Int, lanes: Any) -> None:
        along = Axis.of(count, blocks.dst, blocks.src, run.most * run.dst // width + 1)
        _move_blocks(b, rows.advanced(blocks, first).over(*rows.axes, along).normalised(), ir.plain(lanes))

    def lanes_between(low: ir.Int, high: ir.Int) -> Any:
        return ir.binary("&", pattern, ir.binary("-", low_bits(high), low_bits(low)))

    if run.most == 1:
        move(0, 1, lanes_between(skipped, end))
        return
    first = 0 if ir.proves(skipped < run.dst) else 1
    last = b.let("last", (end + run.dst - 1) // width)
    if first:
        move(0, 1, lanes_between(skipped, ir.minimum(end, width)))
    with b.when(last > first):
        move(first, last - first, pattern)
    with b.when(ir.both(end > last * width, last >= first)):
        if not ir.proves(end <= last * width):
            move(last, 1, lanes_between(0, end - last * width))


def _word(bits: int) -> Any:
    return ir.cast(bits, U64)


def _move_blocks(b: Emitter, nest: Nest, lanes: Any) -> None:
    """Copy these lanes of a block in each iteration. One axis gives a repeat's blocks, one the repeats."""
    nest = nest.over(*nest.axes, _ONCE, _ONCE)
    usable = [at for at, axis in enumerate(nest.axes) if _is_stride(axis, nest.per_block)]
    choices = [(across, down) for across in usable for down in usable]
    across, down = min(choices, key=lambda choice: _cycles(b, nest, *choice))
    axis = nest.axes[across]
    if across != down:
        with (
            looped(b, nest.over(nest.axes[down], axis), nest.others(across, down)) as each,
            chunked(b, each, 1, BLOCKS_PER_REPEAT) as strip,
        ):
            _copy(b, strip, lanes)
        return
    groups, group = axis.split(BLOCKS_PER_REPEAT)
    with looped(b, nest.over(), nest.others(across)) as each:
        with b.when(groups.extent > 0):
            _copy(b, each.over(groups, group), lanes)
        rest = axis.resized(axis.extent % BLOCKS_PER_REPEAT)
        if rest.extent != 0:
            with b.when(rest.extent > 0):
                _copy(b, each.advanced(groups, groups.extent).over(_ONCE, rest), lanes)


def _is_stride(axis: Axis, per_block: int) -> bool:
    return axis.src >= 0 and max(axis.dst, axis.src) <= _MAX_STRIDE * per_block


def _cycles(b: Emitter, nest: Nest, across: int, down: int) -> float:
    axis, costs = nest.axes[across], b.chip.costs
    strips = ir.ceil_div(axis.most, BLOCKS_PER_REPEAT)
    if across == down:
        if not _is_stride(axis.split(BLOCKS_PER_REPEAT)[0], nest.per_block):
            return math.inf
        calls, repeats = 1 + (strips > 1 and axis.most % BLOCKS_PER_REPEAT != 0), strips
    else:
        calls, repeats = strips, strips * nest.axes[down].most
    blocks = range(min(axis.most, BLOCKS_PER_REPEAT))
    conflicts = max(
        max(Counter(block * step // nest.per_block % _BANK_GROUPS for block in blocks).values())
        if step
        else 1
        for step in (axis.dst, axis.src)
    )
    each = calls * (costs.issue_cycles + costs.vector_start_cycles) + repeats * conflicts
    return float(each * nest.over(*nest.others(across, down)).most)


def _copy(b: Emitter, nest: Nest, lanes: Any) -> None:
    width = nest.per_block
    with chunked(b, nest, 0, MAX_REPEATS) as part:
        down, across = part.axes
        refs = [replace(ref, size=ir.simplify(ref.size + width - 1)) for ref in (part.written(), part.read())]
        strides = {"dstStride": across.dst or width, "srcStride": across.src}
        strides |= {"dstRepeatSize": down.dst, "srcRepeatSize": down.src}
        params = struct("CopyRepeatParams", **{name: step // width for name, step in strides.items()})
        b.instr(Pipe.V, "Copy", *refs, _mask(lanes, across.extent, width), down.extent, params)


def _mask(lanes: Any, blocks: ir.Int, width: int) -> Any:
    """The same lanes in each of a repeat's first blocks."""
    if isinstance(lanes, int) and lanes == (1 << width) - 1:
        return ir.simplify(blocks * width)
    per_word = 64 // width
    every_block = _word(sum(1 << block * width for block in range(per_word)))

    def word(count: ir.Int) -> Any:
        # C++ does not define one shift by all 64 bits.
        half = ir.cast(ir.simplify((per_word - count) * (width // 2)), U64)
        ones = ir.binary(">>", ir.binary(">>", every_block, half), half)
        return ir.binary("*", ones, ir.cast(lanes, U64))

    high = 0 if per_word == BLOCKS_PER_REPEAT else word(ir.maximum(blocks - per_word, 0))
    return lane_bits(word(ir.minimum(blocks, per_word)), high)


def spread(b: Emitter, blocks: ir.Ref, values: ir.Ref) -> None:
    """Fill a block with copies of each value. Brcb works on whole groups of eight."""
    width = BLOCK_BYTES // values.buffer.dtype.bytes
    # An even number of groups keeps the next source aligned for 16-bit types too.
    most = (MAX_REPEATS - 1) * BLOCKS_PER_REPEAT
    with b.chunks(ir.round_up(values.size, BLOCKS_PER_REPEAT), most, "part") as (first, count):
        dst = replace(
            blocks, offset=ir.simplify(blocks.offset + first * width), size=ir.simplify(count * width)
        )
        src = replace(values, offset=ir.simplify(values.offset + first), size=count)
        params = struct("BrcbRepeatParams", dstBlkStride=1, dstRepStride=BLOCKS_PER_REPEAT)
        b.instr(Pipe.V, "Brcb", dst, src, ir.simplify(count // BLOCKS_PER_REPEAT), params)
