"""Leaves room after an L1 buffer whose window ends inside a fractal, as L0 loads whole ones.

a = alloc_L1((16, 64)); copy(a[8:16, :], l0a)      reads 8 rows past the end of the last column
"""

from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES, Memory

from .context import Context


def pad_windows(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    read = (region for region, mode in ir.accesses(kernel.body) if mode is ir.Mode.READ)
    spares = {r.buffer.root: r.buffer.square_side * BLOCK_BYTES for r in read if _overhangs(r)}
    padded = {buffer: replace(buffer, spare=spare) for buffer, spare in spares.items()}
    return kernel.with_body(ir.Rewriter(buffers=padded)(kernel.body)) if padded else kernel


def _overhangs(region: ir.Region) -> bool:
    buffer = region.buffer
    if buffer.memory is not Memory.L1 or len(buffer.shape) < 2:
        return False
    row, rows, side = region.starts[-2], region.extents[-2], buffer.square_side
    if ir.is_multiple(row, side) or ir.is_multiple(rows, side):
        return False
    return not ir.proves(row + ir.round_up(rows, side) <= buffer.stored_shape[-2])
