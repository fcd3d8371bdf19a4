"""Gives a buffer that passes between pipes a slot for each trip in flight.

    for k in range(n):              for k in range(n):
        load(x); exp(y, x)     ->       load(x[k % 2]); exp(y, x[k % 2])

The scalar unit issues ahead of the pipes, so nothing need be reordered: once a trip's load no longer waits
for the trip before, it overlaps with it.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ascendtile import ir
from ascendtile.analysis.regions import MAX_PERIOD
from ascendtile.hardware import Pipe

from ..context import Context
from ..options import PassConfigKey
from ..plan_memory import Life, lifetimes, place
from .slots import SlotShifter, widened

_NAME = "multi_buffer"
# A pair of pipes has five ids to share among the slots of all its buffers.
_MAX_SLOTS = min(4, MAX_PERIOD)


@dataclass(slots=True)
class _Candidate:
    buffer: ir.Buffer
    loops: list[ir.For]
    depth: int
    is_loaded: bool

    @property
    def slots(self) -> int:
        asked = max(loop.stages for loop in self.loops)
        trips = max(ir.bounds(loop.extent)[1] for loop in self.loops)
        return int(min(max(asked, 2), _MAX_SLOTS, trips))


def multi_buffer(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    options = context.options
    if not options.auto_sync:
        return kernel
    unasked = context.wants(PassConfigKey.MULTI_BUFFER)
    candidates = [c for c in _candidates(kernel) if unasked or any(loop.stages > 1 for loop in c.loops)]
    if not candidates:
        return kernel
    lives, extents = lifetimes(kernel), _extents(kernel)
    chosen: dict[ir.Buffer, tuple[_Candidate, int]] = {}
    # Inner loops run most often, and a load is the slowest thing to wait for.
    for candidate in sorted(candidates, key=lambda c: (-c.depth, not c.is_loaded, c.buffer.serial)):
        buffer, span = candidate.buffer, candidate.loops[0].span
        slots = _fit(candidate, lives, extents, context)
        if slots > 1:
            chosen[buffer] = candidate, slots
            context.remark(_NAME, span, f"{buffer.name} has {slots} slots in {buffer.memory}")
        elif not buffer.scratch:
            context.remark(
                _NAME, span, f"{buffer.name} keeps one slot, as {buffer.memory} has no room for more"
            )
    return kernel.with_body(_Rotator(chosen)(kernel.body)) if chosen else kernel


def _candidates(kernel: ir.Kernel) -> list[_Candidate]:
    found: dict[ir.Buffer, _Candidate] = {}

    def visit(block: ir.Block, depth: int) -> tuple[dict[ir.Buffer, set[Pipe]], set[ir.Buffer]]:
        """The pipes that touch each buffer, and the buffers that an inner loop has claimed."""
        pipes: dict[ir.Buffer, set[Pipe]] = defaultdict(set)
        claimed: set[ir.Buffer] = set()
        for stmt in block:
            for buffer, pipe in _touches(stmt):
                pipes[buffer].add(pipe)
            for inner in ir.blocks_of(stmt):
                inner_pipes, inner_claimed = visit(inner, depth + isinstance(stmt, ir.For))
                if isinstance(stmt, ir.For):
                    for buffer in set(stmt.private) - inner_claimed:
                        if _gains(buffer, inner_pipes[buffer]):
                            blank = _Candidate(buffer, [], depth, bool(inner_pipes[buffer] & _LOADERS))
                            found.setdefault(buffer, blank).loops.append(stmt)
                            inner_claimed.add(buffer)
                claimed |= inner_claimed
                for buffer, used in inner_pipes.items():
                    pipes[buffer] |= used
        return pipes, claimed

    visit(kernel.body, 0)
    return [candidate for candidate in found.values() if candidate.slots > 1]


_LOADERS = {Pipe.MTE1, Pipe.MTE2}


def _gains(buffer: ir.Buffer, pipes: set[Pipe]) -> bool:
    return buffer.address is None and len(pipes - {Pipe.S}) > 1


def _touches(stmt: ir.Stmt) -> Iterator[tuple[ir.Buffer, Pipe]]:
    if isinstance(stmt, ir.Instr):
        yield from ((ref.buffer.root, stmt.pipe) for ref in ir.find(stmt, ir.Ref))


def _extents(kernel: ir.Kernel) -> dict[ir.Stmt, tuple[int, int]]:
    """The first and last position of each loop, as lifetimes count them."""
    flat = enumerate(ir.statements(kernel.body), 1)
    return {s: (at, at + sum(1 for _ in ir.statements(s.body))) for at, s in flat if isinstance(s, ir.For)}


def _fit(
    candidate: _Candidate,
    lives: dict[ir.Buffer, Life],
    extents: dict[ir.Stmt, tuple[int, int]],
    context: Context,
) -> int:
    """The most slots that there is room for, which are then entered in `lives`."""
    buffer, old = candidate.buffer, lives[candidate.buffer]
    # Its slots are in use all through the loop, or else sharing them would undo the gain.
    first = min(old.first, *(extents[loop][0] for loop in candidate.loops))
    last = max(old.last, *(extents[loop][1] for loop in candidate.loops))
    for slots in range(candidate.slots, 1, -1):
        lives[buffer] = replace(old, first=first, last=last, bytes=old.bytes * slots)
        if place([life for life in lives.values() if life.buffer.memory is buffer.memory], context.options):
            return slots
    lives[buffer] = old
    return 1


class _Rotator(SlotShifter):
    def __init__(self, chosen: dict[ir.Buffer, tuple[_Candidate, int]]) -> None:
        super().__init__({buffer: widened(buffer, slots) for buffer, (_, slots) in chosen.items()})
        self.chosen = chosen

    def enter(self, node: ir.Node) -> Any:
        if not isinstance(node, ir.For):
            return None
        mine = {self.buffers[b]: (b, slots) for b, (c, slots) in self.chosen.items() if node in c.loops}
        extent = self(node.extent)
        var = node.var if extent is node.extent else ir.counter(node.var.name, extent)
        self.values.update({} if var is node.var else {node.var: var})
        self.shifts.update({wide: var % slots * b.bytes for wide, (b, slots) in mine.items()})
        body = self(node.body)
        for wide in mine:
            del self.shifts[wide]
        private = tuple(buffer for buffer in self(node.private) if buffer not in mine)
        return replace(node, extent=ir.plain(extent), var=var, body=body, private=private)
