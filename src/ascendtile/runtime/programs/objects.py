"""Compiles prepared units to object files."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from ascendtile.ascendc import explain
from ascendtile.runtime import settings
from ascendtile.runtime.toolchains.compiler import CompileError, Compiler

from .preparing import OWN_FOLDERS, Unit

# BiSheng is a Clang, and takes some things that GCC does not unless it is told to. A unique symbol would
# be shared by all libraries in a process, although their kernels have only a name in common.
_GCC_FLAGS = ("-fpermissive", "-fno-gnu-unique", "-fmax-errors=1")
_CLANG_FLAGS = ("-ferror-limit=1",)


def compile_units(
    compiler: Compiler, units: Sequence[Unit], folder: Path, flags: Sequence[str]
) -> list[Path]:
    """The object files, which are left in `folder`."""
    command = [*flags, "-Wno-narrowing", *(_CLANG_FLAGS if _is_clang(compiler) else _GCC_FLAGS), "-c"]

    def compile_one(index: int, unit: Unit) -> Path:
        source, target = folder / f"unit{index}.ii", folder / f"unit{index}.o"
        source.write_text(unit.text, encoding="utf-8", errors="surrogateescape")
        run_compiler(compiler, [*command, source.name, "-o", target.name], folder)
        source.unlink()
        return target

    with ThreadPoolExecutor(settings.cpu_count()) as pool:
        return list(pool.map(compile_one, range(len(units)), units))


def run_compiler(compiler: Compiler, arguments: Sequence[str | Path], folder: Path | None = None) -> None:
    """A failure raises its first error, at the user's line, with the compiler's whole log as its cause."""
    try:
        compiler.run(arguments, folder)
    except CompileError as error:
        raise explain(error.log, OWN_FOLDERS) from error


@cache
def _is_clang(compiler: Compiler) -> bool:
    return "clang" in compiler.run(["--version"])
