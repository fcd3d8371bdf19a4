"""Positions in source files."""

import linecache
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
        if "\0" in self.file:  # A `#line` directive may name anything.
            return ""
        linecache.checkcache(self.file)  # It may have been edited since an earlier error.
        return linecache.getline(self.file, self.line).strip()
