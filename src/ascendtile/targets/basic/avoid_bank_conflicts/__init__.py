"""Moves the buffers in UB so that the operands of a vector instruction do not wait for each other.

A repeat covers 256 bytes, which is half of the groups of banks. Two sources must lie in opposite halves. A
result is written while the next repeat is read, so it must lie in the same half as a source, or in another
64 KB of UB. So `a = a + b` runs at full rate only if `b` is both far from `a` and out of step with it.

The search takes each buffer that has a conflict out of the layout, and puts it back where the least time is
lost. Buffers that the planner overlaid move together, so at the end single ones are tried in the gaps.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware import Memory
from ascendtile.passes import PassConfigKey
from ascendtile.passes.context import Context

from .conflicts import Conflicts
from .gaps import Lifetimes
from .layouts import Layout, first_layout

_ROUNDS = 3
_SMALL_BYTES = 1024
_MOST_MOVED, _WORTHWHILE = 12, 0.9
"""So many of the busiest buffers are tried in gaps. That may cost flags, so it must gain a tenth."""
_EFFORT = 12_000
"""The search ends after it has looked at so many instructions, which takes some tens of milliseconds."""


def avoid_bank_conflicts(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    if not context.wants(PassConfigKey.AVOID_BANK_CONFLICTS):
        return kernel
    conflicts = Conflicts(kernel.body, context.options.chip)
    if not (before := conflicts.cycles(kernel.addresses)):
        return kernel
    lifetimes = Lifetimes(kernel.body, context.options)
    layout = first_layout(kernel, conflicts.buffers, lifetimes)
    improved = _improved(layout, conflicts).addresses if layout else None
    addresses = improved if improved and conflicts.cycles(improved) < before else kernel.addresses
    addresses = _with_gaps_used(addresses, conflicts, lifetimes)
    if (after := conflicts.cycles(addresses)) >= before:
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


def _with_gaps_used(
    start: Mapping[ir.Buffer, int], conflicts: Conflicts, lifetimes: Lifetimes
) -> Mapping[ir.Buffer, int]:
    """The busiest buffers are all placed afresh, or else moved one at a time. Small ones make way."""
    busy = [it for it in conflicts.buffers[:_MOST_MOVED] if it in lifetimes.vector_only]
    unpinned = (it for it in start if it.memory is Memory.UB and it.address is None)
    small = [it for it in unpinned if it.bytes <= _SMALL_BYTES and it not in conflicts.buffers]
    best, least = start, _WORTHWHILE * conflicts.cycles(start)
    for removed in ({*small, *busy}, set(small)):
        addresses = {buffer: at for buffer, at in start.items() if buffer not in removed}
        is_placed = least and all(_place(it, addresses, conflicts, lifetimes) for it in busy * 2)
        if is_placed and (cycles := conflicts.cycles(addresses)) < least:
            whole = lifetimes.with_added(small, addresses)
            best, least = (whole, cycles) if whole else (best, least)
    return best


def _place(
    buffer: ir.Buffer, addresses: dict[ir.Buffer, int], conflicts: Conflicts, lifetimes: Lifetimes
) -> bool:
    """Give a buffer its best address, if there is one."""
    best = addresses.get(buffer)
    least = math.inf if best is None else conflicts.cycles(addresses, buffer)
    for address in list(lifetimes.places_for(buffer, addresses)) if least else ():
        addresses[buffer] = address
        if (cycles := conflicts.cycles(addresses, buffer, least)) < least:
            least, best = cycles, address
    if best is not None:
        addresses[buffer] = best
    return best is not None
