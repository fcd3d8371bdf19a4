"""`ascendtile profile`."""

import json
import os
import sys
import tempfile
import textwrap
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import click

from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.writing import check_outputs
from ascendtile.hardware import find_chip
from ascendtile.profile import Counts, Profile, store
from ascendtile.profile.counts import counts_text, write_counts_page
from ascendtile.profile.figures import source_files
from ascendtile.profile.page import write_page
from ascendtile.profile.report import JSON_VERSION, report_text, summary_text
from ascendtile.profile.trace import write_trace
from ascendtile.profile.words import FAST_NOTE, error_note, no_times_note

from .options import SCRIPT_SETTINGS, chip_option, defaults_option, json_option, pad_option
from .script_inputs import kept_if_read
from .scripts import run_script_or_program, stdout_to_stderr

_OUTPUT = click.Path(dir_okay=False, path_type=Path)


@click.command(context_settings=SCRIPT_SETTINGS)
@chip_option
@click.option("--trace", type=_OUTPUT, help="Write a trace that Perfetto opens; gzipped if it ends in .gz.")
@click.option("--html", type=_OUTPUT, help="Write a page with the timeline, memory map and source.")
@json_option("the figures")
@click.option("--fast", is_flag=True, help="Skip the arithmetic. The script's results are then not real.")
@click.option("--warm", is_flag=True, help="Time each launch as if it had just run, not with empty caches.")
@click.option(
    "--record",
    type=click.Path(file_okay=False, path_type=Path),
    help="Save each launch's profile and recording in this folder, for `ascendtile fit`.",
)
@pad_option
@defaults_option
@click.argument("script", type=click.Path(exists=True, path_type=Path))
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
def profile(
    chip: str | None,
    trace: Path | None,
    html: Path | None,
    as_json: bool,
    fast: bool,
    warm: bool,
    record: Path | None,
    script: Path,
    args: tuple[str, ...],
) -> None:
    """Run SCRIPT on the emulator, and predict the time of its kernels on the chip.

    SCRIPT is a Python script, a program built by `ascendtile cc`, or a folder that ASCENDTILE_PROFILE_DIR
    has filled. Options go before it.
    """
    # The script may change the working directory.
    trace, html = (path and path.absolute() for path in (trace, html))
    outputs = [path for path in (trace, html) if path]
    for path in outputs:
        if not path.parent.is_dir():
            raise Error(Kind.ARGUMENT, f"cannot write {path}: there is no such folder")
    check_outputs(outputs, [script, *script.glob("launch-*"), *(arg.rpartition("=")[2] for arg in args)])
    if script.is_dir():
        if chip or fast or warm or record or args:
            raise click.UsageError("saved profiles take no --chip, --fast, --warm, --record or arguments")
        return _show(script, as_json, trace, html)
    if script.suffix.lower() == ".json":
        raise click.UsageError(f"give a script, a program or a folder of saved profiles, not {script}")
    if record and store.saved(record):
        raise Error(Kind.ARGUMENT, f"{record} has profiles already", remedy="record into a new folder")
    with (
        nullcontext(str(record.absolute()))
        if record
        else tempfile.TemporaryDirectory(prefix="ascendtile-") as folder
    ):
        os.environ.update(
            ASCENDTILE_DEVICE="emulator",
            ASCENDTILE_PROFILE="fast" if fast else "1",
            ASCENDTILE_PROFILE_DIR=folder,
            ASCENDTILE_PROFILE_TRACE="1" if trace or html else "0",
            ASCENDTILE_PROFILE_RECORD="1" if record else "0",
            **({"ASCENDTILE_PROFILE_WARM": "1"} if warm else {}),
            **({"ASCENDTILE_CHIP": find_chip(chip).name} if chip else {}),
        )
        with stdout_to_stderr() if as_json else nullcontext(), kept_if_read(outputs):
            status = _run(script, args)
        if not status or store.saved(Path(folder)):
            _show(Path(folder), as_json, trace, html, fast)
    sys.exit(1 if status else 0)


def _run(script: Path, args: Sequence[str]) -> int:
    """Print an error and go on, since the launches before a failure are still worth showing."""
    try:
        return run_script_or_program(script, args)
    except Error as error:
        click.echo(str(error), err=True)
        return 1


def _show(folder: Path, as_json: bool, trace: Path | None, html: Path | None, fast: bool = False) -> None:
    launches = {path: store.load(path, with_trace=False) for path in store.saved(folder)}
    if not launches:
        raise Error(Kind.ARGUMENT, "no kernel was launched, so there is nothing to profile")
    check_outputs(filter(None, (trace, html)), source_files(launches.values()))
    groups = _alike(launches)
    slowest = [max(group, key=lambda path: launches[path].time_us or 0) for group in groups]
    if as_json:
        listed = [launch.to_json() for launch in launches.values()]
        marks = {"results_are_real": False} if fast else {}
        click.echo(json.dumps({"version": JSON_VERSION, **marks, "launches": listed}, indent=2))
    else:
        click.echo(_text([[launches[path] for path in group] for group in groups], fast))
    if trace:
        write_trace(map(store.load, launches), trace)
    if html:
        shown = list(map(store.load, slowest))
        if timed := [it for it in shown if isinstance(it, Profile)]:
            write_page(timed, html)
        else:
            write_counts_page((it for it in shown if isinstance(it, Counts)), html)


def _text(groups: Sequence[Sequence[Profile | Counts]], fast: bool) -> str:
    """The report of each group's slowest launch. A total is given only if every launch has a time."""
    shown = [max(group, key=lambda it: it.time_us or 0) for group in groups]
    sections = [
        counts_text(it) if isinstance(it, Counts) else report_text(it, with_note=False) for it in shown
    ]
    timed = [[it for it in group if isinstance(it, Profile)] for group in groups]
    if all(timed) and sum(map(len, timed)) > 1:
        sections.append(summary_text(timed))
    notes = [error_note(it for group in timed for it in group)] if any(timed) else []
    notes += [] if all(timed) else [no_times_note(it.chip for it in shown if not it.has_times)]
    notes += [FAST_NOTE] if fast else []
    return "\n\n".join([*sections, *(textwrap.fill(note, 100) for note in notes)])


def _alike(launches: dict[Path, Profile | Counts]) -> list[list[Path]]:
    """Launches of the same code on the same grid and sizes are reported once."""
    groups: dict[object, list[Path]] = {}
    for path, it in launches.items():
        code = frozenset(instructions.span for instructions in it.instructions)
        sizes = tuple(tensor.bytes for tensor in it.tensors if tensor.is_touched)
        groups.setdefault((it.name, it.chip.name, it.blocks, code, sizes), []).append(path)
    return list(groups.values())
