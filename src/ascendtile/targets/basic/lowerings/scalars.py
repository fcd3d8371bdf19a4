"""The scalar code that needs instructions: mathematical functions, and flushes of the data cache."""

from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Core, Pipe
from ascendtile.hardware.dtypes import F32
from ascendtile.ir import Binary, Buffer, Cond, Int, Load, Mode, Ref, Region, Unary, cast, select
from ascendtile.ops import applying
from ascendtile.ops import caches as records
from ascendtile.ops.checks import require_choice
from ascendtile.ops.record import In
from ascendtile.ops.shapes import start_of
from ascendtile.passes.emitter import Emitter

from .registry import LOWERINGS, lowers


def scalar_maths(b: Emitter, core: Core, node: Unary | Binary, guard: Cond) -> Any:
    """The scalar unit has no such functions, so the operands pass through UB to the vector unit."""
    if core is Core.CUBE:
        remedy = "compute it on the host, or from a value in UB"
        raise Error(Kind.UNSUPPORTED, f"the cube core cannot compute {node.op}", remedy=remedy)
    values = (node.left, node.right) if isinstance(node, Binary) else (node.operand,)
    dtype = F32 if node.dtype.is_float else node.dtype
    first, *others = (select(guard, cast(value, dtype), 1) for value in values)
    op, cell = applying(node.op, len(values)), b.scratch(8, dtype, name="cell")
    assert op
    element, others = Region(cell, (0,), (1,)), b.read_now(tuple(others))
    with b.bundle(Pipe.S):
        b.store(cell, (0,), first)
        LOWERINGS[op](b, element, element, *others)
    return b.let(f"{node.op}_value", Load(cell, (0,), dtype))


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
