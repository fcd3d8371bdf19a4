"""Loop-invariant code motion for scratch: a mask or a table of indices that does not change is built once.

for k in range(n):                      count_up(offsets)
    count_up(offsets)             ->    for k in range(n):
    Gather(y, x, offsets)                   Gather(y, x, offsets)
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ascendtile import ir
from ascendtile.analysis.liveness import LiveRanges
from ascendtile.hardware import Memory, Pipe

from ..context import Context
from ..options import PassConfigKey
from ..plan_memory import allocations_of, by_memory, place

_SMALL_BYTES = 2048


def hoist_tables(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    """A table is then live throughout its loop. If there is no room for all, only the small ones move."""
    for most_bytes in (math.inf, _SMALL_BYTES) if context.wants(PassConfigKey.HOIST_TABLES) else ():
        hoister = _Hoister(kernel.body, most_bytes)
        body = ir.map_statements(kernel.body, hoister.hoist)
        if not hoister.moved:
            break
        if place(by_memory(allocations_of(LiveRanges(body)).values())[Memory.UB], context.options):
            for span in dict.fromkeys(stmt.span for stmt in hoister.moved):
                context.remark("hoist_tables", span, "a mask or table of this line is built outside the loop")
            return kernel.with_body(body)
    return kernel


class _Unit(NamedTuple):
    """A statement of a loop's body that moves whole, or not at all."""

    stmt: ir.Stmt
    used: set[ir.Buffer]
    written: set[ir.Buffer]
    free: set[ir.Var]
    may_move: bool


def _uses(root: "ir.Node | ir.Block") -> Counter[ir.Buffer]:
    nodes = (node for node in ir.walk(root) if isinstance(node, ir.Ref | ir.Load | ir.Store))
    return Counter(node.buffer.root for node in nodes)


def _is_plain(stmt: ir.Stmt) -> bool:
    """Whether a statement does nothing but compute on the vector core."""
    if isinstance(stmt, ir.Instr):
        return stmt.pipe is Pipe.V
    if isinstance(stmt, ir.Bundle):
        return stmt.is_unordered and stmt.pipe is Pipe.V
    return isinstance(stmt, ir.For | ir.If | ir.Store) or (isinstance(stmt, ir.Let) and not stmt.var.mutable)


def _may_divide_by_zero(stmt: ir.Stmt) -> bool:
    """Only bindings count, since they alone are computed even if their loop has no iterations."""
    divisions = (node for node in ir.find(stmt, ir.Binary) if node.op in ("//", "%"))
    return isinstance(stmt, ir.Let) and not all(ir.proves(node.right > 0) for node in divisions)


def _is_fixed(condition: ir.Expr, local: set[ir.Var]) -> bool:
    return local.isdisjoint(ir.variables(condition)) and ir.is_pure(condition)


def _handed_out(branch: ir.If, uses: Counter[ir.Buffer]) -> set[ir.Buffer]:
    """The buffers that one side of a branch writes, and that are also used outside that side."""
    sides = ((side, _uses(side)) for side in ir.blocks_of(branch))
    return {it for side, own in sides for it in ir.written_buffers(side) if own[it] != uses[it]}


def _units(block: ir.Block, local: set[ir.Var], uses: Counter[ir.Buffer], is_sure: bool) -> Iterator[_Unit]:
    """From a branch that may be skipped, only a table of its own that uses no variable can move."""
    for stmt in block:
        if isinstance(stmt, ir.If) and not _is_fixed(stmt.condition, local):
            yield _Unit(stmt, set(_uses(stmt.condition)), _handed_out(stmt, uses), set(), False)
            yield from _units((*stmt.body, *stmt.otherwise), local, uses, False)
            continue
        free = ir.variables(stmt) - ir.declared_in((stmt,))
        is_plain = all(map(_is_plain, ir.statements(stmt))) and not any(var.mutable for var in free)
        # The space that CANN's Select overwrites holds nothing between instructions.
        reserved = {ref.buffer for instr in ir.find(stmt, ir.Instr) for ref in instr.implicit}
        used, written = set(_uses(stmt)) - reserved, set(ir.written_buffers(stmt)) - reserved
        yield _Unit(stmt, used, written, free, is_plain and (is_sure or not free))


class _Hoister:
    def __init__(self, body: ir.Block, most_bytes: float) -> None:
        self.uses, self.most_bytes = _uses(body), most_bytes
        self.moved: list[ir.Stmt] = []

    def hoist(self, loop: ir.Stmt) -> "ir.Stmt | ir.Block":
        if not isinstance(loop, ir.For):
            return loop
        tables = {it for it, count in _uses(loop).items() if it.scratch and count == self.uses[it]}
        tables = {it for it in tables if it.memory is Memory.UB and it.address is None}
        # An instruction with no operand in memory sets a register, on which later ones may depend.
        if not tables or any(it.pipe is Pipe.V and not _uses(it) for it in ir.find(loop, ir.Instr)):
            return loop
        local = ir.declared_in((loop,))
        units = list(_units(loop.body, local, self.uses, not ir.breaks_out(loop.body)))
        if not ir.proves(loop.extent > 0):
            units = [it._replace(may_move=False) if _may_divide_by_zero(it.stmt) else it for it in units]
        moved = self._invariant(units, tables, local)
        if not moved:
            return loop
        self.moved += moved
        edits, b = ir.Edits(), ir.Builder(loop.span)
        edits.replaced = dict.fromkeys(moved, ())
        lets = [stmt for stmt in moved if isinstance(stmt, ir.Let)]
        b.add(*lets)
        with b.when(loop.extent > 0):
            b.add(*(stmt for stmt in moved if stmt not in lets))
        filled = set(ir.written_buffers(tuple(moved)))
        private = tuple(buffer for buffer in loop.private if buffer not in filled)
        return *b.finish(), replace(loop, body=edits.apply(loop.body), private=private)

    def _invariant(self, units: list[_Unit], tables: set[ir.Buffer], local: set[ir.Var]) -> list[ir.Stmt]:
        """The statements that fill tables, and the names that they need. `tables` loses all the others."""
        changing = {it for unit in units for it in unit.used if it in unit.written or it.is_shared}
        is_aliased = any(buffer.address is not None for buffer in changing)
        count = -1
        while count != (count := len(tables)):
            moved, unknown, read = [], set(local), set[ir.Buffer]()
            for unit in units:
                is_fixed = unit.may_move and unknown.isdisjoint(unit.free)
                others = unit.used - tables
                is_fixed &= all(
                    it.memory is Memory.UB and not (is_aliased and it.address is not None) for it in others
                )
                if is_fixed and isinstance(unit.stmt, ir.Let) and ir.is_pure(unit.stmt):
                    unknown.discard(unit.stmt.var)
                    moved.append(unit)
                elif (
                    is_fixed
                    and unit.written
                    and changing.isdisjoint(others)
                    and read.isdisjoint(unit.written)
                ):
                    moved.append(unit)
                else:
                    tables -= unit.written | {it for it in unit.used & tables if it.bytes > self.most_bytes}
                    read |= unit.used
        return _needed(moved)


def _needed(units: list[_Unit]) -> list[ir.Stmt]:
    kept: list[ir.Stmt] = []
    free: set[ir.Var] = set()
    for unit in reversed(units):
        if not isinstance(unit.stmt, ir.Let) or unit.stmt.var in free:
            kept.append(unit.stmt)
            free |= unit.free
    return kept[::-1]
