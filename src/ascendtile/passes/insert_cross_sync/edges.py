"""The cross flags that are to be added, and their ids."""

from collections import defaultdict

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Arch, Core, Pipe

from ..assign_cores import other_core


def free_ids(kernel: ir.Kernel, arch: Arch) -> list[int]:
    used = [ir.bounds(s.id) for s in ir.statements(kernel.body) if isinstance(s, ir.SetCross | ir.WaitCross)]
    return [n for n in arch.cross_flag_ids if not any(low <= n <= high for low, high in used)]


class Edges:
    def __init__(self, kernel: ir.Kernel, arch: Arch) -> None:
        self.arch = arch
        self._before: dict[ir.Stmt, list[ir.Stmt]] = defaultdict(list)
        self._after: dict[ir.Stmt, list[ir.Stmt]] = defaultdict(list)
        self._drains: dict[ir.Stmt, list[ir.Stmt]] = defaultdict(list)
        free = free_ids(kernel, arch)
        # Each direction has its own counters. From opposite ends, they share a number only if they must.
        self._free = {Core.CUBE: free[::-1], Core.VECTOR: free}

    def signal(self, core: Core, pipe: Pipe, after: ir.Stmt, is_ack: bool) -> int:
        """Set a new flag once `pipe` has done `after`. Gives its id."""
        if not self._free[core]:
            cause = f"the {core} core needs more cross flags than the chip has"
            raise Error(Kind.OVERFLOW, cause, after.span, remedy="pass the data in fewer tensors")
        flag_id = self._free[core].pop()
        # Scalar accesses are done when they are issued, so any pipe serves.
        stmt = ir.SetCross(
            Pipe.MTE3 if pipe is Pipe.S else pipe, flag_id, is_automatic=True, is_ack=is_ack, span=after.span
        )
        self._after[after].append(ir.Scope(core, (stmt,), span=after.span))
        return flag_id

    def wait_before(self, source: Core, flag_id: int, stmt: ir.Stmt) -> None:
        self._before[stmt].append(_wait(source, flag_id, stmt))

    def wait_after(self, source: Core, flag_id: int, stmt: ir.Stmt) -> None:
        self._drains[stmt].append(_wait(source, flag_id, stmt))

    def wait_behind(self, source: Core, flag_id: int, stmt: ir.Stmt, loop: ir.For, trips: int) -> None:
        """Wait for the flag of `trips` trips ago, and after the loop for those that are left."""
        b = ir.Builder(stmt.span)
        with b.collect() as inside, b.when(loop.var >= trips):
            b.add(_wait(source, flag_id, stmt, trips))
        with b.loop(ir.minimum(loop.extent, trips), "owed"), b.when(loop.extent > 0):
            b.add(_wait(source, flag_id, loop))
        self._before[stmt] += inside
        self._drains[loop] += b.finish()

    def apply(self, block: ir.Block) -> ir.Block:
        result: list[ir.Stmt] = []
        for stmt in block:
            result += self._before.get(stmt, ())
            result.append(stmt if isinstance(stmt, ir.Scope) else ir.map_blocks(stmt, self.apply))
            result += [*self._after.get(stmt, ()), *self._drains.get(stmt, ())]
        return tuple(result)


def _wait(source: Core, flag_id: int, near: ir.Stmt, behind: int = 0) -> ir.Stmt:
    return ir.Scope(other_core(source), (ir.WaitCross(flag_id, behind, span=near.span),), span=near.span)
