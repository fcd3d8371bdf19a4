"""Gives each dump the block that the user wrote it for, which the optimiser may later run on another.

dump_tensor(x, "scores", 8)   ->   dump(x, "scores", 8, block=cid)
"""

from dataclasses import replace

from ascendtile import ir
from ascendtile.ops import debug, is_call

from .context import Context


def locate_dumps(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    def locate(stmt: ir.Stmt) -> ir.Stmt:
        if not is_call(stmt, debug.dump_tensor):
            return stmt
        return replace(debug.dump(*stmt.args, kernel.cid), span=stmt.span)

    has_dumps = any(is_call(stmt, debug.dump_tensor) for stmt in ir.statements(kernel.body))
    return kernel.with_body(ir.map_statements(kernel.body, locate)) if has_dumps else kernel
