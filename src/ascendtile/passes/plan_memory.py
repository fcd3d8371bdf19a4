"""Gives each on-chip buffer an address.

Space that two buffers share must be handed from one to the other, which stalls pipes. So buffers get space
of their own for as long as there is any, and dead space is reused only then.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Arch, Memory, Pipe

from .context import Context
from .options import Options


@dataclass(frozen=True, slots=True)
class Life:
    """The statements, by their order in the text, during which a buffer's contents matter."""

    buffer: ir.Buffer
    first: int
    last: int
    bytes: int
    home: Pipe | None = None
    """For scratch under hand-written sync, the pipe whose work it seems to be."""
    phase: int | None = None
    """What its address should leave, modulo the bank period."""
    drained: float = math.inf
    """The first full barrier after its last use."""

    def first_address(self, lowest: int, arch: Arch) -> int:
        if self.phase is None:
            return int(ir.round_up(lowest, arch.alignment(self.buffer.memory)))
        return lowest + (self.phase - lowest) % arch.bank_period

    def overlaps(self, other: "Life") -> bool:
        return self.first <= other.last and other.first <= self.last


_MayShare = Callable[[Life, Life], bool]


def plan_memory(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    lives = lifetimes(kernel).values()
    plan: dict[ir.Buffer, int] = {}
    for memory in dict.fromkeys(life.buffer.memory for life in lives):
        within = [life for life in lives if life.buffer.memory is memory]
        addresses = place(within, context.options)
        if addresses is None:
            raise _overflow(within, context.options)
        plan |= addresses
    return replace(kernel, addresses=plan)


def lifetimes(kernel: ir.Kernel) -> dict[ir.Buffer, Life]:
    lives: dict[ir.Buffer, Life] = {}
    position = 0
    barriers: list[int] = []

    def extend(buffer: ir.Buffer, first: int, home: Pipe | None) -> None:
        old = lives.get(buffer) or Life(buffer, first, position, buffer.bytes, home)
        lives[buffer] = replace(old, first=min(old.first, first), last=position)

    def visit(stmt: ir.Stmt, home: Pipe | None) -> set[ir.Buffer]:
        nonlocal position
        start = position = position + 1
        if isinstance(stmt, ir.Barrier) and stmt.pipe is None:
            barriers.append(position)
        touched = {b for b in ir.buffers_in(stmt, skip_blocks=True) if b.memory is not Memory.GM}
        lasting = set(touched)
        inner_home = home or (stmt.pipe if isinstance(stmt, ir.Bundle) else None)
        for inner in (inner for block in ir.blocks_of(stmt) for inner in block):
            touched |= visit(inner, inner_home)
        if isinstance(stmt, ir.For | ir.Forever):
            lasting = touched - set(getattr(stmt, "private", ()))
        for buffer in lasting:
            extend(buffer, start, home)
        return touched

    for scope in kernel.body:
        visit(scope, None)
    for buffer, life in lives.items():
        lives[buffer] = replace(life, drained=next((at for at in barriers if at > life.last), math.inf))
    return dict(sorted(lives.items(), key=lambda item: item[0].serial))


def place(lives: Sequence[Life], options: Options) -> dict[ir.Buffer, int] | None:
    """Addresses for the buffers of one memory; None if they do not fit."""
    by_size = sorted(lives, key=lambda life: (life.buffer.scratch, -life.bytes))
    attempts: list[tuple[Sequence[Life], _MayShare, bool]] = [(lives, _never, False)]
    for may_share in _sharing_rules(options):
        attempts += [(by_size, may_share, True), (by_size, may_share, False)]
        attempts.append((sorted(lives, key=lambda life: life.first), may_share, False))
    capacity = options.chip.usable(lives[0].buffer.memory)
    for order, may_share, prefer_fresh in attempts:
        addresses = _first_fit(order, may_share, capacity if prefer_fresh else 0, options.chip.arch)
        if all(addresses[life.buffer] + life.bytes <= _limit(life, options) for life in lives):
            return addresses
    return None


def _limit(life: Life, options: Options) -> int:
    memory = life.buffer.memory
    return options.chip.usable(memory) if life.buffer.address is None else options.chip.capacity(memory)


def _never(a: Life, b: Life) -> bool:
    return False


def _sharing_rules(options: Options) -> list[_MayShare]:
    """From the one that costs least to the one that saves most."""

    def scratch(a: Life, b: Life) -> bool:
        is_ordered = options.auto_sync or a.home is b.home
        return a.buffer.scratch and b.buffer.scratch and is_ordered and not a.overlaps(b)

    def movable(a: Life, b: Life) -> bool:
        is_pinned = any(life.buffer.address is not None and not life.buffer.scratch for life in (a, b))
        return scratch(a, b) or (options.reuse_memory and not is_pinned and dead(a, b))

    def dead(a: Life, b: Life) -> bool:
        # A product fences its own use of L0. Other scratch has only the compiler's sync to protect it.
        in_l0 = a.buffer.memory in (Memory.L0A, Memory.L0B) and (a.buffer.scratch or b.buffer.scratch)
        is_ordered = options.auto_sync or not (a.buffer.scratch or b.buffer.scratch)
        return scratch(a, b) or (not a.overlaps(b) and (in_l0 or (options.reuse_memory and is_ordered)))

    def fenced(a: Life, b: Life) -> bool:
        # Flags written by hand know nothing of the space that is shared here, but a barrier covers it.
        return scratch(a, b) or (movable(a, b) and (a.drained < b.first or b.drained < a.first))

    return [scratch, movable, dead] if options.auto_sync else [scratch, fenced, movable, dead]


def _first_fit(
    lives: Sequence[Life], may_share: _MayShare, fresh_below: int, arch: Arch
) -> dict[ir.Buffer, int]:
    placed = [(life, life.buffer.address) for life in lives if life.buffer.address is not None]
    for life in (life for life in lives if life.buffer.address is None):
        address = _lowest_gap(life, arch, placed) if fresh_below else 0
        if address + life.bytes > fresh_below:
            address = _lowest_gap(life, arch, (item for item in placed if not may_share(life, item[0])))
        placed.append((life, address))
    return {life.buffer: address for life, address in placed}


def _lowest_gap(life: Life, arch: Arch, obstacles: Iterable[tuple[Life, int]]) -> int:
    address = life.first_address(0, arch)
    for start, end in sorted((start, start + other.bytes) for other, start in obstacles):
        if address + life.bytes <= start:
            break
        address = max(address, life.first_address(end, arch))
    return address


def _overflow(lives: Sequence[Life], options: Options) -> Error:
    memory = lives[0].buffer.memory
    count = next(count for count in range(1, len(lives) + 1) if place(lives[:count], options) is None)
    culprit = lives[count - 1].buffer
    addresses = _first_fit(
        sorted(lives, key=lambda life: -life.bytes), _sharing_rules(options)[-1], 0, options.chip.arch
    )
    needed = max(addresses[life.buffer] + life.bytes for life in lives)
    what = "the scratch of this operation" if culprit.scratch else culprit.name
    usable = options.chip.usable(memory)
    cause = f"{what} does not fit in {memory}: {needed:,} bytes are needed, and it has {usable:,}"
    table = "\n".join(
        f"    {row}" for row in memory_table({life.buffer: addresses[life.buffer] for life in lives})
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
