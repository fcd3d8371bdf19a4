"""From a CMake file to its statements."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.diagnostics.reading import is_utf16, read_code

_TOKEN = re.compile(
    r"""\s+ | \#\[(?P<fence>=*)\[.*?\](?P=fence)\] | \#[^\n]*
    | \[(?P<level>=*)\[(?P<bracket>.*?)\](?P=level)\]
    | "(?P<quoted>(?:\\.|[^"\\])*)"
    | (?P<bare>[()] | (?:\\.|[^\s()\#"\\]) (?:\\.|[^\s()\#"\\]|"[^"\n]*")*)""",
    re.VERBOSE | re.DOTALL,
)
_BLOCKS = ("if", "foreach", "while", "function", "macro")
_DEEPEST = 50


class Argument(NamedTuple):
    text: str
    form: str
    """`bare`, `quoted` or `bracket`."""


@dataclass(slots=True)
class Statement:
    name: str
    arguments: list[Argument]
    span: Span
    body: list["Statement"] = field(default_factory=list)
    """The statements inside a block. The body of an `if` holds its `elseif` and `else` too."""


def parse(file: Path) -> list[Statement]:
    opened = [Statement("", [], Span(str(file), 1))]
    for statement in _statements(file):
        if statement.name == f"end{opened[-1].name}" and len(opened) > 1:
            opened.pop()
            continue
        opened[-1].body.append(statement)
        if statement.name in _BLOCKS:
            opened.append(statement)
        if len(opened) > _DEEPEST:
            raise Error(Kind.UNSUPPORTED, "these blocks are nested too deeply", statement.span)
    if len(opened) > 1:
        raise Error(Kind.SYNTAX, f"this `{opened[-1].name}` has no `end{opened[-1].name}`", opened[-1].span)
    return opened[0].body


def _statements(file: Path) -> Iterator[Statement]:
    tokens = _tokens(file)
    for name, span in tokens:
        if not name.text.isidentifier() or next(tokens, [None])[0] != ("(", "bare"):
            raise Error(Kind.SYNTAX, "this is not a CMake command", span)
        arguments, depth = [], 1
        for argument, _ in tokens:
            depth += (argument == ("(", "bare")) - (argument == (")", "bare"))
            if not depth:
                break
            arguments.append(argument)
        else:
            raise Error(Kind.SYNTAX, "this command has no closing parenthesis", span)
        yield Statement(name.text.lower(), arguments, span)


def _tokens(file: Path) -> Iterator[tuple[Argument, Span]]:
    if is_utf16(file):
        cause = "the file is saved as UTF-16, which CMake cannot read"
        raise Error(Kind.SYNTAX, cause, Span(str(file), 1), remedy="save it as UTF-8")
    text, at, line = read_code(file), 0, 1
    while at < len(text):
        if not (token := _TOKEN.match(text, at)):
            raise Error(Kind.SYNTAX, "this string has no end", Span(str(file), line))
        if token.lastgroup in ("bare", "quoted", "bracket"):
            yield Argument(token[token.lastgroup], token.lastgroup), Span(str(file), line)
        at, line = token.end(), line + token[0].count("\n")
