"""Orders of a grid's tiles in which neighbouring blocks share data in L2."""

from collections.abc import Sequence
from typing import Any

from ascendtile import ir

from .context import builder
from .values import index, wrap


def in_bands(tile: ir.Int, sizes: Sequence[ir.Int], group: ir.Int) -> list[Any]:
    """The place on each axis of tile number `tile`, counting in bands of `group` along the last."""
    kernel = builder()
    per_band = ir.product(list(sizes[:-1])) * group
    start = kernel.let("band_start", tile // per_band * group)
    width = kernel.let("band_width", _band_width(sizes[-1], start, group))
    within = kernel.let("within", tile % per_band)
    place, rest = [start + within % width], within // width
    for size in reversed(sizes[:-1]):
        place.insert(0, rest % size)
        rest = rest // size
    return place


def _band_width(size: ir.Int, start: ir.Int, group: ir.Int) -> Any:
    """The last band may be narrow. Past it, any width will do but 0."""
    if isinstance(group, int) and ir.is_multiple(size, group):
        return group
    return ir.maximum(ir.minimum(size - start, group), 1)


def use_swizzle(
    cid: Any,
    m: Any,
    n: Any,
    k: Any,
    block_m: Any,
    block_n: Any,
    off: Any = 1,
    dir: Any = 0,
    in_loop: Any = False,
) -> Any:
    """The row-major number of the tile that block `cid` should take for L2 to serve its neighbours.

    Blocks snake through bands of `off` rows of tiles, or of `off` columns if `dir` is 1.
    """
    kernel = builder()
    rows, cols = ir.ceil_div(index(m), index(block_m)), ir.ceil_div(index(n), index(block_n))
    across, along = (cols, rows) if index(dir) else (rows, cols)
    group, task = index(off), index(cid)
    band = kernel.let("band", task // (group * along))
    within = kernel.let("within", task % (group * along))
    width = kernel.let("band_width", _band_width(across, band * group, group))
    step = kernel.let("step", within // width)
    minor, major = band * group + within % width, ir.select(band % 2, along - 1 - step, step)
    row, col = (major, minor) if index(dir) else (minor, major)
    # A block past the last tile stays past it, so that a script's own guard works.
    return wrap(ir.simplify(ir.select(task < rows * cols, row * cols + col, task)))
