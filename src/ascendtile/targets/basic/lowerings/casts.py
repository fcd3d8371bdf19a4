"""Conversions between dtypes in UB."""

from ascendtile.hardware import Pipe
from ascendtile.hardware.dtypes import F16, I4, I32
from ascendtile.ir import cast
from ascendtile.ops import elementwise as records
from ascendtile.ops import parallel
from ascendtile.ops.record import Count, In, Out, Scalar
from ascendtile.passes.emitter import Emitter

from ..instructions import constant
from ..vector.converting import convert
from ..vector.repeats import elementwise, move
from ..vector.views import counted, matched
from .int4 import cast_int4
from .registry import lowers


@lowers(records.tile_cast)
def tile_cast(b: Emitter, dst: Out, src: In, mode: str, count: Count) -> None:
    if I4 in (src.dtype, dst.dtype):
        cast_int4(b, dst, src, mode, count)
        return
    with matched(b, counted(b, count, dst, src)) as (target, source):
        if (src.dtype, dst.dtype) == (I32, F16):
            elementwise(b, "Cast", target, [source], constant("RoundMode::CAST_NONE"))
        else:
            convert(b, target, source, mode)


@lowers(parallel.reinterpret)
def reinterpret(b: Emitter, dst: Out, src: In) -> None:
    with matched(b, [dst, src]) as (target, source):
        move(b, target, source.viewed_as(dst.dtype))


@lowers(records.set_deq_scale)
def set_deq_scale(b: Emitter, scale: Scalar) -> None:
    b.instr(Pipe.V, "SetDeqScale", cast(scale, F16))
