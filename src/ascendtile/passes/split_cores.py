"""Leaves one program for each kind of core, made of the statements that `assign_cores` gave it."""

from typing import Any

from ascendtile import ir
from ascendtile.analysis.dead_code import without_dead_code
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Arch, Core

from .context import Context


def split_cores(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    scopes = []
    for core in context.arch.cores:
        body = program_of(kernel.body, core)
        body = without_dead_code(ir.substitute(body, {kernel.vid: 0}) if core is Core.CUBE else body)
        if any(not isinstance(stmt, ir.Barrier) for stmt in body):
            _check_reach(body, core, context.arch)
            scopes.append(ir.Scope(core, body, span=kernel.span))
    return kernel.with_body(tuple(scopes))


def program_of(block: ir.Block, core: Core) -> ir.Block:
    def keep(stmt: ir.Stmt) -> Any:
        return (stmt.body if stmt.core is core else ()) if isinstance(stmt, ir.Scope) else stmt

    return ir.map_statements(block, keep)


def _check_reach(body: ir.Block, core: Core, arch: Arch) -> None:
    for stmt in ir.statements(body):
        elements = [
            node.buffer for node in ir.walk(stmt, skip_blocks=True) if isinstance(node, ir.Load | ir.Store)
        ]
        for buffer in (buffer for buffer in elements if buffer.is_fractal):
            cause = f"{buffer.name} is in {buffer.memory}, whose single elements nothing can reach"
            raise Error(Kind.UNSUPPORTED, cause, stmt.span, remedy="copy it to UB")
        for buffer in (buffer for buffer in elements if arch.owner(buffer.memory) not in (None, core)):
            cause = f"the cube core's work depends on {buffer.name}, which is in the vector cores' UB"
            raise Error(Kind.UNSUPPORTED, cause, stmt.span, remedy="read the value from GM")
