"""Skews each core's loop, so that it starts later trips while the other core answers an earlier one.

    for k in range(n):                   for t in range(n + 2):
        produce(k); set                      if t < n:  produce(t); set
        wait; consume(k)          ->         if t >= 2: wait; consume(t - 2)

What one part leaves on the chip for another gets a slot for each trip between them.
"""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Any

from ascendtile import ir
from ascendtile.hardware import Memory

from ..context import Context
from ..plan_memory import lifetimes, place
from .slots import SlotShifter, widened

_NAME = "overlap_cores"


def overlap_cores(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    programs = [
        [loop for loop in ir.find(scope, ir.For) if loop.workspace_stages > 1] for scope in kernel.body
    ]
    # Each change rebuilds the tree, so the loops are found by their number. A skewed loop keeps its `lead`.
    for number in range(min(map(len, programs)) if len(programs) == 2 else 0):
        choices = [_choices(kernel, scope, number, context) for scope in kernel.body]
        best = sorted(
            product(*choices), key=lambda pair: (-min(c.lag for c in pair), -sum(c.lag for c in pair))
        )
        chosen = next(pair for pair in best if not any(c.lag for c in pair) or _completes(pair))
        kernel = kernel.with_body(tuple(choice.scope for choice in chosen))
        for choice, offered in zip(chosen, choices, strict=True):
            if choice.lag:
                text = f"the {choice.scope.core} core runs {choice.lag} trips ahead of the other's answers"
                context.remark(_NAME, choice.loop.span, text)
            elif len(offered) > 1:
                context.remark(
                    _NAME,
                    choice.loop.span,
                    f"held back: the {choice.scope.core} core's next trip needs an answer to this one",
                )
    return kernel


@dataclass(frozen=True, slots=True)
class _Choice:
    """One core's program, with a loop cut into parts that each run `lag` trips behind the last."""

    scope: ir.Scope
    loop: ir.For
    parts: list[tuple[int, int]]
    lag: int

    def flags(self, trips: int) -> list[ir.SetCross | ir.WaitCross]:
        """The cross flags of so many trips, in the order of their issue."""
        per_part = [
            [s for s in ir.statements(self.loop.body[a:b]) if isinstance(s, ir.SetCross | ir.WaitCross)]
            for a, b in self.parts
        ]
        return [
            flag
            for step in range(trips + len(self.parts) * self.lag)
            for number, flags in enumerate(per_part)
            for flag in flags
            if getattr(flag, "distance", 0) <= step - number * self.lag < trips
        ]


def _choices(kernel: ir.Kernel, scope: ir.Stmt, number: int, context: Context) -> list[_Choice]:
    """Every lag that fits the core's memories, and none."""
    assert isinstance(scope, ir.Scope)
    loop = [loop for loop in ir.find(scope, ir.For) if loop.workspace_stages > 1][number]
    portable = _portable(loop.body)
    uses = [_Uses.of(stmt, portable) for stmt in loop.body]
    found = [_best_cut(loop, uses, gap) for gap in _round_trips(loop.body)]
    cuts, choices = [cut for cut in found if cut], [_Choice(scope, loop, [(0, len(loop.body))], 0)]
    if None in found:
        context.remark(
            _NAME, loop.span, f"held back: on the {scope.core} core, a trip's start needs the last one's end"
        )
    for lag in range(1, loop.workspace_stages) if cuts else ():
        skewer = _Skewer(loop, uses, cuts, lag)
        skewed = skewer.apply(scope)
        lives = lifetimes(kernel.with_body((skewed,))).values()
        by_memory = [[life for life in lives if life.buffer.memory is memory] for memory in Memory]
        if not all(place(within, context.options) for within in by_memory if within):
            context.remark(_NAME, loop.span, f"the {scope.core} core has no room for {lag} trips in flight")
            break
        choices.append(_Choice(skewed, loop, skewer.parts, lag))
    return choices


def _completes(pair: tuple[_Choice, ...]) -> bool:
    """Whether the two programs get through enough trips to fill every slot, without a deadlock."""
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


@dataclass(frozen=True, slots=True)
class _Uses:
    """The buffers and variables of a statement."""

    touched: set[Any]
    changed: set[Any]

    @staticmethod
    def of(stmt: ir.Stmt, portable: list[ir.Stmt]) -> "_Uses":
        touched, changed = set[Any](), set[Any]()
        for node in ir.walk(stmt):
            if isinstance(node, ir.Ref | ir.Load | ir.Store):
                touched.add(node.buffer.root)
                if isinstance(node, ir.Store) or (isinstance(node, ir.Ref) and node.mode is not ir.Mode.READ):
                    changed.add(node.buffer.root)
            elif isinstance(node, ir.Var):
                touched.add(node)
            elif isinstance(node, ir.Assign) or (isinstance(node, ir.Let) and node not in portable):
                changed.add(node.var)
        return _Uses(touched, changed)


def _portable(body: ir.Block) -> list[ir.Stmt]:
    """The bindings that any part of a trip can make again, since they come from no load in the trip."""
    found: list[ir.Stmt] = []
    tied: set[ir.Var] = set()
    for let in (stmt for stmt in body if isinstance(stmt, ir.Let)):
        if not let.var.mutable and ir.is_pure(let.value) and tied.isdisjoint(ir.variables(let.value)):
            found.append(let)
        else:
            tied.add(let.var)
    return found


def _round_trips(body: ir.Block) -> Iterator[range]:
    """The places between a flag that hands data over and the next wait for data."""
    handed: int | None = None
    for at, stmt in enumerate(body):
        if isinstance(stmt, ir.SetCross) and not stmt.is_ack:
            handed = at
        elif isinstance(stmt, ir.WaitCross) and handed is not None:
            yield range(handed + 1, at + 1)
            handed = None


def _crossing(uses: list[_Uses], cut: int) -> set[Any]:
    """What changes in the loop, and is used on both sides of a cut."""
    before, after = (set[Any]().union(*(use.touched for use in side)) for side in (uses[:cut], uses[cut:]))
    return before & after & set[Any]().union(*(use.changed for use in uses))


def _best_cut(loop: ir.For, uses: list[_Uses], places: range) -> int | None:
    """Where the fewest bytes cross. Only what no trip needs from another can."""
    costs = {}
    for cut in places:
        crossing = _crossing(uses, cut)
        if all(item in loop.private and item.address is None for item in crossing):
            costs[cut] = sum(buffer.bytes for buffer in crossing)
    return min(costs, key=costs.__getitem__, default=None)


class _Skewer:
    def __init__(self, loop: ir.For, uses: list[_Uses], cuts: list[int], lag: int) -> None:
        self.loop, self.lag = loop, lag
        self.parts = list(pairwise([0, *cuts, len(loop.body)]))
        self.slots: dict[ir.Buffer, int] = {}
        for buffer in sorted({item for cut in cuts for item in _crossing(uses, cut)}, key=lambda b: b.serial):
            users = [
                n for n, (a, b) in enumerate(self.parts) if any(buffer in use.touched for use in uses[a:b])
            ]
            self.slots[buffer] = (users[-1] - users[0]) * lag + 1

    def apply(self, scope: ir.Scope) -> Any:
        wide = {buffer: widened(buffer, slots) for buffer, slots in self.slots.items()}
        owner = self

        class Replacer(ir.Rewriter):
            def enter(self, node: ir.Node) -> Any:
                return owner.skewed(wide) if node is owner.loop else None

        return Replacer(buffers=wide)(scope)

    def skewed(self, wide: dict[ir.Buffer, ir.Buffer]) -> ir.Stmt:
        loop, b = self.loop, ir.Builder(self.loop.span)
        extent = ir.simplify(loop.extent + (len(self.parts) - 1) * self.lag)
        step = ir.counter("step", extent)
        for number, (first, last) in enumerate(self.parts):
            trip, shifter = step - number * self.lag, SlotShifter(wide)
            shifter.shifts = {
                wide[buffer]: trip % slots * buffer.bytes for buffer, slots in self.slots.items()
            }
            with b.when(ir.both(trip >= 0, trip < loop.extent)):
                b.add(ir.Let(ir.as_expr(trip), loop.var), *_portable(loop.body[:first]))
                b.add(*shifter(loop.body[first:last]))
        private = tuple(
            buffer for buffer in loop.private if buffer not in wide and buffer.memory is not Memory.GM
        )
        return replace(loop, extent=extent, var=step, body=b.finish(), private=private)
