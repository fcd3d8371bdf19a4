"""Links a program or library that has the emulator inside it, and so needs nothing from the cache."""

from collections.abc import Sequence
from pathlib import Path

from ascendtile.emulator.header import initialiser
from ascendtile.emulator.stream import pack_chip
from ascendtile.hardware import CHIPS, Chip
from ascendtile.hardware.names import spellings
from ascendtile.hardware.platform_config import platform_text
from ascendtile.toolchain.compiler import Compiler
from ascendtile.toolchain.emulator import LANGUAGE_FLAGS, emulator_toolchain, private_include_flags

from .options import CcOptions, OutputKind


def link(objects: Sequence[Path], options: CcOptions, name: str, folder: Path) -> Path:
    toolchain, output = emulator_toolchain(), folder / "linked"
    is_library = options.product is OutputKind.LIBRARY
    (folder / "record.cpp").write_text(build_record(options.chip, is_library))
    # A library's calls to the emulator go to the program's copy if it has one, so that both see the same
    # device memory. Its calls to its own kernels stay inside it, whatever others are called.
    (folder / "shared.list").write_text(f"{{ {'; '.join(_entry_points(toolchain.runtime.path))}; }};")
    flags = ["-Xlinker", f"--dynamic-list={folder / 'shared.list'}"]
    if is_library:
        flags += "-shared", "-Xlinker", "--dynamic-list-data", "-Xlinker", f"-soname={name}"
    record = [*LANGUAGE_FLAGS, *private_include_flags(), str(folder / "record.cpp")]
    runtime = toolchain.runtime.path.with_name("runtime.o")
    libraries = [*options.linker, *_search_paths(options.linker), "-pthread", "-ldl"]
    # The runtime tells its own code from the kernels' by this order: see `EndOfRuntime`.
    inputs: list[str | Path] = [runtime, *record, *objects]
    toolchain.compiler.run_explained([*inputs, *options.compiler, *flags, *libraries, "-o", output])
    return output


def archive(objects: Sequence[Path], options: CcOptions, folder: Path) -> Path:
    """An archive does not contain the emulator, which `ascendtile cc` adds when it links the program."""
    given = [item for item in options.linker if item.endswith(".o")]
    Compiler(("ar",)).run(["qcs", folder / "archive.a", *objects, *given])
    return folder / "archive.a"


def _entry_points(runtime: Path) -> list[str]:
    """The symbols that the emulator exports, except weak ones, which are copies of the standard library's."""
    listing = Compiler(("nm",)).run(["--dynamic", "--defined-only", "--portability", runtime])
    return [row[0] for row in map(str.split, listing.splitlines()) if len(row) > 2 and row[1] in "TDBR"]


def _search_paths(linker: Sequence[str]) -> list[str]:
    """A library that is named by its path is found there at run time too."""
    folders = {str(Path(item).parent) for item in linker if item.startswith("/") and item.endswith(".so")}
    return [flag for folder in sorted(folders) for flag in ("-Xlinker", "-rpath", "-Xlinker", folder)]


def build_record(default: Chip | None, is_library: bool) -> str:
    """The definition of `ascendtile_build`, which `src/cann/host/settings.h` describes.

    It lists the chips of the default's architecture, or without one, all chips.
    """
    chips = sorted(
        (it for it in CHIPS if not default or it.arch is default.arch), key=lambda it: it != default
    )
    rows = ", ".join(
        initialiser((it.name, f" {' '.join(spellings(it))} ", platform_text(it), pack_chip(it)))
        for it in chips
    )
    return f"""#include "cann/host/settings.h"
extern "C" __attribute__((visibility("hidden"))) const ascendtile::BuildRecord* ascendtile_build() {{
  static const ascendtile::NamedChip chips[] = {{{rows}}};
  static const ascendtile::BuildRecord record{{chips, {len(chips)}, {str(is_library).lower()}}};
  return &record;
}}
"""
