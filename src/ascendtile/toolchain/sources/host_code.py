"""Finds the host code of a preprocessed source: what the host runs, and the declarations that it uses."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from ascendtile.diagnostics import Span
from ascendtile.lazy import cached_property

from .device_code import DEVICE_KEYWORD
from .scanning import Source

_NAMESPACE = re.compile(r'\s*(?:(?:inline\s+)?namespace\b[\w\s:]*|extern\s*"\s*)')
_CLASS = re.compile(r"\b(?:struct|class|union)\s+(?:alignas\s*\(.*?\)\s*)?(\w+)[^()=]*$")
_FUNCTION = re.compile(r"(\w+)\s*(?:<[^()]*>)?\s*\(")
_VARIABLE = re.compile(r"(\w+)\s*(?:\[[^]]*\]\s*)*(?:[=;,{]|\}\s*;)")
_ATTRIBUTE = re.compile(r"__attribute__\s*\(\(.*?\)\)|\btemplate\s*<[^(){};]*>")
_ALIAS = re.compile(r"\b(?:using|typedef|static_assert)\b")
_ONLY_IF_USED = re.compile(r"\b(?:inline|static|constexpr|template)\b")
_LAUNCH = re.compile(r"<\s*<\s*<|\baclrtlaunch_")
_TOKEN = re.compile(r"\w+|\S")


@dataclass
class Item:
    """A definition outside any function."""

    source: Source
    start: int
    end: int
    names: frozenset[str]
    is_function: bool
    is_root: bool
    """Whether it is a function that another file, or the system, may call."""

    # A template library has thousands of items that the host never reaches, so these wait for a use.
    @cached_property
    def lines(self) -> dict[Span, str]:
        """Its code, with one space between tokens."""
        lines: dict[Span, str] = {}
        for span, code in self.source.lines(self.start, self.end):
            lines[span] = f"{lines.get(span, '')}{' '.join(_TOKEN.findall(code))} "
        return lines

    @cached_property
    def uses(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", self.source.code[self.start : self.end]))

    @cached_property
    def launches(self) -> bool:
        return bool(_LAUNCH.search(self.source.code, self.start, self.end))


def host_items(source: Source, device_lines: Collection[Span]) -> list[Item]:
    """`device_lines` are left out even where the source has defined `__aicore__` away."""
    items = list(_items(source, 0, len(source.code), ""))
    by_name = defaultdict(list)
    for at, item in enumerate(items):
        for name in item.names:
            by_name[name].append(at)
    pending, reached = [at for at, item in enumerate(items) if item.is_root or item.launches], set()
    while pending:
        at = pending.pop()
        if at not in reached and any(span not in device_lines for span in items[at].lines):
            reached.add(at)
            pending += (used for name in items[at].uses for used in by_name.pop(name, ()))
    return [items[at] for at in sorted(reached)]


def _items(source: Source, start: int, end: int, owner: str) -> Iterator[Item]:
    """A member of a class is listed under `owner`, the name of its class."""
    while found := next(source.outside_brackets("[{;]", start, end), None):
        head = source.code[start : found.start()]
        stop = source.close(found.start()) if found[0] == "{" else found.end()
        plain = _ATTRIBUTE.sub("", " ".join(head.split()))
        function = _FUNCTION.search(plain.partition("=")[0])
        if DEVICE_KEYWORD.search(head) or _ALIAS.search(plain):
            pass
        elif found[0] == "{" and _NAMESPACE.fullmatch(head):
            yield from _items(source, found.end(), stop - 1, "")
        elif found[0] == "{" and (kind := _CLASS.search(plain)):
            yield from _items(source, found.end(), stop - 1, owner or kind[1])
        elif found[0] == "{" or not function:
            body = source.code[found.start() : stop] if re.search(r"\benum\b", plain) else found[0]
            names = [function[1]] if function else _VARIABLE.findall(plain + body.replace("}", ";"))
            is_root = bool(function) and not owner and not _ONLY_IF_USED.search(head)
            yield Item(source, start, stop, frozenset([owner] if owner else names), bool(function), is_root)
        start = stop


def launching_lines(items: Sequence[Item]) -> set[Span]:
    """The lines that launch a kernel, or name a function that leads to a launch."""
    names = {name for item in items if item.launches for name in item.names}
    while more := {name for item in items if item.uses & names for name in item.names} - names:
        names |= more
    calls = re.compile("|".join([_LAUNCH.pattern, *(rf"\b{name}\b" for name in names)]))
    return {span for item in items for span, code in item.lines.items() if calls.search(code)}
