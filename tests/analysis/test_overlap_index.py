"""The indices of ranges agree with a search through every range."""

import random

import pytest

from ascendtile.analysis.overlap_index import RangeIndex, UnionTree, members


@pytest.mark.parametrize("size", [1, 2, 7, 16, 37])
def test_indices_find_exactly_the_ranges_that_overlap(size):
    rng = random.Random(size)
    ranges = [sorted(rng.choices(range(size), k=2)) for _ in range(40)]
    index = RangeIndex((number, (first, last + 1)) for number, (first, last) in enumerate(ranges))
    tree = UnionTree(size)
    for number, (first, last) in enumerate(ranges):
        tree.add(first, last, 1 << number)
    for first in range(size):
        for last in range(first, size):
            expected = [n for n, (low, high) in enumerate(ranges) if low <= last and first <= high][::-1]
            assert list(members(index.overlapping(first, last + 1))) == expected
            assert list(members(tree.union(first, last))) == expected
