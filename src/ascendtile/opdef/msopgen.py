"""The JSON in which msopgen is told about operators."""

import keyword
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ascendtile.diagnostics import Error, Kind, Span, located
from ascendtile.diagnostics.wording import nearest, printable

from .findings import FileFindings, Findings
from .info import Entry
from .info.checks import check_entry
from .info.json_format import Members, load_json, name_spans
from .info.naming import IDENTIFIER, default_name
from .info.reading import read_for_cann
from .info.sections import Line, Section
from .info.spelling import to_entry
from .info.values import spell_value
from .info.vocabulary import library_name

_KEYS = ("op", "input_desc", "output_desc", "attr", "name", "param_type", "type", "format", "default_value")


class _Object(dict[str, Any]):
    """A JSON object, with the line of each member."""

    def __init__(self) -> None:
        self.spans: dict[str, Span] = {}

    def span_of(self, name: str) -> Span | None:
        return self.spans.get(name) or next(iter(self.spans.values()), None)


def read_msopgen(path: Path) -> list[Entry]:
    """An entry for each operator, checked like those of an information file."""
    findings, top = FileFindings(), Span(str(path), 1)
    document = _load(path, findings)
    findings.raise_errors()
    entries: dict[str, Entry] = {}
    for described in document if isinstance(document, list) else [document]:
        with located(top):
            name = _name(described, "op")
            span = described.spans["op"]
            section = Section(name, span, [*_tensor_lines(described), *_attribute_lines(described)])
        entry = to_entry(section, findings)
        check_entry(entry, findings)
        if (first := entries.setdefault(default_name(name), entry)) is not entry:
            cause = f"{name} would have the same files as the earlier {first.op_type}"
            findings.error(Kind.NAME, cause, span)
    if not entries:
        findings.error(Kind.SYNTAX, "the file describes no operator", top)
    findings.raise_errors()
    return list(entries.values())


def _load(path: Path, findings: Findings) -> Any:
    text = read_for_cann(path, findings)
    document = load_json(text, str(path), findings, object_pairs_hook=Members)
    try:
        return _with_spans(document, name_spans(text, str(path)), findings)
    except RecursionError:
        raise Error(Kind.SYNTAX, f"{path} is nested too deeply") from None


def _with_spans(value: Any, spans: Iterator[Span], findings: Findings) -> Any:
    if not isinstance(value, Members):
        return [_with_spans(item, spans, findings) for item in value] if isinstance(value, list) else value
    found = _Object()
    for name, item in value:
        found.spans[name] = next(spans)
        found[name] = _with_spans(item, spans, findings)
    # msopgen has keys that mean nothing here, but a misspelt one would leave a default in force.
    for name in (name for name in found if name not in _KEYS):
        if (meant := nearest(name, _KEYS, 0.8)) and meant not in found:
            findings.error(
                Kind.NAME, f'unknown key "{printable(name)}"', found.spans[name], f'did you mean "{meant}"?'
            )
    return found


def check_name(name: str) -> str:
    if not IDENTIFIER.match(name) or keyword.iskeyword(name) or len(name) > 100:
        remedy = "use letters, digits and underscores, and no word that Python reserves"
        raise Error(Kind.NAME, f"`{printable(name)}` cannot be a name in Python and C++", remedy=remedy)
    return name


def _field(owner: Any, name: str, kind: Any, default: Any = None) -> Any:
    is_object = isinstance(owner, _Object)
    value = owner.get(name, default) if is_object else None
    if not isinstance(value, kind):
        span = owner.span_of(name) if is_object else None
        remedy = 'the file is a list of {"op", "input_desc", "output_desc", "attr"}'
        raise Error(Kind.SYNTAX, f'"{name}" is missing or is of the wrong kind', span, remedy=remedy)
    return value


def _name(owner: Any, key: str = "name") -> str:
    name = _field(owner, key, str)
    with located(owner.spans[key]):
        return check_name(name)


def _items(value: str | list[Any]) -> list[str]:
    return [str(item).strip() for item in (value.split(",") if isinstance(value, str) else value)]


def _tensor_lines(described: _Object) -> Iterator[Line]:
    for side in ("input", "output"):
        for index, tensor in enumerate(_field(described, f"{side}_desc", list)):
            dtypes = _items(_field(tensor, "type", str | list))
            formats = _items(_field(tensor, "format", str | list, "ND"))
            for key, source, value in (
                ("name", "name", _name(tensor)),
                ("paramType", "param_type", _field(tensor, "param_type", str, "required")),
                ("dtype", "type", ",".join(map(library_name, dtypes))),
                ("format", "format", ",".join(formats * len(dtypes) if len(formats) == 1 else formats)),
            ):
                yield Line(f"{side}{index}.{key}", value, tensor.span_of(source))


def _attribute_lines(described: _Object) -> Iterator[Line]:
    attributes = _field(described, "attr", list, [])
    if attributes:
        yield Line("attr.list", ",".join(map(_name, attributes)), described.spans["attr"])
    for attribute in attributes:
        # `list_int` becomes `listint`, whose letter case is mended with the rest.
        values = [
            ("type", "type", _field(attribute, "type", str).replace("_", "").replace("string", "str")),
            ("value", "type", "all"),
            ("paramType", "param_type", _field(attribute, "param_type", str, "required")),
        ]
        if attribute.get("default_value") not in (None, ""):
            values.append(("defaultValue", "default_value", _default(attribute["default_value"])))
        for key, source, value in values:
            yield Line(f"attr_{attribute['name']}.{key}", value, attribute.span_of(source))


def _default(value: Any) -> str:
    try:
        return spell_value(value)
    except RecursionError:
        raise Error(Kind.SYNTAX, '"default_value" is nested too deeply') from None
