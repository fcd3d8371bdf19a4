"""Places the operands of a vector instruction in different groups of UB's banks.

A repeat reads 256 bytes, which is half of the groups. Two operands therefore never use the same group at
once if they begin 256 bytes apart, modulo 512.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import combinations

from ascendtile import ir
from ascendtile.analysis.liveness import LiveRanges
from ascendtile.hardware import Memory, Pipe

from ..context import Context
from ..options import PassConfigKey
from ..plan_memory import allocations_of, by_memory, place

# A loop that is longer, or of unknown length, counts as this many iterations.
_MAX_ITERATIONS = 64
_Rivals = dict[ir.Buffer, Counter[ir.Buffer]]


def avoid_bank_conflicts(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    if not context.wants(PassConfigKey.AVOID_BANK_CONFLICTS):
        return kernel
    rivals: _Rivals = defaultdict(Counter)
    _weigh(kernel.body, 1, rivals, context.arch.bank_period)
    if not rivals:
        return kernel
    phases: dict[ir.Buffer, int] = {}
    for buffer in sorted(rivals, key=lambda buffer: (-rivals[buffer].total(), buffer.serial)):
        costs = {
            phase: sum(w for other, w in rivals[buffer].items() if phases.get(other) == phase)
            for phase in (0, context.arch.bank_period // 2)
        }
        phases[buffer] = min(costs, key=costs.__getitem__)
    in_ub = by_memory(allocations_of(LiveRanges(kernel.body)).values())[Memory.UB]
    addresses = place([replace(item, phase=phases.get(item.buffer)) for item in in_ub], context.options)
    plain = {item.buffer: kernel.addresses[item.buffer] for item in in_ub}
    # Padding must not cost so much room that buffers have to share it.
    if addresses is None or _sharing(addresses) > _sharing(plain):
        cause, remedy = "UB has no room for the padding", "leave 256 bytes of UB free for each buffer"
        context.hold_back(PassConfigKey.AVOID_BANK_CONFLICTS, kernel.span, cause, remedy)
        return kernel
    context.remark("avoid_bank_conflicts", kernel.span, f"{len(phases)} buffers are staggered in UB")
    return replace(kernel, addresses={**kernel.addresses, **addresses})


def _sharing(addresses: dict[ir.Buffer, int]) -> int:
    """How many pairs of the user's buffers overlap."""
    spans = sorted((at, at + buffer.bytes) for buffer, at in addresses.items() if not buffer.scratch)
    return sum(bisect_left(spans, (end,)) - number - 1 for number, (_, end) in enumerate(spans))


def _weigh(block: ir.Block, runs: int, rivals: _Rivals, period: int) -> None:
    for stmt in block:
        if isinstance(stmt, ir.Instr) and stmt.pipe is Pipe.V:
            refs = [ref for ref in stmt.args if isinstance(ref, ir.Ref) and ref.buffer.root.bytes >= period]
            for a, b in combinations(refs, 2):
                if a.buffer.root is not b.buffer.root:
                    # Two reads clash in any bank of a group, but a read and a write only in the same bank.
                    weight = (
                        runs * int(min(ir.bounds(a.size)[1], a.buffer.size)) * (2 if a.mode is b.mode else 1)
                    )
                    rivals[a.buffer.root][b.buffer.root] += weight
                    rivals[b.buffer.root][a.buffer.root] += weight
        iterations = int(min(ir.bounds(stmt.extent)[1], _MAX_ITERATIONS)) if isinstance(stmt, ir.For) else 1
        for inner in ir.blocks_of(stmt):
            _weigh(inner, runs * iterations, rivals, period)
