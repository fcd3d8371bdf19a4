"""Gives each vector core its own half of a cube tile that is copied to or from a UB tile of half the size.

copy(product, part)   ->   copy(product[vid * 16 :+ 16, :], part)
"""

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Memory

from .add_workspaces.crossings import crosses, expanded
from .context import Context


def share_halves(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    def share(stmt: ir.Stmt) -> ir.Stmt:
        if not (isinstance(stmt, ir.Call) and crosses(stmt, context.arch)):
            return stmt
        side, other = ("src", "dst") if stmt["src"].memory is Memory.L0C else ("dst", "src")
        tile, part = stmt[side], stmt[other]
        is_common = not kernel.threads and kernel.vid not in ir.variables(expanded(tile))
        axis = _halved_axis(tile, part) if is_common else None
        if axis is None:
            _check_fits(stmt)
            return stmt
        half = ir.simplify(tile.extents[axis] // 2)
        return stmt.with_args(**{side: tile.with_axis(axis, tile.starts[axis] + kernel.vid * half, half)})

    return kernel.with_body(ir.map_statements(kernel.body, share))


def _halved_axis(tile: ir.Region, part: ir.Region) -> int | None:
    """The rows, or else the columns, if `part` has just half of the tile's."""
    if not ir.same(tile.size, 2 * part.size):
        return None
    axes = tile.long_axes
    return axes[-1] if len(axes) == 1 or ir.same(tile.extents[-1], 2 * part.extents[-1]) else axes[0]


def _check_fits(copy: ir.Call) -> None:
    """Refuses any other difference in size, which would silently drop a part of the source."""
    src, dst = copy["src"], copy["dst"]
    if ir.proves(src.size > dst.size) and src.is_whole and dst.is_whole:
        cause = f"cannot copy {src.name} {ir.show(src.extents)} to {dst.name} {ir.show(dst.extents)}"
        remedy = "slice the larger one, or index it at the tile's first element"
        raise Error(Kind.SHAPE, cause, copy.span, remedy=remedy)
