"""Rewrites `kernel<<<blocks, config, stream>>>(args)` as plain C++, keeping every line where it is."""

import re

from .kernels import find_kernels, mark_kernels
from .scanning import Source, mask

_OPENING = re.compile(r"<<\s*<")
_CLOSING = r">>\s*>(?=\s*\()"
_NULL = re.compile(r"\s*(NULL|__null)\s*")
_NOT_A_SCOPE = frozenset(("return", "else", "do"))
_FORM = "write `kernel<<<blocks, 0, stream>>>(arguments)`"


def rewrite_launches(source: str) -> str:
    """Make one self-contained file fit for the host compiler, without running the preprocessor."""
    scanned = Source(source, mask(source))
    mark_kernels(scanned, find_kernels(scanned))
    mark_launches(scanned)
    return scanned.edited()


def mark_launches(source: Source) -> int:
    """Turn each launch into `Launcher(a call of the kernel).On(blocks, ...)(args)`. Returns how many."""
    count = 0
    for opening in _OPENING.finditer(source.code):
        if source.code.endswith("operator", 0, _skip_space(source.code, opening.start())):
            continue
        start = _callee_start(source, opening.start())
        closing = next(source.outside_brackets(f"{_CLOSING}|{_OPENING.pattern}|[;)}}]", opening.end()), None)
        if closing is None or not closing[0].startswith(">"):
            raise source.error(opening.start(), "this launch has no `>>>(...)`", _FORM)
        if source.is_blank(start, opening.start()) or source.is_blank(opening.end(), closing.start()):
            raise source.error(opening.start(), "a launch needs a kernel and a number of blocks", _FORM)
        source.insert(start, "::ascendtile::Launcher([&](auto... ascendtile_args) { ")
        source.replace(*opening.span(), "(ascendtile_args...); }).On(")
        source.replace(*closing.span(), ")")
        _type_null_arguments(source, source.code.index("(", closing.end()))
        count += 1
    return count


def _type_null_arguments(source: Source, opener: int) -> None:
    """`NULL` would reach the kernel as an integer."""
    for start, end in source.split(opener + 1, source.close(opener) - 1):
        if found := _NULL.fullmatch(source.code, start, end):
            source.replace(*found.span(1), "nullptr")


def _callee_start(source: Source, end: int) -> int:
    """Where the expression that ends at `end` begins: `ns::kernel<T, 2>`, `table[i]`, `(*pointer)`."""
    code = source.code
    while True:
        start = _term_start(source, end)
        before = _skip_space(code, start)
        if code.endswith("template", 0, before):
            before = _skip_space(code, before - len("template"))
        joint = next((joint for joint in ("::", "##", "->", ".") if code.endswith(joint, 0, before)), None)
        if joint is None:
            return start
        end = before - len(joint)
        if joint == "::" and not _names_scope(code, end):
            return end


def _names_scope(code: str, end: int) -> bool:
    end = _skip_space(code, end)
    word = code[_word_start(code, end) : end]
    return word not in _NOT_A_SCOPE if word else code.endswith(">", 0, end)


def _term_start(source: Source, end: int) -> int:
    """A name with its template arguments and subscripts, or a bracketed expression."""
    code = source.code
    end = _skip_space(code, end)
    while end and code[end - 1] in ">]":
        end = _skip_space(code, _opener(source, end))
    return _opener(source, end) if code.endswith(")", 0, end) else _word_start(code, end)


def _opener(source: Source, end: int) -> int:
    """The bracket that the one before `end` closes. Inside other brackets, `<` and `>` are operators."""
    code, angles = source.code, 0
    at: int | None = end
    while at and code[at - 1] not in ";([{" and not _OPENING.match(code, at - 1):
        at -= 1
        angles += (code[at] == ">") - (code[at] == "<")
        if code[at] in ")]}":
            at = source.partner(at)
        if at is not None and angles == 0:
            return at
    raise source.error(end - 1, f"nothing opens the `{code[end - 1]}` before this launch", _FORM)


def _skip_space(code: str, end: int) -> int:
    while end and code[end - 1].isspace():
        end -= 1
    return end


def _word_start(code: str, end: int) -> int:
    while end and (code[end - 1].isalnum() or code[end - 1] == "_"):
        end -= 1
    return end
