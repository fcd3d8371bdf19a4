"""Shares a program that was written for one core between a cube core and a vector core.

Both run the scalar code, and each runs the instructions of its own memories. A value that only the vector
core can read is passed on through GM. Where one core needs the other's work in GM, the two meet: each
signals, and then waits. They meet in the order of the text, so five flags serve any program, and no counter
passes two.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ascendtile import ir
from ascendtile.analysis.dead_code import without_dead_code
from ascendtile.analysis.uniformity import is_vector_maths
from ascendtile.hardware import SEPARATE_CORES, Core, Memory, Pipe
from ascendtile.passes.assign_cores import other_core
from ascendtile.passes.split_cores import program_of

from .program import Program

_SIGNALS = (
    (Core.VECTOR, Pipe.MTE2),
    (Core.VECTOR, Pipe.MTE3),
    (Core.CUBE, Pipe.MTE2),
    (Core.CUBE, Pipe.MTE3),
    (Core.CUBE, Pipe.FIX),
)
"""What each flag stands for, by its id."""


class _Use(NamedTuple):
    core: Core
    pipe: Pipe
    tensor: ir.Buffer
    writes: bool

    def conflicts(self, other: "_Use") -> bool:
        return self.tensor is other.tensor and self.core is not other.core and (self.writes or other.writes)


def uses_cube(root: "ir.Stmt | ir.Block") -> bool:
    sets_register = any(it.name == "SetLoadDataRepeatWithStride" for it in ir.find(root, ir.Instr))
    return sets_register or any(buffer.is_fractal for buffer in ir.buffers_in(root))


def split(p: Program, body: ir.Block) -> ir.Block:
    """A `Scope` for each kind of core that has work."""
    if not uses_cube(body):
        alone = ir.map_statements(
            body, lambda it: replace(it, has_cubes=False) if isinstance(it, ir.SyncAll) else it
        )
        programs = {Core.VECTOR: program_of(_assigned(p, alone, Core.VECTOR), Core.VECTOR)}
    else:
        has_vector_work = any(it.memory is Memory.UB for it in ir.buffers_in(body))
        programs = _with_values_passed(p, _assigned(p, body, Core.VECTOR if has_vector_work else Core.CUBE))
    live = {core: without_dead_code(program) for core, program in programs.items()}
    return tuple(ir.Scope(core, program, span=p.span) for core, program in live.items() if program)


def _assigned(p: Program, block: ir.Block, default: Core) -> ir.Block:
    """Puts each statement that only one core runs into a `Scope`. `default` takes checks and prints."""

    def assign(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.For | ir.If):
            return ir.map_blocks(stmt, lambda inner: _assigned(p, inner, default))
        if isinstance(stmt, ir.Let | ir.Assign | ir.Break | ir.SyncAll):
            return stmt
        core = (
            Core.CUBE
            if uses_cube(stmt)
            else default
            if isinstance(stmt, ir.Assert | ir.Call)
            else Core.VECTOR
        )
        return ir.Scope(core, _with_atomics(p, stmt), span=stmt.span)

    return tuple(map(assign, block))


def _with_atomics(p: Program, stmt: ir.Stmt) -> ir.Block:
    """A copy to one of the user's tensors follows the mode that `set_atomic_add` has left."""
    if not (p.atomic_dtypes and isinstance(stmt, ir.Instr)):
        return (stmt,)
    if not any(it.memory is Memory.GM and it not in p.stagings.values() for it in ir.written_buffers(stmt)):
        return (stmt,)
    b = ir.Builder(stmt.span)
    for mode, dtype in p.atomic_dtypes.items():
        with b.when(ir.equal(p.atomic_mode, mode)):
            b.add(ir.Instr("SetAtomicAdd", (), Pipe.S, template=(dtype.cpp,)))
    b.add(stmt, ir.Instr("SetAtomicNone", (), Pipe.S))
    return b.finish()


def _with_values_passed(p: Program, body: ir.Block) -> dict[Core, ir.Block]:
    """Passing a value on makes the cores meet, and so the cube core may come to need more values."""
    while True:
        ordered, _ = _Meetings().order(body, frozenset())
        programs = {core: program_of(ordered, core) for core in SEPARATE_CORES}
        needed = ir.find(without_dead_code(programs[Core.CUBE]), ir.Let)
        if not (lacking := [let for let in needed if _is_vector_only(p, let.value)]):
            return programs
        edits = ir.Edits()
        edits.replaced = {let: _passed_on(p, let) for let in lacking}
        body = edits.apply(body)


def _is_vector_only(p: Program, value: ir.Expr) -> bool:
    mailbox = p.stagings.get("mailbox")
    return any(
        is_vector_maths(node)
        or (
            node.buffer.root is not mailbox
            if isinstance(node, ir.Load)
            else isinstance(node, ir.Var) and node in p.registers
        )
        for node in ir.walk(value)
    )


def _passed_on(p: Program, let: ir.Let) -> ir.Block:
    slot = p.staging("mailbox", "scalar_staging", p.chip.arch.cache_line_bytes, let.var.dtype)
    store = ir.Store(slot.buffer, (slot.offset,), let.var, span=let.span)
    return (
        ir.Scope(Core.VECTOR, (let, store), span=let.span),
        ir.Scope(Core.CUBE, (replace(let, value=slot.load()),), span=let.span),
    )


class _Meetings:
    def __init__(self) -> None:
        self._uses: dict[ir.Stmt, frozenset[_Use]] = {}

    def uses(self, stmt: ir.Stmt) -> frozenset[_Use]:
        if stmt not in self._uses:
            if isinstance(stmt, ir.For | ir.If):
                found = (use for block in ir.blocks_of(stmt) for inner in block for use in self.uses(inner))
                self._uses[stmt] = frozenset(found)
            else:
                self._uses[stmt] = frozenset(_own_uses(stmt))
        return self._uses[stmt]

    def order(self, block: ir.Block, pending: frozenset[_Use]) -> tuple[ir.Block, frozenset[_Use]]:
        """The block with its meetings, and the uses that the other core has not waited for by its end."""
        result: list[ir.Stmt] = []
        for stmt in block:
            uses = self.uses(stmt)
            if awaited := {(it.core, it.pipe) for it in pending if any(map(it.conflicts, uses))}:
                result += _meeting(awaited, stmt)
                pending = frozenset(it for it in pending if (it.core, it.pipe) not in awaited)
            if len({use.core for use in uses}) < 2:
                pending |= uses
            elif isinstance(stmt, ir.If):
                (then, one), (otherwise, other) = (self.order(inner, pending) for inner in ir.blocks_of(stmt))
                stmt, pending = replace(stmt, body=then, otherwise=otherwise), one | other
            elif isinstance(stmt, ir.For):
                stmt, pending = self._loop(stmt, pending)
            result.append(stmt)
        return tuple(result), pending

    def _loop(self, loop: ir.For, pending: frozenset[_Use]) -> tuple[ir.For, frozenset[_Use]]:
        while True:
            body, left = self.order(loop.body, pending)
            if left <= pending:
                return replace(loop, body=body), pending | self.uses(loop) if ir.breaks_out(body) else pending
            pending |= left


def _own_uses(stmt: ir.Stmt) -> Iterator[_Use]:
    """Only the vector core reads GM outside a scope. A scalar access is over before any pipe signals."""
    core = stmt.core if isinstance(stmt, ir.Scope) else Core.VECTOR
    for inner in ir.statements(stmt):
        for region, mode in ir.own_accesses(inner):
            if region.memory is Memory.GM:
                writes = mode is not ir.Mode.READ
                pipe = inner.pipe if isinstance(inner, ir.Instr) else Pipe.MTE3 if writes else Pipe.MTE2
                yield _Use(core, pipe, region.buffer.root, writes)


def _meeting(awaited: set[tuple[Core, Pipe]], before: ir.Stmt) -> list[ir.Stmt]:
    """A core that has nothing to hand over signals too, which keeps the other from running ahead."""
    idle = {(core, Pipe.MTE2) for core in SEPARATE_CORES if all(core is not it for it, _ in awaited)}
    sets, waits, span = [], [], before.span
    for flag_id, (core, pipe) in enumerate(_SIGNALS):
        if (core, pipe) in awaited | idle:
            sets.append(
                ir.Scope(core, (ir.SetCross(pipe, flag_id, is_automatic=True, span=span),), span=span)
            )
            waits.append(ir.Scope(other_core(core), (ir.WaitCross(flag_id, span=span),), span=span))
    return [*sets, *waits]
