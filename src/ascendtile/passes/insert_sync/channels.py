"""Flags whose ids are not chosen yet, and the choice of those ids."""

from collections import defaultdict
from dataclasses import dataclass

from ascendtile import ir
from ascendtile.analysis.liveness import LiveRange
from ascendtile.analysis.overlap_index import consecutive
from ascendtile.hardware import Arch, Core, Pipe


@dataclass(frozen=True, slots=True, eq=False)
class Channel:
    """The flags of one dependence."""

    source: Pipe
    target: Pipe
    distance: int = 0
    """How many iterations lie between a set and its wait."""

    @property
    def width(self) -> int:
        """How many ids the channel uses in turn."""
        return max(self.distance, 1)


@dataclass(frozen=True, slots=True, eq=False)
class Signal(ir.Stmt):
    """A set or a wait on a channel. `turn` says which of the channel's ids it uses."""

    channel: Channel
    wait: bool
    turn: ir.Int = 0
    is_outside: bool = False
    """It is a set before the loop of a loop-carried channel, or a wait after that loop."""


def assign_ids(body: ir.Block, core: Core, arch: Arch) -> ir.Block:
    """With too few ids a channel spans one iteration, and with none it is a fence. Either orders more."""
    pools: dict[tuple[Pipe, Pipe], _IdPool] = defaultdict(lambda: _IdPool(arch.event_ids))
    ranges: dict[Channel, LiveRange] = {}
    depths: dict[Channel, int] = defaultdict(int)
    for position, (*outer, stmt) in enumerate(ir.paths(body)):
        if isinstance(stmt, Signal):
            depth = sum(isinstance(it, ir.For | ir.Forever) for it in outer)
            depths[stmt.channel] = max(depths[stmt.channel], depth)
            here = LiveRange(position, position)
            ranges[stmt.channel] = here.including(ranges.get(stmt.channel, here))
        elif isinstance(stmt, ir.Flag):
            pools[stmt.source, stmt.target].exclude(*ir.bounds(stmt.id))
    # Overlap between iterations gains the most, above all in the innermost loops, so those choose first.
    by_gain = sorted(ranges, key=lambda c: (-c.distance, -depths[c], ranges[c].last - ranges[c].first))
    first_ids, narrowed = {}, set()
    for channel in by_gain:
        pool = pools[channel.source, channel.target]
        first_ids[channel] = pool.claim(channel.width, ranges[channel])
        if first_ids[channel] is None and channel.width > 1:
            first_ids[channel] = pool.claim(1, ranges[channel])
            narrowed.add(channel)

    def resolve(stmt: ir.Stmt) -> "ir.Stmt | ir.Block":
        if isinstance(stmt, Signal):
            source, target, first = stmt.channel.source, stmt.channel.target, first_ids[stmt.channel]
            if stmt.channel in narrowed and stmt.is_outside and stmt.turn != 0:
                return ()
            if first is not None:
                turn = 0 if stmt.channel in narrowed else stmt.turn
                return ir.Flag(stmt.wait, source, target, ir.simplify(first + turn), span=stmt.span)
            if not stmt.wait or stmt.is_outside:
                return ()
            stmt = ir.Fence(source, target, span=stmt.span)
        if isinstance(stmt, ir.Fence):
            return _fence(stmt, core, arch, pools[stmt.source, stmt.target].fence_id)
        return stmt

    return ir.map_statements(body, resolve)


class _IdPool:
    """The ids of one pair of pipes. The last free id is kept for fences."""

    def __init__(self, ids: range) -> None:
        self._busy = dict.fromkeys(ids, 0)
        """For each id, the set of positions at which it is in use."""

    def exclude(self, low: float, high: float) -> None:
        """Give up the ids that a flag of the user's may have."""
        self._busy = {flag_id: busy for flag_id, busy in self._busy.items() if not low <= flag_id <= high}

    @property
    def fence_id(self) -> int | None:
        return max(self._busy, default=None)

    def claim(self, width: int, live: LiveRange) -> int | None:
        """The first of `width` consecutive ids that are free throughout a live range."""
        usable = [flag_id for flag_id in self._busy if flag_id != self.fence_id]
        positions = consecutive(live.first, live.last - live.first + 1)
        for first in usable:
            wanted = range(first, first + width)
            if all(n in usable and not positions & self._busy[n] for n in wanted):
                for flag_id in wanted:
                    self._busy[flag_id] |= positions
                return first
        return None


def _fence(fence: ir.Fence, core: Core, arch: Arch, flag_id: int | None) -> ir.Block:
    if flag_id is None or not arch.has_event(core, fence.source, fence.target):
        return (ir.Barrier(None, span=fence.span),)
    return tuple(
        ir.Flag(wait, fence.source, fence.target, flag_id, span=fence.span) for wait in (False, True)
    )
