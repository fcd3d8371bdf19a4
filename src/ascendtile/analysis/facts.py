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
    """Each of these sums is at least 0."""

    def given(self, condition: ir.Cond) -> Facts:
        return Facts((*self.sums, *(it for known in _sums(condition) for it in _consequences(known))))

    def after(self, stmt: ir.Stmt) -> Facts:
        """Adds the value of a variable that has no definition, such as `cid` in a loop over the grid."""
        if isinstance(stmt, ir.Let) and stmt.var.definition is None:
            return self.given(ir.both(stmt.var <= stmt.value, stmt.var >= stmt.value))
        return self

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
        """Whether the goal is at least 0. It is, if subtracting multiples of facts leaves at least 0."""
        if goal.bounds()[0] >= 0:
            return True
        factors = dict(goal.terms)
        for atom in (atom for atom, factor in goal.terms if factor == -1 and steps):
            # `rest - x // d >= 0` holds if `d * (rest + 1) > x`.
            if (whole := _undivided(goal, atom, 1)) and self._covers(whole, steps - 1):
                return True
        for atom, factor in goal.terms if steps else ():
            # A minimum is one of its sides, and is no greater than either.
            if (sides := _for_each_side(goal, atom)) and (all if factor > 0 else any)(
                self._covers(side, steps - (factor < 0)) for side in sides
            ):
                return True
        for fact in self.sums if steps else ():
            scales = (factors[a] // f for a, f in fact.terms if a in factors and factors[a] % f == 0)
            scale = max(scales, default=0)
            if scale > 0 and self._covers(goal.plus(fact, -scale), steps - 1):
                return True
        return False


def _consequences(known: ir.Linear) -> Iterator[ir.Linear]:
    """A sum that is at least 0, and the facts that follow if it has a quotient or a minimum as a term."""
    yield known
    for atom in (atom for atom, factor in known.terms if factor == 1):
        if whole := _undivided(known, atom, 0):
            yield whole
        for side in _for_each_side(known, atom, may_skip=True):
            yield from _consequences(side)


def _for_each_side(total: ir.Linear, atom: ir.Expr, may_skip: bool = False) -> list[ir.Linear]:
    """For a minimum, the sum with each side in its place. `may_skip` leaves out a side that may wrap."""
    if not (isinstance(atom, ir.Binary) and atom.op == "min"):
        return []
    factor = dict(total.terms)[atom]
    rest = total.plus(ir.Linear(((atom, 1),)), -factor)
    sides = [side for side in map(ir.linear, (atom.left, atom.right)) if not side.may_wrap(atom.dtype)]
    return [rest.plus(side, factor) for side in sides] if may_skip or len(sides) == 2 else []


def _undivided(total: ir.Linear, atom: ir.Expr, slack: int) -> ir.Linear | None:
    """For an atom `x // d`: `d * total + slack * (d - 1)`, with `x` in place of `d * (x // d)`."""
    match atom:
        case ir.Binary("//", x, ir.Const(d)) if d > 0 and not ir.linear(x).may_wrap(atom.dtype):
            sign = dict(total.terms)[atom]
            rest = total.plus(ir.Linear(((atom, 1),)), -sign).times(d)
            return rest.plus(ir.linear(x), sign).plus(ir.Linear((), slack * (d - 1)))
    return None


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
