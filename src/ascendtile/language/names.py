"""The names of a kernel body.

A block is read once, so a binding lasts only to the end of its block. Wherever Python would carry a new value
on, to the next iteration or out of the block, and something reads it there, the assignment is refused.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind, Note, Span

from .blocks import OpenBlock, can_hold, loop_invariant
from .context import builder
from .expressions import BUILTINS
from .tiles import Variable
from .values import Scalar, is_same, is_scalar, unwrap

_UNBOUND = object()
_NOT_CARRIED = "would not reach the loop's next iteration"
_REMEDY = "declare it with T.alloc_var before the block"
_OTHER_REMEDY = (
    "keep a number in a T.alloc_var, and index one buffer by it, as in `pair[turn, :]`; "
    "or loop over `list(range(n))`, which is unrolled"
)


class BoundBy(Enum):
    ASSIGNMENT = auto()
    UPDATE = auto()
    """An assignment such as `+=`."""
    COUNTER = auto()
    WITH = auto()
    ARGUMENT = auto()


@dataclass(frozen=True, slots=True, eq=False)
class _Binding:
    value: Any
    time: int = 0
    span: Span | None = None
    origin: BoundBy = BoundBy.ASSIGNMENT
    facts: tuple[ir.Cond, ...] = ()
    """The conditions that hold whenever the binding is made."""
    counters: frozenset[int] = frozenset()
    """The counters from which the value is computed, `cid` and `vid` included, by their binding times."""
    follows_counter: bool = False
    """Whether a plain `=` computed it from the counter of the loop that it is in."""
    lost: tuple["_Binding", ...] = ()
    """The bindings that replaced this one in blocks that have ended. Python would have kept them."""


@dataclass(slots=True)
class _Frame:
    block: OpenBlock
    made: list[tuple[str, _Binding]] = field(default_factory=list)
    before: dict[str, _Binding] = field(default_factory=dict)
    """For each name that the block assigns, the binding that it had when the block began."""
    reads: dict[tuple[str, tuple[ir.Cond, ...]], Span | None] = field(default_factory=dict)
    """For each core, the line where a loop first reads each name that was bound before the loop."""


class Names:
    def __init__(self, outer: dict[str, Any]) -> None:
        self.values = {**outer, "__builtins__": BUILTINS}
        self._bindings: dict[str, _Binding] = {}
        self._frames: list[_Frame] = []
        self._counters: frozenset[int] = frozenset()
        """The counters on which the statement being read depends."""

    def _binding(self, name: str) -> _Binding:
        return self._bindings.get(name) or _Binding(self.values.get(name, _UNBOUND))

    def _set(self, name: str, binding: _Binding) -> None:
        self._bindings[name] = binding
        self.values[name] = binding.value
        if binding.value is _UNBOUND:
            del self.values[name]

    def time_of(self, name: str) -> int:
        return self._binding(name).time

    def begin_statement(self) -> None:
        self._counters = frozenset()

    def bind(self, name: str, value: Any, origin: BoundBy = BoundBy.ASSIGNMENT) -> None:
        kernel = builder()
        time = kernel.tick()
        is_index = origin in (BoundBy.WITH, BoundBy.ARGUMENT) and isinstance(value, Scalar)
        counters = frozenset([time]) if is_index or origin is BoundBy.COUNTER else self._counters
        follows = origin is BoundBy.ASSIGNMENT and self._loop_counter() in counters
        binding = _Binding(value, time, kernel.span, origin, kernel.facts, counters, follows)
        for frame in self._frames:
            frame.before.setdefault(name, self._binding(name))
            frame.made.append((name, binding))
        self._set(name, binding)

    def _loop_counter(self) -> int | None:
        made = (binding for frame in reversed(self._frames) for _, binding in frame.made[:1])
        return next((binding.time for binding in made if binding.origin is BoundBy.COUNTER), None)

    def read(self, names: Iterable[str]) -> None:
        """Refuse a name that does not hold what Python's own rules would give it."""
        kernel = builder()
        for name in sorted(names):
            binding = self._binding(name)
            self._counters |= binding.counters
            if binding.lost and binding.value is _UNBOUND:
                notes = [Note(binding.lost[-1].span, "this assignment lasts only to the end of its block")]
                raise Error(Kind.NAME, f"{name} is not defined here", notes=notes, remedy=_REMEDY)
            for lost in binding.lost:
                if can_hold(lost.facts + kernel.facts):
                    raise _refusal(name, lost, "would not outlast its block", kernel.span)
            for frame in self._frames:
                if frame.block.repeats and binding.time < frame.block.start:
                    frame.reads.setdefault((name, loop_invariant(kernel.facts)), kernel.span)

    @contextmanager
    def block(self, repeats: bool = False, is_sure: bool = False) -> Iterator[None]:
        kernel = builder()
        aliases, breaks = dict(kernel.aliases), kernel.breaks
        with kernel.block(repeats, is_sure) as block:
            self._frames.append(frame := _Frame(block))
            yield
            self._frames.pop()
        kernel.aliases = aliases
        for name, before in frame.before.items():
            self._end(name, before, frame, has_break=repeats and kernel.breaks != breaks)

    def _end(self, name: str, before: _Binding, frame: _Frame, has_break: bool) -> None:
        last = self._binding(name)
        lasting = [it for it in (last, *last.lost) if it.time > frame.block.start]
        if before.value is _UNBOUND:
            if last.value is _UNBOUND or is_scalar(last.value) or ir.variables(unwrap(last.value)):
                self._set(name, replace(before, lost=tuple(lasting)))
            return
        updates = _updates(before, lasting)
        for update in lasting:
            for (read, facts), span in frame.reads.items():
                # A task's number is computed afresh only if no earlier line reads the block's own.
                shows = update in updates or (span != update.span and _numbers_task(before, update))
                if read == name and shows and can_hold(update.facts + facts):
                    raise _refusal(name, update, _NOT_CARRIED, span)
        # A loop that is left early may end with any of the values that it assigns.
        made = [binding for made_for, binding in frame.made if made_for == name] if has_break else lasting
        self._set(name, replace(before, lost=(*before.lost, *_updates(before, made, has_break))))


def _updates(before: _Binding, made: list[_Binding], has_break: bool = False) -> list[_Binding]:
    """The bindings that give a name another value, and are not meant just to shadow it."""

    def hides(new: _Binding) -> bool:
        if new.origin is BoundBy.COUNTER:
            # Scripts reuse the name of an index. A counter's last value matters only after a break.
            return bool(before.counters) and not has_break
        return _numbers_task(before, new)

    return [new for new in made if not (hides(new) or _is_same(before.value, new.value))]


def _numbers_task(before: _Binding, new: _Binding) -> bool:
    """Whether the block's number is replaced by that of a task, as in `cid = i * blocks + cid`.

    Each iteration computes the task afresh from its counter, so no loop-carried value is meant.
    """
    grid = builder().grid
    if not (grid and before.origin in (BoundBy.WITH, BoundBy.ARGUMENT) and isinstance(before.value, Scalar)):
        return False
    if not (before.value.expr is grid.cid and new.follows_counter):
        return False
    # A step that is shorter than the grid would give two blocks one task, so it is meant to add up.
    least = max(grid.blocks, 2) if isinstance(grid.blocks, int) else 2
    steps = dict(ir.linear(ir.as_expr(unwrap(new.value))).terms)
    # In a grid of one block, `cid` has been simplified away.
    adds_to_cid = steps.pop(grid.cid, 0) != 0 or grid.blocks == 1
    return not adds_to_cid or all(abs(step) >= least for it, step in steps.items() if isinstance(it, ir.Var))


def _is_same(a: Any, b: Any) -> bool:
    return a is b if isinstance(a, Variable) or isinstance(b, Variable) else is_same(a, b)


def read_too_early(name: str, assigned_at: Span, read_at: Span | None) -> Error:
    """For a name that has no value until a later line of its loop gives it one."""
    return _refusal(name, _Binding(0, span=assigned_at), _NOT_CARRIED, read_at)


def _refusal(name: str, update: _Binding, problem: str, read_at: Span | None) -> Error:
    notes = [Note(read_at, f"{name} is read here")] if read_at != update.span else []
    remedy = _REMEDY if is_scalar(update.value) else _OTHER_REMEDY
    remedy = "give the loop's counter another name" if update.origin is BoundBy.COUNTER else remedy
    return Error(Kind.BINDING, f"this value of {name} {problem}", update.span, notes, remedy)
