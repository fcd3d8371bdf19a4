"""How a launch is timed."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path


class TimingMode(IntEnum):
    OFF = 0
    COMPUTE = 1
    """The kernel also gives its results."""
    SKIP = 2
    """GM is left as it was, and the arithmetic is done only if scalar code depends on it."""
    UNDO = 3
    """What the emulator falls back on from `SKIP`: the arithmetic is done, and GM is put back."""


@dataclass(frozen=True, slots=True)
class TimingSettings:
    mode: TimingMode = TimingMode.OFF
    trace: Path | None = None
    """A file to receive an event for each instruction."""
