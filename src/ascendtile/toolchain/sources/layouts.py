"""C++ types as the compiler laid them out, and Python values as their bytes."""

import math
import numbers
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.wording import did_you_mean, plural

_FLOAT_FORMATS = {"float16": "<e", "float32": "<f", "float64": "<d"}


@dataclass(frozen=True, slots=True)
class ScalarLayout:
    dtype: str
    """NumPy's name for it."""
    size: int


@dataclass(frozen=True, slots=True)
class Pointer:
    target: "Layout"
    size: int = 8


@dataclass(frozen=True, slots=True)
class ArrayOf:
    element: "Layout"
    count: int

    @property
    def size(self) -> int:
        return self.element.size * self.count


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    layout: "Layout"
    bit_offset: int
    bits: int

    @property
    def mask(self) -> int:
        return ((1 << self.bits) - 1) << self.bit_offset


@dataclass(frozen=True, slots=True)
class StructLayout:
    """A struct, class or union. The fields of its bases and of its nameless members count as its own."""

    name: str
    size: int
    fields: tuple[Field, ...]


@dataclass(frozen=True, slots=True)
class Opaque:
    """A type that no Python value stands for."""

    name: str
    size: int = 0


Layout = ScalarLayout | Pointer | ArrayOf | StructLayout | Opaque


def pack(layout: Layout, value: Any, name: str) -> bytes:
    """`value` as C++ holds it, with zeros for padding. Errors call it `name`."""
    return _bits(layout, value, name, 8 * layout.size).to_bytes(layout.size, "little")


def raw_bytes(value: Any) -> bytes | None:
    """The bytes of a value that is already laid out: a buffer, a NumPy record or a ctypes struct."""
    if hasattr(value, "numpy"):
        value = value.cpu().numpy()
    if isinstance(value, np.generic) and not isinstance(value, np.void):
        return None
    try:
        view = memoryview(value)
    except (TypeError, ValueError):
        return None
    return None if view.format == "O" else view.tobytes()


def _bits(layout: Layout, value: Any, name: str, width: int) -> int:
    if isinstance(layout, ScalarLayout) and getattr(value, "shape", None) == ():
        value = value.item()
    match layout:
        case ScalarLayout(dtype) if "float" in dtype:
            return int.from_bytes(_float_bytes(dtype, value, name), "little")
        case ScalarLayout(dtype):
            return _integer(dtype, value, name, width) % (1 << width)
        case ArrayOf():
            return int.from_bytes(_array_bytes(layout, value, name), "little")
        case StructLayout():
            return _struct_bits(layout, value, name)
    kind = layout.name if isinstance(layout, Opaque) else "pointer"
    raise Error(Kind.UNSUPPORTED, f"{name} is a {kind}, which cannot be passed from Python")


def _integer(dtype: str, value: Any, name: str, width: int) -> int:
    if not isinstance(value, numbers.Integral):
        raise Error(Kind.ARGUMENT, f"{name} must be an integer, not {_show(value)}")
    if dtype == "bool":
        low, high = 0, 1
    elif dtype.startswith("u"):
        low, high = 0, (1 << width) - 1
    else:
        low, high = -(1 << width - 1), (1 << width - 1) - 1
    if not low <= int(value) <= high:
        raise Error(Kind.ARGUMENT, f"{name} is {_show(value)}, out of its range: {dtype}, {low} to {high}")
    return int(value)


def _float_bytes(dtype: str, value: Any, name: str) -> bytes:
    if not isinstance(value, numbers.Real):
        raise Error(Kind.ARGUMENT, f"{name} must be a number, not {_show(value)}")
    try:
        if dtype == "bfloat16":
            return _bfloat_bytes(float(value))
        return struct.pack(_FLOAT_FORMATS[dtype], float(value))
    except OverflowError:
        raise Error(Kind.ARGUMENT, f"{name} is {_show(value)}, out of the range of {dtype}") from None


def _bfloat_bytes(value: float) -> bytes:
    import ml_dtypes

    with np.errstate(over="ignore"):
        narrow = np.array(value).astype(ml_dtypes.bfloat16)
    if math.isinf(float(narrow)) and not math.isinf(value):
        raise OverflowError
    return narrow.tobytes()


def _array_bytes(array: ArrayOf, value: Any, name: str) -> bytes:
    if isinstance(value, bytes | bytearray) and array.element.size == 1 and len(value) == array.count:
        return bytes(value)
    items = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(items, Sequence) or isinstance(items, str):
        raise Error(Kind.ARGUMENT, f"{name} must be a list of {array.count} elements, not {_show(value)}")
    if len(items) != array.count:
        raise Error(Kind.ARGUMENT, f"{name} needs {array.count} elements, but has {len(items)}")
    return b"".join(pack(array.element, item, f"{name}[{at}]") for at, item in enumerate(items))


def _struct_bits(layout: StructLayout, value: Any, name: str) -> int:
    if isinstance(value, Mapping):
        return _fields_bits(layout, value, name)
    data = raw_bytes(value)
    if data is None:
        cause = f"{name} must be a dict of {layout.name}'s fields, or bytes, not {_show(value)}"
        raise Error(Kind.ARGUMENT, cause)
    if len(data) != layout.size:
        cause = f"{name} has {len(data)} bytes, but {layout.name} has {layout.size}"
        offsets = ", ".join(f"{field.name} at {field.bit_offset // 8}" for field in layout.fields)
        raise Error(Kind.ARGUMENT, cause, remedy=f"pass a dict, or bytes laid out as: {offsets}")
    return int.from_bytes(data, "little")


def _fields_bits(layout: StructLayout, values: Mapping[Any, Any], name: str) -> int:
    fields = {field.name: field for field in layout.fields}
    if unknown := [key for key in values if key not in fields]:
        known = [field.name for field in layout.fields]
        remedy = did_you_mean(str(unknown[0]), known) or f"it has {_fields(known)}"
        raise Error(Kind.ARGUMENT, f"{name} has {_fields(unknown)}, unknown to {layout.name}", remedy=remedy)
    bits = filled = 0
    for key, value in values.items():
        field = fields[key]
        if filled & field.mask:
            raise Error(Kind.ARGUMENT, f"{name}.{key} shares its bytes with another field that is given")
        filled |= field.mask
        bits |= _bits(field.layout, value, f"{name}.{key}", field.bits) << field.bit_offset
    # One member fills a union.
    if missing := [key for key, field in fields.items() if field.bits and not filled & field.mask]:
        raise Error(Kind.ARGUMENT, f"{name} is missing {_fields(missing)} of {layout.name}")
    return bits


def _fields(names: Sequence[Any]) -> str:
    return f"the {plural(len(names), 'field')} " + ", ".join(f"`{name}`" for name in names)


def _show(value: Any) -> str:
    if isinstance(value, int) and value.bit_length() > 128:
        return f"a number of {value.bit_length()} bits"
    text = repr(value)
    return text if len(text) <= 40 else f"a {type(value).__name__}"


_CLASSES: dict[Any, Any] = {
    kind.__name__: kind for kind in (ScalarLayout, Pointer, ArrayOf, Field, StructLayout, Opaque)
}


def to_json(layout: Layout | Field) -> dict[str, Any]:
    """For the `default` of `json.dumps`."""
    return {"is": type(layout).__name__} | {name: getattr(layout, name) for name in layout.__slots__}


def from_json(record: dict[str, Any]) -> Any:
    """For the `object_hook` of `json.loads`."""
    values = {key: tuple(value) if isinstance(value, list) else value for key, value in record.items()}
    return _CLASSES[values.pop("is")](**values) if "is" in values else values
