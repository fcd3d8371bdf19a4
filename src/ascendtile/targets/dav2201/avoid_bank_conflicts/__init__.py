"""Moves the buffers in UB so that the operands of a vector instruction do not wait for each other.

A repeat covers 256 bytes, which is half of the groups of banks. Two sources must lie in opposite halves. A
result is written while the next repeat is read, so it must lie in the same half as a source, or in another
64 KB of UB. So `a = a + b` runs at full rate only if `b` is both far from `a` and out of step with it.

The search takes each buffer that has a conflict out of the layout, and puts it back where the least time is
lost.
"""

from dataclasses import replace

from ascendtile import ir
from ascendtile.passes import PassConfigKey
from ascendtile.passes.context import Context

from .conflicts import Conflicts
from .layouts import Layout, first_layout

_ROUNDS = 3
_EFFORT = 12_000
"""The search ends after it has looked at so many instructions, which takes some tens of milliseconds."""


def avoid_bank_conflicts(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    if not context.wants(PassConfigKey.AVOID_BANK_CONFLICTS):
        return kernel
    conflicts = Conflicts(kernel.body, context.arch)
    if not (before := conflicts.cycles(kernel.addresses)):
        return kernel
    layout = first_layout(kernel, conflicts.buffers, context.options)
    addresses = _improved(layout, conflicts).addresses if layout else None
    if addresses is None or (after := conflicts.cycles(addresses)) >= before:
        cause = "no other layout that fits in UB has fewer conflicts"
        context.hold_back(PassConfigKey.AVOID_BANK_CONFLICTS, kernel.span, cause, "leave some of UB free")
        return kernel
    text = f"the layout of UB avoids {1 - after / before:.0%} of the cycles that conflicts would take"
    context.remark("avoid_bank_conflicts", kernel.span, text)
    return replace(kernel, addresses={**kernel.addresses, **addresses})


def _improved(layout: Layout, conflicts: Conflicts) -> Layout:
    assert layout.addresses is not None
    least, trials = conflicts.cycles(layout.addresses), _EFFORT // len(conflicts.instructions)
    for _ in range(_ROUNDS):
        start = layout
        for buffer in conflicts.buffers:
            assert layout.addresses is not None
            if trials <= 0 or not conflicts.cycles(layout.addresses, buffer):
                continue
            for other in layout.with_moved(buffer):
                trials -= 1
                if other.addresses and (cycles := conflicts.cycles(other.addresses, most=least)) < least:
                    layout, least = other, cycles
        if layout is start:
            break
    return layout
