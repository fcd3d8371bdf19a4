"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ascendtile.diagnostics import Error, Kind


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Gives the file to write, which takes the place of `path` if the block ends well."""
    # A pipe, a device or a link is written through, not replaced.
    is_special = os.path.islink(path) or (os.path.exists(path) and not os.path.isfile(path))
    draft = path.parent / f".{os.urandom(8).hex()}.part"
    try:
        yield path if is_special else draft
        if not is_special:
            draft.replace(path)
    except OSError as error:
        raise Error(Kind.ARGUMENT, f"cannot write {path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
