"""Ops that take an Ascend C call's own masks, repeats and strides. A stride counts blocks of 32 bytes."""

from collections.abc import Sequence
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import BLOCK_BYTES, Pipe
from ascendtile.hardware.dtypes import F16, I32, U8, U32, U64
from ascendtile.ir import (
    Call,
    Int,
    Local,
    Mode,
    Ref,
    Region,
    bounds,
    cast,
    ceil_div,
    minimum,
    round_up,
    same,
    show,
    simplify,
)

from .checks import named_items, require_choice, require_dtype, require_room
from .dtypes import FLOATS, MOVABLE, words_of
from .effects import writes_only
from .emitter import MAX_REPEATS, Emitter, constant, lane_bits, struct
from .lowering.vector import BLOCKS_PER_REPEAT, REPEAT_BYTES, lanes_of
from .lowering.views import flat, line, start_of
from .record import Anything, Count, In, InOut, Out, Scalar, op

_RESULT_ORDERS = ("ORDER_VALUE_INDEX", "ORDER_INDEX_VALUE", "ORDER_ONLY_VALUE", "ORDER_ONLY_INDEX")


def _reach(b: Emitter, region: Region, size: Int, mode: Mode = Mode.READ) -> Ref:
    """The first `size` bytes of a region, which may include the rest of its last block."""
    view = flat(region)
    message = f"these repeats and strides reach past the end of {show(region)}"
    b.require(size <= round_up(view.cols * view.dtype.bytes, BLOCK_BYTES), Kind.OUT_OF_BOUNDS, message)
    return view.part(cols=ceil_div(size, view.dtype.bytes)).ref(mode)


def _span(repeats: Int, block_stride: Int, repeat_stride: Int, blocks: Int = BLOCKS_PER_REPEAT) -> Any:
    """The bytes from a strided operand's start to its end."""
    return ((repeats - 1) * repeat_stride + (blocks - 1) * block_stride + 1) * BLOCK_BYTES


def _blocks(region: Region, lanes: Int) -> Any:
    return ceil_div(lanes * region.dtype.bytes, BLOCK_BYTES)


def _repeats(b: Emitter, repeats: Int) -> Any:
    """The API's parameter has 8 bits, and C++ would drop the others without a word."""
    repeats = b.let("repeats", repeats)
    b.require(repeats <= MAX_REPEATS, Kind.ARGUMENT, f"an instruction repeats at most {MAX_REPEATS} times")
    return repeats


def _whole_reduce(
    b: Emitter, name: str, dst: Region, src: Region, numbers: Sequence[Int], order: str = ""
) -> None:
    mask, repeats, dst_stride, block_stride, repeat_stride = numbers
    require_dtype(src, dst.dtype)
    size = dst.dtype.bytes
    result = {"": size, "ORDER_ONLY_VALUE": size, "ORDER_ONLY_INDEX": U32.bytes}.get(order, 2 * size)
    target = _reach(b, dst, ((repeats - 1) * dst_stride + 1) * result, Mode.UPDATE)
    source = _reach(b, src, _span(repeats, block_stride, repeat_stride, _blocks(src, mask)))
    b.instr(Pipe.V, name, target, source, *numbers, *([constant(f"ReduceOrder::{order}")] if order else []))


def _define_whole_extreme(name: str, text: str) -> None:
    def lower(
        b: Emitter,
        dst: InOut,
        src: In,
        mask: Count,
        repeattimes: Count,
        dstrepstride: Count,
        srcblkstride: Count,
        srcrepstride: Count,
        ReduceOrder: str = "ORDER_VALUE_INDEX",
    ) -> None:
        require_choice("order", ReduceOrder, _RESULT_ORDERS)
        numbers = (mask, repeattimes, dstrepstride, srcblkstride, srcrepstride)
        _whole_reduce(b, f"WholeReduce{name}", dst, src, numbers, ReduceOrder)

    lower.__doc__ = f"WholeReduce{name}: the {text} of each repeat, by default followed by its index's bits."
    op(f"tile.wholereduce{name.lower()}", dtypes=FLOATS)(lower)


_define_whole_extreme("Max", "greatest")
_define_whole_extreme("Min", "least")


@op("tile.wholereducesum", dtypes=FLOATS)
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
    """WholeReduceSum: the sum of each repeat."""
    numbers = (mask, repeattimes, dstrepstride, srcblkstride, srcrepstride)
    _whole_reduce(b, "WholeReduceSum", dst, src, numbers)


def _define_block_reduce(name: str, text: str) -> None:
    def lower(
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
        results = (repeat - 1) * dstPepStride * BLOCKS_PER_REPEAT + blocks
        target = _reach(b, dst, results * dst.dtype.bytes, Mode.UPDATE)
        source = _reach(b, src, _span(repeat, srcBlkStride, srcRepStride, blocks))
        strides = (dstPepStride, srcBlkStride, srcRepStride)
        b.instr(Pipe.V, f"BlockReduce{name}", target, source, repeat, mask, *strides)

    lower.__doc__ = f"BlockReduce{name}: the {text} of each block."
    op(f"tile.block_reduce_{name.lower()}", dtypes=FLOATS)(lower)


_define_block_reduce("Sum", "sum")
_define_block_reduce("Max", "greatest element")
_define_block_reduce("Min", "least element")


def _as_words(ref: Ref) -> Ref:
    """For the instructions that take only unsigned types."""
    return Ref(ref.buffer.viewed_as(words_of(ref.buffer.dtype)), ref.offset, ref.size, ref.mode)


def _blocks_written(repeats: str, block_stride: str, repeat_stride: str) -> Any:
    def count(call: Call) -> Any:
        is_dense = same(call[block_stride], 1) and same(call[repeat_stride], BLOCKS_PER_REPEAT)
        return call[repeats] * (lanes_of(call["dst"].dtype)) if is_dense else 0

    return writes_only("dst", count)


def _define_brcb(name: str) -> None:
    def lower(
        b: Emitter, dst: Out, src: In, repeat_times: Count, dst_blk_stride: Count, dst_repeat_stride: Count
    ) -> None:
        """Brcb: each repeat spreads eight elements over a block each."""
        require_dtype(src, dst.dtype)
        repeats = _repeats(b, repeat_times)
        target = _reach(b, dst, _span(repeats, dst_blk_stride, dst_repeat_stride), Mode.UPDATE)
        source = _reach(b, src, repeats * BLOCKS_PER_REPEAT * src.dtype.bytes)
        params = struct("BrcbRepeatParams", dstBlkStride=dst_blk_stride, dstRepStride=dst_repeat_stride)
        b.instr(Pipe.V, "Brcb", _as_words(target), _as_words(source), repeats, params)

    effects = _blocks_written("repeat_times", "dst_blk_stride", "dst_repeat_stride")
    op(f"tile.{name}", dtypes=MOVABLE, effects=effects)(lower)


_define_brcb("brcb")
_define_brcb("brcb_experiment")


@op(
    "tile.gatherb", dtypes=MOVABLE, effects=_blocks_written("repeat_time", "dst_blk_stride", "dst_rep_stride")
)
def gatherb(
    b: Emitter,
    dst: Out,
    src0: In,
    offset: In,
    repeat_time: Count,
    dst_blk_stride: Count,
    dst_rep_stride: Count,
) -> None:
    """Gatherb: each repeat fetches eight blocks, from as many byte offsets into `src0`."""
    require_dtype(src0, dst.dtype)
    require_dtype(offset, U32, I32)
    repeats = _repeats(b, repeat_time)
    target = _reach(b, dst, _span(repeats, dst_blk_stride, dst_rep_stride), Mode.UPDATE)
    offsets = _as_words(_reach(b, offset, repeats * BLOCKS_PER_REPEAT * U32.bytes))
    params = struct("GatherRepeatParams", dstBlkStride=dst_blk_stride, dstRepStride=dst_rep_stride)
    b.instr(Pipe.V, "Gatherb", _as_words(target), _as_words(flat(src0).ref()), offsets, repeats, params)


@op("tile.bilinear_interpolation", dtypes=(F16,))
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
    """BilinearInterpolation: each of `v_repeat` rows sums `h_repeat` gathered repeats, weighted by `src1`.

    There is a weight for each repeat, or with `repeat_mode` for each block.
    """
    require_dtype(src0, F16)
    require_dtype(src1, F16)
    require_dtype(src0_offset, U32)
    repeats = _repeats(b, h_repeat * v_repeat)
    reach = (v_repeat - 1) * v_r_offset * F16.bytes + _span(1, dst_blk_stride, 0, _blocks(dst, mask))
    offsets = _reach(b, src0_offset, repeats * BLOCKS_PER_REPEAT * U32.bytes)
    require_room(b, src1, repeats * (BLOCKS_PER_REPEAT if repeat_mode else 1))
    # The library spreads every weight up to the end of the tensor, after the blocks that it gathers.
    first, end = start_of(src1), src1.buffer.bytes // F16.bytes
    weights = Ref(src1.buffer, first, simplify(end - first), Mode.READ)
    gathered = int(min(bounds(repeats)[1], MAX_REPEATS)) * REPEAT_BYTES
    work = line(b, gathered + end * BLOCK_BYTES, U8).ref(Mode.WRITE)
    refs = (_reach(b, dst, reach, Mode.UPDATE), flat(src0).ref(), offsets, weights)
    numbers = (mask, h_repeat, bool(repeat_mode), dst_blk_stride, v_r_offset, v_repeat)
    b.instr(Pipe.V, "BilinearInterpolation", *refs, *numbers, work)


@op("tile.fill_experiment", dtypes=MOVABLE)
def fill_experiment(
    b: Emitter,
    dst: InOut,
    value: Scalar,
    mask: Anything,
    repeatTimes: Count,
    dstBlockStride: Count,
    dstRepeatStride: Count,
) -> None:
    """Duplicate: set the lanes whose bits are set in `mask`, a list of one or two 64-bit words."""
    if not isinstance(mask, tuple) or len(mask) not in (1, 2):
        raise Error(Kind.ARGUMENT, "the mask must be a list of one or two 64-bit words")
    lanes = lanes_of(dst.dtype)
    if all(isinstance(word, int) for word in mask):
        lanes = min(lanes, sum(word % 2**64 << 64 * k for k, word in enumerate(mask)).bit_length())
    repeats = _repeats(b, repeatTimes)
    target = _reach(b, dst, _span(repeats, dstBlockStride, dstRepeatStride, _blocks(dst, lanes)), Mode.UPDATE)
    strides = (dstBlockStride, dstRepeatStride)
    b.instr(Pipe.V, "Duplicate", target, cast(value, dst.dtype), lane_bits(*mask), repeats, *strides)


@op("tile.gathermask_experiment", dtypes=MOVABLE)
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
    """GatherMask: pack the elements whose bits are set. With `reduceMode`, a repeat has `mask` elements.

    `GatherMaskParams` is `[src0BlockStride, repeatTimes, src0RepeatStride, src1RepeatStride]`.
    """
    names = ("src0BlockStride", "repeatTimes", "src0RepeatStride", "src1RepeatStride")
    params = named_items("GatherMaskParams", GatherMaskParams, names)
    block_stride, repeats, repeat_stride, pattern_stride = params.values()
    require_dtype(src0, dst.dtype)
    require_dtype(src1Pattern, words_of(dst.dtype))
    lanes = mask if reduceMode else lanes_of(dst.dtype)
    source = _reach(b, src0, _span(repeats, block_stride, repeat_stride, _blocks(src0, lanes)))
    bits = _reach(b, src1Pattern, (repeats - 1) * pattern_stride * BLOCK_BYTES + ceil_div(lanes, 8))
    target = flat(dst).part(cols=minimum(dst.size, lanes * repeats)).ref(Mode.UPDATE)
    rest = (bool(reduceMode), mask, struct("GatherMaskParams", **params), Local(U64.cpp, "kept", 0))
    b.instr(Pipe.V, "GatherMask", target, source, bits, *rest)
