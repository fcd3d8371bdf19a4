"""The one writer of users' files.

A file is written whole or not at all. One that is replaced keeps its mode and owner, and a link stays a link:
its target is what is written.
"""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from .errors import Error, Kind

_STREAM_NAMES = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


def check_outputs(
    outputs: Iterable[Path], inputs: Iterable[str | Path] = (), remedy: str = "name another file"
) -> None:
    """Refuse outputs that are one of the inputs, or each other, by whatever path or link."""
    written: dict[object, Path] = {}
    for output in outputs:
        if _is_stream(output):
            continue
        if (identity := _identity(output)) in written:
            raise Error(Kind.ARGUMENT, f"the outputs {written[identity]} and {output} are the same file")
        written[identity] = output
    for source in inputs:
        if os.path.exists(source) and (clash := written.get(_identity(source))):
            cause = f"writing {clash} would replace the input {source}"
            raise Error(Kind.ARGUMENT, cause, remedy=remedy)


@contextmanager
def writing(path: Path, executable: bool = False) -> Iterator[BinaryIO]:
    """Yield a draft that replaces the file if the block succeeds. A pipe or device is written directly."""
    try:
        with path.open("ab") if _is_stream(path) else _draft(path, executable) as file:
            yield file
    except OSError as error:
        raise Error(Kind.ARGUMENT, f"cannot write {path}: {error.strerror}") from None


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Write all the files or none, and make their folders."""
    check_outputs(contents)
    with ExitStack() as drafts:
        for path, data in contents.items():
            if _is_stream(path):
                raise Error(Kind.ARGUMENT, f"cannot write {path}: it is not a regular file")
            with suppress(OSError):  # If this fails, opening the draft reports the reason.
                path.parent.mkdir(parents=True, exist_ok=True)
            with drafts.enter_context(writing(path)) as file:
                file.write(data)


@contextmanager
def _draft(path: Path, executable: bool) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(path))
    old = target.stat() if os.path.lexists(target) else None
    if old and not os.access(target, os.W_OK):
        raise Error(Kind.ARGUMENT, f"cannot write {path}: it is read-only")
    draft = target.with_name(f".{os.urandom(8).hex()}.part")
    # Until the draft has the old file's mode, nobody else may open it.
    mode = 0o600 if old else 0o777 if executable else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        if old:
            _inherit(draft, old, executable)
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _inherit(draft: Path, old: os.stat_result, executable: bool) -> None:
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(PermissionError):
            os.chown(draft, owner, group)
    mode = stat.S_IMODE(old.st_mode)
    # When a program replaces a plain file, whoever could read the file may run the program.
    draft.chmod(mode | (mode & 0o444) >> 2 if executable and not mode & 0o111 else mode)


def _is_stream(path: Path) -> bool:
    """The standard output counts even if the shell sends it to a file, as others write there too."""
    return str(path).startswith(_STREAM_NAMES) or (os.path.exists(path) and not os.path.isfile(path))


def _identity(path: str | Path) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
