"""Records in each loop the buffers that are dead between its iterations, while tile ops still show that."""

from collections import defaultdict
from dataclasses import replace

from ascendtile import ir
from ascendtile.analysis.liveness import Written, live_in, private_buffers
from ascendtile.analysis.regions import union_over
from ascendtile.hardware import Memory
from ascendtile.ops import is_call, masks

from ..context import Context
from .leftovers import Leftovers, partly_loaded


def mark_private(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    exact = ir.map_statements(kernel.body, _with_exact_mask)
    twins = dict(zip(ir.find(kernel.body, ir.For), ir.find(exact, ir.For), strict=True))
    private = _private_buffers(exact)

    def mark(stmt: ir.Stmt) -> ir.Stmt:
        marked = ir.map_blocks(stmt, lambda block: tuple(map(mark, block)))
        if not (isinstance(stmt, ir.For) and isinstance(marked, ir.For)):
            return marked
        marked = replace(marked, private=private[twins[stmt]], spliced=_spliced(stmt))
        return _with_dead_at_flags(marked, twins[stmt].body) if stmt.workspace_stages > 1 else marked

    return kernel.with_body(tuple(map(mark, kernel.body)))


def _spliced(loop: ir.For) -> tuple[ir.Buffer, ...]:
    uses: dict[ir.Buffer, list[tuple[ir.Region, ir.Mode]]] = defaultdict(list)
    for region, mode in ir.accesses(loop.body):
        if region.memory is Memory.L1:
            uses[region.buffer.root].append((region, mode))
    local = ir.declared_in(loop.body)

    def moves_on(region: ir.Region, mode: ir.Mode) -> bool:
        place = tuple(map(ir.expand, (*region.starts, *region.extents)))
        is_known = ir.is_pure(place) and local.isdisjoint(ir.variables(place))
        is_even = loop.var not in ir.variables(place[len(region.starts) :])
        return (
            mode is ir.Mode.WRITE and is_known and is_even and union_over(region, loop) not in (None, region)
        )

    return tuple(buffer for buffer, found in uses.items() if len(found) == 1 and moves_on(*found[0]))


def _with_exact_mask(stmt: ir.Stmt) -> ir.Stmt:
    """A mask is often longer than its bits, to be aligned. The rest is neither written nor read."""
    if is_call(stmt, masks.compare):
        name, count = "dst", stmt["src0"].size // stmt["dst"].dtype.bits
        is_exact = ir.is_multiple(stmt["src0"].size, stmt["dst"].dtype.bits)
    elif is_call(stmt, masks.select):
        name, count, is_exact = "selMask", ir.ceil_div(stmt["dst"].size, stmt["selMask"].dtype.bits), True
    else:
        return stmt
    mask: ir.Region = stmt[name]
    is_row = all(extent == 1 for extent in mask.extents[:-1])
    if is_exact and is_row and isinstance(count, int) and ir.proves(count < mask.extents[-1]):
        return stmt.with_args(**{name: mask.with_axis(-1, mask.starts[-1], count)})
    return stmt


def _with_dead_at_flags(loop: ir.For, exact: ir.Block) -> ir.For:
    """`overlap_cores` cuts the body between cross flags, and a buffer that is dead there needs no stages."""
    body, carried = list(loop.body), live_in(exact)
    for at, stmt in enumerate(body):
        if isinstance(stmt, ir.SetCross | ir.WaitCross):
            live = live_in(exact[at:], written := Written())
            replaced = (it for it, parts in written.items() if parts == (it.whole(),) and it not in carried)
            unseen = dict.fromkeys((*loop.private, *replaced))
            dead = tuple(it for it in unseen if it not in live and it.address is None)
            body[at] = replace(stmt, dead=dead)
    return replace(loop, body=tuple(body))


def _private_buffers(body: ir.Block) -> dict[ir.Stmt, tuple[ir.Buffer, ...]]:
    """A buffer that is loaded in part counts as dead too, if what is left over in it cannot be observed."""
    private = private_buffers(body)
    unobserved: dict[ir.Stmt, set[ir.Buffer]] = {}
    analyses = {}
    for loop in ir.find(body, ir.For):
        if (buffers := partly_loaded(loop).difference(private[loop])) and not any(ir.find(loop, ir.Break)):
            analyses[loop] = Leftovers(loop, buffers)
            unobserved[loop] = buffers - analyses[loop].observed
    while any(unobserved.values()):
        hoped, count = private_buffers(body, unobserved), sum(map(len, unobserved.values()))
        for loop, analysis in analyses.items():
            for kept in analysis.remaining.keys() - set(hoped[loop]):
                unobserved[loop] -= analysis.remaining[kept]
        if count == sum(map(len, unobserved.values())):
            return hoped
    return private
