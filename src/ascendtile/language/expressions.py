"""Evaluating a kernel's Python expressions, whose logic may be on values that are not known yet."""

import ast
import builtins
import copy
import operator
from collections.abc import Callable
from types import CodeType
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind

from . import loops, maths
from .context import builder
from .values import Scalar

Thunk = Callable[[], Any]


def known(value: Any) -> Any:
    """`value`, as a Python value if it is the same on every run."""
    if isinstance(value, Scalar) and isinstance(found := ir.simplify_expr(value.expr), ir.Const):
        return found.value
    return value


def _logic(is_and: bool, first: Thunk, *rest: Thunk) -> Any:
    left = known(first())
    if not rest or (not isinstance(left, Scalar) and bool(left) != is_and):
        return left
    if not isinstance(left, Scalar):
        return _logic(is_and, *rest)
    return (maths.And if is_and else maths.Or)(left, _without_effect(lambda: _logic(is_and, *rest)))


def _without_effect(operand: Thunk) -> Any:
    """The value of an operand that the kernel may skip, though it would run any statement that this wrote."""
    block = builder().current
    written = len(block)
    value = operand()
    if not all(isinstance(stmt, ir.Let) for stmt in block[written:]):
        cause = "under a run-time `and`, `or` or `if ... else`, a call can only compute a value"
        raise Error(Kind.UNSUPPORTED, cause, remedy="put the call under an `if` statement")
    return value


def _not(value: Any) -> Any:
    return maths.Not(value) if isinstance(value, Scalar) else not value


def _choose(test: Any, then: Thunk, otherwise: Thunk) -> Any:
    if isinstance(test := known(test), Scalar):
        return maths.if_then_else(test, _without_effect(then), _without_effect(otherwise))
    return then() if test else otherwise()


def _contains(value: Any, options: Any) -> Any:
    if isinstance(value, Scalar):
        return maths.Or(False, False, *(value == option for option in options))
    return operator.contains(options, value)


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
    "NotIn": lambda value, options: _not(_contains(value, options)),
}


def _compare(left: Any, comparison: str, operand: Thunk, *rest: Any) -> Any:
    """A chain such as `a < b <= c`, in which `b` is evaluated once."""
    right = operand()
    result = _COMPARISONS[comparison](left, right)
    return _logic(True, lambda: result, lambda: _compare(right, *rest)) if rest else result


def _extreme(python: Callable[..., Any], ours: Callable[..., Any]) -> Callable[..., Any]:
    def choose(*values: Any, **options: Any) -> Any:
        return ours(*values) if any(isinstance(v, Scalar) for v in values) else python(*values, **options)

    return choose


def _range(*bounds: Any) -> Any:
    return loops.serial(*bounds) if any(isinstance(bound, Scalar) for bound in bounds) else range(*bounds)


BUILTINS = {
    **vars(builtins),
    "range": _range,
    "min": _extreme(min, maths.min),
    "max": _extreme(max, maths.max),
    **{f"_ascendtile{helper.__name__}": helper for helper in (_logic, _not, _choose, _compare)},
}


def _call(helper: Callable[..., Any], *args: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(f"_ascendtile{helper.__name__}", ast.Load()), list(args), [])


def _thunk(body: ast.expr) -> ast.expr:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), body)


class _Overloaded(ast.NodeTransformer):
    """Turns the forms that Python does not let a class overload into calls."""

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        return _call(_logic, ast.Constant(isinstance(node.op, ast.And)), *map(_thunk, node.values))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return _call(_not, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        self.generic_visit(node)
        return _call(_choose, node.test, _thunk(node.body), _thunk(node.orelse))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        links = zip(node.ops, node.comparators, strict=True)
        rest = [part for op, right in links for part in (ast.Constant(type(op).__name__), _thunk(right))]
        return _call(_compare, node.left, *rest)


def compile_expression(node: ast.expr, file: str) -> CodeType:
    """The code is kept on the node, since a factory's kernel is read again for each set of arguments."""
    code: CodeType | None = getattr(node, "code", None)
    if code is None:
        if any(isinstance(part, ast.BoolOp | ast.Not | ast.IfExp | ast.Compare) for part in ast.walk(node)):
            body = ast.copy_location(_Overloaded().visit(copy.deepcopy(node)), node)
        else:
            body = node
        code = compile(ast.fix_missing_locations(ast.Expression(body)), file, "eval")
        node.code = code  # type: ignore[attr-defined]
    return code
