"""The cross flags that are to be added, and their ids."""

from collections import defaultdict

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Arch, Core, Pipe

from ..assign_cores import other_core


def free_ids(kernel: ir.Kernel, arch: Arch) -> list[int]:
    used = [ir.bounds(s.id) for s in ir.statements(kernel.body) if isinstance(s, ir.SetCross | ir.WaitCross)]
    return [n for n in arch.cross_flag_ids if not any(low <= n <= high for low, high in used)]


class CrossFlags:
    def __init__(self, kernel: ir.Kernel, arch: Arch) -> None:
        self.arch = arch
        self._edits = ir.Edits()
        self._waits_after: dict[ir.Stmt, list[ir.Stmt]] = defaultdict(list)
        free = free_ids(kernel, arch)
        # Each direction has its own counters. They take ids from opposite ends, to differ while they can.
        self._free = {Core.CUBE: free[::-1], Core.VECTOR: free}

    def signal(self, core: Core, pipe: Pipe, after: ir.Stmt, is_ack: bool) -> int:
        """Set a new flag once `pipe` has finished the statement `after`. Gives its id."""
        if not self._free[core]:
            cause = f"the {core} core needs more cross flags than the chip has"
            raise Error(Kind.OVERFLOW, cause, after.span, remedy="pass the data in fewer tensors")
        flag_id = self._free[core].pop()
        # Scalar accesses are done when they are issued, so any pipe serves.
        if pipe is Pipe.S:
            pipe = Pipe.MTE3 if Pipe.MTE3 in self.arch.cores[core].pipes else Pipe.FIX
        stmt = ir.SetCross(pipe, flag_id, is_automatic=True, is_ack=is_ack, span=after.span)
        self._edits.after[after].append(ir.Scope(core, (stmt,), span=after.span))
        return flag_id

    def wait_before(self, source: Core, flag_id: int, stmt: ir.Stmt) -> None:
        self._edits.before[stmt].append(_wait(source, flag_id, stmt))

    def wait_after(self, source: Core, flag_id: int, stmt: ir.Stmt) -> None:
        self._waits_after[stmt].append(_wait(source, flag_id, stmt))

    def wait_at_distance(
        self, source: Core, flag_id: int, stmt: ir.Stmt, loop: ir.For, distance: int
    ) -> None:
        """Wait for the flag of `distance` iterations ago, and after the loop for the flags that remain."""
        b = ir.Builder(stmt.span)
        with b.collect() as inside, b.when(loop.var >= distance):
            b.add(_wait(source, flag_id, stmt, distance))
        with b.loop(ir.minimum(loop.extent, distance), "owed"), b.when(loop.extent > 0):
            b.add(_wait(source, flag_id, loop))
        self._edits.before[stmt] += inside
        self._waits_after[loop] += b.finish()

    def apply(self, block: ir.Block) -> ir.Block:
        # After a statement, the sets come first, since the other core may need them to answer a wait.
        for stmt, waits in self._waits_after.items():
            self._edits.after[stmt] += waits
        return self._edits.apply(block)


def _wait(source: Core, flag_id: int, near: ir.Stmt, distance: int = 0) -> ir.Stmt:
    return ir.Scope(other_core(source), (ir.WaitCross(flag_id, distance, span=near.span),), span=near.span)
