"""Finding and running a C++ compiler."""

import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ascendtile.diagnostics import Error, Kind
from ascendtile.emulator import INCLUDE_DIR

from .sources import explain

OWN_FOLDERS = (f"{INCLUDE_DIR}/", "<cann>")
"""Where the headers are that stand in for CANN's. An error is never reported at one of their lines."""
# Variables through which a compiler finds headers, libraries and its own parts.
_SEARCH_PATHS = ("CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX")


class CompileError(Error):
    """The compiler refused its input. `log` is all that it printed."""

    def __init__(self, log: str) -> None:
        super().__init__(Kind.TOOLCHAIN, f"the C++ compiler failed\n{log.rstrip()}")
        self.log = log


def stamp(file: Path) -> tuple[str, int, int] | None:
    """A value that tells one installed version of a file from the next, or None if the file is absent."""
    try:
        status = file.stat()
    except OSError:
        return None
    return str(file.resolve()), status.st_size, status.st_mtime_ns


@dataclass(frozen=True, slots=True)
class Compiler:
    command: tuple[str, ...]

    @property
    def identity(self) -> str:
        """A text that changes with the compiler. Asking for its version would double a cache hit's time."""
        stamps = [stamp(Path(found)) for found in map(shutil.which, self.command) if found]
        return repr((self.command, stamps, [os.environ.get(name) for name in _SEARCH_PATHS]))

    @property
    def is_clang(self) -> bool:
        return "__clang__" in _predefined_macros(self)

    @property
    def is_for_arm(self) -> bool:
        return "__aarch64__" in _predefined_macros(self)

    def run(self, arguments: Sequence[str | Path], folder: Path | None = None) -> str:
        """Run the compiler in `folder`, and return what it printed."""
        try:
            done = subprocess.run(
                [*self.command, *map(str, arguments)],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                check=False,
            )
        except OSError as error:
            raise Error(Kind.TOOLCHAIN, f"cannot run {self.command[0]}: {error.strerror}") from None
        log = done.stdout.decode(errors="replace")
        if done.returncode:
            raise CompileError(log or f"{self.command[0]} ended with status {done.returncode}")
        return log

    def run_explained(self, arguments: Sequence[str | Path], folder: Path | None = None) -> None:
        """Run on hand-written code. A failure raises the first error in the log, at the user's line."""
        try:
            self.run(arguments, folder)
        except CompileError as error:
            raise explain(error.log, OWN_FOLDERS) from error


@cache
def _predefined_macros(compiler: Compiler) -> frozenset[str]:
    return frozenset(compiler.run(["-dM", "-E", "-x", "c++", os.devnull]).split())


def find_host_compiler() -> Compiler:
    """`CXX` if it is set, and otherwise the first of g++, clang++ and c++ on the path."""
    try:
        chosen = shlex.split(os.environ.get("CXX", ""))
    except ValueError as error:
        raise Error(Kind.CONFIG, f"CXX is not a command: {error}") from None
    for name in chosen[:1] or ("g++", "clang++", "c++"):
        if found := shutil.which(name):
            return Compiler((os.path.abspath(found), *chosen[1:]))
    if chosen:
        cause = f"CXX names {chosen[0]!r}, which is not installed: install it or unset CXX"
        raise Error(Kind.TOOLCHAIN, cause)
    cause = "no C++ compiler found: install g++ or clang++ (on Debian, `apt install g++`)"
    raise Error(Kind.TOOLCHAIN, cause)


def find_clang() -> Compiler | None:
    """`clang++` on the path, or else the newest that has a version in its name."""
    names = ("clang++", *(f"clang++-{version}" for version in range(30, 13, -1)))
    found = next(filter(None, map(shutil.which, names)), None)
    return Compiler((os.path.abspath(found),)) if found else None


@cache
def cpu_features() -> tuple[str, ...]:
    """The CPU's features, on which `-march=native` depends, if the system lists them."""
    try:
        with open("/proc/cpuinfo") as lines:
            found = next((line for line in lines if line.startswith(("flags", "Features"))), "")
    except OSError:
        return ()
    return tuple(found.partition(":")[2].split())


def native_flags() -> tuple[str, ...]:
    if not cpu_features():
        return ()
    return {"x86_64": ("-march=native",), "aarch64": ("-mcpu=native",)}.get(platform.machine(), ())
