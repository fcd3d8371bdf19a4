"""Dead-code elimination."""

from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware import Memory


def without_dead_code(block: ir.Block) -> ir.Block:
    needed: set[ir.Var] = set()
    count = -1
    # A loop may assign a variable below the place that needs it.
    while count != (count := sum(var.mutable for var in needed)):
        result = _live(block, needed)
    return result


def _live(block: ir.Block, needed: set[ir.Var]) -> ir.Block:
    kept: list[ir.Stmt] = []
    for stmt in reversed(block):
        if isinstance(stmt, ir.Let | ir.Assign) and stmt.var not in needed:
            continue
        if ir.blocks_of(stmt):
            found = _live_compound(stmt, needed)
            if found is None:
                continue
            stmt = found
        if not (_is_full_barrier(stmt) and kept and _is_full_barrier(kept[-1])):
            needed.update(node for node in ir.walk(stmt, skip_blocks=True) if isinstance(node, ir.Var))
            kept.append(stmt)
    return tuple(reversed(kept))


def _is_full_barrier(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.Barrier) and stmt.pipe is None


def _may_poll(stmt: ir.Stmt) -> bool:
    loops = ir.find(stmt, ir.Forever)
    return any(buffer.memory is Memory.GM for loop in loops for buffer in ir.buffers_in(loop))


def _is_idle(leaf: ir.Stmt, within: ir.Stmt, needed: set[ir.Var]) -> bool:
    """Whether nothing outside `within` could tell that the statement has run."""
    if isinstance(leaf, ir.Assign):
        return leaf.var not in needed
    is_loop = isinstance(within, ir.For | ir.Forever)
    return isinstance(leaf, ir.Barrier | ir.Let) or (isinstance(leaf, ir.Break) and is_loop)


def _live_compound(stmt: ir.Stmt, needed: set[ir.Var]) -> ir.Stmt | None:
    trial = set(needed) if isinstance(stmt, ir.For | ir.Forever) else needed
    stmt = ir.map_blocks(stmt, lambda inner: _live(inner, trial))
    leaves = [leaf for inner in ir.blocks_of(stmt) for leaf in ir.statements(inner) if not ir.blocks_of(leaf)]
    barriers = [leaf for leaf in leaves if isinstance(leaf, ir.Barrier)]
    # Were its condition dropped, a barrier would hide the races of the other branch from the checker.
    kept = (isinstance(stmt, ir.Scope | ir.If) and barriers) or _may_poll(stmt)
    if not kept and all(_is_idle(leaf, stmt, needed) for leaf in leaves):
        pipes = {barrier.pipe for barrier in barriers}
        return replace(barriers[0], pipe=pipes.pop() if len(pipes) == 1 else None) if barriers else None
    needed |= trial
    if isinstance(stmt, ir.If) and not stmt.body:
        return replace(stmt, condition=ir.unary("not", stmt.condition), body=stmt.otherwise, otherwise=())
    return stmt
