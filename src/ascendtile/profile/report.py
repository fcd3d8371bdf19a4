"""A profile as text and as JSON."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ascendtile.diagnostics import Span
from ascendtile.diagnostics.wording import count
from ascendtile.hardware import Core

from .advice import advise
from .figures import COLUMNS, PREFIXES, TOTALS, CoreTimes, Figures
from .path import critical_path
from .ranges import range_of
from .words import between, duration, error_note, place, size

JSON_VERSION = 1
_PATH_LINES, _ADVICE, _WIDTH = 8, 5, 100


def report_text(figures: Figures, with_note: bool = True) -> str:
    sections = [headline(figures), _pipes(figures), _path(figures), _advice(figures)]
    if with_note:
        sections.append(textwrap.wrap(error_note([figures]), _WIDTH))
    return "\n\n".join(filter(None, map("\n".join, sections)))


def _working(figures: Figures) -> Mapping[Core, CoreTimes]:
    """The kinds of core that have work. A mixed launch may give one kind nothing to do."""
    used = {it.core for it in figures.instructions if not it.is_sync}
    return {core: times for core, times in figures.cores.items() if core in used} or figures.cores


def headline(figures: Figures) -> list[str]:
    roofline, chip = figures.roofline, figures.chip
    used = " and ".join(count(times.count, f"{core} core") for core, times in _working(figures).items())
    lines = [
        f"{figures.name}: predicted {duration(figures.time_us)} on {chip.name}",
        f"  {count(figures.blocks, 'block')} on {used}",
    ]
    if likely := range_of(figures):
        lines[0] += f", likely {between(*likely)}"
    if roofline.time_us:
        lines.append(
            f"  roofline limit {duration(roofline.time_us)}, set by {roofline.bound}: "
            f"{roofline.time_us / figures.time_us:.0%} of it is reached"
        )
    read, written = (sum(getattr(it, way).bytes for it in figures.tensors) for way in ("read", "written"))
    hits = "" if figures.l2_hit_ratio is None else f", {figures.l2_hit_ratio:.0%} of cached reads hit L2"
    lines.append(f"  GM: {size(read)} read, {size(written)} written{hits}")
    if chip.assumed:
        lines.append(f"  assumed for this chip: {', '.join(chip.assumed)}")
    return lines


def pipe_rows(figures: Figures) -> Iterator[tuple[str, float, float | None]]:
    """The stem of each `msprof` column, its time, and its ratio."""
    for core, times in _working(figures).items():
        yield TOTALS[core], times.active_us, None
        for pipe in (pipe for pipe in COLUMNS if pipe in figures.chip.arch.cores[core].pipes):
            yield f"{PREFIXES[core]}_{COLUMNS[pipe]}", times.busy_us[pipe], times.ratio(pipe)


def _pipes(figures: Figures) -> list[str]:
    lines = [f"{'Predicted, per core':<26}{'us':>12}"]
    for stem, time_us, ratio in pipe_rows(figures):
        share = "" if ratio is None else f"   {stem + '_ratio':<18}{ratio:.3f}  {'#' * round(20 * ratio)}"
        lines.append(f"  {stem + '_time(us)':<24}{time_us:>12,.2f}{share}".rstrip())
    return lines


def _path(figures: Figures) -> list[str]:
    shown = [line for line in critical_path(figures)[:_PATH_LINES] if line.time_us >= figures.time_us / 200]
    width = max((len(place(line.span)) for line in shown), default=0)
    lines = ["Predicted critical path"]
    for line in shown:
        what = _shortened(line.span.text) if line.span else ""
        what = what if what.strip(".") and not line.what.startswith("issuing") else _shortened(line.what)
        share = line.time_us / figures.time_us
        lines.append(f"  {share:>4.0%}  {place(line.span):<{width}}  {line.pipe or '':<4}  {what}")
    return lines


def _shortened(text: str) -> str:
    return textwrap.shorten(text, 60, placeholder="...")


def _advice(figures: Figures) -> list[str]:
    lines = []
    for advice in advise(figures)[:_ADVICE]:
        text = f"{place(advice.span)}: {advice.text}" if advice.span else advice.text
        lines += textwrap.wrap(text, _WIDTH, initial_indent="  - ", subsequent_indent="    ")
    return ["Advice", *lines] if lines else []


def summary_text(groups: Sequence[Sequence[Figures]]) -> str:
    """A table of kernels, given the launches of each."""
    total = sum(it.time_us for group in groups for it in group)
    lines = [f"{'Predicted, all launches':<24}{'count':>7}{'mean us':>14}{'share':>7}"]
    for group in groups:
        time_us = sum(it.time_us for it in group)
        lines.append(
            f"  {group[0].name:<22}{len(group):>7}{time_us / len(group):>14,.2f}{time_us / total:>7.0%}"
        )
    return "\n".join([*lines, f"  {duration(total)} in all, not counting the host's time between launches"])


def span_json(span: Span | None) -> dict[str, Any]:
    return {"file": span.file, "line": span.line} if span else {"file": None, "line": None}


def report_json(figures: Figures) -> dict[str, Any]:
    roofline, likely = figures.roofline, range_of(figures)
    return {
        "version": JSON_VERSION,
        "predicted": True,
        "has_times": True,
        "name": figures.name,
        "chip": figures.chip.name,
        "assumed": list(figures.chip.assumed),
        "blocks": figures.blocks,
        "time_us": figures.time_us,
        "range_us": list(likely) if likely else None,
        "metrics": figures.metrics,
        "l2_hit_ratio": figures.l2_hit_ratio,
        "roofline": {"time_us": roofline.time_us, "bound": roofline.bound, **asdict(roofline)},
        "critical_path": [
            {**span_json(it.span), "pipe": it.pipe and it.pipe.name, "what": it.what, "time_us": it.time_us}
            for it in critical_path(figures)
        ],
        "advice": [
            {**span_json(it.span), "kind": it.kind, "text": it.text, "share": it.share}
            for it in advise(figures)
        ],
        "tensors": [asdict(tensor) for tensor in figures.tensors],
    }
