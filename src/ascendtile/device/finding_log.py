"""Findings as JSON, and the file in which `ascendtile check` gathers them from every process of a run.

`ASCENDTILE_FINDING_LOG` names the file. Each launch appends one line: Python's holds `findings` in their
public form, and a whole program's holds the runtime's own `reports`. A program that dies adds its `fault`.
"""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

from ascendtile.diagnostics import Diagnostic, Error, Kind, Note, Span
from ascendtile.emulator.findings import Access, ByteRange, Finding, SyncCall
from ascendtile.emulator.reports import Json, SourceMap, read_findings, read_report
from ascendtile.emulator.variables import FINDING_LOG
from ascendtile.hardware import Core, Memory, Pipe

VARIABLE = FINDING_LOG.name
VERSION = 1
"""The version of the log and of the public JSON form. `emulator/src/cann/host/findings.cpp` writes it too."""


def append(findings: Iterable[Finding], launches: int = 1) -> bool:
    """Add a line to the log. Pass `launches=0` outside a launch. Returns False if no log is kept."""
    if not (path := os.environ.get(VARIABLE)):
        return False
    line = json.dumps(
        {"version": VERSION, "launches": launches, "findings": [to_json(finding) for finding in findings]}
    )
    try:
        file = os.open(path, os.O_WRONLY | os.O_APPEND)
    except OSError:  # This process has outlived the command.
        return False
    try:
        os.write(file, f"{line}\n".encode())
    finally:
        os.close(file)
    return True


@dataclass(slots=True)
class Log:
    launches: int = 0
    findings: list[Finding] = field(default_factory=list)


def read(path: Path) -> Log:
    log = Log()
    with path.open(encoding="utf-8", errors="replace") as lines:
        # A last line with no line break comes from a writer that was killed, or is still writing.
        for number, line in enumerate(takewhile(lambda line: line.endswith("\n"), lines), 1):
            try:
                _add(log, json.loads(line))
            except (ValueError, LookupError, TypeError, AttributeError):
                cause = f"line {number} of the log of findings is damaged, so some may be lost"
                raise Error(Kind.CONFIG, cause, remedy=f"make room in {path.parent}, and run again") from None
    return log


def _add(log: Log, entry: Json) -> None:
    if entry["version"] != VERSION:
        cause = f"a program of this run logs its findings in format {entry['version']!r}, not {VERSION}"
        raise Error(Kind.CONFIG, cause, remedy="build it again with this release of ascendtile")
    if "fault" in entry:
        log.findings.append(Finding(read_report(entry["fault"], SourceMap())))
        return
    log.launches += entry.get("launches", 1)
    log.findings += map(_from_json, entry.get("findings", ()))
    log.findings += read_findings(entry.get("reports", ()), SourceMap())


def to_json(finding: Finding) -> Json:
    """The form that `docs/checking/checker.md` describes."""
    diagnostic = finding.diagnostic
    return {
        "kind": finding.kind.value,
        "severity": "error" if finding.is_error else "warning",
        "undefined": finding.is_error and finding.is_undefined,
        "topic": finding.topic,
        **_place(finding.span),
        "cause": diagnostic.cause,
        "notes": [{**_place(note.span), "text": note.text} for note in diagnostic.notes],
        "remedy": diagnostic.remedy,
        "count": finding.count,
        "accesses": [{**_place(access.span), **_fields(access)} for access in finding.accesses],
        "bytes": _fields(finding.bytes) if finding.bytes else None,
        "fix": [_fields(call) for call in finding.fix],
    }


def _place(span: Span | None) -> Json:
    return {"file": span.file, "line": span.line} if span else {"file": None, "line": None}


def _fields(record: Access | ByteRange | SyncCall) -> Json:
    def plain(value: Any) -> Any:
        return str(value) if isinstance(value, Core | Memory | Pipe) else value

    return {name: plain(value) for name, value in asdict(record).items() if name != "span"}


def _from_json(data: Json) -> Finding:
    notes = tuple(Note(_span(note), note["text"]) for note in data["notes"])
    stretch = data["bytes"]
    return Finding(
        Diagnostic(Kind(data["kind"]), data["cause"], _span(data), notes, data["remedy"]),
        data["severity"] == "error",
        data["topic"],
        data["count"],
        tuple(map(_access, data["accesses"])),
        ByteRange(**{**stretch, "memory": Memory[stretch["memory"]]}) if stretch else None,
        tuple(map(_call, data["fix"])),
        data.get("undefined", True),
    )


def _span(data: Json) -> Span | None:
    return Span(data["file"], data["line"]) if data["file"] else None


def _access(data: Json) -> Access:
    pipe, core = Pipe[data["pipe"]], Core[data["core"].upper()]
    return Access(
        _span(data), data["instruction"], data["mode"], pipe, core, data["block"], data["sub_block"]
    )


def _call(data: Json) -> SyncCall:
    source, target = (Pipe[data[end]] if data[end] else None for end in ("source", "target"))
    return SyncCall(data["kind"], source, target, data["mode"], data["id"], data["text"])
