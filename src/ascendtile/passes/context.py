"""The state that the passes of one compilation share."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Diagnostic, Error, Kind, Span
from ascendtile.hardware import Arch, Core, Pipe
from ascendtile.ops import Op

from .emitter import Emitter, Substitute
from .options import Options, PassConfigKey

Pass = Callable[[ir.Kernel, "Context"], ir.Kernel]


@dataclass(frozen=True, slots=True)
class Target:
    """The compiler's back end for one architecture."""

    passes: Mapping[ir.Level, tuple[Pass, ...]]
    """The passes in their order, under the level of the IR that they leave."""
    low_level_passes: Collection[Pass]
    """Those of them that run on a low-level kernel."""
    verified_after: tuple[Pass, ...]
    """The passes whose results are always verified. With `ASCENDTILE_VERIFY=1`, every result is."""
    costly: tuple[PassConfigKey, ...]
    """The optimisations that may need more memory or flags, in the order in which they are given up."""
    instructions: Mapping[Pipe, Collection[str]]
    lowerings: Mapping[Op, Callable[..., None]]
    scalar_maths: Callable[[Emitter, Core, ir.Unary | ir.Binary, ir.Cond], Any]
    """Computes a function that the scalar unit lacks. Its operands may be read only under the condition."""
    flush_line: Callable[[Emitter, ir.Buffer, ir.Int], None]
    """Writes back and invalidates the line of the data cache that holds an element of a tensor."""
    substitutes: Mapping[str, Substitute] | None = None
    """By an instruction's name. With such a table, each instruction is checked against the chip's calls."""


@dataclass(frozen=True, slots=True)
class Remark:
    """What an optimisation did, or why it held back."""

    source: str
    span: Span | None
    text: str


@dataclass(slots=True)
class Context:
    options: Options
    target: Target
    remarks: list[Remark] = field(default_factory=list)
    applied: set[PassConfigKey] = field(default_factory=set)
    """The costly optimisations that have changed the kernel."""
    can_shrink_scratch: bool = False
    """Whether a smaller `Options.scratch_bytes` would save memory."""
    took_spare_room: bool = False
    """Whether an op has taken more than that."""
    largest_temporary: int = 0
    """The most bytes that the vectoriser has taken for one temporary."""
    printing: frozenset[Span | None] = frozenset()
    """The lines that only print, which show such work even after it has been lowered."""
    warnings: list[Diagnostic] = field(default_factory=list)
    """They wait until the passes are done, since a kernel that overflows is lowered again."""
    short_stores: list[tuple[Span | None, ir.Cond]] = field(default_factory=list)
    """As for the `Emitter`."""
    arch: Arch = field(init=False)
    """The chip's, unless a target has the first passes work for other cores than the chip has."""

    def __post_init__(self) -> None:
        self.arch = self.options.chip.arch

    def wants(self, optimisation: PassConfigKey) -> bool:
        return optimisation in self.options.optimisations

    def reclaim_spare_room(self) -> None:
        """A pass that is short of UB gains more from it than an op's pieces do, so the passes start again."""
        if self.took_spare_room:
            raise Error(Kind.OVERFLOW, "the temporaries of an op have taken room that a stage needs")

    def remark(self, source: str, span: Span | None, text: str) -> None:
        self.remarks.append(Remark(source, span, text))

    def hold_back(
        self, optimisation: PassConfigKey, span: Span | None, cause: str, remedy: str, is_asked: bool = False
    ) -> None:
        """Note why an optimisation is not made. It warns if its switch, or else `is_asked`, asks for it."""
        name = optimisation.name.lower()
        self.remark(name, span, f"held back: {cause}")
        if is_asked or optimisation in self.options.demanded:
            self.warn_slow(span, f"{name} is held back: {cause}", remedy)

    def warn_slow(self, span: Span | None, cause: str, remedy: str) -> None:
        """Tell the user that a line will run far slower than they would expect, and what to write instead."""
        self.warnings.append(Diagnostic(Kind.SLOW, cause, span, remedy=remedy))
