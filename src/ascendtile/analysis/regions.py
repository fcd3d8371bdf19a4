"""The region algebra: overlap, cover, union and hull of regions, and their distance in a loop.

Every answer errs on the safe side. "May overlap" can be true of disjoint regions, "covers" can be false of
a region that is covered, a hull can be too large, and a distance can be too small.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from ascendtile import ir
from ascendtile.hardware.dtypes import I32

from .intervals import Interval, Range, variables_of

MAX_PERIOD = 6
"""The most iterations after which an index such as `k % 2` is seen to repeat."""

Box = tuple[Interval, ...]
"""An interval for each axis. Boxes of different ranks cannot be compared, so they may always overlap."""


def ranges_of(region: ir.Region) -> list[Range]:
    return list(map(Range, region.starts, region.extents))


def box_of(region: ir.Region) -> Box:
    """A box that holds the region, and that may be compared with the box of another statement."""
    return tuple(Interval.of(*axis).at_any_time() for axis in ranges_of(region))


def boxes_overlap(a: Box, b: Box) -> bool:
    """Whether two boxes may overlap while their variables have the same values."""
    return len(a) != len(b) or all(map(Interval.may_overlap, a, b))


def may_ever_overlap(a: ir.Region, b: ir.Region) -> bool:
    """Whether two on-chip regions may overlap, even if they are accessed in different iterations."""
    if a.buffer is not b.buffer:
        return a.buffer.root is b.buffer.root
    for mine, theirs, size in zip(ranges_of(a), ranges_of(b), a.buffer.shape, strict=True):
        first, second = mine.bounds(size), theirs.bounds(size)
        if first.stop <= second.start or second.stop <= first.start:
            return False
    return True


def covers(outer: ir.Region, inner: ir.Region) -> bool:
    """Whether `outer` is sure to hold all of `inner`. Both are in the same buffer, or in views of it."""
    if outer.is_whole and outer.buffer.base is None:
        return True
    return outer.buffer is inner.buffer and all(map(Range.covers, ranges_of(outer), ranges_of(inner)))


def cover_together(parts: Iterable[ir.Region], whole: ir.Region) -> bool:
    """Whether some regions of a buffer are sure to hold all of `whole` between them."""
    axes = ranges_of(whole)
    sizes = [int(ir.bounds(axis.extent)[1]) for axis in axes]
    boxes = [list(map(_positions_within, axes, ranges_of(part), sizes)) for part in parts]
    return _fill(boxes, sizes)


def _positions_within(axis: Range, part: Range, size: int) -> range:
    """The positions that a part is sure to hold, counted from the start of the axis."""
    start, extent = ir.simplify(part.start - axis.start), ir.simplify(part.extent)
    if isinstance(start, int) and isinstance(extent, int):
        return range(start, start + extent)
    return range(size if part.covers(axis) else 0)


def _fill(boxes: list[list[range]], sizes: list[int]) -> bool:
    """Sweep along the first axis: at each position, the boxes that hold it must fill the other axes."""
    if not sizes:
        return bool(boxes)
    waiting = sorted(boxes, key=lambda box: -box[0].start)
    active: list[list[range]] = []
    position = 0
    while position < sizes[0]:
        while waiting and waiting[-1][0].start <= position:
            active.append(waiting.pop())
        active = [box for box in active if position < box[0].stop]
        if not active or not _fill([box[1:] for box in active], sizes[1:]):
            return False
        position = min(box[0].stop for box in active)
    return True


def union(a: ir.Region, b: ir.Region) -> ir.Region | None:
    """The exact union of two regions, if `b` continues `a` along one axis."""
    if a.buffer is not b.buffer:
        return None
    first, second = ranges_of(a), ranges_of(b)
    axes = [axis for axis in range(len(first)) if first[axis] != second[axis]]
    if len(axes) != 1 or not ir.same(first[axis := axes[0]].end, b.starts[axis]):
        return None
    return a.with_axis(axis, a.starts[axis], ir.simplify(a.extents[axis] + b.extents[axis]))


def union_over(region: ir.Region, loop: ir.For) -> ir.Region | None:
    """The exact union over a loop's iterations, if each continues the one before along one axis.

    A region that does not move with the counter is its own union, provided that the loop runs at all.
    """
    starts = [ir.expand(start) for start in region.starts]
    moving = [axis for axis, start in enumerate(starts) if loop.var in ir.variables(start)]
    if not moving:
        return region
    axis, extent = moving[0], region.extents[moving[0]]
    first = ir.evaluate(starts[axis], {loop.var: 0})
    if len(moving) > 1 or not ir.same(starts[axis], first + loop.var * extent):
        return None
    return region.with_axis(axis, first, ir.simplify(extent * loop.extent))


def hull(regions: Sequence[ir.Region], over: ir.Var, is_known: Callable[[Any], bool]) -> ir.Region:
    """A region of an on-chip buffer that holds all these regions, for every value of the variable `over`.

    Its starts and extents use only expressions that `is_known` accepts.
    """
    whole = regions[0]
    for axis, size in enumerate(whole.buffer.shape):
        ranges = tuple({ranges_of(region)[axis] for region in regions})
        if len(ranges) > 1 or over in ir.variables(ranges) or not is_known(ranges):
            found = _moving_hull(ranges, size, over, is_known) or _constant_hull(ranges, size)
            whole = whole.with_axis(axis, *found)
    return whole


def _moving_hull(
    ranges: Collection[Range], size: int, over: ir.Var, is_known: Callable[[Any], bool]
) -> Range | None:
    """A hull that moves with the known terms, if all ranges have the same such terms and it stays inside."""
    exact = [Interval.of(*each).at_any_time().over({over}) for each in ranges]
    intervals = [interval.widened(lambda atom: not is_known(atom)) for interval in exact]
    low, high = min(each.low for each in intervals), max(each.high for each in intervals)
    base, *others = {interval.base for interval in intervals}
    if others or not base.terms or not math.isfinite(high - low):
        return None
    found = Range(ir.simplify(base.to_expr() + int(low)), int(high - low))
    # If nothing was widened, the regions themselves reach both ends, so the hull is inside the buffer.
    is_tight = intervals == exact and all(ir.is_pure(start) and isinstance(n, int) for start, n in ranges)
    return found if is_tight or Range(0, size).covers(found) else None


def _constant_hull(ranges: Collection[Range], size: int) -> Range:
    bounds = [each.bounds(size) for each in ranges]
    start = min(each.start for each in bounds)
    return Range(start, max(each.stop for each in bounds) - start)


class IterationDistances:
    """Compares boxes that are accessed in different iterations of one loop.

    Every variable other than the loop's counter must have the same value in all iterations.
    """

    def __init__(
        self, counter: ir.Var | None, boxes: Iterable[Box], restart_after: int | None = None
    ) -> None:
        """With `restart_after`, the counter returns to 0 after so many iterations, and the loop goes on."""
        self.counter, self._restarts = counter, restart_after is not None
        atoms = {atom for box in boxes for atom in atoms_of(box) if counter in variables_of(atom)}
        moduli = [modulus for atom in atoms if (modulus := _modulus(atom)) and modulus <= MAX_PERIOD]
        self.period = restart_after or (math.lcm(*moduli) if math.lcm(*moduli) <= MAX_PERIOD else max(moduli))
        """The iterations are examined in groups of this many, so that `counter % 2` becomes a constant."""
        self._group, self._further = ir.Var("group", I32, 0), ir.Var("further", I32, 0)
        self._placed: dict[tuple[Box, int, bool], Box] = {}

    def is_periodic(self, box: Box) -> bool:
        """Whether the box's place depends only on the counter modulo the period."""
        return not any(atoms_of(self._in_iteration(box, index)) for index in range(self.period))

    def distance(self, earlier: Box, later: Box) -> int | None:
        """At least how many iterations lie between two accesses that overlap; None if they never do."""
        if not any(self.counter in variables_of(atom) for atom in atoms_of(earlier + later)):
            return 1 if boxes_overlap(earlier, later) else None
        for distance in range(1, self.period + 1):
            if self.overlap_at(earlier, later, distance):
                return distance
        if self._restarts or not self.overlap_at(earlier, later, self.period + 1, or_further=True):
            return None
        return self.period

    def overlap_at(self, earlier: Box, later: Box, distance: int, or_further: bool = False) -> bool:
        return any(
            boxes_overlap(
                self._in_iteration(earlier, index), self._in_iteration(later, index + distance, or_further)
            )
            for index in range(self.period)
        )

    def _in_iteration(self, box: Box, index: int, or_further: bool = False) -> Box:
        """The box `index` iterations after the start of any group, or in any iteration from there on."""
        if self.counter is None:
            return box
        key = box, index, or_further
        if key not in self._placed:
            value = index % self.period if self._restarts else self._group * self.period + index
            values = {self.counter: value + self._further if or_further else value}
            self._placed[key] = tuple(axis.substituted(values) for axis in box)
        return self._placed[key]


def boxes_meet(a: Box, b: Box) -> bool:
    """As `boxes_overlap`, but it also tells apart the stages `k % 2` and `(k + 1) % 2`."""
    if not boxes_overlap(a, b):
        return False
    staged = {atom for atom in atoms_of(a + b) if _modulus(atom)}
    counters = set().union(*map(variables_of, staged)) if len(staged) > 1 else set()
    if len(counters) != 1 or (counter := counters.pop()).low < 0:
        return True
    return IterationDistances(counter, (a, b)).overlap_at(a, b, 0)


def atoms_of(box: Box) -> list[ir.Expr]:
    """The expressions that the place of a box depends on."""
    return [atom for axis in box for atom, _ in axis.base.terms]


def _modulus(atom: ir.Expr) -> int | None:
    if isinstance(atom, ir.Binary) and atom.op == "%" and isinstance(atom.right, ir.Const):
        return int(atom.right.value)
    return None
