"""The region algebra in one dimension. `regions.py` applies it to each axis of a buffer."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from ascendtile import ir


@lru_cache(maxsize=4096)
def variables_of(atom: ir.Expr) -> frozenset[ir.Var]:
    return frozenset(ir.variables(atom))


@lru_cache(maxsize=4096)
def _stride(atom: ir.Expr, factor: int) -> int:
    """A number that divides every value of a term."""
    return abs(factor) * ir.known_factor(atom)


class Interval(NamedTuple):
    """The positions from `base + low` up to `base + high`, which is excluded.

    `base` is a sum of terms with no constant. An interval may hold more positions than the access that it
    stands for, but never fewer.
    """

    base: ir.Linear
    low: float
    high: float

    @staticmethod
    def of(start: ir.Int, size: ir.Int, scale: int = 1, origin: int = 0) -> Interval:
        """`size` elements from element `start`, where each takes `scale` positions, counted from `origin`."""
        form = ir.linear(start).times(scale)
        low = origin + form.constant
        return Interval(ir.Linear(form.terms), low, low + ir.bounds(size)[1] * scale)

    def bounds(self) -> tuple[float, float]:
        """A constant start and end that hold the interval for all values of its variables."""
        least, most = self.base.bounds()
        return least + self.low, most + self.high

    def widened(self, is_unknown: Callable[[ir.Expr], bool]) -> Interval:
        """The hull over all values of the unknown terms, which no longer depends on them."""
        unknown = tuple(term for term in self.base.terms if is_unknown(term[0]))
        if not unknown:
            return self
        kept = ir.Linear(tuple(term for term in self.base.terms if term not in unknown))
        return Interval(kept, *self._replace(base=ir.Linear(unknown)).bounds())

    def over(self, variables: set[ir.Var]) -> Interval:
        """The hull over all values of some variables."""
        return self.widened(lambda atom: not variables.isdisjoint(variables_of(atom)))

    def at_any_time(self) -> Interval:
        """The hull over the terms that can change between two statements: loads and mutable variables."""
        return self.widened(lambda atom: not ir.is_pure(atom))

    def substituted(self, values: Mapping[ir.Var, ir.Int]) -> Interval:
        form = ir.Linear()
        for atom, factor in self.base.terms:
            if variables_of(atom).isdisjoint(values):
                form = form.plus(ir.Linear(((atom, 1),)), factor)
            else:
                form = form.plus(ir.linear(ir.substitute(atom, values)), factor)
        return Interval(ir.Linear(form.terms), self.low + form.constant, self.high + form.constant)

    def modulo(self, period: int) -> Interval:
        """An interval that differs from this one by a multiple of `period`, with the smallest factors."""
        half = period // 2
        terms = tuple((a, (f + half) % period - half) for a, f in self.base.terms if _stride(a, f) % period)
        shift = self.low - self.low % period if math.isfinite(self.low) else 0
        return Interval(ir.Linear(terms), self.low - shift, self.high - shift)

    def may_overlap(self, other: Interval) -> bool:
        """Whether the two may share a position. A term that is in both has the same value in both."""
        if self.base == other.base:
            return self.low < other.high and other.low < self.high
        differences = Interval(
            self.base.plus(other.base, -1), self.low - other.high + 1, self.high - other.low
        )
        return differences._may_hold_zero()

    def _may_hold_zero(self) -> bool:
        start, end = self.bounds()
        if not start <= 0 < end:
            return False
        # The GCD test: the terms with the largest strides move the rest only by multiples of their GCD.
        strides = sorted((_stride(*term) for term in self.base.terms), reverse=True)
        for period in accumulate(strides, math.gcd):
            if period > max(self.high - self.low, 1):
                start, end = self.modulo(period).bounds()
                if math.isfinite(start) and start + -start % period >= end:
                    return False
        return True


class Range(NamedTuple):
    """Exactly `extent` positions from `start`. Two ranges are compared at one point of the program."""

    start: ir.Int
    extent: ir.Int

    @property
    def end(self) -> ir.Int:
        return self.start + self.extent

    def bounds(self, size: int) -> range:
        """Constant positions that hold the range wherever it lies inside an axis of this size."""
        return range(int(max(ir.bounds(self.start)[0], 0)), int(min(ir.bounds(self.end)[1], size)))

    def covers(self, other: Range) -> bool:
        return ir.proves(self.start <= other.start) and ir.proves(other.end <= self.end)

    def may_overlap(self, other: Range) -> bool:
        if ir.proves(self.end <= other.start) or ir.proves(other.end <= self.start):
            return False
        return Interval.of(*self).may_overlap(Interval.of(*other))
