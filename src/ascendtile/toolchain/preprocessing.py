"""Turns a source and all that it includes into text that the host compiler takes."""

import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ascendtile.diagnostics.reading import MAX_GENERATED_BYTES, read_code
from ascendtile.emulator import INCLUDE_DIR
from ascendtile.hardware import DAV_2201, Arch

from . import cache as disk
from .compiler import OWN_FOLDERS, CompileError, Compiler
from .sources import GlobalFunction, explain
from .sources.cann_headers import launch_function, write_header
from .sources.compiler_log import missing_header
from .sources.device_code import DeviceCode, find_device_code
from .sources.preprocessed import (
    Scan,
    depends_on_core,
    rewrite_preprocessed,
    scan_preprocessed,
    specialises_in_class,
)
from .sources.scanning import literal

TEXT_FILE = "ascendtile_entry.cpp"
"""The name under which `prepare_text` saves its text."""
FOR_HOST = "-DASCENDTILE_FOR_HOST"
"""Leaves out the macros that only device code sees."""
PER_CORE = (("-DASCENDTILE_FOR_CUBE=0",), ("-DASCENDTILE_FOR_CUBE=1",))
"""The flags that show a file as BiSheng sees it for a vector core, and for a cube core."""
KEEP_KEYWORDS = "-DASCENDTILE_KEEP_KEYWORDS"
"""Leaves BiSheng's keywords in the preprocessor's output, to be rewritten."""
_PREPROCESS = ("-E", "-x", "c++", "-std=c++17", "-w", KEEP_KEYWORDS)
_PRELUDE = INCLUDE_DIR / "ascendtile/host/prelude.h"
# A header that is supplied on demand costs a failed run of the preprocessor, so this process remembers it.
_aliases_met: dict[str, str] = {}

OtherKernels = Callable[[], Sequence[GlobalFunction]]
"""Gives the kernels of a program's other files, in case a file includes the launch header of one."""


@dataclass(frozen=True, slots=True)
class TranslationUnit:
    text: str
    """Plain C++ that needs no other file. Its line markers name the user's files and lines."""
    cube_text: str
    """The text for cube cores, if it differs. `text` is then for the host and the vector cores."""
    files: tuple[str, ...]
    """The user's files that went into it."""
    kernels: tuple[GlobalFunction, ...]
    launches: int
    device: DeviceCode
    needs_clang: bool
    """Whether GCC is sure to refuse it."""

    @property
    def whole_text(self) -> str:
        """The text for both kinds of core, for a search or a cache key."""
        return self.text + self.cube_text

    def edited(self, edit: Callable[[str], str]) -> "TranslationUnit":
        return replace(self, text=edit(self.text), cube_text=self.cube_text and edit(self.cube_text))


def arch_flags(arch: Arch) -> tuple[str, ...]:
    """The flags by which the emulator's headers know the architecture: see `framework/architecture.h`."""
    return (f"-DASCENDTILE_ARCH={arch.number}",)


def prepare(
    compiler: Compiler, path: Path, flags: Sequence[str] = (), auto_sync: bool = True, arch: Arch = DAV_2201
) -> TranslationUnit:
    """`flags` go to the preprocessor."""
    flags = [*arch_flags(arch), *flags]
    scans = [preprocess(compiler, path, flags)]
    if FOR_HOST not in flags and depends_on_core(scans[0], arch):
        scans = [preprocess(compiler, path, [*flags, *view]) for view in PER_CORE]
    return finish(scans, auto_sync)


def prepare_text(compiler: Compiler, text: str, flags: Sequence[str], arch: Arch) -> TranslationUnit:
    """Prepare Ascend C that is in no file."""
    file = disk.saved_text("entries", TEXT_FILE, text)
    return prepare(compiler, file, ["-DASCENDTILE_ASC", *flags], arch=arch)


def preprocess(
    compiler: Compiler,
    path: Path,
    flags: Sequence[str],
    kernels: OtherKernels = tuple,
    text: str | None = None,
    prelude: Path = _PRELUDE,
) -> Scan:
    """`text`, if given, stands for what the file holds."""
    with tempfile.TemporaryDirectory(prefix="ascendtile-") as scratch:
        output, headers = Path(scratch, "unit.ii"), Path(scratch, "cann")
        # The emulator's headers come first, in case the user's flags lead to CANN's own.
        search = ["-I", str(INCLUDE_DIR), *flags, "-I", str(headers)]
        for header, alias in list(_aliases_met.items()):
            _write_header(headers / header, alias)
        file = path.absolute()
        if text is not None:
            file, search = Path(scratch, "edited"), ["-iquote", str(file.parent), *search]
            file.write_text(f"#line 1 {literal(str(path.absolute()))}\n{text}", "utf-8", "surrogateescape")
        while True:
            try:
                compiler.run([*_PREPROCESS, "-include", prelude, *search, file, "-o", output])
                break
            except CompileError as error:
                _supply_header(error, headers, kernels)
        result = read_code(output, MAX_GENERATED_BYTES)
    # The result serves as a cache key, so it must not name the temporary folder.
    for name, steady in (headers, "<cann>"), (f"{scratch}/edited", f"<{os.fsencode(path).hex()}>"):
        result = result.replace(str(name), steady)
    return scan_preprocessed(result, OWN_FOLDERS)


def _supply_header(error: CompileError, folder: Path, kernels: OtherKernels) -> None:
    name = missing_header(error.log)
    text = name and write_header(name, kernels() if name.startswith("aclrtlaunch_") else ())
    if not name or not text or (folder / name).exists():
        raise explain(error.log, (*OWN_FOLDERS, str(folder))) from error
    _write_header(folder / name, text)
    if not name.startswith("aclrtlaunch_"):
        _aliases_met[name] = text


def _write_header(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def finish(
    scans: Sequence[Scan],
    auto_sync: bool = True,
    exports: Callable[[GlobalFunction], bool] = lambda kernel: False,
) -> TranslationUnit:
    """Rewrite the scans. A kernel that `exports` accepts gains a function for `ACLRT_LAUNCH_KERNEL`."""
    launches = 0
    for scan in scans:
        for kernel in filter(exports, scan.kernels):
            scan.source.insert(kernel.body[1], launch_function(kernel))
        other_core = next((other for other in scans if other is not scan), None)
        launches = rewrite_preprocessed(scan, auto_sync, other_core)
    texts = [scan.source.edited() for scan in scans]
    files = dict.fromkeys(file for scan in scans for file in scan.files)
    device = find_device_code([scan.source for scan in scans], files)
    needs_clang = any(specialises_in_class(scan.source) for scan in scans)
    return TranslationUnit(
        texts[0], "".join(texts[1:]), tuple(files), scans[0].kernels, launches, device, needs_clang
    )
