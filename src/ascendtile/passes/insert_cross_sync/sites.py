"""One core's uses of one tensor, and the order in which the two cores' uses are meant to happen."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from ascendtile import ir
from ascendtile.analysis.dependence import Access, LoopCarried, tensor_access
from ascendtile.analysis.value_numbering import ValueNumbering
from ascendtile.diagnostics import Error, Kind, Note
from ascendtile.hardware import Arch, Core, Memory, Pipe
from ascendtile.ops import op_of


@dataclass(frozen=True, slots=True, eq=False)
class Site:
    """A statement that uses the tensor, itself or through the sites in its blocks."""

    stmt: ir.Stmt
    position: int
    """The statement's number in the order of the text."""
    breaks_before: int
    """How many `break` statements come before it in the text."""
    accesses: tuple[Access, ...]
    blocks: tuple[list[Site], ...] = ()

    @property
    def writes(self) -> bool:
        return any(access.mode is not ir.Mode.READ for access in self.accesses)

    @property
    def per_iteration(self) -> list[Access]:
        return [access for site in self.blocks[0] for access in site.accesses]

    def renamed(self, names: Mapping[ir.Var, ir.Int]) -> Site:
        accesses = tuple(a._replace(box=tuple(x.substituted(names) for x in a.box)) for a in self.accesses)
        blocks = tuple([site.renamed(names) for site in block] for block in self.blocks)
        return replace(self, accesses=accesses, blocks=blocks)


def sites_of(kernel: ir.Kernel, core: Core, program: ir.Block, tensor: ir.Buffer, arch: Arch) -> list[Site]:
    """The outermost sites of one core. `program` holds the kernel's statements that this core runs."""
    live = set(ir.statements(program))
    positions = {stmt: position for position, stmt in enumerate(ir.statements(kernel.body))}
    breaks = [position for stmt, position in positions.items() if isinstance(stmt, ir.Break)]

    def own(stmt: ir.Stmt) -> list[Access]:
        tiles = [region for region, _ in stmt.regions()] if isinstance(stmt, ir.Call) else []
        pipe = op_of(stmt).pipe_of(stmt, arch) if isinstance(stmt, ir.Call) else None
        if tiles and tensor.memory is Memory.L1:  # A product on several pipes reads L1 only by its loads.
            pipe = pipe or Pipe.MTE1
        return [
            tensor_access(pipe, region, mode) if pipe and region in tiles else _scalar(region, mode, arch)
            for region, mode in ir.own_accesses(stmt)
            if region.buffer.root is tensor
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
                local = {kernel.vid} | (ir.declared_in((stmt,)) if ir.blocks_of(stmt) else set())
                hulls = tuple(dict.fromkeys(access.over(local) for access in accesses))
                sites.append(Site(stmt, positions[stmt], bisect(breaks, positions[stmt]), hulls, inner))
        return sites

    return project(kernel.body)


def _scalar(element: ir.Region, mode: ir.Mode, arch: Arch) -> Access:
    """A scalar store writes back its whole line of the data cache."""
    reach = 0 if mode is ir.Mode.READ else arch.cache_line_bytes // element.dtype.bytes - 1
    return tensor_access(Pipe.S, element.with_axis(-1, element.starts[-1] - reach, 2 * reach + 1), mode)


JointStep = dict[Core, Site]
"""What happens at one place in the joint order: a site of one core, or matched sites of both."""


class JointOrder:
    """Merges the two cores' sites into one sequence.

    The cores run at once, so the order of the text holds only where the flow of data allows it.
    """

    def __init__(
        self, numbering: ValueNumbering | None, *, starts_empty: bool, may_start_empty: bool
    ) -> None:
        """`may_start_empty` says that the caller passes the tensor, but names it as a workspace.

        Without a `numbering`, no two statements are matched.
        """
        self.numbering, self.may_start_empty = numbering, may_start_empty
        self._is_empty = starts_empty or may_start_empty
        self._readers_come_first = False
        """The text has shown a read of the empty tensor, so its reads stand before the writes they need."""
        self._unread: Site | None = None
        """The latest unmatched site, if it is a write."""

    def steps(
        self, cube: list[Site], vector: list[Site], counters: Mapping[ir.Var, ir.Int]
    ) -> Iterator[JointStep]:
        """The caller must merge the blocks of matched sites before it asks for the next step."""
        matched = _matched_sites(cube, vector, partial(_run_in_step, self.numbering, counters))
        queues = {Core.CUBE: list(cube), Core.VECTOR: list(vector)}
        while any(queues.values()):
            heads = {core: queue[0] for core, queue in queues.items() if queue}
            free = sorted((c for c in heads if heads[c] not in matched), key=lambda c: heads[c].position)
            if len(free) == 2 and self._goes_second(queues[free[0]], queues[free[1]]):
                free.reverse()
            if free:
                site = heads[free[0]]
                self._unread = site if site.writes else None
                self._is_empty = self._is_empty and not site.writes
            yield {core: queues[core].pop(0) for core in free[:1] or heads}

    def _goes_second(self, first: list[Site], second: list[Site]) -> bool:
        """Whether `first[0]`, although first in the text, must come after the other core's `second[0]`."""
        head, other = first[0], second[0]
        if head.writes or not other.writes:
            # A write waits until the write before it has been read, if there are enough reads for both.
            has_own_read = head.writes and not other.writes and len(second) > len(first)
            return has_own_read and self._overwrites_unread(head)
        if self._is_empty and self.may_start_empty:
            raise _ambiguous_read(head, other)
        self._readers_come_first = self._readers_come_first or self._is_empty
        # Each read then takes the next write. If there are more writes than reads, the first read waits for
        # the extra writes too, unless one of them would overwrite data that has not been read.
        needs_write = self._unread is None or len(first) <= len(second)
        return self._readers_come_first and needs_write and not self._overwrites_unread(other)

    def _overwrites_unread(self, site: Site) -> bool:
        unread = self._unread.accesses if self._unread else ()
        return any(
            a.box == b.box and a.mode is b.mode is ir.Mode.WRITE for a in site.accesses for b in unread
        )


def _ambiguous_read(read: Site, write: Site) -> Error:
    cause = "this reads a tensor that is passed in but named as a workspace, before the other core writes it"
    remedy = "to read what was passed, rename it; to wait for the write, list it in workspace_idx"
    return Error(Kind.ARGUMENT, cause, read.stmt.span, [Note(write.stmt.span, "it is written here")], remedy)


def _matched_sites(cube: list[Site], vector: list[Site], in_step: Callable[[Site, Site], bool]) -> set[Site]:
    """The sites that the two cores run in step: one statement, or two loops or branches that are alike."""
    shared = {site.stmt for site in cube} & {site.stmt for site in vector}
    found, start = set(), 0
    for site in cube:
        for at in range(start, len(vector)):
            other = vector[at]
            if other.stmt is site.stmt or (
                shared.isdisjoint((site.stmt, other.stmt)) and in_step(site, other)
            ):
                found |= {site, other}
                start = at + 1
                break
            if other.stmt in shared and site.stmt not in shared:
                break
    _check_unmatched([s for s in cube if s not in found], [s for s in vector if s not in found])
    return found


def _run_in_step(
    numbering: ValueNumbering | None, counters: Mapping[ir.Var, ir.Int], cube: Site, vector: Site
) -> bool:
    if numbering is None or not any(a.conflicts(b) for a in cube.accesses for b in vector.accesses):
        return False
    match cube.stmt, vector.stmt:
        case ir.If(condition), ir.If(other):
            return numbering.equal(condition, other, counters)
        case ir.For(extent, var), ir.For(other, other_var) if numbering.equal(extent, other, counters):
            mine, theirs = cube.per_iteration, vector.renamed({other_var: var}).per_iteration
            loop = LoopCarried(cube.stmt, mine + theirs)
            return not (_reads_ahead(loop, mine, theirs) or _reads_ahead(loop, theirs, mine))
    return False


def _reads_ahead(loop: LoopCarried, mine: list[Access], theirs: list[Access]) -> bool:
    """Whether an iteration reads a part that only a later iteration of the other core's loop writes."""
    written_once = [w for w in theirs if w.mode is not ir.Mode.READ and not loop.distance(w.box, w.box)]
    return any(loop.between(r, w) for r in mine if r.mode is ir.Mode.READ for w in written_once)


def _check_unmatched(cube: list[Site], vector: list[Site]) -> None:
    """Refuse two loops that pass one tile in each iteration, but do not run in step."""
    for a in filter(_reuses_one_tile, cube):
        for b in filter(_reuses_one_tile, vector):
            if a.writes != b.writes and any(x.conflicts(y) for x in a.accesses for y in b.accesses):
                cause = "this loop and another pass a tile between the cores, but their trip counts differ"
                notes = [Note(b.stmt.span, "the vector cores' loop")]
                remedy = "nest them alike, or write cross flags"
                raise Error(Kind.UNSUPPORTED, cause, a.stmt.span, notes, remedy)


def _reuses_one_tile(site: Site) -> bool:
    if not isinstance(site.stmt, ir.For):
        return False
    direct = [a for it in site.blocks[0] if not it.blocks for a in it.accesses if a.pipe is not Pipe.S]
    if not direct or any(access.mode is ir.Mode.ATOMIC for access in direct):
        return False
    local = ir.declared_in((site.stmt,))
    return all(
        ir.is_pure(region) and local.isdisjoint(ir.variables(tuple(map(ir.expand, region.starts))))
        for region, _ in ir.accesses(site.stmt.body)
        if region.buffer is direct[0].space
    )
