"""Fits the vector calls on tensors to the 950.

    Exp(y, x, 64); barrier; Abs(y, y, 64)     ->     Exp<float, keepsSubnormals>(y, x, 64); Abs(y, y, 64)

Most calls are vector functions there. The chip keeps those in order, so they need no barriers between them.
"""

from dataclasses import replace

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Pipe
from ascendtile.passes.context import Context

from .precision import FLUSHING, algorithm

_NOT_FUNCTIONS = frozenset({"DataCopy", "MrgSort", "Sort32", "TransDataTo5HD", "Transpose"})
"""These are instructions of their own, which keep their barriers."""
_GATHERED_ELEMENTS = 2**16
"""Gather turns its offsets into indices that are as wide as the elements, but at least 16 bits."""


def settle_vector_calls(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    return kernel.with_body(ir.map_statements(kernel.body, _settled))


def _settled(call: ir.Stmt) -> ir.Stmt:
    if not (isinstance(call, ir.Instr) and call.pipe is Pipe.V):
        return call
    if call.name == "Gather":
        _check_reach(call, call.args[1])
    if call.name in FLUSHING:
        dtype, has_strides = call.args[0].buffer.dtype, isinstance(call.args[-1], ir.Struct)
        config = ir.Static(f"AscendC::{call.name}Config", (algorithm(call.name, dtype),))
        call = replace(call, template=(dtype.cpp, *["true"] * has_strides, config))
    return replace(call, in_order=call.name not in _NOT_FUNCTIONS)


def _check_reach(call: ir.Instr, table: ir.Ref) -> None:
    dtype = table.buffer.dtype
    size = min(ir.bounds(table.size)[1], dtype.count_in(table.buffer.root.bytes))
    if dtype.bits <= 16 and size > _GATHERED_ELEMENTS:
        cause = f"this chip gathers {dtype} from at most {_GATHERED_ELEMENTS:,} elements, not {size:,}"
        raise Error(Kind.OVERFLOW, cause, call.span, remedy="use a smaller tile")
