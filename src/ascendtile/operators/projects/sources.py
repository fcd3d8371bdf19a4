"""Finds a project's sources, and what its CMake files say about them. CMake itself is never run."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ascendtile.ascendc.scanning import mask
from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.diagnostics.reading import read_code

_SUFFIXES = (".cpp", ".cc", ".cxx")
# Build trees, tests and hand-written `aclnn` functions, which are no part of the host side.
_SKIPPED_FOLDERS = re.compile(r"\..*|build(?:_out)?|tests?|testcases|op_api")
_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|#.*')
_COMMAND = re.compile(r'\b(\w+)\s*\(((?:"[^"]*"|[^()"])*)\)')
_WORD = re.compile(r'(?:"[^"]*"|[^\s";])+')
_KEYWORD = re.compile(r"OP_TYPE|KERNEL_DIR|KERNEL_FILE|COMPUTE_UNIT|OPTIONS|PRIVATE|PUBLIC|INTERFACE")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_KERNEL_OPTIONS = ("add_ops_compile_options", "npu_op_kernel_options")


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    folder: Path
    words: tuple[str, ...]

    def after(self, keyword: str = "") -> list[str]:
        """The words between a keyword and the next; by default, those before the first."""
        current, found = "", []
        for word in self.words:
            if _KEYWORD.fullmatch(word):
                current = word
            elif current == keyword:
                found.append(word)
        return found

    def is_for(self, soc: str) -> bool:
        units = [unit.lower() for unit in self.after("COMPUTE_UNIT")]
        return not units or soc in units


@dataclass(frozen=True, slots=True)
class Sources:
    root: Path
    host: tuple[Path, ...]
    kernel_folder: Path
    commands: tuple[Command, ...]

    def kernel_file(self, op_type: str, stem: str, soc: str, span: Span | None) -> Path:
        for command in self._named("npu_op_kernel_sources"):
            if command.after("OP_TYPE") == [op_type] and command.is_for(soc):
                named = self.kernel_folder.joinpath(
                    *command.after("KERNEL_DIR"), *command.after("KERNEL_FILE")
                )
                if named.is_file():
                    return named
        candidates = (file for file in _walk(self.kernel_folder) if file not in self.host)
        if found := next((file for file in candidates if file.stem == stem), None):
            return found
        cause = f"{op_type} has no kernel: there is no {stem}.cpp in {self.kernel_folder}"
        remedy = "rename the file, or name it with npu_op_kernel_sources in CMakeLists.txt"
        raise Error(Kind.NAME, cause, span, remedy=remedy)

    def kernel_options(self, op_type: str, soc: str) -> list[str]:
        """Those of `-D` and `-I`, and any others as they are written."""
        options = []
        for command in self._named(*_KERNEL_OPTIONS):
            if command.after()[-1:] in (["ALL"], [op_type]) and command.is_for(soc):
                options += _flags(command.after("OPTIONS"), command.folder)
        return options

    def host_flags(self) -> list[str]:
        flags = [f"-I{self.root / 'op_host'}", f"-I{self.root}"]
        for command in self.commands:
            words = [*command.after("PRIVATE"), *command.after("PUBLIC")]
            words = words if command.name.startswith("target_") else command.after()
            if command.name.endswith("include_directories"):
                flags += _flags([f"-I{word}" for word in words], command.folder)
            elif command.name.endswith("_definitions"):
                flags += _flags([f"-D{word.removeprefix('-D')}" for word in words], command.folder)
        return flags

    def _named(self, *names: str) -> Iterator[Command]:
        return (command for command in self.commands if command.name in names)


def _flags(words: Sequence[str], folder: Path) -> list[str]:
    """A word with a variable that only CMake knows is left out."""
    known = (word for word in words if "$" not in word)
    return [f"-I{folder / word[2:]}" if word.startswith("-I") else word for word in known]


def is_project(folder: Path) -> bool:
    """A project has `op_host` and `op_kernel`, or else both sides in one folder."""
    return (folder / "op_host").is_dir() or bool(_loose_host_files(folder))


def _loose_host_files(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.glob("*.c*")) if file.suffix in _SUFFIXES and _is_host_side(file)]


def find_sources(path: str | os.PathLike[str]) -> Sources:
    root = Path(os.path.abspath(path))
    if not root.is_dir():
        raise Error(Kind.ARGUMENT, f"there is no folder {root}")
    if (root / "op_host").is_dir():
        host, kernels = list(_walk(root / "op_host")), root / "op_kernel"
    else:
        host, kernels = _loose_host_files(root), root
    if not host:
        inside = ", ".join(str(found.parent) for found in sorted(root.glob("*/op_host")))
        cause = f"{root} is no operator project: it has no C++ source in op_host"
        raise Error(Kind.ARGUMENT, cause, remedy=f"name one of {inside}" if inside else "")
    variables = dict.fromkeys(("CMAKE_SOURCE_DIR", "PROJECT_SOURCE_DIR"), str(root))
    folders = dict.fromkeys((root, root / "op_host", kernels))
    commands = [command for folder in folders for command in _read_commands(folder, variables)]
    return Sources(root, tuple(host), kernels, tuple(commands))


def _is_host_side(file: Path) -> bool:
    code = mask(read_code(file))
    return bool(re.search(r"\b(?:OpDef|gert)\b", code)) and not re.search(r"\b__global__\b|\bmain\s*\(", code)


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not _SKIPPED_FOLDERS.fullmatch(name))
        yield from (Path(parent, name) for name in sorted(names) if name.endswith(_SUFFIXES))


def _read_commands(folder: Path, variables: dict[str, str]) -> Iterator[Command]:
    """Those outside any `if` or loop, whose outcome only CMake knows."""
    file = folder / "CMakeLists.txt"
    text = _COMMENT.sub(r"\1", read_code(file)) if file.is_file() else ""
    variables.update(CMAKE_CURRENT_SOURCE_DIR=str(folder), CMAKE_CURRENT_LIST_DIR=str(folder))
    depth = 0
    for found in re.finditer(rf"\b(if|foreach|function|macro)\s*\(|{_COMMAND.pattern}", text, re.IGNORECASE):
        name = (found[1] or found[2]).lower()
        depth += bool(found[1]) - (name in ("endif", "endforeach", "endfunction", "endmacro"))
        if depth or found[1]:
            continue
        expanded = (
            _VARIABLE.sub(lambda use: variables.get(use[1], use[0]), word.replace('"', ""))
            for word in _WORD.findall(found[3])
        )
        words = tuple(item for word in expanded for item in word.split(";") if item)
        if name == "set" and words:
            variables[words[0]] = ";".join(words[1:])[:4096]
        yield Command(name, folder, words)
