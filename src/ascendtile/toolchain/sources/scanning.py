"""Finds things in C++ text without parsing it, and edits the text without moving a line."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ascendtile.diagnostics import Error, Kind, Span

# An unclosed comment or literal runs to its end, as in a compiler. Otherwise each opener would scan the rest
# again.
_NOT_CODE = re.compile(
    r"""//(?:\\\n|[^\n])*
      | /\*.*?(?:\*/|\Z)
      | "(?<=R")([^\s()\\"]{0,16})\(.*?(?:\)\1"|\Z)
      | "(?:\\.|[^"\\\n])*"?
      | '(?:(?<!\w')|(?<=\W[LuU]')|(?<=\Wu8'))(?:\\.|[^'\\\n])*'?
      | \\(?=\n)""",
    re.DOTALL | re.VERBOSE,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_OPENERS = {closer: opener for opener, closer in _CLOSERS.items()}
_BRACKET = re.compile(r"[][(){}]")
_NOT_BLANK = re.compile(r"\S")
_LINE_MARKER = re.compile(r'^#(?:line)? (\d{1,10}) "((?:\\.|[^"\\\n])*)"(.*)$', re.MULTILINE)
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)", re.DOTALL)


class Marker(NamedTuple):
    """A line in which the preprocessor says where the next one came from."""

    start: int
    end: int
    file: str
    line: int
    flags: str


@dataclass(slots=True)
class Source:
    """`code` is `text` with spaces for all that a search must skip, so one offset serves both."""

    text: str
    code: str
    edits: list[tuple[int, int, str]] = field(default_factory=list)
    """Each has a start, an end, and the text to put there, which has no line break."""
    _markers: list[Marker] = field(default_factory=list, init=False)
    _partners: dict[int, int] | None = field(default=None, init=False)

    def span(self, at: int) -> Span:
        self._markers = self._markers or [Marker(-1, -1, "<source>", 1, ""), *line_markers(self.text)]
        marker = self._markers[bisect_right(self._markers, at, key=lambda marker: marker.end) - 1]
        return Span(marker.file, marker.line + self.text.count("\n", marker.end + 1, at))

    def lines(self, start: int, end: int) -> Iterator[tuple[Span, str]]:
        """Each line of this stretch that has code, with that code."""
        span, further = self.span(start), 0
        for text in self.text[start:end].split("\n"):
            if (code := self.code[start : start + len(text)]).strip():
                yield Span(span.file, span.line + further), code
            start += len(text) + 1
            span, further = (self.span(start), 0) if text[:1] == "#" else (span, further + 1)

    def error(self, at: int, cause: str, remedy: str = "", kind: Kind = Kind.SYNTAX) -> Error:
        return Error(kind, cause, self.span(at), remedy=remedy)

    def partner(self, at: int) -> int | None:
        """The offset of the bracket that closes or opens the one at `at`."""
        if self._partners is None:
            self._partners = _pair_brackets(self.code)
        return self._partners.get(at)

    def close(self, at: int) -> int:
        """The offset just past the bracket that closes the one at `at`."""
        if (closer := self.partner(at)) is None:
            raise self.error(at, f"this `{self.code[at]}` is never closed")
        return closer + 1

    def outside_brackets(self, pattern: str, start: int, end: int | None = None) -> Iterator[re.Match[str]]:
        """Yield each match from `start` on, except those inside brackets that open after `start`."""
        search = re.compile(f"(?:{pattern})|(?P<bracket>[([{{])").search
        while found := search(self.code, start, len(self.code) if end is None else end):
            if found["bracket"]:
                start = self.close(found.start())
            else:
                yield found
                start = found.end()

    def split(self, start: int, end: int, angles: bool = False) -> list[tuple[int, int]]:
        """The items of a comma-separated list. With `angles`, `<` and `>` are brackets too."""
        items, depth = [], 0
        for found in self.outside_brackets("[,<>]" if angles else ",", start, end):
            depth += {"<": 1, ">": -1, ",": 0}[found[0]]
            if found[0] == "," and depth <= 0:
                items.append((start, found.start()))
                start = found.end()
        return [*items, (start, end)] if items or not self.is_blank(start, end) else []

    def is_blank(self, start: int, end: int) -> bool:
        return not _NOT_BLANK.search(self.code, start, end)

    def words(self, start: int, end: int) -> str:
        """This stretch of code, on one line."""
        return " ".join(self.code[start:end].split())

    def replace(self, start: int, end: int, text: str = "") -> None:
        self.edits.append((start, end, text))

    def insert(self, at: int, text: str) -> None:
        self.replace(at, at, text)

    def edited(self) -> str:
        pieces: list[str] = []
        done = 0
        for start, end, text in sorted(self.edits, key=lambda edit: edit[:2]):
            if start < done:
                raise self.error(start, "a launch or a kernel's attribute cannot stand inside an attribute")
            pieces += self.text[done:start], text, _line_breaks(self.text[start:end])
            done = end
        return "".join([*pieces, self.text[done:]])


def _pair_brackets(code: str) -> dict[int, int]:
    """Each kind of bracket is paired separately, since an `#if` may leave another kind unbalanced."""
    partners: dict[int, int] = {}
    pending: dict[str, list[int]] = {opener: [] for opener in _CLOSERS}
    for bracket in _BRACKET.finditer(code):
        if bracket[0] in pending:
            pending[bracket[0]].append(bracket.start())
        elif openers := pending[_OPENERS[bracket[0]]]:
            start = openers.pop()
            partners[start], partners[bracket.start()] = bracket.start(), start
    return partners


def _line_breaks(text: str) -> str:
    """The line breaks and line markers in `text`, on which the numbers of later lines depend."""
    return "".join(re.findall(r"\\\n|\n(?:# \d.*)?", text))


def blank(text: str) -> str:
    return " " * len(text)


def mask(text: str) -> str:
    """`text` with spaces for its comments, literals and line splices. A literal keeps its first quote."""
    return _NOT_CODE.sub(lambda found: found[0][0].strip("/\\").ljust(len(found[0])), text)


def line_markers(text: str) -> Iterable[Marker]:
    for found in _LINE_MARKER.finditer(text):
        yield Marker(*found.span(), unescape(found[2]), int(found[1]), found[3])


def unescape(name: str) -> str:
    if "\\" not in name:
        return name
    raw = _ESCAPE.sub(_escaped_byte, name.encode(errors="surrogateescape"))
    return raw.decode(errors="surrogateescape")


def _escaped_byte(escape: re.Match[bytes]) -> bytes:
    """Decode an escape that preprocessors write. Any other backslash, as in a Windows path, stays."""
    if len(escape[1]) == 3:
        return bytes([int(escape[1], 8)])
    return {b"n": b"\n", b"t": b"\t", b'"': b'"', b"\\": b"\\"}.get(escape[1], escape[0])


def literal(text: str) -> str:
    """A C++ string literal that holds exactly `text`."""
    data = text.encode(errors="surrogateescape")
    plain = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}" for byte in data)
    return f'"{"".join(plain)}"'
