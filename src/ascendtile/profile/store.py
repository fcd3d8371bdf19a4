"""A folder of profiles, to which any process may add: one JSON file a launch, and its trace beside it."""

import json
import os
import time
from pathlib import Path

import numpy as np

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Chip, find_chip

from .figures import EVENT
from .profile import Profile
from .records import FORMAT, Json, read_record


def save(folder: Path, record: Json, chip: Chip, events: np.ndarray | None) -> None:
    """`emulator/src/host/profiling.cpp` names its files in the same way."""
    path = folder / f"launch-{time.time_ns():020}-{os.getpid()}.json"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if events is not None:
            events.tofile(path.with_suffix(".events"))
        path.write_text(json.dumps({**record, "chip": chip.name}), encoding="utf-8")
    except OSError as error:
        remedy = "set ASCENDTILE_PROFILE_DIR to a folder that can be written"
        raise Error(Kind.CONFIG, f"cannot write {path}: {error.strerror}", remedy=remedy) from None


def saved(folder: Path) -> list[Path]:
    """In the order of their launches."""
    return sorted(folder.glob("launch-*.json"))


def load(path: Path, with_trace: bool = True) -> Profile:
    try:
        record = json.loads(path.read_text(encoding="utf-8", errors="replace"))
        if record["format"] != FORMAT:
            cause = f"{path} is a profile of format {record['format']!r}, and this version reads {FORMAT}"
            raise Error(Kind.ARGUMENT, cause, remedy="build the program again, and profile it again")
        trace = path.with_suffix(".events")
        events = np.fromfile(trace, EVENT) if with_trace and trace.exists() else None
        if events is not None and events.size and events["entry"].max() >= len(record["entries"]):
            raise ValueError("its trace belongs to another launch")
        return read_record(record, find_chip(record["chip"]), events)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, ZeroDivisionError) as error:
        raise Error(Kind.ARGUMENT, f"{path} is not a readable profile: {error}") from None
