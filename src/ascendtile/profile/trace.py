"""Timelines in the Trace Event Format, which Perfetto and `chrome://tracing` open."""

import gzip
import io
import json
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.writing import check_outputs, writing
from ascendtile.hardware import Chip, Core, Pipe

from .figures import Figures, Untimed, source_files
from .words import error_note, no_times_note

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


def write_trace(launches: Iterable[Figures | Untimed], path: Path) -> None:
    """The launches follow each other. A core is a process, and a pipe one of its threads.

    A launch that has no times is an instant, which holds its counts.
    """
    launches = iter(launches)
    first = list(islice(launches, 1))
    timed = [it for it in first if isinstance(it, Figures)]
    note = error_note(timed) if timed == first else no_times_note(it.chip for it in first)
    opening = {"displayTimeUnit": "ns", "otherData": {"version": VERSION, "note": note}}
    with (
        writing(path) as draft,
        gzip.open(draft, "wb", 3) if path.suffix == ".gz" else draft as binary,
        # A file's name need not be valid Unicode.
        io.TextIOWrapper(binary, "utf-8", errors="replace") as file,
    ):
        labels = [*_labels(0, 0, "process", "predicted launches", 0), *_labels(0, 0, "thread", "launches", 0)]
        file.write(_json(opening)[:-1] + ',"traceEvents":[\n' + ",\n".join(labels))
        processes: dict[str, int] = {}
        start_us = 0.0
        for figures in chain(first, launches):
            check_outputs([path], source_files([figures]))
            if not isinstance(figures, Figures):
                file.write(f",\n{_instant(figures, start_us)}")
                continue
            file.writelines(f",\n{row}" for row in _launch_rows(figures, start_us, processes))
            start_us += figures.time_us
        file.write("\n]}\n")


def _instant(counts: Untimed, at_us: float) -> str:
    name, details = f"{counts.name}: no times on {counts.chip.name}", counts.to_json()
    args = {key: details[key] for key in ("note", "blocks", "pipes")}
    return _json({"ph": "i", "s": "t", "pid": 0, "tid": 0, "name": name, "ts": round(at_us, 3), "args": args})


def _json(value: object) -> str:
    """Perfetto refuses the pair of escapes that stands for a character past U+FFFF."""
    return json.dumps(value, ensure_ascii=False)


def _labels(process: int, thread: int, kind: str, name: str, rank: int) -> Iterator[str]:
    """The name of a process or a thread, and its place. Without one, Perfetto puts the busiest first."""
    for key, value in (("name", name), ("sort_index", rank)):
        yield _json({"ph": "M", "pid": process, "tid": thread, "name": f"{kind}_{key}", "args": {key: value}})


def _rank(core_name: str, chip: Chip) -> int:
    """Each cube core comes just before its vector cores, whichever launch uses them first."""
    kind, number = core_name.split()
    if kind == str(Core.CUBE):
        return 1 + 2 * int(number) * (chip.vector_cores // chip.cube_cores)
    return 2 + 2 * int(number)


def _launch_rows(figures: Figures, start_us: float, processes: dict[str, int]) -> Iterator[str]:
    details = {"chip": figures.chip.name, "blocks": figures.blocks, "trace is whole": figures.trace_is_whole}
    begin, end = round(start_us * 1000), round((start_us + figures.time_us) * 1000)
    span = {"ts": begin / 1000, "dur": (end - begin) / 1000}
    yield _json({"ph": "X", "pid": 0, "tid": 0, "name": figures.name, **span, "args": details})

    events = events_of(figures)
    tails = [
        f'"name":{_json(it.name)},"args":{{"line":{_json(str(it.span or ""))},"block":'
        for it in figures.instructions
    ]
    for position in np.unique(events["core"]).tolist():
        name, on_core = figures.core_name(position), events[events["core"] == position]
        process = processes.setdefault(name, len(processes) + 1)
        yield from _labels(process, 0, "process", f"{name} (predicted)", _rank(name, figures.chip))
        for pipe in np.unique(on_core["pipe"]).tolist():
            thread = 1000 + 10 * process + pipe
            yield from _labels(process, thread, "thread", f"{PIPES[pipe]}: {PIPES[pipe].value}", pipe)
            on_pipe = on_core[on_core["pipe"] == pipe]
            on_pipe = on_pipe[np.argsort(on_pipe["start"], kind="stable")]
            times = _slices(on_pipe, start_us + figures.lead_us, figures.chip.megahertz, begin, end)
            yield from _slice_rows(f'"pid":{process},"tid":{thread}', on_pipe, times, tails)


def _slice_rows(
    track: str, events: np.ndarray, times: tuple[np.ndarray, np.ndarray], tails: list[str]
) -> Iterator[str]:
    columns = (*times, events["entry"], events["block"], events["count"])
    for first in range(0, len(events), _CHUNK):
        chunks = (it[first : first + _CHUNK].tolist() for it in columns)
        for begin, length, entry, block, count in zip(*chunks, strict=True):
            # A run of scalar accesses by one line is one event.
            run = f',"count":{count}' if count > 1 else ""
            yield f'{{"ph":"X",{track},"ts":{begin:.3f},"dur":{length:.3f},{tails[entry]}{block}{run}}}}}'


def _slices(
    events: np.ndarray, offset_us: float, megahertz: int, first_ns: int, last_ns: int
) -> tuple[np.ndarray, np.ndarray]:
    """Starts and lengths in microseconds, on whole nanoseconds, of one pipe's events in order of time.

    Perfetto reports slices that overlap as errors, and nests an empty one in whatever starts with it. So an
    instruction that is hidden behind the one before takes a nanosecond from the end of that one.
    """
    starts = (offset_us + events["start"] / megahertz) * 1000
    ends = np.round(starts + events["cycles"].astype(float) * 1000 / megahertz)
    begins, index = np.append(np.round(starts), last_ns), np.arange(len(events) + 1)
    latest = np.minimum.accumulate((begins - index)[::-1])[::-1] + index
    begins = np.maximum(latest, first_ns)
    ends = np.minimum(np.maximum(ends, begins[:-1] + 1), begins[1:])
    return begins[:-1] / 1000, (ends - begins[:-1]) / 1000
