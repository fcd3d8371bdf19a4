"""Guards scalar accesses to GM in innermost loops: outside the tensor, loads give 0 and stores vanish."""

from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.hardware import Memory

from .context import Context


def guard_scalars(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    def guard_loop(stmt: ir.Stmt) -> ir.Stmt:
        if not isinstance(stmt, ir.For) or next(ir.find(stmt.body, ir.For), None):
            return stmt
        return replace(stmt, body=ir.rewrite(stmt.body, _guarded))

    return (
        kernel.with_body(ir.map_statements(kernel.body, guard_loop))
        if context.options.guard_scalars
        else kernel
    )


def _guarded(node: Any) -> Any:
    if not isinstance(node, ir.Load | ir.Store) or node.buffer.memory is not Memory.GM:
        return node
    inside: Any = True
    for index, size in zip(node.indices, node.buffer.shape, strict=True):
        inside = ir.both(inside, ir.both(ir.simplify(index >= 0), ir.simplify(index < size)))
    if isinstance(inside, bool):
        return node
    if isinstance(node, ir.Load):
        return ir.select(inside, node, ir.const(0, node.dtype))
    return ir.If(inside, (node,), span=node.span)
