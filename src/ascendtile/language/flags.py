"""Hand-written synchronisation."""

from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import ARCHS, Pipe

from .context import builder
from .values import index


def _pipe(name: Any) -> Pipe:
    if str(name).upper() not in Pipe.__members__:
        known = ", ".join(pipe.name.lower() for pipe in Pipe)
        raise Error(Kind.ARGUMENT, f"there is no pipe {name!r}", remedy=f"use one of {known}")
    return Pipe[str(name).upper()]


def _id(value: Any) -> Any:
    found = index(value, "a flag's id")
    if isinstance(found, int) and not 0 <= found <= 15:
        raise Error(Kind.ILLEGAL, f"there is no flag {found}")
    return found


def _add_flag(wait: bool, src: str, dst: str, flag_id: Any) -> None:
    source, target = _pipe(src), _pipe(dst)
    if not any(arch.names_event(source, target) for arch in ARCHS):
        raise Error(Kind.ILLEGAL, f"there is no flag from {source} to {target}", remedy="use a barrier")
    builder().add(ir.Flag(wait, source, target, _id(flag_id)))


def set_flag(src: str, dst: str, eventId: Any) -> None:
    """Raise a flag for pipe `dst` once pipe `src` has finished its earlier work."""
    _add_flag(False, src, dst, eventId)


def wait_flag(src: str, dst: str, eventId: Any) -> None:
    """Hold pipe `dst` until pipe `src` has raised the flag, and lower it."""
    _add_flag(True, src, dst, eventId)


def pipe_barrier(pipe: str) -> None:
    """Let one pipe, or `"all"`, finish its work before it starts more."""
    builder().add(ir.Barrier(None if str(pipe).upper() == "ALL" else _pipe(pipe)))


def barrier_all() -> None:
    """Let every pipe of this core finish its work."""
    builder().add(ir.Barrier(None))


def set_cross_flag(pipe: str, flag: Any, mode: int = 2) -> None:
    """Signal other cores once `pipe` gets here.

    Mode 2 is between a block's cube and vector cores, 1 between its vector cores, and 0 between blocks.
    """
    if mode not in (0, 1, 2):
        raise Error(Kind.ARGUMENT, f"a cross flag's mode is 0, 1 or 2, not {mode!r}")
    builder().add(ir.SetCross(_pipe(pipe), _id(flag), int(mode)))


def wait_cross_flag(flag: Any, pipe: str = "") -> None:
    """Hold this core until the flag is signalled. The cube waits for both vector cores."""
    builder().add(ir.WaitCross(_id(flag)))


def sync_all() -> None:
    """Hold every core of the launch until all are here. The grid must fit the chip."""
    builder().add(ir.SyncAll())
