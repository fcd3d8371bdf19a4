"""Built files on disk, found by a hash of all that went into them.

An entry is a folder that appears by one rename, so a reader never sees half of one. Its manifest holds
the hash of each file, so one that was damaged later is a miss.
"""

import atexit
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from ascendtile.diagnostics import Diagnostic, Error, Kind, warn

from . import settings

FORMAT = 1
MANIFEST = "manifest.json"
_DRAFT_PREFIX = ".draft-"


def digest(*parts: str | bytes) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        hasher.update(len(data).to_bytes(8, "little") + data)
    return hasher.hexdigest()[:32]


def digest_files(root: Path, files: Iterable[Path]) -> str:
    return digest(*(digest(str(file.relative_to(root)), file.read_bytes()) for file in sorted(files)))


def fetch(shelf: str, key: str, build: Callable[[Path], None]) -> Path:
    """The folder for `key`. If there is no sound one, `build` first fills an empty folder."""
    entry = settings.cache_dir() / f"v{FORMAT}" / shelf / key
    if _is_sound(entry):
        return entry
    try:
        return _build_once(entry, build)
    except OSError as error:
        cause = f"cannot write to the cache in {settings.cache_dir()}: {error.strerror or error}"
        warn(
            Diagnostic(Kind.CONFIG, cause, remedy="set ASCENDTILE_CACHE_DIR; until then builds are not kept")
        )
    try:
        return _build_once(_private_root() / shelf / key, build)
    except OSError as error:
        raise Error(Kind.CONFIG, f"cannot write a build anywhere: {error}") from None


def find(shelf: str, key: str) -> Path | None:
    """The folder for `key`, if there is a sound one."""
    entry = settings.cache_dir() / f"v{FORMAT}" / shelf / key
    return entry if _is_sound(entry) else None


def _build_once(entry: Path, build: Callable[[Path], None]) -> Path:
    from filelock import FileLock

    entry.parent.mkdir(parents=True, exist_ok=True)
    # The system drops the lock of a killed process. Keys share a few lock files, which are never removed.
    group = entry.name[:2]
    with FileLock(entry.parent / f".lock-{group}"):
        if not _is_sound(entry):
            # No other build of this group is running, so its drafts are what killed ones left behind.
            for draft in entry.parent.glob(f"{_DRAFT_PREFIX}{group}*"):
                shutil.rmtree(draft, ignore_errors=True)
            _publish(entry, build)
    return entry


def _publish(entry: Path, build: Callable[[Path], None]) -> None:
    draft = entry.with_name(f"{_DRAFT_PREFIX}{entry.name}-{os.urandom(4).hex()}")
    draft.mkdir()
    try:
        build(draft)
        (draft / MANIFEST).write_text(_describe(draft))
        if entry.is_file() or entry.is_symlink():
            entry.unlink()
        shutil.rmtree(entry, ignore_errors=True)
        draft.rename(entry)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _describe(folder: Path) -> str:
    files = sorted(file for file in folder.iterdir() if file.name != MANIFEST and file.is_file())
    return json.dumps({"format": FORMAT, "files": {file.name: digest(file.read_bytes()) for file in files}})


def _is_sound(entry: Path) -> bool:
    try:
        return (entry / MANIFEST).read_bytes() == _describe(entry).encode()
    except OSError:
        return False


@cache
def _private_root() -> Path:
    root, owner = Path(tempfile.mkdtemp(prefix="ascendtile-")), os.getpid()

    @atexit.register
    def remove_unless_forked() -> None:
        if os.getpid() == owner:
            shutil.rmtree(root, ignore_errors=True)

    return root
