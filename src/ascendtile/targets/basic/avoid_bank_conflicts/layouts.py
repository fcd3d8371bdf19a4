"""Layouts of UB in which no two buffers share space, unless the planner let them or it costs no flag."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ascendtile import ir
from ascendtile.analysis.liveness import LiveRange
from ascendtile.hardware import Memory
from ascendtile.lazy import cached_property
from ascendtile.passes.options import Options

from .gaps import Lifetimes


class _Piece(NamedTuple):
    """Buffers that the planner overlaid, and that move as one."""

    offsets: dict[ir.Buffer, int]
    bytes: int
    live: LiveRange | None = None
    """Given for one buffer that only the vector pipe uses. It may lie over another such that is dead."""
    phase: int | None = None
    """The remainder of its address by the bank period, if that matters."""

    def may_join(self, slot: "_Slot") -> bool:
        return all(self.live and it.live and not self.live.overlaps(it.live) for it in slot)


_Slot = tuple[_Piece, ...]
"""Pieces that take the same space in turn."""


@dataclass(frozen=True)
class Layout:
    banks: tuple[tuple[_Slot, ...], ...]
    """For each span of UB's banks, the slots that start at its start, or as near to it as there is room."""
    pinned: tuple[_Piece, ...]
    """Their offsets are their addresses, and their `bytes` their ends."""
    options: Options

    @cached_property
    def addresses(self) -> dict[ir.Buffer, int] | None:
        """None if it does not fit."""
        arch, limit = self.options.chip.arch, self.options.chip.usable(Memory.UB)
        taken = [(min(it.offsets.values()), it.bytes) for it in self.pinned]
        found = {buffer: at for it in self.pinned for buffer, at in it.offsets.items()}
        needs = [sum(_most_bytes(slot, arch.bank_period) for slot in bank) for bank in self.banks]
        room, free = limit - sum(end - start for start, end in taken), 0
        for number, bank in enumerate(self.banks):
            free = max(free, min(number * arch.bank_span, room - sum(needs[number:])))
            for slot in bank:
                lowest = free
                for piece in slot:
                    at = _first_address(piece, lowest, taken, arch.bank_period)
                    for buffer, offset in piece.offsets.items():
                        found[buffer] = at + offset
                    free = max(free, at + piece.bytes)
        return found if free <= limit else None

    def with_moved(self, buffer: ir.Buffer) -> Iterator["Layout"]:
        """The layouts that have this buffer's piece in another place or phase."""
        own = next((it for bank in self.banks for slot in bank for it in slot if buffer in it.offsets), None)
        if own is None:
            return
        rest = [
            tuple(filter(None, (tuple(it for it in slot if it is not own) for slot in bank)))
            for bank in self.banks
        ]
        period = self.options.chip.arch.bank_period
        for phase in (0, period // 2):
            piece = own._replace(phase=(phase - own.offsets[buffer]) % period)
            for number, bank in enumerate(rest):
                for changed in _with_added(bank, piece):
                    yield replace(self, banks=(*rest[:number], changed, *rest[number + 1 :]))


def _with_added(bank: tuple[_Slot, ...], piece: _Piece) -> Iterator[tuple[_Slot, ...]]:
    for at in dict.fromkeys((0, len(bank) // 2, len(bank))):
        yield *bank[:at], (piece,), *bank[at:]
    for at, slot in enumerate(bank):
        if 2 * slot[0].bytes > piece.bytes and piece.may_join(slot):
            yield *bank[:at], (*slot, piece), *bank[at + 1 :]


def _most_bytes(slot: _Slot, period: int) -> int:
    return max(it.bytes + (it.phase is not None) * period for it in slot)


def _first_address(piece: _Piece, lowest: int, taken: Iterable[tuple[int, int]], period: int) -> int:
    def in_phase(address: int) -> int:
        return address if piece.phase is None else address + (piece.phase - address) % period

    address = in_phase(lowest)
    for start, end in taken:
        if address < end and start < address + piece.bytes:
            address = in_phase(end)
    return address


def first_layout(kernel: ir.Kernel, busy: Sequence[ir.Buffer], lifetimes: Lifetimes) -> Layout | None:
    """A layout that fits, with as much freedom as can be. The `busy` buffers are spread over the banks."""
    planned = {buffer: at for buffer, at in kernel.addresses.items() if buffer.memory is Memory.UB}
    options = lifetimes.options
    own = {it: lifetimes.vector_only[it] for it in planned if it in lifetimes.vector_only}
    choices: tuple[dict[ir.Buffer, LiveRange], ...] = (
        {it: live for it, live in own.items() if it.scratch and it in busy},
        {it: live for it, live in own.items() if it.scratch or options.reuse_memory},
        {},
    )
    layouts = (_layout(planned, loose, busy, options, phase) for loose in choices for phase in (0, None))
    return next((it for it in layouts if it.addresses), None)


def _layout(
    planned: Mapping[ir.Buffer, int],
    loose: Mapping[ir.Buffer, LiveRange],
    busy: Sequence[ir.Buffer],
    options: Options,
    phase: int | None,
) -> Layout:
    pieces, pinned = [_Piece({it: 0}, it.bytes, live) for it, live in loose.items()], []
    for group in _overlaid({buffer: at for buffer, at in planned.items() if buffer not in loose}):
        start, end = min(group.values()), max(at + it.bytes for it, at in group.items())
        if any(it.address is not None for it in group):
            pinned.append(_Piece(group, end))
        else:
            pieces.append(_Piece({it: at - start for it, at in group.items()}, end - start))
    ranks = {buffer: rank for rank, buffer in enumerate(busy)}

    def rank(*among: _Piece) -> int:
        return min(ranks.get(buffer, len(busy)) for it in among for buffer in it.offsets)

    slots: list[list[_Piece]] = []
    for piece in sorted(pieces, key=lambda it: -it.bytes):
        slot = next((it for it in slots if piece.may_join(tuple(it))), None)
        if slot is None:
            slots.append(slot := [])
        slot.append(piece._replace(phase=phase) if rank(piece) < len(busy) else piece)
    count = ir.ceil_div(options.chip.capacity(Memory.UB), options.chip.arch.bank_span)
    banks: list[list[_Slot]] = [[] for _ in range(count)]
    for slot in sorted(slots, key=lambda it: rank(*it)):
        min(banks, key=lambda bank: sum(it[0].bytes for it in bank)).append(tuple(slot))
    return Layout(tuple(map(tuple, banks)), tuple(pinned), options)


def _overlaid(addresses: Mapping[ir.Buffer, int]) -> list[dict[ir.Buffer, int]]:
    """The groups of buffers that share bytes, directly or not, from the lowest address up."""
    groups: list[dict[ir.Buffer, int]] = []
    end = 0
    for buffer, address in sorted(addresses.items(), key=lambda it: (it[1], it[0].serial)):
        if address >= end:
            groups.append({})
        groups[-1][buffer], end = address, max(end, address + buffer.bytes)
    return groups
