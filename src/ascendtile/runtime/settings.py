"""The environment variables. Each is read when it is needed, so a program may set it late."""

import os
import sys
from importlib.machinery import PathFinder
from pathlib import Path

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import DEFAULT_CHIP, Chip, find_chip

MAX_THREADS = 1024


def choice(name: str, allowed: tuple[str, ...], default: str = "") -> str:
    value = os.environ.get(name, "").strip().lower()
    if value and value not in allowed:
        raise Error(Kind.CONFIG, f"{name} is {value!r}", remedy=f"set it to one of {', '.join(allowed)}")
    return value or default


def device() -> str:
    """`npu` or `emulator`: as asked, or else the NPU wherever the real `torch_npu` is installed."""
    return choice("ASCENDTILE_DEVICE", ("emulator", "npu")) or ("npu" if _has_torch_npu() else "emulator")


def _has_torch_npu() -> bool:
    loaded = sys.modules.get("torch_npu")
    if loaded is not None:
        return not getattr(loaded, "__ascendtile_standin__", False)
    found = PathFinder.find_spec("torch_npu")
    return found is not None and found.origin is not None


def chip() -> Chip:
    name = os.environ.get("ASCENDTILE_CHIP") or os.environ.get("TL_PLATFORM")
    return find_chip(name) if name else DEFAULT_CHIP


def threads() -> int:
    value = os.environ.get("ASCENDTILE_THREADS", "").strip()
    if not value:
        return cpu_count()
    if not (value.isdecimal() and len(value) < 5 and 1 <= int(value) <= MAX_THREADS):
        raise Error(Kind.CONFIG, f"ASCENDTILE_THREADS is {value!r}", remedy=f"set it to 1 to {MAX_THREADS}")
    return int(value)


def cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def portable() -> bool:
    """Whether to build the emulator for any CPU of this architecture, rather than for this one."""
    return choice("ASCENDTILE_PORTABLE", ("0", "1")) == "1"


def cache_dir() -> Path:
    if chosen := os.environ.get("ASCENDTILE_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("ascendtile")
