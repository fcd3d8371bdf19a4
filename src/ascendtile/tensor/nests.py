"""A loop nest: fused formulas as one graph of values over a few axes. Schedules tile it.

Each value has a variable, by which later values name it. A value depends only on some of the axes, so the
mean of a row is computed once for the row.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.diagnostics import Span

from .formulas import Tensor, size_of


@dataclass(frozen=True, slots=True)
class Read:
    """An element of a tensor in GM."""

    tensor: Tensor
    offset: ir.Linear
    span: Span | None = field(compare=False)


@dataclass(frozen=True, slots=True)
class Term:
    value: ir.Expr
    span: Span | None = field(compare=False)


@dataclass(frozen=True, slots=True)
class Divisor(Term):
    """An integer that must not be 0."""


@dataclass(frozen=True, slots=True)
class Total:
    """A reduction over all the nest's reduced axes."""

    op: str
    value: ir.Expr
    span: Span | None = field(compare=False)


@dataclass(frozen=True, slots=True)
class Index:
    """An index that comes from data, and must be below `size`."""

    value: ir.Expr
    size: int
    span: Span | None = field(compare=False)


Value = Read | Term | Total | Index


class Write(NamedTuple):
    tensor: Tensor
    offset: ir.Linear
    value: ir.Expr


@dataclass(slots=True, eq=False)
class Nest:
    axes: list[ir.Var]
    """None has size 1."""
    reduced: list[ir.Var] = field(default_factory=list)
    values: dict[ir.Var, Value] = field(default_factory=dict)
    """Operands come before their uses."""
    writes: list[Write] = field(default_factory=list)
    _axes_of: dict[ir.Var, frozenset[ir.Var]] = field(default_factory=dict)
    _names: dict[Value, ir.Var] = field(default_factory=dict)

    def add(self, value: Value, var: ir.Var) -> ir.Var:
        """The variable of this value, which is `var` unless the nest has the value already."""
        if value not in self._names:
            axes = self.axes_of(operands_of(value))
            self._axes_of[var] = axes - set(self.reduced) if isinstance(value, Total) else axes
            self._names[value], self.values[var] = var, value
        return self._names[value]

    def axes_of(self, root: Any) -> frozenset[ir.Var]:
        """The axes on which an expression, a tuple of them or an offset depends."""
        root = tuple(atom for atom, _ in root.terms) if isinstance(root, ir.Linear) else root
        return frozenset().union(*(self._axes_of.get(var, {var}) for var in ir.variables(root)))

    def needed_for(self, roots: Iterable[Any]) -> list[ir.Var]:
        """The values that these expressions need, directly or not, in order."""
        needed = ir.variables(tuple(roots))
        for var in reversed(self.values):
            if var in needed:
                needed |= ir.variables(operands_of(self.values[var]))
        return [var for var in self.values if var in needed]

    def reads(self) -> Iterator[tuple[ir.Var, Read]]:
        return ((var, it) for var, it in self.values.items() if isinstance(it, Read))

    def accesses(self) -> list[Read | Write]:
        return [*(it for _, it in self.reads()), *self.writes]

    def bytes_of(self, access: Read | Write) -> int:
        """What an access moves, if each element moves once."""
        return int(access.tensor.dtype.bytes * ir.product(map(size_of, self.axes_of(access.offset))))

    @property
    def parallel(self) -> list[ir.Var]:
        return [axis for axis in self.axes if axis not in self.reduced]

    def strides(self, offset: ir.Linear) -> dict[ir.Var, int]:
        """The stride of each axis that is a term of its own."""
        return {atom: by for atom, by in offset.terms if isinstance(atom, ir.Var) and atom in self.axes}

    def irregular(self, offset: ir.Linear) -> ir.Linear:
        """The rest of the terms: indices from data, and divisions."""
        return ir.Linear(tuple(term for term in offset.terms if term[0] not in self.axes))


def operands_of(value: Value) -> tuple[ir.Expr, ...]:
    return tuple(atom for atom, _ in value.offset.terms) if isinstance(value, Read) else (value.value,)
