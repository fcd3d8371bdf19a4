"""One core's uses of one tensor, and the order in which the two cores' uses are meant to happen."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from ascendtile import ir
from ascendtile.analysis.regions import Access, Trips, substituted, tensor_access
from ascendtile.analysis.value_numbering import ValueNumbering
from ascendtile.diagnostics import Error, Kind, Note
from ascendtile.hardware import Arch, Core, Pipe
from ascendtile.ops import op_of


@dataclass(frozen=True, slots=True, eq=False)
class Site:
    """A statement that uses the tensor, itself or through the sites in its blocks."""

    stmt: ir.Stmt
    position: int
    accesses: tuple[Access, ...]
    blocks: tuple[list[Site], ...] = ()

    @property
    def writes(self) -> bool:
        return any(access.mode is not ir.Mode.READ for access in self.accesses)

    @property
    def per_trip(self) -> list[Access]:
        return [access for site in self.blocks[0] for access in site.accesses]

    def renamed(self, names: Mapping[ir.Var, ir.Int]) -> Site:
        accesses = tuple(a._replace(axes=tuple(substituted(x, names) for x in a.axes)) for a in self.accesses)
        blocks = tuple([site.renamed(names) for site in block] for block in self.blocks)
        return replace(self, accesses=accesses, blocks=blocks)


def sites_of(kernel: ir.Kernel, core: Core, program: ir.Block, tensor: ir.Buffer, arch: Arch) -> list[Site]:
    live = set(ir.statements(program))
    positions = {stmt: position for position, stmt in enumerate(ir.statements(kernel.body))}

    def own(stmt: ir.Stmt) -> list[Access]:
        tiles = [region for region, _ in stmt.regions()] if isinstance(stmt, ir.Call) else []
        pipe = op_of(stmt).pipe_of(stmt, arch) if isinstance(stmt, ir.Call) else None
        found = ((region, mode) for region, mode in ir.own_accesses(stmt) if region.buffer.root is tensor)
        return [
            tensor_access(pipe, r, mode) if pipe and r in tiles else _scalar(r, mode, arch)
            for r, mode in found
        ]

    def project(block: ir.Block) -> list[Site]:
        sites = []
        for stmt in block:
            if isinstance(stmt, ir.Scope):
                accesses = [a for s in ir.statements(stmt.body) for a in own(s)] if stmt.core is core else []
                inner: tuple[list[Site], ...] = ()
            else:
                inner = tuple(map(project, ir.blocks_of(stmt)))
                accesses = own(stmt) if not live.isdisjoint(ir.statements(stmt)) else []
                accesses += [access for sites_in in inner for site in sites_in for access in site.accesses]
            if accesses:
                lost = {kernel.vid} | (ir.declared_in((stmt,)) if ir.blocks_of(stmt) else set())
                sites.append(
                    Site(stmt, positions[stmt], tuple({a.without(lost): 0 for a in accesses}), inner)
                )
        return sites

    return project(kernel.body)


def _scalar(element: ir.Region, mode: ir.Mode, arch: Arch) -> Access:
    """A store writes back its whole line of the data cache."""
    reach = 0 if mode is ir.Mode.READ else arch.cache_line_bytes // element.dtype.bytes - 1
    return tensor_access(Pipe.S, element.with_axis(-1, element.starts[-1] - reach, 2 * reach + 1), mode)


Step = dict[Core, Site]
"""What happens at one place in the joint order: a site of one core, or twin sites of both."""


class Merger:
    """The cores run at once, so the order of the text holds only where the data allows it."""

    def __init__(self, starts_empty: bool, numbering: ValueNumbering, is_in_doubt: bool) -> None:
        """`is_in_doubt` says that the caller passes the tensor, but that its name calls it a workspace."""
        self.is_empty, self.numbering, self.is_in_doubt = starts_empty or is_in_doubt, numbering, is_in_doubt
        self._is_reversed = False
        self._unread: Site | None = None

    def steps(self, cube: list[Site], vector: list[Site], names: Mapping[ir.Var, ir.Int]) -> Iterator[Step]:
        """The blocks of twin sites must be merged before the next step is asked for."""
        twins = _twins(cube, vector, partial(_alike, self.numbering, names))
        queues = {Core.CUBE: list(cube), Core.VECTOR: list(vector)}
        while any(queues.values()):
            heads = {core: queue[0] for core, queue in queues.items() if queue}
            free = sorted((c for c in heads if heads[c] not in twins), key=lambda core: heads[core].position)
            if len(free) == 2 and self._yields(queues[free[0]], queues[free[1]]):
                free.reverse()
            if free:
                site = heads[free[0]]
                self._unread = site if site.writes else None
                self.is_empty = self.is_empty and not site.writes
            yield {core: queues[core].pop(0) for core in free[:1] or heads}

    def _yields(self, first: list[Site], second: list[Site]) -> bool:
        """Whether the site that is first in the text must happen second."""
        head, other = first[0], second[0]
        if head.writes or not other.writes:
            # A write waits for the one before to be read, if there is a read for each of them.
            is_paired = head.writes and not other.writes and len(second) > len(first)
            return is_paired and bool(self._unread and _replaces(head, self._unread))
        if self.is_empty and self.is_in_doubt:
            raise _doubt(head, other)
        self._is_reversed = self._is_reversed or self.is_empty
        # Reads that come first in the text take the writes in turn, and the first takes any to spare.
        is_due = self._unread is None or len(first) <= len(second)
        return self._is_reversed and is_due and not (self._unread and _replaces(other, self._unread))


def _doubt(read: Site, write: Site) -> Error:
    cause = "this reads a tensor that is passed in but named as a workspace, before the other core writes it"
    remedy = "to read what was passed, rename it; to wait for the write, list it in workspace_idx"
    return Error(Kind.ARGUMENT, cause, read.stmt.span, [Note(write.stmt.span, "it is written here")], remedy)


def _replaces(later: Site, earlier: Site) -> bool:
    """Whether a write would destroy an earlier one that nobody has read."""
    return any(
        a.axes == b.axes and a.mode is b.mode is ir.Mode.WRITE
        for a in later.accesses
        for b in earlier.accesses
    )


def _twins(cube: list[Site], vector: list[Site], alike: Callable[[Site, Site], bool]) -> set[Site]:
    """The sites that the two cores run in step: one statement, or loops or branches that are alike."""
    shared = {site.stmt for site in cube} & {site.stmt for site in vector}
    found, start = set(), 0
    for site in cube:
        for at in range(start, len(vector)):
            other = vector[at]
            if other.stmt is site.stmt or (shared.isdisjoint((site.stmt, other.stmt)) and alike(site, other)):
                found |= {site, other}
                start = at + 1
                break
            if other.stmt in shared and site.stmt not in shared:
                break
    _check_unmatched([s for s in cube if s not in found], [s for s in vector if s not in found])
    return found


def _alike(numbering: ValueNumbering, names: Mapping[ir.Var, ir.Int], cube: Site, vector: Site) -> bool:
    if not any(a.conflicts(b) for a in cube.accesses for b in vector.accesses):
        return False
    match cube.stmt, vector.stmt:
        case ir.If(condition), ir.If(other):
            return numbering.equal(condition, other, names)
        case ir.For(extent, var), ir.For(other, other_var) if numbering.equal(extent, other, names):
            theirs = vector.renamed({other_var: var}).per_trip
            return not (_looks_ahead(cube.per_trip, theirs, var) or _looks_ahead(theirs, cube.per_trip, var))
    return False


def _looks_ahead(readers: list[Access], writers: list[Access], var: ir.Var) -> bool:
    """Whether a trip reads what a later trip of the other loop fills in."""
    trips = Trips(var, readers + writers)
    filling = [
        w
        for w in writers
        if w.mode is not ir.Mode.READ and trips.distance(w, w._replace(mode=ir.Mode.WRITE)) is None
    ]
    return any(
        trips.distance(read, write) for read in readers if read.mode is ir.Mode.READ for write in filling
    )


def _check_unmatched(cube: list[Site], vector: list[Site]) -> None:
    """Refuse two loops that pass one tile on each trip, but do not run in step."""
    for a in filter(_reuses_one_tile, cube):
        for b in filter(_reuses_one_tile, vector):
            if a.writes != b.writes and any(x.conflicts(y) for x in a.accesses for y in b.accesses):
                cause = "this loop and another pass a tile between the cores, but their trip counts differ"
                notes = [Note(b.stmt.span, "the vector cores' loop")]
                raise Error(
                    Kind.UNSUPPORTED, cause, a.stmt.span, notes, "nest them alike, or write cross flags"
                )


def _reuses_one_tile(site: Site) -> bool:
    if not isinstance(site.stmt, ir.For):
        return False
    direct = [
        a for inner in site.blocks[0] if not inner.blocks for a in inner.accesses if a.pipe is not Pipe.S
    ]
    regions = [
        region for region, _ in ir.accesses(site.stmt.body) if direct and region.buffer is direct[0].space
    ]
    local = ir.declared_in((site.stmt,))
    is_fixed = all(
        local.isdisjoint(ir.variables(tuple(map(ir.expand, r.starts)))) and ir.is_pure(r) for r in regions
    )
    return bool(direct) and is_fixed and all(access.mode is not ir.Mode.ATOMIC for access in direct)
