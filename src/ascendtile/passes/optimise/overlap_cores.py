"""Software pipelining across the cores: each starts later iterations while the other answers an earlier one.

    for k in range(n):                   for t in range(n + 2):
        produce(k); set                      if t < n:  produce(t); set
        wait; consume(k)          ->         if t >= 2: wait; consume(t - 2)

A buffer that is live from one part to another gets a stage for each iteration between them.
"""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Any

from ascendtile import ir
from ascendtile.analysis.liveness import LiveRanges, operands
from ascendtile.hardware import Core

from ..context import Context
from ..options import PassConfigKey
from ..plan_memory import allocations_of, by_memory, has_room
from .own_flags import events_in, unpaired
from .stages import StageShifter, is_pipelined, recomputable, widened

_NAME = "overlap_cores"


def overlap_cores(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    counts = [len(_multi_buffered_loops(scope)) for scope in kernel.body]
    # Each change rebuilds the tree, so the loops are found by their number. Pipelining keeps that number.
    for number in range(min(counts) if len(counts) == 2 else 0):
        choices = [_choices(scope, number, context) for scope in kernel.body]
        best = sorted(
            product(*choices), key=lambda pair: (-min(c.lag for c in pair), -sum(c.lag for c in pair))
        )
        chosen = next(pair for pair in best if not any(c.lag for c in pair) or _completes(pair))
        kernel = kernel.with_body(tuple(choice.scope for choice in chosen))
        for choice, offered in zip(chosen, choices, strict=True):
            core, span = f"the {choice.scope.core} core", choice.loop.span
            if choice.lag:
                context.remark(
                    _NAME, span, f"{core} runs {choice.lag} iterations ahead of the other's answers"
                )
            elif len(offered) > 1:
                context.remark(_NAME, span, f"held back: {core}'s next iteration needs an answer to this one")
        if not any(choice.lag for choice in chosen):
            _warn_of_turns(chosen[0].loop, choices, context)
    return kernel


def _warn_of_turns(loop: ir.For, choices: list[list["_Choice"]], context: Context) -> None:
    """If no core waits for an answer within an iteration, the stages in GM are all that it takes."""
    is_asked = is_pipelined(loop) or PassConfigKey.OVERLAP_CORES in context.options.demanded
    bodies = [_Cuts(it[0].loop) for it in choices if any(_cut_places(it[0].loop.body))]
    if not (is_asked and bodies):
        return
    can_cut = (body.best(places) is not None for body in bodies for places in _cut_places(body.loop.body))
    if all(can_cut) and all(len(offered) == 1 for offered in choices):
        cause, remedy = "there is no room for a second iteration in flight", "use smaller tiles"
    else:
        cause = "the start of an iteration needs a result from the end of the last"
        remedy = "keep running totals in the last part of the iteration, and give no buffer a fixed address"
    context.warn_slow(loop.span, f"the cube and vector cores take turns in this loop, as {cause}", remedy)


def _multi_buffered_loops(scope: ir.Stmt) -> list[ir.For]:
    return [loop for loop in ir.find(scope, ir.For) if loop.workspace_stages > 1]


@dataclass(frozen=True, slots=True)
class _Choice:
    """One core's program, with a loop cut into parts that each run `lag` iterations behind the one before."""

    scope: ir.Scope
    loop: ir.For
    parts: list[tuple[int, int]]
    lag: int

    def flags(self, iterations: int) -> list[ir.SetCross | ir.WaitCross]:
        """The cross flags of so many iterations, in the order of their issue."""
        per_part = [
            [s for s in ir.statements(self.loop.body[a:b]) if isinstance(s, ir.SetCross | ir.WaitCross)]
            for a, b in self.parts
        ]
        return [
            flag
            for step in range(iterations + len(self.parts) * self.lag)
            for number, flags in enumerate(per_part)
            for flag in flags
            if (flag.distance if isinstance(flag, ir.WaitCross) else 0)
            <= step - number * self.lag
            < iterations
        ]


def _choices(scope: ir.Stmt, number: int, context: Context) -> list[_Choice]:
    """The program unchanged, and pipelined with every lag that fits the core's memories."""
    assert isinstance(scope, ir.Scope)
    loop = _multi_buffered_loops(scope)[number]
    body = _Cuts(loop)
    found = [body.best(places) for places in _cut_places(loop.body)]
    cuts, choices = [cut for cut in found if cut], [_Choice(scope, loop, [(0, len(loop.body))], 0)]
    if None in found:
        text = f"held back: on the {scope.core} core, an iteration's start needs the last one's end"
        context.remark(_NAME, loop.span, text)
    for lag in range(1, loop.workspace_stages) if cuts else ():
        pipeliner = _Pipeliner(body, cuts, lag)
        pipelined = pipeliner(scope)
        allocations = allocations_of(LiveRanges((pipelined,))).values()
        if not all(has_room(within, context.options) for within in by_memory(allocations).values()):
            if scope.core is Core.VECTOR:
                context.reclaim_spare_room()
            text = f"the {scope.core} core has no room for {lag} iterations in flight"
            context.remark(_NAME, loop.span, text)
            break
        choices.append(_Choice(pipelined, loop, pipeliner.parts, lag))
    return choices


def _completes(pair: tuple[_Choice, ...]) -> bool:
    """Whether the two programs get through enough iterations to fill every stage, without a deadlock."""
    queues = [deque(choice.flags(4 * choice.loop.workspace_stages)) for choice in pair]
    raised = [Counter[Any](), Counter[Any]()]
    while any(queues):
        before = sum(map(len, queues))
        for queue, mine, theirs in zip(queues, raised, raised[::-1], strict=True):
            while queue and (isinstance(queue[0], ir.SetCross) or theirs[queue[0].id]):
                flag = queue.popleft()
                mine[flag.id] += isinstance(flag, ir.SetCross)
                theirs[flag.id] -= isinstance(flag, ir.WaitCross)
        if before == sum(map(len, queues)):
            return False
    return True


class _Cuts:
    """The places at which a loop's body may be cut into parts."""

    def __init__(self, loop: ir.For) -> None:
        self.loop, self._liveness = loop, LiveRanges(loop.body)
        recomputed = recomputable(loop.body)
        defined = (s for s in self._liveness.statements if isinstance(s, ir.Let | ir.Assign))
        self._changed = {*ir.written_buffers(loop.body), *(s.var for s in defined if s not in recomputed)}
        # Over more than one cut, a tensor might be needed for longer than it has stages.
        if len(list(_cut_places(loop.body))) == 1:
            self._changed -= {it for it in ir.written_buffers(loop.body) if _has_stages(it, loop)}

    def used_across(self, cut: int) -> set[Any]:
        """The buffers and variables that the loop changes, and that are used on both sides of a cut."""
        return self._liveness.live_before(cut) & self._changed

    def live_across(self, cut: int) -> set[Any]:
        """Those of them whose values pass from one side to the other."""
        before, after = self.loop.body[:cut], self.loop.body[cut:]
        dead = _dead_at_next_flag(reversed(before)) | _dead_at_next_flag(after)
        return self.used_across(cut) - dead

    def best(self, places: range) -> int | None:
        """The cut with the fewest live bytes. All that is live must be a buffer that can be given stages."""
        costs = {}
        for cut in places:
            live = self.live_across(cut)
            can_have_stages = all(item in self.loop.private and item.address is None for item in live)
            if can_have_stages and not self._parts_flags(cut):
                costs[cut] = sum(buffer.bytes for buffer in live)
        return min(costs, key=costs.__getitem__, default=None)

    def _parts_flags(self, cut: int) -> bool:
        """Whether a flag of the user's may pair with one on the other side of the cut."""
        sides = self.loop.body[:cut], self.loop.body[cut:]
        return any(it.may_be_among(events_in(b)) for a, b in (sides, sides[::-1]) for it in unpaired(a))


def _has_stages(tensor: ir.Buffer, loop: ir.For) -> bool:
    """Whether each of the iterations in flight keeps to its own part of a tensor in GM."""
    stage = ir.simplify(loop.var % loop.workspace_stages)
    uses = (it for it in ir.walk(loop.body) if isinstance(it, ir.Ref | ir.Load | ir.Store))
    parts = [getattr(it, "within", None) for it in uses if it.buffer.root is tensor]
    return all(it and it.buffer is tensor for it in parts) and any(
        all(it and it.extents[axis] == 1 and ir.same(it.starts[axis], stage) for it in parts)
        for axis in range(len(tensor.shape))
    )


def _dead_at_next_flag(stmts: Iterable[ir.Stmt]) -> set[Any]:
    """The buffers that are dead at the first cross flag among the statements, and unused on the way to it."""
    used: set[Any] = set()
    for stmt in stmts:
        if isinstance(stmt, ir.SetCross | ir.WaitCross):
            return set(stmt.dead) - used
        used.update(*map(operands, ir.statements(stmt)))
    return set()


def _cut_places(body: ir.Block) -> Iterator[range]:
    """Each run of places between a flag that hands data over and the next wait."""
    handed: int | None = None
    for at, stmt in enumerate(body):
        if isinstance(stmt, ir.SetCross) and not stmt.is_ack:
            handed = at
        elif isinstance(stmt, ir.WaitCross) and handed is not None:
            yield range(handed + 1, at + 1)
            handed = None


class _Pipeliner(ir.Rewriter):
    def __init__(self, body: _Cuts, cuts: list[int], lag: int) -> None:
        self.loop, self.lag = body.loop, lag
        self.parts = list(pairwise([0, *cuts, len(self.loop.body)]))
        live = {buffer for cut in cuts for buffer in body.live_across(cut)}
        # An iteration holds its stage from its first use to its last, even where the contents are dead.
        crossed = Counter(buffer for cut in cuts for buffer in body.used_across(cut) & live)
        self.stages = {b: crossed[b] * lag + 1 for b in sorted(crossed, key=lambda buffer: buffer.serial)}
        super().__init__(buffers={buffer: widened(buffer, stages) for buffer, stages in self.stages.items()})

    def enter(self, node: ir.Node) -> Any:
        if node is not self.loop:
            return None
        wide = {buffer: self.buffers[buffer] for buffer in self.stages}
        loop, b = self.loop, ir.Builder(self.loop.span)
        extent = ir.simplify(loop.extent + (len(self.parts) - 1) * self.lag)
        step = ir.counter("step", extent)
        for number, (first, last) in enumerate(self.parts):
            iteration, shifter = step - number * self.lag, StageShifter(wide)
            shifter.shifts = {
                wide[buffer]: iteration % stages * buffer.bytes for buffer, stages in self.stages.items()
            }
            with b.when(ir.both(iteration >= 0, iteration < loop.extent)):
                b.add(ir.Let(ir.as_expr(iteration), loop.var), *recomputable(loop.body[:first]))
                b.add(*shifter(loop.body[first:last]))
        private = tuple(buffer for buffer in loop.private if buffer not in wide)
        return replace(loop, extent=extent, var=step, body=b.finish(), private=private)
