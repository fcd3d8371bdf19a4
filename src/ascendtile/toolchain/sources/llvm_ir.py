"""Reads the intermediate form that Clang writes, before any optimisation."""

import os
import re
from collections.abc import Iterator
from functools import cache

from ascendtile.diagnostics import Span

from .device_code import DeviceCode
from .scalar_rules import Conversion, DoubleUse, FunctionCall, NumberKind, Operation

_METADATA = re.compile(r"^!(\d+) = (?:distinct )?!DI(.*)", re.MULTILINE)
_INSTRUCTION = re.compile(
    r"^define|^  (?:(%\S+) = )?(?:tail )?(\w+) (.*?)(?:\n +to .*)?, !dbg !(\d+)", re.MULTILINE
)
_CALLEE = re.compile(r"@([\w.$]+)\((.*)\)")
_VALUE = re.compile(r'%[\w.]+(?![\w.*"])')
_CONVERSIONS = ("uitofp", "sitofp", "fptoui", "fptosi", "fpext", "fptrunc")
_ARITHMETIC = ("fadd", "fsub", "fmul", "fdiv", "fneg", "fcmp")
_FLOATS = {"float": NumberKind.FLOAT, "double": NumberKind.DOUBLE}


def operations(module: str, device: DeviceCode) -> Iterator[Operation]:
    metadata = dict(_METADATA.findall(module))
    locate = cache(lambda location: _locate(metadata, location, device))
    doubles: dict[str, str] = {}  # The variable from which each value was loaded.
    for result, opcode, rest, location in _INSTRUCTION.findall(module):
        if not opcode:
            doubles.clear()
        elif (span := locate(location)) is None or span not in device.lines:
            continue
        elif opcode == "load" and re.match(r"(?:volatile )?double,", rest):
            doubles[result] = "".join(re.findall(r"%([A-Za-z]\w*?)\d*,", rest)[-1:])
        elif opcode in ("call", "invoke") and (call := _CALLEE.search(rest)):
            yield FunctionCall(
                span, call[1], tuple(bool(_VALUE.search(item)) for item in call[2].split(", "))
            )
        elif opcode in (*_CONVERSIONS, *_ARITHMETIC):
            yield from (DoubleUse(span, doubles[value]) for value in _VALUE.findall(rest) if value in doubles)
            if opcode in _CONVERSIONS:
                source, *_, target = rest.split()
                yield Conversion(span, _number(source, opcode), _number(target, opcode))


def _number(kind: str, opcode: str) -> NumberKind:
    """An integer has no sign of its own: the conversion says which is meant."""
    is_unsigned = "ui" in opcode and kind != "i1"
    return _FLOATS.get(kind, NumberKind.UNSIGNED if is_unsigned else NumberKind.OTHER)


def _locate(metadata: dict[str, str], location: str, device: DeviceCode) -> Span | None:
    def field(node: str, name: str) -> str:
        found = re.search(rf'\b{name}: (?:"([^"]*)"|!?(\d+))', metadata.get(node, ""))
        return _unescape(found[1] or found[2] or "") if found else ""

    file = field(field(location, "scope"), "file")
    path = os.path.join(field(file, "directory"), field(file, "filename"))
    return device.locate(path, int(field(location, "line") or 0))


def _unescape(text: str) -> str:
    data = re.sub(rb"\\([0-9A-F]{2}|\\)", _escaped_byte, os.fsencode(text))
    return os.fsdecode(data)


def _escaped_byte(escape: re.Match[bytes]) -> bytes:
    return escape[1] if escape[1] == b"\\" else bytes([int(escape[1], 16)])
