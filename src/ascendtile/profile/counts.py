"""The profile of a launch on a chip that has no times: its instructions and its traffic."""

import html
import os
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar

from ascendtile.diagnostics import Span
from ascendtile.diagnostics.wording import count
from ascendtile.diagnostics.writing import check_outputs, writing
from ascendtile.hardware import Chip, Core, Memory, Pipe

from .figures import source_files
from .report import JSON_VERSION, span_json
from .trace import write_trace
from .words import no_times_note, place, size

_LINES, _WIDTH = 20, 100
_UNITS = {Pipe.V: "repeat", Pipe.M: "fractal product"}


@dataclass(frozen=True, slots=True)
class Counted:
    """All executions of one call at one line, summed over the cores of one kind."""

    span: Span | None
    name: str
    core: Core
    pipe: Pipe | None
    """None for a barrier of all pipes."""
    is_sync: bool
    source: Memory
    target: Memory
    count: int
    size: int
    """Bytes moved, vector repeats or fractal products."""
    read_bytes: int
    """The bytes that it reads from GM."""
    written_bytes: int


@dataclass(frozen=True, slots=True)
class TensorBytes:
    """An argument in GM."""

    name: str
    bytes: int
    read_bytes: int
    written_bytes: int

    @property
    def is_touched(self) -> bool:
        return bool(self.read_bytes or self.written_bytes)


@dataclass(frozen=True, slots=True)
class PipeCounts:
    core: Core
    pipe: Pipe | None
    count: int
    """Its instructions, less flags and barriers."""
    size: int
    syncs: int


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """What stands for a `Profile` on a chip that has no times. Printing it gives the report."""

    name: str
    chip: Chip
    blocks: int
    instructions: tuple[Counted, ...]
    tensors: tuple[TensorBytes, ...]

    has_times: ClassVar = False
    time_us: ClassVar[None] = None
    range_us: ClassVar[None] = None

    @property
    def pipes(self) -> tuple[PipeCounts, ...]:
        """Sums over the cores of each kind."""
        groups: dict[tuple[Core, Pipe | None], list[Counted]] = defaultdict(list)
        for it in self.instructions:
            groups[it.core, it.pipe].append(it)
        order = ((core, pipe) for core in self.chip.arch.cores for pipe in (*Pipe, None))
        return tuple(_summed(*key, groups[key]) for key in order if key in groups)

    def to_json(self) -> dict[str, Any]:
        return {
            "version": JSON_VERSION,
            "predicted": False,
            "has_times": False,
            "note": no_times_note([self.chip]),
            "name": self.name,
            "chip": self.chip.name,
            "blocks": self.blocks,
            "time_us": None,
            "range_us": None,
            "pipes": [{**asdict(it), "core": str(it.core), "pipe": _pipe_name(it.pipe)} for it in self.pipes],
            "lines": list(map(_line_json, self.instructions)),
            "tensors": list(map(asdict, self.tensors)),
        }

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Write a trace that has no timeline, but says so and holds the counts."""
        write_trace([self], Path(path))

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """Write the report as a page."""
        write_counts_page([self], Path(path))

    def __str__(self) -> str:
        return f"{counts_text(self)}\n\n{textwrap.fill(no_times_note([self.chip]), _WIDTH)}"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"

    def __repr__(self) -> str:
        return f"<profile of {self.name}: counts, and no times, on {self.chip.name}>"


def _summed(core: Core, pipe: Pipe | None, group: Sequence[Counted]) -> PipeCounts:
    work = [it for it in group if not it.is_sync]
    syncs = sum(it.count for it in group if it.is_sync)
    return PipeCounts(core, pipe, sum(it.count for it in work), sum(it.size for it in work), syncs)


def _pipe_name(pipe: Pipe | None) -> str:
    return pipe.name if pipe else "ALL"


def _line_json(it: Counted) -> dict[str, Any]:
    names = {
        "core": str(it.core),
        "pipe": _pipe_name(it.pipe),
        "source": str(it.source),
        "target": str(it.target),
    }
    figures = {key: getattr(it, key) for key in ("is_sync", "count", "size", "read_bytes", "written_bytes")}
    return {**span_json(it.span), "name": it.name, **names, **figures}


def counts_text(counts: Counts) -> str:
    read, written = (
        sum(getattr(it, way) for it in counts.tensors) for way in ("read_bytes", "written_bytes")
    )
    headline = [
        f"{counts.name}: no times on {counts.chip.name}, only counts",
        f"  {count(counts.blocks, 'block')}",
        f"  GM: {size(read)} read, {size(written)} written",
    ]
    return "\n\n".join(map("\n".join, (headline, _pipe_table(counts), _line_table(counts))))


def _work(pipe: Pipe | None, amount: int) -> str:
    if not amount or pipe in (Pipe.S, None):
        return ""
    return count(amount, _UNITS[pipe]) if pipe in _UNITS else size(amount)


def _pipe_table(counts: Counts) -> Iterator[str]:
    yield f"{'By pipe, over all cores':<24}{'instructions':>14}{'sync':>10}  work"
    for it in counts.pipes:
        label = f"{it.core} {_pipe_name(it.pipe)}"
        yield f"  {label:<22}{it.count:>14,}{it.syncs:>10,}  {_work(it.pipe, it.size)}".rstrip()


def _line_table(counts: Counts) -> Iterator[str]:
    """The lines that move the most in GM or issue the most, in the order of their first execution."""
    work = [it for it in counts.instructions if not it.is_sync]
    heaviest = sorted(work, key=lambda it: (it.read_bytes + it.written_bytes, it.count, it.size))[-_LINES:]
    shown = [it for it in work if it in heaviest]
    width = max([5, *(len(place(it.span)) for it in shown)])
    names = max([0, *(len(it.name) for it in shown)])
    yield f"{'By line':<{width + names + 10}}{'instructions':>14}  work"
    for it in shown:
        path = f", {it.source} to {it.target}" if it.source is not it.target and it.pipe not in _UNITS else ""
        label = f"{place(it.span):<{width}}  {_pipe_name(it.pipe):<4}  {it.name:<{names}}"
        yield f"  {label}{it.count:>14,}  {_work(it.pipe, it.size)}{path}".rstrip()
    if len(work) > len(shown):
        yield f"  and {len(work) - len(shown)} more, which the JSON lists"


def write_counts_page(launches: Iterable[Counts], path: Path) -> None:
    launches = list(launches)
    check_outputs([path], source_files(launches))
    head = '<!doctype html>\n<meta charset="utf-8">\n<title>Counts, and no times</title>\n'
    with writing(path) as file:
        file.write((head + "\n".join(it._repr_html_() for it in launches)).encode(errors="replace"))
