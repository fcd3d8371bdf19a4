"""Matrix products on the cube."""

from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import BLOCK_BYTES, FRACTAL_ROWS, Memory, Pipe
from ascendtile.hardware.dtypes import BF16, BOOL, F16, F32, I8, I32
from ascendtile.ops import matmul as records
from ascendtile.ops.record import In, InOut, Op, Out, Scalar
from ascendtile.passes.emitter import Emitter

from ..cube.fractals import Matrix, matrix_of, zero
from ..cube.operand_loads import load_operand
from ..instructions import fields
from .registry import lowers

_ACCUMULATORS = {F16: F32, BF16: F32, F32: F32, I8: I32}
_SLICE_DEPTH = 128
# With fewer fractals than this, one Mmad may still be writing when the next one reads.
_SELF_ORDERED_FRACTALS = 10


def _check_operands(record: Op, a: ir.Region, b: ir.Region, c: ir.Region) -> None:
    for (role, memory), region in zip(record.operand_memories.items(), (a, b, c), strict=True):
        if region.memory is not memory:
            cause = f"T.{record.name} takes {role} in {memory}, but {region.name} is in {region.memory}"
            raise Error(Kind.TYPE, cause)
    if a.dtype is not b.dtype or _ACCUMULATORS.get(a.dtype) is not c.dtype:
        known = ", ".join(f"{operand} into {result}" for operand, result in _ACCUMULATORS.items())
        cause = f"the cube cannot multiply {a.dtype} by {b.dtype} into {c.dtype}"
        raise Error(Kind.TYPE, cause, remedy=f"it multiplies {known}")


def _check_shapes(a: tuple[ir.Int, ir.Int], b: tuple[ir.Int, ir.Int], c: Matrix) -> None:
    if ir.proves(ir.differs(a[1], b[0])) or ir.proves(a[0] < c.rows) or ir.proves(b[1] < c.cols):
        cause = f"cannot multiply {ir.show(a)} by {ir.show(b)} into {ir.show((c.rows, c.cols))}"
        raise Error(Kind.SHAPE, cause)


def _accumulator(b: Emitter, region: ir.Region) -> Matrix:
    c = matrix_of(b, region)
    # Mmad spaces its columns of fractals by the rows that it computes.
    if c.row != 0 or not ir.proves(ir.equal(ir.round_up(c.rows, FRACTAL_ROWS), c.height)):
        cause = f"{ir.show(region)} is only some rows of {region.name}, but a product fills whole columns"
        raise Error(Kind.UNSUPPORTED, cause, remedy="allocate an accumulator of this height")
    return c


def _mmad(b: Emitter, c: Matrix, left: Matrix, right: Matrix, depth: ir.Int, clear: ir.Cond) -> None:
    options: dict[str, Any] = {"kDirectionAlign": True} if left.buffer.dtype is F32 else {}
    # With one row the chip would read A as a flat vector.
    rows = c.height if c.rows == 1 or not isinstance(c.rows, int) else c.rows
    params = fields("MmadParams", m=rows, n=c.cols, k=depth, cmatrixInitVal=ir.simplify(clear), **options)
    fractals = c.height // FRACTAL_ROWS * ir.ceil_div(c.cols, FRACTAL_ROWS)
    target = c.part(0, c.height, 0, c.cols).ref(ir.Mode.UPDATE)
    in_order = ir.proves(fractals >= _SELF_ORDERED_FRACTALS)
    b.instr(Pipe.M, "Mmad", target, left.dense_ref(), right.dense_ref(), params, in_order=in_order)


@lowers(records.mma)
def mma(b: Emitter, A: In, B: In, C: InOut, init: Scalar) -> None:
    _check_operands(records.mma, A, B, C)
    left, right, c = matrix_of(b, A), matrix_of(b, B), _accumulator(b, C)
    _check_shapes((left.rows, left.cols), (right.rows, right.cols), c)
    if ir.proves(ir.round_up(right.cols, FRACTAL_ROWS) > ir.round_up(c.cols, FRACTAL_ROWS)):
        cause = f"{B.name} has {ir.show(right.cols)} columns, but {C.name} has {ir.show(c.cols)}"
        raise Error(Kind.SHAPE, cause)
    _mmad(b, c, left, right, left.cols, ir.plain(ir.cast(init, BOOL)))


@lowers(records.gemm_v0)
def gemm_v0(b: Emitter, A: In, B: In, C: InOut, transpose_A: bool, transpose_B: bool, init: Scalar) -> None:
    _check_operands(records.gemm_v0, A, B, C)
    left, right, c = matrix_of(b, A), matrix_of(b, B), _accumulator(b, C)
    left_shape = (left.cols, left.rows) if transpose_A else (left.rows, left.cols)
    _check_shapes(left_shape, (right.cols, right.rows) if transpose_B else (right.rows, right.cols), c)
    clear = b.let("clear", ir.plain(ir.cast(init, BOOL)))
    if not b.auto_sync:
        b.add(ir.Fence(Pipe.MTE2, Pipe.MTE1), ir.Fence(Pipe.M, Pipe.MTE1), ir.Fence(Pipe.FIX, Pipe.M))
    _sliced_product(b, c, left, right, left_shape[1], (bool(transpose_A), bool(transpose_B)), clear)
    if not b.auto_sync:
        b.add(ir.Fence(Pipe.MTE1, Pipe.MTE2), ir.Fence(Pipe.M, Pipe.FIX))


def _sliced_product(
    b: Emitter,
    c: Matrix,
    left: Matrix,
    right: Matrix,
    depth: ir.Int,
    flipped: tuple[bool, bool],
    clear: ir.Cond,
) -> None:
    dtype, side = left.buffer.dtype, left.buffer.square_side
    width = int(min(ir.bounds(c.cols)[1], c.buffer.shape[-1]))
    most = int(min(ir.bounds(depth)[1], left.buffer.shape[-2 if flipped[0] else -1]))
    # Double buffering: a slice takes half of each L0, so that the next slice can load meanwhile.
    fits = b.chip.capacity(Memory.L0A) // 2 // (ir.round_up(max(c.height, width), side) * dtype.bytes)
    step = min(_SLICE_DEPTH, max(fits // side * side, side), ir.round_up(most, side))
    stages = 2 if most > step and fits >= side else 1
    l0a = b.scratch((stages, c.height, step), dtype, Memory.L0A, "l0a")
    l0b = b.scratch((stages, step, width), dtype, Memory.L0B, "l0b")
    with b.loop(ir.ceil_div(depth, step), "slice") as index:
        first = index * step
        length = b.let("depth", ir.minimum(depth - first, step))
        a = matrix_of(b, ir.Region(l0a, (index % stages, 0, 0), (1, c.rows, length)))
        w = matrix_of(b, ir.Region(l0b, (index % stages, 0, 0), (1, length, c.cols)))
        load_operand(b, a, left.part(first, 0, 0, 0) if flipped[0] else left.part(0, 0, first, 0), flipped[0])
        load_operand(
            b, w, right.part(0, 0, first, 0) if flipped[1] else right.part(first, 0, 0, 0), flipped[1]
        )
        _mmad(b, c, a, w, length, ir.both(clear, ir.equal(index, 0)))


@lowers(records.clear_accumulator)
def clear_accumulator(b: Emitter, C: Out) -> None:
    c = _accumulator(b, C)
    dtype = I8 if C.dtype is I32 else F16
    depth = BLOCK_BYTES // dtype.bytes
    operands = [
        matrix_of(b, b.scratch(shape, dtype, memory, "zeros").whole())
        for shape, memory in (((c.height, depth), Memory.L0A), ((depth, C.buffer.shape[-1]), Memory.L0B))
    ]
    for operand in operands:
        zero(b, operand.buffer, 0, 1, operand.buffer.bytes // (FRACTAL_ROWS * BLOCK_BYTES))
    _mmad(b, c, operands[0], operands[1], depth, True)
