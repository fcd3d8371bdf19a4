"""Finds what overlaps a range without looking at every item, so that long blocks compile in linear time.

A set is a Python int with one bit for each member.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from operator import or_


def members(bits: int) -> Iterator[int]:
    """The members of a set, from the highest down."""
    while bits:
        highest = bits.bit_length() - 1
        yield highest
        bits ^= 1 << highest


def consecutive(first: int, count: int) -> int:
    return ((1 << count) - 1) << first


class RangeIndex:
    """A fixed collection of numbered ranges. A range excludes its end."""

    def __init__(self, ranges: Iterable[tuple[int, tuple[float, float]]]) -> None:
        by_start: dict[float, int] = defaultdict(int)
        by_end: dict[float, int] = defaultdict(int)
        for number, (start, end) in ranges:
            by_start[start] |= 1 << number
            by_end[end] |= 1 << number
        self._starts, self._ends = sorted(by_start), sorted(by_end)
        self._started = [0, *accumulate(map(by_start.__getitem__, self._starts), or_)]
        self._ended = [0, *accumulate(map(by_end.__getitem__, self._ends), or_)]

    def overlapping(self, start: float, end: float) -> int:
        return self._started[bisect_left(self._starts, end)] & ~self._ended[bisect_right(self._ends, start)]


class UnionTree:
    """A segment tree of sets, each of which is present from one position to another, both included.

    Two such ranges overlap if one holds the start of the other, so the tree keeps both kinds of union.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._covering: dict[int, int] = defaultdict(int)
        self._starting: dict[int, int] = defaultdict(int)

    def add(self, first: int, last: int, bits: int) -> None:
        for node in self._cover(first, last):
            self._covering[node] |= bits
        for node in self._path(first):
            self._starting[node] |= bits

    def union(self, first: int, last: int) -> int:
        """The union of the sets that are present anywhere from `first` to `last`."""
        bits = 0
        for node in self._covering.keys() & self._path(first):
            bits |= self._covering[node]
        for node in self._starting.keys() & self._cover(first, last):
            bits |= self._starting[node]
        return bits

    def _path(self, position: int) -> list[int]:
        leaf = self._size + position
        return [leaf >> level for level in range(leaf.bit_length())]

    def _cover(self, first: int, last: int) -> list[int]:
        """The fewest nodes whose leaves are just these positions."""
        nodes, low, high = [], self._size + first, self._size + last + 1
        while low < high:
            if low % 2:
                nodes.append(low)
            if high % 2:
                nodes.append(high - 1)
            low, high = (low + 1) // 2, high // 2
        return nodes
