"""From the bytes that editors save to text."""

import codecs
import linecache
import re
from pathlib import Path

from ascendtile.diagnostics import Error, Kind, Span

from ..files import read_bytes
from ..findings import Findings
from ..wording import printable

MAX_FILE_BYTES = 32 << 20

# UTF-32's little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32", "UTF-32"),
    (codecs.BOM_UTF32_BE, "utf-32", "UTF-32"),
    (codecs.BOM_UTF16_LE, "utf-16", "UTF-16"),
    (codecs.BOM_UTF16_BE, "utf-16", "UTF-16"),
    (codecs.BOM_UTF8, "utf-8-sig", "UTF-8 with a byte order mark"),
)


def read_text(path: Path, findings: Findings) -> str:
    """The file's text, with `\\n` between lines."""
    text, encoding = _decode(read_bytes(path, MAX_FILE_BYTES))
    text = re.sub(r"\r\n?", "\n", text).rstrip("\x1a")
    if "\0" in text:
        raise Error(Kind.SYNTAX, f"{path} is not a text file")
    # Diagnostics quote lines through linecache, which could not decode this file by itself.
    lines = [printable(line.strip().replace("\t", " "), 200) for line in text.split("\n")]
    linecache.cache[str(path)] = (len(text), None, lines, str(path))
    if encoding != "UTF-8":
        line = 1 if "UTF" in encoding else text.count("\n", 0, _first_beyond_ascii(text)) + 1
        cause = f"the file is saved as {encoding}, which CANN cannot read"
        findings.warning(Kind.SYNTAX, cause, Span(str(path), line), "save it as plain UTF-8")
    return text


def _first_beyond_ascii(text: str) -> int:
    return next((index for index, letter in enumerate(text) if not letter.isascii()), 0)


def _decode(data: bytes) -> tuple[str, str]:
    candidates = [(codec, name) for mark, codec, name in _MARKS if data.startswith(mark)]
    even, odd = data[0:512:2].count(0), data[1:512:2].count(0)
    if max(even, odd) * 4 > min(len(data), 512):
        candidates.append(("utf-16-be" if even > odd else "utf-16-le", "UTF-16"))
    for codec, name in (*candidates, ("utf-8", "UTF-8"), ("gb18030", "GBK")):
        try:
            return data.decode(codec), name
        except UnicodeDecodeError:
            continue
    return data.decode("cp1252", "replace"), "Windows-1252"
