"""CANN's JSON format, `{op: {group: {key: text}}}`."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.diagnostics.wording import printable

from ..findings import Findings
from .entry import Entry
from .sections import Line, Section, as_ascii

_STRING = r'"(?:[^"\\\n]|\\.)*"?'
_COMMENT = re.compile(rf"{_STRING}|((?://|#)[^\n]*|/\*.*?(?:\*/|\Z))", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[\]}}])")
_NOT_ASCII = re.compile(rf"{_STRING}|([^\0-\x7f])")
_NAME = re.compile(rf"{_STRING}(\s*:)?")


class Members(list[tuple[str, Any]]):
    """A JSON object, with repeated names kept."""


def load_json(text: str, file: str, findings: Findings, **options: Any) -> Any:
    """Like `json.loads`, but comments, trailing commas and full-width punctuation only draw a warning."""
    for pattern, what in (
        (_COMMENT, "a comment"),
        (_NOT_ASCII, "this character"),
        (_TRAILING_COMMA, "a comma before a closing bracket"),
    ):
        text = _mend(text, pattern, what, file, findings)
    try:
        return json.loads(text, **options)
    except json.JSONDecodeError as error:
        cause = f"this is not JSON: {error.msg.lower()} at column {error.colno}"
        raise Error(Kind.SYNTAX, cause, Span(file, error.lineno)) from None
    except (RecursionError, ValueError):
        raise Error(Kind.SYNTAX, f"{file} is nested too deeply, or holds too long a number") from None


def _mend(text: str, pattern: re.Pattern[str], what: str, file: str, findings: Findings) -> str:
    def mended(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        return as_ascii(match[1]) if pattern is _NOT_ASCII else re.sub(".", " ", match[1])

    first = next((match for match in pattern.finditer(text) if match[1]), None)
    if first is None:
        return text
    span = Span(file, text.count("\n", 0, first.start()) + 1)
    findings.warning(Kind.SYNTAX, f"JSON does not allow {what}, so CANN cannot read the file", span)
    return pattern.sub(mended, text)


def first_comment(text: str) -> int | None:
    """The number of the first line with a comment."""
    found = next((match for match in _COMMENT.finditer(text) if match[1]), None)
    return text.count("\n", 0, found.start()) + 1 if found else None


def name_spans(text: str, file: str) -> Iterator[Span]:
    """The line of each member's name, in the order of the text."""
    text = _mend(_mend(text, _COMMENT, "", file, Findings()), _NOT_ASCII, "", file, Findings())
    line, position = 1, 0
    for match in _NAME.finditer(text):
        if match[1]:
            line += text.count("\n", position, match.start())
            position = match.start()
            yield Span(file, line)


def parse_json(text: str, file: str, findings: Findings) -> list[Section]:
    document = load_json(text, file, findings, object_pairs_hook=Members, parse_float=_Number)
    spans = name_spans(text, file)
    sections = []
    for op_type, groups in _members(document, "the file", Span(file, 1)):
        section = Section(op_type.strip(), next(spans))
        sections.append(section)
        for group, keys in _members(groups, op_type, section.span):
            for key, value in _members(keys, group, next(spans)):
                span = next(spans)
                name = f"{as_ascii(group).strip()}.{as_ascii(key).strip()}"
                section.lines.append(Line(name, _text(value, span, findings), span))
    return sections


class _Number(str):
    """A number as it was written."""


def _members(value: Any, owner: str, span: Span) -> Members:
    if not isinstance(value, Members):
        remedy = 'an information file is {"OpType": {"group": {"key": "value"}}}'
        raise Error(Kind.SYNTAX, f"{printable(owner)} must hold a JSON object", span, remedy=remedy)
    return value


def _text(value: Any, span: Span, findings: Findings) -> str:
    items = value if type(value) is list else [value]
    if not all(isinstance(item, str | int) for item in items):
        raise Error(Kind.SYNTAX, "this value must be a string", span)
    if type(value) is not str:
        findings.warning(Kind.SYNTAX, "CANN reads only strings as values", span, "put it in quotes")
    return ",".join(str(item).lower() if isinstance(item, bool) else str(item).strip() for item in items)


def to_json(entries: Iterable[Entry]) -> str:
    """The entries as JSON, byte for byte as CANN's converter writes them."""
    document: dict[str, dict[str, dict[str, str]]] = {}
    for entry in entries:
        groups = document[entry.op_type] = {}
        for name, value in entry.keys.items():
            group, _, key = name.partition(".")
            groups.setdefault(group, {})[key] = value
    return json.dumps(document, sort_keys=True, indent=4, separators=(",", ":"))
