"""Reads GCC's dumps of its intermediate form, which has one operation to a statement."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial

from ascendtile.diagnostics import Span

from .device_code import DeviceCode
from .scalar_rules import Conversion, DoubleUse, FunctionCall, NumberKind, Operation

_NEXT_FUNCTION = "\n;; Function "
_FUNCTION_ID = re.compile(r"decl_uid=\d+")
_STATEMENT = re.compile(r"^  \[(.+?):(\d+):\d+(?: discrim \d+)?\] ([^#\n].*)", re.MULTILINE)
_UID = re.compile(r"D\.\d+")
_DECLARATION = re.compile(r"(?:^  |[(,] ?)([\w .*&]+) ([\w.]*(?:D\.|_)\d+|\w+)(?=[;,)])", re.MULTILINE)
_CAST = re.compile(r"(\S+) = \(([\w .]+)\) (\S+);")
_CALL = re.compile(r"(?:(.+) = )?(?:__builtin_)?([\w.]+) \((.*)\);")
_ARITHMETIC = re.compile(r"(?:\S+ = |if \()(?:(\S+) (?:[-+*/<>]|[<>=!]=) |-)(\S+?)[;)]$")
_COPY = re.compile(r"(_\d+|\w+\.\d+_\d+) = (.+);")
_CONSTANT = re.compile(r"-?(?:\d[\d.e+-]*|Inf|Nan)")
_THROUGH_POINTER = re.compile(r"(?:\*|MEM[^[]*\[\(.*?\))([\w.]*)_\d+|([\w.]*)_\d+(?:\(D\))?->")


def operations(early: str, typed: str, source: str, device: DeviceCode) -> Iterator[Operation]:
    """`source` is what was compiled, and the dumps were made with `uid`.

    `early` is of the pass `cfg`, with `lineno` and `asmname`, which tells apart variables of one name.
    `typed` is of the pass `ssa`, which declares the temporaries too.
    """
    classify, heads = cache(partial(_classify, source)), _heads(typed)
    for title, statements in _device_statements(early, device):
        if title in heads:
            yield from _Function(_types(heads[title]), classify).read(statements)


def passes_memory_to_call(dump: str, device: DeviceCode) -> bool:
    """Whether a call takes or gives a whole object straight through a pointer that could lead to GM or UB.

    `dump` is of the pass `optimized`, with `lineno`.
    """
    heads = _heads(dump)
    for title, statements in _device_statements(dump, device):
        calls = filter(None, (_CALL.match(statement) for _, statement in statements))
        operands = (operand for call in calls for operand in (call[1] or "", *call[3].split(", ")))
        for pointer in filter(None, map(_THROUGH_POINTER.match, operands)):
            name = pointer[1] or pointer[2] or ""
            if name != "this" and "&" not in _types(heads[title]).get(name, ""):
                return True
    return False


def _heads(dump: str) -> dict[str, str]:
    """The declarations at the head of each function, by the function's title."""
    heads = (function.partition("\n  <bb ")[0] for function in dump.split(_NEXT_FUNCTION))
    return {_title(head): head for head in heads}


def _title(function: str) -> str:
    found = _FUNCTION_ID.search(function)
    return found[0] if found else ""


def _types(head: str) -> dict[str, str]:
    return {name: _UID.sub("", kind) for kind, name in _DECLARATION.findall(head)}


def _device_statements(dump: str, device: DeviceCode) -> Iterator[tuple[str, list[tuple[Span, str]]]]:
    """The title and the device statements of each function that has device code."""
    locate = cache(device.locate)
    for function in dump.split(_NEXT_FUNCTION):
        statements = []
        for file, line, statement in _STATEMENT.findall(function):
            if (span := locate(file, int(line))) and span in device.lines:
                statements.append((span, re.sub(rf"\[(?:{re.escape(file)}:|0:)[^]]*\] ?", "", statement)))
        if statements:
            yield _title(function), statements


class _Function:
    def __init__(self, types: dict[str, str], classify: Callable[[str], NumberKind]) -> None:
        self._types, self._classify = types, classify
        self._loaded: dict[str, str] = {}  # What each temporary was copied from.

    def read(self, statements: list[tuple[Span, str]]) -> Iterator[Operation]:
        for span, statement in statements:
            if cast := _CAST.match(statement):
                yield Conversion(span, self._number(cast[3]), self._classify(_UID.sub("", cast[2])))
                yield from self._doubles(span, cast[3])
            elif call := _CALL.match(statement):
                varies = tuple(not _CONSTANT.fullmatch(item.strip()) for item in call[3].split(", "))
                yield FunctionCall(span, _UID.sub("", call[2]), varies)
            elif arithmetic := _ARITHMETIC.match(statement):
                yield from self._doubles(span, *filter(None, arithmetic.groups()))
            elif (copy := _COPY.match(statement)) and not copy[2].startswith(("D.", "_", "iftmp", "ABS_")):
                self._loaded[copy[1]] = copy[2]
            elif copy and "->" in copy[2]:
                self._loaded[copy[1]] = ""

    def _number(self, operand: str) -> NumberKind:
        return self._classify(self._types.get(operand, ""))

    def _doubles(self, span: Span, *operands: str) -> Iterator[DoubleUse]:
        for operand in operands:
            variable = re.match(r"(?!iftmp|retval)([A-Za-z]\w*)D\.\d+", self._loaded.get(operand, operand))
            if (variable or operand in self._loaded) and self._number(operand) is NumberKind.DOUBLE:
                yield DoubleUse(span, variable[1] if variable else "")


def _classify(source: str, kind: str, depth: int = 0) -> NumberKind:
    """A dump gives a variable's type by the name that declared it, which may be an alias."""
    words = [word for word in kind.split() if word not in ("const", "volatile")]
    name = " ".join(words).rpartition("::")[2]
    if not re.fullmatch(r"[\w ]+", name) or {"int", "char", "bool", "struct"} & {*words[:1]} or depth > 8:
        return NumberKind.OTHER
    if "unsigned" in words or re.fullmatch(r"uint\w*_t|size_t", name):
        return NumberKind.UNSIGNED
    if words[-1] in ("float", "double"):
        return NumberKind.FLOAT if words[-1] == "float" else NumberKind.DOUBLE
    if len(words) > 1 or re.fullmatch(r"int\w*_t|long|short", name):
        return NumberKind.OTHER
    aliases = re.findall(rf"(?:typedef\s+([^;{{}}]+?)\s+{name}\s*|using\s+{name}\s*=([^;]+));", source)
    meanings = {_classify(source, old or new, depth + 1) for old, new in aliases}
    return meanings.pop() if len(meanings) == 1 else NumberKind.OTHER
