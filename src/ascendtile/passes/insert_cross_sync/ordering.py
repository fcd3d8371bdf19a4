"""Places the flags that keep the two cores' uses of one tensor in their joint order."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from ascendtile import ir
from ascendtile.analysis.regions import Access, Trips
from ascendtile.hardware import Core, Pipe

from ..assign_cores import other_core
from .edges import Edges
from .sites import Merger, Site, Step

# A flag's counter holds 15, so a core that nothing else holds back may lead by only so many trips.
_MAX_LEAD = 8

_Unit = tuple[Core, Pipe]


@dataclass(slots=True)
class _Outcome:
    """What the flags inside a block or a statement give to those around it."""

    unsettled: set[_Unit] = field(default_factory=set)
    """The pipes whose work the other core has not waited for by the end."""
    leaders: set[Core] = field(default_factory=set)
    """The cores that set flags inside, with nothing there that is sure to hold them back."""


@dataclass(frozen=True, slots=True)
class _Place:
    """What a block takes from the loops and branches around it."""

    names: Mapping[ir.Var, ir.Int] = field(default_factory=dict)
    """The cube's counter for each of the vector cores'."""
    runs: float = 1
    has_break: bool = False
    is_shared: bool = True
    """It is one block of the text, and not twins."""


class TensorOrder:
    def __init__(self, edges: Edges, is_param: bool, merger: Merger) -> None:
        self.edges, self.is_param, self.merger = edges, is_param, merger

    def order(self, sites: Mapping[Core, list[Site]]) -> None:
        _Block(self, sites[Core.CUBE], sites[Core.VECTOR], _Place())


class _Block:
    """Orders twin blocks, or one that both cores run."""

    def __init__(self, owner: TensorOrder, cube: list[Site], vector: list[Site], place: _Place) -> None:
        self.owner, self.edges, self.place = owner, owner.edges, place
        self.steps: list[Step] = []
        self.outgoing: list[dict[Core, list[Access]]] = []
        """For each step, the accesses that no flag inside it has made known to the other core."""
        self.known: dict[_Unit, float] = {}
        self.leaders: set[Core] = set()
        self.signallers: set[Core] = set()
        """The leaders that set a flag on every run of the block, and not only in a branch or a loop in it."""
        for step in owner.merger.steps(cube, vector, place.names):
            self._wait_for_earlier(step)
            self._enter(step)

    def _enter(self, step: Step) -> None:
        unsettled = {(core, access.pipe) for core, site in step.items() for access in site.accesses}
        if len(step) == 2 and step[Core.CUBE].blocks:
            is_branch = isinstance(step[Core.CUBE].stmt, ir.If)
            outcome = self._branch(step) if is_branch else self._loop(step)
            unsettled, self.leaders = outcome.unsettled, self.leaders | outcome.leaders
        self.steps.append(step)
        self.outgoing.append(
            {c: [a for a in s.accesses if (c, a.pipe) in unsettled] for c, s in step.items()}
        )

    def _sources(self, target: Core) -> Iterator[tuple[int, Core, Access]]:
        """The other core's accesses, latest first."""
        source = other_core(target)
        for at in reversed(range(len(self.steps))):
            yield from ((at, source, access) for access in self.outgoing[at].get(source, ()))

    def _wait_for_earlier(self, step: Step) -> None:
        for target, site in step.items():
            for at, source, access in self._sources(target):
                if self.known.get((source, access.pipe), -1) < at and any(
                    map(access.conflicts, site.accesses)
                ):
                    flag_id = self._signal(source, access.pipe, at)
                    # A break could come between the set and a later wait.
                    soonest = self._soonest(source, at) if self.place.has_break else None
                    if soonest and self.place.is_shared and soonest.position < site.position:
                        self.edges.wait_after(source, flag_id, soonest.stmt)
                    else:
                        self.edges.wait_before(source, flag_id, site.stmt)

    def _soonest(self, source: Core, at: int) -> Site | None:
        """After which the other core can first wait for a step, having done what that step needs of it."""
        target = other_core(source)
        sites = [step[target] for step in self.steps[: at + 1] if target in step]
        sites += [self.steps[at][source]] if self.place.is_shared else []
        return max(sites, key=lambda site: site.position, default=None)

    def _signal(self, source: Core, pipe: Pipe, at: int, is_ack: bool = False) -> int:
        self.known[source, pipe] = max(at, self.known.get((source, pipe), -1))
        self.leaders.add(source)
        self.signallers.add(source)
        return self.edges.signal(source, pipe, self.steps[at][source].stmt, is_ack)

    def outcome(self) -> _Outcome:
        everything = (item for core in Core for item in self._sources(core))
        late = {(core, a.pipe) for at, core, a in everything if self.known.get((core, a.pipe), -1) < at}
        return _Outcome(late, set(filter(self._is_unchecked, Core)))

    def _is_unchecked(self, core: Core) -> bool:
        return core in self.leaders and other_core(core) not in self.signallers

    def _branch(self, step: Step) -> _Outcome:
        pairs = zip(step[Core.CUBE].blocks, step[Core.VECTOR].blocks, strict=True)
        place = replace(self.place, is_shared=step[Core.CUBE].stmt is step[Core.VECTOR].stmt)
        then, otherwise = (_Block(self.owner, *pair, place).outcome() for pair in pairs)
        return _Outcome(then.unsettled | otherwise.unsettled, then.leaders | otherwise.leaders)

    def _loop(self, step: Step) -> _Outcome:
        cube, vector = step[Core.CUBE], step[Core.VECTOR]
        names, most = self.place.names, math.inf
        if isinstance(cube.stmt, ir.For) and isinstance(vector.stmt, ir.For):
            most = ir.bounds(cube.stmt.extent)[1]
            if vector.stmt is not cube.stmt:
                names = {**names, vector.stmt.var: cube.stmt.var}
                vector = vector.renamed({vector.stmt.var: cube.stmt.var})
        has_break = any(ir.breaks_out(ir.blocks_of(site.stmt)[0]) for site in step.values())
        place = _Place(names, self.place.runs * most, has_break, cube.stmt is vector.stmt)
        body = _Block(self.owner, cube.blocks[0], vector.blocks[0], place)
        body.order_trips({core: site.stmt for core, site in step.items()}, most)
        return body.outcome()

    def order_trips(self, loops: Mapping[Core, ir.Stmt], most: float) -> None:
        local = ir.declared_in(tuple(stmt for loop in loops.values() for stmt in ir.blocks_of(loop)[0]))
        everything = [access for step in self.steps for site in step.values() for access in site.accesses]
        trips, count = Trips(getattr(loops[Core.CUBE], "var", None), everything), len(self.steps)
        is_own = getattr(loops[Core.CUBE], "independent", False) and self.owner.is_param
        known = {unit: at - count for unit, at in self.known.items()}
        for position, step in enumerate(() if is_own else self.steps):
            for target, site in step.items():
                for at, source, access in self._sources(target):
                    gaps = (
                        trips.distance(access.without(local), mine.without(local)) for mine in site.accesses
                    )
                    gap = min(filter(None, gaps), default=None)
                    if gap and gap < most and known.get((source, access.pipe), -math.inf) < at - gap * count:
                        known[source, access.pipe] = at - gap * count
                        self._carry(source, access.pipe, at, position, loops[target], gap)
        # The flag that holds one core back may let the other run ahead in its turn.
        while self.place.runs > self.edges.arch.cross_flag_capacity and (
            leader := next(filter(self._is_unchecked, Core), None)
        ):
            self._throttle(loops, leader)

    def _carry(self, source: Core, pipe: Pipe, at: int, position: int, loop: ir.Stmt, gap: int) -> None:
        flag_id = self._signal(source, pipe, at, is_ack=True)
        waiter = self.steps[position][other_core(source)].stmt
        if isinstance(loop, ir.For) and not self.place.has_break:
            self.edges.wait_behind(source, flag_id, waiter, loop, gap)
        elif soonest := self._soonest(source, at):
            self.edges.wait_after(source, flag_id, soonest.stmt)
        else:
            self.edges.wait_before(source, flag_id, waiter)

    def _throttle(self, loops: Mapping[Core, ir.Stmt], leader: Core) -> None:
        follower = other_core(leader)
        last = max(at for at, step in enumerate(self.steps) if follower in step)
        first = min(at for at, step in enumerate(self.steps) if leader in step)
        is_flat = not any(len(step) == 2 for step in self.steps)
        pipe = self.steps[last][follower].accesses[-1].pipe
        self._carry(follower, pipe, last, first, loops[leader], _MAX_LEAD if is_flat else 1)
