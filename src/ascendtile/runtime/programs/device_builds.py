"""Compiles a unit that has device code, by way of the compiler's intermediate form and its assembly.

The first shows scalar code that BiSheng would refuse. In the second, the thread sanitizer's calls before
each load and store are turned into calls of the emulator; no sanitizer's library is used.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from ascendtile.ascendc import gimple, llvm_ir
from ascendtile.ascendc.device_code import DeviceCode
from ascendtile.ascendc.instrumentation import AARCH64, X86_64, instrument
from ascendtile.ascendc.scalar_rules import check_scalar_code
from ascendtile.ascendc.units import KERNEL_MARK
from ascendtile.runtime.toolchains.compiler import Compiler

from .preparing import OWN_FOLDERS
from .running import run_compiler

_FLAGS = (
    *("-fno-sanitize=address", "-fsanitize=thread"),
    *("-fno-builtin-memcpy", "-fno-builtin-memmove", "-fno-builtin-memset"),
    # Each call is then one plain instruction, and nothing depends on the size of the code around it.
    *("-fplt", "-fno-optimize-sibling-calls", "-fno-jump-tables"),
)
_GCC_FLAGS = ("--param=tsan-instrument-func-entry-exit=0", "-gstatement-frontiers")
_GCC_DUMPS = ("cfg-lineno-uid-asmname", "ssa-uid", "optimized-lineno")
_NO_INLINING = re.compile(r"(?<=__attribute__\(\()_*noinline_*(?=\)\))")
_CLANG_FLAGS = (
    *("-fno-sanitize-thread-func-entry-exit", "-fno-sanitize-thread-atomics"),
    *("-mllvm", "-tsan-instrument-read-before-write"),
    *("-fno-addrsig", "-fno-discard-value-names", "-fdebug-compilation-dir=."),
)


def compile_device_code(
    compiler: Compiler, flags: Sequence[str], source: Path, device: DeviceCode, target: Path
) -> None:
    flags = [*flags, *_FLAGS, *_line_tables(flags)]
    assembly = (_clang_assembly if compiler.is_clang else _gcc_assembly)(compiler, flags, source, device)
    edited = source.with_suffix(".s")
    _write(edited, instrument(assembly, device, OWN_FOLDERS, AARCH64 if compiler.is_for_arm else X86_64))
    run_compiler(compiler, ["-w", "-c", edited.name, "-o", target.name], source.parent)
    edited.unlink()


def _line_tables(flags: Sequence[str]) -> list[str]:
    levels = [flag for flag in flags if flag.startswith("-g")]
    return [] if levels and levels[-1] != "-g0" else ["-g1"]


def _clang_assembly(compiler: Compiler, flags: Sequence[str], source: Path, device: DeviceCode) -> str:
    flags, module = [*flags, *_CLANG_FLAGS], source.with_suffix(".ll")
    _translate(compiler, [*flags, "-emit-llvm", "-Xclang", "-disable-llvm-passes"], source, module)
    check_scalar_code(llvm_ir.operations(_read(module), device), device)
    return _take(_translate(compiler, flags, module, source.with_suffix(".s")))


def _gcc_assembly(compiler: Compiler, flags: Sequence[str], source: Path, device: DeviceCode) -> str:
    assembly, flags = source.with_suffix(".s"), [*flags, *_GCC_FLAGS]
    dumps = [source.with_suffix(f".{dump}") for dump in _GCC_DUMPS]
    requests = [f"-fdump-tree-{dump}={file.name}" for dump, file in zip(_GCC_DUMPS, dumps, strict=True)]
    # Unoptimised, GCC neither folds a constant expression nor inlines.
    optimised = [flag for flag in flags if flag != "-O0"]
    _translate(compiler, [*optimised, *requests], source, assembly)
    early, typed, late = map(_take, dumps)
    check_scalar_code(gimple.operations(early, typed, _read(source), device), device)
    if gimple.passes_memory_to_call(late, device):
        # GCC does not instrument that, so the calls are inlined. Few kernels need it, and it is slow.
        text = _NO_INLINING.sub("", _read(source))
        _write(source, text.replace(KERNEL_MARK, "__attribute__((flatten))"))
        _translate(compiler, optimised, source, assembly)
    elif optimised != flags:
        _translate(compiler, flags, source, assembly)
    return _take(assembly)


def _translate(compiler: Compiler, flags: Sequence[str], source: Path, target: Path) -> Path:
    run_compiler(compiler, [*flags, "-S", source.name, "-o", target.name], source.parent)
    return target


def _read(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="surrogateescape")


def _write(file: Path, text: str) -> None:
    file.write_text(text, encoding="utf-8", errors="surrogateescape")


def _take(file: Path) -> str:
    """GCC writes no dump of a file that has no function to compile."""
    text = _read(file) if file.exists() else ""
    file.unlink(missing_ok=True)
    return text
