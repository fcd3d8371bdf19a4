"""Attribute values, between Python and the text of an information file."""

import numbers
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ascendtile.ir import Expr

from .vocabulary import DTYPES, library_name, numpy_name


def _element_type(type_: str) -> str | None:
    return type_[4].lower() + type_[5:] if type_.startswith("list") else None


def parse_value(text: str, type_: str) -> Any:
    """The value that `text` spells, with tuples for lists. Raises `ValueError` if it is no `type_`."""
    text, element = text.strip(), _element_type(type_)
    if element:
        inner = text[1:-1] if text[:1] + text[-1:] in ("[]", "{}") else text
        items = re.findall(r"[\[{][^\[\]{}]*[\]}]", inner) if _element_type(element) else inner.split(",")
        return tuple(parse_value(item, element) for item in items) if inner.strip() else ()
    if type_ == "bool":
        if text.lower() not in ("true", "false", "1", "0"):
            raise ValueError(text)
        return text.lower() in ("true", "1")
    return int(text) if type_ == "int" else float(text) if type_ == "float" else text


def parse_allowed(text: str, type_: str) -> tuple[Any, ...] | None:
    """The values that an `attr_X.value` key lists, or None for `all`."""
    if text.strip() == "all":
        return None
    return tuple(parse_value(item, type_) for item in text.split(";" if _element_type(type_) else ","))


def spell_value(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"[{','.join(map(spell_value, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def spell_allowed(allowed: Sequence[Any] | None, type_: str) -> str:
    if allowed is None:
        return "all"
    if _element_type(type_):
        return ";".join(",".join(map(spell_value, value)) for value in allowed)
    return ",".join(map(spell_value, allowed))


def coerce_value(value: Any, type_: str) -> Any:
    """A caller's value in the form that `parse_value` gives. Raises `ValueError` if it is no `type_`."""
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) and type_ != "tensor" else value
    element = _element_type(type_)
    if element and isinstance(value, tuple | list | range):
        return tuple(coerce_value(item, element) for item in value)
    if type_ == "bool" and isinstance(value, int) and value in (0, 1):
        return bool(value)
    if type_ == "int" and isinstance(value, int | Expr) and not isinstance(value, bool):
        return value
    if type_ == "float" and isinstance(value, numbers.Real) and not isinstance(value, bool):
        return float(value)
    if type_ == "type":
        name = getattr(value, "__name__", None) or str(value).removeprefix("torch.")
        if library_name(name) in DTYPES:
            return numpy_name(name)
    if (type_ == "str" and isinstance(value, str)) or type_ == "tensor":
        return value
    raise ValueError(value)
