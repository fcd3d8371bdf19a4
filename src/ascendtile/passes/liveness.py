"""Finds the buffers that carry nothing from one trip of a loop to the next, or out of it."""

from collections import defaultdict
from dataclasses import replace

from ascendtile import ir
from ascendtile.hardware import Memory

from .context import Context

_Written = dict[ir.Buffer, tuple[ir.Region, ...]]
"""For each buffer, regions that have surely been written."""

# Only the latest writes are remembered, so that the time stays linear.
_MAX_REGIONS = 8
# Each loop whose first trip is looked at on its own triples the time for those inside it.
_MAX_PEELED_DEPTH = 5


def mark_private(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    private = private_buffers(kernel.body)

    def mark(block: ir.Block) -> ir.Block:
        marked = [(stmt, ir.map_blocks(stmt, mark)) for stmt in block]
        return tuple(
            replace(new, private=private[old]) if isinstance(new, ir.For) else new for old, new in marked
        )

    return kernel.with_body(mark(kernel.body))


def private_buffers(body: ir.Block) -> dict[ir.Stmt, tuple[ir.Buffer, ...]]:
    """For each `For`, the on-chip buffers that are dead at both ends of its body."""
    closed: dict[ir.Stmt, set[ir.Buffer]] = {}
    for loop in ir.find(body, ir.For):
        local = {buffer for buffer in ir.buffers_in(loop.body) if buffer.memory is not Memory.GM}
        closed[loop] = local - exposed(loop.body, {})
    # A read that its own loop does not feed may see what any loop inside the one that does feed it wrote.
    reads: dict[ir.Buffer, set[tuple[ir.Stmt, ...]]] = defaultdict(set)
    paths: dict[ir.Stmt, tuple[ir.Stmt, ...]] = {}
    _collect_reads(body, (), reads, paths)

    def escapes(buffer: ir.Buffer, loop: ir.Stmt) -> bool:
        for path in (path for path in reads[buffer] if loop not in path):
            feeder = next((outer for outer in reversed(path) if buffer in closed[outer]), None)
            if feeder is None or feeder in paths[loop]:
                return True
        return False

    return {
        loop: tuple(sorted((b for b in buffers if not escapes(b, loop)), key=lambda buffer: buffer.serial))
        for loop, buffers in closed.items()
    }


def _collect_reads(
    block: ir.Block,
    path: tuple[ir.Stmt, ...],
    reads: dict[ir.Buffer, set[tuple[ir.Stmt, ...]]],
    paths: dict[ir.Stmt, tuple[ir.Stmt, ...]],
) -> None:
    for stmt in block:
        paths[stmt] = path
        for region, mode in ir.own_accesses(stmt):
            if mode is not ir.Mode.WRITE:
                reads[region.buffer.root].add(path)
        for inner in ir.blocks_of(stmt):
            _collect_reads(inner, (*path, stmt) if isinstance(stmt, ir.For) else path, reads, paths)


def exposed(block: ir.Block, written: _Written) -> set[ir.Buffer]:
    """The buffers that a block may read before it writes them. Its sure writes are added to `written`."""
    found: set[ir.Buffer] = set()
    for stmt in block:
        own = list(ir.own_accesses(stmt))
        for region, mode in own:
            if mode is not ir.Mode.WRITE and not _is_written(region, written):
                found.add(region.buffer.root)
        for region, mode in own:
            if mode is ir.Mode.WRITE and region.memory is not Memory.GM:
                _add(written, region)
        if isinstance(stmt, ir.For):
            found |= _exposed_in_loop(stmt, written)
        elif isinstance(stmt, ir.If):
            found |= _exposed_in_branch(stmt, written)
        elif inner := ir.blocks_of(stmt):
            found |= exposed(inner[0], dict(written) if isinstance(stmt, ir.Forever) else written)
    return found


def _exposed_in_branch(branch: ir.If, written: _Written) -> set[ir.Buffer]:
    decided = ir.simplify(branch.condition)
    if isinstance(decided, bool):
        return exposed(branch.body if decided else branch.otherwise, written)
    then, otherwise = dict(written), dict(written)
    found = exposed(branch.body, then) | exposed(branch.otherwise, otherwise)
    for buffer, regions in then.items():
        if regions is not written.get(buffer):
            written[buffer] = tuple(region for region in regions if _is_written(region, otherwise))
    return found


def _exposed_in_loop(loop: ir.For, written: _Written) -> set[ir.Buffer]:
    trip = dict(written)
    found = exposed(loop.body, trip)
    fresh = [r for buffer, regions in trip.items() if regions is not written.get(buffer) for r in regions]
    if found and _depth(loop) <= _MAX_PEELED_DEPTH and _tests_counter(loop):
        # The first trip may start what the later ones update.
        first = dict(written)
        found = exposed(ir.substitute(loop.body, {loop.var: 0}), first)
        found |= exposed(loop.body, dict(first))
        fresh += [regions[-1] for buffer, regions in first.items() if regions and regions[-1].is_whole]
    if next(ir.find(loop.body, ir.Break), None) is None:
        for region in fresh:
            if swept := _swept(region, loop):
                _add(written, swept)
    return found


def _depth(stmt: ir.Stmt) -> int:
    inner = (_depth(other) for block in ir.blocks_of(stmt) for other in block)
    return isinstance(stmt, ir.For) + max(inner, default=0)


def _tests_counter(loop: ir.For) -> bool:
    tests = (node for node in ir.walk(loop.body) if isinstance(node, ir.Binary) and node.dtype.name == "bool")
    return any(loop.var in ir.variables(ir.expand(test)) for test in tests)


def _swept(region: ir.Region, loop: ir.For) -> ir.Region | None:
    """All that the trips write together, if that is a region."""
    starts = [ir.expand(start) for start in region.starts]
    moving = [axis for axis, start in enumerate(starts) if loop.var in ir.variables(start)]
    if not moving:
        return region if ir.proves(loop.extent > 0) or _is_product_like(region) else None
    axis, extent = moving[0], region.extents[moving[0]]
    first = ir.evaluate(starts[axis], {loop.var: 0})
    if len(moving) > 1 or not ir.same(starts[axis], first + loop.var * extent):
        return None
    return region.with_axis(axis, first, ir.simplify(extent * loop.extent))


def _is_product_like(region: ir.Region) -> bool:
    """A sum over no slices leaves an accumulator undefined, so nothing depends on what it held."""
    return region.memory is Memory.L0C


def _add(written: _Written, region: ir.Region) -> None:
    root = region.buffer.root
    if region.is_whole and region.buffer.size * region.dtype.bytes >= root.size * root.dtype.bytes:
        written[root] = (root.whole(),)
    elif ir.is_pure(region) and not _is_written(region, written):
        joined = next(filter(None, (_joined(old, region) for old in written.get(root, ()))), region)
        written[root] = (*written.get(root, ())[-_MAX_REGIONS:], joined)


def _joined(a: ir.Region, b: ir.Region) -> ir.Region | None:
    """One region for two that abut."""
    if a.buffer is not b.buffer:
        return None
    axes = [n for n in range(len(a.starts)) if (a.starts[n], a.extents[n]) != (b.starts[n], b.extents[n])]
    if len(axes) != 1 or not ir.same(a.starts[axis := axes[0]] + a.extents[axis], b.starts[axis]):
        return None
    return a.with_axis(axis, a.starts[axis], ir.simplify(a.extents[axis] + b.extents[axis]))


def _is_written(region: ir.Region, written: _Written) -> bool:
    return any(_contains(outer, region) for outer in reversed(written.get(region.buffer.root, ())))


def _contains(outer: ir.Region, inner: ir.Region) -> bool:
    if outer.is_whole and outer.buffer.base is None:
        return True
    axes = zip(outer.starts, outer.extents, inner.starts, inner.extents, strict=False)
    return outer.buffer is inner.buffer and all(
        ir.proves(start <= at) and ir.proves(at + count <= start + extent)
        for start, extent, at, count in axes
    )
