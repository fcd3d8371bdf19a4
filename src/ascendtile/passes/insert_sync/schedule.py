"""Orders the units of one block.

For each pipe it tracks the last unit whose work on each other pipe is known to be complete, so that nothing
is ordered twice. Units of earlier trips have negative positions.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from ascendtile import ir
from ascendtile.analysis.regions import Access, Trips
from ascendtile.hardware import Pipe
from ascendtile.hardware.arch import CoreKind

from .channels import Channel, Signal

_Clock = dict[Pipe, float]
_Clocks = dict[Pipe, _Clock]

# Further back than this, a conflict is assumed, so that the time stays linear in a block's length.
_MAX_LOOK_BACK = 256


@dataclass(slots=True)
class Unit:
    statements: ir.Block
    accesses: list[Access]
    open_channels: list[Channel] = field(default_factory=list)
    """Those that the outermost loop around it must prime and drain."""


def _needs_order(earlier: Access, later: Access) -> bool:
    if earlier.pipe is not later.pipe:
        return True
    return not (
        earlier.pipe is Pipe.S or (earlier.in_order and later.in_order) or not later.axes or not earlier.axes
    )


class Schedule:
    def __init__(self, units: list[Unit], core: CoreKind, has_break: bool) -> None:
        self.units, self.core = units, core
        self.has_break = has_break
        """A `Break` could come between a set and its wait, so they must stand together."""
        self.before: list[list[ir.Stmt]] = [[] for _ in units]
        self.after: list[list[ir.Stmt]] = [[] for _ in units]
        self.known: _Clocks = {pipe: dict.fromkeys(Pipe, -math.inf) for pipe in Pipe}
        self.history: list[_Clocks] = []
        """What each pipe knows after each unit."""
        self.users: dict[Pipe, list[int]] = defaultdict(list)
        for position, unit in enumerate(units):
            for pipe in dict.fromkeys(access.pipe for access in unit.accesses):
                self.users[pipe].append(position)
        self._passed: dict[Pipe, int] = defaultdict(int)

    def as_unit(self, lost: set[ir.Var]) -> Unit:
        parts = zip(self.before, self.units, self.after, strict=True)
        stmts = tuple(stmt for before, unit, after in parts for stmt in (*before, *unit.statements, *after))
        accesses = dict.fromkeys(
            self._settled(access, at).without(lost)
            for at, unit in enumerate(self.units)
            for access in unit.accesses
        )
        return Unit(stmts, list(accesses), [channel for unit in self.units for channel in unit.open_channels])

    def order_within(self) -> None:
        for position, unit in enumerate(self.units):
            for pairs in self._rounds(unit):
                needs = [
                    (self._producer(source, target, position), source, target) for source, target in pairs
                ]
                for at, source, target in _most_telling_first(needs):
                    if self.known[target][source] < at:
                        self._order(source, int(at), target, position)
            self._pass(position)
            self.history.append(dict(self.known))
            for pipe in _pipes(unit):
                self._passed[pipe] += 1

    def _rounds(self, unit: Unit) -> list[list[tuple[Pipe, Pipe]]]:
        """Sources and targets. Flags come first, since they often make a barrier needless."""
        pairs = [(source, target) for target in _pipes(unit) for source in self.users]
        return [
            [pair for pair in pairs if (pair[0] is pair[1]) == is_barrier] for is_barrier in (False, True)
        ]

    def _settled(self, access: Access, at: int) -> Access:
        """The access as the block around this one sees it. Here, `settled` speaks of its own unit's end."""
        # A break may leave before the flags that would settle it.
        if self.has_break:
            return access
        waiters = frozenset(pipe for pipe in Pipe if self._follows(pipe, access, at, self.history[-1]))
        return access._replace(settled=waiters)

    def _follows(self, target: Pipe, access: Access, at: float, clocks: _Clocks | None = None) -> bool:
        """Whether the target's next work is already ordered after an access of unit `at`."""
        clock = (clocks or self.known)[target]
        return target in access.settled or any(clock[pipe] >= at for pipe in (access.pipe, *access.settled))

    def _producer(self, source: Pipe, target: Pipe, position: int) -> float:
        """The last unit whose work on `source` the target's must follow, and does not yet."""
        mine = [access for access in self.units[position].accesses if access.pipe is target]
        for count, index in enumerate(range(self._passed[source] - 1, -1, -1)):
            if (at := self.users[source][index]) <= self.known[target][source]:
                break
            theirs = (
                a for a in self.units[at].accesses if a.pipe is source and not self._follows(target, a, at)
            )
            if count >= _MAX_LOOK_BACK or any(
                a.conflicts(b) and _needs_order(a, b) for a in theirs for b in mine
            ):
                return at
        return -math.inf

    def _order(self, source: Pipe, at: int, target: Pipe, position: int) -> None:
        if source is target or self.has_break or (source, target) not in self.core.events:
            self._order_in_place(source, target, position)
            return
        channel = Channel(source, target)
        self._signal(channel, at, position)
        self._learn(target, {**self.history[at][source], source: at})

    def _signal(self, channel: Channel, set_after: int, wait_before: int, turn: ir.Int = 0) -> None:
        self.after[set_after].append(
            Signal(channel, False, turn, span=self.units[set_after].statements[-1].span)
        )
        self.before[wait_before].append(
            Signal(channel, True, turn, span=self.units[wait_before].statements[0].span)
        )

    def _order_in_place(self, source: Pipe, target: Pipe, position: int) -> None:
        """Let all the source's earlier work finish, in this trip and those before."""
        span = self.units[position].statements[0].span
        if source is target:
            if source is not Pipe.S:
                self.before[position].append(ir.Barrier(source, span=span))
        elif (source, target) in self.core.events:
            self.before[position].append(ir.Fence(source, target, span=span))
        else:
            self.before[position].append(ir.Barrier(None, span=span))
            self._learn(Pipe.S, dict.fromkeys(Pipe, position - 1))
        self._learn(target, {**self.known[source], source: position - 1})

    def _learn(self, pipe: Pipe, clock: _Clock) -> None:
        # Nothing is issued while the scalar unit waits.
        for learner in Pipe if pipe is Pipe.S else (pipe,):
            old = self.known[learner]
            if news := {other: at for other, at in clock.items() if at > old[other]}:
                self.known[learner] = old | news

    def _pass(self, position: int) -> None:
        """Take in the sync that the unit itself is."""
        match self.units[position].statements:
            case (ir.Barrier(pipe=None) | ir.SyncAll(),):
                self._learn(Pipe.S, dict.fromkeys(Pipe, position))
            case (ir.Barrier(pipe=Pipe() as pipe),):
                self._learn(pipe, {pipe: position})

    def order_across(self, trips: Trips, most_trips: float) -> list[Channel]:
        """Order each trip after those before it. Gives the channels, which must be primed and drained."""
        count, channels = len(self.units), list[Channel]()
        self.known = {pipe: _earlier(clock, count) for pipe, clock in self.known.items()}
        for position, unit in enumerate(self.units):
            self._recall(position)
            for pairs in self._rounds(unit):
                needs = [(self._carrier(*pair, position, trips, most_trips), *pair) for pair in pairs]
                for at, source, target in _most_telling_first(needs):
                    if self.known[target][source] < at:
                        channels += self._carry(source, int(at), target, position, trips)
        return channels

    def _recall(self, position: int) -> None:
        """Take in what the flags within a trip give by this unit."""
        for pipe in Pipe:
            self._learn(pipe, self.history[position][pipe])

    def _carrier(self, source: Pipe, target: Pipe, position: int, trips: Trips, most_trips: float) -> float:
        """As `_producer`, among the units of earlier trips."""
        count, latest = len(self.units), self.known[target][source]
        mine = [access for access in self.units[position].accesses if access.pipe is target]
        for seen, at in enumerate(reversed(self.users[source])):
            if at - count <= latest:
                break
            if seen >= _MAX_LOOK_BACK:
                return at - count
            for theirs in (access for access in self.units[at].accesses if access.pipe is source):
                rivals = (b for b in mine if _needs_order(theirs, b) and not theirs.chains & b.chains)
                gap = min(filter(None, (trips.distance(theirs, rival) for rival in rivals)), default=math.inf)
                if gap < most_trips and not self._follows(target, theirs, at - gap * count):
                    latest = max(latest, at - gap * count)
        return latest

    def _carry(self, source: Pipe, at: int, target: Pipe, position: int, trips: Trips) -> list[Channel]:
        if source is target or self.has_break or (source, target) not in self.core.events:
            self._order_in_place(source, target, position)
            return []
        count = len(self.units)
        distance = max(d for d in range(1, -(at // count) + 1) if trips.period % d == 0)
        # Each id's wait must be issued before it is set again.
        index = max(at % count, position)
        channel = Channel(source, target, distance, is_carried=True)
        self._signal(channel, index, position, 0 if trips.var is None else trips.var % distance)
        self._learn(target, _earlier({**self.history[index][source], source: index}, distance * count))
        return [channel]


def _pipes(unit: Unit) -> list[Pipe]:
    return list(dict.fromkeys(access.pipe for access in unit.accesses))


def _earlier(clock: _Clock, units: int) -> _Clock:
    return {pipe: at - units for pipe, at in clock.items()}


def _most_telling_first(needs: list[tuple[float, Pipe, Pipe]]) -> list[tuple[float, Pipe, Pipe]]:
    """A flag from late work often implies the rest, and one to the scalar unit holds back every pipe."""
    return sorted(needs, key=lambda need: (need[2] is not Pipe.S, -need[0]))
