"""Tells a cast from an implicit conversion, which look the same in a compiler's intermediate form.

In a copy of the source, each cast is made to convert inside a template. The conversions that then leave
their line were casts.
"""

import re
from collections.abc import Collection, Iterator

from ascendtile.diagnostics import Span

from .scanning import Source

_TEMPLATES = """\
template <typename T> struct ascendtile_cast {
  template <typename U> constexpr explicit ascendtile_cast(U from) : value((T)static_cast<U&&>(from)) {}
  constexpr operator T() const { return value; }
  T value;
};
template <typename T, typename = void> struct ascendtile_apart { using Type = T; };
template <typename T> struct ascendtile_apart<T, decltype(void(*(T*)nullptr * 1))> {
  using Type = ascendtile_cast<T>;
};
"""
_TYPE = r"(?:(?:unsigned|long|short|const)\s+)*(?:\w+\s*::\s*)?(?P<name>\w+)"
_NAMED = re.compile(r"\bstatic_cast\s*<(?P<type>[\w\s:]+)>\s*(?=\()")
_FUNCTIONAL = re.compile(r"\b(?P<type>(?:\w+::)?(?P<name>\w+))\s*(?=\(\s*[^\s)])")
_PLAIN = re.compile(rf"(?:[^\w\s]|\breturn)\s*(?=(?P<whole>\(\s*(?P<type>{_TYPE})\s*\))\s*[-+*\w(])")
_NUMBER = re.compile(r"float|double|half|unsigned|char|short|int|long|uint\w*_t|size_t")
# A compiler may place a conversion a few lines after its cast, within the same statement.
_REACH = 3


def with_casts_apart(source: Source, lines: Collection[Span]) -> str | None:
    """The source's text with the casts of these lines set apart; None if they have none."""
    near = {Span(span.file, span.line - back) for span in lines for back in range(_REACH)}
    for cast in _casts(source):
        if source.span(cast.start("type")) not in near:
            continue
        apart = f"(typename ::ascendtile_apart<{' '.join(cast['type'].split())}>::Type)"
        if cast.re is _PLAIN:
            source.insert(cast.end("whole"), apart)
        else:
            source.insert(cast.end(), f"({apart}")
            source.insert(source.close(cast.end()), ")")
    return _TEMPLATES + source.edited() if source.edits else None


def _casts(source: Source) -> Iterator[re.Match[str]]:
    declared = r"\b(?:typename|class|using)\s+(\w+)\s*[,>=]|\btypedef\b[^;{]*\b(\w+)\s*;"
    aliases = {new or old for new, old in re.findall(declared, source.code)}
    yield from _NAMED.finditer(source.code)
    for pattern in _FUNCTIONAL, _PLAIN:
        for cast in pattern.finditer(source.code):
            if _NUMBER.fullmatch(cast["name"]) or cast["name"] in aliases:
                yield cast
