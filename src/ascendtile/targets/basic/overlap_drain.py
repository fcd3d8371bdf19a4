"""Hands an accumulator that has one stage between Mmad and Fixpipe by unit flags, fractal by fractal.

    for tile in tiles:                      for tile in tiles:
        for k in range(n): Mmad(c)    ->        for k in range(n): Mmad(c, unitFlag=3 if k == n - 1 else 2)
        Fixpipe(c)                              Fixpipe(c, unitFlag=3)

The copy-out then follows close behind the last product, and the next tile's first product close behind that.
A Fixpipe must drain all that was filled, so a tile at a tensor's edge falls back on ordinary flags.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import Any

from ascendtile import ir
from ascendtile.analysis.facts import Facts
from ascendtile.hardware import Core, Memory, Pipe
from ascendtile.ops.cube_checks import FLIP, KEEP
from ascendtile.passes import PassConfigKey
from ascendtile.passes.context import Context

_NAME = "overlap_drain"
_OFF = 0
_Uses = dict[ir.Buffer, list[ir.Instr]]


class _Unsuited(Exception):
    """Its argument says why an accumulator cannot have unit flags."""


@dataclass(frozen=True, slots=True)
class _Round:
    """Consecutive statements of a block: the first fills an accumulator, and the last drains it."""

    buffer: ir.Buffer
    statements: ir.Block
    facts: Facts
    in_loop: bool


def overlap_drain(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    if not context.wants(PassConfigKey.OVERLAP_DRAIN):
        return kernel
    return kernel.with_body(tuple(_Drains(context).scope(scope) for scope in kernel.body))


class _Drains:
    def __init__(self, context: Context) -> None:
        self.context, self.uses = context, cache(self._uses)
        self.rounds: dict[ir.Buffer, list[_Round]] = defaultdict(list)
        self.irregular: set[ir.Buffer] = set()
        """The accumulators with a use that is in no round."""

    def scope(self, scope: ir.Stmt) -> ir.Stmt:
        if not (isinstance(scope, ir.Scope) and scope.core is Core.CUBE):
            return scope
        if any(
            _params(it).get("unitFlag", _OFF) != _OFF for found in self.uses(scope).values() for it in found
        ):
            return scope
        self._find_rounds(scope.body, set(self.uses(scope)), Facts(), in_loop=False)
        edits = ir.Edits()
        for buffer, rounds in self.rounds.items():
            is_one_stage = all(isinstance(_tile(it).offset, int) for it in self.uses(scope)[buffer])
            if is_one_stage and any(it.in_loop for it in rounds):
                self._flag(buffer, rounds, edits)
        if not edits.replaced:
            return scope
        # Fixpipe writes ND a row at a time, so Mmad should finish its fractals in that order.
        order = ir.Instr("SetMMRowMajor", (), Pipe.S, span=scope.span)
        return replace(scope, body=(order, *edits.apply(scope.body)))

    def _flag(self, buffer: ir.Buffer, rounds: list[_Round], edits: ir.Edits) -> None:
        span = rounds[0].statements[-1].span
        try:
            if buffer in self.irregular:
                raise _Unsuited("its products are not always followed by one copy")
            plans = [_Plan(it, self) for it in rounds]
        except _Unsuited as why:
            cause = f"{buffer.name} has no unit flags, as {why}"
            remedy = "end each run of products with one copy of the whole tile, or use a tile half as large"
            self.context.hold_back(PassConfigKey.OVERLAP_DRAIN, span, cause, remedy)
            return
        for plan in plans:
            plan.write(edits)
        self.context.remark(_NAME, span, f"{buffer.name} is drained behind the next product")

    def _uses(self, stmt: ir.Stmt) -> _Uses:
        if isinstance(stmt, ir.Instr):
            return {
                ref.buffer.root: [stmt] for ref in ir.find(stmt, ir.Ref) if ref.buffer.memory is Memory.L0C
            }
        found: _Uses = defaultdict(list)
        for inner in (inner for block in ir.blocks_of(stmt) for inner in block):
            for buffer, instructions in self.uses(inner).items():
                found[buffer] += instructions
        return dict(found)

    def _find_rounds(self, block: ir.Block, buffers: set[ir.Buffer], facts: Facts, in_loop: bool) -> None:
        filling: dict[ir.Buffer, int] = {}
        for at, stmt in enumerate(block):
            nested = set()
            for buffer, found in ((b, found) for b, found in self.uses(stmt).items() if b in buffers):
                if all(it.name == "Mmad" for it in found):
                    filling.setdefault(buffer, at)
                elif buffer in filling and [it.name for it in found] == ["Fixpipe"]:
                    self.rounds[buffer].append(
                        _Round(buffer, block[filling.pop(buffer) : at + 1], facts, in_loop)
                    )
                elif buffer in filling or isinstance(stmt, ir.Instr):
                    self.irregular.add(buffer)
                else:
                    nested.add(buffer)
            for inner, known in facts.inside(stmt) if nested else ():
                self._find_rounds(inner, nested, known, in_loop or isinstance(stmt, ir.For | ir.Forever))
        self.irregular.update(filling)


class _Plan:
    """The unit flags of one round."""

    def __init__(self, round_: _Round, drains: _Drains) -> None:
        self.round, self.drains = round_, drains
        if any(ir.find(round_.statements, ir.Break)):
            raise _Unsuited("a loop over its products can be left early")
        self.local = ir.declared_in(round_.statements)
        self.conditions: list[ir.Cond] = []
        """What must hold, at the start of the round, for it to use unit flags."""
        *self.products, self.copy = [it for stmt in round_.statements for it in self._uses(stmt)]
        self.is_last: dict[ir.Stmt, ir.Cond] = {}
        self._find_last(round_.statements[:-1], round_.facts, True)
        self._require_copy(round_.statements[-1])
        drained = _params(self.copy)
        for product in self.products:
            filled = _params(product)
            sizes = [(filled["m"], drained["mSize"]), (filled["n"], drained["nSize"])]
            for a, b in (*sizes, (_tile(product).offset, _tile(self.copy).offset)):
                self._require(ir.equal(a, b), round_.facts, "the copy may leave a part of the product")

    def _uses(self, stmt: ir.Stmt) -> list[ir.Instr]:
        return self.drains.uses(stmt).get(self.round.buffer, [])

    def _require(self, condition: ir.Cond, facts: Facts, why: str) -> None:
        if facts.prove(condition):
            return
        known = ir.simplify(ir.expand(condition))
        if known is False or not ir.is_pure(known) or not self.local.isdisjoint(ir.variables(known)):
            raise _Unsuited(why)
        self.conditions.append(known)

    def _find_last(self, block: ir.Block, facts: Facts, is_last: ir.Cond) -> None:
        """Notes when each Mmad is the round's last, and requires that one of them is."""
        stmt, why = next(filter(self._uses, reversed(block))), "it is not known which product is the last"
        if isinstance(stmt, ir.Instr):
            self._require(_params(stmt)["k"] > 0, facts, why)
            self.is_last[stmt] = is_last
            return
        sides = [(inner, known) for inner, known in facts.inside(stmt) if any(map(self._uses, inner))]
        if isinstance(stmt, ir.For):
            self._require(stmt.extent > 0, facts, why)
            is_last = ir.both(is_last, ir.equal(stmt.var, stmt.extent - 1))
        elif isinstance(stmt, ir.If) and len(sides) == 1:
            self._require(
                stmt.condition if sides[0][0] is stmt.body else ir.negation(stmt.condition), facts, why
            )
        elif isinstance(stmt, ir.Forever):
            raise _Unsuited(why)
        for inner, known in sides:
            self._find_last(inner, known, is_last)

    def _require_copy(self, stmt: ir.Stmt) -> None:
        """Requires that the Fixpipe in this statement runs, and only once."""
        why = "its copy may not run exactly once"
        while stmt is not self.copy:
            if not isinstance(stmt, ir.If):
                raise _Unsuited(why)
            is_then = any(map(self._uses, stmt.body))
            self._require(stmt.condition if is_then else ir.negation(stmt.condition), self.round.facts, why)
            stmt = next(filter(self._uses, (*stmt.body, *stmt.otherwise)))

    def write(self, edits: ir.Edits) -> None:
        first = self.round.statements[0]
        b = ir.Builder(first.span)
        is_on = b.let("has_unit_flags", reduce(ir.both, dict.fromkeys(self.conditions), True))
        edits.before[first] += (*b.finish(), *_fence(is_on, Pipe.FIX, Pipe.M, first))
        for product in self.products:
            flag = ir.select(self.is_last.get(product, False), FLIP, KEEP)
            edits.replaced[product] = (_flagged(product, ir.select(is_on, flag, _OFF)),)
        edits.replaced[self.copy] = (
            *_fence(is_on, Pipe.M, Pipe.FIX, self.copy),
            _flagged(self.copy, ir.select(is_on, FLIP, _OFF)),
            *_fence(is_on, Pipe.FIX, Pipe.M, self.copy),
        )


def _fence(is_on: ir.Cond, source: Pipe, target: Pipe, at: ir.Stmt) -> ir.Block:
    """The order that takes the place of unit flags in a round that has none."""
    b = ir.Builder(at.span)
    with b.when(ir.negation(is_on)):
        b.add(ir.Fence(source, target))
    return b.finish()


def _tile(instruction: ir.Instr) -> ir.Ref:
    return next(ref for ref in ir.find(instruction, ir.Ref) if ref.buffer.memory is Memory.L0C)


def _params(instruction: ir.Instr) -> dict[str, Any]:
    structs = ir.find(instruction, ir.Struct)
    return {name: value for it in structs for name, value in zip(it.names, it.values, strict=True)}


def _flagged(instruction: ir.Instr, flag: ir.Int) -> ir.Instr:
    params = _params(instruction) | {"unitFlag": ir.simplify(flag)}
    args = tuple(
        replace(arg, names=tuple(params), values=tuple(params.values()))
        if isinstance(arg, ir.Struct)
        else arg
        for arg in instruction.args
    )
    return replace(instruction, args=args, has_unit_flags=True)
