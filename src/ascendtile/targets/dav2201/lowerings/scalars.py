"""The scalar code that needs instructions: mathematical functions, and flushes of the data cache."""

from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Core, Pipe
from ascendtile.hardware.dtypes import F32
from ascendtile.ir import Binary, Buffer, Cond, Int, Load, Mode, Ref, Region, Unary, cast, select
from ascendtile.ops import caches as records
from ascendtile.ops.checks import require_choice
from ascendtile.ops.record import In
from ascendtile.ops.shapes import start_of
from ascendtile.passes.emitter import Emitter

from .powers import power
from .registry import lowers

_INSTRUCTIONS = {"exp": "Exp", "log": "Ln", "sqrt": "Sqrt"}


def scalar_maths(b: Emitter, core: Core, node: Unary | Binary, guard: Cond) -> Any:
    """The scalar unit has no such functions, so the operands pass through UB to the vector unit."""
    if core is Core.CUBE:
        remedy = "compute it on the host, or from a value in UB"
        raise Error(Kind.UNSUPPORTED, f"the cube core cannot compute {node.op}", remedy=remedy)
    if isinstance(node, Binary):
        base = select(guard, node.left, 1)
        cell = b.scratch(8, base.dtype, name="cell")
        element, exponent = Region(cell, (0,), (1,)), b.read_now(select(guard, node.right, 1))
        with b.bundle(Pipe.S):
            b.store(cell, (0,), base)
            power(b, element, element, exponent)
        return b.let("power", Load(cell, (0,), base.dtype))
    cell = b.scratch(8, F32, name="cell")
    with b.bundle(Pipe.S):
        b.store(cell, (0,), select(guard, cast(node.operand, F32), 1.0))
        b.instr(Pipe.V, _INSTRUCTIONS[node.op], Ref(cell, 0, 1, Mode.WRITE), Ref(cell, 0, 1, Mode.READ), 1)
    return b.let(node.op, Load(cell, (0,), F32))


def flush_line(
    b: Emitter, tensor: Buffer, offset: Int, extent: str = "SINGLE_CACHE_LINE", cache: str = "CACHELINE_OUT"
) -> None:
    template = tensor.dtype.cpp, f"AscendC::CacheLine::{extent}", f"AscendC::DcciDst::{cache}"
    b.instr(Pipe.S, "DataCacheCleanAndInvalid", Ref(tensor, offset, 1, Mode.READ), template=template)


@lowers(records.flush_data_cache)
def flush_data_cache(b: Emitter, dst: In, CacheLine: str, DcciDst: str) -> None:
    require_choice("extent", CacheLine, ("SINGLE_CACHE_LINE", "ENTIRE_DATA_CACHE"))
    require_choice("cache", DcciDst, ("CACHELINE_ALL", "CACHELINE_UB", "CACHELINE_OUT", "CACHELINE_ATOMIC"))
    flush_line(b, dst.buffer, start_of(dst), CacheLine, DcciDst)
