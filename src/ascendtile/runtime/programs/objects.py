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
_GCC_FLAGS = ("-fpermissive", "-fno-gnu-unique", "-fmax-errors=3")
_CLANG_FLAGS = ("-ferror-limit=1",)
# At priority 99 a sanitizer registers the globals, and it refuses to see one twice.
_TWIN_START_UP = (".init_array", ".init_array.00099", ".fini_array.00099")


def compile_units(
    compiler: Compiler, units: Sequence[Unit], folder: Path, flags: Sequence[str]
) -> list[Path]:
    """One object file for each unit, which is left in `folder`."""
    command = [*flags, "-Wno-narrowing", *(_CLANG_FLAGS if _is_clang(compiler) else _GCC_FLAGS), "-c"]

    def compile_text(name: str, text: str) -> Path:
        source, target = folder / f"{name}.ii", folder / f"{name}.o"
        source.write_text(text, encoding="utf-8", errors="surrogateescape")
        run_compiler(compiler, [*command, source.name, "-o", target.name], folder)
        source.unlink()
        return target

    with ThreadPoolExecutor(settings.cpu_count()) as pool:
        jobs = [pool.submit(compile_text, f"unit{at}", unit.text) for at, unit in enumerate(units)]
        cube_jobs = {
            at: pool.submit(compile_text, f"cube{at}", unit.cube_text)
            for at, unit in enumerate(units)
            if unit.cube_text
        }
    objects = [job.result() for job in jobs]
    if twins := {objects[at]: job.result() for at, job in cube_jobs.items()}:
        _merge_twins(compiler, twins, folder)
    return objects


def _merge_twins(compiler: Compiler, twins: dict[Path, Path], folder: Path) -> None:
    """Fold into each object its build for cube cores, which defines the same names differently.

    The twin's code and constants are renamed, its variables give way to the other's, and its globals are
    not constructed. Only what `ascendtile/host/launcher.h` registers with a priority is.
    """
    listing = Compiler(("nm",)).run(["--defined-only", "--portability", *twins.values()])
    symbols = {row[0]: row[1] for row in map(str.split, listing.splitlines()) if len(row) > 2}
    renamed, weakened = folder / "renamed.txt", folder / "weakened.txt"
    renamed.write_text("".join(f"{name} {name}.cube\n" for name, kind in symbols.items() if kind in "TWVRn"))
    variables = [name for name, kind in symbols.items() if kind in "BD"]
    weakened.write_text("".join(f"{name}\n" for name in variables))
    edits = [f"--redefine-syms={renamed}", *(f"--remove-section={name}" for name in _TWIN_START_UP)]
    for main, twin in twins.items():
        Compiler(("objcopy",)).run([*edits, *[f"--weaken-symbols={weakened}"] * bool(variables), twin])
        run_compiler(compiler, ["-r", "-nostdlib", main, twin, "-o", folder / "merged.o"])
        (folder / "merged.o").replace(main)


def run_compiler(compiler: Compiler, arguments: Sequence[str | Path], folder: Path | None = None) -> None:
    """A failure raises its first error, at the user's line, with the compiler's whole log as its cause."""
    try:
        compiler.run(arguments, folder)
    except CompileError as error:
        raise explain(error.log, OWN_FOLDERS) from error


@cache
def _is_clang(compiler: Compiler) -> bool:
    return "clang" in compiler.run(["--version"])
