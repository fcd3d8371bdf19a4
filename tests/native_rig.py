"""Builds small hand-written kernels, and finds their marked lines."""

import shutil
from pathlib import Path

import pytest

from ascendtile import compile_ascendc
from ascendtile.diagnostics import Span
from ascendtile.toolchain.compiler import Compiler
from ascendtile.toolchain.emulator import SCALAR_FLAGS
from ascendtile.toolchain.objects import compile_units
from ascendtile.toolchain.preprocessing import prepare

HEAD = '#include "kernel_operator.h"\nusing namespace AscendC;\n'
COMPILERS = [
    pytest.param(name, marks=pytest.mark.skipif(not shutil.which(name), reason=f"needs {name}"))
    for name in ("g++", "clang++")
]


def build(folder: Path, text: str, entry: str = "run"):
    (folder / "kernel.cpp").write_text(HEAD + text)
    return compile_ascendc(folder / "kernel.cpp", entry)


def compile_only(folder: Path, text: str, compiler: str, *flags: str) -> None:
    """This needs no runtime, so it is quick with any compiler."""
    (folder / "kernel.cpp").write_text(HEAD + text)
    host = Compiler((compiler,))
    compile_units(host, [prepare(host, folder / "kernel.cpp", flags)], folder, [*SCALAR_FLAGS, *flags])


def marked(folder: Path, mark: str) -> Span:
    """The line that ends in the comment `// mark`."""
    lines = (folder / "kernel.cpp").read_text().split("\n")
    number = next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {mark}"))
    return Span(str(folder / "kernel.cpp"), number)
