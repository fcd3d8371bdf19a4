"""Python's own state, such as a list, an attribute or an iterator, that a run-time loop or branch changes.

The block is read once, so the change is made once, however often the block runs. It is refused if the kernel
reads that state where the difference would show: in another iteration, or after the block.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from ascendtile.diagnostics import Error, Kind, Note, Span

from .blocks import OpenBlock
from .context import KernelBuilder
from .places import Place

_REMEDY = "keep a number in a T.alloc_var, or loop over `list(range(n))`, which is unrolled"


class Purpose(Enum):
    """What an expression is evaluated for."""

    VALUE = auto()
    EFFECT = auto()
    TARGET = auto()
    """An item of its value is assigned to."""


@dataclass(frozen=True, slots=True)
class _Change:
    span: Span | None
    blocks: tuple[OpenBlock, ...]
    """The loops and branches around the change that were opened after the changed object was made."""
    builds_up: bool
    """Whether making the change again could change the object further."""

    @property
    def shows(self) -> bool:
        return any(not block.is_open or (block.repeats and self.builds_up) for block in self.blocks)


@dataclass(slots=True)
class _History:
    place: Place
    """Holding the object keeps its `id` from passing to another object."""
    time: int
    """The earliest time, on the builder's clock, at which the object is known to have existed."""
    read_time: int = 0
    read_at: Span | None = None
    changes: dict[str | None, _Change] = field(default_factory=dict)
    """The changes, by the key that each assigned to. Any other change is under None."""


class Objects:
    def __init__(self, kernel: KernelBuilder) -> None:
        self._kernel = kernel
        self._histories: dict[Hashable, _History] = kernel.histories

    def _history(self, place: Place) -> _History:
        history = self._histories.setdefault(place.key, _History(place, place.time))
        history.time = min(history.time, place.time)
        return history

    @contextmanager
    def watching(self, places: Sequence[Place], use: Purpose) -> Iterator[None]:
        """Notes the reads and changes of an expression that can reach these places."""
        block, written = self._kernel.current, len(self._kernel.current)
        watched = [(self._history(place), place, place.contents()) for place in places]
        yield
        changed = [history for history, place, contents in watched if place.differs_from(contents)]
        # A statement such as `log.append(x)` does not read what it changes.
        only_writes = use is Purpose.EFFECT and len(block) == written and len(changed) == 1
        for history, _, _ in watched:
            if use is not Purpose.TARGET and not (only_writes and history is changed[0]):
                self._read(history)
        for history in changed:
            self._change(history, None)

    def store(self, holder: Any, key: Any) -> None:
        """An item of a Python container has been given another value."""
        self._change(self._history(Place(holder, None, self._kernel.tick())), repr(key))

    def _read(self, history: _History) -> None:
        history.read_time, history.read_at = self._kernel.tick(), self._kernel.span
        for change in history.changes.values():
            if change.shows:
                raise _refusal(history, change)

    def _change(self, history: _History, key: str | None) -> None:
        blocks = tuple(it for it in self._kernel.blocks if not it.is_sure and it.start > history.time)
        change = _Change(self._kernel.span, blocks, builds_up=key is None)
        if any(block.repeats and block.start < history.read_time for block in blocks):
            raise _refusal(history, change)
        if key is not None or not (None in history.changes and history.changes[None].blocks):
            history.changes[key] = change


def _refusal(history: _History, change: _Change) -> Error:
    cause = f"this changes {history.place} once, while compiling, however often its loop or branch runs"
    notes = [Note(history.read_at, "it is read here")] if history.read_at != change.span else []
    return Error(Kind.BINDING, cause, change.span, notes, _REMEDY)
