"""A folder of profiles, to which any process may add: one JSON file a launch, and its trace beside it."""

import json
import os
import shutil
import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.reading import MAX_GENERATED_BYTES, read_text
from ascendtile.diagnostics.writing import writing
from ascendtile.hardware import ARCHS, CHIPS, DEFAULT_CHIP, Chip, Memory, find_chip

from .counts import Counts
from .figures import EVENT
from .profile import Profile
from .records import Json, read_record
from .trace import PIPES

FORMAT = 1
"""The version of the record that `emulator/src/timing/record.cpp` writes, and of its trace."""

_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


def save(
    folder: Path, record: Json, chip: Chip, events: np.ndarray | None, recording: Path | None = None
) -> None:
    """`emulator/src/cann/host/profiling.cpp` names its files in the same way."""
    path = folder / f"launch-{time.time_ns():020}-{os.getpid()}.json"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if events is not None:
            events.tofile(path.with_suffix(".events"))
        if recording:
            shutil.move(recording, path.with_suffix(".recording"))
    except OSError as error:
        remedy = "set ASCENDTILE_PROFILE_DIR to a folder that can be written"
        raise Error(Kind.CONFIG, f"cannot write {path}: {error.strerror}", remedy=remedy) from None
    with writing(path) as file:
        file.write(json.dumps({**record, **_describe_chip(chip)}).encode())


def _describe_chip(chip: Chip) -> Json:
    """A known chip is saved by name. A project's stand-in, or a user's chip, needs its figures too."""
    if chip in CHIPS:
        return {"chip": chip.name}
    memories = {memory.name: size for memory, size in chip.memory_bytes}
    return {
        "chip": chip.name,
        "chip_figures": {**asdict(chip), "arch": chip.arch.name, "memory_bytes": memories},
    }


def _read_chip(record: Json) -> Chip:
    if not (figures := record.get("chip_figures")):
        return find_chip(record["chip"])
    # A cost that the model no longer has does not change the times that were saved.
    known = asdict(DEFAULT_CHIP.costs).keys() & figures["costs"].keys()
    return replace(
        DEFAULT_CHIP,
        arch={arch.name: arch for arch in ARCHS}[figures.get("arch", DEFAULT_CHIP.arch.name)],
        **{name: figures[name] for name in ("platform", "has_times") if name in figures},
        **{name: figures[name] for name in ("name", "cube_cores", "vector_cores", "megahertz")},
        memory_bytes=tuple((Memory[name], size) for name, size in figures["memory_bytes"].items()),
        costs=replace(DEFAULT_CHIP.costs, **{name: figures["costs"][name] for name in known}),
        assumed=tuple(figures["assumed"]),
    )


def saved(folder: Path) -> list[Path]:
    """The folder's profiles, in the order of their launches."""
    return sorted(folder.glob("launch-*.json"))


def load(path: Path, with_trace: bool = True) -> Profile | Counts:
    try:
        record = json.loads(read_text(path, MAX_GENERATED_BYTES).text)
        if record["format"] != FORMAT:
            cause = f"{path} is a profile of format {record['format']!r}, and this release reads {FORMAT}"
            raise Error(
                Kind.ARGUMENT, cause, remedy="upgrade ascendtile, or profile it again with this release"
            )
        trace = path.with_suffix(".events")
        events = _read_events(trace, len(record["entries"])) if with_trace and trace.exists() else None
        profile = read_record(record, _read_chip(record), events)
        str(profile)  # A value of the wrong kind shows only when it is used.
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise Error(Kind.ARGUMENT, f"{path} is not a readable profile: {cause}") from None
    return profile


def _read_events(trace: Path, entries: int) -> np.ndarray:
    if trace.stat().st_size % EVENT.itemsize:
        raise ValueError("its trace is cut short")
    events = np.fromfile(trace, EVENT)
    is_timed = np.isfinite(events["start"]) & np.isfinite(events["cycles"])
    if not np.all(is_timed & (events["entry"] < entries) & (events["pipe"] < len(PIPES))):
        raise ValueError("its trace is damaged, or belongs to another launch")
    return events
