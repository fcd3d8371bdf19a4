"""Reads types from the debugging information that the C++ compiler wrote."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from .layouts import ArrayOf, Field, Layout, Opaque, Pointer, ScalarLayout, StructLayout

_ALIASES = ("DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_restrict_type")
_RECORDS = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")
_ENCODINGS = {4: "float", 5: "int", 6: "int", 7: "uint", 8: "uint", 16: "uint"}
_BOOLEAN = 2
_SHORT_FLOATS = {"HalfFormat": "float16", "BFloatFormat": "bfloat16"}
# The addresses that linkers give to a function that they dropped.
_DROPPED = (None, 0, 2**64 - 1)


def read_types(library: Path, prefix: str) -> dict[str, Any]:
    """Read the parameter types of the functions whose names begin with `prefix`, if the linker kept them.

    `functions` has the rest of each one's name, up to any template arguments, and the layouts of its
    parameters. `arguments` has those template arguments, as C++. `structs` has each struct with "tiling"
    in its name.
    """
    from elftools.elf.elffile import ELFFile  # It is slow to import, and a cache hit does not need it.

    functions, structs, arguments = [], [], {}
    with library.open("rb") as file:
        for unit in ELFFile(file).get_dwarf_info().iter_CUs():
            for entry in _declarations(unit.get_top_DIE()):
                name = _name(entry)
                if entry.tag in _RECORDS and "tiling" in name.lower():
                    structs.append(_layout(entry))
                elif name.startswith(prefix) and _value(entry, "low_pc") not in _DROPPED:
                    parameters = [_layout(_type(parameter)) for parameter in _parameters(entry)]
                    role, _, rest = name.removeprefix(prefix).partition("<")
                    functions.append((role, parameters))
                    arguments[role] = rest.removesuffix(">")
    records = [found for found in structs if isinstance(found, StructLayout)]
    return {"functions": functions, "arguments": arguments, "structs": records}


def _declarations(scope: Any) -> Iterator[Any]:
    for entry in scope.iter_children():
        if entry.tag != "DW_TAG_namespace":
            yield entry
        elif _name(entry) not in ("std", "__gnu_cxx", "ascendtile"):
            yield from _declarations(entry)


def _parameters(function: Any) -> Iterator[Any]:
    for child in function.iter_children():
        if child.tag == "DW_TAG_formal_parameter":
            yield child
        elif child.tag == "DW_TAG_GNU_formal_parameter_pack":
            yield from _parameters(child)


def _layout(entry: Any, in_record: bool = False) -> Layout:
    alias = ""
    while entry is not None and entry.tag in _ALIASES:
        alias, entry = _name(entry) or alias, _type(entry)
    if entry is None:
        return Opaque("void")
    size = _value(entry, "byte_size") or 0
    match entry.tag:
        case "DW_TAG_base_type":
            return _base(entry, size)
        case "DW_TAG_enumeration_type":
            return _layout(_type(entry)) if _type(entry) else ScalarLayout(f"int{8 * size}", size)
        case "DW_TAG_array_type":
            return _array(entry)
        # A record's pointers are not followed: they may lead back to it.
        case "DW_TAG_pointer_type":
            return Pointer(Opaque("void") if in_record else _layout(_type(entry)))
        case tag if tag in _RECORDS and size:
            return _record(entry, _name(entry) or alias, size)
    return Opaque(_name(entry) or entry.tag.removeprefix("DW_TAG_").replace("_", " "), size)


def _base(entry: Any, size: int) -> Layout:
    encoding = _value(entry, "encoding")
    if encoding == _BOOLEAN:
        return ScalarLayout("bool", size)
    if encoding in _ENCODINGS and size <= 8:
        return ScalarLayout(f"{_ENCODINGS[encoding]}{8 * size}", size)
    return Opaque(_name(entry), size)


def _array(entry: Any) -> Layout:
    layout = _layout(_type(entry), in_record=True)
    for axis in reversed(list(entry.iter_children())):
        last = _value(axis, "upper_bound")
        layout = ArrayOf(layout, _value(axis, "count") or (0 if last is None else (last + 1) % 2**64))
    return layout


def _record(entry: Any, name: str, size: int) -> Layout:
    for marker, dtype in _SHORT_FLOATS.items():
        if name.startswith("Float16<") and marker in name:
            return ScalarLayout(dtype, size)
    fields = tuple(field for member in entry.iter_children() for field in _fields(member))
    if name.startswith("array<") and len(fields) == 1:
        return fields[0].layout
    return StructLayout(name, size, fields)


def _fields(member: Any) -> Iterator[Field]:
    if member.tag not in ("DW_TAG_member", "DW_TAG_inheritance") or _value(member, "declaration"):
        return
    layout = _layout(_type(member), in_record=True)
    bits = _value(member, "bit_size") or 8 * layout.size
    offset = _value(member, "data_bit_offset") or 8 * (_value(member, "data_member_location") or 0)
    if (from_top := _value(member, "bit_offset")) is not None:
        # The older form counts down from the top of the unit of storage, and may be negative.
        offset += 8 * _value(member, "byte_size") - ((from_top + 2**63) % 2**64 - 2**63) - bits
    if _name(member):
        yield Field(_name(member), layout, offset, bits)
    elif isinstance(layout, StructLayout):
        yield from (replace(field, bit_offset=offset + field.bit_offset) for field in layout.fields)


def _value(entry: Any, attribute: str) -> Any:
    found = entry.attributes.get(f"DW_AT_{attribute}")
    return found and found.value


def _name(entry: Any) -> str:
    return bytes(_value(entry, "name") or b"").decode(errors="replace")


def _type(entry: Any) -> Any:
    return entry.get_DIE_from_attribute("DW_AT_type") if "DW_AT_type" in entry.attributes else None
