"""Gives one vector core each scalar store to GM that the cube core, which makes the others, cannot compute.

    A[cid] = sqrt(A[cid])   ->   barrier; if vid == 0: A[cid] = sqrt(A[cid]); barrier

The barriers between the vector cores are needed only if another statement uses the tensor.
"""

import itertools
from collections import Counter
from collections.abc import Collection

from ascendtile import ir
from ascendtile.analysis.uniformity import Taint
from ascendtile.hardware import Memory

from .context import Context
from .vector_pair import barrier_id, vector_barrier


def store_once(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    # With `threads`, there is one vector core, or `share_rows` has already chosen one.
    return on_first_vector_core(kernel, set() if kernel.threads else _moved_stores(kernel), context)


def on_first_vector_core(kernel: ir.Kernel, stores: Collection[ir.Stmt], context: Context) -> ir.Kernel:
    if not stores:
        return kernel
    users, edits = _users(kernel.body), ir.Edits()
    for stmt in (stmt for stmt in ir.statements(kernel.body) if stmt in stores):
        edits.replaced[stmt] = (ir.If(ir.equal(kernel.vid, 0), (stmt,), span=stmt.span),)
        if any(users[buffer] > _users(stmt)[buffer] for buffer in ir.written_buffers(stmt)):
            flag_id = barrier_id(kernel, context.arch)
            edits.before[stmt].append(vector_barrier(flag_id, stmt))
            edits.after[stmt].append(vector_barrier(flag_id, stmt))
    return kernel.with_body(edits.apply(kernel.body))


def _users(root: "ir.Stmt | ir.Block") -> Counter[ir.Buffer]:
    return Counter(buffer for stmt in ir.statements(root) for buffer in ir.buffers_in(stmt, skip_blocks=True))


def uniform_loops(kernel: ir.Kernel) -> set[ir.Stmt]:
    """Each `T.Parallel` outside any scope that touches only GM, and is the same on both vector cores."""
    loops = set(ir.find(kernel.body, ir.Parallel))
    loops = {loop for loop in loops if all(it.memory is Memory.GM for it in ir.buffers_in(loop))}
    if kernel.threads or not loops:
        return set()
    outers = (it for it in ir.statements(kernel.body) if isinstance(it, ir.Scope | ir.Parallel))
    enclosed = {it for outer in outers for it in ir.statements(outer.body)}
    divergent = {stmt for stmt, _ in Taint.divergent(kernel).statements()}
    # Both cores need whatever a loop leaves in a variable.
    is_local = (ir.declared_in(it.body).issuperset(a.var for a in ir.find(it, ir.Assign)) for it in loops)
    local = set(itertools.compress(loops, is_local)) - enclosed
    return {loop for loop in local if ir.written_buffers(loop) and divergent.isdisjoint(ir.statements(loop))}


def _moved_stores(kernel: ir.Kernel) -> set[ir.Stmt]:
    """The stores outside any scope that are uniform on the vector cores, and that only they can compute."""
    stores: set[ir.Stmt] = {s for s in ir.find(kernel.body, ir.Store) if s.buffer.memory is Memory.GM}
    stores -= {stmt for scope in ir.find(kernel.body, ir.Scope) for stmt in ir.statements(scope)}
    if stores:
        stores &= {stmt for stmt, _ in Taint.vector_only(kernel).statements()}
        stores -= {stmt for stmt, _ in Taint.divergent(kernel).statements()}
    return stores
