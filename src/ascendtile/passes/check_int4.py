"""Refuses all work on int4 but copies, casts and products, since an element has no address of its own."""

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware.dtypes import I4
from ascendtile.ops import op_of

from .context import Context

_REMEDY = "convert it to float16 with T.tile.cast"


def check_int4(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    for stmt in ir.statements(kernel.body):
        for node in ir.walk(stmt, skip_blocks=True):
            if isinstance(node, ir.Load | ir.Store) and node.buffer.dtype is I4:
                cause = f"{node.buffer.name} is int4, whose elements cannot be read or written one by one"
                raise Error(Kind.TYPE, cause, stmt.span, remedy=_REMEDY)
            if isinstance(node, ir.Region) and node.dtype is I4:
                assert isinstance(stmt, ir.Call)
                if not op_of(stmt).takes_int4:
                    cause = f"T.{stmt.op.name} does not take int4, the dtype of {node.name}"
                    raise Error(Kind.TYPE, cause, stmt.span, remedy=_REMEDY)
    return kernel
