"""The copies between a block's cube and vector cores, and where the data of each must arrive."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

from ascendtile import ir
from ascendtile.analysis.regions import hull, ranges_of
from ascendtile.analysis.uniformity import Taint
from ascendtile.analysis.value_numbering import ValueNumbering
from ascendtile.hardware import Arch, Memory
from ascendtile.ops import copies, is_call

# Later runs of a copy are not counted, which can only make a region seem to have gaps.
_MAX_RUNS = 4096


@dataclass(slots=True)
class Crossing:
    """A copy from one kind of core to the other. It becomes a store to a workspace, and a load from it."""

    path: ir.Path
    copy: ir.Call
    place: ir.Stmt
    """The statement next to which the cube core does its half of the copy, unless it loads at the anchor."""
    anchor: ir.Path = ()
    """The statement before which the data must arrive; empty for the copy's own place."""
    matched: dict[ir.For, ir.For] = field(default_factory=dict)
    """For each loop around the copy, the loop around the anchor that runs in step with it."""
    counters: dict[ir.Var, ir.Int] = field(default_factory=dict)
    """Maps the counters of the matched loops, if each iteration needs only what the same iteration sends."""
    is_apart: bool = False
    """The copy and its use are not in the order of the text, so the data can arrive only at the anchor."""

    @property
    def to_cube(self) -> bool:
        return bool(self.copy["dst"].memory is Memory.L1)

    @property
    def arrival(self) -> ir.Path:
        return self.anchor or self.path[: self.path.index(self.place) + 1]

    def operand(self, name: str) -> ir.Region:
        """An operand of the copy, as far as possible in variables that are known at the arrival."""
        region: ir.Region = ir.substitute(expanded(self.copy[name]), self.counters)
        return region

    def sure_writes(self, vid: ir.Var, cores: int) -> Iterator[ir.Region]:
        """The regions that the copy is sure to write, on any vector core, between two arrivals."""
        outer = {*self.arrival[:-1], *self.matched}
        depth = max((at + 1 for at, stmt in enumerate(self.path) if stmt in outer), default=0)
        dst = self.operand("dst")
        for core in range(cores):
            for values in islice(_sure_runs(self.path[depth:], {vid: core}), _MAX_RUNS):
                yield ir.substitute(dst, values)


def _sure_runs(path: ir.Path, values: Mapping[ir.Var, ir.Int]) -> Iterator[Mapping[ir.Var, ir.Int]]:
    """The counters' values each time that the path's last statement is sure to run."""
    match path[0]:
        case ir.Call():
            yield values
        case ir.Scope():
            yield from _sure_runs(path[1:], values)
        case ir.If(condition) as branch:
            if ir.evaluate(condition, values) is (path[1] in branch.body):
                yield from _sure_runs(path[1:], values)
        case ir.For(extent, var) as loop if not any(ir.find(loop, ir.Break)):
            count = ir.evaluate(extent, values)
            for iteration in range(min(count, _MAX_RUNS) if isinstance(count, int) else 0):
                yield from _sure_runs(path[1:], {**values, var: iteration})


def crosses(stmt: ir.Stmt, arch: Arch) -> bool:
    return is_call(stmt, copies.copy) and copies.path_of(stmt) in arch.copies_between_cores


def expanded(region: ir.Region) -> ir.Region:
    return ir.Region(
        region.buffer, tuple(map(ir.expand, region.starts)), tuple(map(ir.expand, region.extents))
    )


def known_at(path: ir.Path, kernel: ir.Kernel) -> set[ir.Var]:
    """The variables that have the same value on the cube core and the vector cores at a statement."""
    counters = (stmt.var for stmt in path[:-1] if isinstance(stmt, ir.For))
    scalars = (param for param in kernel.params if isinstance(param, ir.Var))
    return {kernel.cid, *kernel.symbols, *scalars, *counters}


def crossings_of(kernel: ir.Kernel, arch: Arch) -> Iterator[Crossing]:
    paths = list(ir.paths(kernel.body))
    for at, path in enumerate(paths):
        if isinstance(copy := path[-1], ir.Call) and crosses(copy, arch):
            crossing = Crossing(path, copy, _cube_place(path, kernel, arch))
            yield _anchored(crossing, paths[:at], paths[at + 1 :], kernel, arch) or crossing


def _cube_place(path: ir.Path, kernel: ir.Kernel, arch: Arch) -> ir.Stmt:
    """The copy, or the outermost statement around it whose condition only the vector cores can compute."""
    vector_only = Taint.vector_only(kernel)
    for stmt in (stmt for stmt in path[:-1] if vector_only.reaches(stmt)):
        others = (call for call in ir.find(stmt, ir.Call) if not crosses(call, arch))
        if not any(buffer.is_fractal for call in others for buffer in ir.buffers_in(call)):
            return stmt
    return path[-1]


def _anchored(
    own: Crossing, earlier: list[ir.Path], later: list[ir.Path], kernel: ir.Kernel, arch: Arch
) -> Crossing | None:
    """The crossing with its data arriving just before the first use; None if that is not possible."""
    if not (use := _first_use(own.copy["dst"].buffer.root, earlier, later, arch)):
        return None
    path, is_early = own.path, use in earlier
    shared = next(depth for depth, (a, b) in enumerate(zip(path, use, strict=False)) if a is not b)
    are_loops = _is_one_cores_loop(path[shared], arch) and _is_one_cores_loop(use[shared], arch)
    is_scoped = any(isinstance(stmt, ir.Scope) for stmt in path[shared : None if are_loops else shared + 1])
    if not (is_early or _leads_to(path[: shared + 1], use[shared], kernel)):
        return None
    matched, anchor = {}, use[: shared + 1]
    if is_scoped or is_early:
        matched = dict(_matched_loops(path[shared:], use[shared:], ValueNumbering(kernel.body)))
        anchor = _anchor(use, shared, matched)
    found = Crossing(path, own.copy, own.place, anchor, matched, is_apart=is_early or bool(matched))
    found.counters = _counters_in_step(found, kernel)
    is_sure = is_early or is_scoped or len(path) == shared + 1
    if found.to_cube:
        # If the use may run without the copy, the cube follows the copy's own branches.
        is_fixed = depends_only_on({kernel.vid, *known_at(use[: shared + 1], kernel)}, found.operand("dst"))
        return None if is_fixed and not is_sure else found
    known = {kernel.vid, *known_at((), kernel), *ir.variables(tuple(found.counters.values()))}
    return found if is_sure and depends_only_on(known, found.operand("src"), found.operand("dst")) else None


def _is_one_cores_loop(stmt: ir.Stmt, arch: Arch) -> bool:
    """Only such loops can be matched. Both kinds of core run any other loop at its own place."""
    if not isinstance(stmt, ir.For):
        return False
    work = (inner for inner in ir.statements(stmt) if not crosses(inner, arch))
    return (
        len({arch.owner(region.memory) for inner in work for region, _ in ir.own_accesses(inner)} - {None})
        < 2
    )


def _first_use(buffer: ir.Buffer, earlier: list[ir.Path], later: list[ir.Path], arch: Arch) -> ir.Path | None:
    def uses(other: ir.Path) -> bool:
        is_piece = crosses(other[-1], arch) and buffer.memory is Memory.L1
        return any(region.buffer.root is buffer for region, _ in ir.own_accesses(other[-1])) and not is_piece

    before = [other for other in earlier if uses(other)]
    # A read that comes earlier in the text, and that no other copy writes for, is waiting for this copy.
    feeders = [other for other in earlier if crosses(other[-1], arch) and buffer in ir.buffers_in(other[-1])]
    is_fed = bool(before and feeders) and earlier.index(feeders[0]) <= earlier.index(before[0])
    is_waiting = before and not is_fed and _only_reads(before[0][-1], buffer)
    is_starved = is_waiting and not feeders and all(_only_reads(other[-1], buffer) for other in before)
    return before[0] if is_starved else next(filter(uses, later), before[0] if is_waiting else None)


def _only_reads(stmt: ir.Stmt, buffer: ir.Buffer) -> bool:
    return any(r.buffer.root is buffer and mode is not ir.Mode.WRITE for r, mode in ir.own_accesses(stmt))


def _leads_to(path: ir.Path, later: ir.Stmt, kernel: ir.Kernel) -> bool:
    """Whether `later` runs exactly when the path's last statement does."""
    blocks = ir.blocks_of(path[-2]) if len(path) > 1 else (kernel.body,)
    block = next(block for block in blocks if path[-1] in block)
    return later in block and not ir.breaks_out(block[block.index(path[-1]) : block.index(later)])


def depends_only_on(known: set[ir.Var], *values: Any) -> bool:
    return ir.is_pure(values) and ir.variables(values) <= known


def _matched_loops(
    producer: ir.Path, use: ir.Path, numbering: ValueNumbering
) -> Iterator[tuple[ir.For, ir.For]]:
    """Pairs of loops with equal trip counts, from the outside in."""
    loops = ([stmt for stmt in path if isinstance(stmt, ir.For | ir.Forever)] for path in (producer, use))
    counters: dict[ir.Var, ir.Int] = {}
    for mine, theirs in zip(*loops, strict=False):
        if isinstance(mine, ir.Forever) or isinstance(theirs, ir.Forever):
            return
        if not numbering.equal(mine.extent, theirs.extent, counters):
            return
        counters[theirs.var] = mine.var
        yield mine, theirs


def _anchor(use: ir.Path, shared: int, matched: dict[ir.For, ir.For]) -> ir.Path:
    """The outermost statement around the use that runs as often as the producer does."""
    depth = max((use.index(loop) + 1 for loop in matched.values()), default=shared)
    while isinstance(use[depth], ir.Scope):
        depth += 1
    return use[: depth + 1]


def _counters_in_step(crossing: Crossing, kernel: ir.Kernel) -> dict[ir.Var, ir.Int]:
    """The matched loops' counters; empty if an iteration uses a part that another iteration sends."""
    counters: dict[ir.Var, ir.Int] = {mine.var: theirs.var for mine, theirs in crossing.matched.items()}
    sent = ir.substitute(expanded(crossing.copy["dst"]), counters)
    moving = [at for at, start in enumerate(sent.starts) if ir.variables(start) & set(counters.values())]
    if crossing.to_cube:
        sent = hull([sent], kernel.vid, partial(depends_only_on, known_at(crossing.anchor, kernel)))
    outermost = tuple(crossing.matched.values())[:1]
    used = [expanded(r) for r, _ in ir.accesses(outermost) if r.buffer.root is sent.buffer.root]
    is_within = all(
        region.buffer is sent.buffer and ranges_of(sent)[axis].covers(ranges_of(region)[axis])
        for region in used
        for axis in moving
    )
    return counters if is_within else {}
