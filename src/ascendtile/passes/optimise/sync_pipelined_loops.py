"""Gives the sync of a `T.Pipelined` loop to the compiler, since the user's would keep its iterations apart.

    for k in Pipelined(n, 2):                   barrier
        load(x); barrier               ->       for k in Pipelined(n, 2):  (synchronised automatically)
        exp(y, x); barrier                          load(x); exp(y, x)
                                                barrier

The two barriers order the loop with all that is around it, so the rest of the kernel stays as it is written.
"""

from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware import SEPARATE_CORES, Arch, Core, Memory
from ascendtile.ops import op_of

from ..context import Context
from .drop_barriers import waits_for_other_cores, without
from .own_flags import Event, events_in, unpaired
from .stages import is_pipelined


def sync_pipelined_loops(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    taker = _Taker(kernel.body, context)
    taker.visit(kernel.body)
    return kernel.with_body(taker.edits.apply(kernel.body)) if taker.edits.replaced else kernel


class _Taker:
    def __init__(self, body: ir.Block, context: Context) -> None:
        self.context, self.edits = context, ir.Edits()
        self.is_by_hand = not context.options.auto_sync
        self.needs_barriers = self.is_by_hand or waits_for_other_cores(body)
        self.paths = {path[-1]: path for path in ir.paths(body)}

    def visit(self, block: ir.Block) -> None:
        for stmt in block:
            if not (isinstance(stmt, ir.For) and self._is_held_by_its_sync(stmt) and self._take_over(stmt)):
                for inner in ir.blocks_of(stmt):
                    self.visit(inner)

    def _is_held_by_its_sync(self, loop: ir.For) -> bool:
        if not is_pipelined(loop) or not (
            self.is_by_hand or any(map(_joins_pipes, ir.statements(loop.body)))
        ):
            return False
        # Ids that change show that the user has pipelined the pipes. The cores are still left to us.
        if any(isinstance(flag.id, ir.Expr) for flag in ir.find(loop.body, ir.Flag)):
            return _passes_between_cores(loop, self.context.arch) and not waits_for_other_cores(loop.body)
        calls = list(ir.find(loop.body, ir.Call))
        return len(calls) > 1 and any(op_of(call).is_transfer for call in calls)

    def _take_over(self, loop: ir.For) -> bool:
        partners = self._partners(loop)
        if obstacle := self._obstacle(loop, partners):
            self.context.warn_slow(loop.span, f"this loop is not pipelined, as {obstacle[0]}", obstacle[1])
            return False
        self.context.remark("sync_pipelined_loops", loop.span, "this loop is synchronised automatically")
        edge = (ir.Barrier(None, span=loop.span),) if self.needs_barriers else ()
        automatic = replace(loop, body=without(loop.body, ir.Flag | ir.Barrier), is_automatic=self.is_by_hand)
        self.edits.replaced[loop] = (*edge, automatic, *edge)
        # A set that moves down to its wait orders at least as much, and needs no partner in the loop.
        for flag in partners:
            self.edits.replaced[flag] = (replace(flag, wait=False), flag) if flag.wait else ()
        return True

    def _partners(self, loop: ir.For) -> list[ir.Flag]:
        """The flags outside the loop that would be left unpaired without those in it, and their partners."""
        outside = [s for s, path in self.paths.items() if isinstance(s, ir.Flag) and loop not in path]
        events, found = set(unpaired(loop.body)), list[ir.Flag]()
        while len(found) < len(found := [flag for flag in outside if Event.of(flag).may_be_among(events)]):
            events.update(map(Event.of, found))
        return found

    def _obstacle(self, loop: ir.For, partners: list[ir.Flag]) -> tuple[str, str] | None:
        """The cause for which the loop must keep its sync, and the remedy."""
        if waits_for_other_cores(loop.body):
            cause = "its own sync may serve a cross flag, a `T.sync_all` or a `while` loop in it"
            return cause, "move that out of the loop, or leave all sync to the compiler"
        # To overlap the cores is worth stricter flags around the loop, but not in the work of another loop.
        around = {outer for flag in partners for outer in self.paths[flag]}.difference(self.paths[loop])
        is_in_use = any(isinstance(it, ir.For | ir.Forever) and any(ir.find(it, ir.Call)) for it in around)
        if not partners or (_passes_between_cores(loop, self.context.arch) and not is_in_use):
            return None
        event = next(it for it in unpaired(loop.body) if it.may_be_among(events_in(tuple(partners))))
        cause = (
            f"its flag {ir.show(event.id)} from {event.source} to {event.target} may pair with one outside it"
        )
        return cause, "set it and wait for it equally often in each iteration, or leave sync to the compiler"


def _joins_pipes(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.Flag) or (isinstance(stmt, ir.Barrier) and stmt.pipe is None)


def _passes_between_cores(loop: ir.For, arch: Arch) -> bool:
    """Whether the loop copies from one kind of core to the other, directly or through a tensor."""
    tensors: dict[Core, set[ir.Buffer]] = {core: set() for core in SEPARATE_CORES}
    for call in ir.find(loop.body, ir.Call):
        buffers = {region.buffer.root for region, _ in call.regions()}
        cores = {core for buffer in buffers if (core := arch.owner(buffer.memory))}
        if len(cores) > 1:
            return True
        for core in cores:
            tensors[core] |= {buffer for buffer in buffers if buffer.memory is Memory.GM}
    return bool(tensors[Core.CUBE] & tensors[Core.VECTOR] & set(ir.written_buffers(loop.body)))
