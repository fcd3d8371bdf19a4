"""Has device code announce its loads and stores to the emulator, each with the user's line.

The input is assembly that was compiled for the thread sanitizer, with line tables. A call of the sanitizer
becomes one of the emulator's `framework/raw_pointers.cpp`, or is dropped if it is not in device code.
A call that may reach a forwarder of `call_values.py` is followed by a note of its line.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ascendtile.diagnostics import Span

from .call_values import FORWARDER
from .device_code import DeviceCode
from .remainders import NOTICE
from .scanning import literal, unescape

_STRING = r'"((?:\\.|[^"\\\n])*)"'
_LINE = re.compile(
    rf"""^[ \t]+(?:
      \.file[ \t]+(?P<number>\d+)[ \t]+(?:{_STRING}[ \t]+)??{_STRING}(?![ \t]+")
    | \.loc[ \t]+(?P<file>\d+)[ \t]+(?P<line>\d+)
    | \.type[ \t]+(?P<function>[^\s,]+),[ \t]*[@%]function
    | (?:callq?[ \t]+\*(?![A-Za-z_])|blr[ \t])(?P<pointer>.*)
    | (?:callq?|bl)[ \t]+\*?(?P<callee>[\w.$]+).*
    )""",
    re.MULTILINE | re.VERBOSE,
)
_ACCESS = re.compile(r"__tsan_(?:unaligned_)?(read|write)(?:(\d+)|_range)")
_LIBRARY = {"memcpy": "ascendtile_move", "memmove": "ascendtile_move", "memset": "ascendtile_fill"}
# Of the emulator's headers, only these can be handed a reference into GM or UB.
_TAKE_REFERENCES = ("framework/scalars.h", "framework/traits.h", "simt/types.h", "simt/functions.h")


@dataclass(frozen=True, slots=True)
class Processor:
    """How to pass arguments, and to call."""

    pointers: Sequence[str]
    integers: Sequence[str]
    set_address: str
    set_integer: str
    call: str
    jump: str

    def address(self, argument: int, label: str) -> str:
        return self.set_address.format(register=self.pointers[argument], label=label)

    def integer(self, argument: int, value: int) -> str:
        return self.set_integer.format(register=self.integers[argument], value=value)


X86_64 = Processor(
    ("rdi", "rsi", "rdx", "rcx", "r8"),
    ("edi", "esi", "edx", "ecx", "r8d"),
    "leaq {label}(%rip), %{register}",
    "movl ${value}, %{register}",
    "call {}@PLT",
    "jmp {}",
)
AARCH64 = Processor(
    ("x0", "x1", "x2", "x3", "x4"),
    ("w0", "w1", "w2", "w3", "w4"),
    "adrp {register}, {label}; add {register}, {register}, :lo12:{label}",
    "movz {register}, ({value} & 0xffff); movk {register}, ({value} >> 16), lsl 16",
    "bl {}",
    "b {}",
)


class _Call(NamedTuple):
    start: int
    end: int
    function: str
    callee: str
    """Empty for a call through a pointer."""
    site: Span | None
    """The user's last line before the call in this function, from which any inlined header was called."""
    in_device_code: bool
    """Whether the function has reached device code. A launch has host lines before its kernel's lines."""
    is_ours: bool
    """Whether it is in a header of the emulator's that touches only the stack and the emulator's state."""


def instrument(assembly: str, device: DeviceCode, own_folders: Sequence[str], processor: Processor) -> str:
    assembly = assembly.replace("__tsan_atomic", "ascendtile_atomic")
    calls = list(_calls(assembly, device, tuple(own_folders)))
    helpers = _helpers(calls, device)
    labels: dict[str, str] = {}
    pieces: list[str] = []
    done = 0
    has_forwarders = FORWARDER in assembly

    def label_of(site: Span) -> str:
        return labels.setdefault(site.file, f".Lascendtile_file{len(labels)}")

    for call in calls:
        if has_forwarders and call.site and (not call.callee or FORWARDER in call.callee):
            pieces += assembly[done : call.end], _note(label_of(call.site), call.site.line, processor)
            done = call.end
        name = call.callee.removeprefix("__tsan_")
        if name == call.callee and name not in (*_LIBRARY, NOTICE):
            continue
        site = call.site if call.in_device_code else None
        if call.function in helpers:
            site = call.site or helpers[call.function]
        if site and not call.is_ours:
            steps = _announce(call.callee, label_of(site), site.line, processor)
        else:
            steps = [processor.call.format(name)] if name in _LIBRARY else []
        pieces += assembly[done : call.start], "\t", "; ".join(steps)
        done = call.end
    names = "".join(f"{label}: .asciz {literal(file)}\n" for file, label in labels.items())
    return "".join([*pieces, assembly[done:], "\n\t.section .rodata\n", names])


def _note(file: str, line: int, processor: Processor) -> str:
    """A jump over the data that `SiteOfCall` reads."""
    return f'\n\t{processor.jump.format("1f")}; .ascii "callsite"; .long {file} - ., {line}; 1:'


def _announce(callee: str, file: str, line: int, processor: Processor) -> list[str]:
    def call(function: str, site_at: int) -> list[str]:
        site = processor.address(site_at, file), processor.integer(site_at + 1, line)
        return [*site, processor.call.format(function)]

    if callee == NOTICE:
        return call(NOTICE, 0)
    if function := _LIBRARY.get(callee.removeprefix("__tsan_")):
        return call(function, 3)
    if access := _ACCESS.fullmatch(callee):
        size = [processor.integer(1, int(access[2]))] if access[2] else []
        return size + call("ascendtile_load" if access[1] == "read" else "ascendtile_store", 2)
    return []


def _calls(assembly: str, device: DeviceCode, own_folders: tuple[str, ...]) -> Iterator[_Call]:
    files: dict[str, str] = {}
    function, site, in_device_code, is_ours = "", None, False, False
    for found in _LINE.finditer(assembly):
        if found["number"]:
            files[found["number"]] = os.path.join(unescape(found[2] or ""), unescape(found[3]))
        elif found["function"]:
            function, site, in_device_code, is_ours = found["function"], None, False, False
        elif found["callee"] or found["pointer"]:
            yield _Call(*found.span(), function, found["callee"] or "", site, in_device_code, is_ours)
        elif line := int(found["line"]):
            file = files[found["file"]]
            is_ours = file.startswith(own_folders) and not file.endswith(_TAKE_REFERENCES)
            site = device.locate(file, line) or site
            in_device_code |= site in device.lines
        else:  # Code that was merged from several lines.
            is_ours = False


def _helpers(calls: Sequence[_Call], device: DeviceCode) -> dict[str, Span]:
    """The functions that device code calls, directly or not, each with a line that leads to it."""
    callees = defaultdict(list)
    for call in calls:
        callees[call.function].append(call.callee)
    pending = [(call.callee, call.site) for call in calls if call.site and call.in_device_code]
    found: dict[str, Span] = {}
    while pending:
        function, site = pending.pop()
        if function not in found:
            found[function] = site
            pending += ((callee, site) for callee in callees[function])
    return found
