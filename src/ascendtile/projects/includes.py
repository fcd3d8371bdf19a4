"""Follows `#include` lines without the preprocessor, and so through every branch."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ascendtile.diagnostics.reading import read_code
from ascendtile.toolchain import cache as disk

_INCLUDE = re.compile(r'#\s*include\s*["<]([\w./-]{1,200})[">]')

Locator = Callable[[str], Path | None]
"""Finds a header that the compiler's search would miss."""


class Reached(NamedTuple):
    texts: dict[Path, str]
    located: dict[str, Path]
    """The headers that only the locator found, by the names that they are included with."""


def follow_includes(files: Iterable[Path], folders: Sequence[Path], locate: Locator | None = None) -> Reached:
    reached, waiting = Reached({}, {}), list(files)
    while waiting:
        if (file := waiting.pop().resolve()) not in reached.texts and os.path.isfile(file):
            reached.texts[file] = read_code(file)
            waiting += _included(file, reached, folders, locate)
    return reached


def _included(
    file: Path, reached: Reached, folders: Sequence[Path], locate: Locator | None
) -> Iterator[Path]:
    for name in _INCLUDE.findall(reached.texts[file]):
        found = next(filter(os.path.isfile, (at / name for at in (file.parent, *folders))), None)
        if not found and locate and (found := reached.located.get(name) or locate(name)):
            reached.located[name] = found
        if found:
            yield found


def forwarding_folder(located: Mapping[str, Path]) -> Path:
    """An include folder in which each name leads to its header. Messages then show the header's own path."""
    inner = Path(*["_"] * max((name.split("/").count("..") for name in located), default=0))

    def write(folder: Path) -> None:
        (folder / inner).mkdir(parents=True, exist_ok=True)
        for name, header in located.items():
            forwarder = Path(os.path.normpath(folder / inner / name.lstrip("/")))
            forwarder.parent.mkdir(parents=True, exist_ok=True)
            forwarder.write_bytes(b'#include "%s"\n' % os.fsencode(header))

    return disk.fetch("forwarders", disk.digest(repr(sorted(located.items()))), write) / inner
