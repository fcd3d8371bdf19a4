"""The loops, branches and scopes that are open while a body is read, and when their statements run."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ascendtile import ir
from ascendtile.hardware import Core
from ascendtile.hardware.dtypes import I32

_CORE = ir.Var("core", I32, 0, 1)
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}
_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "!=": "=="}


@dataclass(eq=False, slots=True)
class OpenBlock:
    start: int
    """The builder's clock when the block was opened. An older binding comes from outside the block."""
    repeats: bool
    """Whether it may run more than once."""
    is_sure: bool
    """Whether it runs exactly once."""
    is_open: bool = True


class Branch:
    """The two sides of one branch, which exclude each other whatever its condition reads."""

    def __init__(self, condition: ir.Cond) -> None:
        self.condition = condition
        self._taken = ir.Var("taken", I32, 0, 1)

    def facts(self, taken: bool) -> tuple[ir.Cond, ...]:
        condition = self.condition if taken else ir.negation(self.condition)
        return ir.equal(self._taken, int(taken)), condition if ir.is_pure(condition) else True


def on_core(core: Core) -> ir.Cond:
    fact: ir.Cond = ir.equal(_CORE, int(core is Core.VECTOR))
    return fact


def loop_invariant(facts: Iterable[ir.Cond]) -> tuple[ir.Cond, ...]:
    """The facts that are sure to be the same on each iteration of a loop."""
    return tuple(fact for fact in facts if _CORE in ir.variables(fact))


def can_hold(facts: Iterable[ir.Cond]) -> bool:
    """False if the bounds that the earlier facts put on variables rule out a later one."""
    narrowed: dict[ir.Var, ir.Var] = {}
    for fact in facts:
        if ir.evaluate(fact, narrowed) is False:
            return False
        _narrow(ir.expand(fact), narrowed)
    return True


def _narrow(fact: ir.Cond, narrowed: dict[ir.Var, ir.Var]) -> None:
    match fact:
        case ir.Binary("and", left, right):
            _narrow(left, narrowed)
            _narrow(right, narrowed)
        case ir.Unary("not", ir.Binary(op, left, right)) if op in _NEGATED:
            _narrow(ir.binary(_NEGATED[op], left, right), narrowed)
        case ir.Binary(op, left, right) if op in _MIRRORED and left.dtype.is_integer:
            for var, relation, other in ((left, op, right), (right, _MIRRORED[op], left)):
                if isinstance(var, ir.Var):
                    narrowed[var] = _within(narrowed.get(var, var), relation, *ir.bounds(other))


def _within(var: ir.Var, relation: str, low: float, high: float) -> ir.Var:
    least = var.low if "<" in relation else max(var.low, low + (relation == ">"))
    most = var.high if ">" in relation else min(var.high, high - (relation == "<"))
    return replace(var, low=least, high=most)
