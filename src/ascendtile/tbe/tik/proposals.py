"""The region-proposal calls of older chips, made of gathers and of this chip's sort.

A proposal has 8 elements: x1, y1, x2, y2, a score, a label and two spare ones. A repeat takes 16 proposals.
Programs often set only two of the elements, so the vector unit moves them: a scalar must not read the others.
"""

import math
from collections.abc import Callable
from typing import Any

from ascendtile import ir
from ascendtile.hardware import DType, Pipe
from ascendtile.hardware.dtypes import F32, I32, U32
from ascendtile.hardware.units import BLOCKS_PER_REPEAT
from ascendtile.ops.dtypes import words_of
from ascendtile.targets.basic.instructions import lane_bits

from . import arguments
from .arguments import FLOATS
from .calls import call
from .copies import Bursts, copy
from .permutations import compact
from .places import Place
from .program import Program
from .repeats import Strided, lanes_of
from .sorting import LISTS, RECORD_BYTES, RUN_LENGTH, lengths_of, report_taken, sort_runs
from .values import index_of

_FIELDS, _SCORE, _PER_REPEAT = 8, 4, 16
_REPEAT_ELEMENTS = _FIELDS * _PER_REPEAT


def _table(p: Program, name: str, size: int, entry: Callable[[ir.Expr], Any]) -> Place:
    table = p.temporary(name, size, I32)
    with p.parallel(size) as (index,):
        p.put(table.after(index), entry(index))
    return table


def _gather(p: Program, target: Place, source: ir.Ref, offsets: Place, count: int) -> None:
    result = arguments.reach(p, target, count, ir.Mode.UPDATE)
    p.instr(Pipe.V, "Gather", result, source, offsets.viewed_as(U32).ref(count), ir.const(0, U32), count)


def _field_bits(field: int, lanes: int) -> int:
    """The mask of the lanes that hold one element of each proposal."""
    return sum(1 << lane for lane in range(field, lanes, _FIELDS))


@call(dtypes=FLOATS)
def vconcat(p: Program, dst: Any, src: Any, repeat_times: Any, mode_number: Any) -> None:
    source = arguments.source(p, "src", src)
    target = arguments.like(p, "dst", dst, source)
    field = arguments.fixed(p, "mode_number", mode_number, 0, 5)
    lanes, times = lanes_of(source), arguments.repeats(p, repeat_times)
    offsets = _table(p, "value_offsets", _REPEAT_ELEMENTS, lambda lane: lane // _FIELDS * source.dtype.bytes)
    bits = _field_bits(field, lanes)
    with p.disjoint(), p.loop(times, "repeat") as index:
        result = arguments.reach(p, target.after(index * _REPEAT_ELEMENTS), _REPEAT_ELEMENTS, ir.Mode.UPDATE)
        values = arguments.reach(p, source.after(index * _PER_REPEAT), _PER_REPEAT)
        lanewise = (lane_bits(bits % 2**64, bits >> 64), _REPEAT_ELEMENTS // lanes, BLOCKS_PER_REPEAT)
        p.instr(
            Pipe.V,
            "Gather",
            result,
            values,
            offsets.viewed_as(U32).ref(_REPEAT_ELEMENTS),
            ir.const(0, U32),
            *lanewise,
        )


def _field_pattern(p: Program, like: Place, field: int) -> Strided:
    words = words_of(like.dtype)
    pattern = p.temporary("field_pattern", like.per_block, words)
    bits = ir.const(_field_bits(field, words.bits), words)
    p.instr(Pipe.V, "Duplicate", pattern.ref(like.per_block, ir.Mode.WRITE), bits, like.per_block)
    return Strided(pattern, 1, 0)


@call(dtypes=FLOATS)
def vextract(p: Program, dst: Any, src: Any, repeat_times: Any, mode_number: Any) -> None:
    source = arguments.source(p, "src", src)
    pattern = _field_pattern(p, source, arguments.fixed(p, "mode_number", mode_number, 0, 5))
    times = arguments.repeats(p, repeat_times) * (_REPEAT_ELEMENTS // lanes_of(source))
    compact(p, arguments.like(p, "dst", dst, source), Strided(source), pattern, times)


@call(dtypes=FLOATS)
def vrpsort16(p: Program, dst: Any, src: Any, repeat_times: Any) -> None:
    """Sorts 16 scores and 16 of minus infinity with their proposals' addresses, and gathers by those."""
    source = arguments.source(p, "src", src)
    target, dtype = arguments.like(p, "dst", dst, source), source.dtype
    count, pattern = _REPEAT_ELEMENTS, _field_pattern(p, source, _SCORE)
    addresses = _table(p, "addresses", RUN_LENGTH, lambda index: index * (_FIELDS * dtype.bytes))
    ranks = _table(p, "ranks", count, lambda lane: lane // _FIELDS * RECORD_BYTES + U32.bytes)
    within = _field_offsets(p, dtype, count)
    scores, offsets = p.temporary("scores", RUN_LENGTH, dtype), p.temporary("offsets", count, I32)
    records = p.temporary("records", RUN_LENGTH * RECORD_BYTES // dtype.bytes, dtype)
    moved = p.temporary("sorted", count, dtype)
    p.instr(
        Pipe.V, "Duplicate", scores.ref(RUN_LENGTH, ir.Mode.WRITE), ir.const(-math.inf, dtype), RUN_LENGTH
    )
    with p.loop(arguments.repeats(p, repeat_times), "repeat") as index:
        group = source.after(index * count)
        compact(p, scores, Strided(group), pattern, count // lanes_of(source))
        sort_runs(p, records, scores, addresses.viewed_as(U32), 1)
        _gather(p, offsets, records.viewed_as(I32).to_end(), ranks, count)
        p.instr(
            Pipe.V, "Add", offsets.ref(count, ir.Mode.UPDATE), offsets.ref(count), within.ref(count), count
        )
        # The destination may be the source.
        _gather(p, moved, group.ref(count), offsets, count)
        copy(p, target.after(index * count), moved, Bursts(1, count // moved.per_block))


def _field_offsets(p: Program, dtype: DType, count: int) -> Place:
    """For each lane, the bytes from its proposal's start."""
    return _table(p, "field_offsets", count, lambda lane: lane % _FIELDS * dtype.bytes)


class _Merger:
    """The scalar unit compares the heads of the lists, and the vector unit moves each winner."""

    def __init__(
        self, p: Program, target: Place, lists: list[Place], lengths: list[Any], stops: list[Any]
    ) -> None:
        """`stops` says for each list whether the merge ends when that list does."""
        self.p, self.target, self.lists, self.lengths, self.stops = p, target, lists, lengths, stops
        self.within = _field_offsets(p, target.dtype, target.per_block)
        self.taken = [p.register("taken", I32) for _ in lists]

    def merge(self, first: Any) -> None:
        """One repeat, whose proposals lie `first` further on in each list and in the destination."""
        p = self.p
        for taken in self.taken:
            p.assign(taken, 0)
        with p.loop(sum(self.lengths), "rank") as rank:
            for taken, length, stops in zip(self.taken, self.lengths, self.stops, strict=True):
                with p.when(ir.both(stops, ir.equal(taken, length))):
                    p.add(ir.Break())
            winner = self._winner(first)
            for at, (source, taken) in enumerate(zip(self.lists, self.taken, strict=True)):
                with p.when(ir.equal(winner, at)):
                    self._move(
                        self.target.after((first + rank) * _FIELDS), source.after((first + taken) * _FIELDS)
                    )
                    p.assign(taken, taken + 1)

    def _winner(self, first: Any) -> ir.Var:
        """The earliest list whose head has the greatest score."""
        p = self.p
        winner, best = p.variable("winner", I32, -1), p.variable("best", F32)
        for at, (source, taken, length) in enumerate(zip(self.lists, self.taken, self.lengths, strict=True)):
            with p.when(taken < length):
                score = p.let("score", ir.cast(source.load((first + taken) * _FIELDS + _SCORE), F32))
                with p.when(ir.either(winner < 0, score > best)):
                    p.assign(winner, at)
                    p.assign(best, score)
        return winner

    def _move(self, target: Place, source: Place) -> None:
        """A proposal of float16 is half a block."""
        size = target.per_block
        lane, skipped = target.offset % size, source.offset % size
        result, block = target.after(0 - lane).ref(size, ir.Mode.UPDATE), source.after(0 - skipped).ref(size)
        offsets, base = self.within.viewed_as(U32).ref(size), ir.cast(skipped * source.dtype.bytes, U32)
        mask = lane_bits(ir.binary("<<", 2**_FIELDS - 1, lane))
        self.p.instr(Pipe.V, "Gather", result, block, offsets, base, mask, 1, BLOCKS_PER_REPEAT)


@call(dtypes=FLOATS)
def vmrgsort4(
    p: Program,
    dst: Any,
    src_list: Any,
    element_lengths: Any,
    if_exhausted_suspension: Any,
    valid_bit: Any,
    repeat_times: Any = 1,
    vms4_sr_scalar_array: Any = None,
) -> None:
    alignment = _FIELDS * arguments.tensor(p, "dst", dst).element.bytes
    target = arguments.source(p, "dst", dst, alignment)
    valid = int(valid_bit, 2) if isinstance(valid_bit, str) else p.read(index_of(valid_bit))
    count = (
        arguments.choice(p, "valid_bit", valid, {1: 1, 3: 2, 7: 3, 15: LISTS})
        if isinstance(valid, int)
        else LISTS
    )
    given = arguments.items(p, "src_list", src_list, *range(count, LISTS + 1))
    lists = [arguments.like(p, "src_list", it, target, alignment) for it in given[:count]]
    lengths = lengths_of(p, "element_lengths", element_lengths, count)
    suspends, times = bool(if_exhausted_suspension), arguments.repeats(p, repeat_times)
    is_used = [ir.simplify(valid // 2**at % 2 > 0) for at in range(count)]
    lengths = [
        p.let("length", ir.select(used, length, 0)) for used, length in zip(is_used, lengths, strict=True)
    ]
    # The chip repeats only a merge of four lists of one length that runs to their ends.
    is_even = ir.equal(sum(ir.cast(ir.equal(length, lengths[0]), I32) for length in lengths), LISTS)
    times = ir.minimum(times, 1) if suspends else ir.plain(ir.select(is_even, times, ir.minimum(times, 1)))
    cause = "this chip has no vmrgsort4, so the scalar unit merges one proposal at a time"
    p.warn_slow(cause, "use vsort32 and vmrgsort")
    merger = _Merger(p, target, lists, lengths, [used if suspends else False for used in is_used])
    with p.disjoint(), p.loop(times, "repeat") as index:
        merger.merge(index * sum(lengths))
    if vms4_sr_scalar_array is not None:
        report_taken(p, vms4_sr_scalar_array, merger.taken)
