"""The rules that each level of IR keeps. Breaking one is a bug in a pass."""

from enum import Enum

from ascendtile.diagnostics import InternalError
from ascendtile.hardware import Arch, Core, Memory

from . import stmts
from .buffers import Buffer, Load, Ref, Region
from .exprs import Binary, Var
from .nodes import blocks_of, walk


class Level(Enum):
    """The value lists the statements that the level lacks."""

    TILE = (stmts.Instr,)
    INSTRUCTION = (stmts.Call, stmts.Parallel)
    SYNCHRONISED = (stmts.Call, stmts.Parallel, stmts.Fence, stmts.Bundle)


def verify(kernel: stmts.Kernel, level: Level, arch: Arch) -> None:
    scalars = {param for param in kernel.params if isinstance(param, Var)}
    _Verifier(kernel, level, arch).block(kernel.body, {*scalars, *kernel.symbols, kernel.cid, kernel.vid})


class _Verifier:
    def __init__(self, kernel: stmts.Kernel, level: Level, arch: Arch) -> None:
        self.level, self.arch = level, arch
        self.lacked = () if level is Level.TILE and kernel.is_low_level else level.value
        self.tensors = {*kernel.params, *kernel.workspaces}
        self.core: Core | None = None
        self.loops = 0

    def block(self, block: stmts.Block, known: set[Var]) -> None:
        known = set(known)
        for stmt in block:
            problem = self._placement_problem(stmt) or self._operand_problem(stmt, known)
            if problem:
                raise InternalError(f"invalid {self.level.name.lower()} IR: {problem}", stmt.span)
            if isinstance(stmt, stmts.Let):
                known.add(stmt.var)
            self._descend(stmt, known)

    def _descend(self, stmt: stmts.Stmt, known: set[Var]) -> None:
        before = self.core, self.loops
        self.core = stmt.core if isinstance(stmt, stmts.Scope) else self.core
        self.loops += isinstance(stmt, stmts.For | stmts.Forever)
        for inner in blocks_of(stmt):
            self.block(inner, known | _declared(stmt))
        self.core, self.loops = before

    def _placement_problem(self, stmt: stmts.Stmt) -> str | None:
        if isinstance(stmt, self.lacked):
            return f"it has a {type(stmt).__name__}"
        if isinstance(stmt, stmts.Break) and not self.loops:
            return "a break is outside any loop"
        if isinstance(stmt, stmts.Assign) and not stmt.var.mutable:
            return f"{stmt.var.name} is assigned but immutable"
        if self.level is not Level.TILE and (self.core is None) != isinstance(stmt, stmts.Scope):
            return "each statement must lie in exactly one core's scope"
        if isinstance(stmt, stmts.Instr) and self.core and stmt.pipe not in self.arch.cores[self.core].pipes:
            return f"the {self.core} core has no pipe {stmt.pipe}"
        return None

    def _operand_problem(self, stmt: stmts.Stmt, known: set[Var]) -> str | None:
        for node in walk(stmt, skip_blocks=True):
            if isinstance(node, Var) and node not in known and node not in _declared(stmt):
                return f"{node.name} is used where it is not defined"
            if isinstance(node, Binary) and node.left.dtype is not node.right.dtype:
                return f"`{node.op}` mixes {node.left.dtype} and {node.right.dtype}"
            if isinstance(node, Load | stmts.Store | Region | Ref) and (
                problem := self._buffer_problem(node.buffer)
            ):
                return problem
            if isinstance(node, Load | stmts.Store):
                rank = len(node.buffer.shape) if self.level is Level.TILE else 1
                if len(node.indices) != rank:
                    return f"{node.buffer.name} has {len(node.indices)} indices rather than {rank}"
        return None

    def _buffer_problem(self, buffer: Buffer) -> str | None:
        if buffer.memory is Memory.GM and buffer.root not in self.tensors:
            return f"{buffer.name} is in GM but is no parameter"
        is_foreign = buffer.is_private and self.arch.owner(buffer.memory) not in (None, self.core)
        if self.level is not Level.TILE and is_foreign:
            return f"the {self.core} core cannot reach {buffer.name} in {buffer.memory}"
        return None


def _declared(stmt: stmts.Stmt) -> set[Var]:
    if isinstance(stmt, stmts.Parallel):
        return set(stmt.vars)
    return {stmt.var} if isinstance(stmt, stmts.Let | stmts.For) else set()
