"""From the bytes that editors save to text, and from text to what a terminal may show."""

import math
import re
from typing import NamedTuple

import charset_normalizer

_ENCODINGS = {
    "utf_8": "UTF-8",
    "utf_16": "UTF-16",
    "utf_16_le": "UTF-16",
    "utf_16_be": "UTF-16",
    "utf_32": "UTF-32",
    "gb18030": "GBK",
    "cp1252": "Windows-1252",
}


class Text(NamedTuple):
    text: str
    """The text, with `\\n` between lines."""
    encoding: str
    has_byte_order_mark: bool


def decode(data: bytes) -> Text | None:
    """The text that the bytes hold, or None if they are not text."""
    # The tests for natural language are off: code has many signs, and looks like no language.
    matches = charset_normalizer.from_bytes(
        data,
        cp_isolation=list(_ENCODINGS),
        threshold=math.inf,
        language_threshold=1.1,
        preemptive_behaviour=False,
    )
    # Valid UTF-8 wins. The library would rank a file with one arrow higher in another encoding.
    match = next(filter(_is_utf8, matches), None) or next((it for it in matches if it.chaos < 1), None)
    if match is None or "\0" in str(match):
        return None
    return Text(re.sub(r"\r\n?", "\n", str(match)), _ENCODINGS[match.encoding], match.bom)


def _is_utf8(match: charset_normalizer.CharsetMatch) -> bool:
    """UTF-16 without a mark may be valid UTF-8 too, but has NULs when it is read so."""
    return match.encoding == "utf_8" and "\0" not in str(match)


def printable(text: str, limit: int = 120) -> str:
    """Text from a user's file, cut short and made safe for a terminal."""
    shown = text[:limit]
    if not shown.isprintable():
        shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in shown)
    return f"{shown}..." if len(text) > limit else shown
