"""Follows what a load of part of a tile leaves over from earlier iterations, to see if it can be observed.

    copy(X[top :+ rows, :], x[:rows, :])        x[rows:, :] is left over
    tile.exp(y, x)                              y[rows:, :] is made from leftovers
    copy(y[:rows, :], Y[top :+ rows, :])        and no leftover gets out

This is a taint analysis of one iteration. A buffer that is tainted has a list of the regions that are clean.
"""

from collections import Counter, defaultdict
from functools import reduce
from typing import Any

from ascendtile import ir
from ascendtile.analysis.facts import Facts
from ascendtile.analysis.regions import may_ever_overlap, ranges_of, union_over
from ascendtile.hardware import Memory
from ascendtile.ops import copies, elementwise, is_call, op_of, parallel

_Clean = dict[ir.Buffer, tuple[ir.Region, ...]]
_Corner = dict[int, ir.Int]
"""For each axis of a region that is not clean throughout, how many positions from its start are."""

_MAX_REGIONS = 8


def partly_loaded(loop: ir.For) -> set[ir.Buffer]:
    loads = (s for s in ir.statements(loop.body) if is_call(s, copies.copy) and s["src"].memory is Memory.GM)
    return {s["dst"].buffer.root for s in loads if s["dst"].memory is Memory.UB and not s["dst"].is_whole}


class Leftovers:
    def __init__(self, loop: ir.For, buffers: set[ir.Buffer]) -> None:
        """All that `buffers` hold at the start of an iteration is taken to be left over."""
        self.observed: set[ir.Buffer] = set()
        """Those whose leftovers may have an effect within the iteration."""
        self._origins: dict[ir.Buffer, set[ir.Buffer]] = defaultdict(set, {it: {it} for it in buffers})
        self._spoilt = Counter[ir.Buffer]()
        clean: _Clean = dict.fromkeys(buffers, ())
        self._block(loop.body, clean, Facts())
        self.remaining = {buffer: self._origins[buffer] for buffer in clean}
        """The buffers that end the iteration tainted, each with those whose leftovers it has."""

    def _block(self, block: ir.Block, clean: _Clean, facts: Facts) -> None:
        for stmt in block:
            self._statement(stmt, clean, facts)
            inner = facts.inside(stmt)
            if isinstance(stmt, ir.If):
                otherwise = dict(clean)
                self._block(stmt.body, clean, inner[0][1])
                self._block(stmt.otherwise, otherwise, inner[1][1])
                clean |= _meet(clean, otherwise, facts)
            elif isinstance(stmt, ir.For | ir.Forever):
                self._loop(stmt, clean, inner[0][1], facts)
            elif inner:
                self._block(inner[0][0], clean, facts)

    def _loop(self, loop: ir.For | ir.Forever, clean: _Clean, inside: Facts, facts: Facts) -> None:
        local, spoilt = ir.declared_in((loop,)), self._spoilt.copy()

        def fixed(parts: tuple[ir.Region, ...]) -> tuple[ir.Region, ...]:
            return tuple(part for part in parts if local.isdisjoint(ir.variables(part)))

        while True:
            after, links = dict(clean), sum(map(len, self._origins.values()))
            self._block(loop.body, after, inside)
            met = _meet(
                clean, {buffer: fixed(parts) for buffer, parts in after.items()}, facts, only_first=True
            )
            if met == clean and links == sum(map(len, self._origins.values())):
                break
            clean |= met
        # A loop that only writes clean rows, one after another, leaves all of them clean.
        for buffer, parts in after.items() if isinstance(loop, ir.For) else ():
            if self._spoilt[buffer] == spoilt[buffer]:
                totals = (total for part in parts if (total := union_over(part, loop)) and total is not part)  # type: ignore[arg-type]
                clean[buffer] += fixed(tuple(totals))

    def _statement(self, stmt: ir.Stmt, clean: _Clean, facts: Facts) -> None:
        accesses = list(ir.own_accesses(stmt))
        reads = [_used_part(stmt, region) for region, mode in accesses if mode is not ir.Mode.WRITE]
        tainted = [region for region in reads if not _is_clean(region, clean, facts)]
        origins = {origin for region in tainted for origin in self._origins[region.buffer.root]}
        written = [region for region, mode in accesses if mode is not ir.Mode.READ]
        if tainted and len(written) == 1 and isinstance(stmt, ir.Call):
            corner = _clean_result(stmt, written[0], tainted, clean, facts)
            if corner is not None:
                self._spoil(written[0], corner, origins, clean)
                return
        self.observed |= origins
        for region in (region for region, mode in accesses if mode is ir.Mode.WRITE):
            root = region.buffer.root
            if root in clean and region == root.whole():
                del clean[root]
            elif root in clean and ir.is_pure(region):
                clean[root] = (*clean[root][-_MAX_REGIONS:], region)

    def _spoil(self, region: ir.Region, corner: _Corner, origins: set[ir.Buffer], clean: _Clean) -> None:
        root, part = region.buffer.root, region
        for axis, count in corner.items():
            part = part.with_axis(
                axis, region.starts[axis], ir.simplify(ir.minimum(count, region.extents[axis]))
            )
        kept = (old for old in clean.get(root, ()) if not may_ever_overlap(old, region))
        clean[root] = (*kept, part) if ir.is_pure(part) else tuple(kept)
        self._origins[root] |= origins
        self._spoilt[root] += 1


def _meet(a: _Clean, b: _Clean, facts: Facts, only_first: bool = False) -> _Clean:
    """What is clean in both. With `only_first`, a buffer of `a` gains no region, so a loop settles."""
    met = {}
    for buffer in a.keys() | b.keys():
        others = () if only_first and buffer in a else b.get(buffer, ())
        parts = dict.fromkeys((*a.get(buffer, ()), *others))
        met[buffer] = tuple(it for it in parts if _is_clean(it, a, facts) and _is_clean(it, b, facts))
    return met


def _is_clean(region: ir.Region, clean: _Clean, facts: Facts) -> bool:
    parts = clean.get(region.buffer.root)
    return parts is None or any(_corner(region, part, facts) == {} for part in parts)


def _corner(region: ir.Region, part: ir.Region, facts: Facts) -> _Corner | None:
    """How much of a region lies in a clean part; None if the part does not hold the region's start."""
    if region.buffer is not part.buffer:
        return None
    corner = {}
    for axis, (mine, theirs) in enumerate(zip(ranges_of(region), ranges_of(part), strict=True)):
        if not (facts.prove(theirs.start <= mine.start) and facts.prove(mine.end <= theirs.end)):
            if not ir.same(mine.start, theirs.start):
                return None
            corner[axis] = theirs.extent
    return corner


def _used_part(stmt: ir.Stmt, region: ir.Region) -> ir.Region:
    """A store to GM reads no more of its tile than the tensor has room for."""
    if not (isinstance(stmt, ir.Call) and op_of(stmt).is_transfer):
        return region
    dst: ir.Region = stmt["dst"]
    is_stored = region.memory is Memory.UB and dst.memory is Memory.GM and stmt["src"] == region
    if not is_stored or len(region.long_axes) != len(dst.long_axes):
        return region
    for mine, theirs in zip(region.long_axes, dst.long_axes, strict=True):
        if len(region.extents) - mine == len(dst.extents) - theirs <= 2:
            room = ir.minimum(dst.extents[theirs], dst.buffer.shape[theirs] - dst.starts[theirs])
            region = region.with_axis(mine, region.starts[mine], ir.minimum(region.extents[mine], room))
    return region


def _clean_result(
    call: ir.Call, dst: ir.Region, tainted: list[ir.Region], clean: _Clean, facts: Facts
) -> _Corner | None:
    """The corner of an op's result that its tainted operands do not reach; None if that is not known."""
    if dst.memory is not Memory.UB or op_of(call).has_side_effects:
        return None
    counts: dict[int, list[ir.Int]] = defaultdict(list)
    for region in tainted:
        axes = _matching_axes(call, region, dst)
        corners = (_corner(region, part, facts) for part in reversed(clean[region.buffer.root]))
        corner = next((it for it in corners if it and it.keys() <= axes.keys()), None)
        if corner is None:
            return None
        for axis, count in corner.items():
            counts[axes[axis]].append(count)
    return {axis: reduce(ir.minimum, found) for axis, found in counts.items()}


def _matching_axes(call: ir.Call, region: ir.Region, dst: ir.Region) -> dict[int, int]:
    """Maps an operand's axes to the result's, where each position affects only the same position."""
    op = op_of(call)
    names = [name for name in op.param_names if _region_of(call[name]) is region]
    if not names or any(call[name] is not call[names[0]] for name in names):
        return {}
    by_rows = set(op.row_operands(call))
    is_elementwise = op.reference or op.is_transfer or (op is elementwise.tile_cast and by_rows)
    if isinstance(argument := call[names[0]], ir.Broadcast):
        pairs = [(region.long_axes[0], 1 - argument.per_row)] if len(region.long_axes) == 1 else []
        # A lookup reads its table at any position, and its indices may fault.
        is_matched = len(dst.extents) == len(dst.long_axes) == 2 and op is not parallel.take
    elif is_elementwise:
        pairs = list(zip(region.long_axes, dst.long_axes, strict=False))
        is_matched = len(region.long_axes) == len(dst.long_axes)
    else:
        # Wider integers may be indices, and a wrong index is a fault even if its result is not used.
        pairs = [(0, 0)] if max(len(region.extents), len(dst.extents)) > 1 else []
        is_matched = by_rows.issuperset(names) and (region.dtype.is_float or region.dtype.bits == 8)
    is_matched = is_matched and all(ir.same(region.extents[a], dst.extents[b]) for a, b in pairs)
    return dict(pairs) if is_matched else {}


def _region_of(argument: Any) -> Any:
    return argument.region if isinstance(argument, ir.Broadcast) else argument
