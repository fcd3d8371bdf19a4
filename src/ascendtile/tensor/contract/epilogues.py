"""The vector cores' part of a product: they take the cube's tiles in strips of rows, and finish them."""

from collections.abc import Mapping, Sequence
from typing import Any

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES, Memory
from ascendtile.hardware.dtypes import BOOL
from ascendtile.ops import copies

from ..launches import KernelWriter
from ..nests import Nest, Term, operands_of
from ..sizes import length_of
from ..tile_loops import Held
from ..tiles import Tiles, uses_in
from .problems import Epilogue

_TEMPORARIES = 2
# The last strip's work overlaps nothing, and longer instructions than this gain little.
_MOST_ELEMENTS = 8192


def write_epilogue(
    writer: KernelWriter,
    epilogue: Epilogue,
    handed: Sequence[ir.Region],
    starts: Mapping[ir.Var, Any],
    sides: tuple[ir.Var | None, ir.Var],
    vectors: int,
    room: int,
) -> None:
    """`handed` has each sum's tile, and `sides` its axes. The strips may take `room` bytes of UB."""
    b, nest, (row, col), (rows, cols) = writer.b, epilogue.nest, sides, handed[0].extents[-2:]
    assert isinstance(rows, int) and isinstance(cols, int)
    most = min(room // _bytes_per_element(nest), _MOST_ELEMENTS) // ir.round_up(cols, 16)
    is_last = handed[0].memory is Memory.GM and (row is None or ir.proves(length_of(row) <= rows))
    height = _strip_height(rows, most, vectors, is_last)
    extents = dict.fromkeys(nest.axes, 1) | {col: _within(cols, col)}
    extents |= {} if row is None else {row: _within(height, row)}
    order = [
        *(it for it in nest.axes if it is not row and it is not col),
        *(it for it in sides if it is not None),
    ]
    axes = tuple(it for it in order if extents[it] > 1)
    width = min(ir.round_up(extents[col], BLOCK_BYTES // 4), cols) if col in axes else 1
    tiles = Tiles(b, nest, order, extents, writer.params)
    tiles.starts |= starts
    core = writer.vid if vectors > 1 else 0
    left = 1 if row is None else b.let("left", ir.minimum(length_of(row) - starts[row], rows))
    strips = b.let("strips", ir.ceil_div(ir.ceil_div(left, height) - core, vectors))
    if rows > height * vectors:
        _hold_same_for_all_rows(tiles, row)
    # The loop over tiles gives a lone strip its stages, unless another loop is in between.
    with b.loop(strips, "strip") if rows > height * vectors else b.when(strips > 0) as step:
        top = b.let("top", (core if step is None else step * vectors + core) * height)
        if row is not None:
            tiles.starts[row] = b.let("row", starts[row] + top)
        for var, tile in zip(epilogue.sums, handed, strict=True):
            shape = tuple(width if it is col else extents[it] for it in axes) or (1,)
            strip = ir.Buffer(var.name, shape, tile.dtype, Memory.UB, b.span)
            source = tile.with_axis(-2, top, 1 if row is None else extents[row]).with_axis(-1, 0, width)
            b.add(copies.copy(source, strip.whole()))
            tiles.held[var] = Held(strip, axes)
        tiles.write_all()


def _within(extent: int, axis: ir.Var) -> int:
    return int(min(extent, axis.high + 1))


def _strip_height(rows: int, most: int, vectors: int, is_last: bool) -> int:
    """A strip must not reach into the next tile, but the end of the axis clips it."""
    most = max(min(most, ir.ceil_div(rows, vectors)), 1)
    if is_last:
        return int(ir.ceil_div(rows, ir.round_up(ir.ceil_div(rows, most), vectors)))
    return next(it for it in range(most, 0, -1) if rows % (it * vectors) == 0 or it == 1)


def _bytes_per_element(nest: Nest) -> int:
    whole, uses = frozenset(nest.axes), uses_in(nest)
    moved = sum(it.tensor.dtype.bytes for it in nest.accesses() if nest.axes_of(it.offset) == whole)
    kept = sum(
        isinstance(it, Term) and uses[var] > 1 and nest.axes_of(var) == whole
        for var, it in nest.values.items()
    )
    return 2 * moved + 4 * (min(kept, 4) + _TEMPORARIES)


def _hold_same_for_all_rows(tiles: Tiles, row: ir.Var | None) -> None:
    nest = tiles.nest
    users = [operands_of(it) for var, it in nest.values.items() if row in nest.axes_of(var)]
    needed = ir.variables((*users, *(it.value for it in nest.writes)))
    for var in nest.values:
        if var in needed and row not in nest.axes_of(var) and var.dtype is not BOOL:
            tiles.hold(var)
