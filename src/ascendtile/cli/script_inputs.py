"""The files that a script turns out to read, which a command must not write its results over."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ascendtile.diagnostics.writing import check_outputs


@contextmanager
def kept_if_read(outputs: Sequence[Path]) -> Iterator[None]:
    """Refuse these outputs after the block, if it has opened one for reading or imported it."""
    existing = [path for path in outputs if path.is_file()]
    read: set[str] = set()
    is_watching = bool(existing)

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if is_watching and event == "open":
            file, _, flags = arguments
            if not isinstance(file, int) and not flags & os.O_WRONLY:
                read.add(os.path.abspath(os.fsdecode(file)))

    if is_watching:
        sys.addaudithook(note)
    try:
        yield
    finally:
        is_watching = False  # A hook cannot be removed.
    # A module whose bytecode is cached is imported without opening its source.
    modules = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    check_outputs(existing, [*read, *(file for file in modules if isinstance(file, str))] if existing else ())
