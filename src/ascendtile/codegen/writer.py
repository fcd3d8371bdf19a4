"""Indented lines of C++."""

from collections.abc import Iterator
from contextlib import contextmanager

from ascendtile.diagnostics import Span


class Writer:
    """Lines of C++, each with the line of Python that it came from."""

    def __init__(self) -> None:
        self.lines: list[tuple[str, Span | None]] = []
        self.span: Span | None = None
        self._indent = ""

    def write(self, *texts: str) -> None:
        lines = (line for text in texts for line in text.split("\n"))
        self.lines += [(self._indent + line if line else "", self.span) for line in lines]

    @contextmanager
    def braces(self, head: str) -> Iterator[None]:
        if head == "else":
            self.lines.pop()
            head = "} else"
        self.write(f"{head} {{".strip())
        self._indent += "  "
        yield
        self._indent = self._indent[:-2]
        self.write("}")
