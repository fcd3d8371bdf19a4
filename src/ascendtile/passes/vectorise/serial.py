"""Keeps the meaning of a `T.Parallel` in the plain loops and scalar stores that are left of it."""

from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware import Memory
from ascendtile.ops import copies


def in_order(body: ir.Block) -> ir.Block:
    """Of two iterations that pick one element, the later wins."""
    return ir.map_statements(body, lambda it: replace(it, is_ordered=True) if isinstance(it, ir.For) else it)


def stores_by_scalar_unit(body: ir.Block) -> bool:
    return any(store.buffer.memory is Memory.GM for store in ir.find(body, ir.Store))


def with_stores_copied(body: ir.Block) -> ir.Block:
    """A scalar store to GM writes back a whole cache line, in which other cores may have elements."""

    def copied(stmt: ir.Stmt) -> "ir.Stmt | ir.Block":
        if not (isinstance(stmt, ir.Store) and stmt.buffer.memory is Memory.GM):
            return stmt
        b = ir.Builder(stmt.span)
        cell = ir.Buffer("element", (1,), stmt.buffer.dtype, Memory.UB, stmt.span, scratch=True)
        b.store(cell, (0,), stmt.value)
        b.add(copies.copy(cell.whole(), ir.Region(stmt.buffer, stmt.indices, (1,) * len(stmt.indices))))
        return b.finish()

    return ir.map_statements(body, copied)
