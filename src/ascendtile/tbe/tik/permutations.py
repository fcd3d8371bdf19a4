"""Transposes, gathers, scatters and compaction."""

from typing import Any

from ascendtile import ir
from ascendtile.hardware import FRACTAL_ROWS, Pipe
from ascendtile.hardware.dtypes import BF16, F16, I8, I16, I32, U8, U16, U32, U64
from ascendtile.hardware.units import BLOCKS_PER_REPEAT
from ascendtile.ops.dtypes import words_of
from ascendtile.targets.basic.instructions import struct

from . import arguments
from .arguments import MAX_12_BITS, MAX_16_BITS, MAX_BYTE, MOVABLE
from .calls import call
from .places import Place
from .program import Program, as_index
from .repeats import Strided, issue, lanes_of, leading, repeats_of, strided
from .tensors import Tensor
from .values import index_of

_HALVES = (F16, BF16, I16, U16)
_SQUARE = FRACTAL_ROWS * FRACTAL_ROWS


def _words(place: Place) -> Place:
    """Instructions that only move elements take few dtypes of each width."""
    return place if place.dtype.bytes == 1 else place.viewed_as(words_of(place.dtype))


@call(dtypes=_HALVES)
def vec_trans(
    p: Program, dst: Any, src: Any, repeat_times: Any, dst_rep_stride: Any, src_rep_stride: Any
) -> None:
    """Each repeat transposes 16 by 16 elements, and the strides count such squares."""
    source = arguments.source(p, "src", src)
    target = arguments.like(p, "dst", dst, source)
    dst_step = arguments.number(p, "dst_rep_stride", dst_rep_stride, 0, MAX_12_BITS) * _SQUARE
    src_step = arguments.number(p, "src_rep_stride", src_rep_stride, 0, MAX_12_BITS) * _SQUARE
    with p.loop(arguments.number(p, "repeat_times", repeat_times, 1, MAX_12_BITS), "square") as index:
        result = arguments.reach(p, _words(target).after(index * dst_step), _SQUARE, ir.Mode.UPDATE)
        p.instr(
            Pipe.V, "Transpose", result, arguments.reach(p, _words(source).after(index * src_step), _SQUARE)
        )


@call(dtypes=_HALVES)
def vtranspose(p: Program, dst: Any, src: Any) -> None:
    vec_trans(p, dst, src, 1, 0, 0)


@call("vec_trans_scatter", "vnchwconv", dtypes=(*MOVABLE, I8, U8))
def transpose_blocks(
    p: Program,
    dst_high_half: Any,
    src_high_half: Any,
    dst_list: Any,
    src_list: Any,
    repeat_times: Any,
    dst_rep_stride: Any,
    src_rep_stride: Any,
    name: Any = None,
) -> None:
    sources = [
        arguments.source(p, "src_list", it) for it in arguments.items(p, "src_list", src_list, FRACTAL_ROWS)
    ]
    targets = [
        arguments.like(p, "dst_list", it, sources[0])
        for it in arguments.items(p, "dst_list", dst_list, FRACTAL_ROWS)
    ]
    times = arguments.repeats(p, repeat_times)
    dst_step = arguments.number(p, "dst_rep_stride", dst_rep_stride, 0, MAX_16_BITS)
    src_step = arguments.number(p, "src_rep_stride", src_rep_stride, 0, MAX_16_BITS)
    dtype = F16 if sources[0].dtype is BF16 else sources[0].dtype

    def listed(label: str, places: list[Place], step: Any, mode: ir.Mode) -> ir.Local:
        # With one repeat, the chip takes the stride before it.
        span = ir.maximum(times - 1, 1) * step + 1
        views = {it.buffer: it.viewed_as(dtype).buffer for it in places}
        refs = (arguments.blocks(p, Place(views[it.buffer], it.offset), span, mode) for it in places)
        return ir.Local(f"AscendC::LocalTensor<{dtype.cpp}>", label, tuple(refs))

    if times != 0:
        halves = {"dstHighHalf": bool(dst_high_half), "srcHighHalf": bool(src_high_half)}
        params = struct(
            "TransDataTo5HDParams", **halves, repeatTimes=times, dstRepStride=dst_step, srcRepStride=src_step
        )
        lists = (
            listed("dst_list", targets, dst_step, ir.Mode.UPDATE),
            listed("src_list", sources, src_step, ir.Mode.READ),
        )
        p.instr(Pipe.V, "TransDataTo5HD", *lists, params)


@call(dtypes=(*MOVABLE, I8, U8))
def v4dtrans(p: Program, chw2hwc: Any, dst: Any, src: Any, m_len: Any, channels: Any) -> None:
    """This chip lacks the instruction, so the compiler rearranges the elements."""
    source = arguments.source(p, "src", src)
    target = arguments.like(p, "dst", dst, source)
    sizes = (
        arguments.number(p, "m_len", m_len, 1, MAX_12_BITS),
        arguments.number(p, "channels", channels, 1, MAX_12_BITS),
    )
    rows, cols = sizes if chw2hwc else sizes[::-1]
    target, source = (Place(it.buffer, p.let("start", it.offset)) for it in (target, source))
    with p.parallel(ir.clamped(rows, 0, MAX_12_BITS), ir.clamped(cols, 0, MAX_12_BITS)) as (row, col):
        p.put(target.after(row * cols + col), source.load(col * rows + row))


def _offsets(p: Program, name: str, given: Any) -> Place:
    offsets = arguments.place(p, name, given)
    arguments.require_dtype(p, name, offsets, (I32, U32))
    return offsets.viewed_as(U32)


@call(dtypes=MOVABLE)
def vgather(
    p: Program,
    mask: Any,
    dst: Any,
    src: Any,
    src_offset: Any,
    repeat_times: Any,
    dst_rep_stride: Any,
    base_addr: Any = 0,
    stride_unit: int = 0,
    mask_mode: str = "normal",
) -> None:
    arguments.require_defaults(p, stride_unit=stride_unit)
    source = arguments.source(p, "src", src)
    target = strided(p, "dst", arguments.like(p, "dst", dst, source), 1, dst_rep_stride)
    lanes, base = lanes_of(source), p.read(index_of(base_addr))
    offsets = Strided(_offsets(p, "src_offset", src_offset), 1, lanes // BLOCKS_PER_REPEAT)

    def emit(refs: list[ir.Ref], mask: Any, times: Any) -> None:
        p.instr(
            Pipe.V,
            "Gather",
            refs[0],
            source.to_end(),
            refs[1],
            ir.cast(base, U32),
            mask,
            times,
            target.repeat,
        )

    issue(p, repeats_of(p, mask, repeat_times, lanes, mask_mode), [target, offsets], emit)


@call(dtypes=MOVABLE)
def vscatter(
    p: Program,
    mask: Any,
    dst: Any,
    src: Any,
    dst_offset: Any,
    repeat_times: Any,
    src_rep_stride: Any,
    base_addr: Any = 0,
    stride_unit: int = 0,
    mask_mode: str = "normal",
) -> None:
    arguments.require_defaults(p, stride_unit=stride_unit)
    start = arguments.source(p, "src", src)
    target, source = arguments.like(p, "dst", dst, start), strided(p, "src", start, 1, src_rep_stride)
    lanes, base = lanes_of(start), p.read(index_of(base_addr))
    offsets = Strided(_offsets(p, "dst_offset", dst_offset), 1, lanes // BLOCKS_PER_REPEAT)
    p.warn_slow("this chip has no vscatter, so the scalar unit moves one element at a time", "use vgather")

    def emit(refs: list[ir.Ref], mask: Any, times: Any) -> None:
        values, addresses = (Place(ref.buffer, ref.offset) for ref in refs)
        is_bits = isinstance(mask, ir.Local)
        with p.loop(times, "repeat") as repeat, p.loop(lanes if is_bits else mask, "lane") as lane:
            word = ir.select(lane < 64, *mask.value) if is_bits else 1
            with p.when(ir.differs(ir.binary(">>", word, lane % 64) % 2, 0) if is_bits else True):
                address = as_index(p.let("address", addresses.load(repeat * lanes + lane)))
                value = p.let("value", values.after_blocks(repeat * source.repeat).load(lane))
                p.put(target.after((base + address) // start.dtype.bytes), value)

    issue(p, repeats_of(p, mask, repeat_times, lanes, mask_mode), [source, offsets], emit)


def _whole_blocks(
    p: Program, dst: Any, like: Place, times: Any, block: Any, repeat: Any
) -> tuple[ir.Ref, dict[str, Any]]:
    """The destination of an instruction that has no mask, and its strides."""
    target = strided(p, "dst", _words(arguments.like(p, "dst", dst, like)), block, repeat, is_binary=True)
    strides = {"dstBlkStride": target.block, "dstRepStride": target.repeat}
    return target.ref(p, leading(lanes_of(like)), times), strides


@call(dtypes=MOVABLE)
def vgatherb(
    p: Program,
    dst: Any,
    src: Any,
    src_offsets: Any,
    repeat_times: Any,
    dst_blk_stride: Any,
    dst_rep_stride: Any,
) -> None:
    source, times = arguments.source(p, "src", src), arguments.repeats(p, repeat_times)
    target, strides = _whole_blocks(p, dst, source, times, dst_blk_stride, dst_rep_stride)
    offsets = arguments.reach(p, _offsets(p, "src_offsets", src_offsets), times * BLOCKS_PER_REPEAT)
    p.instr(
        Pipe.V,
        "Gatherb",
        target,
        _words(source).to_end(),
        offsets,
        times,
        struct("GatherRepeatParams", **strides),
    )


@call(dtypes=MOVABLE)
def vbcb(p: Program, dst: Any, src: Any, repeat_times: Any, dst_blk_stride: Any, dst_rep_stride: Any) -> None:
    source, times = arguments.source(p, "src", src), arguments.repeats(p, repeat_times)
    target, strides = _whole_blocks(p, dst, source, times, dst_blk_stride, dst_rep_stride)
    elements = arguments.reach(p, _words(source), times * BLOCKS_PER_REPEAT)
    p.instr(Pipe.V, "Brcb", target, elements, times, struct("BrcbRepeatParams", **strides))


def compact(
    p: Program, target: Place, source: Strided, pattern: Strided | int, times: Any, count: Any = None
) -> ir.Var:
    """Packs the lanes that a pattern picks, and gives their number. A repeat may have `count` lanes."""
    lanes, kept = lanes_of(target) if count is None else count, p.register("kept", U64)
    bits = ir.const(pattern, U8) if isinstance(pattern, int) else pattern.place.to_end()
    params = struct(
        "GatherMaskParams",
        src0BlockStride=source.block,
        repeatTimes=times,
        src0RepeatStride=source.repeat,
        src1RepeatStride=0 if isinstance(pattern, int) else pattern.repeat,
    )
    result = target.ref(ir.minimum(lanes * times, target.buffer.size - target.offset), ir.Mode.UPDATE)
    counting = (count is not None, ir.cast(0 if count is None else count, U32))
    p.instr(Pipe.V, "GatherMask", result, source.ref(p, leading(lanes), times), bits, *counting, params, kept)
    return kept


@call(dtypes=MOVABLE)
def vreducev2(
    p: Program,
    mask: Any,
    dst: Any,
    src0: Any,
    src1_pattern: Any,
    repeat_times: Any,
    src0_blk_stride: Any,
    src0_rep_stride: Any,
    src1_rep_stride: Any,
    rsvd_scalar: Any = None,
    mask_mode: str = "normal",
) -> None:
    """The mask matters only as a count, which is then that of each repeat."""
    start = arguments.source(p, "src0", src0)
    block = arguments.number(p, "src0_blk_stride", src0_blk_stride, 0, MAX_BYTE)
    source = Strided(start, block, arguments.number(p, "src0_rep_stride", src0_rep_stride, 0, MAX_16_BITS))
    if isinstance(src1_pattern, Tensor):
        bits = arguments.place(p, "src1_pattern", src1_pattern).viewed_as(words_of(start.dtype))
        pattern: Any = strided(p, "src1", bits, 1, src1_rep_stride, is_binary=True)
    else:
        pattern = arguments.fixed(p, "src1_pattern", src1_pattern, 1, 7)
    is_counted = arguments.choice(p, "mask_mode", mask_mode, {"normal": False, "counter": True})
    count = p.let("count", p.read(index_of(mask))) if is_counted else None
    target, times = arguments.like(p, "dst", dst, start), arguments.repeats(p, repeat_times, MAX_16_BITS)
    kept = compact(p, target, source, pattern, times, count)
    if rsvd_scalar is not None:
        arguments.variable(p, "rsvd_scalar", rsvd_scalar).assign(p.let("count", kept))


@call(dtypes=MOVABLE)
def vreduce(
    p: Program,
    mask: Any,
    dst: Any,
    src0: Any,
    src1_pattern: Any,
    repeat_times: Any,
    src0_blk_stride: Any,
    src0_rep_stride: Any,
    src1_rep_stride: Any,
    stride_unit: int = 0,
    rsvd_scalar: Any = None,
    mask_mode: str = "normal",
) -> None:
    """A count here is that of the whole call."""
    arguments.require_defaults(p, stride_unit=stride_unit)
    times = 1 if mask_mode == "counter" else repeat_times
    vreducev2(
        p,
        mask,
        dst,
        src0,
        src1_pattern,
        times,
        src0_blk_stride,
        src0_rep_stride,
        src1_rep_stride,
        rsvd_scalar,
        mask_mode,
    )
