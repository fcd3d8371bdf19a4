"""`ascendtile check`."""

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import click

from ascendtile import settings
from ascendtile.device import finding_log
from ascendtile.diagnostics import Error
from ascendtile.diagnostics.wording import count
from ascendtile.emulator.findings import Finding, merge
from ascendtile.hardware import Chip, find_chip

from .check_chips import check_on, details, has_failed
from .options import SCRIPT_SETTINGS, emulator_options, json_option, script_arguments
from .scripts import run_script_or_program, stdout_to_stderr


@click.command(context_settings=SCRIPT_SETTINGS)
@click.option(
    "--chip",
    "chip_lists",
    metavar="NAME[,NAME...]",
    multiple=True,
    help="The chip to check for. With several, report what breaks on which.",
)
@json_option("the findings")
@emulator_options
@script_arguments
def check(chip_lists: tuple[str, ...], as_json: bool, script: Path, args: tuple[str, ...]) -> None:
    """Run SCRIPT on the emulator, and report the races and other hazards of all its kernels.

    SCRIPT is a Python script, a program built by `ascendtile cc`, or a program's one `.asc` file, which is
    built for the chip. The exit status is 1 if there are errors, or if the script fails.
    """
    chips = list(dict.fromkeys(find_chip(name) for names in chip_lists for name in names.split(",")))
    if len(chips) > 1:
        sys.exit(_check_each(chips, as_json, script, args))
    if chips:
        os.environ["ASCENDTILE_CHIP"] = chips[0].name
    with stdout_to_stderr() if as_json else nullcontext():
        status, log = _run_logged(script, args)
    findings = merge(log.findings)
    if as_json:
        listed = [finding_log.to_json(finding) for finding in findings]
        result = {"version": finding_log.VERSION, "launches": log.launches, "status": status}
        click.echo(json.dumps({**result, "findings": listed}, indent=2))
    else:
        sys.stdout.flush()
        for finding in findings:
            click.echo(f"{finding}\n", err=True)
        errors = [finding.is_error for finding in findings]
        click.echo(f"ascendtile check: {_summary(errors, log.launches, status)}", err=True)
    sys.exit(1 if status or any(finding.is_error for finding in findings) else 0)


def _check_each(chips: Sequence[Chip], as_json: bool, script: Path, args: Sequence[str]) -> int:
    results = []
    for chip in chips:
        results.append(result := check_on(chip, script, args))
        if not as_json:
            errors = [finding["severity"] == "error" for finding in result["findings"]]
            summary = f"{chip.name}: {_summary(errors, result['launches'], result['status'])}"
            click.echo("\n  ".join([summary, *details(result)]), err=True)
    failed = [result["chip"] for result in results if has_failed(result)]
    if as_json:
        click.echo(json.dumps({"version": finding_log.VERSION, "chips": results}, indent=2))
    else:
        verdict = (
            f"fails on {', '.join(failed)}; check one chip for its full report" if failed else "passes on all"
        )
        click.echo(f"ascendtile check: {verdict}", err=True)
    return 1 if failed else 0


def _built(source: Path, folder: Path) -> Path:
    # It takes long to import, and most checks build nothing.
    from ascendtile.cc.building import build
    from ascendtile.cc.options import CcOptions

    build(CcOptions([source], output=folder / source.stem, chip=settings.chip()))
    return folder / source.stem


def _run_logged(script: Path, args: Sequence[str]) -> tuple[int, finding_log.Log]:
    with tempfile.TemporaryDirectory(prefix="ascendtile-") as folder:
        path = Path(folder, "findings.jsonl")
        path.touch()
        os.environ.update(ASCENDTILE_DEVICE="emulator", ASCENDTILE_CHECK="warn")
        os.environ.pop("ASCENDTILE_PROFILE", None)  # A fast profile would skip the checks.
        os.environ[finding_log.VARIABLE] = str(path)
        try:
            runnable = _built(script, Path(folder)) if script.suffix == ".asc" else script
            status, faults = run_script_or_program(runnable, args), []
        except Error as error:
            status, faults = 1, [Finding(error.diagnostic)]
        log = finding_log.read(path)
    log.findings += faults
    return status, log


def _summary(are_errors: Sequence[bool], launches: int, status: int) -> str:
    """`are_errors` has an item for each finding."""
    errors = sum(are_errors)
    counts = {"error": errors, "warning": len(are_errors) - errors}
    found = " and ".join(count(number, noun) for noun, number in counts.items() if number) or "no findings"
    text = f"{found} in {count(launches, 'launch', 'launches')}" if launches else f"{found}; no kernel ran"
    failure = f"; the script failed with status {status}" if status and not errors else ""
    return f"{text}{failure}"
