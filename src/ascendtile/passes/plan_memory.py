"""Gives each on-chip buffer an address.

Space that two buffers share must be handed from one to the other, which stalls pipes. So buffers get space
of their own for as long as there is any, and dead space is reused only then.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ascendtile import ir
from ascendtile.analysis.liveness import LiveRange, LiveRanges
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Arch, Memory, Pipe

from .context import Context
from .options import Options


@dataclass(frozen=True, slots=True)
class Allocation:
    """A buffer that needs an address."""

    buffer: ir.Buffer
    live: LiveRange
    bytes: int
    home: Pipe | None = None
    """The pipe of the bundle that first uses the buffer. Hand-written flags order scratch only there."""
    phase: int | None = None
    """The remainder that the address should have, modulo the bank period."""
    next_barrier: float = math.inf
    """The first full barrier after its last use."""

    def first_address(self, lowest: int, arch: Arch) -> int:
        if self.phase is None:
            return int(ir.round_up(lowest, arch.alignment(self.buffer.memory)))
        return lowest + (self.phase - lowest) % arch.bank_period


_MayShare = Callable[[Allocation, Allocation], bool]


def plan_memory(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    plan: dict[ir.Buffer, int] = {}
    for allocations in by_memory(allocations_of(LiveRanges(kernel.body)).values()).values():
        addresses = place(allocations, context.options)
        if addresses is None:
            raise _overflow(allocations, context.options)
        plan |= addresses
    return replace(kernel, addresses=plan)


def by_memory(allocations: Iterable[Allocation]) -> dict[Memory, list[Allocation]]:
    groups: dict[Memory, list[Allocation]] = {}
    for item in allocations:
        groups.setdefault(item.buffer.memory, []).append(item)
    return groups


def allocations_of(liveness: LiveRanges) -> dict[ir.Buffer, Allocation]:
    """One for each on-chip buffer, in the order in which the buffers were made."""
    barriers: list[int] = []
    homes: dict[int, Pipe] = {}
    for number, stmt in enumerate(liveness.statements):
        if isinstance(stmt, ir.Barrier) and stmt.pipe is None:
            barriers.append(number)
        elif isinstance(stmt, ir.Bundle) and stmt.pipe and number not in homes:
            homes |= dict.fromkeys(range(number, liveness.extents[stmt].last + 1), stmt.pipe)
    found = {}
    buffers = (it for it in liveness.ranges if isinstance(it, ir.Buffer) and it.memory is not Memory.GM)
    for buffer in sorted(buffers, key=lambda buffer: buffer.serial):
        live, home = liveness.ranges[buffer], homes.get(liveness.first_uses[buffer])
        barrier = next((number for number in barriers if number > live.last), math.inf)
        found[buffer] = Allocation(buffer, live, buffer.bytes, home, next_barrier=barrier)
    return found


def place(allocations: Sequence[Allocation], options: Options) -> dict[ir.Buffer, int] | None:
    """Addresses for the buffers of one memory; None if they do not fit."""
    by_size = sorted(allocations, key=lambda item: (item.buffer.scratch, -item.bytes))
    attempts: list[tuple[Sequence[Allocation], _MayShare, bool]] = [(allocations, _never, False)]
    for may_share in _sharing_rules(options):
        attempts += [(by_size, may_share, True), (by_size, may_share, False)]
        attempts.append((sorted(allocations, key=lambda item: item.live.first), may_share, False))
    capacity = options.chip.usable(allocations[0].buffer.memory)
    for order, may_share, prefer_fresh in attempts:
        addresses = _first_fit(order, may_share, capacity if prefer_fresh else 0, options.chip.arch)
        if all(addresses[item.buffer] + item.bytes <= _limit(item, options) for item in allocations):
            return addresses
    return None


def _limit(item: Allocation, options: Options) -> int:
    memory = item.buffer.memory
    return options.chip.usable(memory) if item.buffer.address is None else options.chip.capacity(memory)


def _never(a: Allocation, b: Allocation) -> bool:
    return False


def _sharing_rules(options: Options) -> list[_MayShare]:
    """Rules for which buffers may share space, from the one that stalls least to the one that saves most."""

    def scratch(a: Allocation, b: Allocation) -> bool:
        is_ordered = options.auto_sync or a.home is b.home
        return a.buffer.scratch and b.buffer.scratch and is_ordered and not a.live.overlaps(b.live)

    def movable(a: Allocation, b: Allocation) -> bool:
        is_pinned = any(item.buffer.address is not None and not item.buffer.scratch for item in (a, b))
        return scratch(a, b) or (options.reuse_memory and not is_pinned and dead(a, b))

    def dead(a: Allocation, b: Allocation) -> bool:
        # A product fences its own use of L0. Other scratch has only the compiler's sync to protect it.
        in_l0 = a.buffer.memory in (Memory.L0A, Memory.L0B) and (a.buffer.scratch or b.buffer.scratch)
        is_ordered = options.auto_sync or not (a.buffer.scratch or b.buffer.scratch)
        return scratch(a, b) or (
            not a.live.overlaps(b.live) and (in_l0 or (options.reuse_memory and is_ordered))
        )

    def fenced(a: Allocation, b: Allocation) -> bool:
        # Flags written by hand know nothing of the space that is shared here, but a barrier covers it.
        return scratch(a, b) or (
            movable(a, b) and (a.next_barrier < b.live.first or b.next_barrier < a.live.first)
        )

    return [scratch, movable, dead] if options.auto_sync else [scratch, fenced, movable, dead]


def _first_fit(
    allocations: Sequence[Allocation], may_share: _MayShare, fresh_below: int, arch: Arch
) -> dict[ir.Buffer, int]:
    placed = [(item, item.buffer.address) for item in allocations if item.buffer.address is not None]
    for item in (item for item in allocations if item.buffer.address is None):
        address = _lowest_gap(item, arch, placed) if fresh_below else 0
        if address + item.bytes > fresh_below:
            address = _lowest_gap(item, arch, (other for other in placed if not may_share(item, other[0])))
        placed.append((item, address))
    return {item.buffer: address for item, address in placed}


def _lowest_gap(item: Allocation, arch: Arch, obstacles: Iterable[tuple[Allocation, int]]) -> int:
    address = item.first_address(0, arch)
    for start, end in sorted((start, start + other.bytes) for other, start in obstacles):
        if address + item.bytes <= start:
            break
        address = max(address, item.first_address(end, arch))
    return address


def _overflow(allocations: Sequence[Allocation], options: Options) -> Error:
    memory = allocations[0].buffer.memory
    count = next(
        count for count in range(1, len(allocations) + 1) if place(allocations[:count], options) is None
    )
    culprit = allocations[count - 1].buffer
    addresses = _first_fit(
        sorted(allocations, key=lambda item: -item.bytes), _sharing_rules(options)[-1], 0, options.chip.arch
    )
    needed = max(addresses[item.buffer] + item.bytes for item in allocations)
    what = "the scratch of this operation" if culprit.scratch else culprit.name
    usable = options.chip.usable(memory)
    cause = f"{what} does not fit in {memory}: {needed:,} bytes are needed, and it has {usable:,}"
    table = "\n".join(
        f"    {row}" for row in memory_table({item.buffer: addresses[item.buffer] for item in allocations})
    )
    reuse = "" if options.reuse_memory else ", or turn on TL_ASCEND_MEMORY_PLANNING to reuse dead space"
    return Error(Kind.OVERFLOW, f"{cause}\n{table}", culprit.span, remedy=f"use smaller tiles{reuse}")


def memory_table(addresses: Mapping[ir.Buffer, int]) -> list[str]:
    rows = [("buffer", "memory", "type", "address", "bytes", "line")]
    for buffer, address in sorted(
        addresses.items(), key=lambda item: (item[0].memory.name, item[1], item[0].serial)
    ):
        kind, line = f"{buffer.dtype}{ir.show(buffer.shape)}", str(buffer.span.line if buffer.span else "")
        rows.append((buffer.name, str(buffer.memory), kind, f"{address:,}", f"{buffer.bytes:,}", line))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(w) if n < 3 else cell.rjust(w)
            for n, (cell, w) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    ]
