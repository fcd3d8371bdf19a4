"""The places to which one buffer can move by itself, in space that others use only at other times."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from ascendtile import ir
from ascendtile.analysis.liveness import LiveRange, LiveRanges
from ascendtile.hardware import Memory, Pipe
from ascendtile.passes.options import Options


class Lifetimes:
    def __init__(self, body: ir.Block, options: Options) -> None:
        self.options, self._liveness = options, LiveRanges(body)
        self._loops = [extent for stmt, extent in self._liveness.extents.items() if isinstance(stmt, ir.For)]
        pipes = _pipes_of(body)
        self._copied = {buffer for buffer, used in pipes.items() if used - {Pipe.V, Pipe.S}}
        self.vector_only = {
            buffer: live
            for buffer, live in self._liveness.ranges.items()
            if isinstance(buffer, ir.Buffer) and buffer.address is None and pipes[buffer] == {Pipe.V}
        }
        """The buffers that only the vector pipe uses. To hand their space to each other takes no flag."""

    def places_for(self, buffer: ir.Buffer, addresses: Mapping[ir.Buffer, int]) -> Iterator[int]:
        """Addresses in each phase at the ends of each gap, and at the ends of the banks within it."""
        arch = self.options.chip.arch
        for start, end in self._gaps(buffer, addresses):
            step, banks = (
                arch.bank_period // 2,
                range(ir.round_up(start, arch.bank_span), end, arch.bank_span),
            )
            lows = (ir.round_up(it, step) + by for it in (start, *banks) for by in (0, step))
            highs = ((it - buffer.bytes) // step * step - by for it in (*banks, end) for by in (0, step))
            yield from (at for at in dict.fromkeys((*lows, *highs)) if start <= at <= end - buffer.bytes)

    def with_added(
        self, buffers: Iterable[ir.Buffer], addresses: Mapping[ir.Buffer, int]
    ) -> dict[ir.Buffer, int] | None:
        """Each takes space of its own if there is any. It is None if one has no room at all."""
        found = dict(addresses)
        for buffer in sorted(
            buffers, key=lambda it: self._liveness.ranges[it].first - self._liveness.ranges[it].last
        ):
            gaps = chain(self._gaps(buffer, found, is_alone=True), self._gaps(buffer, found))
            if (gap := next(gaps, None)) is None:
                return None
            found[buffer] = gap[0]
        return found

    def _gaps(
        self, buffer: ir.Buffer, addresses: Mapping[ir.Buffer, int], is_alone: bool = False
    ) -> Iterator[tuple[int, int]]:
        others = ((it, at) for it, at in addresses.items() if it is not buffer and it.memory is Memory.UB)
        taken = sorted((at, at + it.bytes) for it, at in others if is_alone or self._may_clash(it, buffer))
        start = 0
        for end, after in [*taken, (self.options.chip.usable(Memory.UB),) * 2]:
            if end - start >= buffer.bytes:
                yield start, end
            start = max(start, after)

    def _may_clash(self, one: ir.Buffer, other: ir.Buffer) -> bool:
        if one.address is not None or not self.options.reuse_memory:
            return True
        ranges = self._liveness.ranges
        if one in self.vector_only and other in self.vector_only:
            return ranges[one].overlaps(ranges[other])
        return self._held(one).overlaps(self._held(other))

    def _held(self, buffer: ir.Buffer) -> LiveRange:
        """A copy runs ahead of the vector pipe, so its space is shared only outside its loop."""
        live = self._liveness.ranges[buffer]
        return self._loop_around(live) if buffer in self._copied else live

    def _loop_around(self, live: LiveRange) -> LiveRange:
        around = (it for it in self._loops if it.first <= live.first and live.last <= it.last)
        return max(around, default=live)


def _pipes_of(body: ir.Block) -> dict[ir.Buffer, set[Pipe]]:
    found: dict[ir.Buffer, set[Pipe]] = defaultdict(set)
    for stmt in ir.statements(body):
        pipe = stmt.pipe if isinstance(stmt, ir.Instr) else Pipe.S
        for node in ir.walk(stmt, skip_blocks=True):
            if isinstance(node, ir.Load | ir.Store | ir.Ref):
                found[node.buffer.root].add(pipe if isinstance(node, ir.Ref) else Pipe.S)
    return found
