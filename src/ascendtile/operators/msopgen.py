"""The JSON in which msopgen is told about operators."""

import keyword
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ascendtile.diagnostics import Error, Kind, Span, located

from .findings import FileFindings, printable
from .info import Entry
from .info.checks import check_entry
from .info.decoding import read_text
from .info.json_format import load_json
from .info.naming import IDENTIFIER, default_name
from .info.sections import Line, Section
from .info.spelling import to_entry
from .info.values import spell_value
from .info.vocabulary import library_name


def read_msopgen(path: Path) -> list[Entry]:
    """An entry for each operator, checked like those of an information file."""
    findings = FileFindings()
    text = read_text(path, findings)
    document = load_json(text, str(path), findings)
    entries: dict[str, Entry] = {}
    lines = _lines_of_operators(text)
    for described in document if isinstance(document, list) else [document]:
        span = Span(str(path), next(lines, 1))
        with located(span):
            name, keys = check_name(_field(described, "op", str)), _keys(described)
        entry = to_entry(Section(name, span, [Line(*pair, span) for pair in keys.items()]), findings)
        check_entry(entry, findings)
        if (first := entries.setdefault(default_name(name), entry)) is not entry:
            cause = f"{name} would have the same files as the earlier {first.op_type}"
            findings.error(Kind.NAME, cause, span)
    if not entries:
        findings.error(Kind.SYNTAX, "the file describes no operator", Span(str(path), 1))
    findings.raise_errors()
    return list(entries.values())


def _lines_of_operators(text: str) -> Iterator[int]:
    for number, line in enumerate(text.split("\n"), 1):
        yield from [number] * line.count('"op"')


def check_name(name: str) -> str:
    if not IDENTIFIER.match(name) or keyword.iskeyword(name) or len(name) > 100:
        remedy = "use letters, digits and underscores, and no word that Python reserves"
        raise Error(Kind.NAME, f"`{printable(name)}` cannot be a name in Python and C++", remedy=remedy)
    return name


def _field(owner: Any, name: str, kind: Any, default: Any = None) -> Any:
    value = owner.get(name, default) if isinstance(owner, Mapping) else None
    if not isinstance(value, kind):
        remedy = 'the file is a list of {"op", "input_desc", "output_desc", "attr"}'
        raise Error(Kind.SYNTAX, f'"{name}" is missing or is of the wrong kind', remedy=remedy)
    return value


def _items(value: str | list[Any]) -> list[str]:
    return [str(item).strip() for item in (value.split(",") if isinstance(value, str) else value)]


def _keys(described: Mapping[str, Any]) -> dict[str, str]:
    keys = {}
    for side in ("input", "output"):
        for index, tensor in enumerate(_field(described, f"{side}_desc", list)):
            dtypes, formats = (
                _items(_field(tensor, *field))
                for field in (("type", str | list), ("format", str | list, "ND"))
            )
            keys[f"{side}{index}.name"] = check_name(_field(tensor, "name", str))
            keys[f"{side}{index}.paramType"] = _field(tensor, "param_type", str, "required")
            keys[f"{side}{index}.dtype"] = ",".join(map(library_name, dtypes))
            keys[f"{side}{index}.format"] = ",".join(formats * len(dtypes) if len(formats) == 1 else formats)
    attributes = {check_name(_field(each, "name", str)): each for each in _field(described, "attr", list, [])}
    if attributes:
        keys["attr.list"] = ",".join(attributes)
    for name, attribute in attributes.items():
        # `list_int` becomes `listint`, whose letter case is mended with the rest.
        keys[f"attr_{name}.type"] = _field(attribute, "type", str).replace("_", "").replace("string", "str")
        keys[f"attr_{name}.value"] = "all"
        keys[f"attr_{name}.paramType"] = _field(attribute, "param_type", str, "required")
        if attribute.get("default_value") not in (None, ""):
            keys[f"attr_{name}.defaultValue"] = _default(attribute["default_value"])
    return keys


def _default(value: Any) -> str:
    try:
        return spell_value(value)
    except RecursionError:
        raise Error(Kind.SYNTAX, '"default_value" is nested too deeply') from None
