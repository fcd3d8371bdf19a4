"""Matrices in the cube's memories.

L1 and L0C hold columns of fractals (zN). L0A holds rows of fractals (zZ), and L0B rows of transposed
fractals (nZ); both are dense for whatever matrix was last loaded. On the 950, L0A holds columns of fractals
as tall as its buffer. Biases lie row by row, in L1 and in BT.
"""

from dataclasses import dataclass
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import BLOCK_BYTES, FRACTAL_ROWS, Memory, Pipe
from ascendtile.hardware.dtypes import I16
from ascendtile.passes.emitter import Emitter

from ..instructions import struct


@dataclass(frozen=True, slots=True)
class Matrix:
    """A window on the last two axes of a fractal buffer."""

    buffer: ir.Buffer
    base: Any
    """The offset at which the whole matrix begins."""
    row: Any
    col: Any
    rows: Any
    cols: Any

    @property
    def height(self) -> int:
        """The stored rows of the whole matrix."""
        return int(self.buffer.stored_shape[-2])

    @property
    def block_steps(self) -> tuple[int, int]:
        """The blocks from one row to the next, and from one column of fractals to the next."""
        if self.buffer.holds_biases:
            return int(self.buffer.stored_shape[-1]) // self.buffer.fractal_cols, 1
        return 1, self.height

    @property
    def stored_size(self) -> int:
        return int(ir.product(self.buffer.stored_shape[-2:]))

    @property
    def fractals_per_step(self) -> Any:
        """In L0B, or in an L0A that holds columns, the fractals that have the same part of K."""
        length = self.cols if self.buffer.memory is Memory.L0B else (1, *self.buffer.shape)[-2]
        return ir.simplify(ir.ceil_div(length, FRACTAL_ROWS))

    def part(self, row: ir.Int, rows: ir.Int, col: ir.Int, cols: ir.Int) -> "Matrix":
        return Matrix(
            self.buffer, self.base, ir.simplify(self.row + row), ir.simplify(self.col + col), rows, cols
        )

    @property
    def offset(self) -> Any:
        """The position of a zN window's first element. The window's first column must begin a fractal."""
        down, across = self.block_steps
        return ir.simplify(self.base + self.col * across + self.row * down * self.buffer.fractal_cols)

    def ref(self, mode: ir.Mode = ir.Mode.READ) -> ir.Ref:
        width, (down, across) = self.buffer.fractal_cols, self.block_steps
        size = ((ir.ceil_div(self.cols, width) - 1) * across + (self.rows - 1) * down + 1) * width
        return ir.Ref(self.buffer, self.offset, ir.simplify(size), mode)

    def dense_ref(self, mode: ir.Mode = ir.Mode.READ) -> ir.Ref:
        """All that a matrix in L0A or L0B may take."""
        return ir.Ref(self.buffer, self.base, self.stored_size, mode)


def matrix_of(b: Emitter, region: ir.Region) -> Matrix:
    *stages, rows, cols = (1, *region.extents) if len(region.extents) == 1 else region.extents
    if any(extent != 1 for extent in stages):
        cause = f"{ir.show(region)} is more than one matrix"
        raise Error(Kind.SHAPE, cause, remedy="index every axis but the last two")
    found = _matrix_at(region, rows, cols)
    if region.memory in (Memory.L0A, Memory.L0B):
        if (found.row, found.col) != (0, 0):
            cause = f"{ir.show(region)} starts inside a matrix, but {region.memory} holds only whole ones"
            raise Error(Kind.UNSUPPORTED, cause, remedy="give the buffer a first axis, and index that")
    elif not ir.is_multiple(found.col, width := region.buffer.fractal_cols):
        message = f"a window on {region.name} must start at a column that is a multiple of {width}"
        b.require(ir.equal(found.col % width, 0), Kind.MISALIGNED, message)
    return found


def _matrix_at(region: ir.Region, rows: ir.Int, cols: ir.Int) -> Matrix:
    *stages, row, col = (0, *region.starts) if len(region.starts) == 1 else region.starts
    stored = region.buffer.stored_shape
    base = sum(index * ir.product(stored[axis + 1 :]) for axis, index in enumerate(stages))
    return Matrix(region.buffer, ir.simplify(base), ir.simplify(row), ir.simplify(col), rows, cols)


def origin(region: ir.Region) -> Any:
    return _matrix_at(region, 1, 1).offset


def fill_blocks(
    b: Emitter,
    buffer: ir.Buffer,
    offset: ir.Int,
    repeats: ir.Int,
    blocks: ir.Int,
    gap: ir.Int = 0,
    bits: int = 0,
) -> None:
    """Fill runs of L1's 32-byte blocks, or of L0's fractals, with 16 bits."""
    in_l1 = buffer.memory is Memory.L1
    unit = BLOCK_BYTES * (1 if in_l1 else FRACTAL_ROWS) // I16.bytes
    start = ir.simplify(buffer.dtype.bytes_of(offset) // I16.bytes)
    target = ir.Ref(
        buffer.viewed_as(I16), start, ir.simplify((repeats * (blocks + gap) - gap) * unit), ir.Mode.WRITE
    )
    params = struct(
        "InitConstValueParams<int16_t>", repeatTimes=repeats, blockNum=blocks, dstGap=gap, initValue=bits
    )
    b.instr(Pipe.MTE2 if in_l1 else Pipe.MTE1, "InitConstValue", target, params)
