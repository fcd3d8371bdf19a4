"""Flags whose ids are still open, and the choice of those ids."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from ascendtile import ir
from ascendtile.hardware import Core, Pipe, has_event

# Ids 6 and 7 belong to CANN.
_IDS = range(6)


@dataclass(frozen=True, slots=True, eq=False)
class Channel:
    """The flags of one dependence. One that spans `width` trips takes that many ids in turn."""

    source: Pipe
    target: Pipe
    width: int = 1
    is_carried: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Signal(ir.Stmt):
    channel: Channel
    wait: bool
    turn: ir.Int = 0
    is_outside: bool = False
    """It primes a carried channel before its loop, or drains it afterwards."""


def assign_ids(body: ir.Block, core: Core) -> ir.Block:
    """A channel that finds no ids becomes a fence at its wait, which orders at least as much."""
    spans: dict[Any, list[int]] = {}
    taken: dict[tuple[Pipe, Pipe], dict[int, list[list[int]]]] = defaultdict(lambda: defaultdict(list))
    flat = list(ir.statements(body))
    for position, stmt in enumerate(flat):
        if isinstance(stmt, Signal):
            spans.setdefault(stmt.channel, [position, position])[1] = position
        elif isinstance(stmt, ir.Flag):
            low, high = ir.bounds(stmt.id)
            for flag_id in (flag_id for flag_id in _IDS if low <= flag_id <= high):
                taken[stmt.source, stmt.target][flag_id] = [[0, len(flat)]]
    fence_ids = {pair: _last_free(ids) for pair, ids in taken.items()}
    first_ids: dict[Channel, int | None] = {}
    # Overlap between trips gains the most, and most of all in the innermost loops.
    for channel in sorted(spans, key=lambda c: (not c.is_carried, -c.width, spans[c][1] - spans[c][0])):
        pair = channel.source, channel.target
        first_ids[channel] = _claim(taken[pair], channel.width, spans[channel], fence_ids.get(pair, _IDS[-1]))

    def resolve(stmt: ir.Stmt) -> "ir.Stmt | ir.Block":
        if isinstance(stmt, Signal):
            source, target, first = stmt.channel.source, stmt.channel.target, first_ids[stmt.channel]
            if first is not None:
                return ir.Flag(stmt.wait, source, target, ir.simplify(first + stmt.turn), span=stmt.span)
            if not stmt.wait or stmt.is_outside:
                return ()
            stmt = ir.Fence(source, target, span=stmt.span)
        if isinstance(stmt, ir.Fence):
            return _fence(stmt, core, fence_ids.get((stmt.source, stmt.target), _IDS[-1]))
        return stmt

    return ir.map_statements(body, resolve)


def _last_free(ids: dict[int, Any]) -> int | None:
    return next((flag_id for flag_id in reversed(_IDS) if flag_id not in ids), None)


def _claim(ids: dict[int, list[list[int]]], width: int, span: list[int], reserved: int | None) -> int | None:
    for first in range(len(_IDS) - width + 1):
        wanted = range(first, first + width)
        if reserved not in wanted and not any(
            a <= span[1] and span[0] <= b for n in wanted for a, b in ids[n]
        ):
            for flag_id in wanted:
                ids[flag_id].append(span)
            return first
    return None


def _fence(fence: ir.Fence, core: Core, flag_id: int | None) -> ir.Block:
    if flag_id is None or not has_event(core, fence.source, fence.target):
        return (ir.Barrier(None, span=fence.span),)
    return tuple(
        ir.Flag(wait, fence.source, fence.target, flag_id, span=fence.span) for wait in (False, True)
    )
