"""Ops that take an Ascend C call's own masks, repeats and strides. A stride counts blocks of 32 bytes."""

from collections.abc import Sequence
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import BLOCK_BYTES, Pipe
from ascendtile.hardware.dtypes import F16, I32, U8, U32, U64
from ascendtile.hardware.units import BLOCKS_PER_REPEAT, REPEAT_BYTES
from ascendtile.ops import instructions as records
from ascendtile.ops.checks import named_items, require_choice, require_dtype, require_room
from ascendtile.ops.dtypes import lanes_of, words_of
from ascendtile.ops.record import Anything, Count, In, InOut, Out, Scalar
from ascendtile.ops.shapes import start_of
from ascendtile.passes.emitter import Emitter

from ..instructions import MAX_REPEATS, constant, lane_bits, struct
from ..vector.views import flat, line
from .registry import lowers

_RESULT_ORDERS = ("ORDER_VALUE_INDEX", "ORDER_INDEX_VALUE", "ORDER_ONLY_VALUE", "ORDER_ONLY_INDEX")


def _reach(b: Emitter, region: ir.Region, size: ir.Int, mode: ir.Mode = ir.Mode.READ) -> ir.Ref:
    """The first `size` bytes of a region, which may include the rest of its last block."""
    view = flat(region)
    message = f"these repeats and strides reach past the end of {ir.show(region)}"
    b.require(size <= ir.round_up(view.cols * view.dtype.bytes, BLOCK_BYTES), Kind.OUT_OF_BOUNDS, message)
    return view.part(cols=ir.ceil_div(size, view.dtype.bytes)).ref(mode)


def _span(
    repeats: ir.Int, block_stride: ir.Int, repeat_stride: ir.Int, blocks: ir.Int = BLOCKS_PER_REPEAT
) -> Any:
    """The bytes from a strided operand's start to its end."""
    return ((repeats - 1) * repeat_stride + (blocks - 1) * block_stride + 1) * BLOCK_BYTES


def _blocks(region: ir.Region, lanes: ir.Int) -> Any:
    return ir.ceil_div(lanes * region.dtype.bytes, BLOCK_BYTES)


def _repeats(b: Emitter, repeats: ir.Int) -> Any:
    """Checks a repeat count, since the API's parameter has 8 bits and C++ would silently drop the others."""
    repeats = b.let("repeats", repeats)
    b.require(repeats <= MAX_REPEATS, Kind.ARGUMENT, f"an instruction repeats at most {MAX_REPEATS} times")
    return repeats


def _whole_reduce(
    b: Emitter, name: str, dst: ir.Region, src: ir.Region, numbers: Sequence[ir.Int], order: str = ""
) -> None:
    mask, repeats, dst_stride, block_stride, repeat_stride = numbers
    require_dtype(src, dst.dtype)
    size = dst.dtype.bytes
    result = {"": size, "ORDER_ONLY_VALUE": size, "ORDER_ONLY_INDEX": U32.bytes}.get(order, 2 * size)
    target = _reach(b, dst, ((repeats - 1) * dst_stride + 1) * result, ir.Mode.UPDATE)
    source = _reach(b, src, _span(repeats, block_stride, repeat_stride, _blocks(src, mask)))
    b.instr(Pipe.V, name, target, source, *numbers, *([constant(f"ReduceOrder::{order}")] if order else []))


@lowers(records.wholereducemax, "WholeReduceMax")
@lowers(records.wholereducemin, "WholeReduceMin")
def whole_extreme(
    instruction: str,
    b: Emitter,
    dst: InOut,
    src: In,
    mask: Count,
    repeattimes: Count,
    dstrepstride: Count,
    srcblkstride: Count,
    srcrepstride: Count,
    ReduceOrder: str,
) -> None:
    require_choice("order", ReduceOrder, _RESULT_ORDERS)
    numbers = (mask, repeattimes, dstrepstride, srcblkstride, srcrepstride)
    _whole_reduce(b, instruction, dst, src, numbers, ReduceOrder)


@lowers(records.wholereducesum)
def wholereducesum(
    b: Emitter,
    dst: InOut,
    src: In,
    mask: Count,
    repeattimes: Count,
    dstrepstride: Count,
    srcblkstride: Count,
    srcrepstride: Count,
) -> None:
    numbers = (mask, repeattimes, dstrepstride, srcblkstride, srcrepstride)
    _whole_reduce(b, "WholeReduceSum", dst, src, numbers)


@lowers(records.block_reduce_sum, "BlockReduceSum")
@lowers(records.block_reduce_max, "BlockReduceMax")
@lowers(records.block_reduce_min, "BlockReduceMin")
def block_reduce(
    instruction: str,
    b: Emitter,
    dst: InOut,
    src: In,
    repeat: Count,
    mask: Count,
    dstPepStride: Count,
    srcBlkStride: Count,
    srcRepStride: Count,
) -> None:
    require_dtype(src, dst.dtype)
    blocks = _blocks(src, mask)
    written = BLOCKS_PER_REPEAT if b.chip.arch.fills_empty_groups else blocks
    results = (repeat - 1) * dstPepStride * BLOCKS_PER_REPEAT + written
    target = _reach(b, dst, results * dst.dtype.bytes, ir.Mode.UPDATE)
    source = _reach(b, src, _span(repeat, srcBlkStride, srcRepStride, blocks))
    b.instr(Pipe.V, instruction, target, source, repeat, mask, dstPepStride, srcBlkStride, srcRepStride)


def _as_words(ref: ir.Ref) -> ir.Ref:
    """The same elements as unsigned words, for the instructions that take only those types."""
    return ir.Ref(ref.buffer.viewed_as(words_of(ref.buffer.dtype)), ref.offset, ref.size, ref.mode)


@lowers(records.brcb)
@lowers(records.brcb_experiment)
def brcb(
    b: Emitter, dst: Out, src: In, repeat_times: Count, dst_blk_stride: Count, dst_repeat_stride: Count
) -> None:
    require_dtype(src, dst.dtype)
    repeats = _repeats(b, repeat_times)
    target = _reach(b, dst, _span(repeats, dst_blk_stride, dst_repeat_stride), ir.Mode.UPDATE)
    source = _reach(b, src, repeats * BLOCKS_PER_REPEAT * src.dtype.bytes)
    params = struct("BrcbRepeatParams", dstBlkStride=dst_blk_stride, dstRepStride=dst_repeat_stride)
    b.instr(Pipe.V, "Brcb", _as_words(target), _as_words(source), repeats, params)


@lowers(records.gatherb)
def gatherb(
    b: Emitter,
    dst: Out,
    src0: In,
    offset: In,
    repeat_time: Count,
    dst_blk_stride: Count,
    dst_rep_stride: Count,
) -> None:
    require_dtype(src0, dst.dtype)
    require_dtype(offset, U32, I32)
    repeats = _repeats(b, repeat_time)
    target = _reach(b, dst, _span(repeats, dst_blk_stride, dst_rep_stride), ir.Mode.UPDATE)
    offsets = _as_words(_reach(b, offset, repeats * BLOCKS_PER_REPEAT * U32.bytes))
    params = struct("GatherRepeatParams", dstBlkStride=dst_blk_stride, dstRepStride=dst_rep_stride)
    b.instr(Pipe.V, "Gatherb", _as_words(target), _as_words(flat(src0).ref()), offsets, repeats, params)


@lowers(records.bilinear_interpolation)
def bilinear_interpolation(
    b: Emitter,
    dst: InOut,
    src0: In,
    src0_offset: In,
    src1: In,
    mask: Count,
    h_repeat: Count,
    repeat_mode: bool,
    dst_blk_stride: Count,
    v_r_offset: Count,
    v_repeat: Count,
) -> None:
    require_dtype(src0, F16)
    require_dtype(src1, F16)
    require_dtype(src0_offset, U32)
    repeats = _repeats(b, h_repeat * v_repeat)
    reach = (v_repeat - 1) * v_r_offset * F16.bytes + _span(1, dst_blk_stride, 0, _blocks(dst, mask))
    offsets = _reach(b, src0_offset, repeats * BLOCKS_PER_REPEAT * U32.bytes)
    require_room(b, src1, repeats * (BLOCKS_PER_REPEAT if repeat_mode else 1))
    # The library broadcasts every weight up to the end of the tensor, after the blocks that it gathers.
    first, end = start_of(src1), src1.buffer.bytes // F16.bytes
    weights = ir.Ref(src1.buffer, first, ir.simplify(end - first), ir.Mode.READ)
    gathered = int(min(ir.bounds(repeats)[1], MAX_REPEATS)) * REPEAT_BYTES
    work = line(b, gathered + end * BLOCK_BYTES, U8).ref(ir.Mode.WRITE)
    refs = (_reach(b, dst, reach, ir.Mode.UPDATE), flat(src0).ref(), offsets, weights)
    numbers = (mask, h_repeat, bool(repeat_mode), dst_blk_stride, v_r_offset, v_repeat)
    b.instr(Pipe.V, "BilinearInterpolation", *refs, *numbers, work)


@lowers(records.fill_experiment)
def fill_experiment(
    b: Emitter,
    dst: InOut,
    value: Scalar,
    mask: Anything,
    repeatTimes: Count,
    dstBlockStride: Count,
    dstRepeatStride: Count,
) -> None:
    if not isinstance(mask, tuple) or len(mask) not in (1, 2):
        raise Error(Kind.ARGUMENT, "the mask must be a list of one or two 64-bit words")
    lanes = lanes_of(dst.dtype)
    if all(isinstance(word, int) for word in mask):
        lanes = min(lanes, sum(word % 2**64 << 64 * k for k, word in enumerate(mask)).bit_length())
    repeats = _repeats(b, repeatTimes)
    target = _reach(
        b, dst, _span(repeats, dstBlockStride, dstRepeatStride, _blocks(dst, lanes)), ir.Mode.UPDATE
    )
    strides = (dstBlockStride, dstRepeatStride)
    b.instr(Pipe.V, "Duplicate", target, ir.cast(value, dst.dtype), lane_bits(*mask), repeats, *strides)


@lowers(records.gathermask_experiment)
def gathermask_experiment(
    b: Emitter,
    dst: InOut,
    src0: In,
    src1Pattern: In,
    reduceMode: bool,
    mask: Count,
    GatherMaskParams: Anything,
    rsvdCnt: Count,
) -> None:
    names = ("src0BlockStride", "repeatTimes", "src0RepeatStride", "src1RepeatStride")
    params = named_items("GatherMaskParams", GatherMaskParams, names)
    block_stride, repeats, repeat_stride, pattern_stride = params.values()
    require_dtype(src0, dst.dtype)
    require_dtype(src1Pattern, words_of(dst.dtype))
    lanes = mask if reduceMode else lanes_of(dst.dtype)
    source = _reach(b, src0, _span(repeats, block_stride, repeat_stride, _blocks(src0, lanes)))
    bits = _reach(b, src1Pattern, (repeats - 1) * pattern_stride * BLOCK_BYTES + ir.ceil_div(lanes, 8))
    target = flat(dst).part(cols=ir.minimum(dst.size, lanes * repeats)).ref(ir.Mode.UPDATE)
    rest = (bool(reduceMode), mask, struct("GatherMaskParams", **params), ir.Local(U64.cpp, "kept", 0))
    b.instr(Pipe.V, "GatherMask", target, source, bits, *rest)
