"""Keeps the cache within its size limit, and lists and removes its entries.

Only what has the form of our entries is ever removed, since the cache's folder may hold other things.
"""

import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

DRAFT_PREFIX = ".draft-"
GRACE_SECONDS = 600
"""An entry used this recently outlives the limit: some process may be about to open it."""

_BLOCK_BYTES = 4096
_GROWTH_FILE = ".added"
_SURVEYS_PER_LIMIT = 10
_ENTRY = re.compile(rf"(?:{re.escape(DRAFT_PREFIX)})?([0-9a-f]{{32}})(?:-[0-9a-f]{{8}})?")


class CacheEntry(NamedTuple):
    path: Path
    key: str
    bytes: int
    used: float

    @property
    def namespace(self) -> str:
        return self.path.parent.name


def lock_for(namespace: Path, key: str) -> Any:
    """The system drops the lock of a killed process. Keys share a few lock files, which are never removed."""
    from filelock import FileLock

    return FileLock(namespace / f".lock-{key[:2]}")


def draft_for(namespace: Path, key: str) -> Path:
    return namespace / f"{DRAFT_PREFIX}{key}-{os.urandom(4).hex()}"


def mark_used(entry: Path) -> None:
    with suppress(OSError):  # A read-only cache still serves what it has.
        os.utime(entry)


def entries(root: Path) -> Iterator[CacheEntry]:
    """List the entries of every format, and the drafts that killed builds have left."""
    for path in root.glob("v[0-9]*/*/*"):
        if (named := _ENTRY.fullmatch(path.name)) and (path.parent / f".lock-{named[1][:2]}").exists():
            with suppress(OSError):  # Another process has just removed it.
                yield CacheEntry(path, named[1], _size(path), path.stat().st_mtime)


def _size(folder: Path) -> int:
    blocks = (-(-file.lstat().st_size // _BLOCK_BYTES) for file in folder.rglob("*"))
    return (1 + sum(blocks)) * _BLOCK_BYTES


def remove(doomed: Iterable[CacheEntry]) -> list[CacheEntry]:
    """Return the entries that were removed. An entry that is being built, or is read-only, stays."""
    removed = []
    for entry in doomed:
        with suppress(OSError), lock_for(entry.path.parent, entry.key).acquire(blocking=False):
            shutil.rmtree(entry.path.rename(draft_for(entry.path.parent, entry.key)))
            removed.append(entry)
    return removed


def trim(root: Path, limit: int) -> list[CacheEntry]:
    """Remove the entries that were used longest ago, until the rest take at most `limit` bytes."""
    found = sorted(entries(root), key=lambda entry: entry.used)
    excess, removed = sum(entry.bytes for entry in found) - limit, []
    for entry in found:
        if excess > 0 and time.time() - entry.used > GRACE_SECONDS and remove([entry]):
            removed.append(entry)
            excess -= entry.bytes
    return removed


def note_added(root: Path, entry: Path, limit: int) -> None:
    """Trim the cache whenever it has grown by a tenth of the limit. Doing so after each build is slow.

    A file counts the growth with one byte for each block, because processes can append to a file without a
    lock.
    """
    step = limit // _SURVEYS_PER_LIMIT
    with suppress(OSError), open(root / _GROWTH_FILE, "ab", buffering=0) as growth:
        growth.write(b"." * (_size(entry) // _BLOCK_BYTES))
        if growth.tell() * _BLOCK_BYTES >= step:
            growth.truncate(0)
            trim(root, limit - step)
