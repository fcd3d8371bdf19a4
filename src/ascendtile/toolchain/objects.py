"""Compiles prepared units to object files."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ascendtile import settings

from .compiler import Compiler
from .device_objects import compile_device_code
from .preprocessing import TranslationUnit

# BiSheng is a Clang, and takes some things that GCC does not unless it is told to. A unique symbol would
# be shared by all libraries in a process, although their kernels have only a name in common.
_GCC_FLAGS = ("-fpermissive", "-fno-gnu-unique", "-fmax-errors=3")
_CLANG_FLAGS = ("-ferror-limit=1",)
# A sanitizer registers the globals at priority 99, and it refuses to see a global twice.
_CUBE_START_UP = (".init_array", ".init_array.00099", ".fini_array.00099")


def compile_units(
    compiler: Compiler,
    units: Sequence[TranslationUnit],
    folder: Path,
    flags: Sequence[str],
    to_run: bool = True,
) -> list[Path]:
    """One object file for each unit, which is left in `folder`.

    With `to_run`, device code is checked against BiSheng's rules, and is made to announce its loads and
    stores.
    """
    command = [*flags, "-Wno-narrowing", *(_CLANG_FLAGS if compiler.is_clang else _GCC_FLAGS)]

    def compile_text(name: str, text: str, unit: TranslationUnit) -> Path:
        source, target = folder / f"{name}.ii", folder / f"{name}.o"
        source.write_text(text, encoding="utf-8", errors="surrogateescape")
        if to_run and unit.device.lines:
            compile_device_code(compiler, command, source, unit.device, target)
        else:
            compiler.run_explained([*command, "-c", source.name, "-o", target.name], folder)
        for file in set(folder.glob(f"{name}[._]*")) - {target}:
            file.unlink()
        return target

    with ThreadPoolExecutor(settings.cpu_count()) as pool:
        jobs = [pool.submit(compile_text, f"unit{at}", unit.text, unit) for at, unit in enumerate(units)]
        cube_jobs = {
            at: pool.submit(compile_text, f"cube{at}", unit.cube_text, unit)
            for at, unit in enumerate(units)
            if unit.cube_text
        }
    objects = [job.result() for job in jobs]
    if cube_objects := {objects[at]: job.result() for at, job in cube_jobs.items()}:
        _merge_cube_objects(compiler, cube_objects, folder)
    return objects


def _merge_cube_objects(compiler: Compiler, cube_objects: dict[Path, Path], folder: Path) -> None:
    """Fold into each object its build for cube cores, which defines the same names differently.

    The cube object's code and constants are renamed, and its variables give way to the main object's.
    Its global constructors are dropped, except those that `ascendtile/host/launcher.h` gives a priority.
    """
    listing = Compiler(("nm",)).run(["--defined-only", "--portability", *cube_objects.values()])
    symbols = {row[0]: row[1] for row in map(str.split, listing.splitlines()) if len(row) > 2}
    renamed, weakened = folder / "renamed.txt", folder / "weakened.txt"
    renamed.write_text("".join(f"{name} {name}.cube\n" for name, kind in symbols.items() if kind in "TWVRn"))
    variables = [name for name, kind in symbols.items() if kind in "BD"]
    weakened.write_text("".join(f"{name}\n" for name in variables))
    edits = [f"--redefine-syms={renamed}", *(f"--remove-section={name}" for name in _CUBE_START_UP)]
    if variables:
        edits.append(f"--weaken-symbols={weakened}")
    for main, cube in cube_objects.items():
        Compiler(("objcopy",)).run([*edits, cube])
        compiler.run_explained(["-r", "-nostdlib", main, cube, "-o", folder / "merged.o"])
        (folder / "merged.o").replace(main)
