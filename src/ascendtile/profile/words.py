"""How figures are written for people."""

from collections.abc import Iterable
from pathlib import Path

from ascendtile.diagnostics import Span
from ascendtile.hardware import Chip
from ascendtile.hardware.costs import FIT

from .figures import Figures

_PREDICTED = "Every figure is predicted by a model, not measured."
FAST_NOTE = (
    "The results are not real: a fast profile (--fast) leaves them not computed, and checks for no hazards. "
    "A kernel whose work depends on an earlier one's results may be timed wrongly."
)


def error_note(launches: Iterable[Figures]) -> str:
    if not all(it.has_range for it in launches):
        return f"{_PREDICTED} An earlier release saved this profile, and its model was less accurate."
    return (
        f"{_PREDICTED} On published times of programs that were left out of its fit, its median error is "
        f"{FIT['median_error']:.0%}, and the likely range holds four in five. See docs/checking/timing.md."
    )


def no_times_note(chips: Iterable[Chip]) -> str:
    names = " or ".join(dict.fromkeys(chip.name for chip in chips))
    return f"The timing model has no times for {names}, so it only counts instructions and traffic there."


def size(count: float) -> str:
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= scale:
            return f"{count / scale:.3g} {unit}" if count < 1000 * scale else f"{count / scale:.0f} {unit}"
    return f"{count:.0f} B"


def duration(microseconds: float) -> str:
    return f"{microseconds:,.2f} us"


def between(low: float, high: float) -> str:
    decimals = 0 if low >= 100 else 1
    return f"{low:,.{decimals}f} to {high:,.{decimals}f} us"


def place(span: Span | None) -> str:
    return f"{Path(span.file).name}:{span.line}" if span else ""
