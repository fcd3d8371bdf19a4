"""Checks a call's arguments against the entry's parameters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ascendtile.device import arrays
from ascendtile.device.arrays import Array
from ascendtile.diagnostics import Diagnostic, Error, Kind, warn
from ascendtile.toolchain.sources.layouts import Layout, Pointer, ScalarLayout, StructLayout, pack, raw_bytes

from .inspection import KernelEntry

Argument = Array | bytes
"""A tensor, or the bytes of what is passed by value."""

_ANY_DTYPE = "uint8"


def pack_tiling(entry: KernelEntry, tiling: Any) -> bytes:
    """The bytes of tiling data, given as a dict of fields or as bytes."""
    last = entry.parameters[-1][1] if entry.parameters else None
    if not isinstance(last, Pointer | StructLayout):
        cause = (
            f"`{entry.request.name}` takes no tiling data: its last parameter is not a pointer or a struct"
        )
        raise Error(Kind.ARGUMENT, cause)
    declared = last.target if isinstance(last, Pointer) else last
    structs = (declared,) if isinstance(declared, StructLayout) else entry.structs
    if isinstance(tiling, Mapping):
        return pack(_by_fields(entry, structs, tiling), tiling, "tiling")
    data = raw_bytes(tiling)
    if data is None:
        raise Error(Kind.ARGUMENT, f"tiling must be a dict of fields or bytes, not {type(tiling).__name__}")
    if structs:
        return pack(min(structs, key=lambda struct: abs(struct.size - len(data))), data, "tiling")
    if not data:
        raise Error(Kind.ARGUMENT, "tiling has 0 bytes")
    return data


def _by_fields(
    entry: KernelEntry, structs: Sequence[StructLayout], values: Mapping[Any, Any]
) -> StructLayout:
    """The struct whose fields are nearest to those given."""

    def distance(struct: StructLayout) -> int:
        return len({field.name for field in struct.fields} ^ set(values))

    remedy = "name it with `tiling_struct`, or pass bytes"
    structs = structs or [
        found for found in entry.other_structs if distance(found) < len(found.fields) + len(values)
    ]
    if not structs:
        cause = f"`{entry.request.name}` names no struct for its tiling data"
        raise Error(Kind.ARGUMENT, cause, remedy=remedy)
    best = min(structs, key=distance)
    for other in structs:
        if distance(other) == 0 and (other.size, other.fields) != (best.size, best.fields):
            raise Error(Kind.ARGUMENT, f"tiling fits both {best.name} and {other.name}", remedy=remedy)
    return best


def bind(entry: KernelEntry, values: Sequence[Any], tiling: bytes | None) -> list[Argument]:
    """Return one argument for each parameter. The tiling data, if there is any, comes last."""
    parameters = entry.parameters[:-1] if tiling is not None else entry.parameters
    _check_count(entry, [name for name, _ in parameters], len(values), tiling is not None)
    bound = [_bind(name, layout, value) for (name, layout), value in zip(parameters, values, strict=False)]
    if tiling is not None:
        name, layout = entry.parameters[-1]
        in_gm = isinstance(layout, Pointer)
        bound.append(arrays.view(np.frombuffer(tiling, np.uint8), name) if in_gm else tiling)
    return bound


def refuse_surplus_tensors(entry: KernelEntry, values: Sequence[Any], has_tiling: bool) -> None:
    """Refuse a surplus tensor, since the caller would expect the kernel to read or fill it."""
    count = len(entry.parameters) - has_tiling
    if any(hasattr(value, "__dlpack__") for value in values[count:]):
        cause = f"`{entry.request.name}` takes {count} arguments, and is given a tensor more"
        raise Error(Kind.ARGUMENT, cause)


def _check_count(entry: KernelEntry, names: Sequence[str], given: int, has_tiling: bool) -> None:
    takes = f"`{entry.request.name}` takes {len(names)} arguments"
    if has_tiling:
        takes += " besides its tiling"
    if given > len(names):
        warn(Diagnostic(Kind.ARGUMENT, f"{takes}; the other {given - len(names)} are ignored", entry.span))
    if given < len(names):
        wants_tiling = not has_tiling and (entry.structs or "tiling" in names[-1].lower())
        remedy = "pass the last one as `tiling=`, a dict of fields or bytes" if wants_tiling else ""
        raise Error(Kind.ARGUMENT, f"{takes}, and is missing {', '.join(names[given:])}", remedy=remedy)


def _bind(name: str, layout: Layout, value: Any) -> Argument:
    if not isinstance(layout, Pointer):
        return pack(layout, value, name)
    if value is None:
        return bytes(layout.size)
    target = layout.target
    if isinstance(target, StructLayout) and isinstance(value, Mapping | bytes):
        value = np.frombuffer(pack(target, value, name), np.uint8)
    array = arrays.view(value, name)
    if isinstance(target, ScalarLayout) and target.dtype != _ANY_DTYPE:
        array.require_dtype(target.dtype)
    return array
