"""A call of an operator, as its host side sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.opdef.info.vocabulary import PLAIN_FORMATS

from . import attributes, codes, wire
from .definitions import Definition, Parameter

MAX_RANK = 25
PLAIN = (*PLAIN_FORMATS, "NCL", "NC")


@dataclass(frozen=True, slots=True)
class HostTensor:
    """A tensor as the host side sees it. An empty dtype or format is yet to be chosen."""

    dtype: str = ""
    format: str = ""
    shape: tuple[int, ...] = ()
    """The shape as it is stored."""
    origin_format: str = ""
    origin_shape: tuple[int, ...] = ()
    data: bytes = b""
    fetch: Callable[[], bytes] | None = None
    """Fetches the data of an input that has no `ValueDepend`, if the host side asks for it anyway."""


Groups = tuple[tuple[HostTensor, ...], ...]
"""For each input, or each output, the tensors that a call gives."""


@dataclass(frozen=True, slots=True)
class HostNode:
    inputs: Groups
    outputs: Groups
    attributes: Mapping[str, Any]


def with_source(tensor: HostTensor, parameter: Parameter, read: Callable[[], bytes]) -> HostTensor:
    """The tensor with its data, or with a function that fetches the data."""
    return replace(tensor, data=read()) if parameter.value_depend else replace(tensor, fetch=read)


def pack_node(definition: Definition, node: HostNode) -> bytes:
    """Pack a node as `host_main.cpp` reads it."""
    sides = _pack_side(definition.inputs, node.inputs) + _pack_side(definition.outputs, node.outputs)
    return sides + attributes.pack(definition.attributes, node.attributes)


def _pack_side(parameters: Sequence[Parameter], groups: Groups) -> bytes:
    parts = [wire.word(len(groups))]
    for parameter, group in zip(parameters, groups, strict=True):
        parts += wire.text(parameter.name), wire.word(len(group))
        for tensor in group:
            if max(len(tensor.shape), len(tensor.origin_shape)) > MAX_RANK:
                raise Error(Kind.SHAPE, f"{parameter.name} has more than {MAX_RANK} axes")
            formats = (codes.FORMATS.index(name or "ND") for name in (tensor.origin_format, tensor.format))
            parts.append(wire.word(codes.DTYPES.index(tensor.dtype or codes.UNDEFINED), *formats))
            parts += wire.words(tensor.origin_shape), wire.words(tensor.shape), wire.text(tensor.data)
            parts.append(wire.word(tensor.fetch is not None))
    return b"".join(parts)
