"""Marks each object with the release that built it, since it works only with that release's emulator."""

import mmap
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from ascendtile.diagnostics import Error, Kind
from ascendtile.version import __version__

_PREFIX = "built by ascendtile"


def stamped(text: str) -> str:
    return with_stamp(text, f"{_PREFIX} {__version__}")


def with_stamp(text: str, stamp: str) -> str:
    """The stamp goes into the section `.comment`, which archives and libraries keep."""
    return f'{text}\nasm(".ident \\"{stamp}\\"");\n'


def check_stamps(linker: Sequence[str]) -> None:
    """Raise if the linker is given an object or a library of another release."""
    for file in linked_files(linker):
        if others := stamps_in(file, _PREFIX) - {__version__}:
            cause = f"{file} was built by ascendtile {min(others)}, and this is {__version__}"
            raise Error(Kind.TOOLCHAIN, cause, remedy="build it again")


def linked_files(linker: Sequence[str]) -> Iterator[Path]:
    yield from (Path(item) for item in linker if item.startswith("/") and Path(item).is_file())
    folders = [Path(value) for option, value in pairwise(linker) if option == "-L"]
    for name in (value for option, value in pairwise(linker) if option == "-l"):
        candidates = (folder / f"lib{name}{suffix}" for folder in folders for suffix in (".so", ".a"))
        if found := next(filter(Path.is_file, candidates), None):
            yield found


def stamps_in(file: Path, prefix: str) -> set[str]:
    """The word after `prefix`, in each of the file's stamps that has it."""
    pattern = re.compile(re.escape(prefix).encode() + rb" ([\w.+!-]+)\0")
    try:
        with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return {word.decode() for word in pattern.findall(data)}
    except (OSError, ValueError):  # It is empty or unreadable, which the linker will say.
        return set()
