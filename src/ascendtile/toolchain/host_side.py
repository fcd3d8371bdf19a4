"""Compiles the host side of an operator: its definition, inference and tiling.

An operator has many small sources, so they share a precompiled header, and each object is cached by itself.
"""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ascendtile.emulator import INCLUDE_DIR

from . import cache as disk
from .compiler import Compiler
from .emulator import LANGUAGE_FLAGS
from .objects import compile_units
from .preprocessing import FOR_HOST, KEEP_KEYWORDS, TranslationUnit, finish, preprocess
from .sources.cann_headers import HOST_ALIASES

# The debug information gives the line of a crash.
FLAGS = (*LANGUAGE_FLAGS, "-O0", "-w", "-g1", "-gdwarf-4")
# A header that serves both sides tells them apart by the chip's macros.
MACROS = ("-DASCENDTILE_OPERATOR_HOST", FOR_HOST)
_PRELUDE = "ascendtile/opbase/prelude.h"
_INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


class HostSideCompiler:
    def __init__(self, compiler: Compiler, flags: Sequence[str] = ()) -> None:
        """`flags` go to the compiler proper."""
        self._compile_flags = (*FLAGS, *flags)
        self._compiler, self._prelude = compiler, INCLUDE_DIR / _PRELUDE
        self._flags = [*MACROS, "-idirafter", str(alias_folder())]
        # Only GCC's preprocessor can leave a precompiled header for the compiler to load.
        if not self._compiler.is_clang:
            self._prelude = _precompiled_prelude(compiler)
            self._flags += [*FLAGS, "-fpch-preprocess", "-fno-working-directory"]

    def prepare(self, file: Path, flags: Sequence[str]) -> TranslationUnit:
        """`flags` go to the preprocessor."""
        return finish([preprocess(self._compiler, file, [*flags, *self._flags], prelude=self._prelude)])

    def compile(self, unit: TranslationUnit) -> Path:
        """The unit's object file, in the cache."""

        def build(folder: Path) -> None:
            [compiled] = compile_units(self._compiler, [unit], folder, self._compile_flags, to_run=False)
            compiled.rename(folder / "unit.o")

        # The text names the precompiled header by its key.
        key = disk.digest(self._compiler.identity, *self._compile_flags, unit.whole_text)
        return disk.fetch("host-objects", key, build) / "unit.o"


def _precompiled_prelude(compiler: Compiler) -> Path:
    flags = [*FLAGS, "-I", str(INCLUDE_DIR), KEEP_KEYWORDS, *MACROS, "-x", "c++-header"]

    def build(folder: Path) -> None:
        (folder / "prelude.h").write_text(f'#include "{_PRELUDE}"\n')
        compiler.run([*flags, "-c", "prelude.h", "-o", "prelude.h.gch"], folder)

    key = disk.digest(compiler.identity, *flags, _prelude_digest())
    return disk.fetch("host-prelude", key, build) / "prelude.h"


@cache
def _prelude_digest() -> str:
    """Covers those of our headers that the prelude includes."""
    found, waiting = set(), [INCLUDE_DIR / _PRELUDE]
    while waiting:
        if (file := waiting.pop()) not in found:
            found.add(file)
            waiting += (INCLUDE_DIR / name for name in _INCLUDE.findall(file.read_text()))
    return disk.digest_files(INCLUDE_DIR, found)


def alias_folder() -> Path:
    """CANN's host headers, all at once, since each one that is missed costs a run of the preprocessor."""

    def write(folder: Path) -> None:
        for name, text in HOST_ALIASES.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    return disk.fetch("host-headers", disk.digest(repr(HOST_ALIASES)), write)
