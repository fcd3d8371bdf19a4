"""Ops that take an Ascend C call's own masks, repeats and strides. A stride counts blocks of 32 bytes."""

from typing import Any

from ascendtile.hardware.dtypes import F16
from ascendtile.hardware.units import BLOCKS_PER_REPEAT
from ascendtile.ir import Call, same

from .dtypes import FLOATS, MOVABLE, lanes_of
from .effects import writes_only
from .record import Anything, Count, Extreme, In, InOut, Op, Out, Scalar, op


def _whole_extreme(name: str, extreme: Extreme) -> Op:
    summary = (
        f"WholeReduce{name}: the {extreme.value} of each repeat, by default followed by its index's bits."
    )

    @op(f"tile.wholereduce{name.lower()}", dtypes=FLOATS, chooses=extreme, summary=summary)
    def record(
        dst: InOut,
        src: In,
        mask: Count,
        repeattimes: Count,
        dstrepstride: Count,
        srcblkstride: Count,
        srcrepstride: Count,
        ReduceOrder: str = "ORDER_VALUE_INDEX",
    ) -> None: ...

    return record


wholereducemax = _whole_extreme("Max", Extreme.GREATEST)
wholereducemin = _whole_extreme("Min", Extreme.LEAST)


@op("tile.wholereducesum", dtypes=FLOATS)
def wholereducesum(
    dst: InOut,
    src: In,
    mask: Count,
    repeattimes: Count,
    dstrepstride: Count,
    srcblkstride: Count,
    srcrepstride: Count,
) -> None:
    """WholeReduceSum: the sum of each repeat."""


def _block_operands(
    dst: InOut,
    src: In,
    repeat: Count,
    mask: Count,
    dstPepStride: Count,
    srcBlkStride: Count,
    srcRepStride: Count,
) -> None: ...


def _block_reduce(name: str, result: str, chooses: Extreme | None = None) -> Op:
    summary = f"BlockReduce{name}: the {result} of each block."
    return op(f"tile.block_reduce_{name.lower()}", dtypes=FLOATS, chooses=chooses, summary=summary)(
        _block_operands
    )


block_reduce_sum = _block_reduce("Sum", "sum")
block_reduce_max = _block_reduce("Max", "greatest element", Extreme.GREATEST)
block_reduce_min = _block_reduce("Min", "least element", Extreme.LEAST)


def _blocks_written(repeats: str, block_stride: str, repeat_stride: str) -> Any:
    def count(call: Call) -> Any:
        is_dense = same(call[block_stride], 1) and same(call[repeat_stride], BLOCKS_PER_REPEAT)
        return call[repeats] * (lanes_of(call["dst"].dtype)) if is_dense else 0

    return writes_only("dst", count)


def _brcb(dst: Out, src: In, repeat_times: Count, dst_blk_stride: Count, dst_repeat_stride: Count) -> None:
    """Brcb: each repeat broadcasts eight elements over a block each."""


_BRCB_EFFECTS = _blocks_written("repeat_times", "dst_blk_stride", "dst_repeat_stride")
brcb = op("tile.brcb", dtypes=MOVABLE, effects=_BRCB_EFFECTS)(_brcb)
brcb_experiment = op("tile.brcb_experiment", dtypes=MOVABLE, effects=_BRCB_EFFECTS)(_brcb)


@op(
    "tile.gatherb", dtypes=MOVABLE, effects=_blocks_written("repeat_time", "dst_blk_stride", "dst_rep_stride")
)
def gatherb(
    dst: Out, src0: In, offset: In, repeat_time: Count, dst_blk_stride: Count, dst_rep_stride: Count
) -> None:
    """Gatherb: each repeat fetches eight blocks, from as many byte offsets into `src0`."""


@op("tile.bilinear_interpolation", dtypes=(F16,))
def bilinear_interpolation(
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


@op("tile.fill_experiment", dtypes=MOVABLE)
def fill_experiment(
    dst: InOut,
    value: Scalar,
    mask: Anything,
    repeatTimes: Count,
    dstBlockStride: Count,
    dstRepeatStride: Count,
) -> None:
    """Duplicate: set the lanes whose bits are set in `mask`, a list of one or two 64-bit words."""


@op("tile.gathermask_experiment", dtypes=MOVABLE)
def gathermask_experiment(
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
