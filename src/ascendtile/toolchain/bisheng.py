"""Finds CANN, and builds kernels for an NPU with its BiSheng compiler."""

import os
import platform
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.reading import read_text
from ascendtile.emulator import INCLUDE_DIR
from ascendtile.hardware import Chip

from . import cache as disk
from .compiler import Compiler, stamp

USE_EMULATOR = "or set ASCENDTILE_DEVICE=emulator"
LEAST_RELEASE = (8, 5)
"""The first release of CANN whose headers are known to have all that the emitted code calls."""

_HOME_VARIABLES = ("ASCEND_HOME_PATH", "ASCEND_HOME", "ASCEND_TOOLKIT_HOME")
# Where the installer puts CANN for root and for other users; it was `ascend-toolkit` before 8.5.
INSTALL_DIRS = tuple(
    f"{prefix}/Ascend/{name}" for prefix in ("/usr/local", "~") for name in ("cann", "ascend-toolkit/latest")
)
_COMPILER_DIRS = (
    "bin",
    f"{platform.machine()}-linux/ccec_compiler/bin",
    "tools/ccec_compiler/bin",
    "compiler/ccec_compiler/bin",
)
# Releases differ in which of these folders they have. The compiler skips the missing ones.
_INCLUDE_DIRS = (
    "include",
    "include/experiment/msprof",
    "include/experiment/runtime",
    "pkg_inc",
    "pkg_inc/runtime",
    "pkg_inc/profiling",
)
_LIBRARIES = ("runtime", "ascendcl", "m", "tiling_api", "platform", "c_sec", "dl")
# An upgrade in place changes at least one of these files.
_RELEASE_FILES = (
    "compiler/version.info",
    "include/version/cann_version.h",
    "lib64/libascendcl.so",
    "lib64/libruntime.so",
)
_FLAGS = (
    "-O2",
    "-std=c++17",
    "-fPIC",
    "-Wno-macro-redefined",
    "-Wno-ignored-attributes",
    "-Wno-non-c-typedef-for-linkage",
)
# CANN's own form of this macro leaves a note for an operator project's build, which a launch does not have.
_TASK_TYPE_MACRO = """\
#undef KERNEL_TASK_TYPE
#define KERNEL_TASK_TYPE(key, type) static_assert(!TILING_KEY_IS(key), \\
  "outside an operator project, put KERNEL_TASK_TYPE_DEFAULT under #if TILING_KEY_VAR == key")
"""


@dataclass(frozen=True, slots=True)
class NpuToolchain:
    compiler: Compiler
    cann: Path
    key: str
    """Covers BiSheng and the release of CANN."""

    def build(self, source: str, chip: Chip, flags: Sequence[str] = ()) -> Path:
        """A shared library from Ascend C that includes no headers but CANN's and the system's."""
        arguments = [
            f"--npu-arch={chip.arch.name}",
            *_FLAGS,
            *flags,
            *(f"-I{self.cann / folder}" for folder in _INCLUDE_DIRS),
            *("--shared", "-xasc", "kernel.cpp", "-o", "kernel.so"),
            f"-L{self.cann / 'lib64'}",
            *(f"-l{library}" for library in _LIBRARIES),
        ]

        def compile_into(folder: Path) -> None:
            (folder / "kernel.cpp").write_text(source, encoding="utf-8", errors="surrogateescape")
            self.compiler.run(arguments, folder)

        return disk.fetch("npu", disk.digest(self.key, source, *arguments), compile_into) / "kernel.so"


def tiling_macros() -> str:
    """C++ that defines the tiling macros on a chip. CANN itself has them only in an operator project."""
    headers = ((INCLUDE_DIR / "ascendtile/tiling" / name).read_text() for name in ("device.h", "macros.h"))
    return "".join(headers).replace("#pragma once", "") + _TASK_TYPE_MACRO


def find_cann() -> Path | None:
    """CANN's folder: the one that its `set_env.sh` names, or else a default installation."""
    named = next(filter(None, map(os.environ.get, _HOME_VARIABLES)), None)
    for candidate in (named,) if named else INSTALL_DIRS:
        if os.path.isdir(folder := os.path.expanduser(candidate)):
            return Path(folder).resolve()
    return None


def release_of(cann: Path) -> tuple[int, int] | None:
    """The major and minor version of CANN's compiler, or None if it does not say."""
    file = cann / "compiler/version.info"
    found = (
        re.search(r"^Version=(\d+)\.(\d+)", read_text(file).text, re.MULTILINE) if file.is_file() else None
    )
    return (int(found[1]), int(found[2])) if found else None


def npu_toolchain() -> NpuToolchain:
    cann = find_cann()
    if cann is None:
        name = next(filter(os.environ.get, _HOME_VARIABLES), None)
        cause = f"{name} is {os.environ[name]!r}, which is not a folder" if name else "CANN is not installed"
        raise Error(Kind.TOOLCHAIN, cause, remedy=f"install CANN and source its set_env.sh, {USE_EMULATOR}")
    compiler = _find_bisheng(cann)
    release = (repr(stamp(cann / name)) for name in _RELEASE_FILES)
    return NpuToolchain(compiler, cann, disk.digest(compiler.identity, str(cann), *release))


def _find_bisheng(cann: Path) -> Compiler:
    """CANN's own compiler comes first, since one on the path may belong to another release."""
    own = os.pathsep.join(str(cann / folder) for folder in _COMPILER_DIRS)
    if found := shutil.which("bisheng", path=own) or shutil.which("bisheng"):
        return Compiler((os.path.abspath(found),))
    cause = f"the bisheng compiler is neither in {cann} nor on the path"
    raise Error(Kind.TOOLCHAIN, cause, remedy=f"install CANN's toolkit package, {USE_EMULATOR}")
