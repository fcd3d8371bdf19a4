"""Reasoning about integers: linear forms, bounds, divisibility and simplification.

Sizes are assumed never to overflow. Arithmetic on data may overflow, so nothing is concluded from a sum whose
finite bounds show that it can wrap.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import BOOL, I32, I64

from .buffers import Load
from .exprs import (
    COMPARISONS,
    Binary,
    Cast,
    Cond,
    Const,
    Expr,
    Int,
    Select,
    Unary,
    Value,
    Var,
    as_expr,
    binary,
    cast,
    plain,
    reinterpret,
    select,
    unary,
)
from .indices import product
from .printer import show

Bounds = tuple[float, float]
"""Both ends are included. Each is an int or an infinity."""


@dataclass(frozen=True, slots=True)
class Linear:
    """A constant plus multiples of expressions that are not themselves sums."""

    terms: tuple[tuple[Expr, int], ...] = ()
    constant: int = 0

    def plus(self, other: Linear, scale: int = 1) -> Linear:
        if not other.terms:
            return Linear(self.terms, self.constant + scale * other.constant)
        terms = dict(self.terms)
        for atom, factor in other.terms:
            terms[atom] = terms.get(atom, 0) + scale * factor
        return Linear(
            tuple(term for term in terms.items() if term[1]), self.constant + scale * other.constant
        )

    def times(self, scale: int) -> Linear:
        return Linear().plus(self, scale)

    def bounds(self) -> Bounds:
        low: float = self.constant
        high = low
        for atom, factor in self.terms:
            ends = _atom_bounds(atom)
            low += factor * ends[factor < 0]
            high += factor * ends[factor > 0]
        return low, high

    def to_expr(self, dtype: DType = I32) -> Expr:
        added = [(atom, factor) for atom, factor in self.terms if factor > 0]
        total = as_expr(0 if added else self.constant, dtype)
        for atom, factor in added:
            total = binary("+", total, binary("*", cast(atom, dtype), factor))
        for atom, factor in self.terms:
            if factor < 0:
                total = binary("-", total, binary("*", cast(atom, dtype), -factor))
        return binary("+" if self.constant > 0 else "-", total, abs(self.constant)) if added else total

    def may_wrap(self, dtype: DType) -> bool:
        least, greatest = dtype.limits
        return any(math.isfinite(end) and not least <= end <= greatest for end in self.bounds())


@dataclass(frozen=True, slots=True)
class Product:
    """A number times expressions that are not themselves products, in no order."""

    number: int
    factors: Counter[Expr]

    @staticmethod
    def of(*values: Int) -> Product:
        number, factors = 1, Counter[Expr]()
        pending = list(reversed(values))
        while pending:
            value = simplify(pending.pop())
            if not isinstance(value, Expr):
                number *= value
            elif isinstance(value, Binary) and value.op == "*":
                pending += value.right, value.left
            elif isinstance(value, Binary) and value.op == "-" and plain(value.left) == 0:
                pending += value.right, -1
            else:
                factors[value] += 1
        return Product(number, factors)

    def over(self, divisor: Product) -> Product | None:
        """The quotient, if it is always whole."""
        if divisor.number == 0 or self.number % divisor.number or divisor.factors - self.factors:
            return None
        return Product(self.number // divisor.number, self.factors - divisor.factors)

    def to_value(self) -> Any:
        """Equal products give equal expressions, whatever the order of their factors."""
        return product(sorted(self.factors.elements(), key=show)) * self.number


def is_index(dtype: DType) -> bool:
    return dtype is I32 or dtype is I64


def linear(value: Int, deep: bool = True) -> Linear:
    """`value` as a sum. With `deep`, variables are replaced by their definitions."""
    return _linear(value, deep) if isinstance(value, Expr) else Linear((), value)


@lru_cache(maxsize=8192)
def _linear(expr: Expr, deep: bool) -> Linear:
    if isinstance(expr, Const):
        return Linear((), int(expr.value))
    if isinstance(expr, Var):
        return _linear(expr.definition, True) if deep and expr.definition is not None else _atom(expr)
    if not is_index(expr.dtype):
        return _atom(_simplify_operands(expr, deep))
    if isinstance(expr, Binary):
        return _linear_binary(expr, _linear(expr.left, deep), _linear(expr.right, deep), deep)
    if isinstance(expr, Unary) and expr.op == "-":
        return _linear(expr.operand, deep).times(-1)
    if isinstance(expr, Cast) and expr.operand.dtype is I32 and not linear(expr.operand).may_wrap(I32):
        return _linear(expr.operand, deep)
    simpler = _simplify_operands(expr, deep)
    return _atom(simpler) if type(simpler) is type(expr) else _linear(simpler, deep)


def _atom(expr: Expr) -> Linear:
    low, high = _atom_bounds(expr)
    return Linear((), int(low)) if low == high else Linear(((expr, 1),))


def _linear_binary(expr: Binary, left: Linear, right: Linear, deep: bool) -> Linear:
    op, dtype = expr.op, expr.dtype
    if op in ("+", "-"):
        return left.plus(right, 1 if op == "+" else -1)
    if op == "*" and not (left.terms and right.terms):
        return left.times(right.constant) if left.terms else right.times(left.constant)
    if not (left.may_wrap(dtype) or right.may_wrap(dtype)):
        if op in ("//", "%") and not right.terms and right.constant > 0:
            return _divide(op, left, right.constant, dtype)
        if op in ("min", "max"):
            low, high = linear(expr.left).plus(linear(expr.right), -1).bounds()
            if high <= 0 or low >= 0:
                return left if (high <= 0) == (op == "min") else right
    rebuilt = binary(op, cast(left.to_expr(dtype), dtype), cast(right.to_expr(dtype), dtype))
    return _atom(rebuilt) if isinstance(rebuilt, Binary) and rebuilt.op == op else _linear(rebuilt, deep)


def _divide(op: str, value: Linear, divisor: int, dtype: DType) -> Linear:
    whole = value.constant // divisor if op == "%" or value.constant % divisor == 0 else 0
    quotient = Linear(tuple((a, f // divisor) for a, f in value.terms if f % divisor == 0), whole)
    rest = Linear(tuple((a, f) for a, f in value.terms if f % divisor), value.constant - whole * divisor)
    low, high = rest.bounds()
    if math.isfinite(low) and math.isfinite(high) and low // divisor == high // divisor:
        carried = Linear((), int(low // divisor))
        return quotient.plus(carried) if op == "//" else rest.plus(carried, -divisor)
    divided = _atom(binary(op, rest.to_expr(dtype), divisor))
    return quotient.plus(divided) if op == "//" else divided


def bounds(value: Value) -> Bounds:
    if not isinstance(value, Expr):
        return value, value
    if value.dtype.is_float:
        return -math.inf, math.inf
    form = linear(value)
    if form.may_wrap(value.dtype):
        return value.dtype.limits
    # A variable's own range may be tighter than that of its definition, or the other way round.
    (low, high), (near_low, near_high) = form.bounds(), linear(value, deep=False).bounds()
    return max(low, near_low), min(high, near_high)


@lru_cache(maxsize=8192)
def _atom_bounds(atom: Expr) -> Bounds:
    if isinstance(atom, Var):
        return atom.low, atom.high
    if isinstance(atom, Const):
        return atom.value, atom.value
    found = None
    if isinstance(atom, Select):
        a, b = bounds(atom.then), bounds(atom.otherwise)
        found = min(a[0], b[0]), max(a[1], b[1])
    elif isinstance(atom, Cast) and not atom.operand.dtype.is_float and atom.dtype is not BOOL:
        found = bounds(atom.operand)
    elif isinstance(atom, Binary) and is_index(atom.dtype):
        found = _binary_bounds(atom.op, bounds(atom.left), bounds(atom.right))
    least, greatest = atom.dtype.limits
    fits = found and all(
        least <= end <= greatest or (is_index(atom.dtype) and math.isinf(end)) for end in found
    )
    return found if found and fits else (least, greatest)


def _binary_bounds(op: str, a: Bounds, b: Bounds) -> Bounds | None:
    if op == "*":
        corners = [x * y if x and y else 0 for x in a for y in b]
        return min(corners), max(corners)
    if op in ("min", "max"):
        pick = min if op == "min" else max
        return pick(a[0], b[0]), pick(a[1], b[1])
    # A divisor of 0 is a fault, so a divisor that is not negative is at least 1.
    if op == "//" and b[0] >= 0 and b[1] > 0:
        corners = [_floor_div(x, max(y, 1)) for x in a for y in b]
        return min(corners), max(corners)
    if op == "%" and b[0] >= 0 and b[1] > 0:
        return 0, min(b[1] - 1, a[1]) if a[0] >= 0 else b[1] - 1
    if op == "&" and (a[0] >= 0 or b[0] >= 0):
        return 0, min(end[1] for end in (a, b) if end[0] >= 0)
    if op == ">>" and a[0] >= 0:
        return 0, a[1]
    return None


def _floor_div(value: float, divisor: float) -> float:
    if math.isinf(value):
        return value
    return -(value < 0) if math.isinf(divisor) else value // divisor


def known_factor(value: Int) -> int:
    """A number that always divides `value`; 0 if `value` is 0."""
    form = linear(value)
    return math.gcd(form.constant, *(factor * _atom_factor(atom) for atom, factor in form.terms))


def _atom_factor(atom: Expr) -> int:
    if isinstance(atom, Select):
        return math.gcd(known_factor(atom.then), known_factor(atom.otherwise))
    if isinstance(atom, Cast) and atom.dtype is I64 and atom.operand.dtype is I32:
        return math.gcd(known_factor(atom.operand), 2**31)
    if isinstance(atom, Binary) and is_index(atom.dtype):
        if atom.op == "*":
            return known_factor(atom.left) * known_factor(atom.right)
        if atom.op in ("min", "max", "%"):
            return math.gcd(known_factor(atom.left), known_factor(atom.right))
    return 1


def is_multiple(value: Int, unit: int) -> bool:
    return (value if isinstance(value, int) else known_factor(value)) % unit == 0


def simplify(value: Any) -> Any:
    """An equal value: a Python int or bool if it is known, and otherwise in the user's own variables."""
    return plain(simplify_expr(value)) if isinstance(value, Expr) else value


def simplify_expr(expr: Expr, deep: bool = False) -> Expr:
    return _simplify_index(expr, deep) if is_index(expr.dtype) else _simplify_operands(expr, deep)


@lru_cache(maxsize=8192)
def _simplify_index(expr: Expr, deep: bool) -> Expr:
    form = _linear(expr, True)
    if form.terms and not deep:
        near = _linear(expr, False)
        form = form if len(form.terms) < len(near.terms) and _is_flat(form) else near
    return cast(form.to_expr(expr.dtype), expr.dtype)


def _is_flat(form: Linear) -> bool:
    return all(isinstance(atom, Var) for atom, _ in form.terms)


def _simplify_operands(expr: Expr, deep: bool) -> Expr:
    def part(operand: Expr) -> Expr:
        return simplify_expr(operand, deep)

    match expr:
        case Var(definition=Expr() as definition) if deep or isinstance(definition, Const):
            return definition
        case Binary(op, left, right):
            decided = _decide(op, left, right) if op in COMPARISONS and is_index(left.dtype) else None
            return binary(op, part(left), part(right)) if decided is None else Const(decided, BOOL)
        case Unary("reinterpret", operand, dtype):
            return reinterpret(part(operand), dtype)
        case Unary(op, operand):
            return unary(op, part(operand))
        case Cast(operand, dtype):
            return cast(part(operand), dtype)
        case Select(condition, then, otherwise):
            return select(part(condition), part(then), part(otherwise))
        case Load(buffer, indices, dtype):
            return Load(buffer, tuple(plain(part(as_expr(index))) for index in indices), dtype)
    return expr


def _decide(op: str, left: Expr, right: Expr) -> bool | None:
    a, b = linear(left), linear(right)
    if a.may_wrap(left.dtype) or b.may_wrap(left.dtype):
        return None
    low, high = a.plus(b, -1).bounds()
    if op in (">", ">="):
        low, high = -high, -low
    if op in ("==", "!="):
        return op == "==" if low == high == 0 else op == "!=" if low > 0 or high < 0 else None
    if op in ("<", ">"):
        return True if high < 0 else False if low >= 0 else None
    return True if high <= 0 else False if low > 0 else None


def proves(condition: Cond) -> bool:
    return simplify(condition) is True


def same(a: Int, b: Int) -> bool:
    return a == b or linear(a).plus(linear(b), -1) == Linear()
