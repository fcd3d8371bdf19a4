"""`ascendtile check`."""

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import click

from ascendtile.device import finding_log
from ascendtile.diagnostics import Error
from ascendtile.diagnostics.wording import count
from ascendtile.emulator.findings import Finding, merge

from .options import SCRIPT_SETTINGS, emulator_options, json_option, script_arguments
from .scripts import run_script_or_program, stdout_to_stderr


@click.command(context_settings=SCRIPT_SETTINGS)
@json_option("the findings")
@emulator_options
@script_arguments
def check(as_json: bool, script: Path, args: tuple[str, ...]) -> None:
    """Run SCRIPT on the emulator, and report the races and other hazards of all its kernels.

    SCRIPT is a Python script, or a program built by `ascendtile cc`. The exit status is 1 if there are
    errors, or if the script fails.
    """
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
        click.echo(_summary(findings, log.launches, status), err=True)
    sys.exit(1 if status or any(finding.is_error for finding in findings) else 0)


def _run_logged(script: Path, args: Sequence[str]) -> tuple[int, finding_log.Log]:
    with tempfile.TemporaryDirectory(prefix="ascendtile-") as folder:
        path = Path(folder, "findings.jsonl")
        path.touch()
        os.environ.update(ASCENDTILE_DEVICE="emulator", ASCENDTILE_CHECK="warn")
        os.environ.pop("ASCENDTILE_PROFILE", None)  # A fast profile would skip the checks.
        os.environ[finding_log.VARIABLE] = str(path)
        try:
            status, faults = run_script_or_program(script, args), []
        except Error as error:
            status, faults = 1, [Finding(error.diagnostic)]
        log = finding_log.read(path)
    log.findings += faults
    return status, log


def _summary(findings: Sequence[Finding], launches: int, status: int) -> str:
    errors = sum(finding.is_error for finding in findings)
    counts = {"error": errors, "warning": len(findings) - errors}
    found = " and ".join(count(number, noun) for noun, number in counts.items() if number) or "no findings"
    text = f"{found} in {count(launches, 'launch', 'launches')}" if launches else f"{found}; no kernel ran"
    failure = f"; the script failed with status {status}" if status and not errors else ""
    return f"ascendtile check: {text}{failure}"
