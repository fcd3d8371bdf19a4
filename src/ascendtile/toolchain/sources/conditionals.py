"""Finds the `#if` groups of a file as the user wrote it."""

import re
from dataclasses import dataclass, field

from .scanning import mask

_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(if|ifdef|ifndef|elif|else|endif)\b(?:\\\n|.)*", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Directive:
    line: int
    start: int
    end: int
    text: str


@dataclass(frozen=True, slots=True)
class Conditional:
    directives: list[Directive] = field(default_factory=list)
    """From the `#if` to the `#endif`."""

    def holds(self, line: int) -> bool:
        return self.directives[0].line < line < self.directives[-1].line


def find_conditionals(text: str) -> list[Conditional]:
    """An inner group comes before the groups that contain it."""
    code = mask(text)
    pending: list[Conditional] = []
    found = []
    for match in _DIRECTIVE.finditer(text):
        if "#" not in code[match.start() : match.start(1)]:
            continue
        if match[1].startswith("if"):
            pending.append(Conditional())
        if pending:
            line = text.count("\n", 0, match.start()) + 1
            pending[-1].directives.append(Directive(line, *match.span(), code[slice(*match.span())]))
            if match[1] == "endif":
                found.append(pending.pop())
    return found
