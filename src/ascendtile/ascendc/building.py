"""Builds an entry, with a launcher for it, for either device."""

import ctypes
from collections.abc import Callable, Sequence
from pathlib import Path

from ascendtile.device.npu import NpuToolchain
from ascendtile.diagnostics import Error, Kind
from ascendtile.emulator import INCLUDE_DIR
from ascendtile.hardware import Chip
from ascendtile.toolchain import cache as disk
from ascendtile.toolchain.emulator import KERNEL_FLAGS, EmulatorToolchain
from ascendtile.toolchain.objects import compile_units
from ascendtile.toolchain.running import run_compiler

from .inspection import Entry, preprocess, tools_digest

Launcher = Callable[[Sequence[bytes], int, int], None]
"""Launches a kernel, given the bytes of each argument, the number of blocks and a stream."""

_UNIT = """\
{settings}
#include "kernel_operator.h"
{macros}
{declarations}
#include "{path}"

// Not the kernel's own type: BiSheng gives the host a function of that name with more parameters.
using ascendtile_signature = void({types});
template <int kAt, typename Function> struct ascendtile_parameter;
template <typename A, typename... B> struct ascendtile_parameter<0, void(A, B...)> {{ using Type = A; }};
template <int kAt, typename A, typename... B>
struct ascendtile_parameter<kAt, void(A, B...)> : ascendtile_parameter<kAt - 1, void(B...)> {{}};

extern "C" __attribute__((visibility("default")))
void ascendtile_call(void** arguments, uint32_t blocks, void* stream) {{
  {entry}<<<blocks, nullptr, stream>>>({arguments});
}}
"""
# CANN's own forms of these leave notes for an operator project's build, and a launch is not one.
_ON_CHIP = """\
#undef KERNEL_TASK_TYPE
#define KERNEL_TASK_TYPE(key, type) static_assert(!TILING_KEY_IS(key), \\
  "outside an operator project, put KERNEL_TASK_TYPE_DEFAULT under #if TILING_KEY_VAR == key")
"""
# The file may hold host code too: that may throw, and the linker drops it with all that it needs.
_HOST_FLAGS = (*KERNEL_FLAGS, "-fexceptions", "-fvisibility=hidden", "-ffunction-sections", "-fdata-sections")


def build_for_emulator(toolchain: EmulatorToolchain, entry: Entry, baked: bytes | None) -> Launcher:
    compiler = toolchain.compiler
    unit = preprocess(compiler, _unit(entry, baked, ""), entry.request.flags_for(entry.key))

    def build(folder: Path) -> None:
        objects = compile_units(compiler, [unit], folder, _HOST_FLAGS)
        options = ("-shared", "-Wl,--gc-sections,--no-undefined", "-o", folder / "kernel.so")
        run_compiler(compiler, [*objects, toolchain.runtime.path, *options])
        for file in set(folder.iterdir()) - {folder / "kernel.so"}:
            file.unlink()

    key = disk.digest(toolchain.key, tools_digest(), unit.whole_text, *_HOST_FLAGS)
    return _load(disk.fetch("ascendc", key, build) / "kernel.so")


def build_for_npu(toolchain: NpuToolchain, entry: Entry, baked: bytes | None, chip: Chip) -> Launcher:
    if included := entry.uses.having("class"):
        cause = "BiSheng cannot build a kernel that includes the host's form of a tiling struct"
        remedy = "keep it in a header of its own, and pass that as `tiling_header`"
        raise Error(Kind.UNSUPPORTED, cause, entry.uses.span(included[0]), remedy=remedy)
    headers = ((INCLUDE_DIR / "ascendtile/tiling" / name).read_text() for name in ("device.h", "macros.h"))
    macros = "".join(headers).replace("#pragma once", "") + _ON_CHIP
    # The toolchain's key is the text, which must therefore change with the files that it includes.
    files = disk.digest(*(Path(file).read_bytes() for file in entry.files if Path(file).is_file()))
    source = f"// {files}\n{_unit(entry, baked, macros)}"
    return _load(toolchain.build(source, chip, entry.request.flags_for(entry.key)))


def _unit(entry: Entry, baked: bytes | None, macros: str) -> str:
    settings = [f"#define ASCENDTILE_DEFAULT_TILING {entry.default_struct}"]
    if baked is not None:
        settings.append(f"#define ASCENDTILE_STATIC_TILING {', '.join(map(str, baked))}")
    arguments = (
        f"\n      *static_cast<ascendtile_parameter<{at}, ascendtile_signature>::Type*>(arguments[{at}])"
        for at in range(len(entry.parameters))
    )
    return _UNIT.format(
        settings="\n".join(settings),
        macros=macros,
        declarations=entry.declarations,
        path=entry.request.path,
        entry=entry.request.entry,
        types=entry.types,
        arguments=",".join(arguments),
    )


def _load(library: Path) -> Launcher:
    try:
        call = ctypes.CDLL(str(library)).ascendtile_call
    except OSError as error:
        raise Error(Kind.TOOLCHAIN, f"cannot load the kernel: {error}") from None
    call.argtypes, call.restype = [ctypes.c_void_p, ctypes.c_uint32, ctypes.c_void_p], None

    def launch(arguments: Sequence[bytes], blocks: int, stream: int) -> None:
        call((ctypes.c_char_p * len(arguments))(*arguments), blocks, stream)

    return launch
