"""Gives one vector core each scalar store to GM that the cube core, which makes the others, cannot compute.

    A[cid] = sqrt(A[cid])   ->   barrier; if vid == 0: A[cid] = sqrt(A[cid]); barrier

The barriers between the vector cores are needed only if another statement uses the tensor.
"""

from collections import Counter

from ascendtile import ir
from ascendtile.analysis.uniformity import Taint
from ascendtile.hardware import Memory

from .context import Context
from .vector_pair import barrier_id, vector_barrier


def store_once(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    # With `threads`, there is one vector core, or `share_rows` has already chosen one.
    stores = set() if kernel.threads else _moved_stores(kernel)
    if not stores:
        return kernel
    users = Counter(b for stmt in ir.statements(kernel.body) for b in ir.buffers_in(stmt, skip_blocks=True))

    def once(stmt: ir.Stmt) -> "ir.Stmt | ir.Block":
        if not (isinstance(stmt, ir.Store) and stmt in stores):
            return stmt
        first_only = ir.If(ir.equal(kernel.vid, 0), (stmt,), span=stmt.span)
        if users[stmt.buffer.root] == 1:
            return first_only
        flag_id = barrier_id(kernel, context.arch)
        return vector_barrier(flag_id, stmt), first_only, vector_barrier(flag_id, stmt)

    return kernel.with_body(ir.map_statements(kernel.body, once))


def _moved_stores(kernel: ir.Kernel) -> set[ir.Stmt]:
    """The stores outside any scope that are uniform on the vector cores, and that only they can compute."""
    stores: set[ir.Stmt] = {s for s in ir.find(kernel.body, ir.Store) if s.buffer.memory is Memory.GM}
    stores -= {stmt for scope in ir.find(kernel.body, ir.Scope) for stmt in ir.statements(scope)}
    if stores:
        stores &= {stmt for stmt, _ in Taint.vector_only(kernel).statements()}
        stores -= {stmt for stmt, _ in Taint.divergent(kernel).statements()}
    return stores
