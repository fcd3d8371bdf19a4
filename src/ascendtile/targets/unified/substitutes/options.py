"""Substitutes for the options that Huawei's pages deny a chip, in calls that it has."""

from dataclasses import replace

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import BLOCK_BYTES, FRACTAL_ROWS, Pipe
from ascendtile.hardware.dtypes import F32, U8
from ascendtile.hardware.units import BLOCKS_PER_REPEAT, REPEAT_BYTES
from ascendtile.ops.permutations import PATTERNS
from ascendtile.passes.emitter import Emitter

from ...basic.instructions import MAX_REPEATS, constant, fields, struct
from ...basic.vector.rearranging.routes import copy_strided
from ...basic.vector.repeats import move
from ...basic.vector.views import View, line
from .moves import as_unsigned
from .operands import advanced, most, params_of, row_at

_MOST_GATHERED_HALVES = 2**16
_WORDS_IN_A_BLOCK = F32.count_in(BLOCK_BYTES)


def _refusal(b: Emitter, what: str) -> Error:
    cause = f"this needs {what}, which {b.chip.name} does not have"
    return Error(Kind.UNSUPPORTED, cause, b.span, remedy="use the Ascend 950 or the Atlas A2/A3")


def reduce_in_order(orders: tuple[str, ...], b: Emitter, instr: ir.Instr) -> bool:
    """WholeReduceMax or WholeReduceMin, on a chip that gives its results only in these orders."""
    dst, src, mask, repeats, pitch, *strides, order = instr.args
    if (name := order.name.rpartition(":")[2]) in orders:
        return False
    if name != "ORDER_ONLY_VALUE":
        raise _refusal(b, f"{instr.name} with {name}")
    pairs = line(b, 2 * most(repeats, MAX_REPEATS), dst.buffer.dtype, "pairs").reshaped(repeats, 2)
    with_index = constant("ReduceOrder::ORDER_VALUE_INDEX")
    b.instr(Pipe.V, instr.name, pairs.ref(ir.Mode.WRITE), src, mask, repeats, 1, *strides, with_index)
    copy_strided(b, View(dst.buffer, dst.offset, repeats, 1, pitch), pairs.part(cols=1))
    return True


def gather_nearby(b: Emitter, instr: ir.Instr) -> bool:
    """On the 310B, an offset counts at most so many 16-bit elements."""
    src = instr.args[1]
    reach = min(ir.bounds(src.size)[1], src.buffer.size)
    if src.buffer.dtype.bits == 16 and reach > _MOST_GATHERED_HALVES:
        raise _refusal(b, f"Gather from over {_MOST_GATHERED_HALVES:,} elements of 16 bits")
    return as_unsigned(b, instr)


def gather_one_run(b: Emitter, instr: ir.Instr) -> bool:
    """On the 310P, GatherMask's count covers all its repeats, and no pattern keeps every element."""
    (dst, src, pattern, is_counted, count, _, kept), params = instr.args, params_of(instr)
    if not is_counted:
        return False
    if params["repeatTimes"] != 1:
        raise _refusal(b, "GatherMask with a count for each repeat")
    if pattern == ir.const(PATTERNS["P1111"][0], U8):
        move(b, row_at(dst, count), row_at(src, count))
        return True
    if isinstance(pattern, ir.Ref) and not ir.proves(count * src.buffer.dtype.bytes <= REPEAT_BYTES):
        raise _refusal(b, "GatherMask with a count of more than one repeat, and a pattern in a tile")
    params["src0RepeatStride"] = ir.simplify(BLOCKS_PER_REPEAT * params["src0BlockStride"])
    b.add(replace(instr, args=(dst, src, pattern, True, count, struct("GatherMaskParams", **params), kept)))
    return True


def multiply_unaligned(b: Emitter, instr: ir.Instr) -> bool:
    """L0A pads K to pairs of fractals of float32, but the 310B's Mmad cannot be told so.

    If K has an odd number of them, each fractal is multiplied by itself.
    """
    if not (params := params_of(instr)).pop("kDirectionAlign", False):
        return False
    total, left, right, *bias, _ = instr.args
    down, across = (ir.ceil_div(params[side], FRACTAL_ROWS) for side in "mn")
    deep = b.let("deep", ir.ceil_div(params["k"], _WORDS_IN_A_BLOCK))
    is_whole = ir.either(ir.equal(deep % 2, 0), down <= 1)
    with b.when(is_whole):
        b.add(replace(instr, args=(*instr.args[:-1], fields("MmadParams", **params))))
    square, fractal = FRACTAL_ROWS * FRACTAL_ROWS, FRACTAL_ROWS * _WORDS_IN_A_BLOCK
    with b.unless(is_whole), b.loop(across, "panel") as col, b.loop(down, "row") as row, b.loop(deep) as at:
        tiles = (
            advanced(total, (col * down + row) * square, square),
            advanced(left, (row * (deep + 1) + at) * fractal, fractal),
            advanced(right, (at * across + col) * fractal, fractal),
        )
        depth = ir.minimum(params["k"] - at * _WORDS_IN_A_BLOCK, _WORDS_IN_A_BLOCK)
        sizes = {
            "m": FRACTAL_ROWS,
            "n": ir.minimum(params["n"] - col * FRACTAL_ROWS, FRACTAL_ROWS),
            "k": depth,
        }
        with b.when(ir.equal(at, 0)):
            starts = (advanced(it, col * FRACTAL_ROWS, FRACTAL_ROWS) for it in bias)
            b.instr(Pipe.M, "Mmad", *tiles, *starts, fields("MmadParams", **params | sizes))
        with b.unless(ir.equal(at, 0)):
            b.instr(Pipe.M, "Mmad", *tiles, fields("MmadParams", **sizes, cmatrixInitVal=False))
    return True
