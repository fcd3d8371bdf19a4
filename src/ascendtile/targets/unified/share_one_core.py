"""Runs the whole grid on one AI Core, if the kernel stores rows that may be shorter than a block.

The scalar unit makes such stores, and writes back whole lines of its cache. Two cores would overwrite each
other's elements.
"""

from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware import Memory
from ascendtile.passes.context import Context


def share_one_core(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    if not context.short_stores or not kernel.body or ir.proves(kernel.blocks <= 1):
        return kernel
    (scope,) = kernel.body
    assert isinstance(scope, ir.Scope)
    text = "one core runs all the blocks, as this may store fewer than 32 bytes in a row"
    context.remark("share_one_core", context.short_stores[0], text)
    on_chip = tuple(it for it in ir.buffers_in(scope) if it.memory is not Memory.GM)
    loop = ir.For(kernel.blocks, kernel.cid, scope.body, private=on_chip, span=kernel.span)
    return replace(kernel, blocks=1, cid=ir.counter("core", 1), body=(replace(scope, body=(loop,)),))
