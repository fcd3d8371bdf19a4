"""From the bytes that editors save to text, and from text to what a terminal may show."""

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
    """With `\\n` between lines."""
    encoding: str
    has_byte_order_mark: bool


def decode(data: bytes) -> Text | None:
    """None for what is not text."""
    # Code is no prose. It may be dense with signs, and likeness to a language says nothing of its encoding.
    match = charset_normalizer.from_bytes(
        data, cp_isolation=list(_ENCODINGS), threshold=1.0, language_threshold=1.1, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match):
        return None
    return Text(re.sub(r"\r\n?", "\n", str(match)), _ENCODINGS[match.encoding], match.bom)


def printable(text: str, limit: int = 120) -> str:
    """Text from a user's file, cut short and made safe for a terminal."""
    shown = text[:limit]
    if not shown.isprintable():
        shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in shown)
    return shown + "..." * (len(text) > limit)
