"""`ascendtile check` for several chips: one run for each, and a report of what breaks on which."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Chip

Result = dict[str, Any]
"""What `ascendtile check --json` prints, with the chip's name and all else that the run printed."""

_LINES_SHOWN = 5


def check_on(chip: Chip, script: Path, args: Sequence[str]) -> Result:
    """Each chip has a process of its own, since a script's modules keep the kernels that they have built."""
    command: list[str | Path] = [
        sys.executable,
        "-m",
        "ascendtile",
        "check",
        "--json",
        "--chip",
        chip.name,
        "--",
        script,
        *args,
    ]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    try:
        result = json.loads(done.stdout)
    except ValueError:
        if done.returncode == 0:
            raise Error(Kind.CONFIG, f"{script} ended its process, so nothing was checked") from None
        result = {"launches": 0, "status": done.returncode, "findings": []}
    result.pop("version", None)
    return {"chip": chip.name, **result, "output": done.stderr}


def has_failed(result: Result) -> bool:
    return bool(result["status"]) or any(it["severity"] == "error" for it in result["findings"])


def details(result: Result) -> Iterator[str]:
    """A line for each finding, errors first, or else the last words of a script that failed."""
    findings = sorted(result["findings"], key=lambda it: it["severity"] != "error")
    for it in findings[:_LINES_SHOWN]:
        place = f"{os.path.relpath(it['file'])}:{it['line']}: " if it["file"] else ""
        yield f"{place}{it['severity']}[{it['kind']}]: {it['cause']}"
    if len(findings) > _LINES_SHOWN:
        yield f"and {len(findings) - _LINES_SHOWN} more"
    if result["status"] and not any(it["severity"] == "error" for it in findings):
        yield from result["output"].strip().splitlines()[-1:]
