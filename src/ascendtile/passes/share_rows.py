"""`threads=2`: shares the rows of a kernel that was written for whole tiles between the two vector cores.

    x = alloc_ub((64, 128))            x = alloc_ub((32, 128))
    copy(A[r :+ 64, :], x)        ->   copy(A[r + vid * 32 :+ 32, :], x)

A buffer that some op needs whole stays whole, and both cores compute all of it. Core 0 stores it.
"""

from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.analysis.dependence import LoopCarried, tensor_access
from ascendtile.analysis.liveness import private_buffers
from ascendtile.hardware import Arch, Core, Memory, Pipe
from ascendtile.ops import op_of
from ascendtile.ops.copies import copy, path_of

from .context import Context
from .printing import print_only, without_prints
from .share_prints import PrintSharer
from .vector_pair import order_vector_cores


def share_rows(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    if kernel.threads != 2:
        return kernel
    work, printing = without_prints(kernel).body, print_only(kernel.body)
    halved = {b for b in ir.buffers_in(work) if b.memory is Memory.UB and b.shape[0] % 2 == 0}
    private = private_buffers(work)
    while True:
        sharer = _Sharer(kernel.vid, halved, private, context.arch)
        body = sharer(work)
        if printing and not sharer.needed_whole:
            sharer = _PrintingSharer(sharer, printing)
            body = sharer(kernel.body)
        if not sharer.needed_whole:
            return order_vector_cores(
                kernel.with_body(body), sharer.shared_loops, sharer.first_only, context.arch
            )
        halved -= sharer.needed_whole


def _is_banded(region: ir.Region) -> bool:
    return region.buffer.base is None and (region.starts[0], region.extents[0]) == (0, region.buffer.shape[0])


class _Sharer(ir.Rewriter):
    """One attempt. It notes the buffers that cannot be halved after all."""

    def __init__(self, vid: ir.Var, halved: set[ir.Buffer], private: dict[ir.Stmt, Any], arch: Arch) -> None:
        super().__init__()
        self.vid, self.private, self.arch = vid, private, arch
        self.halves = {b: replace(b, shape=(b.shape[0] // 2, *b.shape[1:])) for b in halved}
        self.needed_whole: set[ir.Buffer] = set()
        self.split: tuple[ir.For, ir.Var] | None = None
        """The enclosing loop whose iterations are shared, and its new counter."""
        self.shared_loops: list[ir.Stmt] = []
        self.split_counters: set[ir.Var] = set()
        self.first_only: list[ir.Stmt] = []

    def enter(self, node: ir.Node) -> Any:
        if isinstance(node, ir.For) and self.split is None and self._can_split(node):
            return self._split(node)
        if isinstance(node, ir.Call):
            return self._call(node)
        if isinstance(node, ir.Store) and node.buffer.memory is Memory.GM:
            return self._once(self.rebuild(node))
        if isinstance(node, ir.Load | ir.Store | ir.Region) and node.buffer.root in self.halves:
            return self._one_row(node)
        return None

    def _can_split(self, loop: ir.For) -> bool:
        """Whether each iteration works on its own row, and leaves no other result in UB."""
        if not isinstance(loop.extent, int) or loop.extent % 2:
            return False
        inside = list(ir.statements(loop.body))
        declared = {stmt.var for stmt in inside if isinstance(stmt, ir.Let)}
        if any(_needs_all_iterations(stmt, declared, self.arch) for stmt in inside):
            return False
        if not _stores_apart(loop):
            return False
        found = False
        for region, mode in ir.accesses(loop.body):
            at_row = region.buffer in self.halves and _is_at_row(region.buffer, region.starts[0], loop)
            found = found or at_row
            stays = region.memory is Memory.UB and mode is not ir.Mode.READ
            if stays and not at_row and region.buffer.root not in self.private[loop]:
                return False
        return found

    def _split(self, loop: ir.For) -> ir.For:
        half = loop.extent // 2
        row = ir.counter(loop.var.name, half)
        self.values[loop.var] = self.vid * half + row
        self.split = loop, row
        self.split_counters.add(loop.var)
        body = self(loop.body)
        self.split = None
        self.shared_loops.append(shared := replace(loop, extent=half, var=row, body=body))
        return shared

    def _one_row(self, node: ir.Load | ir.Store | ir.Region) -> Any:
        field = "starts" if isinstance(node, ir.Region) else "indices"
        is_one = not isinstance(node, ir.Region) or node.extents[0] == 1
        if not (self.split and is_one and _is_at_row(node.buffer, getattr(node, field)[0], self.split[0])):
            self.needed_whole.add(node.buffer.root)
            return node
        rebuilt = self.rebuild(node)
        place = {field: (self.split[1], *getattr(rebuilt, field)[1:])}
        return replace(rebuilt, buffer=self.halves[node.buffer], **place)

    def _call(self, call: ir.Call) -> Any:
        op = op_of(call)
        names = ("src", "dst") if op.is_transfer else op.row_operands(call)
        rows = {name: region for name in names if (region := _row_region(call[name])) is not None}
        banded = [region for region in rows.values() if region.buffer in self.halves and _is_banded(region)]
        if not banded or self.split:
            is_store = op.is_transfer and path_of(call) == (Memory.UB, Memory.GM)
            return self._once(self.rebuild(call)) if is_store else self.rebuild(call)
        modes = op.modes(call)
        shares = {name: self._share(region, banded[0], modes[name]) for name, region in rows.items()}
        if None in shares.values():
            self.needed_whole.update(region.buffer for region in banded)
            return call
        changed = {name: self(call[name]) for name in op.param_names if name not in rows}
        if "count" in changed:
            changed["count"] = ir.simplify(changed["count"] // 2)
        for name, share in shares.items():
            changed[name] = (
                replace(call[name], region=share) if isinstance(call[name], ir.Broadcast) else share
            )
        return call.with_args(**changed)

    def _once(self, store: ir.Stmt) -> ir.Stmt:
        """A result that both cores compute is stored to GM by core 0 alone."""
        if self.split:
            return store
        self.first_only.append(ir.If(ir.equal(self.vid, 0), (store,), span=store.span))
        return self.first_only[-1]

    def _share(self, region: ir.Region, model: ir.Region, mode: ir.Mode) -> ir.Region | None:
        """This core's rows of an operand; None if it has no rows that match the model's."""
        axis = next((axis for axis, extent in enumerate(region.extents) if extent != 1), 0)
        extent = region.extents[axis]
        if not isinstance(extent, int) or extent % 2:
            return None
        if extent != model.extents[0] and not ir.same(region.size, model.size):
            return None
        region = ir.Region(region.buffer, self(region.starts), self(region.extents))
        if region.buffer in self.halves and _is_banded(region):
            return replace(region.with_axis(0, 0, extent // 2), buffer=self.halves[region.buffer])
        if region.buffer.root in self.halves:
            self.needed_whole.add(region.buffer.root)
        if region.memory is Memory.UB and mode is not ir.Mode.READ:
            return None
        return region.with_axis(axis, region.starts[axis] + self.vid * (extent // 2), extent // 2)


class _PrintingSharer(_Sharer):
    """Shares a kernel that prints in just the way that was found for its work alone."""

    def __init__(self, model: _Sharer, printing: set[ir.Stmt]) -> None:
        super().__init__(model.vid, set(model.halves), model.private, model.arch)
        self.printing, self.to_split = printing, model.split_counters
        self.prints = PrintSharer(self, self.vid, self.halves)
        self.prints.needed_whole = self.needed_whole

    def enter(self, node: ir.Node) -> Any:
        return (
            self.prints(node) if isinstance(node, ir.Stmt) and node in self.printing else super().enter(node)
        )

    def _can_split(self, loop: ir.For) -> bool:
        return loop.var in self.to_split


def _is_at_row(buffer: ir.Buffer, start: ir.Int, loop: ir.For) -> bool:
    return buffer.base is None and buffer.shape[0] == loop.extent and ir.same(start, loop.var)


def _stores_apart(loop: ir.For) -> bool:
    """Whether each iteration keeps to its own part of the tensors that the loop writes.

    In a loop that the user wrote, indices from data are assumed to differ, as those of a scatter do.
    """
    found = [(region, mode) for region, mode in ir.accesses(loop.body) if region.memory is Memory.GM]
    written = {region.buffer for region, mode in found if mode is not ir.Mode.READ}
    picked = {let.var for let in ir.find(loop.body, ir.Let) if let.var.definition is None}
    for tensor in written:
        uses = [(region, mode) for region, mode in found if region.buffer is tensor]
        starts = tuple(ir.expand(start) for region, _ in uses for start in region.starts)
        is_scatter = not ir.is_pure(starts) or not picked.isdisjoint(ir.variables(starts))
        if not ((is_scatter and not loop.is_ordered) or all(mode is ir.Mode.ATOMIC for _, mode in uses)):
            accesses = [tensor_access(Pipe.MTE3, *use).over(ir.declared_in(loop.body)) for use in uses]
            carried = LoopCarried(loop, accesses)
            if any(carried.between(a, b) for a in accesses for b in accesses):
                return False
    return True


def _needs_all_iterations(stmt: ir.Stmt, declared: set[ir.Var], arch: Arch) -> bool:
    """Whether a statement needs every iteration of its loop to run on each core."""
    if isinstance(stmt, ir.Call):
        if stmt.op is copy and path_of(stmt) in arch.copies_between_cores:
            return stmt["src"].memory is not Memory.UB
        return any(arch.owner(region.memory) is Core.CUBE for region, _ in stmt.regions())
    if isinstance(stmt, ir.Assign):
        return stmt.var not in declared
    return isinstance(stmt, ir.Break | ir.SetCross | ir.WaitCross | ir.SyncAll)


def _row_region(argument: Any) -> ir.Region | None:
    if isinstance(argument, ir.Broadcast):
        return argument.region if argument.per_row else None
    return argument if isinstance(argument, ir.Region) else None
