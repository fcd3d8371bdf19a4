"""Refuses all work on int4 and the 8-bit floats but copies, casts and products. No unit computes in them."""

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware.dtypes import STORED
from ascendtile.ops import op_of

from .context import Context

_REMEDY = "convert it to float16 with T.tile.cast"


def check_stored_dtypes(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    for stmt in ir.statements(kernel.body):
        for node in ir.walk(stmt, skip_blocks=True):
            if isinstance(node, ir.Load | ir.Store) and (buffer := node.buffer).dtype in STORED:
                cause = (
                    f"{buffer.name} is {buffer.dtype}, whose elements cannot be read or written one by one"
                )
                raise Error(Kind.TYPE, cause, stmt.span, remedy=_REMEDY)
            if isinstance(node, ir.Region) and node.dtype in STORED:
                assert isinstance(stmt, ir.Call)
                if not op_of(stmt).takes_stored_dtypes:
                    cause = f"T.{stmt.op.name} does not take {node.dtype}, the dtype of {node.name}"
                    raise Error(Kind.TYPE, cause, stmt.span, remedy=_REMEDY)
    return kernel
