"""Matrix products on the cube."""

from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import BLOCK_BYTES, FRACTAL_ROWS, Memory, Pipe
from ascendtile.hardware.dtypes import BF16, BOOL, F16, F32, FLOAT8, I4, I8, I32
from ascendtile.ops import matmul as records
from ascendtile.ops.cube_checks import always_waits
from ascendtile.ops.record import In, InOut, MaybeCount, MaybeIn, MaybeScalar, Op, Out, Scalar
from ascendtile.passes.emitter import Emitter

from ..cube.copies import copy_to_l1, discard, load_bias
from ..cube.fractals import Matrix, matrix_of
from ..cube.operand_loads import fill_operand, load_operand
from ..instructions import fields
from .registry import lowers

_ACCUMULATORS = {F16: F32, BF16: F32, F32: F32, I8: I32, I4: I32}
_BITS_OF_ONE = {F16: 0x3C00, BF16: 0x3F80}
_SLICE_DEPTH = 128
_FEW_SLICES = 4
# With fewer fractals than this, one Mmad may still be writing when the next one reads.
_SELF_ORDERED_FRACTALS = 10


class _Start(NamedTuple):
    """What a product adds to."""

    is_fresh: Any
    """Whether it starts from the bias, or from zero if there is none, and not from what L0C holds."""
    bias: Matrix | None = None


def _check_operands(record: Op, a: ir.Region, b: ir.Region, c: ir.Region) -> None:
    record.check_memories(A=a, B=b, C=c)
    if a.dtype in FLOAT8 and b.dtype in FLOAT8 and c.dtype is F32:
        return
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


def _start(b: Emitter, init: Any, bias: ir.Region | None, left: Matrix, c: Matrix) -> _Start:
    """A bias that is still in L1 is loaded into the bias table, whenever the product needs it."""
    is_fresh = b.let("clear", ir.plain(ir.cast(init, BOOL)))
    if bias is None:
        return _Start(is_fresh)
    _check_bias(bias, left, c)
    row = matrix_of(b, bias)
    b.require(row.cols >= c.cols, Kind.SHAPE, f"the bias {bias.name} is shorter than a row of the product")
    if bias.memory is Memory.BT:
        message = f"a bias in {bias.name} must start at a multiple of {FRACTAL_ROWS}"
        b.require(ir.equal(row.col % FRACTAL_ROWS, 0), Kind.MISALIGNED, message)
        return _Start(is_fresh, row)
    table = b.scratch((1, _most(c.cols, c.buffer.shape[-1])), c.buffer.dtype, Memory.BT, "bias")
    held = matrix_of(b, table.whole()).part(0, 1, 0, c.cols)
    with b.when(is_fresh):
        load_bias(b, held, row)
    return _Start(is_fresh, held)


def _check_bias(bias: ir.Region, left: Matrix, c: Matrix) -> None:
    if bias.memory not in (Memory.L1, Memory.BT):
        cause = f"a bias comes from L1 or BT, but {bias.name} is in {bias.memory}"
        raise Error(Kind.TYPE, cause, remedy="copy it to L1 first")
    if any(extent != 1 for extent in bias.extents[:-1]):
        raise Error(Kind.SHAPE, f"a bias is one row, not {ir.show(bias)}")
    if left.buffer.dtype is I4:
        raise Error(Kind.UNSUPPORTED, "the cube adds no bias to a product of int4", remedy="add it in UB")
    if bias.memory is Memory.BT and bias.dtype is not c.buffer.dtype:
        raise Error(Kind.TYPE, f"a bias in BT must be {c.buffer.dtype}, as the product is, not {bias.dtype}")


def _most(size: ir.Int, limit: int) -> int:
    return max(int(min(ir.bounds(size)[1], limit)), 1)


def _mmad(b: Emitter, c: Matrix, left: Matrix, right: Matrix, start: _Start, unit_flag: Any = None) -> None:
    pads_rows = left.buffer.dtype is F32 and not b.chip.arch.has_nz_l0a
    options: dict[str, Any] = {"kDirectionAlign": True} if pads_rows else {}
    if unit_flag is not None:
        options["unitFlag"] = unit_flag
    # With one row the chip would read A as a flat vector.
    rows = c.height if c.rows == 1 or not isinstance(c.rows, int) else c.rows
    fractals = c.height // FRACTAL_ROWS * ir.ceil_div(c.cols, FRACTAL_ROWS)
    target = c.part(0, c.height, 0, c.cols).ref(ir.Mode.UPDATE)
    order = {
        "in_order": ir.proves(fractals >= _SELF_ORDERED_FRACTALS),
        "has_unit_flags": always_waits(unit_flag),
    }

    def issue(*bias: ir.Ref, **source: Any) -> None:
        params = fields("MmadParams", m=rows, n=c.cols, k=left.cols, **source, **options)
        b.instr(Pipe.M, "Mmad", target, left.dense_ref(), right.dense_ref(), *bias, params, **order)

    if start.bias is None:
        issue(cmatrixInitVal=ir.simplify(start.is_fresh))
        return
    with b.when(start.is_fresh):
        issue(start.bias.ref(), cmatrixInitVal=False, cmatrixSource=True)
    with b.unless(start.is_fresh):
        issue(cmatrixInitVal=False)


def _require_pairs(b: Emitter, left: Matrix, depth: ir.Int) -> None:
    if left.buffer.dtype is I4:
        b.require(ir.equal(depth % 2, 0), Kind.SHAPE, "a product of int4 needs an even K")


@lowers(records.mma)
def mma(
    b: Emitter,
    A: In,
    B: In,
    C: InOut,
    init: MaybeScalar,
    n_actual: MaybeCount,
    unit_flag: MaybeCount,
    k_actual: MaybeCount,
    bias: MaybeIn,
) -> None:
    """`fit_operands` has cut the tiles to `n_actual` and `k_actual`."""
    _check_operands(records.mma, A, B, C)
    left, right, c = matrix_of(b, A), matrix_of(b, B), _accumulator(b, C)
    _check_shapes((left.rows, left.cols), (right.rows, right.cols), c)
    if ir.proves(ir.round_up(right.cols, FRACTAL_ROWS) > ir.round_up(c.cols, FRACTAL_ROWS)):
        cause = f"{B.name} has {ir.show(right.cols)} columns, but {C.name} has {ir.show(c.cols)}"
        raise Error(Kind.SHAPE, cause)
    _require_pairs(b, left, left.cols)
    start = _start(b, init, bias, left, c)
    if k_actual is not None:
        message = "the chip skips a product whose k_actual is 0, so it cannot start an accumulator"
        b.require(ir.either(k_actual > 0, ir.negation(start.is_fresh)), Kind.SHAPE, message)
    _mmad(b, c, left, right, start, unit_flag)


@lowers(records.gemm_v0)
def gemm_v0(
    b: Emitter,
    A: In,
    B: In,
    C: InOut,
    transpose_A: bool,
    transpose_B: bool,
    init: MaybeScalar,
    kL0Size: int | None,
    n_actual: MaybeCount,
    bias: MaybeIn,
) -> None:
    _check_operands(records.gemm_v0, A, B, C)
    left, right, c = matrix_of(b, A), matrix_of(b, B), _accumulator(b, C)
    left_shape = (left.cols, left.rows) if transpose_A else (left.rows, left.cols)
    _check_shapes(left_shape, (right.cols, right.rows) if transpose_B else (right.rows, right.cols), c)
    _require_pairs(b, left, left_shape[1])
    if not b.auto_sync:
        b.add(ir.Fence(Pipe.MTE2, Pipe.MTE1), ir.Fence(Pipe.M, Pipe.MTE1), ir.Fence(Pipe.FIX, Pipe.M))
    start = _start(b, init, bias, left, c)
    _sliced_product(b, c, left, right, (bool(transpose_A), bool(transpose_B)), start, kL0Size)
    if not b.auto_sync:
        b.add(ir.Fence(Pipe.MTE1, Pipe.MTE2), ir.Fence(Pipe.M, Pipe.FIX))


def _slices(b: Emitter, left: ir.Buffer, length: int, depth: int, asked: int | None) -> tuple[int, int]:
    """The depth of a slice and its stages in L0, for operands whose other sides are at most `length`."""
    side = left.square_side
    room = left.dtype.count_in(b.chip.capacity(Memory.L0A)) // ir.round_up(length, side)
    step = min(ir.round_up(asked or max(_SLICE_DEPTH, 4 * side), side), ir.round_up(depth, side))
    # Double buffering: a slice takes half of each L0, so that the next slice can load meanwhile.
    half = max(room // 2 // side * side, side)
    if asked and step > half and (depth > step or step > room):
        outcome = (
            f"so slices of {half} are used" if step > room else "so none loads while another is multiplied"
        )
        b.warn_slow(
            f"L0 has no room for two slices of {step}, {outcome}", f"leave out kL0Size, or give {half}"
        )
    if asked is None or step > room:
        step = min(step, half)
    return step, 2 if depth > step and 2 * step <= room else 1


def _sliced_product(
    b: Emitter,
    c: Matrix,
    left: Matrix,
    right: Matrix,
    flipped: tuple[bool, bool],
    start: _Start,
    slice_depth: int | None,
) -> None:
    dtype, depth = left.buffer.dtype, left.rows if flipped[0] else left.cols
    width, most = _most(c.cols, c.buffer.shape[-1]), _most(depth, left.buffer.shape[-2 if flipped[0] else -1])
    step, stages = _slices(b, left.buffer, max(c.height, width), most, slice_depth)
    l0a = b.scratch((stages, c.height, step), dtype, Memory.L0A, "l0a")
    l0b = b.scratch((stages, step, width), right.buffer.dtype, Memory.L0B, "l0b")
    # With a fixed count of slices, the next product's loads overlap this one's last slice.
    slices = ir.ceil_div(most if ir.ceil_div(most, step) <= _FEW_SLICES else depth, step)
    with b.loop(slices, "slice") as index, b.when(index * step < depth):
        first = index * step
        length = b.let("depth", ir.minimum(depth - first, step))
        a = matrix_of(b, ir.Region(l0a, (index % stages, 0, 0), (1, c.rows, length)))
        w = matrix_of(b, ir.Region(l0b, (index % stages, 0, 0), (1, length, c.cols)))
        load_operand(b, a, left.part(first, 0, 0, 0) if flipped[0] else left.part(0, 0, first, 0), flipped[0])
        load_operand(
            b, w, right.part(0, 0, first, 0) if flipped[1] else right.part(first, 0, 0, 0), flipped[1]
        )
        _mmad(b, c, a, w, start._replace(is_fresh=ir.both(start.is_fresh, ir.equal(index, 0))))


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
        fill_operand(b, operand.buffer, operand.buffer.bytes // (FRACTAL_ROWS * BLOCK_BYTES))
    _mmad(b, c, operands[0], operands[1], _Start(True))


@lowers(records.fill_accumulator)
def fill_accumulator(b: Emitter, C: Out, row: In) -> None:
    """It is the product of a column of ones and the row."""
    c = _accumulator(b, C)
    ones, loaded = (
        matrix_of(b, b.scratch(shape, row.dtype, memory, name).whole())
        for name, shape, memory in (("ones", (c.height, 1), Memory.L0A), ("row", (1, c.cols), Memory.L0B))
    )
    fill_operand(b, ones.buffer, c.height // FRACTAL_ROWS, _BITS_OF_ONE[row.dtype])
    load_operand(b, loaded, matrix_of(b, row), transpose=False)
    _mmad(b, c, ones, loaded, _Start(True))


@lowers(records.narrow_accumulator)
def narrow_accumulator(b: Emitter, dst: Out, C: In) -> None:
    copy_to_l1(b, matrix_of(b, dst), matrix_of(b, C))


@lowers(records.release_accumulator)
def release_accumulator(b: Emitter, C: In, unit_flag: Scalar) -> None:
    discard(b, matrix_of(b, C), unit_flag)
