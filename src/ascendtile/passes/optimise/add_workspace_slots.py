"""Gives each tile that the cores hand to each other a stage for every iteration in flight.

A core can then write again before the other has read, so `overlap_cores` can pipeline the loop.
"""

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.hardware import Core, Memory

from ..context import Context
from ..options import PassConfigKey
from .stages import is_pipelined

_STAGES = 4


class _Use(NamedTuple):
    core: Core | None
    mode: ir.Mode
    is_invariant: bool
    """It is made in every iteration, at the same place."""


def add_workspace_slots(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    options = context.options
    cores = {scope.core for scope in ir.find(kernel.body, ir.Scope)}
    by_hand = any(
        isinstance(stmt, ir.SetCross | ir.WaitCross | ir.SyncAll) for stmt in ir.statements(kernel.body)
    )
    if len(cores) < 2 or by_hand or not options.cross_sync:
        return kernel
    bufferer = _MultiBufferer(kernel, context)
    body = bufferer.block(kernel.body)
    kept = tuple(workspace for workspace in kernel.workspaces if workspace not in bufferer.widened)
    return replace(kernel, body=body, workspaces=(*kept, *bufferer.widened.values()))


class _MultiBufferer:
    def __init__(self, kernel: ir.Kernel, context: Context) -> None:
        self.context = context
        self.ours = {*kernel.workspaces, *context.options.discarded}
        self.counts = Counter(region.buffer for region, _ in ir.accesses(kernel.body))
        self.widened: dict[ir.Buffer, ir.Buffer] = {}

    def block(self, block: ir.Block) -> ir.Block:
        return tuple(self._statement(stmt) for stmt in block)

    def _statement(self, stmt: ir.Stmt) -> ir.Stmt:
        before = len(self.widened)
        stmt = stmt if isinstance(stmt, ir.Scope) else ir.map_blocks(stmt, self.block)
        # Only the innermost loop that the cores share is overlapped.
        if not isinstance(stmt, ir.For) or len(self.widened) > before:
            return stmt
        is_asked = stmt.stages > 1 and (self.context.options.auto_sync or stmt.is_automatic)
        if not (is_asked or self.context.wants(PassConfigKey.OVERLAP_CORES)):
            return stmt
        uses = _shared_uses(stmt)
        if not uses:
            return stmt
        if obstacle := self._obstacle(stmt, uses):
            # Tiles that move from one iteration to the next are in stages of the user's making.
            is_missed = is_pipelined(stmt) and any(found[0].is_invariant for found in uses.values())
            self.context.hold_back(PassConfigKey.OVERLAP_CORES, stmt.span, *obstacle, is_asked=is_missed)
            return stmt
        stages = int(min(_STAGES, max(ir.bounds(stmt.extent)[1], 2)))
        self.widened |= {tensor: replace(tensor, shape=(stages, *tensor.shape)) for tensor in uses}
        return replace(stmt, body=self._in_stages(stmt.body, stmt.var % stages), workspace_stages=stages)

    def _obstacle(self, loop: ir.For, uses: dict[ir.Buffer, list[_Use]]) -> tuple[str, str] | None:
        """The cause for which the loop's tensors cannot have stages, and the remedy."""
        if ir.breaks_out(loop.body):
            return "the loop can be left early", "compute its trip count first"
        for tensor, found in uses.items():
            if tensor not in self.ours:
                remedy = "name it there, or copy straight from L0C to UB and from UB to L1"
                return f"{tensor.name} is the caller's, not named by workspace_idx", remedy
            if len(found) != self.counts[tensor] or not _is_handed_on(found):
                cause = (
                    f"{tensor.name} is not written by one core and then read by the other in each iteration"
                )
                return cause, "use a tensor for each hand-over, at the same place in each iteration"
        return None

    def _in_stages(self, body: ir.Block, stage: ir.Int) -> ir.Block:
        def move(node: Any) -> Any:
            if isinstance(node, ir.Region) and node.buffer in self.widened:
                return ir.Region(self.widened[node.buffer], (stage, *node.starts), (1, *node.extents))
            if isinstance(node, ir.Load | ir.Store) and node.buffer in self.widened:
                return replace(node, buffer=self.widened[node.buffer], indices=(stage, *node.indices))
            return node

        return ir.rewrite(body, move)


def _shared_uses(loop: ir.For) -> dict[ir.Buffer, list[_Use]]:
    """The uses of each tensor that passes between the cores in a loop."""
    uses: dict[ir.Buffer, list[_Use]] = {}
    counters = {inner.var for inner in ir.find(loop.body, ir.For)}
    changing = ir.declared_in((loop,)) - counters

    def is_invariant(value: Any) -> bool:
        return ir.is_pure(value) and changing.isdisjoint(ir.variables(ir.expand(value)))

    def visit(block: ir.Block, core: Core | None, is_sure: bool) -> None:
        for stmt in block:
            for region, mode in ir.own_accesses(stmt):
                if region.memory is Memory.GM:
                    is_same = is_sure and all(map(is_invariant, (*region.starts, *region.extents)))
                    uses.setdefault(region.buffer, []).append(_Use(core, mode, is_same))
            control = getattr(stmt, "condition", getattr(stmt, "extent", 0))
            for inner in ir.blocks_of(stmt):
                visit(
                    inner,
                    stmt.core if isinstance(stmt, ir.Scope) else core,
                    is_sure and is_invariant(control),
                )

    visit(loop.body, None, True)
    return {
        tensor: found
        for tensor, found in uses.items()
        if len({use.core for use in found}) > 1 and any(use.mode is not ir.Mode.READ for use in found)
    }


def _is_handed_on(uses: list[_Use]) -> bool:
    """Whether one core first writes the same parts in each iteration, and only the other core then reads."""
    count = sum(use.mode is not ir.Mode.READ for use in uses)
    write = _Use(uses[0].core, ir.Mode.WRITE, is_invariant=True)
    is_filled = all(use == write for use in uses[:count])
    return is_filled and all(use.core not in (None, write.core) for use in uses[count:])
