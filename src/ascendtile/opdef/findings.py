"""Faults gathered in one pass, to be reported together."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ascendtile.diagnostics import Diagnostic, Error, Kind, Note, Span

_MOST_SHOWN = 200
MAX_FINDINGS = 10_000
"""The most errors, and the most warnings, that are kept for one file."""


@dataclass
class Findings:
    errors: list[Diagnostic] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)
    converting: bool = False
    """Whether the entries are only to be converted, and not to be loaded."""

    def error(
        self, kind: Kind, cause: str, span: Span | None, remedy: str = "", notes: Sequence[Note] = ()
    ) -> None:
        self.errors.append(Diagnostic(kind, cause, span, tuple(notes), remedy))

    def warning(
        self, kind: Kind, cause: str, span: Span | None, remedy: str = "", notes: Sequence[Note] = ()
    ) -> None:
        self.warnings.append(Diagnostic(kind, cause, span, tuple(notes), remedy))

    def unloadable(self, kind: Kind, cause: str, span: Span | None, remedy: str = "") -> None:
        """A fault that CANN's converter lets through, though the entry cannot be used."""
        (self.warning if self.converting else self.error)(kind, cause, span, remedy)

    def add(self, error: Error) -> None:
        self.errors += error.diagnostics if isinstance(error, Refusal) else [error.diagnostic]

    def render(self, most: int | None = _MOST_SHOWN) -> str:
        """Errors and warnings, by file and line. If there are too many, warnings are left out first."""
        found = [(item, "error") for item in self.errors] + [(item, "warning") for item in self.warnings]
        shown = sorted(found[:most], key=lambda pair: _position(pair[0]))
        lines = [diagnostic.render(severity) for diagnostic, severity in shown]
        if len(found) > len(shown):
            lines.append(f"... and {len(found) - len(shown)} more")
        return "\n".join(lines)

    def raise_errors(self) -> None:
        if self.errors:
            raise Refusal(self.errors)


class FileFindings(Findings):
    """The findings of one file. Their number is limited, so that any file takes bounded time and memory."""

    def error(
        self, kind: Kind, cause: str, span: Span | None, remedy: str = "", notes: Sequence[Note] = ()
    ) -> None:
        if len(self.errors) >= MAX_FINDINGS:
            raise Error(kind, f"the file has more than {MAX_FINDINGS:,} errors, and is read no further", span)
        super().error(kind, cause, span, remedy, notes)

    def warning(
        self, kind: Kind, cause: str, span: Span | None, remedy: str = "", notes: Sequence[Note] = ()
    ) -> None:
        if len(self.warnings) < MAX_FINDINGS:
            super().warning(kind, cause, span, remedy, notes)
        elif len(self.warnings) == MAX_FINDINGS:
            super().warning(
                kind, f"the file has more than {MAX_FINDINGS:,} warnings; the rest are left out", span
            )


def _position(diagnostic: Diagnostic) -> tuple[str, int]:
    return (diagnostic.span.file, diagnostic.span.line) if diagnostic.span else ("", 0)


class Refusal(Error):
    """One or more faults. `kind` and `span` are those of the first."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        first = diagnostics[0]
        super().__init__(first.kind, first.cause, first.span, first.notes, first.remedy)
        self.diagnostics = tuple(diagnostics)

    def __str__(self) -> str:
        return Findings(list(self.diagnostics)).render()
