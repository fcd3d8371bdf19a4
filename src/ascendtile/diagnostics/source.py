"""Positions in source files."""

import linecache
import os
from contextlib import suppress
from dataclasses import dataclass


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


def source_lines(file: str) -> list[str]:
    """A file's lines, with their ends; none if it cannot be read. What is not UTF-8 is taken for GB 18030."""
    # A `#line` directive may name anything, such as a pipe that would never end.
    if "\0" in file or (os.path.exists(file) and not os.path.isfile(file)):
        return []
    linecache.checkcache(file)  # It may have been edited since an earlier error.
    with suppress(SyntaxError, UnicodeError):
        if lines := linecache.getlines(file):
            return lines
    with suppress(OSError, UnicodeError), open(file, encoding="gb18030", errors="replace") as text:
        return text.readlines()
    return []
