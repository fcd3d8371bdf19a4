"""Substitutes for the instructions that only move bits."""

from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES, Pipe
from ascendtile.hardware.dtypes import BF16, I32, U16
from ascendtile.hardware.units import BLOCKS_PER_REPEAT
from ascendtile.passes.emitter import Emitter

from ...basic.instructions import struct
from ...basic.lowerings.masks import reserved_space
from ...basic.vector.repeats import MAX_REPEAT_STRIDE, repeat_params
from ...basic.vector.terms import SIGNED
from ...basic.vector.views import line
from .operands import advanced, most, params_of, retyped, row_at
from .tables import gather, offsets

_REPEATS_AT_A_TIME = 8


def without_scratch(b: Emitter, instr: ir.Instr) -> bool:
    """The 310B keeps CANN's scratch beyond the kernel's UB."""
    b.add(replace(instr, implicit=()))
    return True


def with_scratch(b: Emitter, instr: ir.Instr) -> bool:
    """For a call that CANN makes of several instructions, in its scratch."""
    b.keep_order()
    b.add(replace(instr, implicit=reserved_space(b)))
    return True


def flush_to_gm(b: Emitter, instr: ir.Instr) -> bool:
    """The 310P's form of the call does not name the memory."""
    b.add(replace(instr, template=instr.template[:2]))
    return True


def as_unsigned(b: Emitter, instr: ir.Instr) -> bool:
    dst, src, *rest = instr.args
    if dst.buffer.dtype is not BF16:
        return False
    b.instr(instr.pipe, instr.name, retyped(dst, U16), retyped(src, U16), *rest)
    return True


def copy_as_words(b: Emitter, instr: ir.Instr) -> bool:
    """For elements of 64 bits, which are padded only with zero."""
    dst, src, params, *padding = instr.args
    if dst.buffer.dtype.bits < 64:
        return False
    if padding:
        pad = dict(zip(padding[0].names, padding[0].values, strict=True))
        pad |= {"rightPadding": ir.simplify(2 * pad["rightPadding"]), "paddingValue": ir.cast(0, I32)}
        padding = [struct(f"DataCopyPadExtParams<{I32.cpp}>", **pad)]
    b.instr(instr.pipe, instr.name, retyped(dst, I32), retyped(src, I32), params, *padding)
    return True


def copy_by_adding(b: Emitter, instr: ir.Instr) -> bool:
    """Adding an integer zero keeps every bit. Its strides between repeats are narrower than Copy's."""
    *refs, mask, repeats, params = instr.args
    dtype, (across, down) = SIGNED[refs[0].buffer.dtype.bits], (params.values[:2], params.values[2:])
    is_one_call = all(ir.proves(it <= MAX_REPEAT_STRIDE) for it in down)
    with b.loop(1 if is_one_call else repeats, "repeat") as at:
        skipped = (at * stride * dtype.count_in(BLOCK_BYTES) for stride in down)
        moved = (advanced(retyped(it, dtype), by, it.size - by) for it, by in zip(refs, skipped, strict=True))
        strides = repeat_params(list(zip(across, down if is_one_call else (0, 0), strict=True)))
        b.instr(Pipe.V, "Adds", *moved, ir.cast(0, dtype), mask, repeats if is_one_call else 1, *strides)
    return True


def copy_each_block(b: Emitter, instr: ir.Instr) -> bool:
    """Gatherb, with the offsets read by the scalar unit."""
    (dst, src, places, repeats, _), params = instr.args, params_of(instr)
    width = dst.buffer.dtype.count_in(BLOCK_BYTES)
    with b.loop(repeats, "repeat") as repeat, b.loop(BLOCKS_PER_REPEAT, "block") as block:
        offset = b.let("offset", row_at(places, places.size).load(0, repeat * BLOCKS_PER_REPEAT + block))
        target = advanced(
            dst, (repeat * params["dstRepStride"] + block * params["dstBlkStride"]) * width, width
        )
        source = advanced(src, ir.cast(offset // dst.buffer.dtype.bytes, I32), width)
        b.instr(Pipe.V, "DataCopy", target, replace(source, inside=(src.offset, src.size)), width)
    return True


def broadcast_by_gathering(b: Emitter, instr: ir.Instr) -> bool:
    """Brcb: each of eight values in a repeat fills a block."""
    (dst, src, repeats, _), params = instr.args, params_of(instr)
    dtype, strides = dst.buffer.dtype, (params["dstBlkStride"], params["dstRepStride"])
    width, step = dtype.count_in(BLOCK_BYTES), most(repeats, _REPEATS_AT_A_TIME)
    lanes = BLOCKS_PER_REPEAT * width
    table = offsets(b, step * BLOCKS_PER_REPEAT, dtype.bytes, [0] * width)
    with b.chunks(repeats, step, "part") as (first, count):
        values = row_at(src, count * BLOCKS_PER_REPEAT).part(col=first * BLOCKS_PER_REPEAT)
        values = values.reshaped(1, ir.simplify(count * BLOCKS_PER_REPEAT))
        target = advanced(dst, first * strides[1] * width, dst.size - first * strides[1] * width)
        if strides == (1, BLOCKS_PER_REPEAT):
            gather(b, row_at(target, ir.simplify(count * lanes)), values, table)
            return True
        blocks = line(b, step * lanes, dtype, "per_row").part(cols=count * lanes)
        gather(b, blocks, values, table)
        moves = struct(
            "CopyRepeatParams", dstStride=strides[0], srcStride=1, dstRepeatSize=strides[1], srcRepeatSize=8
        )
        b.instr(Pipe.V, "Copy", target, blocks.ref(), lanes, count, moves)
    return True
