"""Compiles and links a project's host side."""

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from ascendtile import settings
from ascendtile.diagnostics import Error
from ascendtile.toolchain import cache as disk
from ascendtile.toolchain.compiler import CompileError, Compiler
from ascendtile.toolchain.emulator import LANGUAGE_FLAGS, emulator_toolchain, private_include_flags
from ascendtile.toolchain.host_side import MACROS, HostSideCompiler

from .sources import HostSources

_MAIN = Path(__file__).with_name("host_main.cpp")
_FLAGS = (*LANGUAGE_FLAGS, "-O0", "-w")
_UNDEFINED = re.compile(r"undefined (?:reference to [`']|symbol: )([\w.$]+)")
_STUB = 'extern "C" void stub{0}() asm("{1}");\nvoid stub{0}() {{ ascendtile_missing("{1}"); }}\n'


class Frame(NamedTuple):
    """What makes a program of a host side's objects: the linker's inputs before them and after them."""

    before: Sequence[str | Path]
    after: Sequence[str | Path] = ()
    compiler_flags: Sequence[str] = ()


class HostProgram:
    """The host side as an executable.

    If the sources come with a library of others, a function that none of them defines becomes a stub, which
    says that it was called. So only the part of the library that runs is ever compiled.
    """

    def __init__(self, sources: HostSources, frame: Frame | None = None) -> None:
        """By default it is a program that answers the questions of `host.py`."""
        self._sources, self._toolchain = sources, emulator_toolchain()
        self._frame = frame or Frame((self._main(), self._toolchain.runtime.path.with_name("runtime.o")))
        self._compiler = HostSideCompiler(self._toolchain.compiler, self._frame.compiler_flags)
        self.files: set[str] = set()
        """The user's files that went into it."""
        with ThreadPoolExecutor(settings.cpu_count()) as pool:
            self._objects = list(pool.map(self._compile, sources.files))
        self.path = self._link()

    def supply(self, symbol: str) -> bool:
        """Link the library's source that defines a stub's function, if there is one."""
        if is_found := self._take_from_library(symbol):
            self.path = self._link()
        return is_found

    def _take_from_library(self, symbol: str) -> bool:
        assert self._sources.library
        failure = None
        for file in self._sources.library(demangled([symbol])[0]):
            try:
                compiled = self._compile(file)
            except Error as error:
                failure = failure or error
                continue
            if compiled not in self._objects and symbol in _defined_in(compiled):
                self._objects.append(compiled)
                return True
        if failure:
            raise failure
        return False

    def _compile(self, file: Path) -> Path:
        unit = self._compiler.prepare(file, self._sources.flags(file))
        self.files.update(unit.files)
        return self._compiler.compile(unit)

    def _link(self) -> Path:
        if not self._sources.library:
            return self._executable(())
        while True:
            symbols = self._undefined()
            # A stub can stand for a function, but not for a variable or a virtual table.
            names = zip(symbols, demangled(symbols), strict=True)
            functions = [symbol for symbol, name in names if "(" in name or name == symbol]
            if not any(self._take_from_library(symbol) for symbol in symbols if symbol not in functions):
                return self._executable(functions)

    def _undefined(self) -> list[str]:
        def try_link(folder: Path) -> None:
            found: Iterable[str] = ()
            try:
                self._toolchain.compiler.run([*self._inputs(), "-Wl,--no-demangle", "-o", folder / "host"])
            except CompileError as error:
                found = sorted(set(_UNDEFINED.findall(error.log)))
            (folder / "host").unlink(missing_ok=True)
            (folder / "undefined").write_text("\n".join(found))

        key = disk.digest(*map(str, self._inputs()))
        return (disk.fetch("host-symbols", key, try_link) / "undefined").read_text().split()

    def _executable(self, stubbed: Sequence[str]) -> Path:
        def link(folder: Path) -> None:
            stubs = "".join(_STUB.format(*each) for each in enumerate(stubbed))
            (folder / "stubs.cpp").write_text(f'extern "C" void ascendtile_missing(const char*);\n{stubs}')
            inputs = [*([folder / "stubs.cpp"] if stubs else []), *self._inputs()]
            self._toolchain.compiler.run_explained([*_FLAGS, *inputs, "-o", folder / "host"])

        return disk.fetch("hosts", disk.digest(*map(str, self._inputs()), *stubbed), link) / "host"

    def _inputs(self) -> list[str | Path]:
        return [
            *self._frame.before,
            *self._objects,
            *self._frame.after,
            "-pie",
            "-rdynamic",
            "-pthread",
            "-ldl",
        ]

    def _main(self) -> Path:
        def build(folder: Path) -> None:
            flags = [*_FLAGS, *MACROS, *private_include_flags()]
            self._toolchain.compiler.run([*flags, "-c", _MAIN, "-o", folder / "main.o"])

        key = disk.digest(self._toolchain.key, _MAIN.read_bytes(), *_FLAGS)
        return disk.fetch("host-main", key, build) / "main.o"


def demangled(symbols: Sequence[str]) -> list[str]:
    return Compiler(("c++filt",)).run(symbols).splitlines() if symbols else []


def _defined_in(compiled: Path) -> set[str]:
    listing = Compiler(("nm",)).run(["--defined-only", "--extern-only", "--portability", compiled])
    return {line.partition(" ")[0] for line in listing.splitlines()}
