"""Finds the instance of a kernel template that a tiling key stands for.

As in CANN, this reads the kernel's `ASCENDC_TPL_ARGS_DECL` and `ASCENDC_TPL_SEL` after preprocessing, since
what they list may depend on the dtypes that the kernel is built for.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ascendtile.diagnostics import Error, Kind, Span

from . import codes

# `ascendc/host_api/tiling/template_argument.h` leaves these in a kernel's text.
_GAP = r"(?:\s|^#.*)*"
_LIST = re.compile(
    rf'"ascendtile_(declared|selected)"{_GAP}"(.*?)"{_GAP}"(\d+)"{_GAP}"(.*?)(?<!\\)"', re.MULTILINE
)
_MACRO = re.compile(r"\bASCENDC_TPL_(\w+)_(?:DECL|SEL)\s*\(")
_INTEGER = re.compile(r"[(\s]*(0[xX][\da-fA-F]+|\d+)[uUlL]*[)\s]*")
_NAMED = {
    **{f"C_DT_{name}": code for code, name in enumerate(codes.GE_DTYPES)},
    **{f"C_FORMAT_{name}": code for code, name in enumerate(codes.FORMATS)},
    "false": 0,
    "true": 1,
}
_AS_LIST = 1
"""The value of `ASCENDC_TPL_UI_LIST`."""
# By the values of `ASCENDC_TPL_AIV_ONLY` and the related macros.
_KERNEL_TYPES = {
    0: "AIV_ONLY",
    1: "AIC_ONLY",
    4: "MIX_AIV_1_0",
    5: "MIX_AIC_1_0",
    6: "MIX_AIC_1_1",
    7: "MIX_AIC_1_2",
}

Value = int | str
"""A number, or an expression that only the compiler can evaluate."""


class Instance(NamedTuple):
    arguments: tuple[str, ...] = ()
    kernel_type: str = ""
    tiling_struct: str = ""


class _Choice(NamedTuple):
    """One `ASCENDC_TPL_kind_DECL` or `_SEL`. Its first word is the name of what it chooses."""

    kind: str
    words: Sequence[str]


def declares_arguments(kernel_text: str) -> bool:
    return any(found[1] == "declared" for found in _LIST.finditer(kernel_text))


def find_instance(kernel_text: str, key: int) -> Instance:
    """An empty instance if the kernel declares no template arguments."""
    lists = {found[1]: (found[4], Span(found[2], int(found[3]))) for found in _LIST.finditer(kernel_text)}
    if "declared" not in lists:
        return Instance()
    text, span = lists["declared"]
    declared = list(_choices(text))
    values = _unpack(declared, key, span)
    selection = _selection(values, *lists["selected"]) if "selected" in lists else []
    kernel_types = [values[it.words[0]] for it in declared if it.kind == "KERNEL_TYPE"]
    kernel_types += [_value(it.words[0]) for it in selection if it.kind == "KERNEL_TYPE"]
    return Instance(
        tuple(_argument(it.kind, values[it.words[0]]) for it in declared),
        next((f"KERNEL_TYPE_{name}" for code, name in _KERNEL_TYPES.items() if code in kernel_types), ""),
        next((it.words[0] for it in selection if it.kind == "TILING_STRUCT"), ""),
    )


def _unpack(declared: Sequence[_Choice], key: int, span: Span) -> dict[str, Value]:
    """The first parameter has the lowest bits. A `UINT` is packed as its place among the declared values."""
    values: dict[str, Value] = {}
    rest = key
    for kind, (name, *words) in declared:
        bits = _number(words[0], span) if kind == "UINT" else 1 if kind == "BOOL" else 8
        rest, field = divmod(rest, 1 << bits)
        listed = _expand(words[1:], span) if kind == "UINT" else range(1 << bits)
        if field >= len(listed):
            raise Error(Kind.ARGUMENT, f"the tiling key {key} stands for no declared value of {name}", span)
        values[name] = listed[field]
    if rest:
        cause = f"the tiling key {key} has more bits than the template's parameters"
        raise Error(Kind.ARGUMENT, cause, span, remedy="make the key with GET_TPL_TILING_KEY")
    return values


def _selection(values: dict[str, Value], text: str, span: Span) -> list[_Choice]:
    """The first `ASCENDC_TPL_ARGS_SEL` that has these values."""

    def allows(choice: _Choice) -> bool:
        name, *words = choice.words
        if name not in values or choice.kind == "TILING_STRUCT":
            return True
        listed = _expand(words, span) if choice.kind == "UINT" else list(map(_value, words))
        return values[name] in listed or not all(isinstance(it, int) for it in (values[name], *listed))

    for _, words in _choices(text):
        if all(map(allows, selection := list(_choices(",".join(words))))):
            return selection
    settings = ", ".join(f"{name} = {value}" for name, value in values.items())
    raise Error(Kind.ARGUMENT, f"ASCENDC_TPL_SEL selects no instance with {settings}", span)


def _choices(text: str) -> Iterator[_Choice]:
    """The outermost macros of the text."""
    end = 0
    while found := _MACRO.search(text, end):
        words, depth, start = [], 1, found.end()
        for mark in re.finditer(r"[(),]", text[start:]):
            depth += {"(": 1, ")": -1, ",": 0}[mark[0]]
            end = found.end() + mark.end()
            if depth == (mark[0] == ","):
                words.append(text[start : end - 1].strip())
                start = end
            if not depth:
                break
        yield _Choice(found[1], [word for word in words if word])


def _expand(words: Sequence[str], span: Span) -> Sequence[Value]:
    """A form, and then either a list, or a count of ranges, the two ends of each, and perhaps a list."""
    if _value(words[0]) == _AS_LIST:
        return list(map(_value, words[1:]))
    stop = 2 + 2 * _number(words[1], span)
    ends = [_number(word, span) for word in words[2:stop]]
    ranges = (range(first, last + 1) for first, last in zip(ends[::2], ends[1::2], strict=False))
    return [*(value for each in ranges for value in each), *map(_value, words[stop:])]


def _value(word: str) -> Value:
    if found := _INTEGER.fullmatch(word):
        return int(found[1], 16 if "x" in found[1].lower() else 10)
    return _NAMED.get(word, word)


def _number(word: str, span: Span) -> int:
    if isinstance(value := _value(word), str):
        cause = f"a width or a range of a tiling template must be a plain number, not `{word}`"
        raise Error(Kind.SYNTAX, cause, span, remedy="define it as a macro")
    return value


def _argument(kind: str, value: Value) -> str:
    return codes.cpp_type(codes.dtype_at(int(value))) if kind == "DATATYPE" else str(value)
