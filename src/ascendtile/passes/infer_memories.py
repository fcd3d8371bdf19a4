"""Chooses the memory of each `alloc_shared` and `alloc_fragment` buffer from its uses."""

from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware import Memory
from ascendtile.ops import copies, op_of

from .context import Context


def infer_memories(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    calls = list(ir.find(kernel.body, ir.Call))
    chosen: dict[ir.Buffer, Memory] = {}
    for call in calls:
        for name, memory in op_of(call).operand_memories.items():
            if call[name] is not None:
                chosen.setdefault(call[name].buffer.root, memory)
    for call in (call for call in calls if call.op is copies.copy):
        target = call["dst"].buffer.root
        if (chosen.get(target) if target.inferred else target.memory) in (Memory.L0A, Memory.L0B, Memory.BT):
            chosen.setdefault(call["src"].buffer.root, Memory.L1)
    # What no product touches can only be the vector unit's.
    moved = {
        buffer: replace(buffer, memory=chosen.get(buffer, Memory.UB))
        for buffer in ir.buffers_in(kernel.body)
        if buffer.inferred and buffer.memory is not chosen.get(buffer, Memory.UB)
    }
    return kernel.with_body(ir.Rewriter(buffers=moved)(kernel.body)) if moved else kernel
