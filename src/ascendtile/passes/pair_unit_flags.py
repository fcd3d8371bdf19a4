"""Checks that unit flags come in pairs, and releases the fractals that a tensor's edge keeps a copy from.

    mma(a, b, c, unit_flag=3)          mma(a, b, c, unit_flag=3)
    copy(c, Y[r, 0], unit_flag=3)  ->  copy(c, Y[r, 0], unit_flag=3); release(c[rows_inside:, :])

A product waits until a copy has read each of its fractals, so one that was left out would hang the core.
"""

from collections import defaultdict
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind, Note
from ascendtile.hardware import FRACTAL_ROWS, Memory
from ascendtile.ops import copies, is_call, matmul
from ascendtile.ops.cube_checks import FLIP, KEEP
from ascendtile.ops.shapes import row_axis

from .context import Context


def pair_unit_flags(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    products: dict[ir.Buffer, list[ir.Call]] = defaultdict(list)
    drains: dict[ir.Buffer, list[ir.Call]] = defaultdict(list)
    for stmt in ir.statements(kernel.body):
        if is_call(stmt, matmul.mma, copies.copy) and stmt["unit_flag"] is not None:
            calls, tile = (products, stmt["C"]) if stmt.op is matmul.mma else (drains, stmt["src"])
            if tile.memory is Memory.L0C:
                calls[tile.buffer.root].append(stmt)
    edits = ir.Edits()
    for buffer in dict.fromkeys((*products, *drains)):
        # Pinned buffers may be two names for the same fractals.
        if buffer.address is None:
            _check_pairs(buffer, products[buffer], drains[buffer])
        for copy in drains[buffer]:
            edits.after[copy] += _releases(copy, products[buffer])
    return kernel.with_body(edits.apply(kernel.body)) if drains else kernel


def _check_pairs(buffer: ir.Buffer, products: list[ir.Call], drains: list[ir.Call]) -> None:
    flips, releases = ([call for call in calls if call["unit_flag"] != KEEP] for calls in (products, drains))
    if drains and not flips:
        cause = f"this copy would wait for ever, since no T.mma into {buffer.name} has a unit_flag of {FLIP}"
        notes = [Note(call.span, "this product keeps its fractals") for call in products[-1:]]
        raise Error(Kind.ILLEGAL, cause, drains[0].span, notes, f"give unit_flag={FLIP} to the last product")
    if flips and not releases:
        cause = (
            f"no copy out of {buffer.name} has a unit_flag of {FLIP}, so the next product would wait for ever"
        )
        raise Error(Kind.ILLEGAL, cause, flips[0].span, remedy=f"give unit_flag={FLIP} to the last copy")


def _releases(copy: ir.Call, products: list[ir.Call]) -> ir.Block:
    src, dst, b = copy["src"], copy["dst"], ir.Builder(copy.span)
    if len(src.extents) < 2 or copy["unit_flag"] == KEEP:
        return ()
    rows, cols = src.extents[-2:]
    axis = row_axis(dst)
    height = FRACTAL_ROWS if axis is None else _reached(dst, axis, rows)
    width = _reached(dst, -1, cols)
    # A product with `n_actual` has handed over only its own columns, and the copy is cut to match them.
    is_filled = all(ir.proves(product["C"].extents[-1] >= cols) for product in products)
    if is_filled:
        _release(b, copy, _part(src, 0, rows, width, cols - width))
    _release(b, copy, _part(src, height, rows - height, 0, ir.minimum(width, cols)))
    return b.finish()


def _reached(dst: ir.Region, axis: int, most: ir.Int) -> Any:
    """How far along an axis the fractals that a copy reads extend."""
    inside = ir.minimum(ir.minimum(dst.extents[axis], most), dst.buffer.shape[axis] - dst.starts[axis])
    return ir.simplify(ir.round_up(ir.maximum(inside, 0), FRACTAL_ROWS))


def _part(tile: ir.Region, row: ir.Int, rows: ir.Int, col: ir.Int, cols: ir.Int) -> ir.Region:
    for axis, start, extent in ((-2, row, rows), (-1, col, cols)):
        tile = tile.with_axis(axis, ir.simplify(tile.starts[axis] + start), ir.simplify(extent))
    return tile


def _release(b: ir.Builder, copy: ir.Call, part: ir.Region) -> None:
    with b.when(ir.both(part.extents[-2] > 0, part.extents[-1] > 0)):
        b.add(matmul.release_accumulator(part, copy["unit_flag"]))
