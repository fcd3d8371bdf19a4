"""Ops that only move elements: transposing, and gathering by offsets, indices or a pattern."""

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Pipe
from ascendtile.hardware.dtypes import I32, U8, U32, U64
from ascendtile.hardware.units import REPEAT_BYTES
from ascendtile.ops import permutations as records
from ascendtile.ops.checks import differ, require_dtype
from ascendtile.ops.permutations import PATTERNS, kept_by
from ascendtile.ops.record import Anything, Count, In, Out
from ascendtile.ops.shapes import is_contiguous
from ascendtile.passes.emitter import Emitter

from ..instructions import MAX_REPEATS, struct
from ..vector.overlap import may_overlap
from ..vector.rearranging.routes import copy_strided
from ..vector.repeats import copied, elementwise
from ..vector.staging import PIECE_BYTES, packed, written
from ..vector.strided import gather_from
from ..vector.views import View, flat, leading, matrix, scratch_like
from .registry import lowers


@lowers(records.transpose)
def transpose(b: Emitter, dst: Out, src: In) -> None:
    require_dtype(src, dst.dtype)
    source, target = matrix(src), matrix(dst)
    if differ(target.rows, source.cols) or differ(target.cols, source.rows):
        if not (is_contiguous(dst) and ir.proves(dst.size >= src.size) and ir.proves(dst.size <= src.size)):
            cause = (
                f"{dst.name} has shape {ir.show(dst.extents)}, which is not {ir.show(src.extents)} transposed"
            )
            raise Error(Kind.SHAPE, cause)
        target = target.reshaped(source.cols, source.rows)
    if may_overlap(source, target):
        source = copied(b, source)
    columns = View(source.buffer, source.offset, source.cols, source.rows, 1)
    copy_strided(b, target.part(0, source.cols, 0, source.rows), columns, source.pitch)


@lowers(records.gather)
def gather(b: Emitter, dst: Out, src: In, src_offset: In, src_base_addr: Count) -> None:
    _gather(b, dst, src, src_offset, b.read_now(src_base_addr), 1)


def _gather(b: Emitter, dst: ir.Region, src: ir.Region, places: ir.Region, base: ir.Int, unit: int) -> None:
    """`places` count in units of so many bytes."""
    require_dtype(src, dst.dtype)
    require_dtype(places, U32, I32)
    count = ir.simplify(ir.minimum(dst.size, places.size))
    table, offsets = flat(src) if is_contiguous(src) else packed(b, src), packed(b, places)
    source, skipped = gather_from(table, table.cols)
    size = MAX_REPEATS * REPEAT_BYTES // dst.dtype.bytes if unit == 1 else PIECE_BYTES // I32.bytes
    with (
        written(b, leading(dst, count), apart=[table, offsets]) as target,
        b.chunks(count, size, "part") as (first, length),
        b.when(length > 0),
    ):
        part = offsets.part(col=first, cols=length)
        if unit != 1:
            part, indices = scratch_like(b, part, I32), part.viewed_as(I32)
            elementwise(b, "Muls", part, [indices], ir.cast(unit, I32))
        result = target.part(col=first, cols=length).ref(ir.Mode.WRITE)
        b.instr(
            Pipe.V, "Gather", result, source, part.viewed_as(U32).ref(), ir.simplify(base + skipped), length
        )


@lowers(records.gather_mask)
def gather_mask(b: Emitter, dst: Out, src: In, src1Pattern: Anything) -> None:
    if isinstance(src1Pattern, ir.Region):
        _gather(b, dst, src, src1Pattern, 0, dst.dtype.bytes)
        return
    require_dtype(src, dst.dtype)
    number, period, phase = PATTERNS[src1Pattern]
    count = ir.simplify(ir.minimum(dst.size, kept_by(src1Pattern, src.size)))
    source = packed(b, src).part(cols=ir.maximum((count - 1) * period + phase + 1, 0))
    params = struct(
        "GatherMaskParams", src0BlockStride=1, repeatTimes=1, src0RepeatStride=8, src1RepeatStride=0
    )
    with written(b, leading(dst, count), apart=[source]) as target, b.when(count > 0):
        refs, kept = (target.ref(ir.Mode.WRITE), source.ref()), ir.Local(U64.cpp, "kept", 0)
        b.instr(Pipe.V, "GatherMask", *refs, ir.cast(number, U8), True, source.cols, params, kept)
