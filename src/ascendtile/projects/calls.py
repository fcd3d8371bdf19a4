"""A Python caller's arguments: sorts them into inputs, outputs and attributes, and describes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascendtile.device import arrays
from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.wording import did_you_mean
from ascendtile.opdef.info import Presence
from ascendtile.opdef.info.vocabulary import usual_spelling

from . import codes, packing
from .definitions import Definition, Parameter
from .nodes import PLAIN, HostTensor, with_source


@dataclass(frozen=True, slots=True)
class Stored:
    """An array with its format, and for one such as NC1HWC0 the shape and format that it stands for."""

    array: Any
    format: str
    origin_shape: Sequence[int] | None = None
    origin_format: str | None = None


def sort_arguments(
    definition: Definition, positional: Sequence[Any], named: Mapping[str, Any]
) -> tuple[list[list[Any]], dict[str, Any]]:
    """The values of each input, and the attributes."""
    op_type, names = definition.op_type, [item.name for item in definition.inputs]
    if len(positional) > len(names):
        cause = f"{op_type} takes {len(names)} inputs ({', '.join(names)}), not {len(positional)}"
        raise Error(Kind.ARGUMENT, cause, remedy="pass outputs as `out=`, and attributes by name")
    given = dict(zip(names, positional, strict=False))
    if twice := given.keys() & named.keys():
        raise Error(Kind.ARGUMENT, f"the input `{min(twice)}` of {op_type} is given twice")
    check_names(
        op_type, "input or attribute", named, [*names, *(item.name for item in definition.attributes)]
    )
    given |= named
    inputs = [_group(item, given.get(item.name)) for item in definition.inputs]
    for item, group in zip(definition.inputs, inputs, strict=True):
        if not group and item.presence is not Presence.OPTIONAL:
            raise Error(Kind.ARGUMENT, f"{op_type} needs the input `{item.name}`")
    return inputs, {name: value for name, value in named.items() if name not in names}


def sort_outputs(definition: Definition, out: Any) -> list[list[Any]]:
    """The values of each output. The list is empty for an output that the caller does not give."""
    names = [item.name for item in definition.outputs]
    if not isinstance(out, Mapping):
        is_one = not isinstance(out, tuple | list) or (len(names) == 1 and definition.outputs[0].is_list)
        values = [] if out is None else [out] if is_one else out
        if len(values) > len(names):
            raise Error(Kind.ARGUMENT, f"{definition.op_type} has {len(names)} outputs, not {len(values)}")
        out = dict(zip(names, values, strict=False))
    check_names(definition.op_type, "output", out, names)
    return [_group(item, out.get(item.name)) for item in definition.outputs]


def check_names(op_type: str, what: str, given: Mapping[str, Any], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            remedy = did_you_mean(str(name), known) or f"it has {', '.join(known) or 'none'}"
            raise Error(Kind.ARGUMENT, f"{op_type} has no {what} `{name}`", remedy=remedy)


def _group(parameter: Parameter, value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if parameter.is_list and isinstance(value, tuple | list) else [value]


def array_of(value: Any) -> Any:
    value = value.array if isinstance(value, Stored) else value
    return np.asarray(value) if isinstance(value, np.generic) else value


def describe(parameter: Parameter, value: Any) -> HostTensor:
    view = arrays.view(array_of(value), parameter.name)
    return with_source(_layout(parameter, value, view), parameter, lambda: as_bytes(view.owner).tobytes())


def _layout(parameter: Parameter, value: Any, view: arrays.Array) -> HostTensor:
    dtype = codes.cann_name(view.dtype)
    if not isinstance(value, Stored):
        return HostTensor(dtype, "", view.shape, "", view.shape)
    for name in filter(None, (value.format, value.origin_format)):
        if name not in codes.FORMATS:
            remedy = did_you_mean(usual_spelling(str(name)), codes.FORMATS, "{}", cutoff=0)
            raise Error(Kind.ARGUMENT, f"{parameter.name} has the unknown format {name!r}", remedy=remedy)
    shape = view.shape if value.origin_shape is None else tuple(map(int, value.origin_shape))
    origin = value.origin_format or (value.format if value.format in PLAIN else "")
    return HostTensor(dtype, value.format, view.shape, origin, shape)


def as_bytes(array: Any) -> np.ndarray:
    """The memory of a dense array or tensor; a copy if it is on a device."""
    if arrays.is_torch_tensor(array):
        import torch

        return np.asarray(array.detach().cpu().reshape(-1).view(torch.uint8).numpy())
    return np.asarray(array).reshape(-1).view(np.uint8)


def allocate(name: str, shape: Sequence[int], dtype: str, like: Any = None) -> Any:
    """Zeros: a torch tensor if `like` is one, and otherwise a NumPy array. Only NumPy has 4-bit types."""
    try:
        if not arrays.is_torch_tensor(like) or dtype in packing.DTYPES:
            return np.zeros(shape, codes.host_dtype(dtype))
        import torch

        return torch.zeros(tuple(shape), dtype=getattr(torch, codes.host_name(dtype)), device=like.device)
    except (MemoryError, ValueError, RuntimeError):
        raise Error(Kind.SHAPE, f"cannot allocate {name}, of shape {list(shape)}") from None
