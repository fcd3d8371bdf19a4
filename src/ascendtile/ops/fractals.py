"""Matrices in the cube's memories, and the loads from L1 into L0.

L1 and L0C hold columns of fractals (zN). L0A holds rows of fractals (zZ), and L0B rows of transposed
fractals (nZ); both are dense for whatever matrix was last loaded.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import BLOCK_BYTES, FRACTAL_ROWS, Memory, Pipe
from ascendtile.hardware.dtypes import I16
from ascendtile.ir import (
    Buffer,
    Int,
    Mode,
    Ref,
    Region,
    ceil_div,
    equal,
    is_multiple,
    minimum,
    product,
    proves,
    round_up,
    same,
    show,
    simplify,
)

from .emitter import Emitter, fields, struct

_MAX_REPEATS = 255
_MAX_IMAGE_SIDE = 32767


def fractal_cols(buffer: Buffer) -> int:
    return FRACTAL_ROWS if buffer.memory is Memory.L0C else BLOCK_BYTES // buffer.dtype.bytes


def square_side(buffer: Buffer) -> int:
    """The side of the smallest square that is whole fractals either way round."""
    return max(FRACTAL_ROWS, fractal_cols(buffer))


@dataclass(frozen=True, slots=True)
class Matrix:
    """A window on the last two axes of a fractal buffer."""

    buffer: Buffer
    base: Any
    """Where the whole matrix begins."""
    row: Any
    col: Any
    rows: Any
    cols: Any

    @property
    def height(self) -> int:
        """The stored rows of the whole matrix."""
        return int(self.buffer.stored_shape[-2])

    @property
    def stored_size(self) -> int:
        return int(product(self.buffer.stored_shape[-2:]))

    def part(self, row: Int, rows: Int, col: Int, cols: Int) -> "Matrix":
        return Matrix(self.buffer, self.base, simplify(self.row + row), simplify(self.col + col), rows, cols)

    @property
    def offset(self) -> Any:
        """Of a zN window, whose first column begins a fractal."""
        return simplify(self.base + self.col * self.height + self.row * fractal_cols(self.buffer))

    def ref(self, mode: Mode = Mode.READ) -> Ref:
        width = fractal_cols(self.buffer)
        size = (ceil_div(self.cols, width) - 1) * width * self.height + self.rows * width
        return Ref(self.buffer, self.offset, simplify(size), mode)

    def dense_ref(self, mode: Mode = Mode.READ) -> Ref:
        """All that a matrix in L0A or L0B may take."""
        return Ref(self.buffer, self.base, self.stored_size, mode)


def matrix_of(b: Emitter, region: Region) -> Matrix:
    *stages, rows, cols = (1, *region.extents) if len(region.extents) == 1 else region.extents
    if any(extent != 1 for extent in stages):
        cause = f"{show(region)} is more than one matrix"
        raise Error(Kind.SHAPE, cause, remedy="index every axis but the last two")
    found = _matrix_at(region, rows, cols)
    if region.memory in (Memory.L0A, Memory.L0B):
        if (found.row, found.col) != (0, 0):
            cause = f"{show(region)} starts inside a matrix, but {region.memory} holds only whole ones"
            raise Error(Kind.UNSUPPORTED, cause, remedy="give the buffer a first axis, and index that")
    elif not is_multiple(found.col, width := fractal_cols(region.buffer)):
        message = f"a window on {region.name} must start at a column that is a multiple of {width}"
        b.require(equal(found.col % width, 0), Kind.MISALIGNED, message)
    return found


def _matrix_at(region: Region, rows: Int, cols: Int) -> Matrix:
    *stages, row, col = (0, *region.starts) if len(region.starts) == 1 else region.starts
    stored = region.buffer.stored_shape
    base = sum(index * product(stored[axis + 1 :]) for axis, index in enumerate(stages))
    return Matrix(region.buffer, simplify(base), simplify(row), simplify(col), rows, cols)


def origin(region: Region) -> Any:
    return _matrix_at(region, 1, 1).offset


def load_operand(b: Emitter, dst: Matrix, src: Matrix, transpose: bool) -> None:
    """Load all of `dst` from the matrix at `src`'s origin, or from its transpose."""
    rows, cols = (dst.cols, dst.rows) if transpose else (dst.rows, dst.cols)
    src = src.part(0, rows, 0, cols)
    # L0B's fractals are transposed, so there it is the transposed source that loads as it is.
    is_flipped = transpose != (dst.buffer.memory is Memory.L0B)
    if _prefers_image(dst, src, is_flipped):
        _load_image(b, dst, src, is_flipped)
    elif not is_flipped:
        _load_fractals(b, dst, src, flip=False)
    elif src.buffer.dtype.bits == 16:
        _load_fractals(b, dst, src, flip=True)
    elif src.buffer.dtype.bits == 8:
        _load_squares(b, dst, src)
    else:
        _load_image(b, dst, src, flip=True)


def _prefers_image(dst: Matrix, src: Matrix, flip: bool) -> bool:
    """One convolution load is faster than several plain ones, and leaves room in MTE1's short queue."""
    is_wide = proves(minimum(src.rows, src.cols) > 2 * FRACTAL_ROWS) and src.height <= _MAX_IMAGE_SIDE
    is_able = src.buffer.dtype.bits == 16 and (flip or dst.buffer.memory is Memory.L0A)
    return is_wide and is_able and is_multiple(src.row, FRACTAL_ROWS)


def depth_unit(buffer: Buffer) -> int:
    """To what L0A pads K. A float's is 16, as a transposing load leaves it, however it was loaded."""
    return square_side(buffer)


class _Run(NamedTuple):
    count: Any
    source_step: Any
    target_step: Any


def _load_fractals(b: Emitter, dst: Matrix, src: Matrix, flip: bool) -> None:
    width, size = fractal_cols(src.buffer), FRACTAL_ROWS * fractal_cols(src.buffer)
    down, across = simplify(ceil_div(src.rows, FRACTAL_ROWS)), simplify(ceil_div(src.cols, width))
    # A band is the fractals that lie together in L0: a row of them in the source, or a column.
    by_rows = flip == (dst.buffer.memory is Memory.L0B)
    bands, length = (down, across) if by_rows else (across, down)
    pitch = length
    if dst.buffer.memory is Memory.L0A:
        pitch = simplify(round_up(dst.cols, depth_unit(dst.buffer)) // width)
    # Steps are in fractals: along a band and from one band to the next, in the source and in L0.
    along, between = (src.height // FRACTAL_ROWS, 1)[:: 1 if by_rows else -1]
    inner, outer = _Run(length, along, 1), _Run(bands, between, pitch)
    # Each call costs as much as many fractals, so take as few as the layout allows.
    if same(between, along * length) and same(pitch, length):
        inner, outer = _Run(simplify(bands * length), along, 1), _Run(1, 0, 0)
    elif proves(bands > length):
        inner, outer = outer, inner
    with b.loop(outer.count, "band") as band, b.chunks(inner.count, _MAX_REPEATS) as (first, count):
        params = struct(
            "LoadData2DParams",
            startIndex=0,
            repeatTimes=count,
            srcStride=inner.source_step,
            sid=0,
            dstGap=simplify(inner.target_step - 1),
            ifTranspose=flip,
            addrMode=0,
        )
        start = src.offset + (band * outer.source_step + first * inner.source_step) * size
        source = Ref(
            src.buffer, simplify(start), simplify(((count - 1) * inner.source_step + 1) * size), Mode.READ
        )
        start = dst.base + (band * outer.target_step + first * inner.target_step) * size
        target = Ref(
            dst.buffer, simplify(start), simplify(((count - 1) * inner.target_step + 1) * size), Mode.WRITE
        )
        b.instr(Pipe.MTE1, "LoadData", target, source, params)


def _load_squares(b: Emitter, dst: Matrix, src: Matrix) -> None:
    """8-bit data turns in squares of two fractals."""
    side = square_side(src.buffer)
    size = FRACTAL_ROWS * side
    down, across = simplify(ceil_div(src.rows, side)), simplify(ceil_div(src.cols, side))
    to_b = dst.buffer.memory is Memory.L0B
    with b.loop(down if to_b else across, "band") as band:
        if to_b:
            source = src.part(band * side, side, 0, across * side)
            start, count = band * ceil_div(src.cols, FRACTAL_ROWS), across
            strides = {"srcStride": src.height // side, "dstGap": 1, "dstFracGap": 0}
        else:
            source = src.part(0, down * side, band * side, side)
            start, count = band * 2 * down, down
            strides = {"srcStride": 1, "dstGap": 0, "dstFracGap": down - 1}
        params = struct("LoadData2dTransposeParams", startIndex=0, repeatTimes=count, **strides)
        target = Ref(dst.buffer, simplify(dst.base + start * size), count * 2 * size, Mode.WRITE)
        b.instr(Pipe.MTE1, "LoadDataWithTranspose", target, source.ref(), params)


def _load_image(b: Emitter, dst: Matrix, src: Matrix, flip: bool) -> None:
    """The convolution's load sees the matrix as an image one pixel high. Only it can turn 32-bit data."""
    width = fractal_cols(src.buffer)
    cols = simplify(round_up(src.cols, width))
    column = Matrix(src.buffer, src.base, 0, src.col, src.height, cols)
    params = fields(
        f"LoadData3DParamsV2<{src.buffer.dtype.cpp}>",
        l1H=1,
        l1W=src.height,
        channelSize=cols,
        kExtension=cols,
        mExtension=simplify(round_up(src.rows, FRACTAL_ROWS)),
        mStartPt=src.row,
        enTranspose=flip and dst.buffer.memory is Memory.L0A,
    )
    b.instr(Pipe.MTE1, "LoadData", dst.dense_ref(Mode.WRITE), column.ref(), params)


def zero(b: Emitter, buffer: Buffer, offset: Int, repeats: Int, blocks: Int, gap: Int = 0) -> None:
    """Zero runs of L1's 32-byte blocks, or of L0's fractals."""
    in_l1 = buffer.memory is Memory.L1
    unit = BLOCK_BYTES * (1 if in_l1 else FRACTAL_ROWS) // I16.bytes
    start = simplify(offset * buffer.dtype.bytes // I16.bytes)
    target = Ref(buffer.viewed_as(I16), start, simplify((repeats * (blocks + gap) - gap) * unit), Mode.WRITE)
    params = struct(
        "InitConstValueParams<int16_t>", repeatTimes=repeats, blockNum=blocks, dstGap=gap, initValue=0
    )
    b.instr(Pipe.MTE2 if in_l1 else Pipe.MTE1, "InitConstValue", target, params)
