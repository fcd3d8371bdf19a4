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

from ascendtile import settings
from ascendtile.diagnostics import Diagnostic, Error, Kind, warn

from . import cache_space

FORMAT = 1
MANIFEST = "manifest.json"
_PROBE_BYTES = 4 << 20


def digest(*parts: str | bytes) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        hasher.update(len(data).to_bytes(8, "little") + data)
    return hasher.hexdigest()[:32]


def digest_files(root: Path, files: Iterable[Path]) -> str:
    return digest(*(digest(str(file.relative_to(root)), file.read_bytes()) for file in sorted(files)))


@cache
def tools_digest() -> str:
    """Covers this package's Python, which decides how a hand-written source is rewritten and compiled."""
    folder = Path(__file__).parent
    return digest_files(folder, folder.rglob("*.py"))


def find(namespace: str, key: str) -> Path | None:
    """The folder for `key`, or None if it is missing or damaged."""
    entry = _place(namespace, key)
    cache_space.mark_used(entry)
    return entry if _is_sound(entry) else None


def fetch(namespace: str, key: str, build: Callable[[Path], None]) -> Path:
    """The folder for `key`. If it is missing or damaged, `build` first fills an empty folder."""
    if found := find(namespace, key):
        return found
    root, limit = settings.cache_dir(), settings.cache_limit()
    try:
        entry = _build_once(_place(namespace, key), build)
    except OSError as error:
        cause = f"cannot write to the cache in {root}: {error.strerror or error}"
        remedy = "make room or set ASCENDTILE_CACHE_DIR; until then builds are not kept"
        warn(Diagnostic(Kind.CONFIG, cause, remedy=remedy))
    else:
        cache_space.note_added(root, entry, limit)
        return entry
    try:
        return _build_once(_private_root() / namespace / key, build)
    except OSError as error:
        raise Error(Kind.CONFIG, f"cannot write a build anywhere: {error}") from None


def saved_text(namespace: str, name: str, text: str) -> Path:
    """A file called `name` that holds `text`. Equal texts get the same path, which a key may include."""

    def write(folder: Path) -> None:
        (folder / name).write_text(text, encoding="utf-8", errors="surrogateescape")

    return fetch(namespace, digest(name, text), write) / name


def _place(namespace: str, key: str) -> Path:
    return settings.cache_dir() / f"v{FORMAT}" / namespace / key


def _build_once(entry: Path, build: Callable[[Path], None]) -> Path:
    entry.parent.mkdir(parents=True, exist_ok=True)
    with cache_space.lock_for(entry.parent, entry.name):
        if not _is_sound(entry):
            # No other build is running under this lock, so any draft here was left by a killed build.
            for draft in entry.parent.glob(f"{cache_space.DRAFT_PREFIX}{entry.name[:2]}*"):
                shutil.rmtree(draft, ignore_errors=True)
            _publish(entry, build)
    return entry


def _publish(entry: Path, build: Callable[[Path], None]) -> None:
    draft = cache_space.draft_for(entry.parent, entry.name)
    draft.mkdir()
    try:
        build(draft)
        (draft / MANIFEST).write_text(_describe(draft))
        if entry.is_file() or entry.is_symlink():
            entry.unlink()
        shutil.rmtree(entry, ignore_errors=True)
        draft.rename(entry)
    except Error:
        # A compiler that runs out of disk space just fails. This write then raises the real reason.
        (draft / ".probe").write_bytes(bytes(_PROBE_BYTES))
        raise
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
