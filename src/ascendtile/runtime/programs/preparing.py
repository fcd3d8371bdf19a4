"""Turns a source and all that it includes into one text that the host compiler takes."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ascendtile.ascendc import Kernel, explain
from ascendtile.ascendc.cann_headers import launch_function, write_header
from ascendtile.ascendc.compiler_log import missing_header
from ascendtile.ascendc.units import Scan, rewrite_preprocessed, scan_preprocessed
from ascendtile.emulator import INCLUDE_DIR
from ascendtile.runtime.toolchains.compiler import CompileError, Compiler

OWN_FOLDERS = (f"{INCLUDE_DIR}/", "<cann>")
_PREPROCESS = (
    *("-E", "-x", "c++", "-std=c++17", "-w"),
    *("-DASCENDTILE_KEEP_KEYWORDS", "-D__NPU_ARCH__=2201", "-D__CCE_AICORE__=220"),
    *("-include", str(INCLUDE_DIR / "ascendtile/host/prelude.h")),
)


@dataclass(frozen=True, slots=True)
class Unit:
    text: str
    """Plain C++ that needs no other file. Its line markers name the user's files and lines."""
    files: tuple[str, ...]
    """The user's files that went into it."""
    kernels: tuple[Kernel, ...]
    launches: int


def prepare(compiler: Compiler, path: Path, flags: Sequence[str] = (), auto_sync: bool = True) -> Unit:
    """`flags` go to the preprocessor."""
    return finish(preprocess(compiler, path, flags), auto_sync)


def preprocess(
    compiler: Compiler, path: Path, flags: Sequence[str], kernels: Callable[[], Sequence[Kernel]] = tuple
) -> Scan:
    """`kernels` gives those of other files, if this one includes a header that CANN makes from one."""
    with tempfile.TemporaryDirectory(prefix="ascendtile-") as scratch:
        output, headers = Path(scratch, "unit.ii"), Path(scratch, "cann")
        # The emulator's headers come first, in case the user's flags lead to CANN's own.
        search = ["-I", str(INCLUDE_DIR), *flags, "-I", str(headers)]
        while True:
            try:
                compiler.run([*_PREPROCESS, *search, path.absolute(), "-o", output])
                break
            except CompileError as error:
                _supply_header(error.log, headers, kernels)
        text = output.read_text(encoding="utf-8", errors="surrogateescape")
    return scan_preprocessed(text.replace(str(headers), "<cann>"), OWN_FOLDERS)


def _supply_header(log: str, folder: Path, kernels: Callable[[], Sequence[Kernel]]) -> None:
    name = missing_header(log)
    text = name and write_header(name, kernels() if name.startswith("aclrtlaunch_") else ())
    if not name or not text or (folder / name).exists():
        raise explain(log, (*OWN_FOLDERS, str(folder))) from None
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)


def finish(scan: Scan, auto_sync: bool = True, exported: Sequence[Kernel] = ()) -> Unit:
    """Each of the `exported` kernels gains the function that `ACLRT_LAUNCH_KERNEL` calls."""
    for kernel in exported:
        scan.source.insert(kernel.body[1], launch_function(kernel))
    launches = rewrite_preprocessed(scan, auto_sync)
    return Unit(scan.source.edited(), scan.files, scan.kernels, launches)
