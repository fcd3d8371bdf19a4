"""Positions in source files."""

import io
import linecache
import os
import re
import stat
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from .text import decode

ALLOW_COMMENT = re.compile(r"ascendtile\s*:\s*allow\s*\[([^]]*)]")
"""The emulator's C++ uses this pattern too, so it keeps to POSIX's syntax."""
_PACKAGE = str(Path(__file__).parents[1])


@dataclass(frozen=True, slots=True)
class Span:
    """A line of a Python or C++ file."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def text(self) -> str:
        """The line without its indentation; empty if the file cannot be read."""
        lines = source_lines(self.file)
        return lines[self.line - 1].strip() if 0 < self.line <= len(lines) else ""


def allowed_at(span: Span) -> list[str]:
    """The kinds that the line lists in a comment `ascendtile: allow[...]`."""
    return [word.strip() for listed in ALLOW_COMMENT.findall(span.text) for word in listed.split(",")]


def source_lines(file: str) -> list[str]:
    """A file's lines, with their ends; none if it cannot be read."""
    if "\0" in file:
        return []
    try:
        status = os.stat(file)
    except OSError:
        return linecache.getlines(file)  # A notebook's cell exists only in `linecache`.
    # A `#line` directive may name anything, such as a pipe that would never end.
    if not stat.S_ISREG(status.st_mode):
        return []
    return _lines_of(file, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(maxsize=64)
def _lines_of(file: str, _version: object) -> list[str]:
    with suppress(OSError):
        if decoded := decode(Path(file).read_bytes()):
            return io.StringIO(decoded.text).readlines()
    return []


def _is_generated(frame: Any) -> bool:
    """Whether it is a method that `dataclass` wrote for a class of ours."""
    is_nameless = frame.f_code.co_filename == "<string>"
    return is_nameless and str(frame.f_globals.get("__file__")).startswith(_PACKAGE)


def caller() -> Span | None:
    """The user's line that called into this package."""
    frame: Any = sys._getframe(1)
    while frame and (frame.f_code.co_filename.startswith(_PACKAGE) or _is_generated(frame)):
        frame = frame.f_back
    # A model's nodes come through a command, which has no line worth showing.
    if frame is None or "click" in Path(frame.f_code.co_filename).parts:
        return None
    return Span(frame.f_code.co_filename, frame.f_lineno)
