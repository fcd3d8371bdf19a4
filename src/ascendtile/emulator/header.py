"""Writes `generated.h`, which gives the emulator's C++ all that it must agree on with Python.

The toolchain writes the header into the cache before it compiles any of the emulator's private sources.
"""

import ctypes
import json
from collections.abc import Iterable, Iterator
from dataclasses import astuple, fields
from enum import Enum
from functools import cache
from typing import Any

from ascendtile.diagnostics import Kind
from ascendtile.diagnostics.source import ALLOW_COMMENT
from ascendtile.hardware import ARCHS, Arch, Core, Costs, Memory, Pipe
from ascendtile.hardware.arch import CoreKind

from . import stream, variables
from .checks import MAX_BLOCKS, RAISED_FROM, CheckLevel, Contents, Severity
from .findings import ALLOWABLE, MEANT_TO_ALLOW
from .probes import SAMPLE_OVERHEAD, ProbeKind
from .timing import MODEL, TimingMode

FILE_NAME = "generated.h"

_OPENING = """\
// Written by `ascendtile/emulator/header.py`. The Python records that it reads say what each item means.
#pragma once

#include <initializer_list>

#include "ascendtile/core.h"

namespace ascendtile {
"""
_SCALARS = {
    ctypes.c_bool: "bool",
    ctypes.c_uint8: "uint8_t",
    ctypes.c_uint32: "uint32_t",
    ctypes.c_int64: "int64_t",
    ctypes.c_uint64: "uint64_t",
    ctypes.c_double: "double",
    ctypes.c_char_p: "const char*",
    ctypes.c_void_p: "void*",
}


@cache
def render() -> str:
    return "\n".join([_OPENING, *_hardware(), _archs(), *_diagnostics(), *_launch(), *_variables(), "}\n"])


def initialiser(value: Any) -> str:
    """A C++ initialiser for a number, a string, or a tuple, array or struct of those."""
    if isinstance(value, ctypes.Structure):
        value = tuple(getattr(value, field[0]) for field in value._fields_)
    if isinstance(value, tuple | ctypes.Array):
        return f"{{{', '.join(map(initialiser, value))}}}"
    return json.dumps(value)


def _hardware() -> Iterator[str]:
    """Kernels need the pipes and memories, so public headers declare them and this checks them."""
    pipes = [*(pipe.name for pipe in Pipe), "ALL"]
    yield from (f"static_assert(PIPE_{name} == {index});" for index, name in enumerate(pipes))
    yield _name_function("pipe_t", pipes)
    for index, memory in enumerate(Memory):
        name = memory.name.title().replace("_", "")
        yield f"static_assert(int(Space::k{name}) == {index});"
    yield f"static_assert(kSpaceCount == {len(Memory)});"
    yield _name_function("Space", (memory.name for memory in Memory))


def _archs() -> str:
    """The table of `Arch`, which `include/ascendtile/core.h` defines."""
    rows = tuple(
        (
            arch.name,
            arch.number,
            arch.reserved_bytes,
            _core_kinds(arch),
            arch.has_vector_functions,
            arch.orders_vector_work,
            arch.copies_only_blocks,
            arch.sorts_proposals,
            arch.select_scratch_bytes,
            _paths(arch),
            bool(arch.pair_flag_ids),
            bool(arch.mutex_ids),
            arch.has_nz_l0a,
            arch.has_copy_loops,
            arch.scales_shift,
            arch.bias_unit_bytes,
        )
        for arch in ARCHS
    )
    return f"inline constexpr Arch kArchs[] = {initialiser(rows)};"


def _paths(arch: Arch) -> tuple[tuple[int, ...], ...]:
    numbers = {path: list(Pipe).index(pipe) for path, pipe in arch.copy_pipes.items()}
    return tuple(tuple(numbers.get((source, target), len(Pipe)) for target in Memory) for source in Memory)


def _core_kinds(arch: Arch) -> tuple[Any, ...]:
    absent = CoreKind(frozenset(), frozenset(), frozenset(), per_block=0)
    return tuple(
        (
            str(core),
            index,
            kind.per_block,
            _bits(pipe in kind.pipes for pipe in Pipe),
            _bits(memory in kind.memories for memory in Memory),
            tuple(_bits((source, target) in kind.events for target in Pipe) for source in Pipe),
            kind.saturated_bytes,
        )
        for index, (core, kind) in enumerate(
            {**arch.cores, Core.VECTOR: arch.cores.get(Core.VECTOR, absent)}.items()
        )
    )


def _bits(values: Iterable[bool]) -> int:
    return sum(1 << position for position, value in enumerate(values) if value)


def _diagnostics() -> Iterator[str]:
    yield _enum("ErrorKind", Kind)
    yield _name_function("ErrorKind", (kind.value for kind in Kind))
    yield f"constexpr int kErrorKindCount = {len(Kind)};"
    allowable = ", ".join(f"ErrorKind::{_constant(kind.name)}" for kind in ALLOWABLE)
    yield f"constexpr ErrorKind kAllowableKinds[] = {{{allowable}}};"
    yield f"constexpr char kAllowComment[] = {initialiser(ALLOW_COMMENT.pattern)};"
    yield f"constexpr char kMeantToAllow[] = {initialiser(MEANT_TO_ALLOW.pattern)};"
    yield _enum("Severity", Severity)
    yield _enum("CheckLevel", CheckLevel)
    cases = " || ".join(
        f"(severity == Severity::{_constant(severity.name)} && level >= CheckLevel::{_constant(level.name)})"
        for severity, level in RAISED_FROM.items()
    )
    yield f"constexpr bool Raises(CheckLevel level, Severity severity) {{ return {cases}; }}"


def _launch() -> Iterator[str]:
    yield f"constexpr int64_t kMaxBlocks = {MAX_BLOCKS};"
    yield _enum("Contents", Contents)
    yield _enum("TimingMode", TimingMode)
    yield f"constexpr int kTimingModel = {MODEL};"
    yield _enum("ProbeKind", ProbeKind)
    yield f"constexpr uint64_t kSampleOverhead = {SAMPLE_OVERHEAD};"
    yield from _costs()
    for struct in stream.STRUCTS:
        members = "".join(f"  {_member(field[0], field[1])};\n" for field in struct._fields_)
        yield f"struct {_cpp_type(struct)} {{\n{members}}};"
        yield f"static_assert(sizeof({_cpp_type(struct)}) == {ctypes.sizeof(struct)});"


def _costs() -> Iterator[str]:
    """The fit gives the costs a number type of its own."""
    names = [field.name for field in fields(Costs)]
    yield f"template <typename Number> struct CostsOf {{ Number {', '.join(map(_camel, names))}; }};"
    yield "using Costs = CostsOf<double>;"


def _variables() -> Iterator[str]:
    yield "namespace variables {"
    yield "struct Text { const char* name; };"
    yield "struct Choice { const char* name; std::initializer_list<const char*> words; const char* unset; };"
    yield "struct Number { const char* name; uint64_t low, high, unset; };"
    for name, variable in vars(variables).items():
        if isinstance(variable, variables.Text | variables.Choice | variables.Number):
            yield f"constexpr {type(variable).__name__} {_constant(name)}{initialiser(astuple(variable))};"
    yield "}"


def _enum(name: str, members: Iterable[Enum]) -> str:
    """The members of an `IntEnum` keep their numbers."""
    items = (_constant(it.name) + (f" = {it.value}" if isinstance(it, int) else "") for it in members)
    return f"enum class {name} : uint8_t {{ {', '.join(items)} }};"


def _name_function(enum: str, names: Iterable[str]) -> str:
    table = f"static constexpr const char* kNames[] = {initialiser(tuple(names))};"
    return f"inline const char* Name({enum} value) {{ {table} return kNames[int(value)]; }}"


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


def _member(name: str, ctype: Any) -> str:
    name = _camel(name)
    if issubclass(ctype, ctypes.Array):
        return f"{_cpp_type(ctype._type_)} {name}[{ctype._length_}]"
    return f"{_cpp_type(ctype)} {name}"


def _cpp_type(ctype: Any) -> str:
    if issubclass(ctype, ctypes._Pointer):
        return f"const {_cpp_type(ctype._type_)}*"
    if issubclass(ctype, ctypes.Structure):
        return str(ctype.__name__).removeprefix("C")
    return _SCALARS.get(ctype) or ctype.cpp_name


def _constant(name: str) -> str:
    return "k" + name.title().replace("_", "")
