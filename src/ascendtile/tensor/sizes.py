"""Sizes that may be symbolic, and the axes that have them.

A size is an int, or a polynomial in symbols. Whatever cannot be worked out for all values of the symbols
raises `Undecided`, and the caller may then try again with the sizes fixed.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Kind, NotConstant, Span
from ascendtile.hardware.dtypes import I32
from ascendtile.ir.fields import ATTRIBUTE
from ascendtile.settings import overriding

_TYPICAL = 1024
_keeps_symbols: ContextVar[bool] = ContextVar("keeping symbols", default=False)
_typical_values: ContextVar[Mapping[str, int] | None] = ContextVar("typical values", default=None)
_Terms = dict[tuple[ir.Expr, ...], int]


class Undecided(NotConstant):
    """The answer depends on the value of a symbolic size. `symbols` are those to fix, if they are known."""

    def __init__(self, cause: str, span: Span | None = None, symbols: Iterable[ir.Var] = ()) -> None:
        super().__init__(Kind.SHAPE, cause, span, remedy="give the graph's inputs fixed shapes")
        self.symbols = frozenset(symbols)


def keeping_symbols() -> AbstractContextManager[None]:
    """The caller cannot try again with fixed sizes, so a slower way that serves all sizes is welcome."""
    return overriding(_keeps_symbols, True)


def must_keep_symbols() -> bool:
    return _keeps_symbols.get()


@dataclass(frozen=True, slots=True, eq=False)
class Symbol(ir.Var):
    """A size that each call gives. Tiles are chosen to suit the typical value, and serve all values."""

    typical: int = field(default=_TYPICAL, metadata=ATTRIBUTE)

    @staticmethod
    def named(name: str, typical: int = _TYPICAL, least: int = 0, most: float = math.inf) -> "Symbol":
        """A row whose length has a near bound is read only once, as it is known to fit a tile."""
        return Symbol(name, I32, least, most, typical=typical)


@dataclass(frozen=True, slots=True, eq=False)
class Axis(ir.Var):
    """A position from 0 up to `length`."""

    length: Any = field(default=1, metadata=ATTRIBUTE)


def axis_of(size: ir.Int, name: str = "i") -> Axis:
    return Axis(name, I32, 0, max(ir.bounds(size)[1] - 1, 0), length=size)


def length_of(axis: ir.Var) -> Any:
    assert isinstance(axis, Axis)
    return axis.length


def size_of(axis: ir.Var) -> int:
    """For schedules that take only fixed sizes."""
    return fixed(length_of(axis))


def fixed(size: ir.Int) -> int:
    if isinstance(size, ir.Expr):
        raise Undecided(
            f"this needs the value of {ir.show(size)}, which is symbolic", symbols=ir.variables(size)
        )
    return size


def require_fixed(*sizes: ir.Int) -> None:
    """It names all their symbols at once, so that one further attempt is enough."""
    if symbols := ir.variables(sizes):
        named = ", ".join(sorted(it.name for it in symbols))
        raise Undecided(f"this needs the value of each of {named}", symbols=symbols)


def is_symbol(var: ir.Var) -> bool:
    """That of a `T.symbolic` counts too."""
    is_unbounded = var.high == math.inf and var.dtype.is_integer and not isinstance(var, Axis)
    return isinstance(var, Symbol) or is_unbounded


def is_size(value: ir.Int) -> bool:
    """Whether it depends on symbols alone."""
    return all(map(is_symbol, ir.variables(value))) and not ir.reads_memory(value)


def is_symbolic(value: Any) -> bool:
    """Whether it names a symbol, or an axis of symbolic length."""
    names = ir.variables(value)
    return any(is_symbol(it) or (isinstance(it, Axis) and isinstance(it.length, ir.Expr)) for it in names)


def taking_as_typical(values: Mapping[str, int]) -> AbstractContextManager[None]:
    """In the block, tiles are chosen for these values of the named symbols, and not for their own."""
    return overriding(_typical_values, values)


def typical(size: ir.Int) -> int:
    """A value by which to choose tiles. No result may depend on it."""
    if not isinstance(size, ir.Expr):
        return size
    values = {
        it: it.typical if isinstance(it, Symbol) else int(max(min(it.high, _TYPICAL), it.low))
        for it in ir.variables(size)
    }
    if given := _typical_values.get():
        values |= {it: given[it.name] for it in values if is_symbol(it) and it.name in given}
    return int(ir.evaluate(size, values))


def volume(axes: Iterable[ir.Var]) -> Any:
    return normalised(math.prod(map(length_of, axes)))


def _terms(value: ir.Int) -> _Terms:
    form = ir.linear(value)
    terms: _Terms = defaultdict(int, {(): form.constant})
    for atom, factor in form.terms:
        if isinstance(atom, ir.Binary) and atom.op == "*":
            for (left, a), (right, b) in product(_terms(atom.left).items(), _terms(atom.right).items()):
                terms[tuple(sorted((*left, *right), key=_rank))] += factor * a * b
        else:
            terms[atom,] += factor
    return {factors: number for factors, number in terms.items() if number}


def _rank(factor: ir.Expr) -> tuple[bool, str]:
    return is_size(factor), ir.show(factor)


def _order(factors: tuple[ir.Expr, ...]) -> tuple[int, list[str]]:
    return len(factors), list(map(ir.show, factors))


def expanded(value: ir.Int) -> ir.Linear:
    """As `ir.linear`, with the products of sums multiplied out."""
    terms = _terms(value)
    constant = terms.pop((), 0)
    return ir.Linear(tuple((ir.product(factors), number) for factors, number in terms.items()), constant)


def normalised(size: ir.Int) -> Any:
    """Equal sizes give equal expressions."""
    if not isinstance(size, ir.Expr):
        return size
    terms = _terms(size)
    return sum(ir.product(factors) * terms[factors] for factors in sorted(terms, key=_order, reverse=True))


def coefficients(value: ir.Int) -> dict[ir.Expr | None, Any]:
    """The size by which each part that is no size is multiplied. The rest is under None."""
    found: dict[ir.Expr | None, Any] = defaultdict(int)
    for factors, number in _terms(value).items():
        moving = [it for it in factors if not is_size(it)]
        found[ir.product(moving) if moving else None] += ir.product(factors[len(moving) :]) * number
    return {part: normalised(by) for part, by in found.items()}


def same(a: ir.Int, b: ir.Int) -> bool:
    return a == b or (not _terms(gap) if isinstance(gap := a - b, ir.Expr) else gap == 0)


def at_most(a: ir.Int, b: ir.Int) -> bool:
    """Whether one size never exceeds another."""
    return least_of(b - a) >= 0


def least_of(size: ir.Int) -> float:
    """A lower bound. It knows that `n // d * d` is within `d` of `n`, as counts of windows need."""
    plain = tied = expanded(size)
    for atom, factor in plain.terms:
        match atom:
            case ir.Binary("//", dividend, ir.Const(divisor)) if divisor > 0 and factor % divisor == 0:
                nearest = expanded(dividend).plus(expanded(dividend % divisor), -1)
                tied = tied.plus(ir.Linear(((atom, factor),)), -1).plus(nearest, factor // divisor)
    return max(plain.bounds()[0], tied.bounds()[0])


def quotient(size: ir.Int, divisor: ir.Int) -> Any:
    """`size / divisor` if that is always whole, and else None."""
    if not _terms(divisor):
        return None
    whole = whole_part(size, divisor)
    return whole if same(size, whole * divisor) else None


def whole_part(size: ir.Int, divisor: ir.Int) -> Any:
    """The quotient of the two polynomials. What it leaves over may be negative."""
    by, found = _terms(divisor), 0
    leading = max(by, key=_order, default=None)
    while leading is not None and (rest := _terms(size - found * divisor)):
        terms = (ir.Product.of(rest[it], *it) for it in sorted(rest, key=_order, reverse=True))
        step = next(filter(None, (it.over(ir.Product.of(by[leading], *leading)) for it in terms)), None)
        if step is None:
            break
        found += step.to_value()
    return normalised(found)


def extremes(index: ir.Int) -> tuple[Any, Any] | None:
    """The least and the greatest value of an index, as sizes."""
    low = high = 0
    for part, by in coefficients(index).items():
        ends = (1, 1) if part is None else _ends(part)
        if ends is None or not (at_most(0, by) or at_most(by, 0)):
            return None
        first, last = ends if at_most(0, by) else ends[::-1]
        low, high = low + first * by, high + last * by
    return low, high


def _ends(part: ir.Expr) -> tuple[Any, Any] | None:
    if isinstance(part, Axis):
        return 0, part.length - 1
    if isinstance(part, ir.Binary) and part.op == "//" and isinstance(part.right, ir.Const):
        inner, divisor = extremes(part.left), part.right.value
        if inner and divisor > 0:
            return ir.simplify(inner[0] // divisor), ir.simplify((inner[1] + divisor) // divisor - 1)
    low, high = ir.bounds(part)
    return (int(low), int(high)) if math.isfinite(low) and math.isfinite(high) else None
