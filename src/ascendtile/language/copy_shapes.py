"""Refuses a copy whose index names one column or row, where the tile that begins there was meant.

`A[i, j]` stands for a whole tile, but in `A[:, j]` the same index is one column. The IR cannot tell `j` from
the deliberate `j : j + 1`, so this looks at what the user wrote.
"""

from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind

from .tiles import Tile


def check_bare_indices(*sides: Any) -> None:
    if all(isinstance(side, Tile) for side in sides):
        for line, tile in (sides, sides[::-1]):
            _check(line.to_ir(), line.indexed, tile.to_ir())


def _check(line: ir.Region, indexed: tuple[int, ...], tile: ir.Region) -> None:
    lengths = [tile.extents[axis] for axis in tile.long_axes]
    if len(line.long_axes) != len(lengths) - 1 or ir.proves(line.size >= tile.size):
        return
    for axis in (axis for axis in indexed if line.buffer.shape[axis] != 1):
        start, count = line.starts[axis], lengths[sum(other < axis for other in line.long_axes)]
        is_column = axis == len(line.starts) - 1
        # One row may well go to a tall tile, as a query does, and one number to a block of its own.
        if _steps_by(start, count) or (is_column and len(lengths) > 1):
            noun, first = "column" if is_column else "row", ir.show(start)
            cause = f"{ir.show(line)} is one {noun}, but {ir.show(tile)} has {ir.show(count)}"
            remedy = (
                f"write `{first} : {first} + {ir.show(count)}`, or `{first} : {first} + 1` for just the one"
            )
            raise Error(Kind.SHAPE, cause, remedy=remedy)


def _steps_by(index: ir.Int, count: ir.Int) -> bool:
    return isinstance(ir.expand(index), ir.Expr) and isinstance(count, int) and ir.is_multiple(index, count)
