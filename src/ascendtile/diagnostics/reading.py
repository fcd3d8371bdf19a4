"""The one reader of users' files."""

import os
import re
from pathlib import Path

from .errors import Error, Kind
from .text import Text, decode

MAX_FILE_BYTES = 32 << 20
MAX_GENERATED_BYTES = 1 << 30
"""The limit for what a compiler or a run wrote, which may be far larger than what anyone types."""


def read_bytes(path: Path, limit: int | None = None) -> bytes:
    limit = limit or MAX_FILE_BYTES
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            # A pipe or a device has no size, so the read is bounded too.
            data = b"" if size > limit else file.read((size or limit) + 1)
    except OSError as error:
        raise Error(Kind.ARGUMENT, f"cannot read {path}: {error.strerror}") from None
    if max(size, len(data)) > limit:
        raise Error(Kind.ARGUMENT, f"{path} is larger than the limit of {limit >> 20} MiB")
    return data


def read_text(path: Path, limit: int | None = None) -> Text:
    """The file's text, with `\\n` between lines."""
    if (found := decode(read_bytes(path, limit))) is None:
        raise Error(Kind.SYNTAX, f"{path} is not a text file", remedy="save it as UTF-8")
    return found


def is_utf16(path: Path) -> bool:
    """Compilers and CMake cannot read a UTF-16 file, and their messages do not say why."""
    try:
        return os.path.isfile(path) and read_text(path).encoding == "UTF-16"
    except Error:
        return False


def read_code(path: Path, limit: int | None = None) -> str:
    """A source as a compiler takes it: bytes that are not UTF-8 stay as they are, to be written back."""
    return re.sub(r"\r\n?", "\n", read_bytes(path, limit).decode("utf-8-sig", errors="surrogateescape"))
