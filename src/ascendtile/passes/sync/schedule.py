"""Orders the units of one block.

For each pipe it tracks the last unit whose work on each other pipe is known to be complete, so that nothing
is ordered twice. Units of earlier trips have negative positions.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from ascendtile import ir
from ascendtile.hardware import Core, Pipe, has_event

from ..footprints import Access, Trips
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
    def __init__(self, units: list[Unit], core: Core, has_break: bool) -> None:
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
        accesses = dict.fromkeys(access.without(lost) for unit in self.units for access in unit.accesses)
        return Unit(stmts, list(accesses), [channel for unit in self.units for channel in unit.open_channels])

    def order_within(self) -> None:
        for position, unit in enumerate(self.units):
            needs = [
                (at, source, target)
                for target in _pipes(unit)
                for at, source in self._producers(position, target)
            ]
            for at, source, target in _most_telling_first(needs):
                if self.known[target][source] < at:
                    self._order(source, at, target, position)
            self._pass(position)
            self.history.append(dict(self.known))
            for pipe in _pipes(unit):
                self._passed[pipe] += 1

    def _producers(self, position: int, target: Pipe) -> Iterator[tuple[int, Pipe]]:
        """For each pipe, the last unit whose work the target's must follow and does not yet."""
        mine = [access for access in self.units[position].accesses if access.pipe is target]
        for source, users in self.users.items():
            for count, index in enumerate(range(self._passed[source] - 1, -1, -1)):
                if (at := users[index]) <= self.known[target][source]:
                    break
                theirs = (access for access in self.units[at].accesses if access.pipe is source)
                pairs = ((a, b) for a in theirs for b in mine)
                if count >= _MAX_LOOK_BACK or any(a.conflicts(b) and _needs_order(a, b) for a, b in pairs):
                    yield at, source
                    break

    def _order(self, source: Pipe, at: int, target: Pipe, position: int) -> None:
        if source is target or self.has_break or not has_event(self.core, source, target):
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
        elif has_event(self.core, source, target):
            self.before[position].append(ir.Fence(source, target, span=span))
        else:
            self.before[position].append(ir.Barrier(None, span=span))
            self._learn(Pipe.S, dict.fromkeys(Pipe, position - 1))
        self._learn(target, {**self.known[source], source: position - 1})

    def _learn(self, pipe: Pipe, clock: _Clock) -> None:
        # Nothing is issued while the scalar unit waits.
        for learner in Pipe if pipe is Pipe.S else (pipe,):
            old = self.known[learner]
            self.known[learner] = {other: max(at, clock.get(other, at)) for other, at in old.items()}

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
            needs = [
                (at, source, target)
                for target in _pipes(unit)
                for at, source in self._carriers(position, target, trips, most_trips)
            ]
            for at, source, target in _most_telling_first(needs):
                if self.known[target][source] < at:
                    channels += self._carry(source, at, target, position, trips)
        return channels

    def _recall(self, position: int) -> None:
        """Take in what the flags within a trip give by this unit."""
        for pipe in Pipe:
            self._learn(pipe, self.history[position][pipe])

    def _carriers(
        self, position: int, target: Pipe, trips: Trips, most_trips: float
    ) -> Iterator[tuple[int, Pipe]]:
        count = len(self.units)
        mine = [access for access in self.units[position].accesses if access.pipe is target]
        for source, users in self.users.items():
            latest = self.known[target][source]
            for seen, at in enumerate(reversed(users)):
                if at - count <= latest:
                    break
                theirs = (access for access in self.units[at].accesses if access.pipe is source)
                pairs = [
                    (a, b) for a in theirs for b in mine if _needs_order(a, b) and not a.chains & b.chains
                ]
                distances = [1] if seen >= _MAX_LOOK_BACK else [trips.distance(a, b) for a, b in pairs]
                latest = max([latest, *(at - d * count for d in distances if d and d < most_trips)])
            if latest > self.known[target][source]:
                yield int(latest), source

    def _carry(self, source: Pipe, at: int, target: Pipe, position: int, trips: Trips) -> list[Channel]:
        if source is target or self.has_break or not has_event(self.core, source, target):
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


def _most_telling_first(needs: list[tuple[int, Pipe, Pipe]]) -> list[tuple[int, Pipe, Pipe]]:
    """A flag from late work often implies the rest, and so saves a barrier."""
    return sorted(needs, key=lambda need: (need[1] is need[2], need[2] is not Pipe.S, -need[0]))
