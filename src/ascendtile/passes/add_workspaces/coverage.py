"""Whether a set of crossing copies leaves gaps."""

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np

from ascendtile import ir

from .crossings import Crossing, Path

_MAX_RUNS = 4096
"""Later runs of a copy are not counted, which can only make a region seem unfilled."""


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
