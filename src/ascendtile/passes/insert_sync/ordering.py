"""Enforces the dependences between the statements of one block, with flags and barriers.

Each pipe has a vector clock, which says what the pipe has already waited for. So nothing is ordered twice.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from ascendtile import ir
from ascendtile.analysis.dependence import (
    Access,
    Clock,
    Dependence,
    DependenceGraph,
    LoopCarried,
    empty_clock,
    shifted,
)
from ascendtile.hardware import Pipe
from ascendtile.hardware.arch import CoreKind

from .channels import Channel, Signal

# Further back than this, a dependence is assumed, so that the time stays linear in a block's length.
_MAX_LOOK_BACK = 256


@dataclass(slots=True)
class Segment:
    """Statements that are synchronised inside, and are one node of the dependence graph around them."""

    statements: ir.Block
    accesses: list[Access]
    open_channels: list[Channel] = field(default_factory=list)
    """Loop-carried flags that must still be set before the outermost loop, and waited for after it."""

    def by_pipe(self) -> dict[Pipe, list[Access]]:
        found: dict[Pipe, list[Access]] = defaultdict(list)
        for access in self.accesses:
            found[access.pipe].append(access)
        return found


def _needs_order(earlier: Access, later: Access) -> bool:
    if later.pipe in earlier.awaited_by:
        return False
    if earlier.pipe is not later.pipe:
        return not (earlier.has_unit_flags and later.has_unit_flags)
    if earlier.pipe is Pipe.S or (earlier.in_order and later.in_order):
        return False
    # An access with no box, such as that of a hand-written cross flag, asks for no barrier on its own pipe.
    return bool(earlier.box and later.box)


class PipeOrder:
    def __init__(self, segments: list[Segment], core: CoreKind, has_break: bool) -> None:
        """Enforces the loop-independent dependences. For a loop's body, call `order_iterations` next."""
        self.segments, self.core = segments, core
        self.before: list[list[ir.Stmt]] = [[] for _ in segments]
        self.after: list[list[ir.Stmt]] = [[] for _ in segments]
        self.clocks = {pipe: empty_clock() for pipe in Pipe}
        self.history: list[dict[Pipe, Clock]] = []
        """The clocks after each segment."""
        self._build_graph(has_break)
        for node in range(len(segments)):
            self._enforce_edges(node, None)
            self._learn_from_barrier(node)
            self.history.append(dict(self.clocks))

    def order_iterations(self, loop: LoopCarried) -> list[Channel]:
        """Enforce the loop-carried dependences. The caller must open and close the channels it gets."""
        self._build_graph(self.graph.has_break)
        self.clocks = {pipe: shifted(clock, self.graph.size) for pipe, clock in self.clocks.items()}
        channels = []
        for node, within_iteration in enumerate(self.history):
            for pipe, clock in within_iteration.items():
                self._learn(pipe, clock)
            channels += self._enforce_edges(node, loop)
        return channels

    def as_segment(self, local: set[ir.Var]) -> Segment:
        """The block as seen from outside, where the `local` variables may have any value."""
        parts = zip(self.before, self.segments, self.after, strict=True)
        stmts = tuple(stmt for before, it, after in parts for stmt in (*before, *it.statements, *after))
        accesses = dict.fromkeys(
            self._with_waiters(access, node).over(local)
            for node, segment in enumerate(self.segments)
            for access in segment.accesses
        )
        return Segment(
            stmts, list(accesses), [channel for it in self.segments for channel in it.open_channels]
        )

    def _with_waiters(self, access: Access, node: int) -> Access:
        """Note which pipes have waited for the access by the end of this block."""
        # A break may leave before the waits.
        if self.graph.has_break:
            return access
        waiters = {pipe for pipe, clock in self.history[-1].items() if access.is_complete(node, clock)}
        return access._replace(awaited_by=access.awaited_by | waiters)

    def _build_graph(self, has_break: bool) -> None:
        self.nodes = [segment.by_pipe() for segment in self.segments]
        self.pipes = dict.fromkeys(pipe for node in self.nodes for pipe in node)
        self.graph = DependenceGraph(has_break, _needs_order, _MAX_LOOK_BACK)
        for node in self.nodes:
            self.graph.add_node(node.items())

    def _enforce_edges(self, node: int, loop: LoopCarried | None) -> list[Channel]:
        channels = []
        # Flags come before barriers, since they often make a barrier needless.
        for is_barrier in (False, True):
            needs = [
                (edges[-1], target)
                for target, sinks in self.nodes[node].items()
                for source in self.pipes
                if (source is target) == is_barrier
                and (edges := list(self.graph.edges(source, node, sinks, self.clocks[target], loop)))
            ]
            # A wait of the scalar unit holds back every pipe, and a late flag often implies the others.
            for edge, target in sorted(needs, key=lambda need: (need[1] is not Pipe.S, -need[0].position)):
                if self.clocks[target][edge.pipe] >= edge.position:
                    continue
                if self.graph.has_break or (edge.pipe, target) not in self.core.events:
                    self._order_in_place(edge.pipe, target, node)
                else:
                    channels.append(self._add_flag(edge, target, node, loop))
        return channels

    def _add_flag(self, edge: Dependence, target: Pipe, node: int, loop: LoopCarried | None) -> Channel:
        source = edge.pipe
        channel, setter, turn = Channel(source, target), edge.node, 0
        if loop:
            distance = max(d for d in range(1, edge.distance + 1) if loop.period % d == 0)
            # An id's wait must be issued before the id is set again.
            channel, setter = Channel(source, target, distance), max(edge.node, node)
            turn = 0 if loop.counter is None else loop.counter % distance
        set_span, wait_span = (
            self.segments[setter].statements[-1].span,
            self.segments[node].statements[0].span,
        )
        self.after[setter].append(Signal(channel, wait=False, turn=turn, span=set_span))
        self.before[node].append(Signal(channel, wait=True, turn=turn, span=wait_span))
        at_set = {**self.history[setter][source], source: setter}
        self._learn(target, shifted(at_set, channel.distance * self.graph.size))
        return channel

    def _order_in_place(self, source: Pipe, target: Pipe, node: int) -> None:
        """Just before the node, wait for all the source's earlier work, in any iteration."""
        span = self.segments[node].statements[0].span
        if source is target:
            if source is not Pipe.S:
                self.before[node].append(ir.Barrier(source, span=span))
        elif (source, target) in self.core.events:
            self.before[node].append(ir.Fence(source, target, span=span))
        else:
            self.before[node].append(ir.Barrier(None, span=span))
            self._learn(Pipe.S, dict.fromkeys(Pipe, node - 1))
        self._learn(target, {**self.clocks[source], source: node - 1})

    def _learn(self, pipe: Pipe, clock: Clock) -> None:
        # Nothing is issued while the scalar unit waits, so every pipe learns what it does.
        for learner in Pipe if pipe is Pipe.S else (pipe,):
            old = self.clocks[learner]
            if news := {other: position for other, position in clock.items() if position > old[other]}:
                self.clocks[learner] = old | news

    def _learn_from_barrier(self, node: int) -> None:
        """If the node is itself a barrier, advance the clocks past it."""
        match self.segments[node].statements:
            case (ir.Barrier(pipe=None) | ir.SyncAll(),):
                self._learn(Pipe.S, dict.fromkeys(Pipe, node))
            case (ir.Barrier(pipe=Pipe() as pipe),):
                self._learn(pipe, {pipe: node})
