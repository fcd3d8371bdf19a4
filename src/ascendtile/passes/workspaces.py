"""Routes copies between a block's cube and vector cores through GM, the only memory that they share.

    copy(product, part)   ->   copy(product, workspace[cid])
                               ...
                               copy(workspace[cid], part)      just before `part` is first needed

The two cores run at once, so the use may come earlier in the text than the copy.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ascendtile import ir
from ascendtile.hardware import Core, Memory
from ascendtile.ops import OPS
from ascendtile.ops.copies import BETWEEN_CORES, path_of

from .context import Context
from .steering import Dependence
from .tidy import breaks_out

_Path = tuple[ir.Stmt, ...]
"""A statement, after those that enclose it."""


@dataclass(slots=True)
class _Edits:
    replaced: dict[ir.Stmt, ir.Block]
    before: dict[ir.Stmt, list[ir.Stmt]]
    after: dict[ir.Stmt, list[ir.Stmt]]

    def apply(self, block: ir.Block) -> ir.Block:
        result: list[ir.Stmt] = []
        for stmt in block:
            result += self.before.get(stmt, ())
            result += self.replaced[stmt] if stmt in self.replaced else (ir.map_blocks(stmt, self.apply),)
            result += self.after.get(stmt, ())
        return tuple(result)


@dataclass(slots=True)
class _Group:
    """The copies that share a workspace."""

    copies: list[ir.Call]
    anchor: ir.Stmt | None
    place: ir.Stmt
    """Next to which the cube does its half, unless that is the arrival at an anchor."""


def add_workspaces(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    paths = list(_paths(kernel.body, ()))
    groups: dict[tuple[ir.Buffer, ir.Stmt], _Group] = {}
    for at, path in enumerate(paths):
        if _crosses(copy := path[-1]):
            assert isinstance(copy, ir.Call)
            anchor = _anchor(path, paths[:at], paths[at + 1 :], kernel)
            # Pieces that are spliced into L1 share a workspace, and arrive together.
            place = _cube_place(path, kernel)
            together = (anchor or place) if copy["dst"].memory is Memory.L1 else copy
            groups.setdefault((copy["dst"].buffer, together), _Group([], anchor, place)).copies.append(copy)
    edits = _Edits({}, defaultdict(list), defaultdict(list))
    added = [_route(kernel, group, edits, context.options.auto_sync) for group in groups.values()]
    return replace(kernel, body=edits.apply(kernel.body), workspaces=tuple(added)) if added else kernel


def _paths(block: ir.Block, outer: _Path) -> Iterator[_Path]:
    for stmt in block:
        yield (*outer, stmt)
        for inner in ir.blocks_of(stmt):
            yield from _paths(inner, (*outer, stmt))


def _crosses(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.Call) and stmt.op.name == "copy" and path_of(stmt) in BETWEEN_CORES


def _cube_place(path: _Path, kernel: ir.Kernel) -> ir.Stmt:
    """The copy, or else the outermost statement around it that only the vector cores can follow."""
    steering = Dependence.on_vector_cores(kernel)
    for stmt in (stmt for stmt in path[:-1] if steering.reaches(stmt)):
        others = (call for call in ir.find(stmt, ir.Call) if not _crosses(call))
        if not any(buffer.is_fractal for call in others for buffer in ir.buffers_in(call)):
            return stmt
    return path[-1]


def _anchor(path: _Path, earlier: list[_Path], later: list[_Path], kernel: ir.Kernel) -> ir.Stmt | None:
    """The statement before which the data must arrive; None for the copy's own place."""
    copy = path[-1]
    assert isinstance(copy, ir.Call)
    buffer = copy["dst"].buffer.root

    def uses(other: _Path) -> bool:
        touches = [mode for region, mode in ir.own_accesses(other[-1]) if region.buffer.root is buffer]
        is_piece = _crosses(other[-1]) and buffer.memory is Memory.L1
        return bool(touches) and not is_piece

    before = [other for other in earlier if uses(other)]
    # A use that comes first, with nothing else to feed it, is waiting for this copy.
    feeders = [other for other in earlier if _crosses(other[-1]) and buffer in ir.buffers_in(other[-1])]
    is_fed = bool(before and feeders) and earlier.index(feeders[0]) <= earlier.index(before[0])
    is_waiting = before and not is_fed and _only_reads(before[0][-1], buffer)
    is_starved = is_waiting and not feeders and all(_only_reads(other[-1], buffer) for other in before)
    use = before[0] if is_starved else next(filter(uses, later), before[0] if is_waiting else None)
    if use is None:
        return None
    shared = next(depth for depth, (a, b) in enumerate(zip(path, use, strict=False)) if a is not b)
    are_loops = isinstance(path[shared], ir.For) and isinstance(use[shared], ir.For)
    is_scoped = any(isinstance(stmt, ir.Scope) for stmt in path[shared : None if are_loops else shared + 1])
    is_apart = is_scoped or use in before
    is_sure = use in before or _leads_to(path[: shared + 1] if is_scoped else path, use[shared], kernel)
    if buffer.memory is Memory.UB:
        if not (is_sure and _is_fixed(kernel, copy["src"], copy["dst"])):
            return None
    elif not is_sure and _is_fixed(kernel, copy["dst"]):
        # The use may run without the copy, so the cube follows the copy's own branches.
        return None
    return _in_twin_loops(path[shared:], use[shared:]) if is_apart else use[shared]


def _only_reads(stmt: ir.Stmt, buffer: ir.Buffer) -> bool:
    return any(r.buffer.root is buffer and mode is not ir.Mode.WRITE for r, mode in ir.own_accesses(stmt))


def _leads_to(path: _Path, later: ir.Stmt, kernel: ir.Kernel) -> bool:
    """Whether a later statement runs just when this one does."""
    blocks = ir.blocks_of(path[-2]) if len(path) > 1 else (kernel.body,)
    block = next(block for block in blocks if path[-1] in block)
    return later in block and not breaks_out(block[block.index(path[-1]) : block.index(later)])


def _is_fixed(kernel: ir.Kernel, *regions: ir.Region) -> bool:
    """Whether they are the same all through a block's work."""
    expanded = tuple(map(_expand, regions))
    return ir.is_pure(expanded) and ir.variables(expanded) <= {kernel.cid, kernel.vid, *kernel.symbols}


def _in_twin_loops(producer: _Path, use: _Path) -> ir.Stmt:
    """The outermost statement around the use that runs as often as the producer does."""
    extents = [stmt.extent for stmt in producer if isinstance(stmt, ir.For)]
    for stmt in use:
        if isinstance(stmt, ir.For) and extents and ir.same(stmt.extent, extents[0]):
            extents.pop(0)
        elif not isinstance(stmt, ir.Scope) and not (isinstance(stmt, ir.If) and extents):
            return stmt
    return use[-1]


def _route(kernel: ir.Kernel, group: _Group, edits: _Edits, auto_sync: bool) -> ir.Buffer:
    copies, first = group.copies, group.copies[0]
    to_cube = first["dst"].memory is Memory.L1
    cube = first["dst" if to_cube else "src"].buffer
    shape = (kernel.blocks, *cube.shape)
    workspace = ir.Buffer(f"{first['dst'].name}_workspace", shape, first["dst"].dtype, Memory.GM, first.span)

    def in_workspace(region: ir.Region) -> ir.Region:
        return ir.Region(workspace, (kernel.cid, *region.starts), (1, *region.extents))

    def on(core: Core, call: ir.Call, is_moved: bool = True) -> ir.Stmt:
        # Sync that is written by hand knows nothing of a copy that we add or move.
        guard = (ir.Barrier(None, span=first.span),) if is_moved and not auto_sync else ()
        body = (*guard, replace(call, span=first.span), *map(replace, guard))
        return ir.Scope(core, body, span=first.span)

    if to_cube:
        whole = _hull([copy["dst"] for copy in copies], kernel)
        for copy in copies:
            edits.replaced[copy] = (on(Core.VECTOR, copy.with_args(dst=in_workspace(copy["dst"])), False),)
        arrival = on(Core.CUBE, OPS["copy"](in_workspace(whole), whole))
    else:
        whole = _hull([first["src"]], kernel, keep_counters=group.place is first)
        drain = first.with_args(src=whole, dst=in_workspace(whole))
        edits.before[group.place].append(on(Core.CUBE, drain, group.place is not first))
        edits.replaced[first] = ()
        src, dst = in_workspace(_expand(first["src"])), _expand(first["dst"])
        arrival = on(Core.VECTOR, OPS["copy"](src, dst))
    if group.anchor:
        edits.before[group.anchor].append(arrival)
    else:
        edits.after[group.place if to_cube else first].append(arrival)
    return workspace


def _expand(region: ir.Region) -> ir.Region:
    return ir.Region(
        region.buffer, tuple(map(ir.expand, region.starts)), tuple(map(ir.expand, region.extents))
    )


def _hull(regions: list[ir.Region], kernel: ir.Kernel, keep_counters: bool = False) -> ir.Region:
    """A region that holds them all, for either vector core and, unless they are kept, in any trip."""
    hull = _expand(regions[0])
    fixed = {kernel.cid, *kernel.symbols}
    for axis, size in enumerate(hull.buffer.shape):
        spans = {(ir.expand(region.starts[axis]), ir.expand(region.extents[axis])) for region in regions}
        used = ir.variables(tuple(spans))
        if len(spans) > 1 or kernel.vid in used or not (keep_counters or used <= fixed):
            low = min(ir.bounds(start)[0] for start, _ in spans)
            high = max(ir.bounds(start + extent)[1] for start, extent in spans)
            start = int(max(low, 0))
            hull = hull.with_axis(axis, start, int(min(high, size)) - start)
    return hull
