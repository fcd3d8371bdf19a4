"""A piece of advice, and the measures that the rules share."""

from dataclasses import dataclass

from ascendtile.diagnostics import Span
from ascendtile.hardware import Pipe

from ..figures import Figures, Instructions

WORTH_SAYING = 0.08
"""The least share of the launch's time that a piece of advice is about."""
SATURATED = 0.85
"""A pipe or port that is this busy cannot be hidden behind other work."""


@dataclass(frozen=True, slots=True)
class Advice:
    kind: str
    span: Span | None
    text: str
    share: float
    """Roughly how much of the launch's time it is about."""

    def __str__(self) -> str:
        return f"{self.span}: {self.text}" if self.span else self.text


def describe(it: Instructions) -> str:
    nouns = {
        Pipe.MTE2: "load",
        Pipe.MTE3: "store",
        Pipe.MTE1: f"move to {it.target}",
        Pipe.FIX: "copy-out of L0C",
    }
    noun = nouns.get(it.pipe, it.name) if it.pipe else it.name
    return f"the {noun} at line {it.span.line}" if it.span else f"a {noun}"


def critical_share(figures: Figures, it: Instructions) -> float:
    return it.critical_us / figures.time_us


def memory_is_saturated(figures: Figures) -> bool:
    return max(figures.hbm_busy_us, figures.l2_busy_us) > SATURATED * figures.time_us
