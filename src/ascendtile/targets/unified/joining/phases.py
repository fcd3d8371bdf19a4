"""`T.sync_all`, for which these chips have no flags. One core runs every block up to it, and then on.

first(cid); sync_all(); second(cid)   ->   for cid in range(blocks): first(cid)
                                           for cid in range(blocks): second(cid)
"""

from collections import defaultdict
from dataclasses import replace

from ascendtile import ir
from ascendtile.analysis.dead_code import without_dead_code
from ascendtile.analysis.liveness import live_in
from ascendtile.analysis.uniformity import Taint
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Core, Memory
from ascendtile.passes.context import Context


def in_phases(body: ir.Block) -> ir.Block:
    """Each barrier becomes one statement outside any scope, after all that either kind of core does first."""
    if not any(ir.find(body, ir.SyncAll)):
        return body
    working = (it for it in ir.find(body, ir.Scope) if not isinstance(it.body[0], ir.SyncAll | ir.Barrier))
    return _sorted_by_phase(body, {it.core for it in working} or {Core.VECTOR})


def _sorted_by_phase(block: ir.Block, cores: set[Core]) -> ir.Block:
    passed, barriers = dict.fromkeys(cores, 0), list[ir.Stmt]()
    phases: dict[int, list[ir.Stmt]] = defaultdict(list)
    for stmt in block:
        if isinstance(stmt, ir.Scope) and isinstance(stmt.body[0], ir.SyncAll):
            if stmt.core in cores:
                barriers += stmt.body * (passed[stmt.core] == len(barriers))
                passed[stmt.core] += 1
            continue
        has_barrier = any(ir.find(stmt, ir.SyncAll))
        own = {it.core for it in ir.find(stmt, ir.Scope)} & cores
        places = {passed[core] for core in (own if own and not has_barrier else cores)}
        if len(places) > 1 and not (isinstance(stmt, ir.Let) and not ir.reads_memory(stmt)):
            raise _unmatched(barriers[-1])
        inner = ir.map_blocks(stmt, lambda it: _sorted_by_phase(it, cores)) if has_barrier else stmt
        phases[min(places)].append(inner)
    if len(set(passed.values())) > 1:
        raise _unmatched(barriers[-1])
    return tuple(stmt for at in range(len(barriers) + 1) for stmt in (*phases[at], *barriers[at : at + 1]))


def _unmatched(barrier: ir.Stmt) -> Error:
    cause = "on this chip, the cube core and the vector cores must come to T.sync_all in the same loop"
    return Error(Kind.UNSUPPORTED, cause, barrier.span, remedy="call it once, outside any T.Scope")


def with_phases_in_turn(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    if (barrier := next(ir.find(kernel.body, ir.SyncAll), None)) is None:
        return kernel
    if kernel.blocks == 1:
        return kernel.with_body(
            ir.map_statements(kernel.body, lambda it: () if isinstance(it, ir.SyncAll) else it)
        )
    context.remark(
        "join_cores", barrier.span, "one core runs all the blocks, from each T.sync_all to the next"
    )
    body = _Phases(kernel, barrier).block(kernel.body, ())
    return replace(kernel, blocks=1, cid=ir.counter("core", 1), body=without_dead_code(body))


class _Phases:
    def __init__(self, kernel: ir.Kernel, barrier: ir.Stmt) -> None:
        self.kernel, self.barrier = kernel, barrier
        self.by_block = Taint(kernel.body, lambda node: node is kernel.cid)
        self.lost: set[ir.Var] = set()
        """The variables that a later phase cannot compute again."""

    def block(self, block: ir.Block, known: ir.Block) -> ir.Block:
        result: list[ir.Stmt] = []
        start = 0
        for end, stmt in enumerate(block):
            if any(ir.find(stmt, ir.SyncAll)):
                result += self._for_each_block(block[start:end], known)
                known += self._repeatable(block[start:end])
                result += () if isinstance(stmt, ir.SyncAll) else (self._around(stmt, known),)
                start = end + 1
        return *result, *self._for_each_block(block[start:], known)

    def _repeatable(self, phase: ir.Block) -> ir.Block:
        written, found = set(ir.written_buffers(self.kernel.body)), []
        for let in (it for it in phase if isinstance(it, ir.Let)):
            if let.var.mutable or self.lost & ir.variables(let.value) or written & set(ir.buffers_in(let)):
                self.lost.add(let.var)
            else:
                found.append(let)
        return tuple(found)

    def _around(self, stmt: ir.Stmt, known: ir.Block) -> ir.Stmt:
        own = tuple(it for it in ir.walk(stmt, skip_blocks=True) if isinstance(it, ir.Var))
        lets = {it.var: it.value for it in known if isinstance(it, ir.Let)}
        if self.by_block.reaches(stmt) or self.lost.intersection(own) or isinstance(stmt, ir.Forever):
            raise self._refusal("a loop or a branch that may differ between the blocks", stmt)
        stmt = ir.map_blocks(stmt, lambda inner: self.block(inner, known))
        name = "extent" if isinstance(stmt, ir.For) else "condition"
        control = getattr(stmt, name)
        while ir.variables(control) & lets.keys():
            control = ir.substitute(control, lets)
        return replace(stmt, **{name: control})

    def _for_each_block(self, phase: ir.Block, known: ir.Block) -> ir.Block:
        if not phase:
            return ()
        own = set(ir.statements(phase))
        others = (it for it in ir.statements(self.kernel.body) if it not in own and not ir.blocks_of(it))
        tiles = live_in(phase).intersection(ir.written_buffers(tuple(others)))
        kept = [it.name for it in tiles if it.memory is not Memory.GM]
        kept += (it.name for it in ir.variables(phase) & self.lost)
        if kept or ir.breaks_out(phase):
            raise self._refusal(min(kept, default="a `break`"), phase[0])
        cid = replace(self.kernel.cid)
        body = ir.Copier({self.kernel.cid: cid})((*known, *phase))
        return (ir.For(self.kernel.blocks, cid, body, span=self.kernel.span),)

    def _refusal(self, what: str, stmt: ir.Stmt) -> Error:
        cause = f"on this chip one core runs all the blocks, so {what} cannot reach across T.sync_all"
        return Error(Kind.UNSUPPORTED, cause, self.barrier.span, remedy="pass the values through GM")
