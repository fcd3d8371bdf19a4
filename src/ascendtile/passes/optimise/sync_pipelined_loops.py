"""Gives the sync of a `T.Pipelined` loop to the compiler, since the user's would keep its iterations apart.

    for k in Pipelined(n, 2):                   barrier
        load(x); barrier               ->       for k in Pipelined(n, 2):  (synchronised automatically)
        exp(y, x); barrier                          load(x); exp(y, x)
                                                barrier

The two barriers order the loop with all that is around it, so the rest of the kernel stays as it is written.
"""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from ascendtile import ir
from ascendtile.hardware import Pipe
from ascendtile.ops import op_of

from ..context import Context
from .drop_barriers import waits_for_other_cores, without
from .stages import is_pipelined


class _Event(NamedTuple):
    source: Pipe
    target: Pipe
    id: ir.Int

    @staticmethod
    def of(flag: ir.Flag) -> "_Event":
        return _Event(flag.source, flag.target, flag.id)


def sync_pipelined_loops(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    flags = Counter(map(_Event.of, ir.find(kernel.body, ir.Flag)))
    is_by_hand = not context.options.auto_sync
    needs_barriers = is_by_hand or waits_for_other_cores(kernel.body)

    def visit(block: ir.Block) -> ir.Block:
        return tuple(new for stmt in block for new in take_over(stmt) or (ir.map_blocks(stmt, visit),))

    def take_over(loop: ir.Stmt) -> ir.Block:
        if not (isinstance(loop, ir.For) and _could_overlap(loop)):
            return ()
        body = without(loop.body, ir.Flag | ir.Barrier)
        if not is_by_hand and not any(map(_joins_pipes, ir.statements(loop.body))):
            return ()
        if obstacle := _obstacle(loop, flags):
            context.warn_slow(loop.span, f"this loop is not pipelined, as {obstacle[0]}", obstacle[1])
            return ()
        context.remark("sync_pipelined_loops", loop.span, "this loop is synchronised automatically")
        edge = (ir.Barrier(None, span=loop.span),) if needs_barriers else ()
        return *edge, replace(loop, body=body, is_automatic=is_by_hand), *edge

    return kernel.with_body(visit(kernel.body))


def _joins_pipes(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.Flag) or (isinstance(stmt, ir.Barrier) and stmt.pipe is None)


def _could_overlap(loop: ir.For) -> bool:
    """Flags whose ids change from one iteration to the next show that the user has pipelined the loop."""
    if not is_pipelined(loop) or any(isinstance(flag.id, ir.Expr) for flag in ir.find(loop.body, ir.Flag)):
        return False
    calls = list(ir.find(loop.body, ir.Call))
    return len(calls) > 1 and any(op_of(call).is_transfer for call in calls)


def _obstacle(loop: ir.For, flags: Counter[_Event]) -> tuple[str, str] | None:
    """The cause for which the loop must keep its sync, and the remedy."""
    if waits_for_other_cores(loop.body):
        cause = "its own sync may serve a cross flag, a `T.sync_all` or a `while` loop in it"
        return cause, "move that out of the loop, or leave all sync to the compiler"
    inside = Counter(map(_Event.of, ir.find(loop.body, ir.Flag)))
    unpaired = set(inside) if any(ir.find(loop.body, ir.Break)) else _unpaired(loop.body)
    unknown = {event[:2] for event in flags if isinstance(event.id, ir.Expr)}
    for event in (event for event in inside if event in unpaired):
        if inside[event] < flags[event] or event[:2] in unknown:
            cause = f"its flag {event.id} from {event.source} to {event.target} may pair with one outside it"
            return (
                cause,
                "set it and wait for it equally often in each iteration, or leave sync to the compiler",
            )
    return None


def _unpaired(block: ir.Block) -> set[_Event]:
    """The events that some path through the block sets more often than it waits for them, or less often."""
    balance: Counter[_Event] = Counter()
    found: set[_Event] = set()
    for stmt in block:
        if isinstance(stmt, ir.Flag):
            balance[_Event.of(stmt)] += -1 if stmt.wait else 1
        found.update(*map(_unpaired, ir.blocks_of(stmt)))
    return found | {event for event, count in balance.items() if count}
