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

_STAGES, _STAGES_ON_CHIP = 4, 2


class _Use(NamedTuple):
    core: Core | None
    mode: ir.Mode
    is_invariant: bool
    """It is made in every iteration, at the same place."""
    position: int
    """Which statement of the loop's body makes it."""


def add_workspace_slots(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    if len({scope.core for scope in ir.find(kernel.body, ir.Scope)}) < 2:
        return kernel
    bufferer = _MultiBufferer(kernel, context)
    body = bufferer.block(kernel.body)
    kept = tuple(workspace for workspace in kernel.workspaces if workspace not in bufferer.widened)
    widened = (it for it in bufferer.widened.values() if it.memory is Memory.GM)
    return replace(kernel, body=body, workspaces=(*kept, *widened))


class _MultiBufferer:
    def __init__(self, kernel: ir.Kernel, context: Context) -> None:
        self.context = context
        self.body, self.hidden = kernel.body, set(kernel.workspaces)
        is_automatic = context.options.cross_sync and not _has_cross_flags(kernel.body)
        self.acts_unasked = is_automatic and context.wants(PassConfigKey.OVERLAP_CORES)
        self.counts = Counter(region.buffer for region, _ in ir.accesses(kernel.body))
        self.hidden |= {buffer for buffer in self.counts if buffer.is_shared}
        self.widened: dict[ir.Buffer, ir.Buffer] = {}

    def block(self, block: ir.Block) -> ir.Block:
        return tuple(self._statement(stmt) for stmt in block)

    def _statement(self, stmt: ir.Stmt) -> ir.Stmt:
        before = len(self.widened)
        stmt = stmt if isinstance(stmt, ir.Scope) else ir.map_blocks(stmt, self.block)
        # Only the innermost loop that the cores share is overlapped.
        if not isinstance(stmt, ir.For) or len(self.widened) > before:
            return stmt
        if stmt.workspace_stages > 1:  # A schedule has given its tensors stages.
            return (
                stmt if self.context.wants(PassConfigKey.OVERLAP_CORES) else replace(stmt, workspace_stages=1)
            )
        if not (is_pipelined(stmt) or self.acts_unasked):
            return stmt
        uses = _shared_uses(stmt)
        if not uses:
            if is_pipelined(stmt) and self._has_counterpart(stmt):
                cause = "the other core's part of each iteration is in another loop"
                self._hold_back(stmt, cause, "write the work of both in one loop", is_missed=True)
            return stmt
        if obstacle := self._obstacle(stmt, uses):
            # Tiles that move from one iteration to the next are in stages of the user's making.
            is_missed = is_pipelined(stmt) and any(found[0].is_invariant for found in uses.values())
            self._hold_back(stmt, *obstacle, is_missed=is_missed)
            return stmt
        most = _STAGES_ON_CHIP if any(tensor.is_shared for tensor in uses) else _STAGES
        stages = int(min(most, max(ir.bounds(stmt.extent)[1], 2)))
        self.widened |= {tensor: replace(tensor, shape=(stages, *tensor.shape)) for tensor in uses}
        return replace(stmt, body=self._in_stages(stmt.body, stmt.var % stages), workspace_stages=stages)

    def _hold_back(self, loop: ir.For, cause: str, remedy: str, is_missed: bool) -> None:
        is_news = all(warning.span != loop.span for warning in self.context.warnings)
        self.context.hold_back(PassConfigKey.OVERLAP_CORES, loop.span, cause, remedy, is_missed and is_news)

    def _has_counterpart(self, loop: ir.For) -> bool:
        """Whether each iteration sends a tile to a loop of the other core, and waits for its answer."""
        if _has_cross_flags(loop.body):
            return False
        mine = _fixed_uses(loop)
        for other in ir.find(self.body, ir.For) if mine else ():
            theirs = _fixed_uses(other)
            pairs = ((use, theirs[tensor]) for tensor, use in mine.items() if tensor in theirs)
            if len({a.mode for a, b in pairs if a.core is not b.core and a.mode is not b.mode}) > 1:
                return True
        return False

    def _obstacle(self, loop: ir.For, uses: dict[ir.Buffer, list[_Use]]) -> tuple[str, str] | None:
        """The cause for which the loop's tensors cannot have stages, and the remedy."""
        if ir.breaks_out(loop.body):
            return "the loop can be left early", "compute its trip count first"
        options = self.context.options
        if _has_cross_flags(loop.body):
            return "the loop has cross flags or a `T.sync_all`", "remove them, and set TL_ASCEND_AUTO_CV_SYNC"
        if not (options.auto_sync or loop.is_automatic):
            return "the loop keeps its own sync", "remove its flags, and set TL_ASCEND_AUTO_SYNC"
        for tensor, found in uses.items():
            if tensor not in self.hidden and not options.cross_sync:
                remedy = "set TL_ASCEND_AUTO_CV_SYNC and TL_ASCEND_AUTO_CV_COMBINE"
                return "automatic sync between the cores is off", remedy
            if tensor not in self.hidden and tensor not in options.discarded:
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


def _has_cross_flags(block: ir.Block) -> bool:
    return any(isinstance(stmt, ir.SetCross | ir.WaitCross | ir.SyncAll) for stmt in ir.statements(block))


def _uses(loop: ir.For) -> dict[ir.Buffer, list[_Use]]:
    """The uses of each tensor in a loop, in the order of the text."""
    uses: dict[ir.Buffer, list[_Use]] = {}
    counters = {inner.var for inner in ir.find(loop.body, ir.For)}
    changing = ir.declared_in((loop,)) - counters

    def is_invariant(value: Any) -> bool:
        return ir.is_pure(value) and changing.isdisjoint(ir.variables(ir.expand(value)))

    def visit(block: ir.Block, core: Core | None, is_sure: bool, position: int) -> None:
        for stmt in block:
            for region, mode in ir.own_accesses(stmt):
                if not region.buffer.is_private:
                    is_same = is_sure and all(map(is_invariant, (*region.starts, *region.extents)))
                    uses.setdefault(region.buffer, []).append(_Use(core, mode, is_same, position))
            control = getattr(stmt, "condition", getattr(stmt, "extent", 0))
            for inner in ir.blocks_of(stmt):
                runs_alike = is_sure and is_invariant(control) and not ir.breaks_out(inner)
                visit(inner, stmt.core if isinstance(stmt, ir.Scope) else core, runs_alike, position)

    for position, stmt in enumerate(loop.body):
        visit((stmt,), None, True, position)
    return uses


def _fixed_uses(loop: ir.For) -> dict[ir.Buffer, _Use]:
    return {tensor: found[0] for tensor, found in _uses(loop).items() if found[0].is_invariant}


def _shared_uses(loop: ir.For) -> dict[ir.Buffer, list[_Use]]:
    """The uses of each tensor that passes between the cores in a loop."""
    return {
        tensor: found
        for tensor, found in _uses(loop).items()
        if len({use.core for use in found}) > 1 and any(use.mode is not ir.Mode.READ for use in found)
    }


def _is_handed_on(uses: list[_Use]) -> bool:
    """Whether one core first writes the same parts in each iteration, and only the other core then reads."""
    reads = [use for use in uses if use.mode is ir.Mode.READ]
    writes = [use for use in uses if use.mode is not ir.Mode.READ]
    writer = writes[0].core
    if not all(use.core is writer and use.mode is ir.Mode.WRITE and use.is_invariant for use in writes):
        return False
    if not reads or any(use.core in (None, writer) for use in reads):
        return False
    # `insert_cross_sync` puts the reads of an empty tensor after the other core's write, wherever they stand.
    is_reordered = reads[-1].position < writes[0].position and 1 in (len(reads), len(writes))
    return uses[: len(writes)] == writes or (is_reordered and all(use.is_invariant for use in reads))
