"""Starts the scale of casts from int32 to float16 at 1, since a launch does not reset its register.

                                                set_deq_scale(1.0)
tile.cast(halves, integers, "CAST_NONE", n) ->  tile.cast(halves, integers, "CAST_NONE", n)
"""

from dataclasses import replace

from ascendtile import ir
from ascendtile.ops.elementwise import is_scaled, set_deq_scale

from .context import Context


def reset_deq_scale(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    first = next(filter(is_scaled, ir.find(kernel.body, ir.Call)), None)
    if first is None:
        return kernel
    return kernel.with_body((replace(set_deq_scale(1.0), span=first.span), *kernel.body))
