"""A checkout of CANN's `opbase`, which has the `atvoss` schedules that many of the 950's operators use.

Only the schedules are taken from it, and the few helpers that ascendtile has no version of.
"""

import re
from pathlib import Path

from ascendtile import settings
from ascendtile.diagnostics import Error, Kind
from ascendtile.toolchain.sources.cann_headers import write_header

_SCHEDULES = re.compile(r"(?:op_common/)?atvoss/")
_INCLUDE_FOLDERS = ("pkg_inc", "pkg_inc/op_common", "include", "include/op_common")
_TILING = "src/op_common/atvoss"


def checkout() -> Path | None:
    folder = settings.opbase_dir()
    if folder and not (folder / _TILING).is_dir():
        cause = f"ASCENDTILE_OPBASE names no checkout of opbase: there is no {folder / _TILING}"
        raise Error(Kind.CONFIG, cause)
    return folder


def locate(name: str) -> Path | None:
    """The header that is included with this name."""
    folder = checkout()
    if not folder or (write_header(name, ()) and not _SCHEDULES.match(name)):
        return None
    return next(filter(Path.is_file, (folder / inner / name for inner in _INCLUDE_FOLDERS)), None)


def tiling_folders() -> list[Path]:
    """Where the schedules' tiling functions are defined."""
    return [folder / _TILING] if (folder := checkout()) else []
