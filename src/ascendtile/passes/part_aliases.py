"""Undoes `join_aliases`: each view of a parameter gets the pointer of that parameter back."""

from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware import Memory

from .context import Context


def part_aliases(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    if not (aliases := context.options.aliases):
        return kernel
    # A view keeps its parameter's serial, as do the views that lowering makes of it.
    params = {alias.param.serial: alias.param for alias in aliases}
    used = (node.buffer for node in ir.walk(kernel.body) if isinstance(node, ir.Ref | ir.Load | ir.Store))
    views = {it for it in used if it.memory is Memory.GM and it.serial in params}
    parted = {view: replace(view, base=params[view.serial]) for view in views}
    shared = {alias.other for alias in aliases}
    uncached = tuple(tensor for tensor in kernel.uncached if tensor not in shared)
    return replace(kernel, body=ir.Rewriter(buffers=parted)(kernel.body), uncached=uncached)
