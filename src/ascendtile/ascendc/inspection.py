"""Asks the C++ compiler for an entry's parameters and the layouts of its tiling structs."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.toolchain import cache as disk
from ascendtile.toolchain.compiler import Compiler
from ascendtile.toolchain.fallback import fetch_or_refuse, leave_to_clang, with_clang_fallback
from ascendtile.toolchain.objects import compile_units
from ascendtile.toolchain.preprocessing import TEXT_FILE, TranslationUnit, prepare_text
from ascendtile.toolchain.sources import debuginfo, layouts, tiling
from ascendtile.toolchain.sources.compiler_log import as_users_spell
from ascendtile.toolchain.sources.layouts import Layout, Pointer, StructLayout

from .request import EntryRequest

# Unoptimised, a kernel still loses the branches of other tiling keys, and the linker drops all that the
# entry does not reach.
_PROBE_FLAGS = (
    "-std=c++17",
    "-fPIC",
    "-w",
    "-O0",
    "-g",
    "-gdwarf-4",
    "-fvisibility=hidden",
    "-ffunction-sections",
    "-fdata-sections",
)
_PROBE_LINK_FLAGS = ("-shared", "-nodefaultlibs", "-Wl,--gc-sections")
_PROBE = """\
{notes}
#include "kernel_operator.h"
{declarations}
#include "{path}"
template <typename... A> void ascendtile_is_entry(A...) {{}}
template <typename... A> void* ascendtile_take(void (*entry)(A...)) {{
  return entry ? (void*)entry : (void*)&ascendtile_is_entry<A...>;
}}
extern "C" __attribute__((visibility("default"))) void* ascendtile_probe() {{
  {body}
}}
"""


@dataclass(frozen=True, slots=True)
class KernelEntry:
    """A kernel as it is under one tiling key."""

    request: EntryRequest
    key: int
    span: Span
    parameters: tuple[tuple[str, Layout], ...]
    types: str
    """The parameters' types, as a list in C++."""
    structs: tuple[StructLayout, ...]
    """The structs that its tiling data may have. There are several if it reads several and registers none."""
    other_structs: tuple[StructLayout, ...]
    """The structs with "tiling" in their names, for a kernel that reads its tiling data without a macro."""
    uses: tiling.TilingUses
    declarations: str
    """C++ that declares, for the kernel, the structs of the host's header."""
    default_struct: str
    files: tuple[str, ...]


def inspect_entry(compiler: Compiler, request: EntryRequest, key: int) -> KernelEntry:
    return with_clang_fallback(compiler, lambda chosen: _inspect(chosen, request, key))


def _inspect(compiler: Compiler, request: EntryRequest, key: int) -> KernelEntry:
    chosen = f"ASCENDTILE_NOTE(chosen, {request.tiling_struct}, true); " if request.tiling_struct else ""
    body = f"{chosen}return ascendtile_take(&{request.entry});"

    def probe(path: Path, declarations: str, body: str) -> tuple[TranslationUnit, tiling.TilingUses]:
        text = _PROBE.format(notes=tiling.NOTES, declarations=declarations, path=path, body=body)
        unit = prepare_text(compiler, text, request.flags_for(key), request.arch)
        return unit, tiling.find_uses(unit.whole_text)

    unit, uses = probe(request.path, "", body)
    span, names = _find_kernel(unit, request)
    files, declarations, owner, host_types = unit.files, "", uses, {}
    if header := _host_header(request, unit, uses):
        host, owner = probe(header, "", "return 0;")
        host_types = _read_types(compiler, host, "void", key)
        declarations = tiling.declare_for_kernel(_structs(host_types, "class"), host.text)
        unit, uses = probe(request.path, declarations, body)
        files += host.files
    uses.check_registrations()
    registered = owner.class_for(request.name)
    default = registered.struct if header and registered else uses.default_struct(request.name)
    with _about_entry(request, span):
        types = _read_types(compiler, unit, default, key)

    signature = next(parameters for role, parameters in types["functions"] if role == "entry")
    if len(names) != len(signature):
        names = [""] * len(signature)
    names = [name or f"argument {at + 1}" for at, name in enumerate(names)]
    classes = _structs(host_types or types, "class")
    structs = _tiling_structs(types, classes, owner, request.name, key, uses)
    parameters = tuple(zip(names, signature, strict=True))
    spelled = as_users_spell(types["arguments"]["entry"])
    return KernelEntry(
        request, key, span, parameters, spelled, structs, types["structs"], uses, declarations, default, files
    )


def _find_kernel(unit: TranslationUnit, request: EntryRequest) -> tuple[Span, list[str]]:
    """Return the entry's line, and the names of its parameters."""
    kernel = next((kernel for kernel in unit.kernels if kernel.name == request.name), None)
    if kernel is None:
        known = ", ".join(dict.fromkeys(f"`{kernel.name}`" for kernel in unit.kernels))
        cause = f"{request.path} defines no `__global__` function `{request.name}`"
        raise Error(Kind.NAME, cause, remedy=f"it has {known}" if known else "")
    return kernel.span, [parameter.name for parameter in kernel.parameters]


@contextmanager
def _about_entry(request: EntryRequest, span: Span) -> Iterator[None]:
    """Blame an error in the probe's own lines on the names that the caller gave."""
    try:
        yield
    except Error as error:
        if error.span is None or Path(error.span.file).name != TEXT_FILE:
            raise
        names = " and ".join(f"`{name}`" for name in (request.entry, request.tiling_struct) if name)
        remedy = "give a name with its namespace and all its template arguments, such as `ops::add<half>`"
        raise Error(Kind.NAME, f"cannot use {names}: {error.diagnostic.cause}", span, remedy=remedy) from None


def _host_header(request: EntryRequest, unit: TranslationUnit, uses: tiling.TilingUses) -> Path | None:
    header = request.tiling_header
    if header is None and uses.having("read") and not uses.having("default", "none", "class"):
        header = tiling.find_host_header(request.path)
    return None if header is None or any(map(header.samefile, filter(os.path.exists, unit.files))) else header


def _tiling_structs(
    types: dict[str, Any],
    classes: Sequence[StructLayout],
    owner: tiling.TilingUses,
    name: str,
    key: int,
    uses: tiling.TilingUses,
) -> tuple[StructLayout, ...]:
    """The tiling structs, by priority: the caller's choice, the key's, those that are read, the default."""

    def registered(use: tiling.TilingUse | None) -> tuple[StructLayout, ...]:
        return tuple(found for found in classes if use and found.name == use.struct.rpartition(":")[2])

    keyed = _structs(types, "keyed")
    if len(keyed) > 1:
        cause = f"tiling key {key} is registered for both {keyed[0].name} and {keyed[1].name}"
        raise Error(Kind.ILLEGAL, cause, uses.span(uses.having("keyed")[-1]))
    return (
        _structs(types, "chosen")
        or keyed
        or registered(owner.class_for(name, key))
        or _structs(types, "read")
        or _structs(types, "default")
        or registered(owner.class_for(name))
    )


def _structs(types: dict[str, Any], role: str) -> tuple[StructLayout, ...]:
    pointers = (parameters[0] for name, parameters in types["functions"] if name == role)
    found = (pointer.target for pointer in pointers if isinstance(pointer, Pointer))
    return tuple(dict.fromkeys(struct for struct in found if isinstance(struct, StructLayout)))


def _read_types(compiler: Compiler, unit: TranslationUnit, default: str, key: int) -> dict[str, Any]:
    unit = unit.edited(lambda text: tiling.resolve(text, default, key))

    def build(folder: Path) -> None:
        # Clang otherwise leaves out a class that it expects another file to describe.
        flags = (*_PROBE_FLAGS, "-fstandalone-debug") if compiler.is_clang else _PROBE_FLAGS
        objects = compile_units(compiler, [unit], folder, flags, to_run=False)
        compiler.run_explained([*objects, *_PROBE_LINK_FLAGS, "-o", folder / "probe.so"])
        types = debuginfo.read_types(folder / "probe.so", tiling.ROLE_PREFIX)
        for file in folder.iterdir():
            file.unlink()
        (folder / "types.json").write_text(json.dumps(types, default=layouts.to_json))

    if unit.needs_clang:
        leave_to_clang(compiler)
    key_parts = compiler.identity, disk.tools_digest(), unit.whole_text, *_PROBE_FLAGS, *_PROBE_LINK_FLAGS
    folder = fetch_or_refuse(compiler, "types", disk.digest(*key_parts), build)
    types: dict[str, Any] = json.loads((folder / "types.json").read_text(), object_hook=layouts.from_json)
    return types
