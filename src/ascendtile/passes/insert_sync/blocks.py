"""Synchronises blocks from the inside out. To the block around it, a loop or a branch is one segment."""

import math
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

from ascendtile import ir
from ascendtile.analysis.dependence import Access, LoopCarried, instruction_accesses
from ascendtile.analysis.intervals import variables_of
from ascendtile.analysis.regions import atoms_of
from ascendtile.hardware import Memory, Pipe
from ascendtile.hardware.arch import CoreKind

from .channels import Channel, Signal
from .ordering import PipeOrder, Segment

# A loop this short uses each stage once, so its stage index `k % stages` has been simplified to `k`.
_SHORT_LOOP = 3
# A branch is rare if it is taken for one in at least so many values of a loop's counter.
_RARITY = 4


class Synchroniser:
    def __init__(self, kernel: ir.Kernel, core: CoreKind) -> None:
        self.core, self.addresses, self.params = core, kernel.addresses, set(kernel.params)
        self.written_tensors = [it for it in ir.written_buffers(kernel.body) if it.memory is Memory.GM]
        self.loops: list[ir.For | ir.Forever] = []
        """The loops around the current block."""

    def program(self, block: ir.Block) -> ir.Block:
        return self._block(block).statements

    def bundles_only(self, block: ir.Block) -> ir.Block:
        """Synchronise the inside of each bundle, and leave the user's statements as they are."""
        result: list[ir.Stmt] = []
        for stmt in block:
            if not isinstance(stmt, ir.Bundle):
                result.append(ir.map_blocks(stmt, self.bundles_only))
                continue
            body = self._bundle(stmt).statements
            # As far as the user's flags show, the last use of the bundle's scratch was on the bundle's pipe.
            if stmt.pipe not in (None, Pipe.S):
                body = _before_scratch(ir.Barrier(stmt.pipe, span=stmt.span), body)
            result += body
        return tuple(result)

    def _bundle(self, bundle: ir.Bundle) -> Segment:
        """The body with fences around it, so that from outside all of it is work on the bundle's pipe."""
        if bundle.is_unordered:
            return self._unordered(bundle)
        inner = self._block(bundle.body)
        if (home := bundle.pipe) is None:
            return inner
        others = sorted({access.pipe for access in inner.accesses} - {home}, key=str)
        enter = (ir.Fence(home, pipe, span=bundle.span) for pipe in others)
        leave = (ir.Fence(pipe, home, span=bundle.span) for pipe in others)
        accesses = [
            a
            if a.pipe is home
            else a._replace(pipe=home, awaited_by=frozenset({home}), ordered_by=frozenset())
            for a in inner.accesses
        ]
        return Segment((*enter, *inner.statements, *leave), accesses, inner.open_channels)

    def _unordered(self, bundle: ir.Bundle) -> Segment:
        inside = list(ir.statements(bundle.body))
        local = {stmt.var for stmt in inside if isinstance(stmt, ir.Let | ir.For)}
        accesses = (access.over(local) for stmt in inside for access in self._own_accesses(stmt))
        return Segment(bundle.body, list(dict.fromkeys(accesses)))

    def _segments(self, block: ir.Block) -> list[Segment]:
        segments: list[Segment] = []
        for stmt in block:
            if isinstance(stmt, ir.Bundle):
                is_one = stmt.is_unordered and stmt.body
                segments += [self._unordered(stmt)] if is_one else self._segments(stmt.body)
            elif isinstance(stmt, ir.For | ir.Forever):
                loop = self._loop(stmt)
                # Outside all loops, there is no next run to leave channels open for.
                if not self.loops:
                    loop = Segment(_opened_and_closed(loop.statements, loop.open_channels), loop.accesses)
                segments.append(loop)
            elif isinstance(stmt, ir.If):
                segments.append(self._branch(stmt))
            else:
                segments.append(Segment((stmt,), self._own_accesses(stmt)))
        return segments

    def _own_accesses(self, stmt: ir.Stmt) -> list[Access]:
        if isinstance(stmt, ir.SetCross) and not stmt.is_automatic:
            # A hand-written cross flag may hand over any tensor that the kernel writes.
            return [
                Access(stmt.pipe, ir.Mode.UPDATE, it, (), needs_no_barrier=True)
                for it in self.written_tensors
            ]
        return list(instruction_accesses(stmt, self.addresses))

    def _block(self, block: ir.Block) -> Segment:
        order = PipeOrder(self._segments(block), self.core, ir.breaks_out(block))
        return order.as_segment(ir.declared_in(block))

    def _branch(self, branch: ir.If) -> Segment:
        # The padding of a tail is seldom needed. Its flags stay in its branch, so that other tiles skip them.
        match branch.body:
            case (ir.Bundle() as bundle,):
                then = self._bundle(bundle)
            case _:
                then = self._block(branch.body)
        otherwise = self._block(branch.otherwise)
        stmt = replace(branch, body=then.statements, otherwise=otherwise.statements)
        accesses = list(dict.fromkeys(then.accesses + otherwise.accesses))
        return Segment((stmt,), accesses, then.open_channels + otherwise.open_channels, self._is_rare(branch))

    def _is_rare(self, branch: ir.If) -> bool:
        if branch.otherwise or ir.breaks_out(branch.body) or self._own_accesses(branch):
            return False
        loop = self.loops[-1] if self.loops else None
        return branch.is_rare or (isinstance(loop, ir.For) and _picks_out(ir.expand(branch.condition), loop))

    def _loop(self, loop: ir.For | ir.Forever) -> Segment:
        self.loops.append(loop)
        segments = self._segments(loop.body)
        self.loops.pop()
        order = PipeOrder(segments, self.core, ir.breaks_out(loop.body))
        # A variable that the body computes may have any value in the next iteration.
        local = ir.declared_in(loop.body)
        for segment in segments:
            segment.accesses = list(dict.fromkeys(access.over(local) for access in segment.accesses))
        accesses = [access for segment in segments for access in segment.accesses]
        spliced, filled = (
            [(self.addresses[it], it.bytes) for it in getattr(loop, name, ()) if it in self.addresses]
            for name in ("spliced", "filled")
        )
        carried = LoopCarried(loop, accesses, self.params, spliced=spliced, filled=filled)
        across_runs = None if order.graph.has_break else self._across_runs(loop, accesses, carried)
        channels = order.order_iterations(across_runs or carried)
        if across_runs:
            for segment in segments:
                segment.accesses = [
                    a._replace(ordered_by=a.ordered_by | {loop}) if across_runs.is_periodic(a.box) else a
                    for a in segment.accesses
                ]
        body = order.as_segment({loop.var} if isinstance(loop, ir.For) else set())
        stmts = (replace(loop, body=body.statements),)
        if across_runs:
            return Segment(stmts, body.accesses, body.open_channels + channels)
        return Segment(_opened_and_closed(stmts, channels), body.accesses, body.open_channels)

    def _across_runs(self, loop: ir.Stmt, accesses: list[Access], carried: LoopCarried) -> LoopCarried | None:
        """The dependences of an inner loop whose runs can count as one long run; None if they cannot.

        They can if each run ends on its last stage. The loop's flags then stay open between its runs, which
        keeps the pipes full from one tile to the next.
        """
        if not (self.loops and isinstance(loop, ir.For)) or len({a.pipe for a in accesses} - {Pipe.S}) < 2:
            return None
        restart_after = None
        if isinstance(loop.extent, int) and loop.extent <= _SHORT_LOOP and carried.period == 1:
            writes = (a for a in accesses if a.mode is not ir.Mode.READ and isinstance(a.space, Memory))
            if not any(variables_of(atom) == {loop.var} for write in writes for atom in atoms_of(write.box)):
                return None
            restart_after = loop.extent
        elif carried.period == 1 or not ir.is_multiple(loop.extent, carried.period):
            return None
        return _AcrossRuns(loop, accesses, self.params, restart_after)


class _AcrossRuns(LoopCarried):
    """Only accesses whose places recur are ordered from run to run. The loop around orders the others."""

    def __init__(
        self, loop: ir.For, accesses: list[Access], params: Collection[object], restart_after: int | None
    ) -> None:
        super().__init__(loop, accesses, params, restart_after)
        self.max_iterations, self._within = math.inf, LoopCarried(loop, accesses, params)

    def between(self, earlier: Access, later: Access) -> int | None:
        distance = super().between(earlier, later)
        if distance is None or (self.is_periodic(earlier.box) and self.is_periodic(later.box)):
            return distance
        distance = self._within.between(earlier, later)
        return distance if distance and distance < self._within.max_iterations else None


def _before_scratch(barrier: ir.Barrier, block: ir.Block) -> ir.Block:
    """Put a barrier before a block that uses scratch, or in its rare branches if only they do."""
    edits = ir.Edits()
    for path in ir.paths(block):
        if any(it.scratch for it in ir.buffers_in(path[-1], skip_blocks=True)):
            rare = (a for a, b in pairwise(path) if isinstance(a, ir.If) and a.is_rare and b in a.body)
            if (branch := next(rare, None)) is None:
                return barrier, *block
            edits.before[branch.body[0]] = [replace(barrier)]
    return edits.apply(block)


def _picks_out(condition: ir.Cond, loop: ir.For) -> bool:
    """Whether a condition holds in few of a loop's iterations, as `k == 0` and `k % 8 == 7` do."""
    match condition:
        case ir.Binary(op="and"):
            return _picks_out(condition.left, loop) or _picks_out(condition.right, loop)
        case ir.Binary(op="==") if not condition.left.dtype.is_float:
            sides = (side for side in (condition.left, condition.right) if loop.var in ir.variables(side))
            return any(high - low + 1 >= _RARITY for low, high in map(ir.bounds, sides))
    return False


def _opened_and_closed(stmts: ir.Block, channels: list[Channel]) -> ir.Block:
    """Set each id of some loop-carried channels before the statements, and wait for each afterwards."""

    def signals(wait: bool) -> list[Signal]:
        turns = ((channel, turn) for channel in channels for turn in range(channel.width))
        return [Signal(channel, wait, turn, is_outside=True, span=stmts[0].span) for channel, turn in turns]

    return (*signals(wait=False), *stmts, *signals(wait=True))
