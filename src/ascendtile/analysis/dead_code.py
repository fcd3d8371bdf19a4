"""Dead-code elimination: removes definitions that are not live, and the control flow left empty."""

from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware import Memory

from .liveness import Storage, operands


def without_dead_code(block: ir.Block) -> ir.Block:
    live: set[Storage] = set()
    count = -1
    # A loop may assign a variable below the statement that reads it, so iterate to a fixed point.
    while count != (count := sum(isinstance(it, ir.Var) and it.mutable for it in live)):
        result = _pruned(block, live)
    return result


def _pruned(block: ir.Block, live: set[Storage]) -> ir.Block:
    """Goes backwards, so `live` holds what is live after the block at first, and before it in the end."""
    kept: list[ir.Stmt] = []
    for stmt in reversed(block):
        if isinstance(stmt, ir.Let | ir.Assign) and stmt.var not in live:
            continue
        if ir.blocks_of(stmt):
            found = _pruned_compound(stmt, live)
            if found is None:
                continue
            stmt = found
        if not (_is_full_barrier(stmt) and kept and _is_full_barrier(kept[-1])):
            live |= operands(stmt)
            kept.append(stmt)
    return tuple(reversed(kept))


def _is_full_barrier(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.Barrier) and stmt.pipe is None


def _may_poll(stmt: ir.Stmt) -> bool:
    """Whether it has a `while` loop that reads GM, and so may be waiting for another core."""
    loops = ir.find(stmt, ir.Forever)
    return any(buffer.memory is Memory.GM for loop in loops for buffer in ir.buffers_in(loop))


def _is_dead(leaf: ir.Stmt, within: ir.Stmt, live: set[Storage]) -> bool:
    """Whether nothing outside `within` could tell that the statement has run."""
    if isinstance(leaf, ir.Assign):
        return leaf.var not in live
    is_loop = isinstance(within, ir.For | ir.Forever)
    return isinstance(leaf, ir.Barrier | ir.Let) or (isinstance(leaf, ir.Break) and is_loop)


def _pruned_compound(stmt: ir.Stmt, live: set[Storage]) -> ir.Stmt | None:
    inside = set(live) if isinstance(stmt, ir.For | ir.Forever) else live
    stmt = ir.map_blocks(stmt, lambda inner: _pruned(inner, inside))
    leaves = [leaf for inner in ir.blocks_of(stmt) for leaf in ir.statements(inner) if not ir.blocks_of(leaf)]
    barriers = [leaf for leaf in leaves if isinstance(leaf, ir.Barrier)]
    # A barrier keeps its condition, or else it would hide the other branch's races from the checker.
    must_stay = (isinstance(stmt, ir.Scope | ir.If) and barriers) or _may_poll(stmt)
    if not must_stay and all(_is_dead(leaf, stmt, live) for leaf in leaves):
        pipes = {barrier.pipe for barrier in barriers}
        return replace(barriers[0], pipe=pipes.pop() if len(pipes) == 1 else None) if barriers else None
    live |= inside
    if isinstance(stmt, ir.If) and not stmt.body:
        return replace(stmt, condition=ir.unary("not", stmt.condition), body=stmt.otherwise, otherwise=())
    return stmt
