"""Runs a user's Python script inside this process, as `python SCRIPT ARGS` would."""

import ctypes
import os
import runpy
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType
from typing import Any, TypeVar

import click

from ascendtile.diagnostics import Error
from ascendtile.emulator.checks import MAX_PAD, MAX_SEED
from ascendtile.runtime.upstream import give_torch_an_npu

_COMPAT_DIR = str(Path(__file__).parents[1] / "compat")
_Command = TypeVar("_Command", bound=Callable[..., Any])

SCRIPT_SETTINGS = {"allow_interspersed_args": False}
"""A command's `context_settings`, so that all after SCRIPT goes to the script."""


def script_arguments(command: _Command) -> _Command:
    """Give a command `script`, `args` and `--upstream-defaults`."""
    decorators = (
        click.argument("args", nargs=-1, type=click.UNPROCESSED),
        click.argument("script", type=click.Path(exists=True, dir_okay=False, path_type=Path)),
        environment_option(
            "--upstream-defaults",
            "ASCENDTILE_DEFAULTS",
            flag_value="upstream",
            help="Leave omitted pass switches off, as upstream TileLang-Ascend does.",
        ),
    )
    for decorate in decorators:
        command = decorate(command)
    return command


def emulator_options(command: _Command) -> _Command:
    """Give a command the options that say how the emulator runs a kernel."""
    decorators = (
        environment_option(
            "--cce-auto-sync",
            "ASCENDTILE_CCE_AUTO_SYNC",
            type=click.Choice(["on", "off"]),
            help="Whether to count on the sync that BiSheng adds by itself. On by default.",
        ),
        environment_option(
            "--seed",
            "ASCENDTILE_SEED",
            type=click.IntRange(0, MAX_SEED),
            metavar="N",
            help="Which random schedule to follow.",
        ),
        environment_option(
            "--schedule",
            "ASCENDTILE_SCHEDULE",
            type=click.Choice(["ordered", "random"]),
            help="Run instructions in program order, or in another order that the chip might choose.",
        ),
        environment_option(
            "--pad",
            "ASCENDTILE_PAD",
            type=click.IntRange(0, MAX_PAD),
            metavar="BYTES",
            help="Let kernels reach this far past the end of a tensor, with a warning.",
        ),
    )
    for decorate in decorators:
        command = decorate(command)
    return command


def environment_option(name: str, variable: str, **details: Any) -> Callable[[_Command], _Command]:
    """An option that only sets a variable, so that it also reaches the processes that a script starts."""

    def export(_context: click.Context, _parameter: click.Parameter, value: object) -> None:
        if value is not None and value is not False:
            os.environ[variable] = str(value)

    return click.option(name, callback=export, expose_value=False, default=None, **details)


def run_script(path: Path | str, args: Sequence[str] = ()) -> int:
    """Run the script with our `tilelang` first on the path, and return its exit status.

    Our own errors pass through; any other exception is printed as Python would print it.
    """
    argv, search_path = sys.argv, sys.path[:]
    sys.argv = [str(path), *args]
    sys.path[:0] = [_COMPAT_DIR, str(Path(path).resolve().parent)]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [_COMPAT_DIR, os.environ.get("PYTHONPATH")]))
    try:
        # A script that only loads a built library never imports `tilelang`, but still expects the device.
        if b"torch" in Path(path).read_bytes():
            give_torch_an_npu()
        runpy.run_path(str(path), run_name="__main__")
    except SystemExit as stop:
        return _exit_status(stop.code)
    except Error:
        raise
    except Exception as error:
        traceback.print_exception(type(error), error, _from_script(error.__traceback__, str(path)))
        return 1
    finally:
        sys.argv, sys.path[:] = argv, search_path
    return 0


def run_script_or_program(path: Path, args: Sequence[str]) -> int:
    """As `run_script`, but the file may also be a program that `ascendtile cc` built."""
    return _run_program(path, args) if _is_program(path) else run_script(path, args)


def _is_program(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _run_program(path: Path, args: Sequence[str]) -> int:
    try:
        return subprocess.run([path.absolute(), *args], check=False).returncode
    except OSError as error:
        raise click.UsageError(f"cannot run {path}: {error.strerror}") from None


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Also catches what C code and other processes print."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        ctypes.CDLL(None).fflush(None)
        os.dup2(kept, 1)
        os.close(kept)


def _exit_status(code: object) -> int:
    if code is None or isinstance(code, int):
        return code or 0
    print(code, file=sys.stderr)
    return 1


def _from_script(frames: TracebackType | None, path: str) -> TracebackType | None:
    while frames and frames.tb_frame.f_code.co_filename != path:
        frames = frames.tb_next
    return frames
