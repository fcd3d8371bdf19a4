"""What would be lost if new entries took the place of an information file."""

import re
from collections.abc import Sequence
from pathlib import Path

from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.diagnostics.reading import read_text
from ascendtile.diagnostics.wording import printable

from ..findings import Findings
from . import ini_format, json_format
from .entry import Entry
from .reading import is_json, read_sections

# A declaration generates these keys, so losing one is only the result of changing the declaration.
_DECLARED_KEY = re.compile(
    r"(?:in|out)put\d+\.(?:name|dtype|format|shape|paramType)|attr\.list"
    r"|attr_.*\.(?:type|value|paramType|defaultValue)|op\.pattern"
    r"|(?:heavyOp|precision_reduce|dynamic(?:Format|ShapeSupport)|needCheckSupport)\.flag",
    re.IGNORECASE,
)


def refuse_loss(path: Path, entries: Sequence[Entry], remedy: str) -> None:
    """Raise if the file holds more than earlier versions of these entries."""
    if path.is_file() and (lost := _first_lost(path, {entry.op_type: entry for entry in entries})):
        what, span = lost
        raise Error(Kind.ARGUMENT, f"writing {path} would drop {what}", span, remedy=remedy)


def _first_lost(path: Path, entries: dict[str, Entry]) -> tuple[str, Span | None] | None:
    findings = Findings()
    try:
        text = read_text(path).text
        sections = read_sections(path, findings) if text.strip() else []
        findings.raise_errors()
    except Error:
        return "what it holds, which is no information file", None
    for section in sections:
        if section.name not in entries:
            return f"its entry for {printable(section.name)}", section.span
        kept = {key.lower() for key in entries[section.name].keys}
        for line in section.lines:
            if line.key.lower() not in kept and not _DECLARED_KEY.fullmatch(line.key):
                return f"the key {printable(line.key)} of {printable(section.name)}", line.span
    number = (json_format if is_json(path, text) else ini_format).first_comment(text)
    return ("this comment", Span(str(path), number)) if number else None
