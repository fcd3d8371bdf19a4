"""Flags whose ids are still open, and the choice of those ids."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from ascendtile import ir
from ascendtile.hardware import Arch, Core, Pipe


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


def assign_ids(body: ir.Block, core: Core, arch: Arch) -> ir.Block:
    """A channel that finds no ids becomes a fence at its wait, which orders at least as much."""
    usable = arch.event_ids
    spans: dict[Any, list[int]] = {}
    taken: dict[tuple[Pipe, Pipe], dict[int, list[list[int]]]] = defaultdict(lambda: defaultdict(list))
    flat = list(ir.statements(body))
    for position, stmt in enumerate(flat):
        if isinstance(stmt, Signal):
            spans.setdefault(stmt.channel, [position, position])[1] = position
        elif isinstance(stmt, ir.Flag):
            low, high = ir.bounds(stmt.id)
            for flag_id in (flag_id for flag_id in usable if low <= flag_id <= high):
                taken[stmt.source, stmt.target][flag_id] = [[0, len(flat)]]
    fence_ids = {pair: _last_free(ids, usable) for pair, ids in taken.items()}
    first_ids: dict[Channel, int | None] = {}
    # Overlap between trips gains the most, and most of all in the innermost loops.
    for channel in sorted(spans, key=lambda c: (not c.is_carried, -c.width, spans[c][1] - spans[c][0])):
        pair = channel.source, channel.target
        first_ids[channel] = _claim(
            taken[pair], usable, channel.width, spans[channel], fence_ids.get(pair, usable[-1])
        )

    def resolve(stmt: ir.Stmt) -> "ir.Stmt | ir.Block":
        if isinstance(stmt, Signal):
            source, target, first = stmt.channel.source, stmt.channel.target, first_ids[stmt.channel]
            if first is not None:
                return ir.Flag(stmt.wait, source, target, ir.simplify(first + stmt.turn), span=stmt.span)
            if not stmt.wait or stmt.is_outside:
                return ()
            stmt = ir.Fence(source, target, span=stmt.span)
        if isinstance(stmt, ir.Fence):
            return _fence(stmt, core, arch, fence_ids.get((stmt.source, stmt.target), usable[-1]))
        return stmt

    return ir.map_statements(body, resolve)


def _last_free(ids: dict[int, Any], usable: range) -> int | None:
    return next((flag_id for flag_id in reversed(usable) if flag_id not in ids), None)


def _claim(
    ids: dict[int, list[list[int]]], usable: range, width: int, span: list[int], reserved: int | None
) -> int | None:
    for first in range(len(usable) - width + 1):
        wanted = range(first, first + width)
        if reserved not in wanted and not any(
            a <= span[1] and span[0] <= b for n in wanted for a, b in ids[n]
        ):
            for flag_id in wanted:
                ids[flag_id].append(span)
            return first
    return None


def _fence(fence: ir.Fence, core: Core, arch: Arch, flag_id: int | None) -> ir.Block:
    if flag_id is None or not arch.has_event(core, fence.source, fence.target):
        return (ir.Barrier(None, span=fence.span),)
    return tuple(
        ir.Flag(wait, fence.source, fence.target, flag_id, span=fence.span) for wait in (False, True)
    )
