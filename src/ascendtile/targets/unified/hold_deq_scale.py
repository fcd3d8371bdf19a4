"""Keeps the scale of casts from int32 to float16 in a variable, since the 310B has no register for it.

    set_deq_scale(s)                 scale = s
    tile.cast(halves, x, n)    ->    tile.cast(floats, x, n); tile.mul(floats, floats, scale)
                                     tile.cast(halves, floats, n)

On the 310P, the two vector cores would share the one register.
"""

from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware import Memory
from ascendtile.hardware.dtypes import F16, F32
from ascendtile.ops.elementwise import is_scaled, mul, set_deq_scale, tile_cast
from ascendtile.passes.context import Context

from ..basic.vector.views import max_size


def hold_deq_scale(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    scale = ir.unknown("deq_scale", F32, mutable=True)

    def change(stmt: ir.Stmt) -> "ir.Stmt | ir.Block":
        if isinstance(stmt, ir.Call) and stmt.op is set_deq_scale:
            return ir.Assign(scale, ir.cast(ir.cast(stmt["scale"], F16), F32), span=stmt.span)
        return _scaled_cast(stmt, scale) if isinstance(stmt, ir.Call) and is_scaled(stmt) else stmt

    start = ir.Let(ir.const(1, F32), scale, span=kernel.span)
    return kernel.with_body((start, *ir.map_statements(kernel.body, change)))


def _scaled_cast(call: ir.Call, scale: ir.Var) -> ir.Block:
    src, count = call["src"], call["count"]
    most = max_size(src) if ir.same(count, src.size) else min(ir.bounds(count)[1], src.buffer.size)
    floats = ir.Buffer("unscaled", (max(int(most), 1),), F32, Memory.UB, call.span, scratch=True).whole()
    used = floats.with_axis(0, 0, ir.simplify(ir.minimum(count, floats.size)))
    steps = (
        call.with_args(dst=used, mode="CAST_NONE", count=used.size),
        mul(used, used, scale),
        tile_cast(call["dst"], used, "CAST_NONE", used.size),
    )
    return tuple(replace(it, span=call.span) for it in steps)
