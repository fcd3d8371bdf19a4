"""Times a recorded launch again, with any costs. `emulator/replay` does the work."""

import ctypes
import json
import zlib
from collections.abc import Collection
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.reading import MAX_GENERATED_BYTES, read_bytes
from ascendtile.emulator import TimingMode, TimingSettings
from ascendtile.emulator.stream import CStream, pack_chip, pack_timing
from ascendtile.emulator.timing import L2Contents
from ascendtile.hardware import SEPARATE_CORES, Chip, Costs, Pipe
from ascendtile.hardware.costs import PRIORS
from ascendtile.profile import Profile
from ascendtile.profile.figures import COLUMNS, PREFIXES, TASK_DURATION, TOTALS
from ascendtile.profile.records import read_times
from ascendtile.toolchain.emulator import build_replayer

METRICS = (
    TASK_DURATION,
    *(
        f"{stem}_time(us)"
        for core in SEPARATE_CORES
        for stem in (TOTALS[core], *(f"{PREFIXES[core]}_{COLUMNS[pipe]}" for pipe in Pipe))
    ),
)
"""`msprof`'s names for the times of a replay, in the replayer's order."""

_COSTS = [field.name for field in fields(Costs)]
_FITTED = [_COSTS.index(name) for name in PRIORS]


class Time(NamedTuple):
    microseconds: float
    slopes: np.ndarray
    """Its derivatives by the logarithms of the fitted costs."""


@cache
def replayer() -> ctypes.CDLL:
    library = ctypes.CDLL(str(build_replayer()))
    library.ascendtile_replay.restype = ctypes.c_void_p
    return library


class Recording:
    """Making one reads the file, checks it, and times it once."""

    def __init__(self, path: Path, chip: Chip, is_warm: bool = False) -> None:
        """A warm launch finds in L2 what the same launch left there."""
        whole = read_bytes(path, MAX_GENERATED_BYTES)
        self.path, self._bytes = path, whole[:-4]
        if zlib.adler32(self._bytes).to_bytes(4, "little") != whole[-4:]:
            raise Error(Kind.ARGUMENT, f"cannot replay {path}: it is damaged, or is not a recording")
        self._l2 = L2Contents(chip) if is_warm else None
        self.profile(chip)

    def times(self, chip: Chip, metrics: Collection[str]) -> dict[str, Time]:
        wanted = [metric for metric in METRICS if metric in metrics]
        rows = np.zeros((len(wanted), 1 + len(_COSTS)))
        self._replay(chip, sum(1 << METRICS.index(metric) for metric in wanted), rows)
        rows /= chip.megahertz
        return {metric: Time(row[0], row[1:][_FITTED]) for metric, row in zip(wanted, rows, strict=True)}

    def profile(self, chip: Chip) -> Profile:
        """It has no critical path."""
        return read_times(json.loads(_take(self._replay(chip, 0, np.zeros(0)).outcome)), chip)

    def _replay(self, chip: Chip, wanted: int, rows: np.ndarray) -> CStream:
        timing = pack_timing(TimingSettings(TimingMode.COMPUTE, l2=self._l2, is_warm=self._l2 is not None))
        stream = CStream(chip=pack_chip(chip), threads=1, timing=timing)
        size = ctypes.c_size_t(len(self._bytes))
        if failure := replayer().ascendtile_replay(
            self._bytes, size, ctypes.byref(stream), wanted, rows.ctypes
        ):
            raise Error(Kind.ARGUMENT, f"cannot replay {self.path}: {_take(failure)}")
        return stream


def _take(address: int) -> str:
    text = ctypes.string_at(address).decode(errors="replace")
    replayer().ascendtile_free(ctypes.c_void_p(address))
    return text
