"""What the parts of the vectoriser share while they compute one statement."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from typing import Any, TypeVar

from ascendtile import ir
from ascendtile.ops import copies

from ..context import Context
from .domain import Domain, new_counter

E = TypeVar("E", bound="Evaluation")

FEW_ELEMENTS = 32
"""A scalar loop over no more than this draws no warning."""


class CommonValues:
    """The subexpressions that a body has more than once, and the tiles that hold them by now."""

    def __init__(self, values: Collection[ir.Expr] = ()) -> None:
        self._counts = Counter[ir.Node]()
        self.held: dict[ir.Expr, ir.Load] = {}
        self.expect(*values)

    def expect(self, *values: ir.Expr) -> None:
        pending: list[Any] = list(values)
        while pending:
            node = pending.pop()
            self._counts[node] += 1
            if self._counts[node] == 1 and not isinstance(node, ir.Load):
                parts = [getattr(node, name) for name in ir.child_fields(type(node))]
                # One instruction reads both factors of a square.
                pending += dict.fromkeys(parts) if isinstance(node, ir.Binary) and node.op == "*" else parts

    def is_shared(self, value: ir.Expr) -> bool:
        return self._counts[value] > 1

    def forget(self, written: Collection[ir.Buffer]) -> None:
        """Drops the values that were computed from these buffers."""
        self.held = {
            value: tile
            for value, tile in self.held.items()
            if not any(reads(value, buffer) for buffer in written)
        }

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Drops what is computed inside, as in a branch that may not be taken."""
        before = dict(self.held)
        yield
        self.held = {value: tile for value, tile in self.held.items() if before.get(value) is tile}


def reads(value: Any, buffer: ir.Buffer) -> bool:
    return any(shares_bytes(load.buffer, buffer) for load in ir.find(value, ir.Load))


def shares_bytes(one: ir.Buffer, other: ir.Buffer) -> bool:
    a, b = one.root, other.root
    if a is b or a.address is None or b.address is None or a.memory is not b.memory:
        return a is b
    return a.address < b.address + b.bytes and b.address < a.address + a.bytes


class Evaluation(ABC):
    def __init__(self, b: ir.Builder, context: Context, domain: Domain, shares_rows: bool) -> None:
        self.b, self.context, self.domain = b, context, domain
        self.shares_rows = shares_rows
        """Whether `threads=2` will halve the first axis, which must then stay whole until it does."""
        self.guard: Any = True
        """The elements for which the program evaluates the expression at hand. The others must not fault."""
        self.common = CommonValues()
        self.targets: set[ir.Buffer] = set()
        """The buffers that the body writes."""

    @abstractmethod
    def held(self, value: ir.Expr, spare: ir.Load | None = None) -> ir.Expr:
        """A scalar, or the element of a tile over the counters that the value uses. It may be `spare`."""

    @abstractmethod
    def into(self, target: ir.Load, value: ir.Expr, may_clobber: bool = True) -> None:
        """Computes a tile, which the value may read at the same element."""

    def own(self, value: Any) -> Domain:
        return self.domain.over(self.domain.used_by(value))

    def tile(self, element: ir.Expr) -> ir.Region:
        assert isinstance(element, ir.Load)
        found = self.own(element).swept(element)
        assert found is not None
        return found

    def copy(self, src: ir.Expr, dst: ir.Load) -> None:
        if src != dst:
            self.b.add(copies.copy(self.tile(src), self.tile(dst)))

    def changed(self: E, **fields: Any) -> E:
        other = copy(self)
        vars(other).update(fields)
        return other

    def under(self: E, condition: ir.Cond) -> E:
        return self.changed(guard=ir.both(self.guard, condition))

    @contextmanager
    def when(self: E, condition: ir.Cond, holds: bool = True) -> Iterator[E]:
        """Opens a branch on a scalar condition. Without `holds`, it is the other branch of the last one."""
        with (self.b.when if holds else self.b.unless)(condition), self.common.scope():
            yield self.changed(domain=self.domain.given(condition if holds else ir.negation(condition)))

    @contextmanager
    def within(
        self: E, var: ir.Var, start: ir.Int, end: ir.Int, *values: Any
    ) -> Iterator[tuple[E, list[Any]]]:
        """Narrows one axis. It yields the values in terms of the new counter, which starts at 0."""
        extent = self.b.let("count", end - start)
        with self.when(extent > 0) as inner:
            counter = new_counter(var.name, extent)
            is_point = extent == 1
            domain = inner.domain.without([var]) if is_point else inner.domain.with_axis(counter, extent, var)
            yield inner._moved(domain, {var: start if is_point else counter + start}, values)

    @contextmanager
    def serial(self: E, counters: Collection[ir.Var], *values: Any) -> Iterator[tuple[E, list[Any]]]:
        """Opens plain loops over some axes. It yields the values in terms of their counters."""
        with ExitStack() as loops:
            axes, domain = self.domain.over(counters).axes, self.domain.without(counters)
            places = {it.var: loops.enter_context(self.b.loop(it.extent, it.var.name)) for it in axes}
            for axis in axes:
                domain = domain.given(places[axis.var] < axis.extent)
            yield self._moved(domain, places, values)

    def fused(self: E, *values: Any) -> tuple[E, list[Any]]:
        """Joins the last two axes, of constant extents. It gives the values in terms of the new counter."""
        outer, inner = self.domain.axes[-2:]
        counter = new_counter(inner.var.name, size := outer.extent * inner.extent)
        domain = self.domain.without([outer.var, inner.var]).with_axis(counter, size)
        places = {outer.var: counter // inner.extent, inner.var: counter % inner.extent}
        return self._moved(domain, places, values)

    def _moved(
        self: E, domain: Domain, places: dict[ir.Var, Any], values: tuple[Any, ...]
    ) -> tuple[E, list[Any]]:
        guard, *moved = ir.substitute((self.guard, *values), places)
        common = CommonValues([value for value in moved if isinstance(value, ir.Expr)])
        return self.changed(domain=domain, guard=guard, common=common), moved

    def by_elements(self, stmt: ir.Stmt, cause: str, remedy: str) -> None:
        """Runs a statement on the scalar unit, once for each element."""
        if self.domain.max_size > FEW_ELEMENTS:
            self.context.warn_slow(self.b.span, f"this runs one element at a time, since {cause}", remedy)
        with self.serial(self.domain.vars, (stmt,)) as (_, (body,)):
            self.b.add(*body)
