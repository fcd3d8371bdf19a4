"""Finds the variables that a source places in GM with `__gm__`, or gives to each core with `__BLOCK_LOCAL__`.

To the host compiler the first are static data, and the second thread-local. Each is listed in a section of
the object, from which a launch learns of it.
"""

import re
from collections.abc import Mapping

from .scanning import Source, literal

_KEYWORD = "__gm__"
_MARK = "/*gm*/"
_VARIABLE = re.compile(r"(?P<type>[\w\s:<>]*?)\b(?P<name>\w+)\s*(?:\[[^;(){}]*\]\s*)?[={;]")
_CORE_LOCAL = re.compile(r"\[\[\s*block_local\s*\]\]")
_DECLARED_NAME = re.compile(r"(\w+)\s*(?:\[[^;]*\]\s*)?$")
_OBJECT = re.compile(r"^[ \t]+\.size[ \t]+([\w.$]+),[ \t]*(\d+)[ \t]*$", re.MULTILINE)


def settle_gm_keywords(text: str, code: str) -> tuple[str, str]:
    """Blank each `__gm__` in a text and in its code, but leave a comment for one that places a variable."""

    def settled(keyword: re.Match[str]) -> str:
        at = keyword.start()
        if code[at] != " ":
            return _MARK if _VARIABLE.match(code, keyword.end()) else " " * len(_KEYWORD)
        # This is a header of ours, or a literal, which has a quote earlier on the line.
        return _KEYWORD if '"' in text[text.rfind("\n", 0, at) + 1 : at] else " " * len(_KEYWORD)

    keywords = re.compile(rf"{_KEYWORD}\b")
    return keywords.sub(settled, text), keywords.sub(" " * len(_KEYWORD), code)


def find_gm_variables(source: Source) -> dict[str, bool]:
    """The name of each variable, and whether it can be written."""
    variables = {}
    for mark in re.finditer(re.escape(_MARK), source.text):
        start = max(source.code.rfind(end, 0, mark.start()) for end in ";{}(,") + 1
        if found := _VARIABLE.match(source.code, mark.end()):
            specifiers = source.code[start : found.end("type")]
            if not re.search(r"\b(?:typedef|using)\b", specifiers):
                variables[found["name"]] = not re.search(r"\bconst(?:expr)?\b", specifiers)
    return variables


def list_core_locals(source: Source) -> None:
    """Make each one thread-local, and follow it with a `CoreLocal` of `ascendtile/host/launch.h`."""
    for keyword in _CORE_LOCAL.finditer(source.code):
        source.replace(*keyword.span(), "thread_local")
        end = next(source.outside_brackets(";", keyword.end()), None)
        for start, stop in source.split(keyword.end(), end.start(), angles=True) if end else ():
            declared = _DECLARED_NAME.search(re.split("[={]", source.code[start:stop])[0])
            if not (end and declared):
                raise source.error(start, "cannot find the name of this `__BLOCK_LOCAL__` variable")
            name = declared[1]
            row = f"ascendtile_local{start}{{[]() -> void* {{ return (void*)&{name}; }}, sizeof({name})}}"
            listed = '__attribute__((used, aligned(8), section("ascendtile_locals")))'
            source.insert(end.end(), f" {listed} static constexpr ::ascendtile::CoreLocal {row};")


def list_gm_variables(assembly: str, variables: Mapping[str, bool]) -> str:
    """Assembly for a `GmVariable` of `ascendtile/host/launch.h` for each variable that `assembly` defines."""
    rows: list[str] = []
    names: list[str] = []
    objects = _OBJECT.findall(assembly) if variables else []
    for at, (name, is_writable) in enumerate(variables.items()):
        # The name is the last part of a symbol, before any template arguments or a local's number.
        symbols = re.compile(rf"{name}|_Z(?!GV|T).*{len(name)}{name}(?:E|I.*E|_\d+)?")
        label = f".Lascendtile_variable{at}"
        names.append(f"{label}: .asciz {literal(name)}\n")
        rows += (
            f"\t.quad {symbol}, {size}, {label}, {int(is_writable)}\n"
            for symbol, size in objects
            if symbols.fullmatch(symbol)
        )
    if not rows:
        return ""
    return "".join(["\t.section .rodata\n", *names, '\t.section ascendtile_gm,"aw"\n\t.balign 8\n', *rows])
