"""Finds a project's sources, and the flags that they are built with."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.diagnostics.reading import read_code
from ascendtile.hardware.names import SOCS, soc_of
from ascendtile.toolchain.sources.scanning import mask

from .cmake import Command, is_doubtful, read_commands
from .flags import Flag, applies, host_flags, kernel_flags, settle, stray_flags, undecided
from .includes import follow_includes

SUFFIXES = (".cpp", ".cc", ".cxx")
# Build trees, tests and hand-written `aclnn` functions, which are no part of the host side.
_SKIPPED_FOLDERS = re.compile(r"\..*|build(?:_out)?|tests?|testcases|op_api")
_ADDED_SOC = re.compile(r'\bAddConfig\s*\(\s*"(\w+)"')


class HostSources(NamedTuple):
    files: tuple[Path, ...]
    flags: Callable[[Path], Sequence[str]]
    library: Callable[[str], Iterable[Path]] | None = None
    """Gives the other sources that may define a demangled symbol."""


@dataclass(frozen=True)
class Sources:
    root: Path
    host: tuple[Path, ...]
    kernel_folder: Path
    relies_on_allocator: ClassVar[bool] = False
    """Whether a kernel may count on the alignment and the slack that the device's allocator gives."""

    @property
    def default_soc(self) -> str:
        """The first emulated SoC that the definitions name. It is needed before they can be compiled."""
        added = {soc_of(name) for file in self.host for name in _ADDED_SOC.findall(read_code(file))}
        return next((it.name for it in SOCS if it.name in added and it.chip), SOCS[0].name)

    def for_host(self, soc: str) -> HostSources:
        flags = self.host_flags()
        return HostSources(self.host, lambda file: flags)

    def kernel_file(self, op_type: str, stem: str, soc: str, span: Span | None) -> Path:
        folders = []
        for command in self._commands(soc):
            named = command.after("OP_TYPE") or ["ALL"]
            holds = command.name == "npu_op_kernel_sources" and applies(command, op_type, named, soc)
            parts = [*command.after("KERNEL_DIR"), *command.after("KERNEL_FILE")]
            if holds is None or (holds and is_doubtful("".join(parts))):
                raise undecided(command, f"which file is the kernel of {op_type}")
            if holds and (path := self.kernel_folder.joinpath(*parts)).is_file():
                return path
            folders += [path] if holds else []
        files = (file for folder in (*folders, self.kernel_folder) for file in walk_sources(folder))
        if found := next((file for file in files if file.stem == stem and file not in self.host), None):
            return found
        cause = f"{op_type} has no kernel: there is no {stem}.cpp in {self.kernel_folder}"
        remedy = "rename the file, or name it with npu_op_kernel_sources in CMakeLists.txt"
        raise Error(Kind.NAME, cause, span, remedy=remedy)

    def kernel_flags(self, file: Path, op_type: str, soc: str) -> list[Flag]:
        commands = self._commands(soc)
        flags = list(kernel_flags(commands, op_type, soc))
        names = names_in([file], flags)
        self._refuse_misplaced(commands, names - {name for flag in flags for name in flag.macros})
        return settle([*flags, *stray_flags(commands)], names)

    def host_flags(self) -> list[str]:
        commands = self._commands(None)
        flags = [flag for flag in host_flags(commands) if flag.option != "--cce-auto-sync"]
        sure = settle([*flags, *stray_flags(commands)], names_in(self.host, flags, self._host_folders))
        return [
            *(f"-I{folder}" for folder in self._host_folders),
            *(flag.option + flag.value for flag in sure),
        ]

    @property
    def _host_folders(self) -> list[Path]:
        return [self.root / "op_host", self.root]

    def _commands(self, soc: str | None) -> list[Command]:
        return read_commands(self.root, (self.root / "op_host", self.kernel_folder), soc)

    def _refuse_misplaced(self, commands: Sequence[Command], kernel_names: set[str]) -> None:
        """Refuse a kernel's macro that is given to a CMake target, since CANN builds kernels separately."""
        flags = list(host_flags(commands))
        host_names = names_in(self.host, flags, self._host_folders)
        for flag in flags:
            is_beside_kernels = flag.command.folder == self.kernel_folder != self.root
            for name in kernel_names.intersection(flag.macros):
                if is_beside_kernels or name not in host_names:
                    cause = f"the kernel uses {name}, but CANN gives this command's macros only to the host"
                    remedy = "give it with add_ops_compile_options or npu_op_kernel_options"
                    raise Error(Kind.CONFIG, cause, flag.command.span, remedy=remedy)


def names_in(files: Sequence[Path], flags: Sequence[Flag], folders: Sequence[Path] = ()) -> set[str]:
    """The words of these files, of the headers that they include, and of the macros' values."""
    folders = [*folders, *(Path(flag.value) for flag in flags if flag.option == "-I")]
    names = {word for flag in flags for word in re.findall(r"\w+", flag.value.partition("=")[2])}
    forced = (files[0].parent / flag.value for flag in flags if flag.option == "-include")
    texts = follow_includes([*files, *forced], folders).texts.values()
    return names.union(*(re.findall(r"\w+", mask(text)) for text in texts))


def is_project(folder: Path) -> bool:
    """A project has `op_host` and `op_kernel`, or else both sides in one folder."""
    return (folder / "op_host").is_dir() or bool(_loose_host_files(folder))


def _loose_host_files(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.glob("*.c*")) if file.suffix in SUFFIXES and _is_host_side(file)]


def find_sources(path: str | os.PathLike[str]) -> Sources:
    root = Path(os.path.abspath(path))
    if not root.is_dir():
        raise Error(Kind.ARGUMENT, f"there is no folder {root}")
    if (root / "op_host").is_dir():
        host, kernels = list(walk_sources(root / "op_host")), root / "op_kernel"
    else:
        host, kernels = _loose_host_files(root), root
    if not host:
        inside = ", ".join(str(found.parent) for found in sorted(root.glob("*/op_host")))
        cause = f"{root} is no operator project: it has no C++ source in op_host"
        raise Error(Kind.ARGUMENT, cause, remedy=f"name one of {inside}" if inside else "")
    return Sources(root, tuple(host), kernels)


def _is_host_side(file: Path) -> bool:
    code = mask(read_code(file))
    return bool(re.search(r"\b(?:OpDef|gert)\b", code)) and not re.search(r"\b__global__\b|\bmain\s*\(", code)


def walk_sources(folder: Path, skipped: re.Pattern[str] = _SKIPPED_FOLDERS) -> Iterator[Path]:
    """`skipped` matches the names of more folders to leave out."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(
            it for it in folders if not (_SKIPPED_FOLDERS.fullmatch(it) or skipped.fullmatch(it))
        )
        yield from (Path(parent, name) for name in sorted(names) if name.endswith(SUFFIXES))
