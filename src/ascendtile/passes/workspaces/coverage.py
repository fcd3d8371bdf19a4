"""Which part of a buffer a set of crossing copies fills."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from ascendtile import ir

from .crossings import Crossing, Path

_MAX_RUNS = 4096
"""Later runs of a copy are not counted, which can only make a region seem unfilled."""


def hull(regions: list[ir.Region], is_known: Callable[[Any], bool]) -> ir.Region:
    """A region that holds them all. Along an axis whose place is not known, it holds any that it may be."""
    whole = regions[0]
    for axis, size in enumerate(whole.buffer.shape):
        spans = tuple({(region.starts[axis], region.extents[axis]) for region in regions})
        if len(spans) > 1 or not is_known(spans):
            low, high = _reach(spans, size)
            whole = whole.with_axis(axis, low, high - low)
    return whole


def _reach(spans: tuple[tuple[Any, Any], ...], size: int) -> tuple[int, int]:
    low = min(ir.bounds(start)[0] for start, _ in spans)
    high = max(ir.bounds(start + extent)[1] for start, extent in spans)
    return int(max(low, 0)), int(min(high, size))


def may_meet(a: ir.Region, b: ir.Region) -> bool:
    if a.buffer is not b.buffer:
        return a.buffer.root is b.buffer.root
    axes = zip(a.starts, a.extents, b.starts, b.extents, a.buffer.shape, strict=True)
    reaches = [(_reach(((p, m),), size), _reach(((q, n),), size)) for p, m, q, n, size in axes]
    return all(mine[0] < theirs[1] and theirs[0] < mine[1] for mine, theirs in reaches)


def is_filled(whole: ir.Region, pieces: list[Crossing], vid: ir.Var, cores: int) -> bool:
    """Whether the pieces are sure to write all of a region before each arrival."""
    written = np.zeros([int(ir.bounds(extent)[1]) for extent in whole.extents], bool)
    for piece in pieces:
        region = piece.operand("dst")
        for core in range(cores):
            for values in islice(_runs(_own_control(piece), {vid: core}), _MAX_RUNS):
                if box := _box(region, whole, values):
                    written[box] = True
    return bool(written.all())


def _own_control(piece: Crossing) -> Path:
    """The end of the copy's path, which runs between one arrival and the next."""
    outer = {*piece.arrival[:-1], *piece.twins}
    return piece.path[max((at + 1 for at, stmt in enumerate(piece.path) if stmt in outer), default=0) :]


def _runs(path: Path, values: Mapping[ir.Var, ir.Int]) -> Iterator[Mapping[ir.Var, ir.Int]]:
    """The counters' values at each time that the last statement is sure to run."""
    match path[0]:
        case ir.Call():
            yield values
        case ir.Scope():
            yield from _runs(path[1:], values)
        case ir.If(condition) as branch:
            if ir.evaluate(condition, values) is (path[1] in branch.body):
                yield from _runs(path[1:], values)
        case ir.For(extent, var) as loop if not any(ir.find(loop, ir.Break)):
            trips = ir.evaluate(extent, values)
            for trip in range(min(trips, _MAX_RUNS) if isinstance(trips, int) else 0):
                yield from _runs(path[1:], {**values, var: trip})


def _box(region: ir.Region, whole: ir.Region, values: Mapping[ir.Var, ir.Int]) -> tuple[slice, ...] | None:
    """Where a region lies in the whole, if that is known."""
    box = []
    for start, extent, origin, size in zip(
        region.starts, region.extents, whole.starts, whole.extents, strict=True
    ):
        low, count = ir.evaluate(start - origin, values), ir.evaluate(extent, values)
        if (start, extent) == (origin, size):
            box.append(slice(None))
        elif isinstance(low, int) and isinstance(count, int):
            box.append(slice(low, low + count))
        else:
            return None
    return tuple(box)
