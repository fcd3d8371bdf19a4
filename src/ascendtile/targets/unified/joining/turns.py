"""Joins cores whose waits do not follow the text. Each becomes a state machine, and its flags counters.

    C: for k in range(n): work; set 0; wait 1          for round in ...:
    V: for k in range(n): wait 0; work; set 1    ->        if cube_state == 1: work; sets += 1; ...
                                                           if vector_state == 1 and waits < sets: work; ...

A state runs from one wait, or one test of a loop that holds a wait, to the next.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

from ascendtile import ir
from ascendtile.analysis.dead_code import without_dead_code
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Core
from ascendtile.hardware.dtypes import BOOL, I32

from .flags import PAIR_MODE
from .threads import Thread

_FLAG_IDS, _BLOCK_MODE = 16, 2
_DONE = -1


def taking_turns(kernel: ir.Kernel, threads: list[Thread]) -> ir.Block:
    if barrier := next(ir.find(kernel.body, ir.SyncAll), None):
        cause = "on this chip, T.sync_all needs each wait between a block's cores to come after its set"
        remedy = "put the cube's work and the vector work in one loop, or write two kernels"
        raise Error(Kind.UNSUPPORTED, cause, barrier.span, remedy=remedy)
    shared = _Shared(threads)
    machines = [_Machine(it, without_dead_code(it.part_of(kernel.body)), shared) for it in threads]
    b = ir.Builder(kernel.span)
    # Unlike a `while` loop, a counted one can have buffers that are private to an iteration.
    with b.loop(I32.limits[1], "round"):
        b.add(ir.Assign(shared.has_moved, ir.const(False, BOOL)))
        for machine in machines:
            machine.write(b, kernel)
        with b.when(reduce(ir.both, (ir.equal(it.state, _DONE) for it in machines))):
            b.add(ir.Break())
        b.add(ir.Assert(shared.has_moved, "the cube core and the vector cores wait for each other for ever"))
    zeros = (ir.Let(ir.const(0, it.dtype), it, span=kernel.span) for it in shared.variables)
    return *zeros, *b.finish()


class _Shared:
    """The variables that outlast a state, which all start at zero."""

    def __init__(self, threads: list[Thread]) -> None:
        self.threads, self.variables = threads, list[ir.Var]()
        self.has_moved = self.new("has_moved", BOOL)
        self._sets: dict[tuple[Thread, int, int], ir.Var] = defaultdict(lambda: self.new("sets"))
        self._waits: dict[tuple[Thread, int], ir.Var] = defaultdict(lambda: self.new("waits"))

    def new(self, name: str, dtype: Any = I32) -> ir.Var:
        self.variables.append(ir.unknown(name, dtype, mutable=True))
        return self.variables[-1]

    def counted(self, thread: Thread, flag: ir.SetCross | ir.WaitCross) -> ir.Block:
        b = ir.Builder(flag.span)
        for number in _ids(flag):
            if isinstance(flag, ir.SetCross):
                count = self._sets[thread, flag.mode, number]
            else:
                count = self._waits[thread, number]
            with b.when(ir.equal(flag.id, number)):
                b.add(ir.Assign(count, count + 1))
        return b.finish()

    def has_arrived(self, thread: Thread, wait: ir.WaitCross) -> Any:
        cube, *vectors = self.threads

        def arrivals(number: int) -> Any:
            mode = _BLOCK_MODE if thread is cube else PAIR_MODE
            of_all = reduce(ir.minimum, (self._sets[it, mode, number] for it in vectors))
            return of_all if thread is cube else of_all + self._sets[cube, _BLOCK_MODE, number]

        tests = (ir.both(ir.equal(wait.id, it), self._waits[thread, it] < arrivals(it)) for it in _ids(wait))
        return reduce(ir.either, tests, False)


def _ids(flag: ir.SetCross | ir.WaitCross) -> range:
    low, high = ir.bounds(flag.id)
    return range(int(max(low, 0)), int(min(high + 1, _FLAG_IDS)))


@dataclass(eq=False)
class _State:
    known: tuple[ir.Let, ...]
    """Binds anew the variables that earlier states have declared."""
    body: list[ir.Stmt] = field(default_factory=list)
    wait: ir.WaitCross | None = None
    test: Any = True
    following: "_State | None" = None
    otherwise: "_State | None" = None
    """The next state if the test fails."""


class _Machine:
    def __init__(self, thread: Thread, program: ir.Block, shared: _Shared) -> None:
        self.thread, self.shared = thread, shared
        self.state = shared.new("cube_state" if thread.core is Core.CUBE else "vector_state")
        self.states = [_State(())]
        self._block(program, (), None)

    def _begin(self, state: _State) -> _State:
        """The last state so far leads to this one, unless it already leads elsewhere."""
        self.states[-1].following = self.states[-1].following or state
        self.states.append(state)
        return state

    def _block(self, block: ir.Block, known: tuple[ir.Let, ...], exit_: _State | None) -> None:
        for stmt in block:
            if isinstance(stmt, ir.Let):
                known += tuple(self._declare(stmt))
            elif isinstance(stmt, ir.WaitCross):
                self._begin(_State(known, [stmt], wait=stmt))
            elif isinstance(stmt, ir.Break):
                self.states[-1].following = exit_
                self._begin(_State(known))
            elif not (any(ir.find(stmt, ir.WaitCross)) or ir.breaks_out((stmt,))):
                self.states[-1].body.append(stmt)
            elif isinstance(stmt, ir.If):
                self._branch(stmt, known, exit_)
            else:
                assert isinstance(stmt, ir.For | ir.Forever)
                self._loop(stmt, known)

    def _declare(self, let: ir.Let) -> Iterator[ir.Let]:
        """Yields what binds the variable in later states. A pure one keeps all that is known of it."""
        body = self.states[-1].body
        if let.var.mutable:
            self.shared.variables.append(let.var)
            body.append(ir.Assign(let.var, let.value, span=let.span))
        elif ir.is_pure(let.value):
            body.append(let)
            yield let
        else:
            saved = self.shared.new(f"saved_{let.var.name}", let.var.dtype)
            body += let, ir.Assign(saved, let.var, span=let.span)
            yield replace(let, value=saved)

    def _branch(self, branch: ir.If, known: tuple[ir.Let, ...], exit_: _State | None) -> None:
        test, after = self.states[-1], _State(known)
        self._begin(_State(known))
        self._block(branch.body, known, exit_)
        self.states[-1].following = after
        test.test, test.otherwise = branch.condition, self._begin(_State(known))
        self._block(branch.otherwise, known, exit_)
        self._begin(after)

    def _loop(self, loop: ir.For | ir.Forever, known: tuple[ir.Let, ...]) -> None:
        after, head, inside = _State(known), _State(known), known
        step: list[ir.Stmt] = []
        if isinstance(loop, ir.For):
            count = self.shared.new(f"saved_{loop.var.name}", loop.var.dtype)
            self.states[-1].body.append(ir.Assign(count, ir.const(0, count.dtype), span=loop.span))
            head.test, head.otherwise = count < loop.extent, after
            inside += (ir.Let(count, loop.var, span=loop.span),)
            step.append(ir.Assign(count, count + 1, span=loop.span))
        self._begin(head)
        self._begin(_State(inside))
        self._block(loop.body, inside, after)
        self.states[-1].body += step
        self.states[-1].following = head
        self._begin(after)

    def write(self, b: ir.Builder, kernel: ir.Kernel) -> None:
        numbers = {state: number for number, state in enumerate([None, *self.states], _DONE)}
        for state in self.states:
            with b.collect() as body:
                b.add(*state.known)
                with b.when(self.shared.has_arrived(self.thread, state.wait) if state.wait else True):
                    b.add(*ir.map_statements(tuple(state.body), self._with_counters))
                    following = ir.select(state.test, numbers[state.following], numbers[state.otherwise])
                    b.add(ir.Assign(self.state, ir.cast(following, I32)))
                    b.add(ir.Assign(self.shared.has_moved, ir.const(True, BOOL)))
            with b.when(ir.equal(self.state, numbers[state])):
                b.add(*ir.Copier()(tuple(body)))

    def _with_counters(self, stmt: ir.Stmt) -> "ir.Stmt | ir.Block":
        return (
            self.shared.counted(self.thread, stmt) if isinstance(stmt, ir.SetCross | ir.WaitCross) else stmt
        )
