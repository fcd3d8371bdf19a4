"""Compiles a unit that has device code, by way of the compiler's intermediate form and its assembly.

The first shows scalar code that BiSheng would refuse. In the second, the thread sanitizer's calls before
each load and store are turned into calls of the emulator; no sanitizer's library is used.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ascendtile.diagnostics import Error, Span
from ascendtile.diagnostics.reading import MAX_GENERATED_BYTES, read_code

from .compiler import OWN_FOLDERS, Compiler
from .sources import gimple, llvm_ir
from .sources.casts import with_casts_apart
from .sources.device_code import DeviceCode
from .sources.instrumentation import AARCH64, X86_64, instrument
from .sources.preprocessed import KERNEL_MARK, scan_preprocessed
from .sources.remainders import guard_remainders
from .sources.scalar_rules import Operation, check_scalar_code
from .sources.variables import list_gm_variables

_FLAGS = (
    *("-fno-sanitize=address", "-fsanitize=thread"),
    *("-fno-builtin-memcpy", "-fno-builtin-memmove", "-fno-builtin-memset"),
    # Each call is then one plain instruction, and nothing depends on the size of the code around it.
    *("-fplt", "-fno-optimize-sibling-calls", "-fno-jump-tables"),
)
_NO_INLINING = re.compile(r"(?<=__attribute__\(\()_*noinline_*(?=\)\))")


def compile_device_code(
    compiler: Compiler, flags: Sequence[str], source: Path, device: DeviceCode, target: Path
) -> None:
    kind = _ClangBuild if compiler.is_clang else _GccBuild
    build = kind(compiler, [*flags, *_FLAGS, *_line_tables(flags), *kind.FLAGS], source, device)

    def without_casts(lines: Collection[Span]) -> Iterable[Operation] | None:
        text = with_casts_apart(scan_preprocessed(_read(source), OWN_FOLDERS).source, lines)
        if text is None:
            return None
        copy = _write(source.with_stem(f"{source.stem}_casts"), text)
        with suppress(Error):
            return replace(build, source=copy).operations()
        return None

    check_scalar_code(build.operations(), device, without_casts)
    assembly = instrument(build.assembly(), device, OWN_FOLDERS, AARCH64 if compiler.is_for_arm else X86_64)
    edited = _write(source.with_suffix(".s"), assembly + list_gm_variables(assembly, device.gm_variables))
    compiler.run_explained(["-w", "-c", edited.name, "-o", target.name], source.parent)


def _line_tables(flags: Sequence[str]) -> list[str]:
    levels = [flag for flag in flags if flag.startswith("-g")]
    return [] if levels and levels[-1] != "-g0" else ["-g1"]


@dataclass(frozen=True)
class _Build(ABC):
    """One compiler's way from a source to assembly. Each step leaves its files beside the source."""

    compiler: Compiler
    flags: Sequence[str]
    source: Path
    device: DeviceCode

    @abstractmethod
    def operations(self) -> Iterable[Operation]: ...

    @abstractmethod
    def assembly(self) -> str:
        """Call this after `operations`, whose files it uses."""

    def _translate(self, flags: Sequence[str], source: Path, suffix: str) -> Path:
        target = source.with_suffix(suffix)
        self.compiler.run_explained([*flags, "-S", source.name, "-o", target.name], source.parent)
        return target


class _ClangBuild(_Build):
    FLAGS = (
        *("-fno-sanitize-thread-func-entry-exit", "-fno-sanitize-thread-atomics"),
        *("-mllvm", "-tsan-instrument-read-before-write"),
        *("-fno-addrsig", "-fno-discard-value-names", "-fdebug-compilation-dir=."),
    )

    def operations(self) -> Iterable[Operation]:
        flags = [*self.flags, "-emit-llvm", "-Xclang", "-disable-llvm-passes"]
        return llvm_ir.operations(_read(self._translate(flags, self.source, ".ll")), self.device)

    def assembly(self) -> str:
        module = self.source.with_suffix(".ll")
        return _read(self._translate(self.flags, _write(module, guard_remainders(_read(module))), ".s"))


class _GccBuild(_Build):
    FLAGS = ("--param=tsan-instrument-func-entry-exit=0", "-gstatement-frontiers")
    _EARLY, _TYPED, _LATE = "cfg-lineno-uid-asmname", "ssa-uid", "optimized-lineno"

    def operations(self) -> Iterable[Operation]:
        dumps = (f"-fdump-tree-{it}={self.source.stem}.{it}" for it in (self._EARLY, self._TYPED, self._LATE))
        self._translate([*self._optimising(), *dumps], self.source, ".s")
        early, typed = self._dump(self._EARLY), self._dump(self._TYPED)
        return gimple.operations(early, typed, _read(self.source), self.device)

    def assembly(self) -> str:
        if gimple.passes_memory_to_call(self._dump(self._LATE), self.device):
            # GCC does not instrument such an access, so the calls are inlined. That is slow, but few kernels
            # need it.
            text = _NO_INLINING.sub("", _read(self.source)).replace(KERNEL_MARK, "__attribute__((flatten))")
            self._translate(self._optimising(), _write(self.source, text), ".s")
        elif "-O0" in self.flags:
            self._translate(self.flags, self.source, ".s")
        return _read(self.source.with_suffix(".s"))

    def _optimising(self) -> list[str]:
        """Unoptimised, GCC neither folds a constant expression nor inlines."""
        return [flag for flag in self.flags if flag != "-O0"]

    def _dump(self, name: str) -> str:
        """GCC writes no dump for a file that has no function to compile."""
        file = self.source.with_suffix(f".{name}")
        return _read(file) if file.exists() else ""


def _read(file: Path) -> str:
    return read_code(file, MAX_GENERATED_BYTES)


def _write(file: Path, text: str) -> Path:
    file.write_text(text, encoding="utf-8", errors="surrogateescape")
    return file
