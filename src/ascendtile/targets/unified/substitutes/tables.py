"""Gathers by a pattern that repeats, such as those that interleave words or spread values over blocks."""

from collections.abc import Callable, Sequence

from ascendtile import ir
from ascendtile.hardware import Pipe
from ascendtile.hardware.dtypes import I32, U32
from ascendtile.hardware.units import LANES
from ascendtile.passes.emitter import Emitter

from ...basic.instructions import lane_bits
from ...basic.vector.repeats import repeat_params
from ...basic.vector.strided import gather_from
from ...basic.vector.views import View, line


def offsets(b: Emitter, groups: int, step: int, pattern: Sequence[int]) -> View:
    """Each group holds `pattern`, plus `step` for each group before it. A repeat must hold whole groups."""
    width = len(pattern)
    table = line(b, ir.round_up(groups * width, LANES), I32, "offsets")
    seed = table.part(cols=LANES)

    def add(value: int, is_chosen: Callable[[int], object]) -> None:
        lanes = lane_bits(sum(1 << lane for lane in range(LANES) if is_chosen(lane)))
        params = repeat_params([(1, 8)] * 2)
        b.instr(Pipe.V, "Adds", seed.ref(ir.Mode.UPDATE), seed.ref(), ir.cast(value, I32), lanes, 1, *params)

    b.instr(Pipe.V, "Duplicate", seed.ref(ir.Mode.WRITE), ir.cast(0, I32), LANES)
    for value in sorted(set(pattern) - {0}):
        add(value, lambda lane, value=value: pattern[lane % width] == value)  # type: ignore[misc]
    for bit in range((LANES // width - 1).bit_length()):
        add(step << bit, lambda lane, bit=bit: lane // width >> bit & 1)  # type: ignore[misc]
    done = LANES
    while done < table.cols:
        part = table.part(col=done, cols=min(table.cols - done, done))
        source, distance = table.part(cols=part.cols).ref(), ir.cast(done // width * step, I32)
        b.instr(Pipe.V, "Adds", part.ref(ir.Mode.WRITE), source, distance, part.cols)
        done *= 2
    return table


def gather(b: Emitter, dst: View, src: View, table: View) -> None:
    """Fill an aligned row from a row that may start anywhere."""
    source, base = gather_from(src, src.cols)
    places = table.part(cols=dst.cols).viewed_as(U32).ref()
    with b.when(dst.cols > 0):
        b.instr(Pipe.V, "Gather", dst.ref(ir.Mode.WRITE), source, places, base, dst.cols)
