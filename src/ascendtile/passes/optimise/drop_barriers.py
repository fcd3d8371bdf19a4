"""Drops a kernel's own barriers where the compiler orders the pipes anyway, with narrower flags."""

from ascendtile import ir

from ..context import Context
from ..options import PassConfigKey


def drop_barriers(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    barriers = list(ir.find(kernel.body, ir.Barrier))
    if not barriers or not context.wants(PassConfigKey.DROP_BARRIERS):
        return kernel
    if any(
        isinstance(stmt, ir.SetCross | ir.WaitCross | ir.SyncAll | ir.Forever)
        for stmt in ir.statements(kernel.body)
    ):
        context.remark(
            "drop_barriers", barriers[0].span, "held back: the barriers may serve the sync between cores"
        )
        return kernel
    context.remark("drop_barriers", barriers[0].span, f"{len(barriers)} barriers give way to automatic sync")
    return kernel.with_body(ir.map_statements(kernel.body, lambda s: () if isinstance(s, ir.Barrier) else s))
