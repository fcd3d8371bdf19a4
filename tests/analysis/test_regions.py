"""The region algebra against sets of elements that are listed one by one."""

import random
from itertools import product

import pytest

from ascendtile import ir
from ascendtile.analysis import regions
from ascendtile.analysis.intervals import Interval, Range
from ascendtile.hardware import Memory
from ascendtile.hardware.dtypes import F16

TRIP_COUNTS = {"k": 9, "i": 3, "vid": 2}
VARIABLES = {name: ir.counter(name, count) for name, count in TRIP_COUNTS.items()}
POINTS = [dict(zip(TRIP_COUNTS, at, strict=True)) for at in product(*map(range, TRIP_COUNTS.values()))]
TILE = ir.Buffer("tile", (512, 512), F16, Memory.UB)

# Each of these works on Python ints and on variables alike.
TERMS = (
    lambda k, i, vid: k,
    lambda k, i, vid: i,
    lambda k, i, vid: vid,
    lambda k, i, vid: 8 - k,
    lambda k, i, vid: k % 2,
    lambda k, i, vid: (k + 1) % 3,
    lambda k, i, vid: k // 2,
    lambda k, i, vid: (k + i) % 4,
    lambda k, i, vid: (2 * k) * i,
    lambda k, i, vid: ir.minimum(2 * k, 6),
)


@pytest.fixture(params=range(4))
def rng(request):
    return random.Random(request.param)


def random_axis(rng):
    """A function from the variables to a `Range` inside the tile."""
    terms = [(term, rng.choice((1, 2, 3, 4, 6, 8))) for term in rng.sample(TERMS, rng.randint(0, 2))]
    constant, size, has_tail = rng.randrange(12), rng.choice((1, 1, 2, 3, 4, 8)), rng.random() < 0.2

    def axis(**values):
        start = sum((term(**values) * factor for term, factor in terms), constant)
        return Range(start, ir.minimum(size, 9 - values["k"]) if has_tail else size)

    return axis


def positions(axis, point):
    start, extent = axis(**point)
    return set(range(start, start + extent))


def rows(axis):
    return TILE.whole().with_axis(0, *axis(**VARIABLES))


def rows_at(region, point):
    values = {VARIABLES[name]: value for name, value in point.items()}
    start, extent = (ir.evaluate(value, values) for value in regions.ranges_of(region)[0])
    return set(range(start, start + extent))


def test_ranges_at_one_point_of_the_program(rng):
    disjoint = covered = 0
    for _ in range(300):
        a, b = random_axis(rng), random_axis(rng)
        pairs = [(positions(a, point), positions(b, point)) for point in POINTS]
        if not a(**VARIABLES).may_overlap(b(**VARIABLES)):
            disjoint += 1
            assert not any(x & y for x, y in pairs)
        if regions.covers(rows(a), rows(b)):
            covered += 1
            assert all(x >= y for x, y in pairs)
    assert disjoint > 30 and covered


def test_regions_in_any_two_iterations(rng):
    for _ in range(200):
        a, b = random_axis(rng), random_axis(rng)
        first, second = (set().union(*(positions(axis, point) for point in POINTS)) for axis in (a, b))
        assert regions.may_ever_overlap(rows(a), rows(b)) or not first & second


def test_residues(rng):
    for _ in range(100):
        axis, period = random_axis(rng), rng.choice((2, 4, 6, 16))
        reduced = Interval.of(*axis(**VARIABLES)).modulo(period)
        for point in rng.sample(POINTS, 6):
            _, low, high = reduced.substituted({VARIABLES[name]: value for name, value in point.items()})
            assert {at % period for at in positions(axis, point)} <= {at % period for at in range(low, high)}


def test_strides_show_that_interleaved_accesses_are_disjoint():
    k, i, vid = VARIABLES.values()
    assert not Range(2 * k, 1).may_overlap(Range(2 * i + 1, 1))
    assert not Range(64 * k + 8 * vid, 8).may_overlap(Range(64 * i + 16, 48))
    assert Range(64 * k + 8 * vid, 9).may_overlap(Range(64 * i + 16, 48))
    assert not Range(0, k).may_overlap(Range(k, 4))


def test_a_hull_holds_its_regions_and_uses_only_known_variables(rng):
    for _ in range(60):
        first = random_axis(rng)
        axes = [first, rng.choice((first, random_axis(rng)))]
        known = set(rng.sample([VARIABLES["k"], VARIABLES["i"]], rng.randint(0, 2)))

        def is_known(value, known=known):
            return ir.variables(value) <= known

        hull = regions.hull(list(map(rows, axes)), VARIABLES["vid"], is_known)
        assert is_known(hull)
        for point in rng.sample(POINTS, 12):
            assert all(positions(axis, point) <= rows_at(hull, point) <= set(range(512)) for axis in axes)


def test_constant_boxes_cover_a_region_exactly_when_their_elements_do(rng):
    whole = ir.Region(TILE, (1, 2), (4, 3))
    outcomes = set()
    for _ in range(300):
        boxes = [[(rng.randrange(4), rng.randrange(6)) for _ in "xy"] for _ in range(rng.randrange(14))]
        elements = {at for box in boxes for at in product(*(range(low, low + n) for low, n in box))}
        expected = elements >= set(product(range(1, 5), range(2, 5)))
        parts = [ir.Region(TILE, *zip(*box, strict=True)) for box in boxes]
        assert regions.cover_together(parts, whole) == expected
        outcomes.add(expected)
    assert outcomes == {True, False}


def test_unions_are_exact(rng):
    loop, found = ir.For(TRIP_COUNTS["i"], VARIABLES["i"], ()), 0
    for _ in range(200):
        a, b = random_axis(rng), random_axis(rng)
        point = rng.choice(POINTS)
        following = TILE.whole().with_axis(0, a(**VARIABLES).end, 5)
        for other in (rows(b), following):
            if both := regions.union(rows(a), other):
                found += 1
                assert rows_at(both, point) == positions(a, point) | rows_at(other, point)
        if total := regions.union_over(rows(a), loop):
            assert rows_at(total, point) == set().union(*(positions(a, point | {"i": i}) for i in range(3)))
    assert found >= 150


@pytest.mark.parametrize("restart_after", [None, 2, 3])
def test_a_distance_is_never_too_large(rng, restart_after):
    answers = set()
    for _ in range(100):
        a = random_axis(rng)
        b = rng.choice((a, random_axis(rng)))
        boxes = [regions.box_of(rows(axis)) for axis in (a, b)]
        found = regions.IterationDistances(VARIABLES["k"], boxes, restart_after).distance(*boxes)
        counters = [k % (restart_after or 9) for k in range(9)]
        actual = [
            later - point["k"]
            for point in POINTS
            for later in range(point["k"] + 1, 9)
            if positions(a, point | {"k": counters[point["k"]]})
            & positions(b, point | {"k": counters[later]})
        ]
        assert not actual or (found is not None and found <= min(actual))
        answers.add(found)
    assert {None, 1} < answers
