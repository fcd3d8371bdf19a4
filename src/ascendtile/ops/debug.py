"""Printing from a kernel."""

from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Memory, Pipe
from ascendtile.hardware.dtypes import F32, U32
from ascendtile.ir import AddressOf, Expr, Local, Mode, Ref, Region, cast

from .emitter import Emitter, struct
from .lowering.fractals import origin
from .lowering.views import start_of
from .record import Anything, Count, In, op


@op("printf", Pipe.S, memory=None)
def printf(b: Emitter, format_str: str, *args: Anything) -> None:
    """Print, as C does. A buffer prints as its address."""
    b.instr(Pipe.S, "printf", format_str.replace("%p", "0x%x"), *map(_printable, args))


def _printable(value: object) -> object:
    if isinstance(value, Region):
        return AddressOf(Ref(value.buffer, _start(value), 0, Mode.READ))
    if isinstance(value, float) or (isinstance(value, Expr) and value.dtype.is_float):
        return cast(value, F32)
    if not isinstance(value, Expr | int | str):
        raise Error(Kind.ARGUMENT, f"T.printf cannot print a {type(value).__name__}")
    return value


def _is_integer(value: object) -> bool:
    return isinstance(value, int) or (isinstance(value, Expr) and value.dtype.is_integer)


def _start(region: Region) -> Any:
    return origin(region) if region.buffer.is_fractal else start_of(region)


@op("dump_tensor", None, memory=None)
def dump_tensor(b: Emitter, tensor: In, desc: Count, dump_size: Count, shape_info: Anything = ()) -> None:
    """Print the first `dump_size` elements of a tensor in GM, UB, L1 or L0C, under the label `desc`."""
    if tensor.memory in (Memory.L0A, Memory.L0B):
        raise Error(
            Kind.UNSUPPORTED, f"nothing can read {tensor.memory} back, so {tensor.name} cannot be dumped"
        )
    if isinstance(desc, int) and not 0 <= desc <= U32.limits[1]:
        raise Error(Kind.ARGUMENT, f"the label {desc} is not a uint32")
    if not (isinstance(shape_info, tuple) and all(map(_is_integer, shape_info))):
        raise Error(Kind.ARGUMENT, "`shape_info` of T.dump_tensor must be a list of integers")
    extents = Local("uint32_t", "extents", tuple(shape_info))
    shape = [struct("ShapeInfo", shapeDim=len(shape_info), shape=extents)] if shape_info else []
    source = Ref(tensor.buffer, _start(tensor), dump_size, Mode.READ)
    b.instr(Pipe.S, "DumpTensor", source, desc, dump_size, *shape)
