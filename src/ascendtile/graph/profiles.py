"""The predicted time of a plan, step by step."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from ascendtile import settings
from ascendtile.device.profiling import chip_of, profiling, sharing
from ascendtile.diagnostics.wording import printable
from ascendtile.emulator.timing import L2Contents
from ascendtile.hardware import Chip
from ascendtile.profile import Counts, Instructions, Profile
from ascendtile.profile.counts import Counted
from ascendtile.profile.words import between, duration, error_note, no_times_note, size

from .fusing import Group
from .running import Run
from .steps import PlannedGraph, Region, Step

JSON_VERSION = 1


@dataclass(frozen=True, slots=True)
class StepProfile:
    name: str
    op_type: str
    inserted: bool
    """Whether the engine added it, as a conversion."""
    launches: tuple[Profile | Counts, ...]
    fused_into: str = ""
    """The step whose launch does its work, if it has none of its own."""

    @property
    def time_us(self) -> float | None:
        """None if a launch is on a chip that has no times."""
        return _total(launch.time_us for launch in self.launches)


def _total(times: Iterable[float | None]) -> float | None:
    parts = list(times)
    return None if None in parts else sum(filter(None, parts))


@dataclass(frozen=True, slots=True, repr=False)
class PlanProfile:
    """The predicted time of a plan. Printing it gives the table of its steps."""

    name: str
    chip: Chip
    steps: tuple[StepProfile, ...]
    """The steps in the order of the run, without the constant steps that run only once."""

    @property
    def gaps_us(self) -> float:
        """The chip's time between the launches, if the host has queued them all in time."""
        launches = sum(len(step.launches) for step in self.steps)
        return max(launches - 1, 0) * self.chip.costs.launch_gap_ns / 1000

    @property
    def time_us(self) -> float | None:
        """The sum over the steps and the gaps. It is None if a step has no time."""
        return _total([*(step.time_us for step in self.steps), self.gaps_us])

    @property
    def _untimed_chips(self) -> list[Chip]:
        return [it.chip for step in self.steps for it in step.launches if not it.has_times]

    @property
    def range_us(self) -> tuple[float, float] | None:
        """The sum of the launches' ranges, since launches that are alike tend to be off the same way."""
        if self._untimed_chips:
            return None
        ranges = [it.range_us for step in self.steps for it in step.launches if it.range_us]
        return sum(low for low, _ in ranges) + self.gaps_us, sum(high for _, high in ranges) + self.gaps_us

    def to_json(self) -> dict[str, Any]:
        head = {"version": JSON_VERSION, "predicted": True, "name": self.name, "chip": self.chip.name}
        times: dict[str, Any] = {"has_times": False, "time_us": None, "range_us": None, "gaps_us": None}
        if likely := self.range_us:
            times = {
                "has_times": True,
                "time_us": self.time_us,
                "range_us": list(likely),
                "gaps_us": self.gaps_us,
            }
        else:
            times["note"] = no_times_note(self._untimed_chips)
        return {**head, **times, "steps": list(map(_step_json, self.steps))}

    def __repr__(self) -> str:
        if chips := self._untimed_chips:
            return f"<profile of {printable(self.name)}: counts, and no times, on {chips[0].name}>"
        return f"<profile of {printable(self.name)}: {self.time_us:.2f} us predicted on {self.chip.name}>"

    def __str__(self) -> str:
        guests = Counter(step.fused_into for step in self.steps)
        shown = (step for step in self.steps if step.launches or len(self.steps) == 1)
        labelled = [(_label(step, guests[step.name]), step) for step in shown]
        total, likely = self.time_us, self.range_us
        if total is None or likely is None:
            return self._counts_text(labelled)
        rows = [(label, str(len(step.launches)), step.time_us or 0) for label, step in labelled]
        if self.gaps_us:
            rows.append(("  between launches", "", self.gaps_us))
        width = max((len(label) for label, _, _ in rows), default=0)
        title = f"{printable(self.name)}: predicted {duration(total)} on {self.chip.name}"
        lines = [f"{title}, likely {between(*likely)}" if total else title, ""]
        lines.append(f"{'':{width}}{'launches':>10}{'us':>12}{'share':>7}")
        for label, launches, time_us in rows:
            lines.append(f"{label:{width}}{launches:>10}{time_us:>12,.2f}{time_us / (total or 1):>7.0%}")
        return "\n".join([*lines, "", textwrap.fill(error_note(()), 100)])

    def _counts_text(self, labelled: Sequence[tuple[str, StepProfile]]) -> str:
        """The other steps' times are left out too, since they are not those of the chip that has none."""
        chips, width = self._untimed_chips, max(len(label) for label, _ in labelled)
        lines = [f"{printable(self.name)}: no times on {chips[0].name}, only counts", ""]
        lines.append(f"{'':{width}}{'launches':>10}{'instructions':>14}{'GM':>12}")
        for label, step in labelled:
            work = [it for launch in step.launches for it in launch.instructions if not it.is_sync]
            issued, moved = sum(it.count for it in work), sum(map(_gm_bytes, work))
            lines.append(f"{label:{width}}{len(step.launches):>10}{issued:>14,}{size(moved):>12}")
        return "\n".join([*lines, "", textwrap.fill(no_times_note(chips), 100)])


def _gm_bytes(it: Instructions | Counted) -> int:
    return it.read_bytes + it.written_bytes if isinstance(it, Counted) else it.traffic.bytes


def _label(step: StepProfile, guests: int) -> str:
    title = f"{'+' if step.inserted else ' '} {printable(step.name, 40)} ({printable(step.op_type, 40)})"
    return f"{title} and {guests} more" if guests else title


def _step_json(step: StepProfile) -> dict[str, Any]:
    head = {"name": step.name, "op_type": step.op_type, "inserted": step.inserted, "time_us": step.time_us}
    return {**head, "fused_into": step.fused_into, "launches": [launch.to_json() for launch in step.launches]}


def profile_plan(
    plan: PlannedGraph, given: Mapping[str, Any], chip: str | Chip | None, trace: bool, fast: bool
) -> PlanProfile:
    named, launches, hosts = (
        chip_of(chip),
        defaultdict[Step, list[Profile | Counts]](list),
        dict[Step, Step](),
    )
    l2 = L2Contents(named or settings.chip())

    @contextmanager
    def around(region: Region, group: Group, is_repeated: bool) -> Iterator[None]:
        with (
            profiling(chip=named, trace=trace and is_repeated, fast=fast) as made,
            sharing(l2) if is_repeated else nullcontext(),
        ):
            yield
        if is_repeated:
            launches[host := region.steps[group.host]] += made
            hosts.update((region.steps[at], host) for at in group.members)

    with settings.emulating():
        run = Run(plan, given)
        run.finish(around, lambda: l2.forget_all_but(run.live_memory()))
    steps = (
        StepProfile(
            it.name, it.op_type, bool(it.reason), tuple(launches[it]), _host_name(it, hosts, launches[it])
        )
        for region in plan.regions
        for it in (() if region.runs_once else region.steps)
    )
    return PlanProfile(plan.graph.name, named or settings.chip(), tuple(steps))


def _host_name(step: Step, hosts: Mapping[Step, Step], own: Sequence[object]) -> str:
    return hosts[step].name if step in hosts and not own else ""
