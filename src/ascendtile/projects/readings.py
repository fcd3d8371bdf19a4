"""Checks that the host side reads attributes and tensors with their real types, which CANN does not."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ascendtile.diagnostics import Diagnostic, Kind
from ascendtile.emulator import Finding

from . import codes, wire
from .definitions import Definition
from .nodes import HostNode

_ELEMENTS = {"bool": ("bool", 1), "int": ("int", 8), "float": ("float", 4), "str": ("char", 1)}
_INDEX_REMEDY = "the index counts all of the operator's attributes, whatever their types"


def misreadings(
    definition: Definition, node: HostNode, readings: Sequence[Mapping[str, Any]]
) -> Iterator[Finding]:
    """`readings` are as `ascendtile/operators/readings.h` notes them."""
    owners = [item.name for item, group in zip(definition.inputs, node.inputs, strict=True) for _ in group]
    tensors = [tensor for group in node.inputs for tensor in group]
    for read in readings:
        index, span = read["index"], wire.span_of(read["site"])
        if read["of_tensor"]:
            if not _reads_elements(read, tensors[index].dtype, tensors[index].data):
                cause = f"`{owners[index]}` holds {tensors[index].dtype}, but is read as {_spelt(read)}"
                yield Finding(Diagnostic(Kind.TYPE, cause, span, remedy="choose the type by GetDataType()"))
            continue
        attribute = definition.attributes[index]
        value = node.attributes[attribute.name]
        if not _reads_attribute(read, attribute.type, value):
            cause = f"attribute {index} is `{attribute.name}`, of type {attribute.type}"
            cause += f", but is read as {_spelt(read)}"
            is_error = not _is_harmless(read, attribute.type, value)
            yield Finding(Diagnostic(Kind.TYPE, cause, span, remedy=_INDEX_REMEDY), is_error)


def _is_harmless(read: Mapping[str, Any], type_: str, value: Any) -> bool:
    """A bool and an integer agree on 0 and 1, and a `char` may be meant as a small integer's low byte."""
    if read["lists"]:
        return False
    if (read["kind"], type_) == ("char", "int"):
        return value in range(128)
    return {read["kind"], type_} == {"bool", "int"} and value in (0, 1)


def _spelt(read: Mapping[str, Any]) -> str:
    kind = read["kind"]
    sized = f"{kind}{8 * read['bytes']}" if kind in ("int", "float") else kind
    element = {"char": "str", "any": "elements", "object": "a C++ object"}.get(kind, sized)
    return f"{'a list of ' * read['lists']}{element}"


def _fits(value: int, size: int) -> bool:
    """Whether a narrower integer reads the value correctly, given little-endian order."""
    return bool(-(1 << 8 * size - 1) <= value < 1 << 8 * size)


def _reads_attribute(read: Mapping[str, Any], type_: str, value: Any) -> bool:
    lists = type_.lower().count("list")
    kind, size = _ELEMENTS[type_.lower().removeprefix("list" * lists)]
    if read["kind"] == "any":
        return read["lists"] in (0, lists)
    if read["lists"] != lists:
        return False
    if (read["kind"], read["bytes"]) == (kind, size) or value == ():
        return True
    if read["kind"] == kind == "int" and read["bytes"] < size:
        numbers = value if lists else [value]
        return len(numbers) == 1 and _fits(numbers[0], read["bytes"])
    return (read["kind"], read["bytes"], size) == ("int", 1, 1)


def _reads_elements(read: Mapping[str, Any], dtype: str, data: bytes) -> bool:
    element = codes.host_dtype(dtype)
    if read["kind"] in ("any", "char", "object") or not data:
        return True
    # The host has no type for the narrow floats, and takes their bits.
    if element.name not in ("float32", "float64") and element.itemsize == read["bytes"]:
        return read["kind"] != "float" or "float" in dtype
    if element.kind in "iu" and read["kind"] == "int" and len(data) == element.itemsize > read["bytes"]:
        return _fits(int.from_bytes(data, "little", signed=element.kind == "i"), read["bytes"])
    return (read["kind"], read["bytes"]) == ("float", element.itemsize)
