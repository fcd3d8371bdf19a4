"""Moves loop-invariant loads out of their loops."""

from dataclasses import replace
from typing import TypeGuard

from ascendtile import ir
from ascendtile.hardware import Memory
from ascendtile.ops import copies, is_call

from ..context import Context
from ..options import PassConfigKey
from ..printing import print_only


def hoist_loads(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    if not context.wants(PassConfigKey.HOIST_LOADS):
        return kernel
    written = set(ir.written_buffers(kernel.body))

    def hoist(loop: ir.Stmt) -> "ir.Stmt | ir.Block":
        if not (isinstance(loop, ir.For) and ir.proves(loop.extent > 0)):
            return loop
        loads = [stmt for stmt in loop.body if _is_load(stmt, written)]
        local = ir.declared_in((loop,)) if loads else set()
        invariant = [s for s in loads if ir.is_pure(s) and local.isdisjoint(ir.variables(s))]
        sole = _sole_sources(loop) if invariant else {}
        fixed = dict.fromkeys(s for s in invariant if sole.get(s["dst"].buffer.root) is s)
        for stmt in (stmt for stmt in invariant if stmt not in fixed):
            cause = f"the loop has other uses for {stmt['dst'].name}, or may end before this load"
            context.hold_back(
                PassConfigKey.HOIST_LOADS,
                stmt.span,
                cause,
                "load it before the loop, into a buffer of its own",
            )
        for stmt in fixed:
            context.applied.add(PassConfigKey.HOIST_LOADS)
            context.remark("hoist_loads", stmt.span, "this load is loop-invariant, so it is made once")
        return *fixed, replace(loop, body=tuple(stmt for stmt in loop.body if stmt not in fixed))

    return kernel.with_body(ir.map_statements(kernel.body, hoist))


def _is_load(stmt: ir.Stmt, written: set[ir.Buffer]) -> TypeGuard[ir.Call]:
    """Whether this copies a tensor that never changes to a buffer that is the compiler's to place."""
    if not is_call(stmt, copies.copy):
        return False
    src, dst = stmt["src"], stmt["dst"].buffer.root
    return (
        src.memory is Memory.GM and src.buffer.root not in written and dst.address is None and not dst.scratch
    )


def _sole_sources(loop: ir.For) -> dict[ir.Buffer, ir.Stmt | None]:
    """The statement that first touches each buffer, if no `break` precedes it and no later one writes it."""
    found: dict[ir.Buffer, ir.Stmt | None] = {}
    may_have_left, printing = False, print_only(loop.body)
    for stmt in (stmt for stmt in loop.body if stmt not in printing):
        found |= {buffer: None for buffer in ir.written_buffers(stmt) if buffer in found}
        for buffer in ir.buffers_in(stmt):
            found.setdefault(buffer, None if may_have_left else stmt)
        may_have_left = may_have_left or any(ir.find(stmt, ir.Break))
    return found
