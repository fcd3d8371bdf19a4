"""Marks each object with the release that built it, since it works only with that release's emulator."""

import mmap
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from ascendtile.diagnostics import Error, Kind
from ascendtile.version import __version__

_STAMP = re.compile(rb"built by ascendtile ([\w.+!-]+)\0")


def stamped(text: str) -> str:
    """The stamp goes into the section `.comment`, which archives and libraries keep."""
    return f'{text}\nasm(".ident \\"built by ascendtile {__version__}\\"");\n'


def check_stamps(linker: Sequence[str]) -> None:
    """Raise if the linker is given an object or a library of another release."""
    for file in _linked_files(linker):
        if others := _releases_in(file) - {__version__}:
            cause = f"{file} was built by ascendtile {min(others)}, and this is {__version__}"
            raise Error(Kind.TOOLCHAIN, cause, remedy="build it again")


def _linked_files(linker: Sequence[str]) -> Iterator[Path]:
    yield from (Path(item) for item in linker if item.startswith("/") and Path(item).is_file())
    folders = [Path(value) for option, value in pairwise(linker) if option == "-L"]
    for name in (value for option, value in pairwise(linker) if option == "-l"):
        candidates = (folder / f"lib{name}{suffix}" for folder in folders for suffix in (".so", ".a"))
        if found := next(filter(Path.is_file, candidates), None):
            yield found


def _releases_in(file: Path) -> set[str]:
    try:
        with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return {release.decode() for release in _STAMP.findall(data)}
    except (OSError, ValueError):  # It is empty or unreadable, which the linker will say.
        return set()
