"""Enforces the dependences between the two cores' uses of one tensor, with cross flags."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from ascendtile import ir
from ascendtile.analysis.dependence import Access, DependenceGraph, LoopCarried, empty_clock, shifted
from ascendtile.hardware import SEPARATE_CORES, Core, Pipe

from ..assign_cores import other_core
from .flags import CrossFlags
from .sites import JointOrder, JointStep, Site

# A flag's counter can overflow, so a core that nothing else holds back may be only so many iterations ahead.
_MAX_AHEAD = 8


@dataclass(slots=True)
class _Outcome:
    """What the flags inside a block or a statement mean for the block around it."""

    pending: set[tuple[Core, Pipe]]
    """The pipes whose work the other core has not waited for by the end."""
    unthrottled: set[Core]
    """The cores that set flags inside, while no wait there is sure to hold them back."""


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What a block takes from the kernel, and from the loops and branches around it."""

    flags: CrossFlags
    joint_order: JointOrder
    params: Collection[object]
    counters: Mapping[ir.Var, ir.Int] = field(default_factory=dict)
    """For the counter of each matched loop of the vector cores, the counter of the cube core's loop."""
    runs: float = 1
    """At most how often the block runs."""
    has_break: bool = False
    is_shared: bool = True
    """Both cores run the same block of the text, rather than two matched blocks."""


class CoreOrder:
    """Orders one block that both cores run, or two matched blocks."""

    def __init__(self, cube: list[Site], vector: list[Site], around: Surroundings) -> None:
        """Enforces the loop-independent dependences, and all those inside nested blocks."""
        self.around, self.flags = around, around.flags
        self.steps: list[JointStep] = []
        self.pending: list[dict[Core, list[Access]]] = []
        """For each step, the accesses that the other core does not wait for inside that step."""
        self.graph = DependenceGraph(around.has_break)
        self.clocks = {core: empty_clock() for core in SEPARATE_CORES}
        """For each core, how much of its work the other core has waited for."""
        self.may_signal: set[Core] = set()
        self.always_signal: set[Core] = set()
        """The cores that set a flag in every run of the block, and not only in a branch or loop in it."""
        for step in around.joint_order.steps(cube, vector, around.counters):
            self._wait_for_earlier(step)
            self._add_step(step)

    def _wait_for_earlier(self, step: JointStep) -> None:
        for target, site in step.items():
            source = other_core(target)
            for edge in self.graph.edges(source, len(self.steps), site.accesses, self.clocks[source]):
                flag_id = self._signal(source, edge.pipe, edge.node)
                # A break could leave between the set and a later wait, so the wait moves up.
                may_leave = (
                    self.graph.has_break and site.breaks_before > self.steps[edge.node][source].breaks_before
                )
                earliest = self._earliest_wait(source, edge.node) if may_leave else None
                if earliest and self.around.is_shared and earliest.position < site.position:
                    self.flags.wait_after(source, flag_id, earliest.stmt)
                else:
                    self.flags.wait_before(source, flag_id, site.stmt)

    def _add_step(self, step: JointStep) -> None:
        pending = {(core, access.pipe) for core, site in step.items() for access in site.accesses}
        if len(step) == 2 and step[Core.CUBE].blocks:
            outcome = self._branch(step) if isinstance(step[Core.CUBE].stmt, ir.If) else self._loop(step)
            pending = outcome.pending
            self.may_signal |= outcome.unthrottled
        self.steps.append(step)
        self.pending.append({c: [a for a in s.accesses if (c, a.pipe) in pending] for c, s in step.items()})
        self.graph.add_node(self.pending[-1].items())

    def _earliest_wait(self, source: Core, node: int) -> Site | None:
        """The first site after which the other core may wait for a flag that `source` sets at this node.

        To wait any earlier could deadlock, since the node may itself wait for the other core's earlier sites.
        """
        target = other_core(source)
        sites = [step[target] for step in self.steps[: node + 1] if target in step]
        if self.around.is_shared:
            sites.append(self.steps[node][source])
        return max(sites, key=lambda site: site.position, default=None)

    def _signal(self, source: Core, pipe: Pipe, node: int, is_ack: bool = False) -> int:
        self.clocks[source][pipe] = max(node, self.clocks[source][pipe])
        self.may_signal.add(source)
        self.always_signal.add(source)
        return self.flags.signal(source, pipe, self.steps[node][source].stmt, is_ack)

    def _outcome(self) -> _Outcome:
        pending = {
            (core, access.pipe)
            for node, by_core in enumerate(self.pending)
            for core, accesses in by_core.items()
            for access in accesses
            if not access.is_complete(node, self.clocks[core])
        }
        return _Outcome(pending, set(self._unthrottled()))

    def _unthrottled(self) -> list[Core]:
        return [
            core
            for core in SEPARATE_CORES
            if core in self.may_signal and other_core(core) not in self.always_signal
        ]

    def _branch(self, step: JointStep) -> _Outcome:
        cube, vector = step[Core.CUBE], step[Core.VECTOR]
        around = replace(self.around, is_shared=cube.stmt is vector.stmt)
        pairs = zip(cube.blocks, vector.blocks, strict=True)
        then, otherwise = (CoreOrder(*pair, around)._outcome() for pair in pairs)
        return _Outcome(then.pending | otherwise.pending, then.unthrottled | otherwise.unthrottled)

    def _loop(self, step: JointStep) -> _Outcome:
        cube, vector = step[Core.CUBE], step[Core.VECTOR]
        counters, iterations = self.around.counters, math.inf
        if isinstance(cube.stmt, ir.For) and isinstance(vector.stmt, ir.For):
            iterations = ir.bounds(cube.stmt.extent)[1]
            if vector.stmt is not cube.stmt:
                counters = {**counters, vector.stmt.var: cube.stmt.var}
                vector = vector.renamed({vector.stmt.var: cube.stmt.var})
        around = replace(
            self.around,
            counters=counters,
            runs=self.around.runs * iterations,
            has_break=any(ir.breaks_out(ir.blocks_of(site.stmt)[0]) for site in step.values()),
            is_shared=cube.stmt is vector.stmt,
        )
        body = CoreOrder(cube.blocks[0], vector.blocks[0], around)
        loops = {core: site.stmt for core, site in step.items()}
        body._order_iterations(loops)
        # The flag that holds one core back may in turn let the other core run ahead.
        while around.runs > self.flags.arch.cross_flag_capacity and (cores := body._unthrottled()):
            body._throttle(loops, cores[0])
        return body._outcome()

    def _order_iterations(self, loops: Mapping[Core, ir.Stmt]) -> None:
        """Enforce the loop-carried dependences of a loop's body."""
        # A variable that the body computes may have any value in the next iteration.
        local = ir.declared_in(tuple(stmt for loop in loops.values() for stmt in ir.blocks_of(loop)[0]))
        graph = DependenceGraph(self.graph.has_break)
        for by_core in self.pending:
            graph.add_node((core, [a.over(local) for a in accesses]) for core, accesses in by_core.items())
        accesses = (access for step in self.steps for site in step.values() for access in site.accesses)
        carried = LoopCarried(loops[Core.CUBE], accesses, self.around.params)
        clocks = {core: shifted(clock, graph.size) for core, clock in self.clocks.items()}
        for node, step in enumerate(self.steps):
            for target, site in step.items():
                source, sinks = other_core(target), [access.over(local) for access in site.accesses]
                for edge in graph.edges(source, node, sinks, clocks[source], carried):
                    clocks[source][edge.pipe] = edge.position
                    self._acknowledge(source, edge.pipe, edge.node, node, loops[target], edge.distance)

    def _acknowledge(
        self, source: Core, pipe: Pipe, setter: int, waiter: int, loop: ir.Stmt, distance: int
    ) -> None:
        """Add a loop-carried flag from the node `setter` to the node `waiter` of the other core."""
        flag_id = self._signal(source, pipe, setter, is_ack=True)
        stmt = self.steps[waiter][other_core(source)].stmt
        if isinstance(loop, ir.For) and not self.graph.has_break:
            self.flags.wait_at_distance(source, flag_id, stmt, loop, distance)
        elif earliest := self._earliest_wait(source, setter):
            self.flags.wait_after(source, flag_id, earliest.stmt)
        else:
            self.flags.wait_before(source, flag_id, stmt)

    def _throttle(self, loops: Mapping[Core, ir.Stmt], leader: Core) -> None:
        """Keep a core from running so far ahead that a flag's counter overflows."""
        follower = other_core(leader)
        last = max(node for node, step in enumerate(self.steps) if follower in step)
        first = min(node for node, step in enumerate(self.steps) if leader in step)
        is_flat = not any(len(step) == 2 for step in self.steps)
        pipe = self.steps[last][follower].accesses[-1].pipe
        self._acknowledge(follower, pipe, last, first, loops[leader], _MAX_AHEAD if is_flat else 1)
