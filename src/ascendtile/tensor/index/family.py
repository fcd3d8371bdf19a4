"""Launches of primitives: which maps fuse into each, and which of them share a launch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ascendtile import settings
from ascendtile.hardware import Chip, Memory

from ..formulas import Tensor
from ..fusing import MustStore
from ..launches import IsStored, KernelWriter, Launch, Scheduled, blocks_for
from ..nests import Nest
from ..rows import RowKernels, gains_from_sharing, placements
from .compact_parts import Compacting
from .cursors import Team
from .frames import epilogue, plain_store, prologue
from .kinds import Compact, Primitive, Scan, Scatter, Sort
from .parts import SHARES_OF_UB, Part
from .scan_parts import Scanning
from .scatter_parts import scatter_part
from .sort_parts import sort_part

_PARTS: dict[type, Callable[[Tensor], type[Part]]] = {
    Scatter: scatter_part,
    Scan: lambda _: Scanning,
    Sort: sort_part,
    Compact: lambda _: Compacting,
}
_MAX_MEMBERS = 8
_MAX_EPILOGUE_BYTES = 64


@dataclass(frozen=True, slots=True)
class _Kernels:
    """Parts and nests that do not depend on each other."""

    parts: tuple[Part, ...]
    nests: tuple[Nest, ...] = ()

    @property
    def reads(self) -> tuple[Tensor, ...]:
        frames = (it for part in self.parts for it in (*part.operands, *part.epilogues))
        found = {*RowKernels(self.nests).reads, *(it.tensor for framed in frames for it in framed.reads())}
        return tuple(sorted(found, key=lambda it: it.serial))

    @property
    def writes(self) -> tuple[Tensor, ...]:
        nests = [*(it.nest for part in self.parts for it in part.epilogues), *self.nests]
        return *(it.result for it in self.parts if not it.hosts), *RowKernels(nests).writes

    def launch(self, inlined: frozenset[Tensor]) -> Launch:
        return Launch(self.reads, self.writes, inlined, self)

    def __call__(self, chip: Chip) -> Iterator[Scheduled]:
        """Each part has cores of its own, if there are enough."""
        teams = [it.cores(chip) for it in self.parts]
        for share, rest in zip(SHARES_OF_UB, placements(self.nests, chip), strict=False):
            blocks = blocks_for(min(rest.cores + sum(teams), chip.vector_units))
            writer = KernelWriter(self.reads, self.writes, blocks)
            end = cores = writer.vectors * blocks
            for part, size in zip(self.parts, teams, strict=True):
                end = end if end >= size else cores
                writer.b.span = part.result.span or writer.span
                part.write(
                    Team(writer, end - size, size),
                    part.pinned or part.shapes(size, share * chip.capacity(Memory.UB)),
                )
                end -= size
            rest.write(writer)
            yield Scheduled(writer.finish())


def index(result: Tensor, is_stored: IsStored) -> Launch | None:
    if not isinstance(formula := result.formula, Primitive):
        return None
    part = _PARTS[type(formula)](result)(result, tuple(prologue(it, is_stored) for it in formula.operands))
    part = replace(part, epilogues=(plain_store(result, part.held_as),)) if part.hosts else part
    for operand in (*part.must_be_stored, *_misfits(part)):
        if not is_stored(operand):
            raise MustStore(operand)
    return _Kernels((part.settled(settings.chip()),)).launch(
        frozenset({result}).union(*(it.inlined for it in part.operands))
    )


def _misfits(part: Part) -> list[Tensor]:
    """The operands whose prologues would be slow or wrong in the part's tiles."""
    found = zip(
        part.formula.operands, part.operands, part.roomiest_shapes(settings.chip()).operands, strict=True
    )
    return [operand for operand, framed, extents in found if not framed.suits(extents)]


def _members(launch: Launch) -> _Kernels | None:
    kernels: Any = launch.kernels
    if isinstance(kernels, RowKernels):
        may_split = any(it.reduced and gains_from_sharing(it, settings.chip()) for it in kernels.nests)
        return None if may_split else _Kernels((), tuple(kernels.nests))
    return kernels if isinstance(kernels, _Kernels) else None


def hosted(first: Launch, second: Launch) -> Launch | None:
    """One launch for both, if the second's nests read the first's results, and can be their epilogues."""
    host, guest = _members(first), _members(second)
    if not (host and host.parts and guest and not guest.parts and set(first.writes) & set(second.reads)):
        return None
    parts, nests = {it.result: it for it in host.parts}, list(host.nests)
    for nest in guest.nests:
        match list({it.tensor for _, it in nest.reads()} & set(first.writes)):
            case []:
                nests.append(nest)
            case [result] if result in parts and (part := _with_epilogue(parts[result], nest)):
                parts[result] = part.settled(settings.chip())
            case _:
                return None
    return _Kernels(tuple(parts.values()), tuple(nests)).launch(first.inlined | second.inlined)


def _with_epilogue(part: Part, nest: Nest) -> Part | None:
    framed = epilogue(nest, part.result, part.held_as) if part.hosts else None
    if framed is None:
        return None
    joined = replace(part, epilogues=(*part.epilogues, framed))
    extents = joined.roomiest_shapes(settings.chip()).result
    fits = all(it.suits(extents) for it in joined.epilogues[1:]) and set(_misfits(joined)) <= set(
        _misfits(part)
    )
    return (
        joined
        if fits and joined.epilogue_bytes() <= _MAX_EPILOGUE_BYTES + part.epilogues[0].element_bytes()
        else None
    )


def shared(first: Launch, second: Launch) -> Launch | None:
    """One launch for both, if one is this family's, and the second does not depend on the first."""
    mine, theirs = _members(first), _members(second)
    if not (mine and theirs and (parts := mine.parts + theirs.parts)):
        return None
    if set(first.writes) & set(second.reads):
        return hosted(first, second)
    nests = mine.nests + theirs.nests
    if len(parts) + len(nests) > _MAX_MEMBERS or any(it.needs_all_cores for it in parts):
        return None
    return _Kernels(parts, nests).launch(first.inlined | second.inlined)


def without_unread(launches: Sequence[Launch], outputs: Sequence[Tensor]) -> list[Launch]:
    """A result that only its epilogues use is not stored."""
    needed = {*outputs, *(it for launch in launches for it in launch.reads)}

    def pruned(launch: Launch) -> Launch:
        if not isinstance(kernels := launch.kernels, _Kernels):
            return launch
        parts = (
            it if it.result in needed else replace(it, epilogues=it.epilogues[1:]) for it in kernels.parts
        )
        return replace(kernels, parts=tuple(parts)).launch(launch.inlined)

    return list(map(pruned, launches))
