"""Liveness: where the contents of a buffer or a variable may still be read.

`live_in` is the dataflow analysis. It needs tile IR, whose ops say which regions they replace whole.
`private_buffers` sums it up for each loop, and `For.private` keeps that summary through lowering.
`LiveRanges` turns the summary into ranges of statements, for the passes that allocate and pipeline.
"""

from collections import ChainMap, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ascendtile import ir
from ascendtile.hardware import Memory
from ascendtile.hardware.dtypes import BOOL

from . import regions

Written = ChainMap[ir.Buffer, tuple[ir.Region, ...]]
"""For each buffer, regions that are sure to have been written. Each nested block adds a map."""

Storage = ir.Buffer | ir.Var

# Only the latest writes are remembered, so that the time stays linear.
_MAX_REGIONS = 8
# Peeling the first iteration of a loop triples the time for the loops inside it.
_MAX_PEELED_DEPTH = 5


def operands(stmt: ir.Stmt) -> set[Storage]:
    """The buffers and variables that a statement names, without those of the statements in it."""
    found: set[Storage] = set()
    for node in ir.walk(stmt, skip_blocks=True):
        if isinstance(node, ir.Var):
            found.add(node)
        elif isinstance(node, (ir.Ref, ir.Region, ir.Load, ir.Store)):
            found.add(node.buffer.root)
    return found


def live_in(block: ir.Block, written: Written | None = None) -> set[ir.Buffer]:
    """The buffers that a block may read before it writes them. Its sure writes are added to `written`."""
    written = Written() if written is None else written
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
            for buffer in stmt.filled:
                _add(written, buffer.whole())
            found |= _live_into_loop(stmt, written)
        elif isinstance(stmt, ir.If):
            found |= _live_into_branch(stmt, written)
        elif inner := ir.blocks_of(stmt):
            found |= live_in(inner[0], written.new_child() if isinstance(stmt, ir.Forever) else written)
    return found


def _live_into_branch(branch: ir.If, written: Written) -> set[ir.Buffer]:
    decided = ir.simplify(branch.condition)
    if isinstance(decided, bool):
        return live_in(branch.body if decided else branch.otherwise, written)
    then, otherwise = written.new_child(), written.new_child()
    found = live_in(branch.body, then) | live_in(branch.otherwise, otherwise)
    for buffer, parts in then.maps[0].items():
        if parts is not written.get(buffer):
            written[buffer] = tuple(part for part in parts if _is_written(part, otherwise))
    return found


def _live_into_loop(loop: ir.For, written: Written) -> set[ir.Buffer]:
    after = written.new_child()
    found = live_in(loop.body, after)
    fresh = [
        part for buffer, parts in after.maps[0].items() if parts is not written.get(buffer) for part in parts
    ]
    if found and _depth(loop) <= _MAX_PEELED_DEPTH and _tests_counter(loop):
        # The first iteration may initialise a buffer that the later ones update, so it is peeled.
        first = written.new_child()
        found = live_in(ir.substitute(loop.body, {loop.var: 0}), first)
        found |= live_in(loop.body, first.new_child())
        fresh += [parts[-1] for parts in first.maps[0].values() if parts and parts[-1].is_whole]
    if not any(ir.find(loop.body, ir.Break)):
        for part in fresh:
            total = regions.union_over(part, loop)
            # If a loop over the slices of a product does not run, its accumulator is undefined anyway.
            if total and (total is not part or part.memory is Memory.L0C or ir.proves(loop.extent > 0)):
                _add(written, total)
    return found


def _depth(stmt: ir.Stmt) -> int:
    inner = max((_depth(other) for block in ir.blocks_of(stmt) for other in block), default=0)
    return inner + 1 if isinstance(stmt, ir.For) else inner


def _tests_counter(loop: ir.For) -> bool:
    tests = (node for node in ir.find(loop.body, ir.Binary) if node.dtype is BOOL)
    return any(loop.var in ir.variables(ir.expand(test)) for test in tests)


def _add(written: Written, region: ir.Region) -> None:
    root = region.buffer.root
    if region.is_whole and region.buffer.size * region.dtype.bits >= root.size * root.dtype.bits:
        written[root] = (root.whole(),)
    elif ir.is_pure(region) and not _is_written(region, written):
        earlier = written.get(root, ())
        joined = next(filter(None, (regions.union(old, region) for old in earlier)), region)
        written[root] = (*earlier[-_MAX_REGIONS:], joined)


def _is_written(region: ir.Region, written: Written) -> bool:
    return any(regions.covers(outer, region) for outer in reversed(written.get(region.buffer.root, ())))


def private_buffers(
    body: ir.Block, unobserved: Mapping[ir.Stmt, set[ir.Buffer]] | None = None
) -> dict[ir.Stmt, tuple[ir.Buffer, ...]]:
    """For each `For`, the on-chip buffers that are dead at the start and at the end of its body.

    The buffers in `unobserved` are taken to be dead at the start of their loop's body.
    """
    dead_on_entry: dict[ir.Stmt, set[ir.Buffer]] = {}
    loops_around: dict[ir.Stmt, tuple[ir.Stmt, ...]] = {}
    reads: dict[ir.Buffer, set[tuple[ir.Stmt, ...]]] = defaultdict(set)
    for *outer, stmt in ir.paths(body):
        loops_around[stmt] = tuple(loop for loop in outer if isinstance(loop, ir.For))
        for region, mode in ir.own_accesses(stmt):
            if mode is not ir.Mode.WRITE:
                reads[region.buffer.root].add(loops_around[stmt])
        if isinstance(stmt, ir.For):
            on_chip = {buffer for buffer in ir.buffers_in(stmt.body) if buffer.is_private}
            dead_on_entry[stmt] = on_chip - live_in(stmt.body).difference((unobserved or {}).get(stmt, ()))

    # A read sees only writes from the innermost loop around it at whose start the buffer is dead.
    sources = {
        buffer: {
            next((loop for loop in reversed(nest) if buffer in dead_on_entry[loop]), None) for nest in nests
        }
        for buffer, nests in reads.items()
    }

    def is_live_out(buffer: ir.Buffer, loop: ir.Stmt) -> bool:
        return not sources.get(buffer, set()).isdisjoint((None, *loops_around[loop]))

    return {
        loop: tuple(sorted((b for b in buffers if not is_live_out(b, loop)), key=lambda b: b.serial))
        for loop, buffers in dead_on_entry.items()
    }


class LiveRange(NamedTuple):
    """From one statement to another, both included. Statements are numbered in the order of the text."""

    first: int
    last: int

    def overlaps(self, other: "LiveRange") -> bool:
        return self.first <= other.last and other.first <= self.last

    def including(self, other: "LiveRange") -> "LiveRange":
        return LiveRange(min(self.first, other.first), max(self.last, other.last))


class LiveRanges:
    """The live range of each buffer and variable of a block.

    A range runs from the first use to the last, and over the whole of each loop with a use in it, unless the
    buffer is private to that loop.
    """

    def __init__(self, block: ir.Block) -> None:
        self.statements: list[ir.Stmt] = []
        """Every statement, at the index that is its number."""
        self.ranges: dict[Storage, LiveRange] = {}
        self.first_uses: dict[Storage, int] = {}
        self.extents: dict[ir.Stmt, LiveRange] = {}
        """The numbers that each statement takes, with the statements in it."""
        self._starts: list[int] = []
        for stmt in block:
            self._starts.append(len(self.statements))
            self._visit(stmt)

    def _visit(self, stmt: ir.Stmt) -> set[Storage]:
        """Gives all that the statement uses, at any depth."""
        first = len(self.statements)
        self.statements.append(stmt)
        live = operands(stmt)
        for storage in live:
            self.first_uses.setdefault(storage, first)
        used = live.union(*(self._visit(inner) for block in ir.blocks_of(stmt) for inner in block))
        if isinstance(stmt, ir.For | ir.Forever):
            live = used.difference(stmt.private if isinstance(stmt, ir.For) else ())
        extent = self.extents[stmt] = LiveRange(first, len(self.statements) - 1)
        for storage in live:
            self.ranges[storage] = extent.including(self.ranges.get(storage, extent))
        return used

    def live_before(self, index: int) -> set[Storage]:
        """The buffers and variables that are live between `block[index - 1]` and `block[index]`."""
        return {it for it, (first, last) in self.ranges.items() if first < self._starts[index] <= last}
