"""The range of a `T.Parallel`, and the tiles that its accesses sweep."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ascendtile import ir
from ascendtile.analysis.facts import Facts
from ascendtile.diagnostics import Span
from ascendtile.hardware import DType, Memory


def _sure_loads(value: ir.Int) -> Iterator[ir.Load]:
    """The loads that no condition guards. A guarded load may cover only a part of the range."""
    match value:
        case ir.Load():
            yield value
            for index in value.indices:
                yield from _sure_loads(index)
        case ir.Select(first) | ir.Binary("and" | "or", first) | ir.Unary(_, first) | ir.Cast(first):
            yield from _sure_loads(first)
        case ir.Binary(_, left, right):
            yield from (*_sure_loads(left), *_sure_loads(right))


def new_counter(name: str, extent: ir.Int) -> ir.Var:
    """Its range has at least two values, so that simplifying never takes the counter out of an index."""
    return ir.Var(name, ir.counter(name, extent).dtype, 0, max(ir.bounds(extent)[1] - 1, 1))


@dataclass(frozen=True, slots=True)
class Axis:
    var: ir.Var
    extent: ir.Int
    limit: int
    """The most that the extent can be."""


@dataclass(frozen=True, slots=True)
class Domain:
    axes: tuple[Axis, ...]
    facts: Facts
    """What holds for every element."""
    is_data: Callable[[ir.Int], bool]
    """Whether an index comes from data. A tile that such an index takes out of its tensor is an error."""

    @property
    def vars(self) -> tuple[ir.Var, ...]:
        return tuple(axis.var for axis in self.axes)

    @property
    def extents(self) -> tuple[Any, ...]:
        return tuple(axis.extent for axis in self.axes)

    @property
    def max_size(self) -> int:
        return int(ir.product(axis.limit for axis in self.axes))

    def axis(self, var: ir.Var) -> Axis:
        return self.axes[self.vars.index(var)]

    def used_by(self, value: Any) -> tuple[ir.Var, ...]:
        used = ir.variables(value)
        return tuple(var for var in self.vars if var in used)

    def over(self, counters: Collection[ir.Var]) -> Domain:
        return replace(self, axes=tuple(axis for axis in self.axes if axis.var in counters))

    def without(self, counters: Collection[ir.Var]) -> Domain:
        return self.over(set(self.vars) - set(counters))

    def given(self, condition: ir.Cond) -> Domain:
        return replace(self, facts=self.facts.given(condition))

    def with_axis(self, var: ir.Var, extent: ir.Int, replacing: ir.Var | None = None) -> Domain:
        """The range with one more axis, which is the last unless it takes the place of another."""
        most = self.axis(replacing).limit if replacing is not None else 2**31
        new = Axis(var, extent, int(max(min(ir.bounds(extent)[1], most), 1)))
        axes = tuple(new if axis.var is replacing else axis for axis in self.axes)
        axes = axes if replacing is not None else (*axes, new)
        return replace(self, axes=axes, facts=self.facts.given(var < extent))

    def bounded_by(self, *values: ir.Expr) -> Domain:
        """The same range, with limits from the on-chip buffers that the counters index."""
        limits = {axis.var: axis.limit for axis in self.axes}
        loads = (load for value in values for load in _sure_loads(value))
        for load in (load for load in loads if load.buffer.memory is not Memory.GM):
            for index, size in zip(load.indices, load.buffer.shape, strict=True):
                for var, factor in ir.linear(index, deep=False).terms:
                    if isinstance(var, ir.Var) and var in limits:
                        limits[var] = min(limits[var], ir.ceil_div(size, abs(factor)))
        facts = self.facts
        for axis in (axis for axis in self.axes if limits[axis.var] < axis.limit):
            facts = facts.given(axis.extent <= limits[axis.var])
        axes = tuple(replace(axis, limit=limits[axis.var]) for axis in self.axes)
        return replace(self, axes=axes, facts=facts)

    def temporary(self, dtype: DType, span: Span | None) -> ir.Load:
        """The element, for these counters, of a new buffer that has one for each."""
        shape = tuple(axis.limit for axis in self.axes)
        return ir.Load(ir.Buffer("temporary", shape, dtype, Memory.UB, span, scratch=True), self.vars, dtype)

    def swept(self, element: ir.Load) -> ir.Region | None:
        """The tile that an access covers in row-major order, if it has one."""
        steps = [self._steps(index) for index in element.indices]
        if None in steps:
            return None
        zeros = dict.fromkeys(self.vars, 0)
        starts = tuple(ir.simplify(ir.substitute(index, zeros)) for index in element.indices)
        moving = [(axis, step) for axis, step in enumerate(steps) if step]
        region = ir.Region(element.buffer, starts, (1,) * len(starts))
        if [step for _, step in moving] == [{var: 1} for var in self.vars]:
            for (axis, _), extent in zip(moving, self.extents, strict=True):
                region = region.with_axis(axis, starts[axis], extent)
            return region
        if len(self.vars) > 1 and moving == [(len(starts) - 1, self._dense_steps())]:
            return region.with_axis(-1, starts[-1], ir.simplify(ir.product(self.extents)))
        return None

    def tile(self, element: ir.Load) -> ir.Region | None:
        """The tile of an access that ops take as it is: one in UB, along whose rows the last axis runs."""
        region = self.swept(element) if element.buffer.memory is Memory.UB else None
        if region is None or not region.long_axes:
            return region
        return region if element.buffer.strides[region.long_axes[-1]] == 1 else None

    def is_shaped(self, tile: ir.Region) -> bool:
        """Whether a tile has the range's axes and its buffer's rows, as opposed to just the same elements."""
        return len(tile.long_axes) == len(self.axes) and tile.extents[-1] != 1

    def _dense_steps(self) -> dict[ir.Var, Any]:
        return {var: ir.product(self.extents[axis + 1 :]) for axis, var in enumerate(self.vars)}

    def _steps(self, index: ir.Int) -> dict[ir.Var, int] | None:
        """What each counter adds to an index; None if that is not a constant."""
        terms = self.split(index)[1].terms
        steps = {atom: factor for atom, factor in terms if isinstance(atom, ir.Var)}
        return steps if len(steps) == len(terms) else None

    def split(self, value: ir.Int, deep: bool = False) -> tuple[Any, ir.Linear]:
        """An integer as the part that is the same for every element, and the terms that are not."""
        if not self.used_by(value):
            return value, ir.Linear()
        assert isinstance(value, ir.Expr)
        form = ir.linear(value, deep)
        varying = ir.Linear(tuple(term for term in form.terms if self.used_by(term[0])))
        return ir.plain(form.plus(varying, -1).to_expr(value.dtype)), varying

    def proves_inside(self, buffer: ir.Buffer, axis: int, index: ir.Int) -> bool:
        # Where a guard fails, a divisor may be 0, and the result is then out of its bounds.
        divisors = (it.right for it in ir.find(index, ir.Binary) if it.op in ("//", "%"))
        if not all(self.facts.prove(it > 0) or self.facts.prove(it < 0) for it in divisors):
            return False
        return self.facts.prove(index >= 0) and self.facts.prove(index < buffer.shape[axis])
