"""What the checker found, as values."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from ascendtile.diagnostics import Diagnostic, Kind, Note, Span, allowed_at
from ascendtile.hardware import Core, Memory, Pipe

from .checks import RAISED_FROM, CheckLevel, Severity

ALLOWABLE = (Kind.RACE, Kind.UNINITIALISED, Kind.FLAG, Kind.NUMERIC, Kind.OUT_OF_BOUNDS, Kind.ILLEGAL)
"""The kinds that a finding may have. The last two are more often faults, which nothing allows."""

MEANT_TO_ALLOW = re.compile(r"(#|//|/\*).*(ascendtile\s*:([^:]|$)|\ballow\s*(\[|\())", re.IGNORECASE)
"""A comment that looks like `ascendtile: allow[...]`. C++ uses it too, so it keeps to POSIX's syntax."""


@dataclass(frozen=True, slots=True)
class Access:
    """An instruction that a finding is about."""

    span: Span | None
    instruction: str
    mode: Literal["read", "write", "update", "atomic"]
    pipe: Pipe
    core: Core
    block: int
    sub_block: int


@dataclass(frozen=True, slots=True)
class ByteRange:
    """Bytes of a tensor, counted from its start; `end` is one past the last."""

    tensor: str
    memory: Memory
    begin: int
    end: int


@dataclass(frozen=True, slots=True)
class SyncCall:
    """A call that would end a race. `text` is the call in the kernel's own language."""

    kind: Literal["set_flag", "wait_flag", "barrier", "set_cross_flag", "wait_cross_flag", "sync_all"]
    source: Pipe | None
    """The pipe to wait for; None stands for all pipes."""
    target: Pipe | None
    mode: int
    """Of a flag between cores."""
    id: int
    text: str


@dataclass(frozen=True, slots=True)
class Finding:
    """All the cases of one hazard on one pair of lines. The details are those of the first."""

    diagnostic: Diagnostic
    is_error: bool = True
    """False for what is only ever a warning, such as an access that `--pad` let through."""
    topic: str = ""
    """Tells apart the findings of one kind on the same lines."""
    count: int = 1
    accesses: tuple[Access, ...] = ()
    """The access at the finding's line, and then the access that it conflicts with."""
    bytes: ByteRange | None = None
    fix: tuple[SyncCall, ...] = ()
    is_undefined: bool = True
    """Whether the chip may give this launch another result, as against harming only a later launch."""

    @property
    def kind(self) -> Kind:
        return self.diagnostic.kind

    @property
    def span(self) -> Span | None:
        return self.diagnostic.span

    @property
    def spans(self) -> tuple[Span, ...]:
        """The finding's line, and then those of its notes."""
        return tuple(filter(None, [self.span, *(note.span for note in self.diagnostic.notes)]))

    @property
    def key(self) -> Hashable:
        """Equal for the findings that make one report."""
        return self.kind, self.topic, frozenset(self.spans)

    def raises_at(self, level: CheckLevel) -> bool:
        severity = Severity.UNDEFINED if self.is_undefined else Severity.LATENT
        return self.is_error and level >= RAISED_FROM[severity]

    def is_allowed(self) -> bool:
        """Whether one of its lines has a comment `ascendtile: allow[kind]`."""
        return any(self.kind in allowed_at(span) for span in self.spans)

    def with_misspellings(self) -> "Finding":
        """The finding, with a note for each of its lines whose comment was meant to allow something."""
        lines = (span.line for span in dict.fromkeys(self.spans) if _is_misspelt(span))
        remedy = f"write `ascendtile: allow[{self.kind}]`"
        return self.noting(
            *(Note(None, f"the comment on line {at} allows nothing here; {remedy}") for at in lines)
        )

    def noting(self, *notes: Note) -> "Finding":
        return replace(self, diagnostic=replace(self.diagnostic, notes=(*self.diagnostic.notes, *notes)))

    def counted(self) -> Diagnostic:
        """The diagnostic, with a note of how often it was seen."""
        finding = self if self.count == 1 else self.noting(Note(None, f"seen {self.count} times"))
        return finding.diagnostic

    def __str__(self) -> str:
        return self.counted().render("error" if self.is_error else "warning")


def _is_misspelt(span: Span) -> bool:
    words = allowed_at(span)
    return any(word not in ALLOWABLE for word in words) if words else bool(MEANT_TO_ALLOW.search(span.text))


def merge(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each key, with the counts added up. The most severe case gives the details."""
    merged: dict[Hashable, Finding] = {}
    for finding in findings:
        if known := merged.get(finding.key):
            told = finding if finding.is_undefined and not known.is_undefined else known
            merged[finding.key] = replace(told, count=known.count + finding.count)
        else:
            merged[finding.key] = finding
    return list(merged.values())
