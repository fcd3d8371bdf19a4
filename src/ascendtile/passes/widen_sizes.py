"""Computes sizes and offsets in 64 bits wherever their bounds show that 32 could overflow.

    copy(X[Id[0] * 1024 :+ 32], x)   ->   copy(X[int64(Id[0]) * 1024 :+ 32], x)

Arithmetic on data wraps as its dtype does, unless it leads to an index or a trip count. What grows with a
symbol has no bound, and the code generator holds all of that in 64 bits.
"""

import math
from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.analysis.uniformity import Taint
from ascendtile.hardware.dtypes import I32, I64
from ascendtile.ir.exprs import BINARY, COMPARISONS

from .context import Context

_GROWING = frozenset({"+", "-", "*", "<<"})
# A hash function relies on its operands wrapping at 32 bits under these operators.
_HASHING = frozenset({"%", "&", "|", "^", ">>"})


def widen_sizes(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    return kernel.with_body(_Widener(kernel)(kernel.body))


def _in_places(body: ir.Block) -> set[ir.Var]:
    """The variables that lead to an index, an extent or a trip count."""
    found: set[ir.Var] = set()
    for stmt in reversed(list(ir.statements(body))):
        for node in ir.walk(stmt, skip_blocks=True):
            found |= ir.variables(tuple(getattr(node, name) for name in ir.index_fields(type(node))))
        if isinstance(stmt, ir.For):
            found |= ir.variables(stmt.extent)
        elif isinstance(stmt, ir.Let | ir.Assign) and stmt.var in found:
            found |= ir.variables(stmt.value)
    return found


def _may_overflow(op: str, left: ir.Expr, right: ir.Expr) -> bool:
    (low, high), others = I32.limits, ir.bounds(right)
    ends = [(a, b) for a in ir.bounds(left) for b in others if math.isfinite(a) and math.isfinite(b)]
    if op == "<<":
        return len(ends) < 4 or not all(low <= BINARY[op](a, max(b, 0)) <= high for a, b in ends)
    return not all(low <= BINARY[op](a, b) <= high for a, b in ends)


class _Widener(ir.Rewriter):
    def __init__(self, kernel: ir.Kernel) -> None:
        super().__init__()
        self.in_places, self.scalars = _in_places(kernel.body), set(kernel.params)
        self.data = Taint(kernel.body, self._is_data, by_control=False)
        self.given = Taint(kernel.body, lambda n: self._is_data(n) or n in self.scalars, by_control=False)
        self.wide: dict[ir.Var, ir.Var] = {}
        for stmt in ir.statements(kernel.body):
            if isinstance(stmt, ir.Let | ir.Assign) and self._holds_a_product(stmt.var, stmt.value):
                self.wide.setdefault(stmt.var, ir.Var(stmt.var.name, I64, *I64.limits, mutable=True))

    def _holds_a_product(self, var: ir.Var, value: ir.Expr) -> bool:
        """Whether a `T.alloc_var` is given an offset that may not fit. A plain counter stays narrow."""
        if not (var.mutable and var.dtype is I32 and var in self.in_places):
            return False
        is_product = any(node.op in ("*", "<<") for node in ir.find(ir.expand(value), ir.Binary))
        return is_product and self._exact(value, True).dtype is I64

    @staticmethod
    def _is_data(node: ir.Node) -> bool:
        return isinstance(node, ir.Load) or (isinstance(node, ir.Var) and node.mutable)

    def enter(self, node: ir.Node) -> Any:
        if indices := ir.index_fields(type(node)):
            places = {name: tuple(map(self._place, getattr(node, name))) for name in indices}
            others = {n: self(getattr(node, n)) for n in ir.child_fields(type(node)) if n not in indices}
            return replace(node, **places, **others)  # type: ignore[type-var]
        if isinstance(node, ir.Let | ir.Assign) and node.var.mutable and node.var in self.wide:
            return replace(node, value=ir.cast(self._exact(node.value, True), I64), var=self.wide[node.var])
        if isinstance(node, ir.Let) and node.var.dtype is I32 and not node.var.mutable:
            value = self._exact(node.value, node.var in self.in_places)
            if value.dtype is I64:
                return replace(node, value=value, var=self._widened(node.var, ir.named(node.var.name, value)))
        if isinstance(node, ir.For) and ir.as_expr(extent := self._place(node.extent)).dtype is I64:
            var = self._widened(node.var, ir.counter(node.var.name, extent))
            return replace(node, extent=extent, var=var, body=self(node.body))
        if isinstance(node, ir.Expr):
            exact = self._exact(node, False)
            return node if exact == node else ir.cast(exact, node.dtype)
        return None

    def _widened(self, narrow: ir.Var, wide: ir.Var) -> ir.Var:
        self.wide[narrow] = wide
        return wide

    def _place(self, value: ir.Int) -> Any:
        return ir.plain(self._exact(value, True)) if isinstance(value, ir.Expr) else value

    def _exact(self, expr: ir.Expr, is_place: bool) -> Any:
        """`expr`, which may now have 64 bits in place of 32."""
        match expr:
            case ir.Var() if expr in self.wide:
                return self.wide[expr]
            case ir.Binary(op, left) if left.dtype in (I32, I64):
                return self._binary(expr, is_place and op not in COMPARISONS)
            case ir.Unary("-", operand):
                return ir.unary("-", self._exact(operand, is_place))
            case ir.Select(condition, then, otherwise):
                return ir.select(self(condition), *(self._exact(it, is_place) for it in (then, otherwise)))
            case ir.Cast(operand, dtype):
                keeps_all = (
                    dtype is I32 and operand.dtype is I64 and (is_place or not self.given.reaches(expr))
                )
                exact = self._exact(operand, is_place and dtype.is_integer)
                return exact if keeps_all else ir.cast(exact, dtype)
            case ir.Load():
                return self(expr)
        return self.rebuild(expr)

    def _binary(self, expr: ir.Binary, is_place: bool) -> ir.Expr:
        if expr.op in _HASHING and (not is_place or self.given.reaches(expr.left)):
            return ir.binary(expr.op, self(expr.left), self(expr.right))
        left, right = self._exact(expr.left, is_place), self._exact(expr.right, is_place)
        may_grow = expr.op in _GROWING and left.dtype is right.dtype is I32
        if may_grow and (is_place or not self.data.reaches(expr)) and _may_overflow(expr.op, left, right):
            left = ir.cast(left, I64)
        return ir.binary(expr.op, left, right)
