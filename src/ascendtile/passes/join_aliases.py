"""Shows the passes which parameters share memory in a call, so that they order and keep each access.

    kernel(x, x):          copy(X[i], a); copy(a, Y[i])   ->   copy(X[i], a); copy(a, X[i])
    kernel(x[1:], x[:-1]): the same, but Y becomes a view of X whose place in it is unknown

Passes tell tensors apart by their roots, so neither case needs code of its own in them.
"""

from dataclasses import replace

from ascendtile import ir

from .context import Context


def join_aliases(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    joined: dict[ir.Buffer, ir.Buffer] = {}
    for param, other, is_same in context.options.aliases:
        joined[param] = joined.get(other, other) if is_same else replace(param, base=other)
    return kernel.with_body(ir.Rewriter(buffers=joined)(kernel.body)) if joined else kernel
