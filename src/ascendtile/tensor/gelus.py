"""Finds a GELU that is written out with `erf`, and gives it the shortest form that its readers allow.

    x * 0.5 * (1 + erf(x / sqrt(2)))
    h + h * erf(x * 0.7071), where h = x / 2
    x * erfc(-x / 1.414) / 2

Each is a multiple of `x` times the normal distribution up to `slope * x`. The slope stays the user's.
"""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import BF16, F16, F32
from ascendtile.language.activations import normal_gated
from ascendtile.language.values import scalar, wrap

from .nests import Nest, Term, operands_of

_GATES = "erf", "erfc"
_COARSEST_FIRST = BF16, F16, F32
_MOST_SLOPE = 4
"""Up to this, and down to its inverse, the forms' coefficients and their errors keep their magnitudes."""


class _Product(NamedTuple):
    scale: float
    factors: tuple[ir.Expr, ...]

    @property
    def gates(self) -> list[ir.Unary]:
        return [it for it in self.factors if isinstance(it, ir.Unary) and _is_gate(it)]


def gelus_in(nest: Nest, uses: Counter[ir.Expr], exact: Collection[ir.Expr]) -> dict[ir.Var, ir.Expr]:
    """New expressions for some of the nest's terms. Every bit of the `exact` values may be seen."""
    if not any(map(_is_gate, ir.walk(tuple(map(operands_of, nest.values.values()))))):
        return {}
    finder, found = _Finder(nest, uses), dict[ir.Var, ir.Expr]()
    for write in nest.writes:
        match write.value:
            case ir.Cast(ir.Var()):
                finder.rewritten(write.value, F32)
            case other:
                finder.require(other)
    # A value's readers come after it, so they have all said what they need of it.
    for var, value in reversed(nest.values.items()):
        if type(value) is not Term:
            finder.require(operands_of(value))
        elif var in finder.needs:
            term = finder.rewritten(value.value, F32 if var in exact else finder.needs[var])
            found |= {} if term == value.value else {var: term}
    return found


def _is_gate(node: ir.Node) -> bool:
    return isinstance(node, ir.Unary) and node.op in _GATES


class _Finder:
    def __init__(self, nest: Nest, uses: Counter[ir.Expr]) -> None:
        self.nest, self.uses = nest, uses
        self.needs: dict[ir.Var, DType] = {}
        """The dtype whose precision is enough for each value that has been read so far."""

    def require(self, root: Any, dtype: DType = F32) -> None:
        for var in ir.variables(root):
            self.needs[var] = max(dtype, self.needs.get(var, dtype), key=_COARSEST_FIRST.index)

    def rewritten(self, value: ir.Expr, dtype: DType) -> ir.Expr:
        """A product keeps its factors' relative errors. Anything else may cancel their leading bits."""
        gelu = self._gelu(value, dtype) if value.dtype is F32 and isinstance(value, ir.Binary) else None
        if gelu is not None:
            self.require(gelu)
            return gelu
        match value:
            case ir.Cast(operand, to) if operand.dtype is F32 and to in (F16, BF16):
                return replace(value, operand=self.rewritten(operand, to))
            case ir.Binary(op, left, right) if value.dtype is F32:
                own = dtype if op == "*" else F32
                return replace(value, left=self.rewritten(left, own), right=self.rewritten(right, own))
        self.require(value, dtype if isinstance(value, ir.Var) else F32)
        return value

    def _gelu(self, value: ir.Expr, dtype: DType) -> ir.Expr | None:
        *plain, gated = sorted(self._expanded(value), key=lambda it: len(it.gates))
        if len(gated.gates) != 1:
            return None
        (gate,), others = gated.gates, [it for it in gated.factors if not _is_gate(it)]
        dtype = min(dtype, gate.dtype, key=_COARSEST_FIRST.index)
        by, x = self._scaled(self._unrounded(gate.operand))
        if gate.op == "erf":
            is_whole = [Counter(it.factors) for it in plain] == [Counter(others)]
            if not is_whole or abs(plain[0].scale) != abs(gated.scale):
                return None
            scale, slope = plain[0].scale, by * math.sqrt(2) * (1 if plain[0].scale == gated.scale else -1)
        elif plain or dtype is not F16:  # The other dtypes have room for the digits of `erfc`'s far tail.
            return None
        else:
            scale, slope = gated.scale, -by * math.sqrt(2)
        if x not in others or not 1 / _MOST_SLOPE <= slope <= _MOST_SLOPE:
            return None
        others.remove(x)
        gelu = scalar(normal_gated(wrap(x), dtype, slope))
        return ir.as_expr(
            reduce(partial(ir.binary, "*"), [*others, *([] if scale == 0.5 else [2 * scale])], gelu)
        )

    def _expanded(self, value: ir.Expr) -> list[_Product]:
        """The value as a sum of at most two products. Only what leads to a gate is taken apart."""
        found: list[_Product] = []
        match self._own(value):
            case ir.Unary() as gate if _is_gate(gate):
                return [_Product(1, (gate,))]
            case ir.Cast(operand) if _is_gate(narrow := self._own(operand)):
                return [_Product(1, (narrow,))]
            case ir.Const(number):
                return [_Product(number, ())]
            case ir.Binary("+" | "-" as op, left, right):
                found = self._expanded(left) + _times(self._expanded(right), 1 if op == "+" else -1)
            case ir.Binary("*", left, right):
                lefts, rights = self._expanded(left), self._expanded(right)
                found = [_Product(a.scale * b.scale, a.factors + b.factors) for a in lefts for b in rights]
            case ir.Binary("/", left, ir.Const(number)) if number:
                found = _times(self._expanded(left), 1 / number)
        if len(found) <= 2 and any(it.gates for it in found):
            return found
        scale, rest = self._scaled(value)
        return [_Product(scale, (rest,))]

    def _scaled(self, value: ir.Expr) -> tuple[float, ir.Expr]:
        """A value's constant factor, and the rest."""
        match self._defined(value):
            case ir.Binary("*", ir.Const(by), rest) | ir.Binary("*", rest, ir.Const(by)):
                pass
            case ir.Binary("/", rest, ir.Const(divisor)) if divisor:
                by = 1 / divisor
            case ir.Unary("-", rest):
                by = -1
            case _:
                return 1, value
        scale, core = self._scaled(rest)
        return scale * by, core

    def _unrounded(self, value: ir.Expr) -> ir.Expr:
        """The operand of a function of 16 bits, as it was in float32."""
        own = self._defined(value)
        return own.operand if isinstance(own, ir.Cast) and own.operand.dtype is F32 else value

    def _own(self, value: ir.Expr) -> ir.Expr:
        """The expression that a name stands for, if nothing else uses it."""
        return self._defined(value) if isinstance(value, ir.Var) and self.uses[value] <= 1 else value

    def _defined(self, value: ir.Expr) -> ir.Expr:
        named = self.nest.values.get(value) if isinstance(value, ir.Var) else None
        return named.value if isinstance(named, Term) else value


def _times(products: list[_Product], by: float) -> list[_Product]:
    return [it._replace(scale=it.scale * by) for it in products]
