"""Shows the passes which parameters share memory in a call, so that they order and keep each access.

    kernel(x, x):          copy(X[i], a); copy(a, Y[i])   ->   copy(X[i], a); copy(a, X[i])
    kernel(x[1:], x[:-1]): the same, but Y becomes a view of X whose place in it is unknown

Passes tell tensors apart by their roots, so neither case needs code of its own in them.
"""

from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware import Memory

from .context import Context


def join_aliases(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    joined: dict[ir.Buffer, ir.Buffer] = {}
    for param, other, is_same in context.options.aliases:
        joined[param] = joined.get(other, other) if is_same else replace(param, base=other)
    return kernel.with_body(ir.Rewriter(buffers=joined)(kernel.body)) if joined else kernel


def part_aliases(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    """Give each view its own pointer back."""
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
