"""What the timing model says of one launch. Every time is a prediction, in microseconds."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass
from typing import Any, Literal, Protocol

import numpy as np

from ascendtile.diagnostics import Span
from ascendtile.emulator.reports import Origin
from ascendtile.hardware import SEPARATE_CORES, Chip, Core, Memory, Pipe

EVENT = np.dtype(
    [
        ("start", "f8"),
        ("cycles", "f4"),
        ("entry", "u4"),
        ("block", "u2"),
        ("core", "u1"),
        ("pipe", "u1"),
        ("count", "u4"),
    ]
)
"""The layout of the emulator's `TraceEvent`."""

COLUMNS = {
    Pipe.M: "mac",
    Pipe.V: "vec",
    Pipe.S: "scalar",
    Pipe.MTE1: "mte1",
    Pipe.MTE2: "mte2",
    Pipe.MTE3: "mte3",
    Pipe.FIX: "fixpipe",
}
"""What `msprof` calls each pipe."""

TASK_DURATION = "Task Duration(us)"
PREFIXES = {Core.CUBE: "aic", Core.VECTOR: "aiv"}
TOTALS = {Core.CUBE: "aicore", Core.VECTOR: "aiv"}
"""What `msprof` calls each kind of core: before a pipe's name, and for the core's whole time."""
ARITHMETIC = {Core.CUBE: Pipe.M, Core.VECTOR: Pipe.V}
_STRAY_SHARE = 1 / 16


@dataclass(frozen=True, slots=True)
class Traffic:
    """Sums over accesses to GM."""

    bytes: int = 0
    runs: int = 0
    misaligned_bytes: int = 0
    """The bytes in runs that start off a 128-byte boundary."""
    bypassed_bytes: int = 0
    missed_bytes: int = 0
    """The bytes that were read from HBM."""
    filled_bytes: int = 0
    """The same in whole lines, with the bytes that later accesses may hit."""
    new_bytes: int = 0
    """The bytes that the launch had not touched before."""
    written_back_bytes: int = 0
    """The bytes that were stored earlier, and that these accesses evicted from L2."""
    shared_line_copies: int = 0

    @staticmethod
    def total(parts: Iterable["Traffic"]) -> "Traffic":
        return Traffic(*map(sum, zip(*map(astuple, parts), strict=True)))


@dataclass(frozen=True, slots=True)
class Instructions:
    """All executions of one call at one line, on one kind of core. Times are means over those cores."""

    span: Span | None
    name: str
    core: Core
    pipe: Pipe | None
    """None for a barrier of all pipes."""
    is_sync: bool
    is_automatic: bool
    """For a barrier, whether the compiler added it."""
    in_loop: bool
    """Whether the author put the call in a loop. The optimiser's loop over blocks does not count."""
    source: Memory
    target: Memory
    count: int
    size: int
    """Bytes moved, vector repeats or fractal products."""
    busy_us: float
    ideal_us: float
    """The time that the arithmetic would take at the unit's full rate."""
    useful_us: float
    """The part of that in which it computes, rather than moves bytes or leaves lanes idle."""
    conflict_us: float
    """The time that is lost to bank conflicts in UB."""
    held_us: float
    """How long the pipe was idle because the full queue of `held_by` blocked the issue of this call."""
    held_by: Pipe
    traffic: Traffic
    critical_us: float
    """The time that the call spends in its pipe on the critical path. This is not a mean."""
    critical_issue_us: float
    """The time that issuing the call takes on the critical path. This is not a mean either."""
    idles_us: Mapping[Core, float]
    """How long the arithmetic pipe of each kind of core waits for this call."""
    local_places: int = 0
    """For a copy, how many on-chip addresses a core's copies of this tensor use, up to four."""
    global_places: int = 0
    """The same for addresses in GM."""
    has_unit_flags: bool = False
    source_gap: int | None = None
    """For a vector instruction with two sources, the bytes between them."""
    is_optimised: bool = False
    """Whether the compiler has tried to give the line stages, for `T.Pipelined` or by itself."""


@dataclass(frozen=True, slots=True)
class CoreTimes:
    """Means over the cores of one kind that the launch uses."""

    count: int
    active_us: float
    busy_us: Mapping[Pipe, float]

    def ratio(self, pipe: Pipe) -> float:
        return self.busy_us[pipe] / self.active_us if self.active_us else 0.0


@dataclass(frozen=True, slots=True)
class Tensor:
    """An argument in GM."""

    name: str
    bytes: int
    read: Traffic
    written: Traffic
    is_output: bool = False
    """Whether the kernel declares it as one. Hand-written Ascend C does not."""

    @property
    def is_touched(self) -> bool:
        return bool(self.read.bytes or self.written.bytes)

    @property
    def is_workspace(self) -> bool:
        """Whether the launch reads back what it wrote here, and next to nothing else, such as a flag."""
        reads_back = self.read.new_bytes < _STRAY_SHARE * min(self.read.bytes, self.written.new_bytes)
        return reads_back and not self.is_output

    @property
    def needed_bytes(self) -> tuple[int, int]:
        """The distinct bytes that are read before any write, and those that are written."""
        if self.is_workspace:
            return 0, 0
        touched = self.read.new_bytes + self.written.new_bytes
        return min(self.read.new_bytes, self.read.bytes), min(touched, self.written.bytes)


@dataclass(frozen=True, slots=True)
class Buffer:
    """A tensor on the chip, with the indices of the `Instructions` that use it."""

    name: str
    memory: Memory
    address: int
    bytes: int
    users: tuple[int, ...]


Resource = Literal["cube", "vector", "HBM", "L2"]


@dataclass(frozen=True, slots=True)
class Roofline:
    """The least time that each of the whole chip's resources needs for the problem, at its peak rate."""

    limits_us: Mapping[Resource, float]

    @property
    def bound(self) -> Resource:
        return max(self.limits_us, key=self.limits_us.__getitem__)

    @property
    def time_us(self) -> float:
        return self.limits_us[self.bound]


@dataclass(frozen=True, eq=False, repr=False)
class Figures:
    """A profile without its reports."""

    name: str
    chip: Chip
    is_tilelang: bool
    origin: Origin | None
    """None unless the kernel was made from formulas."""
    blocks: int
    resident_blocks: int
    """How many blocks run at once."""
    time_us: float
    """What `msprof` calls Task Duration."""
    has_range: bool
    """Whether this release's model made it, so that its errors are known."""
    launch_us: float
    """The time on the critical path to start and end the task and its cores, and to fetch their code."""
    lead_us: float
    """The part of that which is outside the clock of the events."""
    block_start_us: float
    """The time on the critical path between one wave of blocks and the next."""
    hbm_busy_us: float
    l2_busy_us: float
    cores: Mapping[Core, CoreTimes]
    instructions: tuple[Instructions, ...]
    tensors: tuple[Tensor, ...]
    buffers: tuple[Buffer, ...]
    """The on-chip buffers, which are listed only with a trace."""
    events: np.ndarray | None
    """The trace, as an array of `EVENT`, whose times are cycles."""
    trace_is_whole: bool
    skipped_arithmetic: bool

    @property
    def roofline(self) -> Roofline:
        """Each argument's bytes count once, and a workspace's not at all.

        HBM must supply the inputs that L2 does not hold already, and take the outputs that L2 cannot keep.
        """
        costs = self.chip.costs
        missed = sum(
            min(it.needed_bytes[0], max(it.read.missed_bytes, it.read.filled_bytes)) for it in self.tensors
        )
        through_hbm = missed + max(0, sum(it.needed_bytes[1] for it in self.tensors) - costs.l2_bytes)
        return Roofline(
            {
                "cube": self._arithmetic_us(Core.CUBE) / self.chip.cube_cores,
                "vector": self._arithmetic_us(Core.VECTOR) / self.chip.vector_cores,
                "HBM": through_hbm / costs.hbm_bytes_per_ns / 1000,
                "L2": sum(sum(it.needed_bytes) for it in self.tensors) / costs.l2_bytes_per_ns / 1000,
            }
        )

    def _arithmetic_us(self, core: Core) -> float:
        return sum(it.useful_us * self.cores[core].count for it in self.instructions if it.core is core)

    @property
    def l2_hit_ratio(self) -> float | None:
        """The share of hits among the bytes that are read through L2; None if there are no such bytes."""
        cached = [it.read for it in self.tensors]
        asked = sum(it.bytes - it.bypassed_bytes for it in cached)
        return 1 - sum(it.missed_bytes - it.bypassed_bytes for it in cached) / asked if asked else None

    @property
    def metrics(self) -> dict[str, float]:
        """The figures under the names of `msprof`'s columns."""
        metrics = {TASK_DURATION: self.time_us}
        for core, kind in self.chip.arch.cores.items():
            # A TileLang kernel has the same columns, whichever cores the optimiser starts.
            if core not in self.cores and not self.is_tilelang:
                continue
            prefix, times = PREFIXES[core], self.cores.get(core)
            active_us, count = (times.active_us, times.count) if times else (0.0, 0)
            metrics[f"{TOTALS[core]}_time(us)"] = active_us
            metrics[f"{prefix}_total_cycles"] = round(active_us * count * self.chip.megahertz)
            for pipe in (pipe for pipe in COLUMNS if pipe in kind.pipes):
                metrics[f"{prefix}_{COLUMNS[pipe]}_time(us)"] = times.busy_us[pipe] if times else 0.0
                metrics[f"{prefix}_{COLUMNS[pipe]}_ratio"] = times.ratio(pipe) if times else 0.0
        return metrics

    def core_name(self, position: int) -> str:
        """The core that events give this number."""
        cubes, vectors = (
            self.cores[core].count // self.resident_blocks if core in self.cores else 0
            for core in SEPARATE_CORES
        )
        slot, index = divmod(position, cubes + vectors)
        return f"cube {slot}" if index < cubes else f"vector {slot * vectors + index - cubes}"


class Untimed(Protocol):
    """What the writers of files need of a profile that has only counts."""

    @property
    def name(self) -> str: ...
    @property
    def chip(self) -> Chip: ...
    @property
    def instructions(self) -> Iterable[Any]: ...
    def to_json(self) -> dict[str, Any]: ...


def source_files(launches: Iterable[Figures | Untimed]) -> list[str]:
    return sorted({it.span.file for figures in launches for it in figures.instructions if it.span})
