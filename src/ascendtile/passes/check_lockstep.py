"""Refuses cube work, or a flag that we added between the cores, that is control dependent on `vid`.

The cube core takes `vid` for 0, and waits for a flag from both vector cores.
"""

from ascendtile import ir
from ascendtile.analysis.uniformity import Taint
from ascendtile.diagnostics import Error, Kind, Note
from ascendtile.hardware import Core

from .context import Context

_REMEDY = "move it out of the branch or loop, or make that the same for both vector cores"


def check_lockstep(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    if any(scope.core is Core.CUBE for scope in ir.find(kernel.body, ir.Scope)):
        _check_cube_work(kernel, context.arch.cores[Core.VECTOR].per_block)
    if any(map(_is_added_flag, ir.statements(kernel.body))):
        _check_flags(kernel)
    return kernel


def _is_added_flag(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.SetCross) and stmt.is_automatic


def _check_cube_work(kernel: ir.Kernel, vector_cores: int) -> None:
    for branch in ir.find(kernel.body, ir.If):
        is_taken = [ir.evaluate(branch.condition, {kernel.vid: vid}) for vid in range(vector_cores)]
        if all(isinstance(side, bool) for side in is_taken) and len(set(is_taken)) > 1:
            for scope in ir.find(branch.otherwise if is_taken[0] else branch.body, ir.Scope):
                if scope.core is Core.CUBE and any(ir.find(scope, ir.Call)):
                    raise _refusal("the cube core would never do this work, as its `vid` is 0", scope, branch)


def _check_flags(kernel: ir.Kernel) -> None:
    own = Taint(kernel.body, lambda node: node is kernel.vid)
    dependent = list(own.statements())
    for loop in (stmt for stmt in ir.statements(kernel.body) if isinstance(stmt, ir.For | ir.Forever)):
        if branch := own.early_exit(loop.body):
            dependent += [(stmt, branch) for stmt in ir.statements(loop)]
    for stmt, control in dependent:
        if _is_added_flag(stmt):
            raise _refusal(
                "the cores wait for each other here, but only one vector core may get here", stmt, control
            )


def _refusal(cause: str, stmt: ir.Stmt, control: ir.Stmt) -> Error:
    return Error(Kind.UNSUPPORTED, cause, stmt.span, [Note(control.span, "this depends on `vid`")], _REMEDY)
