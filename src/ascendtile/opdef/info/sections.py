"""The sections that both file formats are read into, before their spelling is corrected."""

import unicodedata
from dataclasses import dataclass, field
from typing import NamedTuple

from ascendtile.diagnostics import Span

_LOOKALIKES = str.maketrans("、。【】“”‘’−–", ",.[]\"\"''--", "\u200b\u200c\u200d\u2060\ufeff")  # noqa: RUF001


class Line(NamedTuple):
    key: str
    value: str
    span: Span


@dataclass
class Section:
    name: str
    span: Span
    lines: list[Line] = field(default_factory=list)


def as_ascii(text: str) -> str:
    """`text` with full-width and typographic characters as the plain ones, and invisible ones dropped."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)
