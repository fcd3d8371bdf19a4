"""Sorting as this chip does it, in records of 8 bytes: a score and an index."""

from collections.abc import Sequence
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Kind
from ascendtile.hardware import Pipe
from ascendtile.hardware.dtypes import I32, U16, U32
from ascendtile.targets.basic.instructions import struct

from . import arguments
from .arguments import FLOATS, MAX_12_BITS
from .calls import call
from .places import Place
from .program import Program
from .values import ScalarArray

RUN_LENGTH, RECORD_BYTES, LISTS = 32, 8, 4


def sort_runs(p: Program, records: Place, scores: Place, indices: Place, times: Any) -> None:
    count = times * RUN_LENGTH
    result = arguments.reach(p, records, count * (RECORD_BYTES // records.dtype.bytes), ir.Mode.UPDATE)
    p.instr(
        Pipe.V, "Sort32", result, arguments.reach(p, scores, count), arguments.reach(p, indices, count), times
    )


@call(dtypes=FLOATS)
def vsort32(p: Program, dst: Any, src0: Any, src1: Any, repeat_times: Any) -> None:
    scores, indices = arguments.source(p, "src0", src0), arguments.place(p, "src1", src1)
    arguments.require_dtype(p, "src1", indices, (U32, I32))
    records = arguments.like(p, "dst", dst, scores)
    sort_runs(p, records, scores, indices.viewed_as(U32), arguments.repeats(p, repeat_times))


def lengths_of(p: Program, name: str, given: Any, count: int) -> list[Any]:
    """The lengths of the first `count` lists. One number stands for all."""
    listed = (
        arguments.items(p, name, given, *range(count, LISTS + 1))
        if isinstance(given, list | tuple)
        else [given] * count
    )
    return [arguments.number(p, name, length, 0, MAX_12_BITS) for length in listed[:count]]


def report_taken(p: Program, scalars: Any, taken: Sequence[ir.Var]) -> None:
    """Sets the user's four scalars to how many elements a merge took from each list."""
    if not isinstance(scalars, ScalarArray | list | tuple) or len(scalars) != LISTS:
        raise p.error(Kind.ARGUMENT, f"vms4_sr_scalar_array must hold {LISTS} scalars")
    for at, scalar in enumerate(scalars):
        arguments.variable(p, "vms4_sr_scalar_array", scalar).assign(
            p.let("taken", taken[at]) if at < len(taken) else 0
        )


@call(dtypes=FLOATS)
def vmrgsort(
    p: Program,
    dst: Any,
    src_list: Any,
    element_count_list: Any,
    if_exhausted_suspension: Any,
    repeat_times: Any = 1,
    vms4_sr_scalar_array: Any = None,
) -> None:
    target = arguments.source(p, "dst", dst)
    lists = [
        arguments.like(p, "src_list", it, target, RECORD_BYTES)
        for it in arguments.items(p, "src_list", src_list, 2, 3, LISTS)
    ]
    lengths = lengths_of(p, "element_count_list", element_count_list, len(lists))
    times = arguments.repeats(p, repeat_times)
    width, total, unused = RECORD_BYTES // target.dtype.bytes, sum(lengths), LISTS - len(lists)
    refs = [it.ref(((times - 1) * total + length) * width) for it, length in zip(lists, lengths, strict=True)]
    sources = {f"src{at + 1}": ref for at, ref in enumerate(refs + refs[:1] * unused)}
    info = struct(
        "MrgSort4Info",
        elementLengths=ir.Local(U16.cpp, "lengths", (*lengths, *[0] * unused)),
        ifExhaustedSuspension=bool(if_exhausted_suspension),
        validBit=2 ** len(lists) - 1,
        repeatTimes=times,
    )
    p.instr(
        Pipe.V,
        "MrgSort",
        target.ref(times * total * width, ir.Mode.UPDATE),
        struct(f"MrgSortSrcList<{target.dtype.cpp}>", **sources),
        info,
    )
    if vms4_sr_scalar_array is not None:
        taken = [p.register("merged", U16) for _ in range(LISTS)]
        p.instr(Pipe.S, "GetMrgSortResult", *taken)
        report_taken(p, vms4_sr_scalar_array, taken)
