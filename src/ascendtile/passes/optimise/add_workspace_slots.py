"""Gives each tile that the cores hand to each other a slot for every trip in flight.

Then neither core waits for the other's read before it writes again, and `overlap_cores` may skew the loop.
"""

from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.hardware import Core, Memory

from ..context import Context
from ..options import PassConfigKey

_SLOTS = 4
_NAME = "overlap_cores"
_Use = tuple[Core | None, ir.Mode, ir.Region, bool]
"""By which core, how, where, and whether it is the same in every trip."""


def add_workspace_slots(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    options = context.options
    cores = {scope.core for scope in ir.find(kernel.body, ir.Scope)}
    by_hand = any(
        isinstance(stmt, ir.SetCross | ir.WaitCross | ir.SyncAll) for stmt in ir.statements(kernel.body)
    )
    if len(cores) < 2 or by_hand or not (options.auto_sync and options.cross_sync):
        return kernel
    slotter = _Slotter(kernel, context)
    body = slotter.block(kernel.body)
    kept = tuple(workspace for workspace in kernel.workspaces if workspace not in slotter.slotted)
    return replace(kernel, body=body, workspaces=(*kept, *slotter.slotted.values()))


class _Slotter:
    def __init__(self, kernel: ir.Kernel, context: Context) -> None:
        self.context = context
        self.ours = {*kernel.workspaces, *context.options.discarded}
        self.counts = _use_counts(kernel.body)
        self.slotted: dict[ir.Buffer, ir.Buffer] = {}

    def block(self, block: ir.Block) -> ir.Block:
        return tuple(self._statement(stmt) for stmt in block)

    def _statement(self, stmt: ir.Stmt) -> ir.Stmt:
        before = len(self.slotted)
        stmt = stmt if isinstance(stmt, ir.Scope) else ir.map_blocks(stmt, self.block)
        # Only the innermost loop that the cores share is overlapped.
        if not isinstance(stmt, ir.For) or len(self.slotted) > before:
            return stmt
        if not (stmt.stages > 1 or self.context.wants(PassConfigKey.OVERLAP_CORES)):
            return stmt
        uses = _shared_uses(stmt)
        if not uses:
            return stmt
        if obstacle := self._obstacle(stmt, uses):
            self.context.remark(_NAME, stmt.span, f"held back: {obstacle}")
            return stmt
        slots = int(min(_SLOTS, max(ir.bounds(stmt.extent)[1], 2)))
        self.slotted |= {tensor: replace(tensor, shape=(slots, *tensor.shape)) for tensor in uses}
        return replace(stmt, body=self._in_slots(stmt.body, stmt.var % slots), workspace_stages=slots)

    def _obstacle(self, loop: ir.For, uses: dict[ir.Buffer, list[_Use]]) -> str | None:
        if ir.breaks_out(loop.body):
            return "the loop can be left early"
        for tensor, found in uses.items():
            if tensor not in self.ours:
                return f"{tensor.name} is the caller's, not named by workspace_idx"
            if len(found) != self.counts[tensor] or not _is_handed_on(found):
                return (
                    f"{tensor.name} is not simply filled by one core and then read by the other in each trip"
                )
        return None

    def _in_slots(self, body: ir.Block, slot: ir.Int) -> ir.Block:
        def move(node: Any) -> Any:
            if isinstance(node, ir.Region) and node.buffer in self.slotted:
                return ir.Region(self.slotted[node.buffer], (slot, *node.starts), (1, *node.extents))
            if isinstance(node, ir.Load | ir.Store) and node.buffer in self.slotted:
                return replace(node, buffer=self.slotted[node.buffer], indices=(slot, *node.indices))
            return node

        return ir.rewrite(body, move)


def _use_counts(block: ir.Block) -> dict[ir.Buffer, int]:
    tensors = [region.buffer for region, _ in ir.accesses(block) if region.memory is Memory.GM]
    return {tensor: tensors.count(tensor) for tensor in set(tensors)}


def _shared_uses(loop: ir.For) -> dict[ir.Buffer, list[_Use]]:
    """The uses of each tensor that passes between the cores in a loop."""
    uses: dict[ir.Buffer, list[_Use]] = {}
    counters = {inner.var for inner in ir.find(loop.body, ir.For)}
    changing = ir.declared_in((loop,)) - counters

    def is_fixed(value: Any) -> bool:
        return ir.is_pure(value) and changing.isdisjoint(ir.variables(ir.expand(value)))

    def visit(block: ir.Block, core: Core | None, is_sure: bool) -> None:
        for stmt in block:
            for region, mode in ir.own_accesses(stmt):
                if region.memory is Memory.GM:
                    is_same = is_sure and all(map(is_fixed, (*region.starts, *region.extents)))
                    uses.setdefault(region.buffer, []).append((core, mode, region, is_same))
            steering = getattr(stmt, "condition", getattr(stmt, "extent", 0))
            for inner in ir.blocks_of(stmt):
                visit(
                    inner, stmt.core if isinstance(stmt, ir.Scope) else core, is_sure and is_fixed(steering)
                )

    visit(loop.body, None, True)
    return {
        tensor: found
        for tensor, found in uses.items()
        if len({core for core, *_ in found}) > 1 and any(mode is not ir.Mode.READ for _, mode, *_ in found)
    }


def _is_handed_on(uses: list[_Use]) -> bool:
    writes = [use for use in uses if use[1] is not ir.Mode.READ]
    writer = writes[0][0]
    is_filled = all(
        (core, mode, is_same) == (writer, ir.Mode.WRITE, True) for core, mode, _, is_same in writes
    )
    return (
        is_filled
        and uses[: len(writes)] == writes
        and all(use[0] not in (None, writer) for use in uses[len(writes) :])
    )
