"""The sources and flags of an operator in a repository."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from ascendtile.diagnostics import Error, Kind, Span
from ascendtile.diagnostics.reading import read_code

from ..cmake import Command, is_doubtful
from ..flags import Flag, host_flags, kernel_flags, settle
from ..includes import Locator, Reached, follow_includes, forwarding_folder
from ..socs import is_950
from ..sources import HostSources, Sources, names_in
from . import opbase, search, settings
from .tree import Tree, find_root

_ARCH_FOLDER = re.compile(r"arch\d+")
_FOR_EARLIER_CHIPS = re.compile(r"\barch(?:2\d|32)/")
_FOR_950 = re.compile(r"arch35|regbase|_apt\b|_simt|(?:ascend|_)950|910_?95")
# The repositories define these for all host code, when they build a custom package.
_HOST_MACROS = ("-DDISABLE_COMPILE_V1", "-DLOG_CPP", "-DNN_ENABLE_DLOPEN_LEGACY")
_SCHEDULE_HEADER = "atvoss/util/dag.h"
_GUARD = re.compile(r"#\s*ifndef\s+(\w+)\s*#\s*define\s+\1\b")
_BY_CONVENTION = re.compile(r"_def|_infershape|_tiling|op_tiling/")


@dataclass(frozen=True)
class RepositorySources(Sources):
    tree: Tree
    relies_on_allocator = True

    def for_host(self, soc: str, more_folders: Sequence[Path] = ()) -> HostSources:
        commands = settings.member_commands(self.tree, self.root, soc)
        own = [file for file in self.host if self._is_built(file, commands, soc)]
        own += (file for file in _named_sources(commands) if not self._is_foreign(file, soc))
        near = [*settings.dependencies(self.tree, soc), self.tree.category, self.tree.root / "common"]
        files = tuple(dict.fromkeys([*own, *self._registering(own, near, soc)]))
        flags = [it.option + it.value for it in host_flags(commands) if it.is_sure and it.option[:2] != "--"]
        folders = [
            *more_folders,
            *self.tree.host_folders,
            *(Path(flag[2:]) for flag in flags if flag.startswith("-I")),
        ]
        locate = cache(_with_opbase(self.tree.locate_for_host, soc))

        def flags_for(file: Path) -> list[str]:
            reached = follow_includes([file], folders, locate)
            includes = (f"-I{it}" for it in _with_forwarders(folders, reached))
            skips = (f"-D{guard}" for guard in _guards_of_unused_schedules(reached))
            return [*includes, *skips, *_HOST_MACROS, *flags]

        everywhere = [*near, *(it for it in self.tree.members if it.parent != self.tree.category)]
        everywhere += opbase.tiling_folders() if is_950(soc) else ()
        return HostSources(files, flags_for, partial(search.defining, everywhere))

    def _is_built(self, file: Path, commands: Sequence[Command], soc: str) -> bool:
        inner = file.relative_to(self.root / "op_host")
        if _ARCH_FOLDER.fullmatch(inner.parts[0]):
            folder = settings.tiling_folder(commands, soc) or ("arch35" if is_950(soc) else None)
            return inner.parts[0] == folder and not self._is_foreign(file, soc)
        return bool(_BY_CONVENTION.search(inner.as_posix())) and not self._is_foreign(file, soc)

    def _is_foreign(self, file: Path, soc: str) -> bool:
        """Code for other chips is linked only if it is called, as it may need much that this chip lacks."""
        path = os.path.relpath(file, self.tree.root)
        if is_950(soc):
            return bool(_FOR_EARLIER_CHIPS.search(path))
        return bool(_FOR_950.search(path)) or _has_only_schedule(file)

    def _registering(self, own: Sequence[Path], folders: Sequence[Path], soc: str) -> Iterator[Path]:
        """The files that register the operator's functions, if its own do not, and its tiling templates."""
        op_types = search.added_types(own)
        files = dict.fromkeys(
            [*own, *(file for folder in folders for file in search.host_sources_in(folder))]
        )
        found = sorted(search.registrations(files, op_types), key=lambda it: self._is_foreign(it[1], soc))
        registered = set()
        for macro, file in found:
            is_template = "IMPL_OP" not in macro
            if not self._is_foreign(file, soc) if is_template else macro not in registered:
                yield file
            registered.add(macro)

    def kernel_file(self, op_type: str, stem: str, soc: str, span: Span | None) -> Path:
        command = settings.kernel_command(self._commands(soc), soc)
        named = "".join(command.after("KERNEL_SRC")) if command else ""
        file = self.kernel_folder / f"{(named or stem).removesuffix('.cpp')}.cpp"
        if command and named and not file.is_file():
            raise Error(Kind.NAME, f"{op_type} has no kernel: there is no {file}", command.span)
        return file if file.is_file() else super().kernel_file(op_type, stem, soc, span)

    def kernel_flags(self, file: Path, op_type: str, soc: str) -> list[Flag]:
        commands = self._commands(soc)
        command = settings.kernel_command(commands, soc)
        flags = [*settings.repository_flags(self.tree, command, op_type, soc)]
        flags += kernel_flags(commands, op_type, soc)
        given = [self.kernel_folder, *(Path(flag.value) for flag in flags if flag.option == "-I")]
        locate = _with_opbase(self.tree.locate_for_kernel, soc)
        folders = _with_forwarders(given, follow_includes([file], given, locate))
        flags += (flags[0]._replace(option="-I", value=str(folder)) for folder in folders)
        return flags if all(flag.is_sure for flag in flags) else settle(flags, names_in([file], flags))

    def _commands(self, soc: str | None) -> list[Command]:
        assert soc
        return settings.member_commands(self.tree, self.root, soc, for_kernels=True)


def _with_opbase(locate: Locator, soc: str) -> Locator:
    return (lambda name: locate(name) or opbase.locate(name)) if is_950(soc) else locate


def _has_only_schedule(file: Path) -> bool:
    """Whether the file tiles for a schedule of the 950's (a graph of types), and registers nothing."""
    text = read_code(file) if file.is_file() else ""
    return "::OpDag" in text and "IMPL_OP" not in text


def _guards_of_unused_schedules(reached: Reached) -> list[str]:
    """Host headers for all chips may include a schedule of the 950's. Without opbase, it is left out."""
    if any(name.endswith(_SCHEDULE_HEADER) for name in reached.located):
        return []
    schedules = {file: text for file, text in reached.texts.items() if _SCHEDULE_HEADER in text}
    if any("::OpDag" in text for file, text in reached.texts.items() if file not in schedules):
        return []
    return [guard[1] for text in schedules.values() if (guard := _GUARD.search(text))]


def _with_forwarders(folders: Sequence[Path], reached: Reached) -> list[Path]:
    return [*folders, forwarding_folder(reached.located)] if reached.located else list(folders)


def _named_sources(commands: Sequence[Command]) -> Iterator[Path]:
    """The sources that the operator adds by name to the repository's tiling or inference."""
    for command in commands:
        if command.name == "target_sources" and re.search(r"tiling|infer", command.words[0]):
            files = (command.folder / word for word in command.words[1:] if not is_doubtful(word))
            yield from (
                Path(os.path.normpath(it)) for it in files if search.is_host_source(it) and it.is_file()
            )


def find_in_repository(folder: Path) -> RepositorySources | None:
    if not (folder / "op_host").is_dir():
        return None
    if not (root := find_root(folder)):
        # A symbolic link may lead into a repository.
        return find_in_repository(real) if (real := folder.resolve()) != folder else None
    host = tuple(search.host_sources_in(folder / "op_host"))
    return RepositorySources(folder, host, folder / "op_kernel", Tree(root, folder))


def refuse_other_level(folder: Path) -> None:
    """Refuse a repository's root, a category, or one side of an operator, and name a folder that would do."""
    if not os.path.isdir(folder) or os.path.isdir(folder / "op_host"):
        return
    real = folder.resolve()
    if real.name in ("op_host", "op_kernel") and find_in_repository(real.parent):
        cause = f"{folder} is only a part of an operator"
        raise Error(Kind.ARGUMENT, cause, remedy=f"name the operator's folder, {real.parent}")
    for kernels in sorted([*real.glob("*/op_kernel"), *real.glob("*/*/op_kernel")]):
        sources = None if "common" in kernels.relative_to(real).parts else find_in_repository(kernels.parent)
        if sources and real.is_relative_to(sources.tree.root):
            cause = f"{folder} holds a repository's operators, which are loaded one at a time"
            remedy = f"name an operator's folder, such as {folder / sources.root.relative_to(real)}"
            raise Error(Kind.ARGUMENT, cause, remedy=remedy)
