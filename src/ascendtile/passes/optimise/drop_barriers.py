"""Drops a kernel's own barriers where the compiler orders the pipes anyway, with narrower flags."""

from types import UnionType

from ascendtile import ir

from ..context import Context
from ..options import PassConfigKey


def drop_barriers(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    barriers = list(ir.find(kernel.body, ir.Barrier))
    if not barriers or not context.wants(PassConfigKey.DROP_BARRIERS):
        return kernel
    span = barriers[0].span
    if waits_for_other_cores(kernel.body):
        cause = "the barriers may serve the sync between cores"
        context.hold_back(PassConfigKey.DROP_BARRIERS, span, cause, "remove those that do not")
        return kernel
    context.remark("drop_barriers", span, f"{len(barriers)} barriers give way to automatic sync")
    return kernel.with_body(without(kernel.body, ir.Barrier))


def waits_for_other_cores(block: ir.Block) -> bool:
    """Whether it has the user's sync between cores, or a `while` loop, which may be polling."""
    return any(
        isinstance(s, ir.SetCross | ir.WaitCross | ir.SyncAll | ir.Forever) for s in ir.statements(block)
    )


def without(block: ir.Block, kinds: type | UnionType) -> ir.Block:
    return ir.map_statements(block, lambda stmt: () if isinstance(stmt, kinds) else stmt)
