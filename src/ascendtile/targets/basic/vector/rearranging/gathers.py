"""Any affine copy by Gather, with one table of offsets for as many of the inner loops as is worth it."""

from contextlib import nullcontext
from typing import Any

from ascendtile import ir
from ascendtile.hardware import Pipe
from ascendtile.hardware.dtypes import I32, U32
from ascendtile.hardware.units import BLOCKS_PER_REPEAT
from ascendtile.passes.emitter import Emitter

from ...instructions import struct
from ..strided import count_up, gather_from
from ..views import View, line
from .blocks import move_lanes
from .nests import Nest, chunked, in_phases, looped, period

MAX_OFFSETS, _FEW_OFFSETS = 1024, 128
_FRACTION_BITS = 20
"""With so many, multiplying by a reciprocal divides every position in a table exactly."""
_CALLS_FOR_AN_AXIS = 8
"""Working one more axis into the table takes about as long as so many calls."""


def gather(b: Emitter, nest: Nest) -> None:
    """Gather writes one aligned run. For any other destination, it writes scratch that is laid out alike."""
    nest = nest if nest.axes else nest.over(nest.inner)
    at, length = _table_axes(nest, MAX_OFFSETS if b.has_room() else _FEW_OFFSETS)
    positions = line(b, _table_size(nest.over(*nest.axes[at:]).part(0, 0, length)), I32, "offsets")
    if _is_direct(nest, at) and at == len(nest.axes) - 1 and nest.inner.src > 0:
        count_up(b, positions, nest.inner.src * nest.dtype.bytes)
        _gather_all(b, nest, at, length, positions)
        return
    count_up(b, positions)
    with in_phases(b, nest, range(at)) as alike:
        phase = b.let("skipped", alike.dst_start % nest.per_block)
        covered = alike.over(*alike.axes[at:]).part(0, 0, length)
        table = _offsets(b, positions, covered, _compact_steps(covered), phase)
        _gather_all(b, alike, at, length, table)


def gather_blocks(b: Emitter, nest: Nest) -> None:
    """Gatherb, for a static nest of whole blocks that fill whole repeats of a dense destination."""
    width = nest.per_block
    blocks = nest.with_axis(len(nest.axes) - 1, nest.inner.split(width)[0])
    blocks = blocks.over(*(axis._replace(dst=axis.dst // width) for axis in blocks.axes if axis.most > 1))
    positions = line(b, blocks.most, I32, "offsets")
    count_up(b, positions)
    table = _offsets(b, positions, blocks, [axis.dst for axis in blocks.axes], 0).viewed_as(U32)
    params = struct("GatherRepeatParams", dstBlkStride=1, dstRepStride=BLOCKS_PER_REPEAT)
    b.instr(
        Pipe.V, "Gatherb", nest.written(), nest.read(), table.ref(), blocks.most // BLOCKS_PER_REPEAT, params
    )


def _is_direct(nest: Nest, at: int) -> bool:
    is_aligned = nest.is_whole(nest.dst_start, *(axis.dst for axis in nest.axes[:at]))
    return is_aligned and nest.over(*nest.axes[at:]).is_dense


def _compact_steps(nest: Nest) -> list[int]:
    """The least steps that leave each element in the lane that it has in the destination."""
    steps, span = [], 1
    for axis in reversed(nest.axes):
        steps.append(span + (axis.dst - span) % nest.per_block)
        span += (axis.most - 1) * steps[-1]
    return steps[::-1]


def _table_size(nest: Nest) -> int:
    span = 1 + sum((axis.most - 1) * step for axis, step in zip(nest.axes, _compact_steps(nest), strict=True))
    return int(ir.round_up(span + nest.per_block - 1, nest.per_block))


def _table_axes(nest: Nest, room: int) -> tuple[int, int]:
    """The outermost axis that the table covers, and how many of its iterations."""

    def length_of(at: int) -> int:
        inner = nest.over(*nest.axes[at:])
        step = _compact_steps(inner)[0]
        if inner.axes[0].most * step <= room:
            return inner.axes[0].most
        every = period(nest.per_block, step)
        return max(room // step // every, at == len(nest.axes) - 1) * every

    at = len(nest.axes) - 1
    while at and length_of(at) == nest.axes[at].most and length_of(at - 1) > 1:
        saves_calls = nest.over(*nest.axes[:at]).most > _CALLS_FOR_AN_AXIS
        if not saves_calls and nest.is_whole(nest.axes[at - 1].dst):
            break
        at -= 1
    return at, length_of(at)


def _offsets(b: Emitter, positions: View, nest: Nest, steps: list[int], phase: ir.Int) -> View:
    """For each position in the run, the bytes from the lowest source to its own. Gaps get any source."""

    def apply(name: str, src: View, value: Any, dst: View | None = None) -> View:
        dst = dst or line(b, positions.cols, I32, "offsets")
        operand = value.ref() if isinstance(value, View) else ir.cast(ir.simplify(value), I32)
        b.instr(Pipe.V, name, dst.ref(ir.Mode.WRITE), src.ref(), operand, dst.cols)
        return dst

    rest, table, size = positions, None, nest.dtype.bytes
    if phase != 0:
        rest = apply("Adds", rest, 0 - phase)
        apply("Maxs", rest, 0, rest)
    for at, (axis, step) in enumerate(zip(nest.axes, steps, strict=True)):
        if not axis.src and not any(inner.src for inner in nest.axes[at:]) and table:
            break
        digit = rest
        if step > 1:
            digit = apply("Muls", rest, ir.ceil_div(1 << _FRACTION_BITS, step))
            apply("ShiftRight", digit, _FRACTION_BITS, digit)
        if at and not nest.is_dense:
            digit = apply("Mins", digit, axis.extent - 1, None if digit is rest else digit)
        if at + 1 < len(nest.axes):
            taken = apply("Muls", digit, step)
            rest = apply("Sub", rest, taken, taken)
        if axis.src or not table:
            term = apply("Muls", digit, axis.src * size, None if digit in (rest, positions) else digit)
            table = apply("Add", table, term, table) if table else term
    assert table
    if (back := ir.simplify(nest.src_start - nest.src_low)) != 0:
        apply("Adds", table, back * size, table)
    return table


def _gather_all(b: Emitter, nest: Nest, at: int, length: int, table: View) -> None:
    is_direct = _is_direct(nest, at)
    is_one_step = is_direct and (nest.axes[at].src >= 0 or ir.is_multiple(nest.axes[at].extent, length))
    with (
        b.unordered() if is_one_step else nullcontext(),
        looped(b, nest.over(*nest.axes[at:]), nest.axes[:at]) as each,
        chunked(b, each, 0, length) as part,
    ):
        if is_direct:
            _gather_run(b, part, length, table)
            return
        phase = b.let("skipped", part.dst_start % nest.per_block)
        staged = b.scratch(table.cols, nest.dtype, name="gathered")
        inward, outward = part.through(staged, phase, _compact_steps(part))
        _gather_run(b, inward, length, table)
        move_lanes(b, outward.normalised())


def _gather_run(b: Emitter, nest: Nest, length: int, table: View) -> None:
    """Write everything from the start of the first element's block up to the last element."""
    start = ir.simplify(nest.dst_start // nest.per_block * nest.per_block)
    count = b.let("count", nest.dst_start % nest.per_block + nest.dst_span)
    outer, offsets = nest.axes[0], table.part(cols=count)
    if outer.src < 0 and outer.extent != length:
        # The table counts from the lowest source of a full part.
        offsets = line(b, table.cols, I32, "offsets").part(cols=count)
        missing = ir.cast(ir.simplify((length - outer.extent) * outer.src * nest.dtype.bytes), I32)
        b.instr(Pipe.V, "Adds", offsets.ref(ir.Mode.WRITE), table.part(cols=count).ref(), missing, count)
    source, base = gather_from(View(nest.src, nest.src_low, 1, nest.src_span, nest.src_span), nest.src_span)
    target = ir.Ref(nest.dst, start, count, ir.Mode.WRITE)
    b.instr(Pipe.V, "Gather", target, source, offsets.viewed_as(U32).ref(), base, count)
