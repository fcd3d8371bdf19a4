"""The 310P's ways into L1 and out of L0C. It has no Fixpipe and no bias table, so they lead through UB."""

from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES, FRACTAL_ROWS, Memory, Pipe
from ascendtile.hardware.dtypes import F16
from ascendtile.passes.emitter import Emitter

from ...basic.instructions import MAX_REPEATS, constant, fields, struct
from ...basic.vector import whole_blocks
from ...basic.vector.rearranging.nests import Axis, Nest
from ...basic.vector.rearranging.routes import rearrange
from ...basic.vector.repeats import fill_view
from ...basic.vector.views import View, line
from .operands import advanced, most, params_of

_FRACTAL_BYTES = FRACTAL_ROWS * BLOCK_BYTES
_FRACTAL = FRACTAL_ROWS * FRACTAL_ROWS
"""The elements of a fractal in L0C."""
_MAX_RUNS, _MAX_GAP = 4095, 65535
_FILLED_BLOCKS = 64


def _copy(b: Emitter, dst: ir.Ref, src: ir.Ref, runs: ir.Int, blocks: ir.Int, steps: tuple[Any, Any]) -> None:
    """Runs of whole blocks. `steps` has their pitches in the destination and in the source."""
    width = dst.buffer.dtype.count_in(BLOCK_BYTES)
    refs = (
        advanced(it, 0, ((runs - 1) * step + blocks) * width)
        for it, step in zip((dst, src), steps, strict=True)
    )
    dst_gap, src_gap = (ir.simplify(step - blocks) for step in steps)
    params = struct("DataCopyParams", blockCount=runs, blockLen=blocks, srcStride=src_gap, dstStride=dst_gap)
    b.instr(b.chip.arch.copy_pipes[src.buffer.memory, dst.buffer.memory], "DataCopy", *refs, params)


def load_through_ub(b: Emitter, instr: ir.Instr) -> bool:
    dst, src, *_ = instr.args
    params = params_of(instr)
    if "dValue" in params:
        _load_matrix(b, dst, src, params)
    elif dst.buffer.memory is Memory.BT:
        _load_bias(b, dst, src)
    else:
        return False
    return True


def _load_matrix(b: Emitter, dst: ir.Ref, src: ir.Ref, params: dict[str, Any]) -> None:
    """From ND to NZ, a column of fractals at a time. CANN's own call would read past the end of each row."""
    rows, cols, pitch = params["nValue"], params["dValue"], params["srcDValue"]
    dtype, down, across = dst.buffer.dtype, params["dstNzNStride"], params["dstNzC0Stride"]
    width = dtype.count_in(BLOCK_BYTES)

    def to_l1(row: ir.Int, count: ir.Int, col: ir.Int, length: ir.Int, source: ir.Ref, step: Any) -> None:
        pipe = b.chip.arch.copy_pipes[source.buffer.memory, Memory.L1]
        with b.unordered(pipe), b.loop(ir.ceil_div(length, width), "panel") as panel:
            target = advanced(dst, (row * down + (col // width + panel) * across) * width, 0)
            _copy(b, target, advanced(source, panel * width, 0), count, 1, (down, step))

    is_whole = ir.both(ir.equal(cols % width, 0), ir.equal(pitch % width, 0))
    is_direct = b.let("is_direct", ir.both(is_whole, ir.both(pitch >= width, pitch <= _MAX_GAP * width)))
    with b.when(is_direct), b.chunks(rows, _MAX_RUNS, "band") as (row, count):
        to_l1(row, count, 0, cols, advanced(src, row * pitch, 0), ir.simplify(pitch // width))
    if is_direct is True:
        return
    height, widest = most(rows, dst.buffer.stored_shape[-2]), most(cols, dst.buffer.stored_shape[-1])
    size = b.piece_size(height * ir.round_up(widest, width), 2 * dtype.bytes)
    strip = min(ir.round_up(widest, width), size)
    band = min(max(size // strip, 1), height)
    with (
        b.unless(is_direct),
        b.chunks(rows, band, "band") as (row, count),
        b.chunks(cols, strip) as (col, length),
    ):
        staged = View(b.scratch((band, strip), dtype, name="rows"), 0, count, length, strip)
        whole_blocks.load(b, staged, advanced(src, row * pitch + col, 0), pitch, 0)
        to_l1(row, count, col, length, staged.ref(), strip // width)


def _load_bias(b: Emitter, dst: ir.Ref, src: ir.Ref) -> None:
    """`move_biases` later moves the table to UB."""
    if dst.buffer.dtype is src.buffer.dtype:
        b.add(ir.Instr("DataCopy", (dst, src, src.size), Pipe.MTE1))
        return
    halves = line(b, most(src.size, src.buffer.stored_shape[-1]), F16, "bias")
    b.instr(Pipe.MTE1, "DataCopy", halves.ref(ir.Mode.WRITE), src, src.size)
    b.instr(Pipe.V, "Cast", dst, halves.ref(), constant("RoundMode::CAST_NONE"), src.size)


def start_from_bias(b: Emitter, instr: ir.Instr) -> bool:
    """The bias is spread over the accumulator, and the product adds to that."""
    if not (params := params_of(instr)).pop("cmatrixSource", False):
        return False
    total, left, right, bias, _ = instr.args
    down, across = (ir.simplify(ir.ceil_div(params[side], FRACTAL_ROWS)) for side in "mn")
    with b.unordered(), b.loop(down, "row") as row, b.chunks(across, MAX_REPEATS) as (first, count):
        start = (first * down + row) * _FRACTAL
        target = replace(advanced(total, start, total.size - start), mode=ir.Mode.WRITE)
        source = advanced(bias, first * FRACTAL_ROWS, count * FRACTAL_ROWS)
        b.instr(Pipe.V, "BroadCastVecToMM", target, source, count, 1, 0, down - 1)
    b.instr(Pipe.M, "Mmad", total, left, right, fields("MmadParams", **params), in_order=instr.in_order)
    return True


def store_through_ub(b: Emitter, instr: ir.Instr) -> bool:
    """From L0C to GM, a row of fractals at a time: to UB as they lie, then into rows, and then out."""
    (dst, src, _), params = instr.args, params_of(instr)
    if dst.buffer.memory is not Memory.GM:
        return False
    dtype, pitch, down = dst.buffer.dtype, params["dstStride"], params["srcStride"] // FRACTAL_ROWS
    widest = ir.round_up(most(params["nSize"], src.buffer.stored_shape[-1]), FRACTAL_ROWS)
    size = b.piece_size(FRACTAL_ROWS * widest, 2 * dtype.bytes, room=2)
    strip = min(ir.round_up(size // FRACTAL_ROWS, FRACTAL_ROWS), widest)
    blocks = dtype.bytes_of(FRACTAL_ROWS) // BLOCK_BYTES
    mode = {"blockMode": constant("BlockMode::BLOCK_MODE_MATRIX"), "isRelu": params.get("reluEn", False)}
    with (
        b.chunks(params["mSize"], FRACTAL_ROWS, "band") as (row, rows),
        b.chunks(params["nSize"], strip, "strip") as (col, cols),
    ):
        panels = b.let("panels", ir.ceil_div(cols, FRACTAL_ROWS))
        fractals = line(b, FRACTAL_ROWS * strip, dtype, "fractals").part(cols=panels * _FRACTAL)
        source = advanced(src, (col * down + row) * FRACTAL_ROWS, ((panels - 1) * down + 1) * _FRACTAL)
        runs = struct("DataCopyParams", blockCount=panels, blockLen=1, srcStride=down - 1, dstStride=0)
        enhanced = fields("DataCopyEnhancedParams", **mode)
        b.instr(Pipe.V, "DataCopy", fractals.ref(ir.Mode.WRITE), source, runs, enhanced)
        staged = View(b.scratch((FRACTAL_ROWS, strip), dtype, name="rows"), 0, rows, cols, strip)
        with b.unordered(), b.loop(panels, "panel") as panel:
            target, fractal = staged.part(col=panel * FRACTAL_ROWS), fractals.part(col=panel * _FRACTAL)
            _copy(b, target.ref(ir.Mode.WRITE), fractal.ref(), rows, blocks, (staged.block_pitch, blocks))
        whole_blocks.store(b, advanced(dst, row * pitch + col, 0), pitch, staged)
    return True


def fill(b: Emitter, instr: ir.Instr) -> bool:
    """The instruction fills a fractal in each repeat, so blocks of L1 are copied from UB."""
    (dst, given), params = instr.args, params_of(instr)
    runs, blocks, gap, value = params.values()
    if dst.buffer.memory is not Memory.L1:
        assert runs == 1
        b.add(replace(instr, args=(dst, replace(given, values=(blocks, 0, 0, value)))))
        return True
    width, step = dst.buffer.dtype.count_in(BLOCK_BYTES), most(blocks, _FILLED_BLOCKS)
    filled = line(b, step * width, dst.buffer.dtype, "filled")
    fill_view(b, filled, value)
    with b.unordered(Pipe.MTE3), b.loop(runs, "run") as run, b.chunks(blocks, step) as (first, count):
        target = advanced(dst, (run * (blocks + gap) + first) * width, count * width)
        with b.when(count > 0):
            b.instr(Pipe.MTE3, "DataCopy", target, filled.ref(), target.size)
    return True


def transpose_in_ub(b: Emitter, instr: ir.Instr) -> bool:
    """Each square of bytes goes to UB, and comes back transposed to scratch in L1."""
    (dst, src, _), params = instr.args, params_of(instr)
    if (dtype := src.buffer.dtype).bits != 8:
        return False
    side = src.buffer.square_side
    size = side * side
    with b.loop(params["repeatTimes"], "square") as at:
        given, turned = (line(b, size, dtype, "square") for _ in range(2))
        source = advanced(src, at * params["srcStride"] * size, size)
        b.instr(Pipe.MTE1, "DataCopy", given.ref(ir.Mode.WRITE), source, size)
        rearrange(
            b, Nest(turned.buffer, 0, given.buffer, 0, (Axis.of(side, side, 1), Axis.of(side, 1, side)))
        )
        held = ir.Ref(b.scratch((side, side), dtype, Memory.L1, "square"), 0, size, ir.Mode.READ)
        b.instr(Pipe.MTE3, "DataCopy", replace(held, mode=ir.Mode.WRITE), turned.ref(), size)
        gap = params["dstFracGap"]
        target = advanced(dst, at * (params["dstGap"] + 1) * _FRACTAL_BYTES, (gap + 2) * _FRACTAL_BYTES)
        loads = fields("LoadData2DParams", repeatTimes=size // _FRACTAL_BYTES, srcStride=1, dstGap=gap)
        b.instr(Pipe.MTE1, "LoadData", target, held, loads)
    return True
