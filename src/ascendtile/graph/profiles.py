"""The predicted time of a plan, step by step."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ascendtile import settings
from ascendtile.device.profiling import chip_of, profiling
from ascendtile.diagnostics.wording import printable
from ascendtile.hardware import Chip
from ascendtile.profile import Profile
from ascendtile.profile.words import ERROR_NOTE, duration

from .running import Run, runs_once
from .steps import PlannedGraph

JSON_VERSION = 1


@dataclass(frozen=True, slots=True)
class StepProfile:
    name: str
    op_type: str
    inserted: bool
    """Whether the engine added it, as a conversion."""
    launches: tuple[Profile, ...]

    @property
    def time_us(self) -> float:
        return sum(launch.time_us for launch in self.launches)


@dataclass(frozen=True, slots=True, repr=False)
class PlanProfile:
    """The predicted time of a plan. Printing it gives the table of its steps."""

    name: str
    chip: Chip
    steps: tuple[StepProfile, ...]
    """The steps in the order of the run, without the constant steps that run only once."""

    @property
    def time_us(self) -> float:
        """The sum over the steps. The host's time between launches is not counted."""
        return sum(step.time_us for step in self.steps)

    def to_json(self) -> dict[str, Any]:
        head = {"version": JSON_VERSION, "predicted": True, "name": self.name, "chip": self.chip.name}
        return {**head, "time_us": self.time_us, "steps": list(map(_step_json, self.steps))}

    def __repr__(self) -> str:
        return f"<profile of {printable(self.name)}: {self.time_us:.2f} us predicted on {self.chip.name}>"

    def __str__(self) -> str:
        labels = [
            f"{'+' if step.inserted else ' '} {printable(step.name, 40)} ({printable(step.op_type, 40)})"
            for step in self.steps
        ]
        width, total = max(map(len, labels), default=0), self.time_us
        lines = [f"{printable(self.name)}: predicted {duration(total)} on {self.chip.name}", ""]
        lines.append(f"{'':{width}}{'launches':>10}{'us':>12}{'share':>7}")
        for label, step in zip(labels, self.steps, strict=True):
            share = step.time_us / total if total else 0
            lines.append(f"{label:{width}}{len(step.launches):>10}{step.time_us:>12,.2f}{share:>7.0%}")
        return "\n".join([*lines, "", textwrap.fill(ERROR_NOTE, 100)])


def _step_json(step: StepProfile) -> dict[str, Any]:
    head = {"name": step.name, "op_type": step.op_type, "inserted": step.inserted, "time_us": step.time_us}
    return {**head, "launches": [launch.to_json() for launch in step.launches]}


def profile_plan(
    plan: PlannedGraph, given: Mapping[str, Any], chip: str | Chip | None, trace: bool, fast: bool
) -> PlanProfile:
    named = chip_of(chip)
    steps = []
    with settings.emulating():
        run = Run(plan, given)
        for step in run.steps:
            is_repeated = not runs_once(step)
            with profiling(chip=named, trace=trace and is_repeated, fast=fast) as launches:
                run.take(step)
            if is_repeated:
                steps.append(StepProfile(step.name, step.op_type, bool(step.reason), tuple(launches)))
    return PlanProfile(plan.graph.name, named or settings.chip(), tuple(steps))
