"""Builds a project's host side, and puts questions to it.

The host side is a separate process, so that a crash in a tiling function does not end Python.
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from ascendtile import settings
from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.diagnostics.reading import read_code
from ascendtile.toolchain import cache as disk
from ascendtile.toolchain.compiler import Compiler
from ascendtile.toolchain.emulator import (
    LANGUAGE_FLAGS,
    EmulatorToolchain,
    emulator_toolchain,
    private_include_flags,
)
from ascendtile.toolchain.objects import compile_units
from ascendtile.toolchain.preprocessing import FOR_HOST, TranslationUnit, prepare

from . import wire
from .sources import Sources

_MAIN = Path(__file__).with_name("host_main.cpp")
_FLAGS = (*LANGUAGE_FLAGS, "-O0", "-w")
# A header that serves both sides tells them apart by the chip's macros.
_AS_HOST = ("-DASCENDTILE_OPERATOR_HOST", FOR_HOST)
_CRASHES: dict[int, str] = {
    signal.SIGFPE: "divides by zero",
    signal.SIGSEGV: "uses a null or stray pointer",
    signal.SIGABRT: "aborts",
}


class Host:
    def __init__(self, sources: Sources) -> None:
        toolchain, flags = emulator_toolchain(), [*sources.host_flags(), *_AS_HOST]
        with ThreadPoolExecutor(settings.cpu_count()) as pool:
            units = list(pool.map(lambda file: prepare(toolchain.compiler, file, flags), sources.host))
        self._files = tuple(dict.fromkeys(file for unit in units for file in unit.files))
        self._program = _build(toolchain, units)

    def tiling_header(self, op_type: str) -> Path | None:
        """The file that defines the operator's tiling struct in the host's form, if one does."""
        registration = re.compile(rf"\bREGISTER_TILING_DATA_CLASS\s*\(\s*{op_type}\s*,")
        files = (Path(file) for file in self._files if os.path.isfile(file))
        return next((file for file in files if registration.search(read_code(file))), None)

    def ask(self, verb: str, node: bytes, subject: str) -> Any:
        """The answer of `host_main.cpp`. `subject` names the function that is run, should it crash."""
        environment = {name: value for name, value in os.environ.items() if name != "ASCENDTILE_CHIP"}
        with tempfile.TemporaryFile() as file:
            done = subprocess.run(
                [self._program, str(file.fileno())],
                input=wire.text(verb) + node,
                capture_output=True,
                pass_fds=[file.fileno()],
                env=environment,
                check=False,
            )
            file.seek(0)
            answer = file.read()
        # A function that wants data runs again, and would print everything twice.
        if not answer.startswith(b'{"wanted"'):
            sys.stdout.write(done.stdout.decode(errors="replace"))
            sys.stderr.write(done.stderr.decode(errors="replace"))
        if done.returncode < 0:
            what = _CRASHES.get(-done.returncode, f"dies of signal {-done.returncode}")
            raise Error(Kind.ILLEGAL, f"{subject} {what}", self._find_crash(answer))
        if done.returncode or not answer:
            raise Error(Kind.ILLEGAL, f"{subject} ends the process, with status {done.returncode}")
        return wire.decode(answer)

    def _find_crash(self, answer: bytes) -> Span | None:
        """The innermost line on the stack that belongs to the project."""
        with suppress(Error, ValueError, KeyError):
            # A frame holds the address after its call, but the one that crashed holds the instruction's.
            # The byte before is on the same line, unless that instruction is the line's first.
            places = [f"{frame - 1:#x}" for frame in wire.decode(answer)["frames"] if frame > 0]
            listing = Compiler(("addr2line",)).run(["-e", self._program, *places])
            known = {os.path.normpath(file) for file in self._files}
            for file, line in re.findall(r"^(.+):(\d+)", listing, re.MULTILINE):
                if os.path.normpath(file) in known:
                    return Span(file, int(line))
        return None


def _build(toolchain: EmulatorToolchain, units: list[TranslationUnit]) -> Path:
    def link(folder: Path) -> None:
        objects = compile_units(toolchain.compiler, units, folder, (*_FLAGS, "-g1", "-gdwarf-4"))
        runtime = toolchain.runtime.path.with_name("runtime.o")
        inputs: list[str | Path] = [*objects, main, runtime, "-pie", "-pthread", "-ldl"]
        toolchain.compiler.run_explained([*inputs, "-o", folder / "host"])
        for file in objects:
            file.unlink()

    def compile_main(folder: Path) -> None:
        search = private_include_flags()
        toolchain.compiler.run([*_FLAGS, *_AS_HOST, *search, "-c", _MAIN, "-o", folder / "main.o"])

    key = disk.digest(toolchain.key, _MAIN.read_bytes(), *_FLAGS)
    main = disk.fetch("host-main", key, compile_main) / "main.o"
    return (
        disk.fetch("hosts", disk.digest(key, disk.tools_digest(), *(unit.whole_text for unit in units)), link)
        / "host"
    )
