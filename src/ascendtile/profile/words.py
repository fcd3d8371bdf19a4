"""How figures are written for people."""

from pathlib import Path

from ascendtile.diagnostics import Span

ERROR_NOTE = (
    "Every figure is predicted by a model, not measured. See docs/timing.md for its error "
    "and for what it ignores."
)


def size(count: float) -> str:
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= scale:
            return f"{count / scale:.3g} {unit}" if count < 1000 * scale else f"{count / scale:.0f} {unit}"
    return f"{count:.0f} B"


def duration(microseconds: float) -> str:
    return f"{microseconds:,.2f} us"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def place(span: Span | None) -> str:
    return f"{Path(span.file).name}:{span.line}" if span else ""
