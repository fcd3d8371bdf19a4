"""What the loops and branches around a statement say about its integers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ascendtile import ir
from ascendtile.ir.arith import is_index

_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_MAX_STEPS = 3


@dataclass(frozen=True, slots=True)
class Facts:
    sums: tuple[ir.Linear, ...] = ()
    """Each is at least 0."""

    def given(self, condition: ir.Cond) -> Facts:
        return Facts((*self.sums, *_sums(condition)))

    def inside(self, stmt: ir.Stmt) -> list[tuple[ir.Block, Facts]]:
        """Each block of a statement, with what holds in it."""
        if isinstance(stmt, ir.If):
            sides = (stmt.body, stmt.condition), (stmt.otherwise, ir.negation(stmt.condition))
            return [(block, self.given(condition)) for block, condition in sides]
        known = self.given(stmt.var < stmt.extent) if isinstance(stmt, ir.For) else self
        return [(block, known) for block in ir.blocks_of(stmt)]

    def prove(self, comparison: ir.Cond) -> bool:
        return ir.proves(comparison) or any(self._covers(goal, _MAX_STEPS) for goal in _sums(comparison))

    def _covers(self, goal: ir.Linear, steps: int) -> bool:
        """Whether the goal is at least 0, as it is if taking multiples of the facts from it leaves that."""
        if goal.bounds()[0] >= 0:
            return True
        factors = dict(goal.terms)
        for fact in self.sums if steps else ():
            scales = (factors[a] // f for a, f in fact.terms if a in factors and factors[a] % f == 0)
            scale = max(scales, default=0)
            if scale > 0 and self._covers(goal.plus(fact, -scale), steps - 1):
                return True
        return False


def _sums(condition: ir.Cond, holds: bool = True) -> Iterator[ir.Linear]:
    match condition:
        case ir.Var(definition=ir.Expr() as definition):
            yield from _sums(definition, holds)
        case ir.Unary("not", operand):
            yield from _sums(operand, not holds)
        case ir.Binary(op, left, right) if op == ("and" if holds else "or"):
            yield from (*_sums(left, holds), *_sums(right, holds))
        case ir.Binary(op, left, right) if (
            op in _OPPOSITES and is_index(left.dtype) and ir.is_pure(condition)
        ):
            op = op if holds else _OPPOSITES[op]
            less, more = map(ir.linear, (left, right) if op.startswith("<") else (right, left))
            if not (less.may_wrap(left.dtype) or more.may_wrap(left.dtype)):
                yield more.plus(less, -1).plus(ir.Linear((), -1 if op in ("<", ">") else 0))
