"""How one tile of an access passes between GM and UB: as a strided copy, and an index into that copy."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES

from .nests import Nest, Read, Write
from .sizes import Undecided, at_most, expanded, fixed, is_symbolic, length_of, typical

Extents = Mapping[ir.Var, int]
"""A tile's length along each axis."""

# Up to this stride, copying the elements in between is quicker than a row for each element.
_MAX_GAP_BYTES = 64
_MOST_AXES = 3


class Row(NamedTuple):
    axis: ir.Var
    pitch: Any


@dataclass(frozen=True, slots=True)
class Staging:
    """The copy has an axis for each of `rows`, and then a contiguous window."""

    offset: ir.Linear
    axes: frozenset[ir.Var]
    """All on which the offset depends."""
    rows: tuple[Row, ...]
    steps: tuple[tuple[ir.Var, int], ...]
    """The axes that move within the window, and that move the window along with the tile."""
    lookup: ir.Linear
    """The irregular terms that move within it. It covers all their values."""
    reach: Any = 0
    """What the window holds besides: the range of `lookup`, and the neighbours that share the copy."""

    @property
    def outside(self) -> ir.Linear:
        """The terms that are the same for the whole tile."""
        moving = sum(axis * by for axis, by in (*self.rows, *self.steps))
        return self.offset.plus(self.lookup, -1).plus(expanded(moving), -1)

    def width(self, extents: Mapping[Any, Any]) -> Any:
        return sum((abs(by) * (extents[axis] - 1) for axis, by in self.steps), self.reach + 1)

    def shape(self, extents: Extents) -> tuple[int, ...]:
        return *(extents[row.axis] for row in self.rows), self.width(extents)

    def region(self, tensor: ir.Buffer, starts: Mapping[Any, ir.Int], extents: Extents, at: Any) -> ir.Region:
        """The tile, in a view that clips it at the ends of the axes. `at` is the value of `outside`."""
        lengths = {axis: length_of(axis) for axis, _ in self.steps}
        least = sum((by * (lengths[axis] - 1) for axis, by in self.steps if by < 0), self._least_lookup)
        first = sum(
            by * (starts[axis] if by > 0 else starts[axis] + extents[axis] - lengths[axis])
            for axis, by in self.steps
        )
        shape = tensor.size, *(length_of(row.axis) for row in self.rows), ir.simplify(self.width(lengths))
        pitch = self.rows[-1].pitch if self.rows else 0
        if is_symbolic(pitch) and not (at_most(shape[-1], pitch) or at_most(self.width(extents), pitch)):
            raise Undecided(f"rows of {tensor.name} that are {ir.show(pitch)} apart may overlap")
        view = replace(tensor, shape=shape, base=tensor.root, pitches=(1, *(it.pitch for it in self.rows), 1))
        places = at + least, *(starts[row.axis] for row in self.rows), first
        return ir.Region(view, tuple(map(ir.simplify, places)), (1, *self.shape(extents)))

    def indices(
        self, counters: Mapping[ir.Var, ir.Int], extents: Extents, looked_up: Any
    ) -> tuple[ir.Int, ...]:
        """Where an element is in the copy. `looked_up` is the value of `lookup`."""
        moved = sum(by * (counters[axis] - (by < 0) * (extents[axis] - 1)) for axis, by in self.steps)
        column = ir.simplify(moved + looked_up - self._least_lookup)
        return *(counters[row.axis] for row in self.rows), column

    @property
    def _least_lookup(self) -> int:
        return int(self.lookup.bounds()[0])


class Access:
    """What is needed to stage an offset, worked out once, since a search tries many tiles."""

    def __init__(self, nest: Nest, offset: ir.Linear, item_bytes: int, is_write: bool = False) -> None:
        self.offset, self.item_bytes, self.is_write = offset, item_bytes, is_write
        self.steps = sorted(nest.steps(offset).items(), key=lambda it: abs(typical(it[1])))
        self.axes = nest.axes_of(offset)
        self._places = {} if nest.reduced or is_write else {axis: at for at, axis in enumerate(nest.axes)}
        self._irregular = [(term, nest.axes_of(term[0])) for term in nest.irregular(offset).terms]

    def staged(self, extents: Extents, spread: int = 0) -> Staging:
        """The copy also holds the elements up to `spread` after each of this access's."""
        steps = [(axis, by) for axis, by in self.steps if extents[axis] > 1]
        lookup = ir.Linear(tuple(it for it, axes in self._irregular if any(extents[at] > 1 for at in axes)))
        low, high = lookup.bounds()
        reach = spread + (int(high - low) if math.isfinite(high - low) else math.inf)
        rows: list[Row] = []
        window: list[tuple[ir.Var, int]] = []
        width = reach + 1
        for axis, by in steps:
            if not isinstance(by, int):
                rows.insert(0, Row(axis, by))
                continue
            is_close = by == width if self.is_write else abs(by) * self.item_bytes <= _MAX_GAP_BYTES
            is_next = by == width and len(steps) > _MOST_AXES and self._runs_on(window, extents)
            # A copy's rows can neither overlap nor run backwards.
            if not rows and ((is_close and not window and not lookup.terms) or by < width or is_next):
                window.append((axis, by))
                width += abs(by) * (extents[axis] - 1)
            elif by < 0:
                return Staging(
                    self.offset, self.axes, (), tuple((it, fixed(by)) for it, by in steps), lookup, reach
                )
            else:
                rows.insert(0, Row(axis, by))
        if window and self._places and any(self._places[it.axis] > self._places[window[0][0]] for it in rows):
            # A tile that must be transposed anyway gets its rows in the order in which they are wanted.
            rows.sort(key=lambda it: self._places[it.axis])
        return Staging(self.offset, self.axes, tuple(rows), tuple(window), lookup, reach)

    def _runs_on(self, window: Sequence[tuple[ir.Var, int]], extents: Extents) -> bool:
        """Whether a store of many axes can take the next into its window."""
        is_whole = all(by > 0 and extents[axis] == length_of(axis) for axis, by in window)
        return self.is_write and is_whole


def staging_of(
    nest: Nest, offset: ir.Linear, extents: Extents, item_bytes: int, is_write: bool = False
) -> Staging:
    return Access(nest, offset, item_bytes, is_write).staged(extents)


def staged_bytes(staging: Staging, extents: Extents, item_bytes: int) -> float:
    """In UB, where each row starts on a block."""
    *rows, width = staging.shape(extents)
    return math.prod(rows) * int(ir.round_up(width * item_bytes, BLOCK_BYTES)) if width < math.inf else width


class Copy(NamedTuple):
    staging: Staging
    members: Sequence[Read | Write]
    """The accesses that share it. The first has the lowest offset."""


class Neighbours:
    """Accesses to one tensor whose offsets differ by constants. Those that lie side by side share a copy."""

    def __init__(self, nest: Nest, members: Sequence[Read | Write]) -> None:
        self.members = sorted(members, key=lambda it: it.offset.constant)
        self.item_bytes, self.is_write = members[0].tensor.dtype.bytes, isinstance(members[0], Write)
        self.accesses = [Access(nest, it.offset, self.item_bytes, self.is_write) for it in self.members]
        self._is_regular = not nest.irregular(members[0].offset).terms

    def copies(self, extents: Extents) -> Iterator[Copy]:
        gap, most = self._gap(extents)
        first = 0
        while first < len(self.members):
            start, count = self.members[first].offset.constant, 1
            for it in self.members[first + 1 : first + most]:
                count += it.offset.constant == start + count * gap
            # A store must fill all the places between its elements.
            count = 1 if gap == 1 and self.is_write and count < most else count
            staging = self.accesses[first].staged(extents, (count - 1) * gap)
            yield Copy(staging, self.members[first : first + count])
            first += count

    def _gap(self, extents: Extents) -> tuple[int, int]:
        """The distance between accesses that can share a copy, and the most that can."""
        steps = self.accesses[0].steps
        if len(self.members) == 1 or not steps or not self._is_regular:
            return 1, 1
        axis, by = steps[0]
        if not isinstance(by, int) or extents[axis] == 1 or by < 1:
            return 1, 1
        if by > 1:  # They are interleaved.
            return 1, by if by * self.item_bytes <= _MAX_GAP_BYTES else 1
        length, pitch = length_of(axis), steps[1][1] if len(steps) > 1 else None
        if length != extents[axis] or length * self.item_bytes % BLOCK_BYTES or not isinstance(pitch, int):
            return 1, 1
        return length, max(pitch // length, 1)


def neighbours_in(nest: Nest) -> list[Neighbours]:
    groups: dict[Any, list[Read | Write]] = defaultdict(list)
    for it in nest.accesses():
        groups[it.tensor, isinstance(it, Write), frozenset(it.offset.terms)].append(it)
    return [Neighbours(nest, members) for members in groups.values()]
