"""Compiling a kernel's Python expressions, so that they use our operators."""

import ast
import builtins
from collections.abc import Callable
from types import CodeType
from typing import Any, TypeVar

from . import maths
from .operators import choose, compare, extreme, logic, loop_or_range, negate

_Node = TypeVar("_Node", bound=ast.AST)

ASSIGN = "_ascendtile_assign"
"""The name of the function that `:=` becomes a call of. The parser supplies it."""

_HELPERS = (logic, negate, choose, compare)

BUILTINS = {
    **vars(builtins),
    "range": loop_or_range,
    "min": extreme(min, maths.min),
    "max": extreme(max, maths.max),
    **{f"_ascendtile_{helper.__name__}": helper for helper in _HELPERS},
}


def _call(helper: Callable[..., Any], *args: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(f"_ascendtile_{helper.__name__}", ast.Load()), list(args), [])


def _thunk(body: ast.expr) -> ast.expr:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), body)


class _Rewriter(ast.NodeVisitor):
    """Turns the forms that Python does not let a class overload into calls."""

    def __init__(self) -> None:
        self._lambdas = 0
        """How many of the kernel's own lambdas are open. A name that is assigned in a lambda is local."""

    def generic_visit(self, node: _Node) -> _Node:
        """A changed copy, since the parser goes on to use the original."""
        fields = {name: self._field(value) for name, value in ast.iter_fields(node)}
        return ast.copy_location(type(node)(**fields), node)

    def _field(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._field, value))
        return self.visit(value) if isinstance(value, ast.AST) else value

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return node

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        node = self.generic_visit(node)
        assign = ast.Call(ast.Name(ASSIGN, ast.Load()), [ast.Constant(node.target.id), node.value], [])
        return node if self._lambdas else assign

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        self._lambdas += 1
        node = self.generic_visit(node)
        self._lambdas -= 1
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        node = self.generic_visit(node)
        return _call(logic, ast.Constant(isinstance(node.op, ast.And)), *map(_thunk, node.values))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        node = self.generic_visit(node)
        return _call(negate, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        node = self.generic_visit(node)
        return _call(choose, node.test, _thunk(node.body), _thunk(node.orelse))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        node = self.generic_visit(node)
        links = zip(node.ops, node.comparators, strict=True)
        rest = [part for op, right in links for part in (ast.Constant(type(op).__name__), _thunk(right))]
        return _call(compare, node.left, *rest)


def compile_expression(node: ast.expr, file: str) -> CodeType:
    """The code is kept on the node, since a factory's kernel is read many times."""
    compiled: CodeType | None = getattr(node, "compiled", None)
    if compiled is None:
        body = ast.copy_location(_Rewriter().visit(node), node)
        compiled = compile(ast.fix_missing_locations(ast.Expression(body)), file, "eval")
        node.compiled = compiled  # type: ignore[attr-defined]
    return compiled
