"""The kernel that is being written, which every `T.` function adds to."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import count
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind, Span

from .blocks import Branch, OpenBlock


@dataclass(frozen=True, slots=True)
class Grid:
    blocks: ir.Int
    cid: ir.Var
    vid: ir.Var
    threads: int | None


class KernelBuilder(ir.Builder):
    def __init__(self, span: Span) -> None:
        super().__init__(span)
        self.grid: Grid | None = None
        self.hints: list[str] = []
        """The names of the allocations that come after the one that takes `hint`."""
        self.hint = "tile"
        """The name that the statement being read assigns to."""
        self.addresses: dict[ir.Buffer, int] = {}
        self.transposed: set[ir.Buffer] = set()
        """Buffers in L1 whose origins are given in the coordinates of their transpose."""
        self.aliases: dict[ir.Buffer, ir.Buffer] = {}
        self.loops: list[bool] = []
        """For each open loop, whether it can be left early."""
        self.choices: list[Branch] = []
        """The branch of each open `T.If`."""
        self.skippable = 0
        """How many operands are being read that a run-time condition may skip."""
        self.breaks = 0
        """How many `break` statements have been written."""
        self.steps = 0
        """How many statements have been read."""
        self.blocks: list[OpenBlock] = []
        self.facts: tuple[ir.Cond, ...] = ()
        """The conditions that hold whenever the statement being read runs."""
        self.histories: dict[Any, Any] = {}
        """What `Objects` knows of Python's own state, for the kernel and its macros alike."""
        self.tick = count(1).__next__
        """A clock, which orders bindings, reads and the starts of blocks."""

    def take_hint(self) -> str:
        name, self.hint = self.hint, self.hints.pop(0) if self.hints else self.hint
        return name

    @contextmanager
    def block(self, repeats: bool, is_sure: bool) -> Iterator[OpenBlock]:
        self.blocks.append(block := OpenBlock(self.tick(), repeats, is_sure))
        yield block
        self.blocks.pop().is_open = False

    @contextmanager
    def given(self, *facts: ir.Cond) -> Iterator[None]:
        outer, self.facts = self.facts, (*self.facts, *facts)
        yield
        self.facts = outer

    @contextmanager
    def side(self, choice: Branch, taken: bool) -> Iterator[None]:
        """One side of a branch."""
        with (self.when if taken else self.unless)(choice.condition), self.given(*choice.facts(taken)):
            yield


_current: ContextVar[KernelBuilder | None] = ContextVar("kernel", default=None)


def maybe_builder() -> KernelBuilder | None:
    return _current.get()


def builder() -> KernelBuilder:
    found = _current.get()
    if found is None:
        raise Error(Kind.SYNTAX, "this belongs in the body of a @T.prim_func")
    return found


@contextmanager
def building(span: Span) -> Iterator[KernelBuilder]:
    token = _current.set(KernelBuilder(span))
    try:
        yield builder()
    finally:
        _current.reset(token)
