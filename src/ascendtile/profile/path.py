"""The critical path, by source line."""

from collections import defaultdict
from dataclasses import dataclass

from ascendtile.diagnostics import Span
from ascendtile.hardware import Pipe

from .figures import Figures


@dataclass(frozen=True, slots=True)
class PathLine:
    """The part of the critical path that one pipe spends on one line."""

    span: Span | None
    pipe: Pipe | None
    """None for the cost of the launch itself."""
    what: str
    time_us: float


def critical_path(figures: Figures) -> tuple[PathLine, ...]:
    """The lines of the critical path, longest first. They add up to the launch's time."""
    parts: defaultdict[tuple[Span | None, Pipe | None], defaultdict[str, float]]
    parts = defaultdict(lambda: defaultdict(float))
    parts[None, None]["launch"] = figures.launch_us
    parts[None, None]["starting later blocks"] = figures.block_start_us
    for it in figures.instructions:
        parts[it.span, it.pipe][it.name] += it.critical_us
        parts[it.span, Pipe.S][f"issuing {it.name}"] += it.critical_issue_us
    lines = (
        PathLine(span, pipe, ", ".join(name for name in times if times[name]), sum(times.values()))
        for (span, pipe), times in parts.items()
    )
    return tuple(sorted((line for line in lines if line.time_us), key=lambda line: -line.time_us))
