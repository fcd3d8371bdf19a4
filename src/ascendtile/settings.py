"""The environment variables. Each is read when it is needed, so a program may set it late."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.emulator import variables
from ascendtile.emulator.checks import CheckLevel, CheckSettings
from ascendtile.emulator.variables import Choice, Number
from ascendtile.hardware import DEFAULT_CHIP, Chip, find_chip

DEFAULT_CACHE_MIB = 2048
TORCH_NUMERICS = "ASCENDTILE_TORCH_NUMERICS"

_emulated: ContextVar[Chip | None] = ContextVar("emulated_chip", default=None)
_chosen: ContextVar[Chip | None] = ContextVar("chosen_chip", default=None)


def device() -> str:
    """`npu` or `emulator`. The default is the NPU wherever the real `torch_npu` is installed."""
    if _emulated.get():
        return "emulator"
    return Choice("ASCENDTILE_DEVICE", ("emulator", "npu")).read() or (
        "npu" if _has_torch_npu() else "emulator"
    )


def emulating() -> AbstractContextManager[None]:
    """Kernels that are compiled in the block are built for the emulator, as the current chip."""
    return overriding(_emulated, chip())


def compiling_for(chip: Chip) -> AbstractContextManager[None]:
    """Kernels that are compiled in the block are for this chip, whichever the environment names."""
    return overriding(_chosen, chip)


def chosen_chip() -> Chip | None:
    """That of the enclosing `compiling_for`."""
    return _chosen.get()


@contextmanager
def overriding(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    """Give a context variable this value until the block ends."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _has_torch_npu() -> bool:
    loaded = sys.modules.get("torch_npu")
    if loaded is not None:
        return not getattr(loaded, "__ascendtile_standin__", False)
    return _finds_torch_npu(tuple(sys.path))


@lru_cache(maxsize=1)
def _finds_torch_npu(path: tuple[str, ...]) -> bool:
    """The search is kept, since each call of a compiled function asks for the device."""
    found = PathFinder.find_spec("torch_npu", path)
    return found is not None and found.origin is not None


def chip_name() -> str | None:
    return variables.CHIP.read() or os.environ.get("TL_PLATFORM")


def chip() -> Chip:
    if chosen := _chosen.get():
        return chosen
    name = chip_name()
    return find_chip(name) if name else _emulated.get() or _installed_chip() or DEFAULT_CHIP


def _installed_chip() -> Chip | None:
    """The optimiser sizes a grid by the chip's cores, so it asks a real one which it is."""
    npu = getattr(sys.modules.get("torch_npu"), "npu", None) if device() == "npu" else None
    name = npu.get_device_name() if npu and npu.is_available() and hasattr(npu, "get_device_name") else ""
    try:
        return find_chip(name) if name else None
    except Error:
        remedy = "set ASCENDTILE_CHIP to a chip of its family with as many cores, such as Ascend910B3"
        raise Error(Kind.CONFIG, f"the installed NPU is an unknown chip, {name!r}", remedy=remedy) from None


def threads() -> int:
    return variables.THREADS.read() or cpu_count()


def checks() -> CheckSettings:
    return CheckSettings(
        level=CheckLevel[variables.CHECK.read().upper()],
        cce_auto_sync=variables.CCE_AUTO_SYNC.read() != "off",
        random_schedule=variables.SCHEDULE.read() == "random",
        seed=variables.SEED.read(),
        pad=variables.PAD.read(),
        numerics=variables.NUMERICS.read() == "1",
    )


def cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def portable() -> bool:
    """Whether to build the emulator for any CPU of this architecture, rather than for this one."""
    return Choice("ASCENDTILE_PORTABLE", ("0", "1")).read() == "1"


def matches_numerics() -> bool:
    """Whether torch is to compute on the CPU as it does on an NPU."""
    return Choice(TORCH_NUMERICS, ("0", "1")).read() == "1"


def deterministic() -> bool:
    """Whether operators are asked for the same bits in every run. By default torch decides, as on an NPU."""
    if chosen := Choice("ASCENDTILE_DETERMINISTIC", ("0", "1")).read():
        return chosen == "1"
    torch = sys.modules.get("torch")
    return bool(torch and torch.are_deterministic_algorithms_enabled())


def opbase_dir() -> Path | None:
    chosen = os.environ.get("ASCENDTILE_OPBASE")
    return Path(chosen).expanduser().absolute() if chosen else None


def cache_limit() -> int:
    """The cache's size limit, in bytes."""
    return Number("ASCENDTILE_CACHE_LIMIT", 1, 1 << 30, DEFAULT_CACHE_MIB).read() << 20


def cache_dir() -> Path:
    if chosen := os.environ.get("ASCENDTILE_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("ascendtile")
