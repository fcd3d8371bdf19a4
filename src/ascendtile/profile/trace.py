"""Timelines in the Trace Event Format, which Perfetto and `chrome://tracing` open."""

import gzip
import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.writing import check_outputs, writing
from ascendtile.hardware import Pipe

from .figures import Figures, source_files
from .words import ERROR_NOTE

VERSION = 1
"""The version of the events' names and arguments."""
PIPES = list(Pipe)
"""The pipes, indexed by the numbers that events give them."""
_CHUNK = 1 << 16


def events_of(figures: Figures) -> np.ndarray:
    if figures.events is None:
        remedy = "profile with trace=True, or with ASCENDTILE_PROFILE_TRACE=1"
        raise Error(Kind.ARGUMENT, f"the profile of {figures.name} has no trace", remedy=remedy)
    return figures.events


def write_trace(launches: Iterable[Figures], path: Path) -> None:
    """The launches follow each other. A core is a process, and a pipe one of its threads."""
    opening = {"displayTimeUnit": "ns", "otherData": {"version": VERSION, "note": ERROR_NOTE}}
    with (
        writing(path) as draft,
        gzip.open(draft, "wt", 3) if path.suffix == ".gz" else io.TextIOWrapper(draft, "utf-8") as file,
    ):
        file.write(json.dumps(opening)[:-1] + ',"traceEvents":[\n' + _label(0, 0, "predicted launches"))
        processes: dict[str, int] = {}
        start_us = 0.0
        for figures in launches:
            check_outputs([path], source_files([figures]))
            file.writelines(f",\n{row}" for row in _launch_rows(figures, start_us, processes))
            start_us += figures.time_us
        file.write("\n]}\n")


def _label(process: int, thread: int, name: str) -> str:
    kind = "thread_name" if thread else "process_name"
    return json.dumps({"ph": "M", "pid": process, "tid": thread, "name": kind, "args": {"name": name}})


def _launch_rows(figures: Figures, start_us: float, processes: dict[str, int]) -> Iterator[str]:
    details = {"chip": figures.chip.name, "blocks": figures.blocks, "trace is whole": figures.trace_is_whole}
    span = {
        "ts": round(start_us, 3),
        "dur": round(round(start_us + figures.time_us, 3) - round(start_us, 3), 3),
    }
    yield json.dumps({"ph": "X", "pid": 0, "tid": 0, "name": figures.name, **span, "args": details})

    events, process_of = events_of(figures), {}
    for position in np.unique(events["core"]).tolist():
        name = figures.core_name(position)
        process = process_of[position] = processes.setdefault(name, len(processes) + 1)
        yield _label(process, 0, f"{name} (predicted)")
        for pipe in np.unique(events["pipe"][events["core"] == position]).tolist():
            yield _label(process, _thread(process, pipe), f"{PIPES[pipe]}: {PIPES[pipe].value}")

    tails = [
        f'"name":{json.dumps(it.name)},"args":{{"line":{json.dumps(str(it.span or ""))},"block":'
        for it in figures.instructions
    ]
    for first in range(0, len(events), _CHUNK):
        chunk = events[first : first + _CHUNK]
        times = _slices(chunk, start_us + figures.launch_us, figures.chip.megahertz)
        columns = (*times, *(chunk[name] for name in ("core", "pipe", "entry", "block")))
        for begin, length, core, pipe, entry, block in zip(*(it.tolist() for it in columns), strict=True):
            process = process_of[core]
            yield (
                f'{{"ph":"X","pid":{process},"tid":{_thread(process, pipe)},"ts":{begin:.3f},'
                f'"dur":{length:.3f},{tails[entry]}{block}}}}}'
            )


def _thread(process: int, pipe: int) -> int:
    return 1000 + 10 * process + pipe


def _slices(events: np.ndarray, offset_us: float, megahertz: int) -> tuple[np.ndarray, np.ndarray]:
    """Starts and lengths in microseconds, on whole nanoseconds.

    Viewers drop slices that overlap, so an end is rounded a little more readily downwards than a start.
    """
    starts = (offset_us + events["start"] / megahertz) * 1000
    lengths = events["cycles"].astype(float) * (1 - np.finfo(np.float32).eps.item()) * 1000 / megahertz
    begins, ends = np.floor(starts + 0.501), np.floor(starts + lengths + 0.5)
    return begins / 1000, np.maximum(ends - begins, 0) / 1000
