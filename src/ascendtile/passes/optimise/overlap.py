"""Skews each core's loop, so that it starts later trips while the other core answers an earlier one.

    for k in range(n):                   for t in range(n + 2):
        produce(k); set                      if t < n:  produce(t); set
        wait; consume(k)          ->         if t >= 2: wait; consume(t - 2)

What one part leaves on the chip for another gets a slot for each trip between them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from ascendtile import ir
from ascendtile.hardware import Memory

from ..context import Context
from ..memory_plan import lifetimes, place
from .slots import SlotShifter, widened

_NAME = "overlap_cores"


def overlap_cores(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    # Each change rebuilds the tree, so the loops are found by their number. A skewed loop keeps its `lead`.
    for number in range(len(_leading_loops(kernel))):
        kernel = _overlap(kernel, _leading_loops(kernel)[number], context)
    return kernel


def _leading_loops(kernel: ir.Kernel) -> list[ir.For]:
    return [loop for loop in ir.find(kernel.body, ir.For) if loop.lead]


def _overlap(kernel: ir.Kernel, loop: ir.For, context: Context) -> ir.Kernel:
    uses = [_Uses.of(stmt) for stmt in loop.body]
    cuts = [_best_cut(loop, uses, gap) for gap in _round_trips(loop.body)]
    if None in cuts:
        context.remark(
            _NAME,
            loop.span,
            "held back: a trip needs what the one before computes from the other core's answer",
        )
    for lag in range(loop.lead, 0, -1) if any(cuts) else ():
        skewed = _Skewer(loop, uses, list(filter(None, cuts)), lag).apply(kernel)
        lives = lifetimes(skewed).values()
        memories = {life.buffer.memory for life in lives}
        if all(place([life for life in lives if life.buffer.memory is m], context.options) for m in memories):
            context.remark(_NAME, loop.span, f"the core runs {lag} trips ahead of the other's answers")
            return skewed
    if any(cuts):
        context.remark(_NAME, loop.span, "held back: there is no room for what would be in flight")
    return kernel


@dataclass(frozen=True, slots=True)
class _Uses:
    """The buffers and variables of a statement. Variables with a definition can be computed anywhere."""

    touched: set[Any]
    changed: set[Any]

    @staticmethod
    def of(stmt: ir.Stmt) -> "_Uses":
        touched, changed = set[Any](), set[Any]()
        for node in ir.walk(stmt):
            if isinstance(node, ir.Ref | ir.Load | ir.Store):
                touched.add(node.buffer.root)
                if isinstance(node, ir.Store) or (isinstance(node, ir.Ref) and node.mode is not ir.Mode.READ):
                    changed.add(node.buffer.root)
            elif isinstance(node, ir.Var):
                touched.add(node)
            elif isinstance(node, ir.Assign) or (isinstance(node, ir.Let) and not _is_portable(node)):
                changed.add(node.var)
        return _Uses(touched, changed)


def _is_portable(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.Let) and stmt.var.definition is not None and ir.is_pure(stmt.value)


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

    def apply(self, kernel: ir.Kernel) -> ir.Kernel:
        wide = {buffer: widened(buffer, slots) for buffer, slots in self.slots.items()}
        owner = self

        class Replacer(ir.Rewriter):
            def enter(self, node: ir.Node) -> Any:
                return owner.skewed(wide) if node is owner.loop else None

        return kernel.with_body(Replacer(buffers=wide)(kernel.body))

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
                b.add(ir.Let(ir.as_expr(trip), loop.var), *filter(_is_portable, loop.body[:first]))
                b.add(*shifter(loop.body[first:last]))
        private = tuple(
            buffer for buffer in loop.private if buffer not in wide and buffer.memory is not Memory.GM
        )
        return replace(loop, extent=extent, var=step, body=b.finish(), private=private)
