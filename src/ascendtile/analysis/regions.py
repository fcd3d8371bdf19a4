"""Which bytes an access may touch, as sums that can be compared within a trip and between trips."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from ascendtile import ir
from ascendtile.hardware import Memory, Pipe

MAX_PERIOD = 6


class Extent(NamedTuple):
    """From `base + low` up to `base + high`."""

    base: ir.Linear
    low: float
    high: float

    def meets(self, other: Extent) -> bool:
        least, most = (0, 0) if self.base == other.base else self.base.plus(other.base, -1).bounds()
        return least + self.low < other.high and other.low < most + self.high

    def without(self, is_lost: Callable[[ir.Expr], bool]) -> Extent:
        """A wider extent that does not depend on some of the terms."""
        lost = tuple(term for term in self.base.terms if is_lost(term[0]))
        if not lost:
            return self
        least, most = ir.Linear(lost).bounds()
        kept = ir.Linear(tuple(term for term in self.base.terms if term not in lost))
        return Extent(kept, self.low + least, self.high + most)


def extent_of(start: ir.Int, size: ir.Int, scale: int = 1, origin: int = 0) -> Extent:
    form = ir.linear(start).times(scale)
    low = origin + form.constant
    extent = Extent(ir.Linear(form.terms), low, low + ir.bounds(size)[1] * scale)
    return extent.without(lambda atom: not ir.is_pure(atom))


class Access(NamedTuple):
    pipe: Pipe
    mode: ir.Mode
    space: Memory | ir.Buffer
    """An on-chip memory, or a tensor in GM."""
    axes: tuple[Extent, ...]
    """One for each axis of a tensor, or else one of bytes. Those of different lengths may always meet."""
    hull: tuple[float, float] = (0, math.inf)
    in_order: bool = False
    chains: frozenset[object] = frozenset()
    """Loops whose flags order this access from each run of the loop to the next."""
    settled: frozenset[Pipe] = frozenset()
    """The pipes that have waited for it by the end of the loop or branch that it is in."""

    def contends(self, other: Access) -> bool:
        """Whether the two would need an order if their places met."""
        if self.space is not other.space or self.hull[0] >= other.hull[1] or other.hull[0] >= self.hull[1]:
            return False
        return self.mode is not other.mode or self.mode not in (ir.Mode.READ, ir.Mode.ATOMIC)

    def conflicts(self, other: Access) -> bool:
        return self.contends(other) and _meet(self.axes, other.axes)

    def without(self, lost: set[ir.Var]) -> Access:
        axes = tuple(axis.without(lambda atom: not lost.isdisjoint(variables(atom))) for axis in self.axes)
        return self._replace(axes=axes)

    @property
    def atoms(self) -> list[ir.Expr]:
        return [atom for axis in self.axes for atom, _ in axis.base.terms]


def _meet(a: tuple[Extent, ...], b: tuple[Extent, ...]) -> bool:
    return len(a) != len(b) or all(map(Extent.meets, a, b))


@lru_cache(maxsize=4096)
def variables(atom: ir.Expr) -> frozenset[ir.Var]:
    return frozenset(ir.variables(atom))


def tensor_access(pipe: Pipe, region: ir.Region, mode: ir.Mode) -> Access:
    axes = tuple(map(extent_of, region.starts, region.extents))
    return Access(pipe, mode, region.buffer.root, () if region.buffer.is_alias else axes)


def instruction_accesses(stmt: ir.Stmt, addresses: Mapping[ir.Buffer, int]) -> Iterator[Access]:
    """Those of a statement of instruction IR itself, without the statements in it."""
    for node in ir.walk(stmt, skip_blocks=True):
        if isinstance(node, ir.Load | ir.Store):
            mode = ir.Mode.READ if isinstance(node, ir.Load) else ir.Mode.WRITE
            yield _placed(Pipe.S, ir.Ref(node.buffer, node.indices[0], 1, mode), addresses)
        elif isinstance(node, ir.Ref) and node.size != 0 and isinstance(stmt, ir.Instr):
            yield _placed(stmt.pipe, node, addresses)._replace(in_order=stmt.in_order)


def _placed(pipe: Pipe, ref: ir.Ref, addresses: Mapping[ir.Buffer, int]) -> Access:
    root = ref.buffer.root
    if ref.within is not None:
        return tensor_access(pipe, ref.within, ref.mode)
    if root.memory is Memory.GM:
        return Access(pipe, ref.mode, root, () if ref.buffer.is_alias else (extent_of(ref.offset, ref.size),))
    start = addresses[root]
    extent = extent_of(ref.offset, ref.size, ref.buffer.dtype.bytes, start)
    least, most = extent.base.bounds()
    hull = max(start, least + extent.low), min(start + root.bytes, most + extent.high)
    return Access(pipe, ref.mode, root.memory, (extent,), hull)


class Trips:
    """Compares accesses that are made in different trips of a loop."""

    def __init__(self, var: ir.Var | None, accesses: Iterable[Access], wrap_at: int | None = None) -> None:
        """With `wrap_at`, the counter starts again after that many trips, as in a loop that is rerun."""
        self.var, self.wraps = var, wrap_at is not None
        atoms = {atom for access in accesses for atom in access.atoms if var in variables(atom)}
        moduli = [m for atom in atoms if (m := _modulus(atom)) and m <= MAX_PERIOD]
        self.period = wrap_at or (math.lcm(*moduli) if math.lcm(*moduli) <= MAX_PERIOD else max(moduli))
        self._round, self._gap = (
            ir.Var("round", ir.as_expr(0).dtype, 0),
            ir.Var("gap", ir.as_expr(0).dtype, 0),
        )
        self.own_tensors: Collection[object] = ()
        """Those of which each trip has its own part."""
        self._shifted: dict[tuple[tuple[Extent, ...], int, bool], tuple[Extent, ...]] = {}

    def moves(self, access: Access) -> bool:
        return any(self.var in variables(atom) for atom in access.atoms)

    def is_periodic(self, access: Access) -> bool:
        """Whether its place depends on nothing but the trip's position in the period."""
        places = (self._in_trip(access.axes, trip) for trip in range(self.period))
        return not any(axis.base.terms for axes in places for axis in axes)

    def distance(self, earlier: Access, later: Access) -> int | None:
        """At least how many trips lie between two conflicting accesses; None if no two trips conflict."""
        if earlier.space in self.own_tensors or not earlier.contends(later):
            return None
        if not (self.moves(earlier) or self.moves(later)):
            return 1 if _meet(earlier.axes, later.axes) else None
        for distance in range(1, self.period + 1):
            if self._meet_after(earlier, later, distance, False):
                return distance
        return (
            self.period
            if not self.wraps and self._meet_after(earlier, later, self.period + 1, True)
            else None
        )

    def _meet_after(self, earlier: Access, later: Access, distance: int, or_more: bool) -> bool:
        return any(
            _meet(self._in_trip(earlier.axes, trip), self._in_trip(later.axes, trip + distance, or_more))
            for trip in range(self.period)
        )

    def _in_trip(self, axes: tuple[Extent, ...], trip: int, or_later: bool = False) -> tuple[Extent, ...]:
        key = axes, trip, or_later
        if key not in self._shifted:
            value = trip % self.period if self.wraps else self._round * self.period + trip
            self._shifted[key] = tuple(
                self._at(axis, value + self._gap if or_later else value) for axis in axes
            )
        return self._shifted[key]

    def _at(self, extent: Extent, value: ir.Int) -> Extent:
        return extent if self.var is None else substituted(extent, {self.var: value})


def substituted(extent: Extent, values: Mapping[ir.Var, ir.Int]) -> Extent:
    form = ir.Linear()
    for atom, factor in extent.base.terms:
        is_changed = not variables(atom).isdisjoint(values)
        form = form.plus(
            ir.linear(ir.substitute(atom, values)) if is_changed else ir.Linear(((atom, 1),)), factor
        )
    return Extent(ir.Linear(form.terms), extent.low + form.constant, extent.high + form.constant)


def _modulus(atom: ir.Expr) -> int | None:
    if isinstance(atom, ir.Binary) and atom.op == "%" and isinstance(atom.right, ir.Const):
        return int(atom.right.value)
    return None
