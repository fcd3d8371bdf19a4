"""CMake's values, of which some are known only to a real build. Such text carries a mark."""

import os
import re
from collections.abc import Iterable, Mapping

from .syntax import Argument

UNKNOWN = "\ue000"
"""Stands for any text."""
MAYBE = "\ue001"
"""Follows a word that may or may not be there."""

Variables = Mapping[str, str]

# CMake and CANN's package set these. Any other variable is empty until the project sets it.
_FROM_OUTSIDE = re.compile(r"CMAKE_|ASCEND|ASC_|PROJECT_|.*_(?:FOUND|DIRS?|LIBRARIES|VERSION)\Z")
_INNERMOST_USE = re.compile(r"(?<!\\)\$(ENV|CACHE)?\{([^${}]*)\}")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\n": "", ";": "\\;"}
_GENERATOR = re.compile(r"\$<(CONFIG|COMPILE_LANGUAGE|BOOL|NOT|AND|OR|BUILD_INTERFACE|[01]):([^$<>]*)>")
_FALSE = re.compile(r"|0|off|no|false|n|ignore|(?:.*-)?notfound", re.IGNORECASE)
_MOST_NESTED = 8


def is_doubtful(text: str) -> bool:
    return UNKNOWN in text or MAYBE in text or "$<" in text


def plain(text: str) -> str:
    return text.replace(MAYBE, "")


def is_false(text: str) -> bool:
    return bool(_FALSE.fullmatch(text))


def look_up(name: str, variables: Variables) -> str | None:
    """A variable's value, or None if it is not defined."""
    if name in variables:
        return variables[name]
    return UNKNOWN if is_doubtful(name) or _FROM_OUTSIDE.match(name) else None


def items(text: str) -> list[str]:
    return [item.replace("\\;", ";") for item in re.split(r"(?<!\\);", text) if item]


def either(old: str, new: str) -> str:
    """A variable's value after an assignment that may not have been made."""
    before, after = items(old), items(new)
    merged = dict.fromkeys([*before, *after])
    return ";".join(item if item in before and item in after else item + MAYBE for item in merged)


def expand(arguments: Iterable[Argument], variables: Variables) -> list[Argument]:
    """With variables and escapes replaced, and lists split where they are not quoted."""

    def value(use: re.Match[str]) -> str:
        is_inherited = use[1] == "ENV" and not use[2].startswith("ASCEND")
        found = os.environ.get(use[2]) if is_inherited else look_up(use[2], variables)
        return (found or "").replace("\\", "\\\\")

    expanded = []
    for text, form in arguments:
        if form != "bracket":
            for _ in range(_MOST_NESTED):
                text = _INNERMOST_USE.sub(value, text)
            text = re.sub(r"(?s)\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text)
        expanded += [Argument(item, form) for item in (items(text) if form == "bare" else [text])]
    return expanded


def generate(word: str, build_type: str) -> str:
    """A word with its simple generator expressions worked out."""

    def value(found: re.Match[str]) -> str:
        name, operands = found[1], found[2].lower().split(",")
        if name in ("0", "1", "BUILD_INTERFACE"):
            return "" if name == "0" else found[2]
        if is_doubtful(found[2]) or (name == "CONFIG" and is_doubtful(build_type)):
            return UNKNOWN
        answers = {
            "CONFIG": build_type.lower() in operands,
            "COMPILE_LANGUAGE": "cxx" in operands,
            "BOOL": not is_false(found[2]),
            "NOT": operands == ["0"],
            "AND": "0" not in operands,
            "OR": "1" in operands,
        }
        return str(int(answers[name]))

    for _ in range(_MOST_NESTED):
        word = _GENERATOR.sub(value, word)
    return word
