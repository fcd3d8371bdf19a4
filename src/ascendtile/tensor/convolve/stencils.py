"""Stencils on the vector cores. A tile's pixels are read once, and each tap is a few long instructions."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.hardware import Chip, Memory
from ascendtile.hardware.dtypes import F32
from ascendtile.hardware.units import LANES
from ascendtile.ops import elementwise, fills

from ..copy_costs import Runs, cycles_of
from ..launches import KernelWriter, Scheduled, blocks_for, busy_cores, share_of
from ..nests import Term
from ..sizes import length_of, typical, volume
from .boxes import TRANSPOSED, Box, Side, assign, load, new_tile, places, transposed, with_shape
from .endings import Ended, Ending, Endings
from .kinds import Stencil
from .lanes import Operand, Tile, halo
from .views import is_batch, length

# A tile's size is only estimated, so smaller ones stand by.
_SHARES_OF_UB = (0.95, 0.7, 0.45, 0.2)
_MOST_LANES = 512
_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024)
_STAGING_CALLS = 6


class StencilKernels(Ended):
    def __call__(self, chip: Chip) -> Iterator[Scheduled]:
        stencil = self.tensor.formula
        assert isinstance(stencil, Stencil)
        plans = list(_plans(stencil, self.endings, chip))
        least = min(it.bytes for it in plans)
        for share in _SHARES_OF_UB:
            room = max(share * chip.capacity(Memory.UB), least)
            cores, plan = min(
                (it.fastest(chip) for it in plans if it.bytes <= room), key=lambda it: it.cycles
            )[1:]
            writer = KernelWriter(
                self.reads, self.writes, blocks_for(busy_cores(math.prod(plan.counts), cores))
            )
            writer.b.span = self.tensor.span
            plan.write(writer, cores)
            yield Scheduled(writer.finish())


def _even_lengths(size: int, least: int = 1) -> list[int]:
    return sorted({-(-size // -(-size // it)) for it in _COUNTS if it >= least} | {min(size, _COUNTS[-1])})


def _plans(stencil: Stencil, endings: Endings, chip: Chip) -> Iterator["_Plan"]:
    channels = int(ir.round_up(length(stencil.lanes), TRANSPOSED))
    widths = {min(it, channels) for it in (16, 32, 64, 128, 256, _MOST_LANES)}
    moving = [it for it in stencil.views.values() if any(w.position in it.axes for w in stencil.windows)]
    further = max(halo(it.sweep(stencil.cols)) for it in moving)
    smallest = None
    for lanes in sorted(widths):
        for cols in _even_lengths(stencil.cols.positions, 4):
            for rows in _even_lengths(stencil.rows.positions):
                plan = _Plan(stencil, endings, Tile(rows, cols, lanes, cols + further))
                if smallest and plan.bytes > chip.capacity(Memory.UB):
                    break
                smallest = smallest or plan
                yield plan


class _Timed(NamedTuple):
    cycles: float
    cores: int
    plan: "_Plan"


class _Plan:
    def __init__(self, stencil: Stencil, endings: Endings, tile: Tile) -> None:
        self.stencil, self.tile, self.apart = stencil, tile, endings.apart
        self.ending = (tile.cols == stencil.cols.positions and endings.joined) or endings.apart
        self.operands = {
            var: Operand(it, stencil.windows, stencil.lanes, tile) for var, it in stencil.views.items()
        }
        self.channels = min(tile.lanes, length(stencil.lanes))
        sizes = length(stencil.lanes), stencil.rows.positions, stencil.cols.positions
        self.steps = tile.lanes, tile.rows, tile.cols
        self.counts = [
            *map(length_of, stencil.outer),
            *(-(-it // by) for it, by in zip(sizes, self.steps, strict=True)),
        ]
        changing = {*stencil.outer, *stencil.steps, *([stencil.lanes] if self.counts[-3] > 1 else [])}
        self.steady = {
            var: it
            for var, it in self.operands.items()
            if not it.is_moving and changing.isdisjoint(it.view.axes)
        }
        """The operands that all tiles share, such as weights, are staged only once."""
        self.changing = {var: it for var, it in self.operands.items() if var not in self.steady}
        self.is_turned = self.ending.is_turned
        self.bytes = self._bytes()

    def _accesses(self, ending: Ending) -> list[Any]:
        """Those of the ending that have an element for each of the tile's."""
        nest, sums = ending.nest, ending.nest.values[ending.sums]
        return [it for it in nest.accesses() if it is not sums and nest.axes_of(it.offset) == set(nest.axes)]

    def _bytes(self) -> int:
        """A load is used up early, so it needs one stage. Other buffers are live for a step or two."""
        tile, staged, staging, kept = self.tile, 0, 0, 0
        for var, it in self.operands.items():
            raw, laid = math.prod(it.box.shape), math.prod(it.laid_shape)
            wide = math.prod(it.sorted_shape) * (1 if it.is_moving else tile.width // tile.lanes)
            if var in self.steady:
                staged += 4 * wide
                continue
            staged += raw * it.item
            staging = max(staging, kept + it.item * (laid + max(raw, wide)), kept + (4 + it.item) * wide)
            kept += 4 * wide
        totals = 4 * tile.rows * tile.pitch * tile.lanes
        results = tile.rows * int(ir.round_up(tile.cols, 8 if self.is_turned else 1)) * tile.lanes
        staged += 2 * results * sum(it.tensor.dtype.bytes for it in self._accesses(self.ending))
        temporaries = 0 if self._factors() else min(_operations(self.stencil.term), 3)
        phases = staging + totals * bool(self.stencil.steps), kept + totals * (1 + temporaries), 12 * results
        return int(staged + max(phases))

    def fastest(self, chip: Chip) -> _Timed:
        """Each core shortens the work, and lengthens the launch."""
        costs, per_ns, tiles = chip.costs, chip.megahertz / 1000, typical(math.prod(self.counts))
        copies = [
            [time * volume(self.stencil.steps) for time in cycles_of(it.box.runs, False, costs, per_ns)]
            for it in self.changing.values()
        ]
        loading, hbm, l2 = map(sum, zip(*copies, strict=True))
        storing, _, stored = cycles_of(self._stored_runs(), True, costs, per_ns)
        vector, starting = self._vector_cycles(chip), (costs.retire_ns + costs.cold_retire_ns) * per_ns

        def timed(cores: int) -> _Timed:
            times = loading, vector, storing, hbm * cores, (l2 + stored) * cores
            each = sum(it**4 for it in times) ** 0.25
            ends = max(loading, hbm * cores) + vector + storing
            return _Timed(cores * starting + (-(-tiles // cores) - 1) * each + ends, cores, self)

        most = chip.vector_units
        choices = [most] if any(map(is_batch, self.stencil.outer)) else range(most, 0, -4)
        return min(map(timed, choices), key=lambda it: it.cycles)

    def _stored_runs(self) -> Runs:
        ending, stencil = self.apart, self.stencil
        sizes = length(stencil.lanes), stencil.rows.positions, stencil.cols.positions
        pitches = (abs(ending.stride(it)) for it in (ending.channel, *ending.pixels))
        sides = list(map(Side, self.steps, sizes, pitches))
        return Box(sides, ending.nest.writes[0].tensor.dtype.bytes, has_gaps=False).runs

    def _vector_cycles(self, chip: Chip) -> float:
        tile, call = self.tile, chip.costs.issue_cycles + chip.costs.vector_depth_cycles
        passes = (
            math.prod(it.laid_shape) * (it.item + (max(it.strides) > 1)) for it in self.changing.values()
        )
        staging = sum(passes) / LANES + len(self.changing) * _STAGING_CALLS * call
        operations = 1 if self._factors() else _operations(self.stencil.term) + 1
        repeats = tile.height * -(-tile.width // LANES) * (2 if self._factors() else 1.5)
        taps = self.stencil.taps * operations * (repeats + call)
        after = 4 + sum(
            _operations(it.value) for it in self.ending.nest.values.values() if isinstance(it, Term)
        )
        ending = after * (tile.rows * tile.cols * tile.lanes / LANES + call)
        return float(volume(self.stencil.steps) * (staging + taps) + ending)

    def _factors(self) -> list[ir.Var]:
        """The pixels and the weights, if the stencil sums their products."""
        match self.stencil.op, self.stencil.term:
            case "+", ir.Binary("*", ir.Var() as left, ir.Var() as right) if left.dtype is F32:
                return sorted((left, right), key=lambda it: not self.operands[it].is_moving)
        return []

    def write(self, writer: KernelWriter, cores: int) -> None:
        """Each core takes a run of tiles, so that it touches few pages."""
        b, stencil, tiles = writer.b, self.stencil, math.prod(self.counts)
        first, count = share_of(tiles, cores, b.let("core", writer.core))
        first = b.let("first", first)
        steady = {var: it.stage(b, writer.params[it.view.tensor], {}) for var, it in self.steady.items()}
        with b.loop(count, "tile") as step:
            *outer, lane, row, col = places(b, b.let("tile", first + step), self.counts)
            starts = [b.let("start", it * by) for it, by in zip((lane, row, col), self.steps, strict=True)]
            axes = *stencil.outer, stencil.lanes, stencil.rows.position, stencil.cols.position
            at = dict(zip(axes, (*outer, *starts), strict=True))
            at.pop(None, None)
            self._finish(writer, self._reduced(writer, at, steady), at, starts)

    def _reduced(
        self, writer: KernelWriter, at: dict[Any, Any], steady: dict[ir.Var, ir.Buffer]
    ) -> ir.Buffer:
        b, stencil, tile = writer.b, self.stencil, self.tile
        height = -(-tile.rows * tile.pitch * tile.lanes // tile.width)
        totals = new_tile(b, "totals", (height, tile.width), stencil.term.dtype)
        start = fills.fill(totals.whole(), ir.identity(stencil.op, totals.dtype))
        with ExitStack() as loops:
            b.add(*[start] * bool(stencil.steps))
            at = at | {axis: loops.enter_context(b.loop(length(axis), "step")) for axis in stencil.steps}
            staged = steady | {
                var: it.stage(b, writer.params[it.view.tensor], at) for var, it in self.changing.items()
            }
            b.add(*[start] * (not stencil.steps))
            taps = [loops.enter_context(b.loop(it.taps, "tap")) for it in stencil.windows]
            starts = {var: b.let("tap", it.start(taps)) for var, it in self.operands.items()}
            at |= {it.tap: tap for it, tap in zip(stencil.windows, taps, strict=True) if it.tap is not None}
            self._take_tap(b, totals, staged, starts, at)
        return totals

    def _take_tap(
        self,
        b: ir.Builder,
        totals: ir.Buffer,
        staged: Mapping[ir.Var, ir.Buffer],
        starts: Mapping[ir.Var, Any],
        at: Mapping[ir.Var, Any],
    ) -> None:
        height, width = self.tile.height, self.tile.width

        def operand(var: ir.Var) -> Any:
            if self.operands[var].is_moving:
                return ir.Region(staged[var], (starts[var],), (height * width,))
            return ir.Broadcast(ir.Region(staged[var], (starts[var], 0), (1, width)), per_row=False)

        def element(i: Any, j: Any) -> Any:
            values = {
                var: load(
                    staged[var], *((starts[var] + i * width + j,) if it.is_moving else (starts[var], j))
                )
                for var, it in self.operands.items()
            }
            term = ir.substitute(self.stencil.term, {**at, **values})
            return (i, j), ir.binary(self.stencil.op, load(totals, i, j), term)

        if factors := self._factors():
            b.add(elementwise.mul_add_dst(ir.Region(totals, (0, 0), (height, width)), *map(operand, factors)))
        else:
            assign(b, totals, (height, width), element)

    def _finish(
        self, writer: KernelWriter, totals: ir.Buffer, at: Mapping[Any, Any], starts: Sequence[Any]
    ) -> None:
        (rows, cols, lanes, _), ending, (lane, row, col) = self.tile, self.ending, starts
        is_joined = len(ending.pixels) == 1
        firsts, sizes = ([row * cols], [rows * cols]) if is_joined else ([row, col], [rows, cols])
        ending.write(
            writer, self._result(writer.b, totals, is_joined), ending.starts(at, firsts, lane), sizes, lanes
        )

    def _result(self, b: ir.Builder, totals: ir.Buffer, is_joined: bool) -> ir.Buffer:
        """The totals without the pixels between their rows, and with the axes in the result's order."""
        (rows, cols, lanes, pitch), flat = self.tile, with_shape(totals)
        unit = TRANSPOSED if self.is_turned else 1
        width = cols if is_joined else int(ir.round_up(cols, unit))
        pixels = int(ir.round_up(rows * width, unit))
        shape = (pixels,) if is_joined else (rows, width)
        packed = new_tile(b, "totals", (pixels * lanes,), totals.dtype)
        # The whole buffer is written, or it would seem to carry values from one tile to the next.
        b.add(*[fills.clear(packed.whole())] * (pixels > rows * cols))
        source, target = (with_shape(it, rows, by * lanes) for it, by in ((flat, pitch), (packed, width)))
        assign(b, target, (rows, cols * lanes), lambda i, j: ((i, j), load(source, i, j)))
        if not self.is_turned:
            return with_shape(packed, *shape, lanes)
        return with_shape(transposed(b, with_shape(packed, pixels, lanes)), lanes, *shape)


def _operations(value: ir.Expr) -> int:
    return sum(not isinstance(it, ir.Var | ir.Const) for it in ir.walk(value))
