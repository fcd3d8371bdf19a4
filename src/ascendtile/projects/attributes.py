"""Attribute values: from `OpDef`'s defaults and a caller's values to the bytes that the host side reads."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ascendtile.diagnostics import Error, Kind
from ascendtile.opdef.info import Attribute
from ascendtile.opdef.info.values import coerce_value

from . import wire

# Host code may read an attribute as a wider type than it has.
_PADDING = bytes(32)
# CANN's default for an optional attribute that is declared with none. That of a list is empty.
_ZEROS = {"bool": False, "int": 0, "float": 0.0, "str": ""}


def read_default(record: Mapping[str, Any]) -> Any:
    if not record["has_default"]:
        return None if record["required"] else coerce_value(_ZEROS.get(record["type"], []), record["type"])
    # The shortest decimal that gives the same float, as the author will have written it.
    reals = [float(str(np.float32(float.fromhex(text)))) for text in record["reals"]]
    rows, type_ = record["integers"], record["type"]
    row = reals if "loat" in type_ else rows[0] if rows else []
    value = record["text"] if type_ == "str" else rows if type_ == "listListInt" else row
    return coerce_value(value[0] if type_ in ("bool", "int", "float") else value, type_)


def with_default(name: str, value: Any) -> Attribute:
    """An optional attribute of the type that its default has."""
    is_list = isinstance(value, list | tuple)
    element = type(value[0] if is_list and value else value).__name__
    if element not in _ZEROS or (is_list and element == "str"):
        cause = f"the type of `{name}` cannot be told from {value!r}"
        raise Error(Kind.ARGUMENT, cause, remedy="give a bool, int, float or str, or a list of numbers")
    type_ = f"list{element.title()}" if is_list else element
    return Attribute(name, type_, False, resolve(name, [Attribute(name, type_)], {name: value})[name])


def resolve(op_type: str, declared: Sequence[Attribute], given: Mapping[str, Any]) -> dict[str, Any]:
    """A value for each attribute, in order. `None` asks for the default."""
    values = {}
    for attribute in declared:
        value = attribute.default if given.get(attribute.name) is None else given[attribute.name]
        if value is None:
            cause = f"{op_type} needs the attribute `{attribute.name}`, of type {attribute.type}"
            raise Error(Kind.ARGUMENT, cause)
        try:
            values[attribute.name] = coerce_value(value, attribute.type)
            _layout(values[attribute.name], attribute.type)
        except (ValueError, OverflowError, struct.error):
            cause = f"`{attribute.name}` of {op_type} has type {attribute.type}, and cannot be {value!r}"
            raise Error(Kind.ARGUMENT, cause) from None
    return values


def pack(declared: Sequence[Attribute], values: Mapping[str, Any]) -> bytes:
    fields = ((item.name, item.type, _layout(values[item.name], item.type) + _PADDING) for item in declared)
    return wire.word(len(declared)) + b"".join(wire.text(part) for field in fields for part in field)


def _layout(value: Any, type_: str) -> bytes:
    """The bytes of a value, as `ascendtile/operators/attributes.h` reads them."""
    if type_ == "str":
        return str(value).encode(errors="surrogateescape")
    if type_ == "listListInt":
        lists = [_layout(row, "listInt") for row in value]
        offsets = np.cumsum([8 + 8 * len(lists), *map(len, lists)])[:-1]
        return wire.words(offsets.tolist()) + b"".join(lists)
    code = {"bool": "?", "int": "q", "float": "f"}[type_.removeprefix("list").lower()]
    if type_.startswith("list"):
        return struct.pack(f"=2Q{len(value)}{code}", len(value), len(value), *value)
    return struct.pack(f"={code}", value)
