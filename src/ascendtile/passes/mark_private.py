"""Records in each loop the buffers that are dead between its iterations, while tile ops still show that."""

from dataclasses import replace

from ascendtile import ir
from ascendtile.analysis.liveness import private_buffers

from .context import Context


def mark_private(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    private = private_buffers(kernel.body)

    def mark(block: ir.Block) -> ir.Block:
        marked = [(stmt, ir.map_blocks(stmt, mark)) for stmt in block]
        return tuple(
            replace(new, private=private[old]) if isinstance(new, ir.For) else new for old, new in marked
        )

    return kernel.with_body(mark(kernel.body))
