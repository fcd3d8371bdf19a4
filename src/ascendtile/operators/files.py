"""Reading users' files within a limit, and writing all of a result or none of it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ascendtile.diagnostics import Error, Kind


def read_bytes(path: Path, limit: int) -> bytes:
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


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Each file is written beside its place, and renamed only when all have been written."""
    drafts: dict[Path, Path] = {}
    try:
        for path, data in contents.items():
            if path.exists() and not path.is_file():
                raise Error(Kind.ARGUMENT, f"cannot write {path}: it is not a regular file")
            path.parent.mkdir(parents=True, exist_ok=True)
            drafts[path] = path.with_name(f".{os.getpid()}.{len(drafts)}.part")
            drafts[path].write_bytes(data)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise Error(Kind.ARGUMENT, f"cannot write {path}: {error.strerror}") from None
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()
