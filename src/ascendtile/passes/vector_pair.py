"""`threads=2`: puts barriers between a block's two vector cores where their accesses to GM may overlap.

    copy(x, A[r + vid * 32 :+ 32, :])          barrier; copy(x, A[r + vid * 32 :+ 32, :])
    copy(A[r :+ 64, :], whole)            ->   barrier; copy(A[r :+ 64, :], whole)

Most kernels need none of this, as each core keeps to its own rows of whatever is written.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator

from ascendtile import ir
from ascendtile.analysis.intervals import Interval
from ascendtile.analysis.regions import ranges_of
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Arch, Core, Memory, Pipe

from .add_workspaces.crossings import crosses, depends_only_on, known_at
from .insert_cross_sync.flags import free_ids

_Use = tuple[ir.Stmt, ir.Region, ir.Mode]
"""A statement that both cores reach, so that a barrier can stand before it, and an access in it."""


def order_vector_cores(
    kernel: ir.Kernel, shared_loops: Collection[ir.Stmt], first_only: Collection[ir.Stmt], arch: Arch
) -> ir.Kernel:
    """The cores split the iterations of `shared_loops`, and only core 0 runs the branches `first_only`."""
    uses: dict[ir.Buffer, list[_Use]] = defaultdict(list)
    for use in _uses(kernel.body, {*shared_loops, *first_only}, arch):
        uses[use[1].buffer.root].append(use)
    contested: set[ir.Stmt] = set()
    for found in uses.values():
        modes = {mode for _, _, mode in found}
        owners = {"first" if stmt in first_only else _ownership(r, kernel) for stmt, r, _ in found}
        if modes not in ({ir.Mode.READ}, {ir.Mode.ATOMIC}) and (len(owners) > 1 or None in owners):
            contested.update(stmt for stmt, _, _ in found)
    if not contested:
        return kernel
    flag_id, edits = barrier_id(kernel, arch), ir.Edits()
    for stmt in contested:
        edits.before[stmt].append(vector_barrier(flag_id, stmt))
    return kernel.with_body(edits.apply(kernel.body))


def barrier_id(kernel: ir.Kernel, arch: Arch) -> int:
    if ids := free_ids(kernel, arch):
        return ids[-1]
    cause = "the two vector cores must wait for each other, but no cross flag is left for that"
    raise Error(Kind.OVERFLOW, cause, kernel.span, remedy="use fewer cross flags, or threads=1")


def vector_barrier(flag_id: int, before: ir.Stmt) -> ir.Stmt:
    """A barrier at which each vector core waits until the other has finished its earlier work."""
    b = ir.Builder(before.span)
    b.add(ir.Barrier(None), ir.SetCross(Pipe.MTE3, flag_id, mode=1, is_automatic=True), ir.WaitCross(flag_id))
    return ir.Scope(Core.VECTOR, b.finish(), span=before.span)


def _uses(block: ir.Block, apart: Collection[ir.Stmt], arch: Arch) -> Iterator[_Use]:
    for stmt in block:
        found = list(ir.accesses(stmt) if stmt in apart else ir.own_accesses(stmt))
        if not any(region.buffer.is_fractal for region, _ in found) or stmt in apart:
            yield from ((stmt, region, mode) for region, mode in found if region.memory is Memory.GM)
        # A copy from UB to L1 passes through a workspace in GM.
        calls = ir.find(stmt, ir.Call) if stmt in apart or isinstance(stmt, ir.Call) else ()
        sent = (call["dst"] for call in calls if crosses(call, arch) and call["dst"].memory is Memory.L1)
        yield from ((stmt, region, ir.Mode.WRITE) for region in sent)
        if stmt not in apart and not (isinstance(stmt, ir.Scope) and stmt.core is Core.CUBE):
            for inner in ir.blocks_of(stmt):
                yield from _uses(inner, apart, arch)


def _ownership(region: ir.Region, kernel: ir.Kernel) -> Hashable:
    """Equal for two accesses that give each row to the same core; None if both cores may touch a row."""
    if region.buffer.is_alias:
        return None
    fixed = known_at((), kernel)
    for axis, rows in enumerate(ranges_of(region)):
        both = Interval.of(*rows)
        if (half := dict(both.base.terms).get(kernel.vid, 0)) > 0:
            # The cores take bands of `half` rows in turn, so only the position modulo two bands matters.
            terms = tuple(term for term in both.base.terms if term[0] is not kernel.vid)
            first = both._replace(base=ir.Linear(terms)).modulo(2 * half)
            first = first.widened(lambda atom: not depends_only_on(fixed, atom)).modulo(2 * half)
            if first.high - first.low <= half:
                return axis, half, frozenset(first.base.terms), first.low
    return None
