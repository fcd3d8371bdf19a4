"""Python's operators and built-in functions, on values that may not be known until the kernel runs."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind

from . import limits, loops, maths
from .context import builder
from .values import Scalar

Thunk = Callable[[], Any]

OPERATORS: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.MatMult: operator.matmul,
}


def known(value: Any) -> Any:
    """`value`, as a Python value if it is the same on every run."""
    if isinstance(value, Scalar) and isinstance(found := ir.simplify_expr(value.expr), ir.Const):
        return found.value
    return value


def logic(is_and: bool, first: Thunk, *rest: Thunk) -> Any:
    left = known(first())
    if not rest or (not isinstance(left, Scalar) and bool(left) != is_and):
        return left
    if not isinstance(left, Scalar):
        return logic(is_and, *rest)
    return (maths.And if is_and else maths.Or)(left, _without_effect(lambda: logic(is_and, *rest)))


def _without_effect(operand: Thunk) -> Any:
    """Evaluates an operand that the kernel may skip. It must write no statement, which would always run."""
    kernel = builder()
    block, written = kernel.current, len(kernel.current)
    kernel.skippable += 1
    value = operand()
    kernel.skippable -= 1
    if not all(isinstance(stmt, ir.Let) for stmt in block[written:]):
        cause = "under a run-time `and`, `or` or `if ... else`, a call can only compute a value"
        raise Error(Kind.UNSUPPORTED, cause, remedy="put the call under an `if` statement")
    return value


def negate(value: Any) -> Any:
    return maths.Not(value) if isinstance(value, Scalar) else not value


def choose(test: Any, then: Thunk, otherwise: Thunk) -> Any:
    if isinstance(test := known(test), Scalar):
        return maths.if_then_else(test, _without_effect(then), _without_effect(otherwise))
    return then() if test else otherwise()


def _contains(value: Any, options: Any) -> Any:
    if isinstance(value, Scalar):
        return maths.Or(False, False, *(value == option for option in limits.unrolled(options)))
    return value in options


_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "Is": operator.is_,
    "IsNot": operator.is_not,
    "In": _contains,
    "NotIn": lambda value, options: negate(_contains(value, options)),
}


def compare(left: Any, comparison: str, operand: Thunk, *rest: Any) -> Any:
    """A chain such as `a < b <= c`, in which `b` is evaluated once."""
    right = operand()
    result = _COMPARISONS[comparison](left, right)
    return logic(True, lambda: result, lambda: compare(right, *rest)) if rest else result


def extreme(python: Callable[..., Any], ours: Callable[..., Any]) -> Callable[..., Any]:
    def pick(*values: Any, **options: Any) -> Any:
        items = list(values[0]) if len(values) == 1 else values
        if options.keys() - {"default"} or not any(isinstance(item, Scalar) for item in items):
            return python(items, **options)
        return ours(*items) if len(items) > 1 else items[0]

    return pick


def loop_or_range(*bounds: Any) -> Any:
    is_known = not any(isinstance(bound, Scalar) for bound in bounds)
    return range(*bounds) if is_known else loops.serial(*bounds)
