"""`threads=2`: keeps a block's two vector cores in the order of the text, where they may meet in GM.

    copy(x, A[r + vid * 32 :+ 32, :])          meet; copy(x, A[r + vid * 32 :+ 32, :])
    copy(A[r :+ 64, :], whole)            ->   meet; copy(A[r :+ 64, :], whole)

Most kernels need none of this, as each core keeps to its own rows of whatever is written.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Arch, Core, Memory, Pipe

from .add_workspaces.crossings import crosses
from .insert_cross_sync.edges import free_ids

_Use = tuple[ir.Stmt, ir.Region, ir.Mode]
"""The statement before which both cores are together, and an access in it."""


def order_vector_cores(
    kernel: ir.Kernel, shared_loops: Collection[ir.Stmt], first_only: Collection[ir.Stmt], arch: Arch
) -> ir.Kernel:
    """The cores share the trips of `shared_loops`, and only the first runs the branches `first_only`."""
    uses: dict[ir.Buffer, list[_Use]] = defaultdict(list)
    for use in _uses(kernel.body, {*shared_loops, *first_only}, arch):
        uses[use[1].buffer.root].append(use)
    contested: set[ir.Stmt] = set()
    for found in uses.values():
        modes = {mode for _, _, mode in found}
        owners = {"first" if stmt in first_only else _ownership(stmt, r, kernel) for stmt, r, _ in found}
        if modes not in ({ir.Mode.READ}, {ir.Mode.ATOMIC}) and (len(owners) > 1 or None in owners):
            contested.update(stmt for stmt, _, _ in found)
    if not contested:
        return kernel
    flag_id = meeting_id(kernel, arch)

    def with_meetings(block: ir.Block) -> ir.Block:
        result: list[ir.Stmt] = []
        for stmt in block:
            result += [meeting(flag_id, stmt)] * (stmt in contested)
            result.append(ir.map_blocks(stmt, with_meetings))
        return tuple(result)

    return kernel.with_body(with_meetings(kernel.body))


def meeting_id(kernel: ir.Kernel, arch: Arch) -> int:
    if ids := free_ids(kernel, arch):
        return ids[-1]
    cause = "the two vector cores must wait for each other, but no cross flag is left for that"
    raise Error(Kind.OVERFLOW, cause, kernel.span, remedy="use fewer cross flags, or threads=1")


def meeting(flag_id: int, before: ir.Stmt) -> ir.Stmt:
    """Where each vector core waits until the other has finished its earlier work."""
    b = ir.Builder(before.span)
    b.add(ir.Barrier(None), ir.SetCross(Pipe.MTE3, flag_id, mode=1, is_automatic=True), ir.WaitCross(flag_id))
    return ir.Scope(Core.VECTOR, b.finish(), span=before.span)


def _uses(block: ir.Block, apart: Collection[ir.Stmt], arch: Arch) -> Iterator[_Use]:
    for stmt in block:
        found = list(ir.accesses(stmt) if stmt in apart else ir.own_accesses(stmt))
        if not any(region.buffer.is_fractal for region, _ in found) or stmt in apart:
            yield from ((stmt, region, mode) for region, mode in found if region.memory is Memory.GM)
        # What goes to L1 passes through GM.
        calls = ir.find(stmt, ir.Call) if stmt in apart or isinstance(stmt, ir.Call) else ()
        sent = (call["dst"] for call in calls if crosses(call, arch) and call["dst"].memory is Memory.L1)
        yield from ((stmt, region, ir.Mode.WRITE) for region in sent)
        if stmt not in apart and not (isinstance(stmt, ir.Scope) and stmt.core is Core.CUBE):
            for inner in ir.blocks_of(stmt):
                yield from _uses(inner, apart, arch)


def _ownership(stmt: ir.Stmt, region: ir.Region, kernel: ir.Kernel) -> Any:
    """Equal for two accesses that give each row to the same core; None if both cores may touch a row."""
    if region.buffer.is_alias:
        return None
    fixed = {kernel.cid, *kernel.symbols, *kernel.params}
    for axis, (start, extent) in enumerate(zip(region.starts, region.extents, strict=True)):
        form = ir.linear(start)
        terms = dict(form.terms)
        half = terms.pop(kernel.vid, 0)
        if isinstance(stmt, ir.For):
            extent = extent + terms.pop(stmt.var, 0) * (stmt.extent - 1)
        if half > 0 and ir.proves(extent <= half):
            # Whole pairs of halves make no difference.
            rest = {atom: factor % (2 * half) for atom, factor in terms.items() if factor % (2 * half)}
            if all(ir.is_pure(atom) and ir.variables(atom) <= fixed for atom in rest):
                return axis, half, frozenset(rest.items()), form.constant % (2 * half)
    return None
