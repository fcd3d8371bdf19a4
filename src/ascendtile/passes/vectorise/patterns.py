"""Finds nested loops with constant steps in an access, however its indices are spelt.

    x[i, j ^ 1]   ->   i by (1, 0);  j // 2 by (0, 2);  j % 2 by (0, -1)

What an index makes of a counter is tabulated, and the loops are read off the table.
"""

from typing import Any, NamedTuple

import numpy as np

from ascendtile import ir
from ascendtile.ops import parallel
from ascendtile.ops.parallel import Steps

from .domain import Axis, Domain

_MAX_TABULATED = 2**17
_MAX_LOOPS = 4
"""A counter that needs more loops than this is faster to look up in a table."""
_ON_ARRAYS = {"min": np.minimum, "max": np.maximum, "<<": np.left_shift, "pow": None}


class Walk(NamedTuple):
    """One loop of an access. Those of one counter count its value in a mixed radix."""

    var: ir.Var
    extent: ir.Int
    weight: int
    """What a step adds to the counter."""
    steps: Steps


class Pattern(NamedTuple):
    hull: ir.Region
    """The least tile that has all the elements."""
    loops: tuple[Walk, ...]

    @property
    def is_injective(self) -> bool:
        """Whether each step is sure to clear all that the shorter ones along some axis can reach."""

        def clears(loop: Walk, axis: int) -> bool:
            step, others = abs(loop.steps[axis]), [it for it in self.loops if it is not loop]
            shorter = (it for it in others if abs(it.steps[axis]) <= step)
            return ir.proves(sum(abs(it.steps[axis]) * (it.extent - 1) for it in shorter) < step)

        moved = [[loop for loop in self.loops if loop.steps[axis]] for axis in range(len(self.hull.starts))]
        decided = [loops for axis, loops in enumerate(moved) if all(clears(loop, axis) for loop in loops)]
        return all(any(loop is it for loops in decided for it in loops) for loop in self.loops)

    @property
    def fills_hull(self) -> bool:
        return self.is_injective and ir.same(ir.product(loop.extent for loop in self.loops), self.hull.size)

    def moved_to(self, buffer: ir.Buffer) -> "Pattern":
        """The same loops, through a buffer that holds a copy of the hull without its axes of extent 1."""
        kept = self.hull.long_axes
        hull = ir.Region(buffer, (0,) * len(kept), tuple(self.hull.extents[axis] for axis in kept))
        return Pattern(hull, tuple(it._replace(steps=tuple(it.steps[a] for a in kept)) for it in self.loops))

    def rearranged(self, tile: ir.Region, element: ir.Load, is_store: bool) -> ir.Call:
        """The copy between this access and the plain one `element`, whose tile is given."""
        forms = [dict(ir.linear(index, deep=False).terms) for index in element.indices]
        plain = tuple(tuple(form.get(loop.var, 0) * loop.weight for form in forms) for loop in self.loops)
        own = tuple(loop.steps for loop in self.loops)
        count, *extents = (loop.extent for loop in self.loops)
        if is_store:
            return parallel.rearrange(self.hull, tile, count, tuple(extents), own, plain)
        return parallel.rearrange(tile, self.hull, count, tuple(extents), plain, own)


def pattern_of(domain: Domain, element: ir.Load) -> Pattern | None:
    # A quotient such as `(base + j) // 32` comes apart only once the definition of `base` is seen.
    return _pattern(domain, element, False) or _pattern(domain, element, True)


def is_injective(element: ir.Load, domain: Domain) -> bool:
    pattern = pattern_of(domain, element)
    return pattern is not None and pattern.is_injective


def _pattern(domain: Domain, element: ir.Load, deep: bool) -> Pattern | None:
    starts, forms = map(list, zip(*(domain.split(index, deep) for index in element.indices), strict=True))
    atoms = [atom for form in forms for atom, _ in form.terms]
    if not all(ir.is_pure(atom) and len(ir.variables(atom)) == 1 for atom in atoms):
        return None
    loops: list[Walk] = []
    for axis in domain.axes:
        terms = [[term for term in form.terms if axis.var in ir.variables(term[0])] for form in forms]
        if all(atom is axis.var for own in terms for atom, _ in own):
            loops.append(Walk(axis.var, axis.extent, 1, tuple(sum(f for _, f in own) for own in terms)))
            continue
        table = _table(axis, terms)
        if table is None or (found := _loops(axis.var, table)) is None:
            return None
        loops += found
        starts = [start + int(first) for start, first in zip(starts, table[0], strict=True)]
    return Pattern(_hull(element.buffer, starts, loops), tuple(loops))


def _hull(buffer: ir.Buffer, starts: list[Any], loops: list[Walk]) -> ir.Region:
    reaches = [[(it.steps[axis], it.extent - 1) for it in loops] for axis in range(len(starts))]
    firsts = (start + sum(s * n for s, n in own if s < 0) for start, own in zip(starts, reaches, strict=True))
    extents = (1 + sum(abs(s) * n for s, n in own) for own in reaches)
    return ir.Region(buffer, tuple(map(ir.simplify, firsts)), tuple(map(ir.simplify, extents)))


def _loops(var: ir.Var, table: np.ndarray) -> list[Walk] | None:
    """`table` has the indices for each value of the counter. The innermost loop is its first even run."""
    loops: list[Walk] = []
    weight = 1
    while len(table) > 1:
        steps = np.diff(table, axis=0)
        run = 1 + next((at for at, step in enumerate(steps) if (step != steps[0]).any()), len(steps))
        # The run may go on, by chance, into the next iteration of the loop around it.
        extent = next((n for n in range(run, 1, -1) if len(table) % n == 0 and _repeats(table, n)), None)
        if extent is None or len(loops) == _MAX_LOOPS:
            return None
        loops.insert(0, Walk(var, extent, weight, tuple(map(int, steps[0]))))
        table, weight = table[::extent], weight * extent
    return loops


def _repeats(table: np.ndarray, extent: int) -> bool:
    runs = table.reshape(-1, extent, table.shape[1])
    return bool((np.diff(runs, axis=1) == table[1] - table[0]).all())


def _table(axis: Axis, terms: list[list[tuple[ir.Expr, int]]]) -> np.ndarray | None:
    if not isinstance(axis.extent, int) or not 1 < axis.extent <= _MAX_TABULATED:
        return None
    counter = np.arange(axis.extent)
    try:
        columns = [sum((f * _values(atom, counter) for atom, f in own), 0 * counter) for own in terms]
    except ArithmeticError:
        return None
    return np.stack(columns, axis=1)


def _values(expr: ir.Expr, counter: np.ndarray) -> Any:
    """Raises `ArithmeticError` unless the expression is exact arithmetic on integers."""
    match expr:
        case _ if expr.dtype.is_float:
            raise ArithmeticError
        case ir.Const(value):
            return np.int64(value)
        case ir.Var():
            return counter
        case ir.Cast(operand):
            found = _values(operand, counter)
        case ir.Select(condition, then, otherwise):
            found = np.where(*(_values(it, counter) for it in (condition, then, otherwise)))
        case ir.Unary("-", operand):
            found = -_values(operand, counter)
        case ir.Binary(op, left, right) if function := _ON_ARRAYS.get(op, ir.BINARY[op]):
            with np.errstate(all="raise"):
                found = function(_values(left, counter), _values(right, counter)).astype(np.int64)
        case _:
            raise ArithmeticError
    low, high = expr.dtype.limits
    if not low <= np.min(found) <= np.max(found) <= high:
        raise OverflowError
    return found
