"""Enforces the dependences between the statements of one block, with flags and barriers.

Each pipe has a vector clock, which says what the pipe has already waited for. So nothing is ordered twice.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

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
    is_rare: bool = False
    """It is one branch that is seldom taken. The sync that only it needs goes inside it."""

    def by_pipe(self) -> dict[Pipe, list[Access]]:
        found: dict[Pipe, list[Access]] = defaultdict(list)
        for access in self.accesses:
            found[access.pipe].append(access)
        return found

    def enclose(self, first: ir.Block = (), last: ir.Block = ()) -> None:
        """Add statements at the start and at the end of a rare branch."""
        (branch,) = self.statements
        assert isinstance(branch, ir.If)
        self.statements = (replace(branch, body=(*first, *branch.body, *last)),)


def _needs_order(earlier: Access, later: Access) -> bool:
    if later.pipe in earlier.awaited_by:
        return False
    if earlier.pipe is not later.pipe:
        return not (earlier.has_unit_flags and later.has_unit_flags)
    if earlier.pipe is Pipe.S or (earlier.in_order and later.in_order):
        return False
    return not (earlier.needs_no_barrier or later.needs_no_barrier)


class PipeOrder:
    def __init__(self, segments: list[Segment], core: CoreKind, has_break: bool) -> None:
        """Enforces the loop-independent dependences. For a loop's body, call `order_iterations` next."""
        self.segments, self.core = segments, core
        self.before: list[list[ir.Stmt]] = [[] for _ in segments]
        self.after: list[list[ir.Stmt]] = [[] for _ in segments]
        self.clocks = {pipe: empty_clock() for pipe in Pipe}
        self.history: list[dict[Pipe, Clock]] = []
        """The clocks after each segment."""
        self._start_with_wait: set[tuple[int, Pipe, Pipe]] = set()
        self._end_with_wait: set[tuple[int, Pipe, Pipe]] = set()
        """Rare branches, each with the pipe that is waited for and the pipe that waits."""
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
        return access.with_waiters(waiters)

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
                (edge, target)
                for target in self.nodes[node]
                for source in self.pipes
                if (source is target) == is_barrier and (edge := self._open_edge(source, target, node, loop))
            ]
            # A wait of the scalar unit holds back every pipe, and a late flag often implies the others.
            for edge, target in sorted(needs, key=lambda need: (need[1] is not Pipe.S, -need[0].position)):
                is_known = self.clocks[target][edge.pipe] >= edge.position
                if is_known or (node, edge.pipe, target) in self._start_with_wait:
                    continue
                if self._is_only_for_branch(edge, target, node, loop):
                    # The branch may be skipped, so the clocks learn nothing.
                    self._start_with_wait.add((node, edge.pipe, target))
                    self.segments[node].enclose(first=self._wait(edge.pipe, target, node))
                elif self.graph.has_break or (edge.pipe, target) not in self.core.events:
                    self._order_in_place(edge.pipe, target, node)
                else:
                    channels.append(self._add_flag(edge, target, node, loop))
        return channels

    def _latest_edge(
        self, source: Pipe, target: Pipe, node: int, loop: LoopCarried | None
    ) -> Dependence | None:
        edges = list(self.graph.edges(source, node, self.nodes[node][target], self.clocks[target], loop))
        return edges[-1] if edges else None

    def _open_edge(
        self, source: Pipe, target: Pipe, node: int, loop: LoopCarried | None
    ) -> Dependence | None:
        """The edge that is left to enforce, once the rare branches among its sources end with a wait."""
        while (edge := self._latest_edge(source, target, node, loop)) and self._may_enclose(edge.node, edge):
            if (edge.node, source, target) in self._end_with_wait:
                break
            self._end_with_wait.add((edge.node, source, target))
            branch = self.segments[edge.node]
            branch.enclose(last=self._wait(source, target, edge.node))
            branch.accesses = [a.with_waiters({target}) if a.pipe is source else a for a in branch.accesses]
            self.graph.note_waiter(source, edge.node, target)
        return edge

    def _may_enclose(self, node: int, edge: Dependence) -> bool:
        """An edge over several iterations keeps its flags, since a wait in place would undo the stages."""
        return self.segments[node].is_rare and edge.distance <= 1

    def _is_only_for_branch(
        self, edge: Dependence, target: Pipe, node: int, loop: LoopCarried | None
    ) -> bool:
        """Whether the node is a rare branch, and the target's next work would not wait for as much anyway."""
        if not self._may_enclose(node, edge):
            return False
        later = range(node + 1, min(node + _MAX_LOOK_BACK, len(self.nodes)))
        follower = next((n for n in later if target in self.nodes[n] and not self.segments[n].is_rare), None)
        shared = None if follower is None else self._latest_edge(edge.pipe, target, follower, loop)
        return shared is None or shared.position < edge.position or shared.position >= node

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
        self.before[node] += self._wait(source, target, node)
        if source is not target and (source, target) not in self.core.events:
            self._learn(Pipe.S, dict.fromkeys(Pipe, node - 1))
        self._learn(target, {**self.clocks[source], source: node - 1})

    def _wait(self, source: Pipe, target: Pipe, node: int) -> ir.Block:
        """What makes the target wait for all that the source has been given so far."""
        span = self.segments[node].statements[0].span
        if source is target:
            return () if source is Pipe.S else (ir.Barrier(source, span=span),)
        if (source, target) in self.core.events:
            return (ir.Fence(source, target, span=span),)
        return (ir.Barrier(None, span=span),)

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
