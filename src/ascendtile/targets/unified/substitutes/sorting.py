"""Sorts and merges of (score, index) pairs on the 310P, whose instructions take region proposals.

A proposal has eight elements. The pair lies in the fifth and the sixth, which are the score and the label.
"""

from collections.abc import Sequence

from ascendtile import ir
from ascendtile.hardware import Pipe
from ascendtile.hardware.dtypes import F32, I32, U16
from ascendtile.hardware.units import LANES
from ascendtile.ops.sorting import RUN
from ascendtile.passes.emitter import Emitter

from ...basic.instructions import lane_bits, struct
from ...basic.vector.repeats import fill_view, move
from ...basic.vector.views import View, line
from .operands import most, params_of, retyped, row_at
from .tables import gather, offsets

_FIELDS, _TAG, _SCORE, _LABEL = 8, 0, 4, 5
_PER_REPEAT, _WAYS = 16, 4
_RUNS_AT_A_TIME = 4
_STEP = LANES
"""A merge takes so many pairs at a time, so that one repeat adds up their tags."""
_TAG_BASE = 2 * _STEP


def sort_runs(b: Emitter, instr: ir.Instr) -> bool:
    dst, scores, indices, runs = instr.args
    if scores.buffer.dtype is not F32:
        return False
    step = most(runs, _RUNS_AT_A_TIME)
    to_pairs = _pairs_table(b, step * RUN)
    with b.chunks(runs, step, "part") as (first, count):
        given, halves = (line(b, step * RUN * _FIELDS, F32, "proposals") for _ in range(2))
        repeats = ir.simplify(count * (RUN // _PER_REPEAT))
        fill_view(b, given, 0)
        for field, ref in ((_SCORE, scores), (_LABEL, retyped(indices, F32))):
            values = row_at(ref, ref.size).part(col=first * RUN, cols=count * RUN)
            b.instr(Pipe.V, "ProposalConcat", given.ref(ir.Mode.UPDATE), values.ref(), repeats, field)
        b.instr(Pipe.V, "RpSort16", halves.ref(ir.Mode.WRITE), given.ref(), repeats)
        with b.unordered(), b.loop(count, "run") as run:
            size = _PER_REPEAT * _FIELDS
            lists = [halves.part(col=(2 * run + half) * size, cols=size) for half in (0, 1)]
            _merge(b, given.part(col=2 * run * size, cols=2 * size), lists, [_PER_REPEAT] * 2, 2)
        gather(b, row_at(dst, dst.size).part(col=2 * first * RUN, cols=2 * count * RUN), given, to_pairs)
    return True


def _pairs_table(b: Emitter, count: int) -> View:
    return offsets(b, count, _FIELDS * F32.bytes, (_SCORE * F32.bytes, _LABEL * F32.bytes))


def _merge(b: Emitter, dst: View, lists: Sequence[View], lengths: Sequence[ir.Int], ways: ir.Int) -> None:
    refs = [it.ref() for it in lists]
    sources = dict(zip(("src1", "src2", "src3", "src4"), refs + refs[:1] * _WAYS, strict=False))
    padded = (*lengths, *[0] * _WAYS)[:_WAYS]
    info = struct(
        "MrgSort4Info",
        elementLengths=ir.Local(U16.cpp, "lengths", tuple(ir.cast(it, U16) for it in padded)),
        ifExhaustedSuspension=False,
        validBit=ir.simplify(ir.plain(ir.binary("<<", 1, ways)) - 1),
        repeatTimes=1,
    )
    b.instr(Pipe.V, "MrgSort4", dst.ref(ir.Mode.WRITE), struct("MrgSortSrcList<float>", **sources), info)


def merge(b: Emitter, instr: ir.Instr) -> bool:
    """Proposals take four times the room of pairs, so the lists are merged a step at a time.

    The best of all lie among the best of each list. Their tags say how many came from which.
    """
    dst, sources, info = instr.args
    lengths = [_uncast(it) for it in info.values[0].value]
    lists = [(ref, length) for ref, length in zip(sources.values, lengths, strict=True) if length != 0]
    if not lists:
        return True
    total = b.let("total", sum(length for _, length in lists))
    to_proposals = offsets(b, _STEP, 2 * F32.bytes, [F32.bytes * (it == _LABEL) for it in range(_FIELDS)])
    to_pairs = _pairs_table(b, _STEP)
    with b.loop(params_of(instr)["repeatTimes"], "repeat") as repeat:
        taken = [_variable(b, "taken") for _ in lists]
        with b.loop(ir.ceil_div(total, _STEP), "step") as step:
            heads = []
            for (ref, length), done in zip(lists, taken, strict=True):
                start = b.let("start", ir.clamped(done, 0, length))
                count = b.let("count", ir.clamped(length - start, 0, _STEP))
                heads.append(row_at(ref, 0).part(col=2 * (repeat * total + start), cols=2 * count))
            best, count = (
                _merged(b, heads, to_proposals),
                b.let("count", ir.minimum(total - step * _STEP, _STEP)),
            )
            gather(
                b,
                row_at(dst, 0).part(col=2 * (repeat * total + step * _STEP), cols=2 * count),
                best,
                to_pairs,
            )
            with b.when((step + 1) * _STEP < total):
                _count_tags(b, best, taken)
    return True


def _uncast(length: ir.Expr) -> ir.Int:
    value: ir.Int = ir.plain(length.operand if isinstance(length, ir.Cast) else ir.cast(length, I32))
    return value


def _variable(b: Emitter, name: str) -> ir.Var:
    var = ir.unknown(name, I32, mutable=True)
    b.add(ir.Let(ir.const(0, I32), var))
    return var


def _merged(b: Emitter, heads: Sequence[View], to_proposals: View) -> View:
    """The instruction takes no empty list, so the others move up."""
    size = _STEP * _FIELDS
    given, merged = (line(b, len(heads) * size, F32, "proposals") for _ in range(2))
    ways, lengths = _variable(b, "ways"), [_variable(b, "length") for _ in heads]
    for at, head in enumerate(heads):
        with b.when(head.cols > 0):
            way, count = b.let("way", ir.clamped(ways, 0, at)), ir.simplify(head.cols // 2)
            slot = given.part(col=way * size, cols=size)
            gather(b, slot.part(cols=count * _FIELDS), head, to_proposals)
            tag = ir.cast(_TAG_BASE ** (at - 1) if at else 0, F32)
            lanes = lane_bits(sum(1 << lane for lane in range(_TAG, LANES, _FIELDS)))
            b.instr(Pipe.V, "Duplicate", slot.ref(ir.Mode.UPDATE), tag, lanes, size // LANES, 1, 8)
            for place, length in enumerate(lengths[: at + 1]):
                b.add(ir.Assign(length, ir.select(ir.equal(way, place), count, length)))
            b.add(ir.Assign(ways, ways + 1))
    is_merged = b.let("is_merged", ways > 1)
    with b.when(is_merged):
        _merge(b, merged, [given.part(col=at * size, cols=size) for at in range(len(heads))], lengths, ways)
    with b.unless(is_merged):
        move(b, merged.part(cols=size), given.part(cols=size))
    return merged.part(cols=size)


def _count_tags(b: Emitter, best: View, taken: Sequence[ir.Var]) -> None:
    """The sum of the tags has a digit for each list but the first, which gave the rest."""
    tags, total = line(b, _STEP, F32, "tags"), line(b, 1, F32, "total")
    b.instr(Pipe.V, "ProposalExtract", tags.ref(ir.Mode.WRITE), best.ref(), _STEP // _PER_REPEAT, _TAG)
    b.instr(Pipe.V, "WholeReduceSum", total.ref(ir.Mode.WRITE), tags.ref(), _STEP, 1, 1, 1, 8)
    digits = b.let("digits", ir.cast(total.load(0, 0), I32))
    counts = [digits // _TAG_BASE**at % _TAG_BASE for at in range(len(taken) - 1)]
    for done, count in zip(taken, (_STEP - sum(counts), *counts), strict=True):
        b.add(ir.Assign(done, done + count))
