"""Tells which of a source's lines are device code."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ascendtile.diagnostics import Span

from .scanning import Source
from .variables import find_gm_variables

DEVICE_KEYWORD = re.compile(r"__(?:global|aicore)__\b")
SIMT_KEYWORD = re.compile(r"\b__simt_(?:vf|callee)__\b")
_MORE_INITIALISERS = re.compile(r"\s*[,{]")


@dataclass(frozen=True, slots=True)
class DeviceCode:
    lines: Mapping[Span, str]
    """The code on each line of a device function, after preprocessing."""
    files: Mapping[str, str]
    """The user's files, by their normal paths."""
    code: str
    """All of the user's code, the host's too."""
    is_for_chip: bool
    """False for CANN's CPU debugger, under which the host's compiler builds device code."""
    gm_variables: Mapping[str, bool]
    """The names of the variables that are placed in GM, and whether each can be written."""
    thread_lines: frozenset[Span]
    """The lines of SIMT functions."""

    def locate(self, file: str, line: int) -> Span | None:
        """The user's line for a compiler's file and line, or None if the file is not one of the user's."""
        known = self.files.get(os.path.normpath(file))
        return Span(known, line) if known else None


def device_functions(source: Source, keywords: re.Pattern[str] = DEVICE_KEYWORD) -> Iterator[tuple[int, int]]:
    """The offsets of each device function's definition, from its keyword to the end of its body."""
    done = 0
    for keyword in keywords.finditer(source.code):
        if keyword.start() < done:
            continue
        end = keyword.end()
        while (brace := next(source.outside_brackets("[{;]", end), None)) and brace[0] == "{":
            done = end = source.close(brace.start())
            # A constructor's initialisers have braces too.
            if not _MORE_INITIALISERS.match(source.code, end):
                break
        if done > keyword.start():
            yield keyword.start(), done


def is_for_cpu_debugger(source: Source) -> bool:
    return "ascendtile_cpu_debug" in source.text


def find_device_code(sources: Sequence[Source], files: Iterable[str]) -> DeviceCode:
    """`sources` are the views that the kinds of core have of one file."""
    lines: dict[Span, str] = {}
    for source in sources:
        for start, end in device_functions(source):
            for span, code in source.lines(start, end):
                lines[span] = lines.get(span, "") + code
    code = " ".join(" ".join(source.code.split()) for source in sources)
    paths = {os.path.normpath(file): file for file in files}
    variables = dict(item for source in sources for item in find_gm_variables(source).items())
    threads = (it.lines(*body) for it in sources for body in device_functions(it, SIMT_KEYWORD))
    thread_lines = frozenset(span for function in threads for span, _ in function)
    return DeviceCode(lines, paths, code, not is_for_cpu_debugger(sources[0]), variables, thread_lines)
