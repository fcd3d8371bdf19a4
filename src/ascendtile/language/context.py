"""The kernel that is being written, which every `T.` function adds to."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind, Span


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
        self.hint = "tile"
        """The name that the statement being read assigns to."""
        self.addresses: dict[ir.Buffer, int] = {}
        self.transposed: set[ir.Buffer] = set()
        """Buffers in L1 whose origins are given in the coordinates of their transpose."""
        self.aliases: dict[ir.Buffer, ir.Buffer] = {}
        self.loops: list[bool] = []
        """For each open loop, whether it can be left early."""
        self.conditions: list[ir.Cond] = []
        """Of each open `T.If`."""
        self.skippable = 0
        """How many operands are being read that a run-time condition may skip."""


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
