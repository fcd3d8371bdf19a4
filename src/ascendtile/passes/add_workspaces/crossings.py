"""The copies between a block's cube and vector cores, and where the data of each must arrive."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ascendtile import ir
from ascendtile.analysis.uniformity import Taint
from ascendtile.analysis.value_numbering import ValueNumbering
from ascendtile.hardware import Arch, Memory
from ascendtile.ops import copies, is_call

from .hulls import hull

Path = tuple[ir.Stmt, ...]
"""A statement, after those that enclose it."""


@dataclass(slots=True)
class Crossing:
    path: Path
    copy: ir.Call
    place: ir.Stmt
    """Next to which the cube does its half, unless that is the arrival at an anchor."""
    anchor: Path = ()
    """The statement before which the data must arrive; empty for the copy's own place."""
    twins: dict[ir.For, ir.For] = field(default_factory=dict)
    """Each loop around the copy that runs in step with another around the anchor."""
    counters: dict[ir.Var, ir.Int] = field(default_factory=dict)
    """Those of the twins, where a trip of the other loop needs only what the same trip sends."""
    is_apart: bool = False
    """The copy and its use are not in the order of the text, so the data can arrive only at the anchor."""

    @property
    def to_cube(self) -> bool:
        return bool(self.copy["dst"].memory is Memory.L1)

    @property
    def arrival(self) -> Path:
        return self.anchor or self.path[: self.path.index(self.place) + 1]

    def operand(self, name: str) -> ir.Region:
        """In the names that are known where the data arrives, as far as it can be."""
        region: ir.Region = ir.substitute(expanded(self.copy[name]), self.counters)
        return region


def paths_in(block: ir.Block, outer: Path = ()) -> Iterator[Path]:
    for stmt in block:
        yield (*outer, stmt)
        for inner in ir.blocks_of(stmt):
            yield from paths_in(inner, (*outer, stmt))


def crosses(stmt: ir.Stmt, arch: Arch) -> bool:
    return is_call(stmt, copies.copy) and copies.path_of(stmt) in arch.copies_through_gm


def expanded(region: ir.Region) -> ir.Region:
    return ir.Region(
        region.buffer, tuple(map(ir.expand, region.starts)), tuple(map(ir.expand, region.extents))
    )


def known_at(path: Path, kernel: ir.Kernel) -> set[ir.Var]:
    """What the cube and the vector cores agree on at a statement."""
    counters = (stmt.var for stmt in path[:-1] if isinstance(stmt, ir.For))
    scalars = (param for param in kernel.params if isinstance(param, ir.Var))
    return {kernel.cid, *kernel.symbols, *scalars, *counters}


def crossings_of(kernel: ir.Kernel, arch: Arch) -> Iterator[Crossing]:
    paths = list(paths_in(kernel.body))
    for at, path in enumerate(paths):
        if isinstance(copy := path[-1], ir.Call) and crosses(copy, arch):
            crossing = Crossing(path, copy, _cube_place(path, kernel, arch))
            yield _anchored(crossing, paths[:at], paths[at + 1 :], kernel, arch) or crossing


def _cube_place(path: Path, kernel: ir.Kernel, arch: Arch) -> ir.Stmt:
    """The copy, or else the outermost statement around it that only the vector cores can follow."""
    steering = Taint.vector_only(kernel)
    for stmt in (stmt for stmt in path[:-1] if steering.reaches(stmt)):
        others = (call for call in ir.find(stmt, ir.Call) if not crosses(call, arch))
        if not any(buffer.is_fractal for call in others for buffer in ir.buffers_in(call)):
            return stmt
    return path[-1]


def _anchored(
    own: Crossing, earlier: list[Path], later: list[Path], kernel: ir.Kernel, arch: Arch
) -> Crossing | None:
    """The crossing with its data arriving just before it is first needed, if it can."""
    if not (use := _first_use(own.copy["dst"].buffer.root, earlier, later, arch)):
        return None
    path, is_early = own.path, use in earlier
    shared = next(depth for depth, (a, b) in enumerate(zip(path, use, strict=False)) if a is not b)
    are_loops = _is_one_cores_loop(path[shared], arch) and _is_one_cores_loop(use[shared], arch)
    is_scoped = any(isinstance(stmt, ir.Scope) for stmt in path[shared : None if are_loops else shared + 1])
    if not (is_early or _leads_to(path[: shared + 1], use[shared], kernel)):
        return None
    twins, anchor = {}, use[: shared + 1]
    if is_scoped or is_early:
        twins = dict(_twin_loops(path[shared:], use[shared:], ValueNumbering(kernel.body)))
        anchor = _anchor(use, shared, twins)
    found = Crossing(path, own.copy, own.place, anchor, twins, is_apart=is_early or bool(twins))
    found.counters = _counters_in_step(found, kernel)
    is_sure = is_early or is_scoped or len(path) == shared + 1
    if found.to_cube:
        # If the use may run without the copy, the cube follows the copy's own branches.
        is_fixed = depends_only_on({kernel.vid, *known_at(use[: shared + 1], kernel)}, found.operand("dst"))
        return None if is_fixed and not is_sure else found
    known = {kernel.vid, *known_at((), kernel), *ir.variables(tuple(found.counters.values()))}
    return found if is_sure and depends_only_on(known, found.operand("src"), found.operand("dst")) else None


def _is_one_cores_loop(stmt: ir.Stmt, arch: Arch) -> bool:
    """A loop with work for both kinds of core is run by both at its own place, beside no other."""
    if not isinstance(stmt, ir.For):
        return False
    work = (inner for inner in ir.statements(stmt) if not crosses(inner, arch))
    return (
        len({arch.owner(region.memory) for inner in work for region, _ in ir.own_accesses(inner)} - {None})
        < 2
    )


def _first_use(buffer: ir.Buffer, earlier: list[Path], later: list[Path], arch: Arch) -> Path | None:
    def uses(other: Path) -> bool:
        is_piece = crosses(other[-1], arch) and buffer.memory is Memory.L1
        return any(region.buffer.root is buffer for region, _ in ir.own_accesses(other[-1])) and not is_piece

    before = [other for other in earlier if uses(other)]
    # A use that comes first, with nothing else to feed it, is waiting for this copy.
    feeders = [other for other in earlier if crosses(other[-1], arch) and buffer in ir.buffers_in(other[-1])]
    is_fed = bool(before and feeders) and earlier.index(feeders[0]) <= earlier.index(before[0])
    is_waiting = before and not is_fed and _only_reads(before[0][-1], buffer)
    is_starved = is_waiting and not feeders and all(_only_reads(other[-1], buffer) for other in before)
    return before[0] if is_starved else next(filter(uses, later), before[0] if is_waiting else None)


def _only_reads(stmt: ir.Stmt, buffer: ir.Buffer) -> bool:
    return any(r.buffer.root is buffer and mode is not ir.Mode.WRITE for r, mode in ir.own_accesses(stmt))


def _leads_to(path: Path, later: ir.Stmt, kernel: ir.Kernel) -> bool:
    """Whether a later statement runs just when this one does."""
    blocks = ir.blocks_of(path[-2]) if len(path) > 1 else (kernel.body,)
    block = next(block for block in blocks if path[-1] in block)
    return later in block and not ir.breaks_out(block[block.index(path[-1]) : block.index(later)])


def depends_only_on(known: set[ir.Var], *values: Any) -> bool:
    return ir.is_pure(values) and ir.variables(values) <= known


def _twin_loops(producer: Path, use: Path, numbering: ValueNumbering) -> Iterator[tuple[ir.For, ir.For]]:
    """Pairs of loops with the same trips, from the outside in."""
    loops = ([stmt for stmt in path if isinstance(stmt, ir.For | ir.Forever)] for path in (producer, use))
    counters: dict[ir.Var, ir.Int] = {}
    for mine, theirs in zip(*loops, strict=False):
        if isinstance(mine, ir.Forever) or isinstance(theirs, ir.Forever):
            return
        if not numbering.equal(mine.extent, theirs.extent, counters):
            return
        counters[theirs.var] = mine.var
        yield mine, theirs


def _anchor(use: Path, shared: int, twins: dict[ir.For, ir.For]) -> Path:
    """The outermost statement around the use that runs as often as the producer does."""
    depth = max((use.index(loop) + 1 for loop in twins.values()), default=shared)
    while isinstance(use[depth], ir.Scope):
        depth += 1
    return use[: depth + 1]


def _counters_in_step(crossing: Crossing, kernel: ir.Kernel) -> dict[ir.Var, ir.Int]:
    """None of them, if the other loop uses places that other trips fill."""
    counters: dict[ir.Var, ir.Int] = {mine.var: theirs.var for mine, theirs in crossing.twins.items()}
    sent = ir.substitute(expanded(crossing.copy["dst"]), counters)
    moving = [at for at, start in enumerate(sent.starts) if ir.variables(start) & set(counters.values())]
    if crossing.to_cube:
        sent = hull([sent], kernel.vid, partial(depends_only_on, known_at(crossing.anchor, kernel)))
    outermost = tuple(crossing.twins.values())[:1]
    used = [expanded(r) for r, _ in ir.accesses(outermost) if r.buffer.root is sent.buffer.root]
    return counters if all(_is_within(region, sent, axis) for region in used for axis in moving) else {}


def _is_within(region: ir.Region, sent: ir.Region, axis: int) -> bool:
    if region.buffer is not sent.buffer:
        return False
    skipped = region.starts[axis] - sent.starts[axis]
    return ir.proves(skipped >= 0) and ir.proves(skipped + region.extents[axis] <= sent.extents[axis])
