"""Gives each statement to the cube core or the vector cores.

Afterwards each `Scope` holds one statement. Control flow and bindings stay outside, and both cores run them.
"""

from ascendtile import ir
from ascendtile.analysis.uniformity import Taint
from ascendtile.diagnostics import Error, Kind, located
from ascendtile.hardware import Arch, Core, Memory, Pipe
from ascendtile.ops import op_of

from .context import Context
from .printing import is_print

_BOTH = (Core.CUBE, Core.VECTOR)


def assign_cores(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    return kernel.with_body(_Assigner(kernel, context).block(kernel.body, None, False))


def _needed_core(stmt: ir.Stmt, arch: Arch) -> Core | None:
    """The only core that can run a statement, if only one can."""
    pipes: set[Pipe | None] = {getattr(stmt, name, None) for name in ("pipe", "source", "target")}
    if isinstance(stmt, ir.Call):
        op_of(stmt).check(stmt, arch)
        pipes = {op_of(stmt).pipe_of(stmt, arch)}
    memories = {
        it.memory for it, mode in ir.accesses(stmt) if mode is ir.Mode.READ or not it.buffer.is_shared
    }
    if isinstance(stmt, ir.Call) and memories - {Memory.UB, Memory.GM}:
        return Core.CUBE
    cores = {core for core in map(arch.owner, memories) if core}
    cores |= {core for core in _BOTH if any(p and p not in arch.cores[other_core(core)].pipes for p in pipes)}
    return cores.pop() if len(cores) == 1 else None


def other_core(core: Core) -> Core:
    return Core.VECTOR if core is Core.CUBE else Core.CUBE


class _Assigner:
    def __init__(self, kernel: ir.Kernel, context: Context) -> None:
        self.combine, self.arch = context.options.combine, context.arch
        self.vector_only = Taint.vector_only(kernel)
        self.needs: dict[ir.Stmt, Core | None] = {}
        for stmt in ir.statements(kernel.body):
            if isinstance(stmt, ir.Bundle) or not ir.blocks_of(stmt):
                with located(stmt.span or kernel.span):
                    self.needs[stmt] = _needed_core(stmt, self.arch)
        working = [
            core
            for stmt, core in self.needs.items()
            if core and not (isinstance(stmt, ir.Let) or is_print(stmt))
        ]
        self.last = working[0] if working else Core.VECTOR
        self.has_cube_work = Core.CUBE in working

    def block(self, block: ir.Block, scope: Core | None, is_vector_only: bool) -> ir.Block:
        """`is_vector_only` says that only the vector cores know whether the block runs."""
        result: list[ir.Stmt] = []
        for stmt in block:
            inside = is_vector_only or self.vector_only.reaches(stmt)
            if isinstance(stmt, ir.Scope):
                result += self.block(stmt.body, stmt.core, is_vector_only)
            elif stmt not in self.needs:
                result.append(ir.map_blocks(stmt, lambda inner, s=inside: self.block(inner, scope, s)))  # type: ignore[misc]
            elif isinstance(stmt, ir.Let) or (scope is None and isinstance(stmt, ir.Assign | ir.Break)):
                result.append(stmt)
            else:
                result += [
                    ir.Scope(core, (stmt,), span=stmt.span) for core in self._cores(stmt, scope, inside)
                ]
        return tuple(result)

    def _cores(self, stmt: ir.Stmt, scope: Core | None, is_vector_only: bool) -> tuple[Core, ...]:
        needed = self.needs[stmt]
        if scope and needed and scope is not needed:
            if isinstance(stmt, ir.Barrier):
                return ()
            remedy = f'move it to a T.Scope("{needed.value}")'
            cause = f"this is work for the {needed} core, but it is in the {scope} core's scope"
            raise Error(Kind.ILLEGAL, cause, stmt.span, remedy=remedy)
        cores = (only,) if (only := scope or needed) else self._free_choice(stmt, is_vector_only)
        if isinstance(stmt, ir.Flag):
            cores = (
                tuple(core for core in cores if self.arch.has_event(core, stmt.source, stmt.target)) or cores
            )
        if needed and isinstance(stmt, ir.Call | ir.Store | ir.Bundle) and not is_print(stmt):
            self.last = needed
        return cores

    def _free_choice(self, stmt: ir.Stmt, is_vector_only: bool) -> tuple[Core, ...]:
        if isinstance(stmt, ir.SyncAll):
            return _BOTH
        if is_vector_only:
            return (Core.VECTOR,)
        if isinstance(stmt, ir.Store):
            # A block has one cube core, so the store is made once.
            return (Core.CUBE,)
        if isinstance(stmt, ir.Barrier) or (isinstance(stmt, ir.Flag) and not self.combine):
            return _BOTH if self.has_cube_work else (Core.VECTOR,)
        return (self.last,) if self.combine is not False or isinstance(stmt, ir.Assert) else _BOTH
