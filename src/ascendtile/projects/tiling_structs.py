"""Declares for a kernel the tiling structs that its host side registers, as CANN's generated header does."""

import re
from collections.abc import Iterator, Sequence

from ascendtile.emulator import INCLUDE_DIR
from ascendtile.toolchain.sources.scanning import literal

from .definitions import Record

_DEFINED = re.compile(r"\b(?:struct|class)\s+(?:alignas\s*\(\d+\)\s+)?(\w+)\s*\{")


def registered_for(op_type: str, registrations: Sequence[Record]) -> tuple[Record, ...]:
    """The operator's default struct, and those for its tiling keys."""
    found = {
        it["operator"]: it for it in registrations if re.fullmatch(rf"{op_type}(_\w*\d\w*)?", it["operator"])
    }
    return tuple(found.values())


def declare(registrations: Sequence[Record], kernel_text: str = "") -> str:
    """The structs that the preprocessed kernel does not have already, outside any namespace."""
    own = set(_DEFINED.findall(kernel_text)) if registrations else set()
    structs = {it["name"]: it for each in registrations for it in _with_nested(each["struct"])}
    lines = [_struct(struct) for name, struct in structs.items() if name not in own]
    # Only the build that is inspected has this macro.
    lines += ["#ifdef REGISTER_TILING_DATA_CLASS"]
    for each in registrations:
        if each["struct"]["name"] not in own:
            lines += [
                _at(each["struct"]),
                f"REGISTER_TILING_DATA_CLASS({each['operator']}, {each['struct']['name']})",
            ]
    return "\n".join([*lines, "#endif\n"])


def _with_nested(struct: Record) -> Iterator[Record]:
    for field in struct["fields"]:
        # The kernel's headers declare the structs of the library's calls.
        if field["struct"] and not field["struct"]["site"][0].startswith(str(INCLUDE_DIR)):
            yield from _with_nested(field["struct"])
    yield struct


def _struct(struct: Record) -> str:
    name, fields = struct["name"], " ".join(map(_field, struct["fields"]))
    check = f'static_assert(sizeof({name}) == {struct["size"]}, "host and kernel must agree");'
    return f"{_at(struct)}\nstruct alignas(8) {name} {{ {fields} }}; {check}"


def _field(field: Record) -> str:
    kind = field["struct"]["name"] if field["struct"] else field["type"].removeprefix("optiling::")
    return f"{kind} {field['name']}{'' if field['count'] is None else [field['count']]};"


def _at(struct: Record) -> str:
    file, line = struct["site"]
    return f"#line {line} {literal(file)}"
