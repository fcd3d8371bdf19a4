"""Moves the buffers of the bias table to UB, on a chip that has no such table."""

from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware import Memory
from ascendtile.passes.context import Context


def move_biases(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    if context.arch.owner(Memory.BT):
        return kernel
    tables = (it for it in ir.buffers_in(kernel.body) if it.memory is Memory.BT)
    moved = {it: replace(it, shape=it.stored_shape, memory=Memory.UB, address=None) for it in tables}
    return kernel.with_body(ir.Rewriter(buffers=moved)(kernel.body)) if moved else kernel
