"""Issues a loop's loads an iteration early, where they would otherwise stand behind its other work.

    for k in range(n):               load(x[0])
        load(x[k % 2])        ->     for k in range(n):
        work(x[k % 2])                   if k + 1 < n: load(x[(k + 1) % 2])
                                         work(x[k % 2])

The scalar unit issues in order. It stops at a full queue and where it reads a result, so it would reach the
next load only when most of the work before it is done.
"""

from dataclasses import replace

from ascendtile import ir
from ascendtile.analysis.liveness import LiveRanges
from ascendtile.hardware import Core, Memory, Pipe

from ..context import Context
from ..options import PassConfigKey
from ..plan_memory import allocations_of, by_memory, has_room
from .stages import recomputable

_ORDERED = ir.Break | ir.Flag | ir.Barrier | ir.SetCross | ir.WaitCross | ir.SyncAll


def prefetch(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    if not context.wants(PassConfigKey.PREFETCH):
        return kernel
    written, moved = {it.root for it in ir.written_buffers(kernel.body)}, list[ir.For]()

    def change(loop: ir.Stmt) -> "ir.Stmt | ir.Block":
        if not (isinstance(loop, ir.For) and loop.rotated and _stalls(loop.body, context)):
            return loop
        if not (loads := _movable_loads(loop, written)):
            return loop
        moved.append(loop)
        return _prefetching(loop, loads)

    # On the cube core it must be asked for, since a tile's first load then no longer overlaps the last tile.
    is_asked = PassConfigKey.PREFETCH in context.options.demanded
    scopes = (it for it in ir.find(kernel.body, ir.Scope) if it.core is not Core.CUBE or is_asked)
    changed: dict[ir.Stmt, ir.Stmt] = {scope: ir.map_statements((scope,), change)[0] for scope in scopes}
    if not moved:
        return kernel
    body = tuple(changed.get(scope, scope) for scope in kernel.body)
    # The first loads now come before the loop, where their buffers may have shared space with others.
    allocations = (allocations_of(LiveRanges((scope,))).values() for scope in body)
    if not all(has_room(it, context.options) for some in allocations for it in by_memory(some).values()):
        return kernel
    for loop in moved:
        context.remark("prefetch", loop.span, "each iteration starts the loads of the next")
    return kernel.with_body(body)


def _stalls(body: ir.Block, context: Context) -> bool:
    body = ir.map_statements(body, lambda stmt: () if stmt.span in context.printing else stmt)
    reads_results = any(it.buffer.memory is Memory.UB for it in ir.find(body, ir.Load))
    return reads_results or _queued(body) > context.options.chip.costs.queue_depth


def _queued(block: ir.Block) -> float:
    """About how many places a block takes in the queue of V or MTE1, with sync after each of its steps."""
    total = 0.0
    for stmt in block:
        if isinstance(stmt, ir.Instr):
            total += 2 * (stmt.pipe in (Pipe.V, Pipe.MTE1))
        elif not (isinstance(stmt, ir.If) and stmt.is_rare):
            times = ir.bounds(stmt.extent)[1] if isinstance(stmt, ir.For) else 1
            total += sum(inner * times for it in ir.blocks_of(stmt) if (inner := _queued(it)))
    return total


def _movable_loads(loop: ir.For, written: set[ir.Buffer]) -> list[ir.Stmt]:
    """The loads into the loop's stages that depend on nothing else in their iteration."""
    if any(isinstance(stmt, _ORDERED) for stmt in ir.statements(loop.body)):
        return []
    tied = ir.declared_in(loop.body) - {let.var for let in recomputable(loop.body)}
    loads, touched = [], set[ir.Buffer]()
    for stmt in loop.body:
        buffers = {it.root for it in ir.buffers_in(stmt)}
        local = {it for it in buffers if it.memory is not Memory.GM}
        is_load = local and all(_only_loads(it) for it in ir.statements(stmt)) and ir.is_pure(stmt)
        is_free = local <= set(loop.rotated) - touched and written.isdisjoint(buffers - local)
        if is_load and is_free and tied.isdisjoint(ir.variables(stmt) - ir.declared_in((stmt,))):
            loads.append(stmt)
        else:
            touched |= local
    return loads


def _only_loads(stmt: ir.Stmt) -> bool:
    if isinstance(stmt, ir.Instr):
        return stmt.pipe is Pipe.MTE2
    return isinstance(stmt, ir.Let | ir.For | ir.If | ir.Bundle)


def _prefetching(loop: ir.For, loads: list[ir.Stmt]) -> ir.Block:
    needed, lets = ir.variables(tuple(loads)), list[ir.Stmt]()
    for let in reversed(recomputable(loop.body)):
        if let.var in needed:
            lets.insert(0, let)
            needed |= ir.variables(let.value)

    def loading(iteration: ir.Int) -> ir.Stmt:
        body = ir.rewrite(ir.substitute((*lets, *loads), {loop.var: iteration}), _afresh)
        return ir.If(ir.binary("<", iteration, loop.extent), body, span=loop.span)

    rest = (stmt for stmt in loop.body if stmt not in loads)
    return loading(0), replace(loop, body=(loading(loop.var + 1), *rest))


def _afresh(node: ir.Node) -> ir.Node:
    """Passes key on statements, so a copy must be a statement of its own."""
    return replace(node) if isinstance(node, ir.Stmt) else node
