"""Loads from L1 into L0A and L0B, which change the order of the fractals and may transpose them."""

from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import FRACTAL_ROWS, Memory, Pipe
from ascendtile.hardware.dtypes import I4
from ascendtile.hardware.support import supports
from ascendtile.passes.emitter import Emitter

from ..instructions import MAX_REPEATS, fields, struct
from .fractals import Matrix, fill_blocks
from .rectangles import fill_from_l1, load_rectangle

_MAX_IMAGE_SIDE = 32767


def load_operand(b: Emitter, dst: Matrix, src: Matrix, transpose: bool) -> None:
    """Load all of `dst` from the matrix at `src`'s origin, or from its transpose."""
    rows, cols = (dst.cols, dst.rows) if transpose else (dst.rows, dst.cols)
    src = src.part(0, rows, 0, cols)
    # L0B's fractals are transposed, so in L0B a transposed source loads with no change.
    is_flipped = transpose != (dst.buffer.memory is Memory.L0B)
    if b.chip.arch.has_nz_l0a:
        load_rectangle(b, dst, src, is_flipped)
    elif b.chip.arch.loads_matrices_as_images and _prefers_im2col(dst, src, is_flipped):
        _load_im2col(b, dst, src, is_flipped)
    elif not is_flipped:
        _load_fractals(b, dst, src, flip=False)
    elif src.buffer.dtype.bits == 16:
        _load_fractals(b, dst, src, flip=True)
    elif src.buffer.dtype is I4 and dst.buffer.memory is Memory.L0A:
        cause = f"the chip cannot transpose int4 on its way into L0A, as {src.buffer.name} needs"
        raise Error(Kind.UNSUPPORTED, cause, remedy="store the left operand with K as its last axis")
    elif src.buffer.dtype.bits <= 8:
        _load_squares(b, dst, src)
    else:
        _load_im2col(b, dst, src, flip=True)


def fill_operand(b: Emitter, buffer: ir.Buffer, fractals: int, bits: int = 0) -> None:
    """Fill the first fractals of a buffer in L0A or L0B with 16 bits."""
    if supports(b.chip.arch, "Fill of L0"):
        fill_blocks(b, buffer, 0, 1, fractals, bits=bits)
    else:
        fill_from_l1(b, buffer, fractals, bits)


def _prefers_im2col(dst: Matrix, src: Matrix, flip: bool) -> bool:
    """One im2col load (Load3D) is faster than several plain ones, and leaves room in MTE1's short queue."""
    is_wide = ir.bounds(ir.minimum(src.rows, src.cols))[1] > FRACTAL_ROWS and src.height <= _MAX_IMAGE_SIDE
    bits, is_left = src.buffer.dtype.bits, dst.buffer.memory is Memory.L0A
    fills_squares = bits > 4 and ir.is_multiple(src.cols, src.buffer.square_side)
    is_able = (flip or is_left) if bits == 16 else is_left and not flip and fills_squares
    return is_wide and is_able and ir.is_multiple(src.row, FRACTAL_ROWS)


class _Run(NamedTuple):
    count: Any
    source_step: Any
    target_step: Any


def _load_fractals(b: Emitter, dst: Matrix, src: Matrix, flip: bool) -> None:
    width, size = src.buffer.fractal_cols, FRACTAL_ROWS * src.buffer.fractal_cols
    down, across = ir.simplify(ir.ceil_div(src.rows, FRACTAL_ROWS)), ir.simplify(ir.ceil_div(src.cols, width))
    # A band is the fractals that lie together in L0: a row of them in the source, or a column.
    by_rows = flip == (dst.buffer.memory is Memory.L0B)
    bands, length = (down, across) if by_rows else (across, down)
    pitch = length
    if dst.buffer.memory is Memory.L0A:
        # L0A pads K to whole squares, as a transposing load leaves it, however it was loaded.
        pitch = ir.simplify(ir.round_up(dst.cols, dst.buffer.square_side) // width)
    # Steps are in fractals: along a band and from one band to the next, in the source and in L0.
    along, between = (src.height // FRACTAL_ROWS, 1)[:: 1 if by_rows else -1]
    inner, outer = _Run(length, along, 1), _Run(bands, between, pitch)
    # Each call costs as much as many fractals, so take as few as the layout allows.
    if ir.same(between, along * length) and ir.same(pitch, length):
        inner, outer = _Run(ir.simplify(bands * length), along, 1), _Run(1, 0, 0)
    elif ir.bounds(bands)[1] > ir.bounds(length)[1]:
        inner, outer = outer, inner
    with (
        b.unordered(Pipe.MTE1),
        b.loop(outer.count, "band") as band,
        b.chunks(inner.count, MAX_REPEATS) as (first, count),
    ):
        params = struct(
            "LoadData2DParams",
            startIndex=0,
            repeatTimes=count,
            srcStride=inner.source_step,
            sid=0,
            dstGap=ir.simplify(inner.target_step - 1),
            ifTranspose=flip,
            addrMode=0,
        )
        start = src.offset + (band * outer.source_step + first * inner.source_step) * size
        source = _fractals(src.buffer, start, count, inner.source_step, ir.Mode.READ)
        start = dst.base + (band * outer.target_step + first * inner.target_step) * size
        target = _fractals(dst.buffer, start, count, inner.target_step, ir.Mode.WRITE)
        b.instr(Pipe.MTE1, "LoadData", target, source, params)


def _fractals(buffer: ir.Buffer, start: ir.Int, count: ir.Int, step: ir.Int, mode: ir.Mode) -> ir.Ref:
    size = FRACTAL_ROWS * buffer.fractal_cols
    return ir.Ref(buffer, ir.simplify(start), ir.simplify(((count - 1) * step + 1) * size), mode)


def _load_squares(b: Emitter, dst: Matrix, src: Matrix) -> None:
    """The chip transposes 8-bit data in squares of two fractals, and int4 in squares of four."""
    side = src.buffer.square_side
    size, fractals = FRACTAL_ROWS * side, side // FRACTAL_ROWS
    down, across = ir.simplify(ir.ceil_div(src.rows, side)), ir.simplify(ir.ceil_div(src.cols, side))
    to_b = dst.buffer.memory is Memory.L0B
    with b.loop(down if to_b else across, "band") as band:
        if to_b:
            source = src.part(band * side, side, 0, across * side)
            start, count = band * ir.ceil_div(src.cols, FRACTAL_ROWS), across
            strides = {"srcStride": src.height // side, "dstGap": fractals - 1, "dstFracGap": 0}
        else:
            source = src.part(0, down * side, band * side, side)
            start, count = band * fractals * down, down
            strides = {"srcStride": 1, "dstGap": 0, "dstFracGap": down - 1}
        params = struct("LoadData2dTransposeParams", startIndex=0, repeatTimes=count, **strides)
        target = ir.Ref(
            dst.buffer, ir.simplify(dst.base + start * size), count * fractals * size, ir.Mode.WRITE
        )
        b.instr(Pipe.MTE1, "LoadDataWithTranspose", target, source.ref(), params)


def _load_im2col(b: Emitter, dst: Matrix, src: Matrix, flip: bool) -> None:
    """Load3D sees the matrix as an image one pixel high. No other load can transpose 32-bit data."""
    width = src.buffer.fractal_cols
    cols = ir.simplify(ir.round_up(src.cols, width))
    column = Matrix(src.buffer, src.base, 0, src.col, src.height, cols)
    params = fields(
        f"LoadData3DParamsV2<{src.buffer.dtype.cpp}>",
        l1H=1,
        l1W=src.height,
        channelSize=cols,
        kExtension=cols,
        mExtension=ir.simplify(ir.round_up(src.rows, FRACTAL_ROWS)),
        mStartPt=src.row,
        enTranspose=flip and dst.buffer.memory is Memory.L0A,
    )
    with b.when(ir.both(src.rows > 0, src.cols > 0)):
        b.instr(Pipe.MTE1, "LoadData", dst.dense_ref(ir.Mode.WRITE), column.ref(), params)
