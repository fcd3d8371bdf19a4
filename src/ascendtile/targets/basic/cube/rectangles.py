"""Loads from L1 into L0A and L0B on a chip whose L0A holds columns of fractals, as L1 does.

One instruction then moves any rectangle of fractals, or its transpose.
"""

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES, FRACTAL_ROWS, Memory, Pipe
from ascendtile.passes.emitter import Emitter

from ..instructions import fields
from .fractals import Matrix, fill_blocks


def load_rectangle(b: Emitter, dst: Matrix, src: Matrix, flip: bool) -> None:
    """Load all of `src`. Narrow and wide elements are transposed in whole squares."""
    width, side, pitch = src.buffer.fractal_cols, src.buffer.square_side, dst.fractals_per_step
    rows, cols = (ir.simplify(ir.round_up(it, side)) if flip else it for it in (src.rows, src.cols))
    if not flip or side == FRACTAL_ROWS or ir.proves(cols <= pitch * FRACTAL_ROWS):
        _load(b, dst.dense_ref(ir.Mode.WRITE), src.part(0, rows, 0, cols), pitch, flip)
        return
    # The last square of a band reaches into the place of the next band, which must be loaded later.
    with b.loop(rows // side, "band") as band:
        start = ir.simplify(dst.base + band * pitch * FRACTAL_ROWS * width)
        target = ir.Ref(dst.buffer, start, ir.simplify(cols * width), ir.Mode.WRITE)
        _load(b, target, src.part(band * side, side, 0, cols), pitch, flip)


def _load(b: Emitter, target: ir.Ref, src: Matrix, pitch: ir.Int, flip: bool) -> None:
    down = ir.simplify(ir.ceil_div(src.rows, FRACTAL_ROWS))
    params = fields(
        "LoadData2DParamsV2",
        mStep=down,
        kStep=ir.simplify(ir.ceil_div(src.cols, src.buffer.fractal_cols)),
        srcStride=src.height // FRACTAL_ROWS,
        dstStride=pitch,
        ifTranspose=flip,
    )
    b.instr(Pipe.MTE1, "LoadData", target, src.part(0, down * FRACTAL_ROWS, 0, src.cols).ref(), params)


def fill_from_l1(b: Emitter, buffer: ir.Buffer, fractals: int, bits: int) -> None:
    """Fill the first fractals of L0A or L0B with 16 bits, by loading one fractal again and again."""
    size = buffer.dtype.count_in(FRACTAL_ROWS * BLOCK_BYTES)
    source = b.scratch((FRACTAL_ROWS, buffer.fractal_cols), buffer.dtype, Memory.L1, "filler")
    fill_blocks(b, source, 0, 1, FRACTAL_ROWS, bits=bits)
    params = fields("LoadData2DParamsV2", mStep=1, kStep=fractals, srcStride=0, dstStride=1)
    refs = ir.Ref(buffer, 0, fractals * size, ir.Mode.WRITE), ir.Ref(source, 0, size, ir.Mode.READ)
    b.instr(Pipe.MTE1, "LoadData", *refs, params)
