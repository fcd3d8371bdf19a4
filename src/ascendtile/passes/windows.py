"""Makes room below a window on L1 that ends inside a fractal, since a load into L0 reads whole ones.

a = alloc_L1((16, 64)); copy(a[8:16, :], l0a)   ->   a = alloc_L1((32, 64)); copy(a[8:16, :], l0a)
"""

from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware import Memory
from ascendtile.ops.lowering.fractals import square_side

from .context import Context


def pad_windows(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    read = (region for region, mode in ir.accesses(kernel.body) if mode is ir.Mode.READ)
    taller = {buffer: _taller(buffer) for buffer in {region.buffer for region in read if _overhangs(region)}}
    return kernel.with_body(ir.Rewriter(buffers=taller)(kernel.body)) if taller else kernel


def _overhangs(region: ir.Region) -> bool:
    buffer = region.buffer
    # Others may count on the layout of a pinned buffer, or of a view.
    if buffer.memory is not Memory.L1 or len(buffer.shape) < 2 or buffer.base or buffer.address is not None:
        return False
    row, rows, side = region.starts[-2], region.extents[-2], square_side(buffer)
    if ir.is_multiple(row, side) or ir.is_multiple(rows, side):
        return False
    return not ir.proves(row + ir.round_up(rows, side) <= buffer.stored_shape[-2])


def _taller(buffer: ir.Buffer) -> ir.Buffer:
    *stages, rows, cols = buffer.shape
    return replace(buffer, shape=(*stages, rows + square_side(buffer), cols))
