"""Makes a program of a function in a project's C++, and asks it about a node.

It is a program, and no library, so that a crash does not end Python. `include/answering.h` is its side.
"""

import json
import os
import re
import shutil
import struct
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.diagnostics.reading import read_code
from ascendtile.emulator import INCLUDE_DIR
from ascendtile.lazy import cached_property
from ascendtile.opdef.info import Port, Prototype
from ascendtile.opdef.ports import Argument, flatten
from ascendtile.projects.codes import DTYPES, FORMATS
from ascendtile.projects.includes import follow_includes
from ascendtile.toolchain import cache
from ascendtile.toolchain.compiler import Compiler, find_host_compiler
from ascendtile.toolchain.sources.scanning import mask

_OWN_HEADERS = Path(__file__).with_name("include")
_FLAGS = ("-std=c++17", "-O0", "-w", "-pipe")
_SOURCES = (".cc", ".cpp")
_UTILITY = re.compile(
    r"""\#\ *include\ *["<](
        ([\w.]+/)*util/.* | external/graph/.* | graph/((utils|debug)/.* | \w*(error_codes|op_desc))
        | (external/)?register/.* | (\./)?\w*(util|error_codes|shape_fns)
        | op_(tiling|const|log) | error_log | vector_tiling_profiling
    )\.h[">]""",
    re.VERBOSE,
)
"""The headers that our utilities stand for, if the source does not compile with them."""
_KINDS = (type(None), bool, int, float, str, tuple)
"""In the order of `Value::Kind`."""
_MOST_CONSTANT_BYTES = 1 << 12
"""A function reads the data of shapes and axes, but not of weights."""
_MOST_SECONDS = 20


class Role(NamedTuple):
    """A kind of function that projects register."""

    title: str
    macro: str
    """The pattern of the macros that register one."""
    main: str
    utilities: str
    """These two are headers of ours."""


class Crash(Error):
    """The program gave no answer."""


class Program:
    def __init__(self, role: Role, prototype: Prototype, span: Span, folder: Path) -> None:
        self.span, self.prototype, self.folder, self._role = span, prototype, folder, role

    @cached_property
    def path(self) -> Path:
        compiler, sources = find_host_compiler(), self._sources()
        headers = sorted(it for it in self.folder.rglob("*.h*") if it.is_file())
        folders = list(dict.fromkeys(it.parent for it in (*sources, *headers)))
        ours = [_OWN_HEADERS / self._role.main, _OWN_HEADERS / self._role.utilities]
        # A macro may name a header, so all of the folder's count.
        texts = follow_includes([*ours, *sources, *headers], [_OWN_HEADERS, *folders, INCLUDE_DIR]).texts
        theirs = {it: text for it, text in sorted(texts.items()) if not _is_ours(it)}
        key = cache.digest(
            compiler.identity,
            *_FLAGS,
            *sorted(text for it, text in texts.items() if _is_ours(it)),
            *(os.path.relpath(it, self.folder) for it in (*sources, *theirs)),
            *theirs.values(),
        )

        def build(place: Path) -> None:
            try:
                self._compile(compiler, sources, folders, place)
            except Error:
                if not any(map(_UTILITY.search, theirs.values())):
                    raise
                copy = partial(_under, place / "copies")
                for file, text in theirs.items():
                    self._write_with_our_utilities(file, text, copy(file))
                self._compile(compiler, map(copy, sources), map(copy, folders), place)
                shutil.rmtree(place / "copies")

        return cache.fetch("prototypes", key, build) / "program"

    def _sources(self) -> list[Path]:
        """The function's, and those that implement the headers that it includes from beside it."""
        source = Path(self.span.file)
        included = re.findall(r'#\s*include\s*"(\w+)\.h"', _UTILITY.sub("", read_code(source)))
        beside = (source.with_name(name + suffix) for name in included for suffix in _SOURCES)
        helpers = (it for it in beside if it.is_file() and not re.search(self._role.macro, read_code(it)))
        return [source, *dict.fromkeys(helpers)]

    def _compile(
        self, compiler: Compiler, sources: Iterable[Path], folders: Iterable[Path], place: Path
    ) -> None:
        searched = (f"-I{it}" for it in (_OWN_HEADERS, *folders, INCLUDE_DIR))
        main = _OWN_HEADERS / self._role.main
        compiler.run_explained([*_FLAGS, *searched, "-include", main, "-o", "program", *sources], place)

    def _write_with_our_utilities(self, file: Path, text: str, copy: Path) -> None:
        replaced = _UTILITY.sub(f"#include <{self._role.utilities}>", text)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(f"#line 1 {json.dumps(str(file))}\n{replaced}", "utf-8", "surrogateescape")

    def ask(
        self,
        inputs: Sequence[Argument],
        outputs: Sequence[Argument],
        attributes: Mapping[str, Any],
        *more: str,
    ) -> tuple[Any, str]:
        """Its answer, and what it has logged, as the end of a sentence. `attributes` are `coded`."""
        words = [
            *_text(self.prototype.op_type),
            *_side(self.prototype.inputs, inputs),
            *_side(self.prototype.outputs, outputs),
            len(attributes),
            *(word for name, value in attributes.items() for word in (*_text(name), *_value(value))),
            *(word for text in more for word in _text(text)),
        ]
        question = " ".join(map(str, words)).encode()
        try:
            done = subprocess.run([self.path], input=question, capture_output=True, timeout=_MOST_SECONDS)
        except subprocess.TimeoutExpired:
            cause = f"its {self._role.title} does not end within {_MOST_SECONDS} seconds"
            raise Error(Kind.ILLEGAL, cause, self.span) from None
        said = " ".join(done.stderr.decode(errors="replace").split())
        said = said and f": {said}"
        if done.returncode or not done.stdout:
            raise Crash(Kind.ILLEGAL, f"its {self._role.title} crashes{said}", self.span)
        return json.loads(done.stdout, object_hook=lambda it: float.fromhex(it["real"])), said

    def coded(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        """The attributes that have values, as C++ has them."""
        types = {it.name: it.type for it in self.prototype.attributes}
        return {name: _coded(it, types.get(name, "")) for name, it in attributes.items() if it is not None}


def find_program(role: Role, prototype: Prototype, folders: Sequence[Path]) -> Program | None:
    """That of the source which registers such a function for the operator, if there is one."""
    registration = re.compile(rf"\b(?:{role.macro})\s*\(\s*{re.escape(prototype.op_type)}\s*,")
    for folder in folders:
        for file in sorted(it for it in folder.rglob("*") if it.suffix in _SOURCES and it.is_file()):
            text = read_code(file)
            if prototype.op_type in text and (found := registration.search(mask(text))):
                span = Span(str(file.resolve()), text.count("\n", 0, found.start()) + 1)
                return Program(role, prototype, span, folder.resolve())
    return None


def _under(root: Path, path: Path) -> Path:
    return root.joinpath(*path.resolve().parts[1:])


def _is_ours(file: Path) -> bool:
    return any(file.is_relative_to(it.resolve()) for it in (_OWN_HEADERS, INCLUDE_DIR))


def _coded(value: Any, type_: str) -> Any:
    if isinstance(value, list | tuple):
        return tuple(_coded(it, type_) for it in value)
    return DTYPES.index(value) if type_ in ("type", "listType") else value


def _text(text: str | bytes) -> list[int]:
    data = text.encode() if isinstance(text, str) else text
    return [len(data), *data]


def _value(value: Any) -> Iterator[int]:
    yield next((at for at, kind in enumerate(_KINDS) if isinstance(value, kind)), 0)
    if isinstance(value, str):
        yield from _text(value)
    elif isinstance(value, tuple):
        yield len(value)
        yield from (word for it in value for word in _value(it))
    elif isinstance(value, float):
        yield from struct.unpack("=q", struct.pack("=d", value))
    else:
        yield int(value) if isinstance(value, int) else 0


def _side(ports: Sequence[Port], arguments: Sequence[Argument]) -> Iterator[int]:
    yield len(flatten(arguments))
    for number, (port, argument) in enumerate(zip(ports, arguments, strict=True)):
        for at, spec in enumerate(flatten([argument])):
            data = np.asarray(() if spec.value is None else spec.value)
            yield from _text(f"{port.name}{at}" if isinstance(argument, tuple) else port.name)
            yield from (number, len(spec.shape), *spec.shape, FORMATS.index(spec.format))
            yield DTYPES.index(spec.dtype)
            yield from (spec.rank, *spec.origin_shape, FORMATS.index(spec.origin_format))
            yield from _text(data.tobytes() if data.nbytes <= _MOST_CONSTANT_BYTES else b"")
