"""The `.ini` format."""

import re
from collections.abc import Iterable

from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.diagnostics.wording import printable

from ..findings import Findings
from .entry import Entry
from .sections import Line, Section, as_ascii

_COMMENT_MARKS = ("#", ";", "//")
_LONGEST_LIST = 1000
_HEADER = re.compile(r"\[([^\[\]]*)\]\s*((?:#|;|//).*)?\Z")
_ASSIGNMENT = re.compile("[=\uff1d]")
_WITH_COLON = re.compile(r"(\w+\.\w+)\s*:(.*)\Z")
# A semicolon before a number separates two lists, and starts no comment.
_TRAILING_COMMENT = re.compile(r"\s(?:[#\uff03]|//|[;\uff1b](?!\s*[-\[\d]))")
# A value ends with its line and is trimmed, and a backslash there would join the next line to it.
_NOT_FOR_INI = re.compile(r"[\r\n\0\ud800-\udfff]|\A\s|[\s\\\x1a]\Z")


def parse_ini(text: str, file: str, findings: Findings) -> list[Section]:
    sections: list[Section] = []
    for number, raw in enumerate(text.split("\n"), 1):
        line, span = as_ascii(raw).strip(), Span(file, number)
        if line.startswith(_COMMENT_MARKS):
            if "=" in raw:
                cause = "CANN has no comments, and would take this line for a key"
                findings.warning(Kind.SYNTAX, cause, span, "delete the line")
        elif line.startswith("[") and not _is_continued(sections):
            sections.append(_header(raw, line, span, findings))
        elif line:
            _add_line(sections, raw, line, span, findings)
    return sections


def _header(raw: str, line: str, span: Span, findings: Findings) -> Section:
    match = _HEADER.match(line)
    if not match:
        findings.error(Kind.SYNTAX, "a section must be written `[OpType]`", span)
    name = (match[1] if match else line.strip("[]")).strip()
    if match and raw.rstrip() != f"[{name}]":
        cause = "CANN reads a section only as `[OpType]`, with nothing else on the line"
        findings.warning(Kind.SYNTAX, cause, span)
    return Section(name, span)


def _is_continued(sections: list[Section]) -> bool:
    return bool(sections and sections[-1].lines and sections[-1].lines[-1].value.endswith("\\"))


def _add_line(sections: list[Section], raw: str, line: str, span: Span, findings: Findings) -> None:
    lines = sections[-1].lines if sections else []
    if "=" in line:
        key, value = [*_ASSIGNMENT.split(raw.rstrip(), 1), ""][:2]
        if f"{as_ascii(key).strip()}={value.lstrip()}" != raw.rstrip():
            cause = "CANN reads a key only as `group.key=value`, in plain characters and without blanks"
            findings.warning(Kind.SYNTAX, cause, span)
    elif match := _WITH_COLON.match(line):
        key, value = match.groups()
        findings.warning(Kind.SYNTAX, "CANN would skip this line, which has `:` in place of `=`", span)
    elif lines and (as_ascii(lines[-1].value[-8:]).endswith((",", "\\")) or line.startswith(",")):
        if span.line - lines[-1].span.line >= _LONGEST_LIST:
            raise Error(Kind.SYNTAX, f"this list runs over more than {_LONGEST_LIST:,} lines", lines[-1].span)
        findings.warning(Kind.SYNTAX, "CANN would skip this line, as a list cannot be continued", span)
        joined = lines[-1].value.removesuffix("\\").rstrip() + _without_comment(line, span, findings)
        lines[-1] = lines[-1]._replace(value=joined)
        return
    else:
        report = findings.error if sections and re.match(r"\w+\.\w", line) else findings.warning
        report(Kind.SYNTAX, "this line is neither a section nor `group.key=value`", span)
        return
    if not sections:
        findings.error(Kind.SYNTAX, "this key comes before any `[OpType]` section", span)
    lines.append(Line(as_ascii(key).strip(), _without_comment(value, span, findings), span))


def _without_comment(value: str, span: Span, findings: Findings) -> str:
    kept = _TRAILING_COMMENT.split(value, 1)[0]
    if kept != value:
        findings.warning(Kind.SYNTAX, "CANN has no comments, and would take this one for the value", span)
    return kept.strip()


def first_comment(text: str) -> int | None:
    """The number of the first line with text that is no part of an entry."""
    for number, raw in enumerate(text.split("\n"), 1):
        line = as_ascii(raw).strip()
        header = _HEADER.match(line)
        is_prose = line and not header and "=" not in line
        has_comment = line.startswith(_COMMENT_MARKS) or _TRAILING_COMMENT.search(line)
        if is_prose or has_comment or (header and header[2]):
            return number
    return None


def to_ini(entries: Iterable[Entry]) -> str:
    lines = []
    for entry in entries:
        if not entry.op_type.isprintable() or re.search(r"[\[\]]", entry.op_type):
            cause = f"an .ini file cannot hold the operator type `{printable(entry.op_type)}`"
            raise Error(Kind.UNSUPPORTED, cause, entry.span, remedy="keep this entry as JSON")
        lines.append(f"[{entry.op_type}]")
        for key, value in entry.keys.items():
            if _NOT_FOR_INI.search(value) or _TRAILING_COMMENT.search(value):
                cause = f"an .ini file cannot hold the value of {key}, `{printable(value)}`"
                raise Error(Kind.UNSUPPORTED, cause, entry.span_of(key), remedy="keep this entry as JSON")
            lines.append(f"{key}={value}")
    return "".join(f"{line}\n" for line in lines)
