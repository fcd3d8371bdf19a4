"""Joins the cores' work in the order of the text. Between two waits, each core runs its part in turn."""

from dataclasses import replace

from ascendtile import ir
from ascendtile.analysis.uniformity import Taint
from ascendtile.hardware import Core

from .flags import PAIR_MODE
from .threads import Thread, threads_of


class Weaver:
    def __init__(self, kernel: ir.Kernel) -> None:
        self.kernel, self.threads = kernel, threads_of(kernel)
        self.joint: set[ir.Stmt] = set()
        """The loops, branches and breaks that the cores must go through together."""
        self._find_joint(kernel.body, is_in_joint_loop=False)

    def _find_joint(self, block: ir.Block, is_in_joint_loop: bool) -> None:
        for stmt in block:
            if _holds_hand_over(stmt) or (is_in_joint_loop and ir.breaks_out((stmt,))):
                self.joint.add(stmt)
                for inner in ir.blocks_of(stmt):
                    self._find_joint(inner, is_in_joint_loop or isinstance(stmt, ir.For | ir.Forever))

    def is_uniform(self) -> bool:
        """Whether all the cores take the same way through those."""
        scopes = list(ir.find(self.kernel.body, ir.Scope))
        own = {it.var for scope in scopes for it in ir.find(scope, ir.Assign)}
        left_early = (it for scope in scopes for it in ir.find(scope, ir.Break))
        apart = Taint.vector_only(self.kernel)
        if any(left_early) or any(apart.early_exit(it.body) for it in self._loops_that_assign()):
            own |= {it.var for it in ir.find(self.kernel.body, ir.Assign)}
        assigned = Taint(self.kernel.body, lambda node: isinstance(node, ir.Var) and node in own)
        return not any(
            isinstance(it, ir.Scope) or apart.reaches(it) or assigned.reaches(it) for it in self.joint
        )

    def _loops_that_assign(self) -> list[ir.For | ir.Forever]:
        loops = (it for it in ir.statements(self.kernel.body) if isinstance(it, ir.For | ir.Forever))
        return [it for it in loops if any(ir.find(it, ir.Assign))]

    def woven(self) -> ir.Block:
        kernel = self.kernel
        if kernel.vector_cores == 1 or any(map(_may_wait, kernel.body)):
            return self._block(kernel.body)
        # Nothing is live from one vector core's work to the other's, so a loop serves.
        vid = ir.counter(kernel.vid.name, kernel.vector_cores)
        work = Thread(Core.VECTOR, kernel.vid, vid, {}).part_of(kernel.body)
        loop = ir.For(kernel.vector_cores, vid, work, span=kernel.span)
        return _without_flags((*self.threads[0].part_of(kernel.body), loop))

    def _block(self, block: ir.Block) -> ir.Block:
        result: list[ir.Stmt] = []
        run: list[ir.Stmt] = []
        for stmt in block:
            if stmt in self.joint or _may_wait(stmt):
                result += self._in_turn(tuple(run))
                run = []
            if stmt in self.joint:
                result.append(self._together(stmt))
            else:
                run.append(stmt)
        return *result, *self._in_turn(tuple(run))

    def _in_turn(self, run: ir.Block) -> ir.Block:
        return _without_flags(tuple(stmt for thread in self.threads for stmt in thread.part_of(run)))

    def _together(self, stmt: ir.Stmt) -> ir.Stmt:
        leader = self.threads[0]
        if isinstance(stmt, ir.If):
            stmt = replace(stmt, condition=leader(stmt.condition))
        elif isinstance(stmt, ir.For):
            extent = ir.plain(leader(stmt.extent))
            counter = stmt.var if extent is stmt.extent else ir.counter(stmt.var.name, extent)
            for thread in self.threads:
                thread.values[stmt.var] = counter
            stmt = replace(stmt, extent=extent, var=counter)
        return ir.map_blocks(stmt, self._block)


def _may_wait(stmt: ir.Stmt) -> bool:
    return any(isinstance(it, ir.WaitCross | ir.SyncAll) for it in ir.statements(stmt))


def _holds_hand_over(stmt: ir.Stmt) -> bool:
    """Whether one core may wait in this statement for what another does in it."""
    if any(ir.find(stmt, ir.SyncAll)):
        return True
    if isinstance(stmt, ir.Scope) or not _may_wait(stmt):
        return False
    cores = {scope.core for scope in ir.find(stmt, ir.Scope)}
    return len(cores) > 1 or any(it.mode == PAIR_MODE for it in ir.find(stmt, ir.SetCross))


def _without_flags(block: ir.Block) -> ir.Block:
    return ir.map_statements(block, lambda it: () if isinstance(it, ir.SetCross | ir.WaitCross) else it)
