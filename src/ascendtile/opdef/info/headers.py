"""Prototypes as a project's C++ states them: `REG_OP` in `op_proto`, and `OpDef` in `op_host`."""

import re
from collections.abc import Iterator
from pathlib import Path

from ascendtile.diagnostics import Span
from ascendtile.diagnostics.reading import read_text

from .prototype import Attribute, Port, Prototype

_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*"?|(//[^\n]*|/\*.*?(?:\*/|\Z))', re.DOTALL)
_START = re.compile(r"\bREG_OP\s*\(\s*(\w+)\s*\)|\bclass\s+(\w+)\s*:\s*public\s+(?:ops::)?OpDef\b")
_MEMBER = re.compile(
    r'\.\s*(?:[A-Z]+_)?(INPUT|OUTPUT|ATTR)\s*\(\s*(\w+)|\b(Input|Output|Attr)\s*\(\s*"(\w+)"'
)


def read_prototypes(folder: Path) -> dict[str, tuple[Prototype, Span]]:
    """The names that the sources under `folder` declare. Presences and attribute types are not read."""
    named = (file for file in sorted(folder.rglob("*")) if file.suffix in (".h", ".cc", ".cpp"))
    files = filter(Path.is_file, named)
    return {prototype.op_type: (prototype, span) for file in files for prototype, span in _declared(file)}


def _declared(file: Path) -> Iterator[tuple[Prototype, Span]]:
    text = read_text(file).text
    text = _COMMENT.sub(lambda match: "\n" * match[0].count("\n") if match[1] else match[0], text)
    starts = list(_START.finditer(text))
    for start, end in zip(starts, [*(match.start() for match in starts[1:]), len(text)], strict=False):
        names: dict[str, dict[str, None]] = {"input": {}, "output": {}, "attr": {}}
        for member in _MEMBER.finditer(text, start.end(), end):
            names[(member[1] or member[3]).lower()][member[2] or member[4]] = None
        inputs, outputs = (tuple(map(Port, names[side])) for side in ("input", "output"))
        attributes = tuple(Attribute(name, "") for name in names["attr"])
        span = Span(str(file), text.count("\n", 0, start.start()) + 1)
        yield Prototype(start[1] or start[2], inputs, outputs, attributes), span
