"""Puts questions to a project's host side.

The host side is a separate process, so that a crash in a tiling function does not end Python.
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.toolchain.compiler import Compiler

from . import wire
from .linking import HostProgram, demangled
from .sources import HostSources

_CRASHES: dict[int, str] = {
    signal.SIGFPE: "divides by zero",
    signal.SIGSEGV: "uses a null or stray pointer",
    signal.SIGABRT: "aborts",
}


class Host:
    def __init__(self, sources: HostSources, root: Path) -> None:
        self._program, self._root = HostProgram(sources), root

    def describe(self) -> Any:
        """The operators and the tiling structs that are registered."""
        return self.ask("describe", b"", f"an operator's definition in {self._root}")

    def ask(self, verb: str, node: bytes, subject: str) -> Any:
        """The answer of `host_main.cpp`. `subject` names the function that is run, should it crash."""
        while symbol := (answer := self._run(verb, node, subject)).get("missing"):
            if not self._program.supply(symbol):
                cause = f"{subject} calls `{demangled([symbol])[0]}`, which the repository does not define"
                raise Error(Kind.UNSUPPORTED, cause)
        return answer

    def _run(self, verb: str, node: bytes, subject: str) -> Any:
        environment = {name: value for name, value in os.environ.items() if name != "ASCENDTILE_CHIP"}
        with tempfile.TemporaryFile() as file:
            done = subprocess.run(
                [self._program.path, str(file.fileno())],
                input=wire.text(verb) + node,
                capture_output=True,
                pass_fds=[file.fileno()],
                env=environment,
                check=False,
            )
            file.seek(0)
            answer = file.read()
        # A function that wants data or code runs again, and would print everything twice.
        if not answer.startswith((b'{"wanted"', b'{"missing"')):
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
            listing = Compiler(("addr2line",)).run(["-e", self._program.path, *places])
            known = {os.path.normpath(file) for file in self._program.files}
            for file, line in re.findall(r"^(.+):(\d+)", listing, re.MULTILINE):
                if os.path.normpath(file) in known:
                    return Span(file, int(line))
        return None
