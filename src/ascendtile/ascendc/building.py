"""Builds an entry, with a launcher for it, for either device."""

import ctypes
from collections.abc import Callable, Sequence
from pathlib import Path

from ascendtile.device.base import Device, HandwrittenSource
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Chip

from .inspection import KernelEntry

Launcher = Callable[[Sequence[bytes], int, int], None]
"""Launches a kernel, given the bytes of each argument, the number of blocks and a stream."""

_BODY = """\
{declarations}
#include "{path}"

// The kernel's own type will not do: BiSheng gives the host a function of that name with more parameters.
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


def build_launcher(device: Device, entry: KernelEntry, baked: bytes | None, chip: Chip) -> Launcher:
    """`baked` is the tiling data of a static build."""
    return _load(device.build_handwritten(_source(entry, baked), chip))


def _source(entry: KernelEntry, baked: bytes | None) -> HandwrittenSource:
    head = [f"#define ASCENDTILE_DEFAULT_TILING {entry.default_struct}"]
    if baked is not None:
        head.append(f"#define ASCENDTILE_STATIC_TILING {', '.join(map(str, baked))}")
    head.append('#include "kernel_operator.h"\n')
    arguments = (
        f"\n      *static_cast<ascendtile_parameter<{at}, ascendtile_signature>::Type*>(arguments[{at}])"
        for at in range(len(entry.parameters))
    )
    body = _BODY.format(
        declarations=entry.declarations,
        path=entry.request.path,
        entry=entry.request.entry,
        types=entry.types,
        arguments=",".join(arguments),
    )
    host_struct = next(map(entry.uses.span, entry.uses.having("class")), None)
    return HandwrittenSource(
        "\n".join(head), body, entry.request.flags_for(entry.key), entry.files, host_struct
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
