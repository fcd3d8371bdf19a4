"""Conversions between dtypes in UB."""

from ascendtile.hardware import Pipe
from ascendtile.hardware.dtypes import F16, I32
from ascendtile.ir import Call, cast

from .checks import require_choice
from .effects import COUNTED
from .emitter import Emitter, constant
from .lowering.converting import CAST_MODES, convert
from .lowering.vector import elementwise
from .lowering.views import counted, matched
from .record import Count, In, Out, Scalar, op


def _check_mode(call: Call) -> Call:
    require_choice("cast mode", call["mode"], CAST_MODES)
    return call


@op("tile.cast", prepare=_check_mode, **COUNTED)
def tile_cast(b: Emitter, dst: Out, src: In, mode: str, count: Count) -> None:
    """Convert the first `count` elements, rounding by `mode`.

    int32 to float16 is scaled by `T.set_deq_scale`, or else by 1. A pair that the chip lacks goes through a
    third type.
    """
    with matched(b, counted(b, count, dst, src)) as (target, source):
        if (src.dtype, dst.dtype) == (I32, F16):
            elementwise(b, "Cast", target, [source], constant("RoundMode::CAST_NONE"))
        else:
            convert(b, target, source, mode)


def is_scaled(call: Call) -> bool:
    """Whether a call reads the register that `T.set_deq_scale` sets."""
    return call.op.name == "tile.cast" and (call["src"].dtype, call["dst"].dtype) == (I32, F16)


@op("set_deq_scale")
def set_deq_scale(b: Emitter, scale: Scalar) -> None:
    """Set the factor by which `T.tile.cast` scales int32 on its way to float16."""
    b.instr(Pipe.V, "SetDeqScale", cast(scale, F16))
