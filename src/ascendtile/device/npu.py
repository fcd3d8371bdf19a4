"""Builds kernels with CANN's BiSheng compiler, and finds the stream to launch them on."""

import importlib
import os
import platform
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.reading import read_text
from ascendtile.hardware import Chip
from ascendtile.toolchain import cache as disk
from ascendtile.toolchain.compiler import Compiler, stamp

from . import arrays
from .arrays import Array

LEAST_RELEASE = (8, 5)
"""The first whose headers are known to have all that the emitted code calls."""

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
# Releases differ in which of these they have; the compiler skips the rest.
_INCLUDE_DIRS = (
    "include",
    "include/experiment/msprof",
    "include/experiment/runtime",
    "pkg_inc",
    "pkg_inc/runtime",
    "pkg_inc/profiling",
)
_LIBRARIES = ("runtime", "ascendcl", "m", "tiling_api", "platform", "c_sec", "dl")
# An upgrade in place changes at least one of these.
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
# CANN's NCHW, NHWC, ND and NCDHW, in which a tensor is stored as torch shows it.
_PLAIN_FORMATS = (0, 1, 2, 30)
_USE_EMULATOR = "or set ASCENDTILE_DEVICE=emulator"


@dataclass(frozen=True, slots=True)
class NpuToolchain:
    compiler: Compiler
    cann: Path
    key: str
    """Covers BiSheng and the release of CANN."""

    def build(self, source: str, chip: Chip, flags: Sequence[str] = ()) -> Path:
        """A shared library from Ascend C that includes no headers but CANN's and the system's."""
        arguments = [
            f"--npu-arch={chip.arch}",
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


def find_cann() -> Path | None:
    """CANN's folder: the one that its `set_env.sh` names, or else a default installation."""
    named = next(filter(None, map(os.environ.get, _HOME_VARIABLES)), None)
    for candidate in (named,) if named else INSTALL_DIRS:
        if os.path.isdir(folder := os.path.expanduser(candidate)):
            return Path(folder).resolve()
    return None


def release_of(cann: Path) -> tuple[int, int] | None:
    """The major and minor number of its compiler, if it gives them."""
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
        raise Error(Kind.TOOLCHAIN, cause, remedy=f"install CANN and source its set_env.sh, {_USE_EMULATOR}")
    compiler = _find_bisheng(cann)
    release = (repr(stamp(cann / name)) for name in _RELEASE_FILES)
    return NpuToolchain(compiler, cann, disk.digest(compiler.identity, str(cann), *release))


def _find_bisheng(cann: Path) -> Compiler:
    """CANN's own comes first, since one on the path may belong to another release."""
    own = os.pathsep.join(str(cann / folder) for folder in _COMPILER_DIRS)
    if found := shutil.which("bisheng", path=own) or shutil.which("bisheng"):
        return Compiler((os.path.abspath(found),))
    cause = f"the bisheng compiler is neither in {cann} nor on the path"
    raise Error(Kind.TOOLCHAIN, cause, remedy=f"install CANN's toolkit package, {_USE_EMULATOR}")


def current_stream() -> int:
    """The `aclrtStream` that torch is queueing work on.

    Ask at each launch: reading it also makes `torch_npu` submit the work that it still holds on the host.
    """
    return int(_torch_npu().npu.current_stream().npu_stream)


def identity() -> str:
    """What a measured time depends on, besides the kernel: the device's model and the release of CANN."""
    return f"{_torch_npu().npu.get_device_name()} {npu_toolchain().key}"


def require() -> None:
    """Raises unless torch can put tensors on an NPU."""
    _torch_npu()


def _torch_npu() -> Any:
    try:
        module = importlib.import_module("torch_npu")
    except ImportError as error:
        cause = f"a launch on an NPU needs torch_npu: {error}"
        raise Error(Kind.CONFIG, cause, remedy=f"install torch_npu, {_USE_EMULATOR}") from None
    if getattr(module, "__ascendtile_standin__", False):
        cause = "this process has already made `npu` tensors mean CPU tensors"
        raise Error(
            Kind.CONFIG, cause, remedy="install torch_npu, and choose the device before the first import"
        )
    if not module.npu.is_available():
        raise Error(Kind.CONFIG, "torch_npu finds no NPU", remedy=f"check `npu-smi info`, {_USE_EMULATOR}")
    return module


def launch(entry: Callable[[Sequence[int], int], None], tensors: Sequence[Array]) -> None:
    """Call `entry` with the address of each tensor, and the current stream of the NPU that holds them.

    Tensors on the host are copied to the NPU and, if they are writable, back; the call then waits.
    """
    npu, index = _torch_npu().npu, _device_index(tensors)
    with npu.device(index) if index is not None and hasattr(npu, "device") else nullcontext():
        copies = _upload({at: array for at, array in enumerate(tensors) if array.device == "cpu"})
        addresses = [copies[at].data_ptr() if at in copies else it.address for at, it in enumerate(tensors)]
        entry(addresses, current_stream())
        for at, copy in copies.items():
            if (array := tensors[at]).writable:
                arrays.host_bytes(array.address, array.bytes)[:] = copy.cpu().numpy()


def _device_index(tensors: Sequence[Array]) -> int | None:
    """The one NPU that holds tensors, if any does."""
    holders: dict[int, str] = {}
    for array in tensors:
        if array.device == "npu":
            _check_format(array.name, array.owner)
            holders.setdefault(array.owner.device.index, array.name)
        elif array.device != "cpu":
            raise Error(Kind.ARGUMENT, f"{array.name} is on {array.device}, but the kernel runs on an NPU")
    if len(holders) > 1:
        places = " and ".join(f"{name} is on npu:{index}" for index, name in holders.items())
        raise Error(Kind.ARGUMENT, places, remedy="move them to one device")
    return next(iter(holders), None)


def _check_format(name: str, tensor: Any) -> None:
    """torch_npu may keep a tensor as NZ or 5HD, and still call it contiguous."""
    format_of = getattr(_torch_npu(), "get_npu_format", None)
    if format_of and (code := int(format_of(tensor))) not in _PLAIN_FORMATS:
        cause = f"{name} is stored in torch_npu's private format {code}, not row by row"
        raise Error(Kind.ARGUMENT, cause, remedy=f"pass torch_npu.npu_format_cast({name}, 2)")


def _upload(tensors: Mapping[int, Array]) -> dict[int, Any]:
    """The bytes of each on the NPU. Those that overlap on the host overlap there too."""
    import torch

    copies: dict[int, Any] = {}
    for group in arrays.overlapping(tensors):
        start = tensors[group[0]].address
        ends = {at: tensors[at].address + tensors[at].bytes - start for at in group}
        whole = torch.from_numpy(arrays.host_bytes(start, max(ends.values()))).npu()
        copies |= {at: whole[tensors[at].address - start : end] for at, end in ends.items()}
    return copies
