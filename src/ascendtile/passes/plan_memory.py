"""Gives each on-chip buffer an address.

Space that two buffers share must be handed from one to the other, which stalls pipes. So buffers get space
of their own for as long as there is any, and dead space is reused only then.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import reduce
from operator import or_
from typing import NamedTuple

from ascendtile import ir
from ascendtile.analysis.liveness import LiveRange, LiveRanges
from ascendtile.analysis.overlap_index import UnionTree, consecutive
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import BLOCK_BYTES, Arch, Memory, Pipe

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
    is_automatic: bool = False
    """It is first used in a loop that the compiler synchronises, in a kernel that the user does."""
    next_barrier: int = 0
    """The first full barrier after its last use, or else the end of the kernel."""

    def first_address(self, lowest: int, arch: Arch) -> int:
        return int(ir.round_up(lowest, arch.alignment(self.buffer.memory)))


class _Sort(NamedTuple):
    """All that the rules for sharing ask of a buffer, apart from when it is live."""

    is_scratch: bool
    is_pinned: bool = False
    home: Pipe | None = None
    is_automatic: bool = False

    @staticmethod
    def of(item: Allocation) -> "_Sort":
        if item.buffer.scratch:
            return _Sort(is_scratch=True, home=item.home, is_automatic=item.is_automatic)
        return _Sort(is_scratch=False, is_pinned=item.buffer.address is not None)


class _Sharing(Enum):
    """When two buffers may have the same space."""

    __hash__ = object.__hash__

    NEVER = auto()
    IF_DEAD = auto()
    ACROSS_BARRIER = auto()


_Rule = Callable[[_Sort, _Sort], _Sharing]
_Table = dict[_Sort, dict[_Sort, _Sharing]]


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
    automatic: set[int] = set()
    for number, stmt in enumerate(liveness.statements):
        if isinstance(stmt, ir.Barrier) and stmt.pipe is None:
            barriers.append(number)
        elif isinstance(stmt, ir.Bundle) and stmt.pipe and number not in homes:
            homes |= dict.fromkeys(range(number, liveness.extents[stmt].last + 1), stmt.pipe)
        elif isinstance(stmt, ir.For) and stmt.is_automatic:
            automatic.update(range(number, liveness.extents[stmt].last + 1))
    barriers.append(len(liveness.statements))
    found = {}
    buffers = (it for it in liveness.ranges if isinstance(it, ir.Buffer) and it.memory is not Memory.GM)
    for buffer in sorted(buffers, key=lambda buffer: buffer.serial):
        live, first = liveness.ranges[buffer], liveness.first_uses[buffer]
        if buffer.is_shared:
            live = LiveRange(0, len(liveness.statements) - 1)
        barrier = barriers[bisect_right(barriers, live.last)]
        found[buffer] = Allocation(
            buffer, live, buffer.bytes, homes.get(first), first in automatic, next_barrier=barrier
        )
    return found


def place(allocations: Sequence[Allocation], options: Options) -> dict[ir.Buffer, int] | None:
    """Addresses for the buffers of one memory; None if they do not fit."""
    memory, arch = allocations[0].buffer.memory, options.chip.arch
    pinned = (item for item in allocations if item.buffer.address is not None)
    if any((item.buffer.address or 0) + item.bytes > options.chip.capacity(memory) for item in pinned):
        return None
    by_size = sorted(allocations, key=lambda item: (item.buffer.scratch, -item.bytes))
    by_start = sorted(allocations, key=lambda item: item.live.first)
    apart, *tables = _tables(allocations, [_never, *_sharing_rules(memory, options)])
    attempts = [(list(allocations), apart, False)]
    for table in tables or [apart]:
        attempts += [(by_size, table, True), (by_size, table, False), (by_start, table, False)]
    limit = options.chip.usable(memory)
    plans = (_first_fit(order, table, arch, limit, prefer_fresh) for order, table, prefer_fresh in attempts)
    return next(filter(None, plans), None)


def has_room(allocations: Sequence[Allocation], options: Options) -> bool:
    """Whether more stages fit. They may not force buffers to share space under hand-written flags."""
    return bool(place(allocations, options if options.auto_sync else replace(options, reuse_memory=False)))


def _tables(allocations: Sequence[Allocation], rules: list[_Rule]) -> list[_Table]:
    """What each rule says of these buffers, without the rules that say nothing new."""
    sorts = set(map(_Sort.of, allocations))
    tables = [{a: {b: rule(a, b) for b in sorts} for a in sorts} for rule in rules]
    return [table for number, table in enumerate(tables) if table not in tables[:number]]


def _never(a: _Sort, b: _Sort) -> _Sharing:
    return _Sharing.NEVER


def _sharing_rules(memory: Memory, options: Options) -> list[_Rule]:
    """Rules for which buffers may share space, from the one that stalls least to the one that saves most."""

    def scratch(a: _Sort, b: _Sort) -> _Sharing:
        is_ordered = options.auto_sync or a.home is b.home or a.is_automatic or b.is_automatic
        return _Sharing.IF_DEAD if a.is_scratch and b.is_scratch and is_ordered else _Sharing.NEVER

    def dead(a: _Sort, b: _Sort) -> _Sharing:
        # A product fences its own use of L0. Other scratch has only the compiler's sync to protect it.
        has_scratch = a.is_scratch or b.is_scratch
        in_l0 = memory in (Memory.L0A, Memory.L0B) and has_scratch
        is_ordered = options.auto_sync or not has_scratch
        return _Sharing.IF_DEAD if in_l0 or (options.reuse_memory and is_ordered) else scratch(a, b)

    def movable(a: _Sort, b: _Sort) -> _Sharing:
        return dead(a, b) if options.reuse_memory and not (a.is_pinned or b.is_pinned) else scratch(a, b)

    def fenced(a: _Sort, b: _Sort) -> _Sharing:
        # Flags written by hand know nothing of the space that is shared here, but a barrier covers it.
        return scratch(a, b) if movable(a, b) is scratch(a, b) else _Sharing.ACROSS_BARRIER

    return [scratch, movable, dead] if options.auto_sync else [scratch, fenced, movable, dead]


class _Occupancy:
    """The blocks of a memory that the buffers of one sort take, and when."""

    def __init__(self, statements: int, asked: set[_Sharing]) -> None:
        self._ever = 0
        self._trees = {sharing: UnionTree(statements) for sharing in asked - {_Sharing.NEVER}}

    def add(self, item: Allocation, blocks: int) -> None:
        self._ever |= blocks
        for sharing, tree in self._trees.items():
            tree.add(*self._held(item, sharing), blocks)

    def barred(self, item: Allocation, sharing: _Sharing) -> int:
        """The blocks that another buffer cannot have."""
        tree = self._trees.get(sharing)
        return tree.union(*self._held(item, sharing)) if tree else self._ever

    @staticmethod
    def _held(item: Allocation, sharing: _Sharing) -> tuple[int, int]:
        return item.live if sharing is _Sharing.IF_DEAD else (item.live.first, item.next_barrier)


def _first_fit(
    allocations: Sequence[Allocation],
    sharing: _Table,
    arch: Arch,
    limit: float = math.inf,
    prefer_fresh: bool = False,
) -> dict[ir.Buffer, int]:
    """Each buffer in turn takes the lowest address that it may. The plan is empty if they do not fit."""
    statements = max(max(item.live.last, item.next_barrier) for item in allocations) + 1
    taken = {sort: _Occupancy(statements, set(others.values())) for sort, others in sharing.items()}
    addresses, used = {}, 0

    def lowest(item: Allocation) -> int:
        if prefer_fresh and (fresh := _lowest_gap(item, arch, used)) + item.bytes <= limit:
            return fresh
        barred = (taken[other].barred(item, how) for other, how in sharing[_Sort.of(item)].items())
        return _lowest_gap(item, arch, reduce(or_, barred))

    for item in sorted(allocations, key=lambda item: item.buffer.address is None):
        address = item.buffer.address
        if address is None and (address := lowest(item)) + item.bytes > limit:
            return {}
        assert address is not None
        addresses[item.buffer], blocks = address, _blocks(address, item.bytes)
        taken[_Sort.of(item)].add(item, blocks)
        used |= blocks
    return addresses


def _blocks(address: int, size: int) -> int:
    first = address // BLOCK_BYTES
    return consecutive(first, ir.ceil_div(address + size, BLOCK_BYTES) - first)


def _lowest_gap(item: Allocation, arch: Arch, barred: int) -> int:
    # Each step doubles the length of the free run that a block must begin.
    starts, length, needed = ~barred, 1, item.bytes // BLOCK_BYTES
    while length < needed:
        step = min(length, needed - length)
        starts, length = starts & starts >> step, length + step
    address = item.first_address(0, arch)
    while not (rest := starts >> address // BLOCK_BYTES) & 1:
        address = item.first_address(address + ((rest & -rest).bit_length() - 1) * BLOCK_BYTES, arch)
    return address


def _overflow(allocations: Sequence[Allocation], options: Options) -> Error:
    memory = allocations[0].buffer.memory
    fitting = bisect_left(
        range(len(allocations)), True, key=lambda n: not place(allocations[: n + 1], options)
    )
    culprit = allocations[fitting].buffer
    by_size = sorted(allocations, key=lambda item: -item.bytes)
    (tightest,) = _tables(allocations, _sharing_rules(memory, options)[-1:])
    addresses = _first_fit(by_size, tightest, options.chip.arch)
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
