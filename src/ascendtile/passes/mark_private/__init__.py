"""Records in each loop the buffers that are dead between its iterations, while tile ops still show that."""

from dataclasses import replace

from ascendtile import ir
from ascendtile.analysis.liveness import private_buffers

from ..context import Context
from .leftovers import Leftovers, partly_loaded


def mark_private(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    private = _private_buffers(kernel.body)

    def mark(block: ir.Block) -> ir.Block:
        marked = [(stmt, ir.map_blocks(stmt, mark)) for stmt in block]
        return tuple(
            replace(new, private=private[old]) if isinstance(new, ir.For) else new for old, new in marked
        )

    return kernel.with_body(mark(kernel.body))


def _private_buffers(body: ir.Block) -> dict[ir.Stmt, tuple[ir.Buffer, ...]]:
    """A buffer that is loaded in part counts as dead too, if what is left over in it cannot be observed."""
    private = private_buffers(body)
    unobserved: dict[ir.Stmt, set[ir.Buffer]] = {}
    analyses = {}
    for loop in ir.find(body, ir.For):
        if (buffers := partly_loaded(loop).difference(private[loop])) and not any(ir.find(loop, ir.Break)):
            analyses[loop] = Leftovers(loop, buffers)
            unobserved[loop] = buffers - analyses[loop].observed
    while any(unobserved.values()):
        hoped, count = private_buffers(body, unobserved), sum(map(len, unobserved.values()))
        for loop, analysis in analyses.items():
            for kept in analysis.remaining.keys() - set(hoped[loop]):
                unobserved[loop] -= analysis.remaining[kept]
        if count == sum(map(len, unobserved.values())):
            return hoped
    return private
