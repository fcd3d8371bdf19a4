"""Turns the runtime's JSON reports into diagnostics about the user's source."""

from typing import Any

from ascendtile.diagnostics import Diagnostic, Kind, Note, Span
from ascendtile.hardware import Memory


class SourceMap:
    """Names the lines and tensors of a report. This one suits code that the user wrote in C++."""

    def span(self, file: str, line: int) -> Span | None:
        return Span(file, line) if file else None

    def tensor(self, memory: Memory, address: int, line: int) -> str:
        return "its GM tensor" if memory is Memory.GM else f"the {memory} tensor at address {address}"


def read_report(report: dict[str, Any], source_map: SourceMap) -> Diagnostic:
    cause = _read_remark(report["cause"], source_map)
    notes = tuple(_read_remark(note, source_map) for note in report["notes"])
    return Diagnostic(Kind(report["kind"]), cause.text, cause.span, notes, report["remedy"])


def _read_remark(remark: dict[str, Any], source_map: SourceMap) -> Note:
    text = remark["text"]
    if "memory" in remark:
        name = source_map.tensor(Memory[remark["memory"]], remark["origin"], remark["line"])
        text = text.replace("{tensor}", name)
    return Note(source_map.span(remark["file"], remark["line"]), text)
