"""Printing from a kernel."""

import re
from pathlib import PurePath
from typing import Any

from ascendtile.diagnostics import Diagnostic, Error, Kind, warn
from ascendtile.hardware import Core, Memory, Pipe
from ascendtile.hardware.dtypes import F32, U32
from ascendtile.ir import AddressOf, Constant, Expr, Local, Mode, Ref, Region, cast, product, simplify
from ascendtile.ops import debug as records
from ascendtile.ops.record import Anything, Count, In, MaybeCount
from ascendtile.ops.shapes import reach_of, start_of
from ascendtile.passes.emitter import Emitter

from ..cube.fractals import origin
from ..instructions import struct
from .registry import lowers

_CONVERSION = re.compile(r"%(?P<layout>[-+ #0]*\d*(?:\.\d*)?)[hlzjt]*(?P<letter>.?)", re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f]")
_FLOAT_LETTERS, _INTEGER_LETTERS = frozenset("fFeEgG"), frozenset("diuxXocp")
_NEAREST_LETTER = {"e": "f", "E": "f", "g": "f", "G": "f", "X": "x", "o": "d", "c": "d"}
"""For each conversion that the chip lacks, the nearest one that it has."""


@lowers(records.printf)
def printf(b: Emitter, format_str: str, *args: Anything) -> None:
    given, values = list(map(_printable, args)), []
    wanted = sum(match[0] != "%%" for match in _CONVERSION.finditer(format_str))
    if wanted != len(given):
        raise Error(Kind.ARGUMENT, f"the format of T.printf takes {wanted} values, and is given {len(given)}")

    def convert(match: re.Match[str]) -> str:
        if match[0] == "%%":
            return "%%"
        text, passed = _convert(b, match, given.pop(0))
        values.extend(passed)
        return text

    chip_format, replaced = _CONTROL.subn(" ", _CONVERSION.sub(convert, format_str))
    if replaced:
        _warn_of_change(b, "a control character other than newline", "a space")
    b.instr(Pipe.S, "printf", chip_format, *values)


def _convert(b: Emitter, conversion: re.Match[str], value: Any) -> tuple[str, list[Any]]:
    """The part of the chip's format that stands for one of C's conversions, and the values that it takes."""
    if value == records.ELSEWHERE:
        return "?", []
    layout, letter = conversion["layout"], _letter_for(conversion, value)
    if letter == "p":
        return "0x%x", [value]
    plain = _NEAREST_LETTER.get(letter, letter)
    if layout or plain != letter:
        if isinstance(value, int | float | str):
            return _formatted(layout, letter, value).replace("%", "%%"), []
        _warn_of_change(b, conversion[0], f"%{plain}")
    if plain in _FLOAT_LETTERS:
        return f"%{plain}", [cast(value, F32)]
    is_long = isinstance(value, Expr) and value.dtype.bits == 64
    return f"%l{plain}" if is_long else f"%{plain}", [value]


def _letter_for(conversion: re.Match[str], value: object) -> str:
    """A float prints as one, whatever the format says."""
    letter = conversion["letter"]
    if letter not in ({"s"} if isinstance(value, str) else _FLOAT_LETTERS | _INTEGER_LETTERS):
        what = "a string" if isinstance(value, str) else "a number"
        remedy = "use %s for a string, %d or %f for a number, and %% for a per cent sign"
        raise Error(Kind.ARGUMENT, f"T.printf cannot print {what} with {conversion[0]!r}", remedy=remedy)
    if isinstance(value, AddressOf) and letter in _FLOAT_LETTERS:
        return "p"
    is_float = isinstance(value, float) or (isinstance(value, Expr) and value.dtype.is_float)
    return "f" if is_float and letter in _INTEGER_LETTERS else letter


def _formatted(layout: str, letter: str, value: float | str) -> str:
    """Formats as C does. Python's `%` differs only in that it has no unsigned types."""
    if isinstance(value, int) and value < 0 and letter in "uxXoc":
        value &= 0xFF if letter == "c" else U32.limits[1]
    return f"%{layout}{letter}" % value


def _warn_of_change(b: Emitter, written: str, printed: str) -> None:
    cause = f"the chip cannot print {written}, so T.printf prints {printed} there"
    warn(Diagnostic(Kind.UNSUPPORTED, cause, b.span, remedy=f"write {printed}"))


def _printable(value: object) -> object:
    if isinstance(value, Region):
        return AddressOf(Ref(value.buffer, _start(value), 0, Mode.READ))
    if not isinstance(value, Expr | Constant | int | float | str):
        raise Error(Kind.ARGUMENT, f"T.printf cannot print a {type(value).__name__}")
    return value


def _start(region: Region) -> Any:
    return origin(region) if region.buffer.is_fractal else start_of(region)


@lowers(records.dump)
def dump(
    b: Emitter,
    tensor: In,
    desc: Anything,
    size: MaybeCount,
    shape: Anything,
    block: Count,
    skip: Count,
    first: Count,
) -> None:
    start = simplify(_start(tensor) + skip)
    _print_heading(b, desc, tensor.name, simplify(first + start), block)
    _dump(
        b,
        tensor,
        start,
        _stored_size(tensor) if size is None else size,
        0 if isinstance(desc, str) else desc,
        shape,
    )


@lowers(records.probe)
def probe(b: Emitter, tensor: In, label: int, keys: Anything) -> None:
    _dump(b, tensor, 0, _stored_size(tensor), label, keys)


def _stored_size(region: Region) -> Any:
    """In a buffer of fractals, from a region's start to the end of its last matrix."""
    if not region.buffer.is_fractal:
        return reach_of(region)
    stored = region.buffer.stored_shape
    ends = (start + extent - 1 for start, extent in zip(region.starts[:-2], region.extents, strict=False))
    before = sum(index * product(stored[axis + 1 :]) for axis, index in enumerate(ends))
    return simplify(before + product(stored[-2:]) - origin(region))


def _print_heading(b: Emitter, desc: Any, name: str, start: Any, block: Any) -> None:
    assert b.span
    label = f"{desc}: " if isinstance(desc, str) and desc else ""
    text = f"{PurePath(b.span.file).name}:{b.span.line}: {label}{name}".replace("%", "%%")
    numbers = [] if start == 0 else [start]
    text += " from element %d" * len(numbers)
    if b.core is not Core.VECTOR:
        text += f", on the {b.core} core of block %d\n"
    else:
        text += ", on vector core %d of block %d\n"
        numbers.append(Constant("int32_t(AscendC::GetSubBlockIdx())"))
    printf(b, text, *numbers, block)


def _dump(b: Emitter, tensor: Region, start: Any, size: Any, number: Any, shape: tuple[Any, ...]) -> None:
    if tensor.memory in (Memory.L0A, Memory.L0B):
        cause = f"nothing can read {tensor.memory} back, so {tensor.name} cannot be dumped"
        raise Error(Kind.UNSUPPORTED, cause, remedy="look at the tile in L1 that it is loaded from")
    extents = Local("uint32_t", "extents", shape)
    info = [struct("ShapeInfo", shapeDim=len(shape), shape=extents)] if shape else []
    b.instr(Pipe.S, "DumpTensor", Ref(tensor.buffer, start, size, Mode.READ), number, size, *info)
