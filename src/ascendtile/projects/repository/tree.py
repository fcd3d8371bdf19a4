"""Where a repository keeps its operators and the code that they share.

ROOT/common/                      shared by all
ROOT/CATEGORY/common/             shared by a category
ROOT/CATEGORY/OPERATOR/op_host/   and op_kernel/, op_graph/
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ascendtile.lazy import cached_property
from ascendtile.toolchain.sources.cann_headers import write_header

_SHARED_HEADERS = ("common/inc", "common/include")
_ROOT_MARKS = ("cmake", "build.sh", ".git")
_OWN_BUILD = ("cmake", "CMakePresets.json")
_DEEPEST = 4
_NO_CATEGORY = re.compile(r"\..*|build(?:_out)?|cmake|docs|scripts|tests|third_party")


def find_root(operator: Path) -> Path | None:
    """The repository that a folder is part of. A folder that brings its own build is part of none."""
    if any((operator / name).exists() for name in _OWN_BUILD):
        return None
    sharing = [up for up in operator.parents[:_DEEPEST] if any((up / it).is_dir() for it in _SHARED_HEADERS)]
    # A category may have shared headers too.
    marked = [up for up in sharing if any((up / mark).exists() for mark in _ROOT_MARKS)]
    return next(iter(marked or reversed(sharing)), None)


@dataclass(frozen=True)
class Tree:
    """A repository, as one of its operators sees it."""

    root: Path
    operator: Path

    @property
    def category(self) -> Path:
        return self.operator.parent

    @cached_property
    def members(self) -> list[Path]:
        """The folders of all operators and of categories' shared code, the nearest first."""
        tops = dict.fromkeys([self.category.parent, self.root])
        others = (it for top in tops for it in _folders(top) if not _NO_CATEGORY.fullmatch(it.name))
        categories = dict.fromkeys([self.category, *others])
        return list(dict.fromkeys([self.operator, *(it for each in categories for it in _folders(each))]))

    def member(self, name: str) -> Path | None:
        """The folder that a dependency names, as `rms_norm`, `attention/common` or `matmul.common`."""
        parts = tuple(re.split(r"[./]", name))
        return next((folder for folder in self.members if folder.parts[-len(parts) :] == parts), None)

    @property
    def host_folders(self) -> list[Path]:
        shared = (*_SHARED_HEADERS, "common/inc/op_host", "common/stub/op_tiling")
        folders = [
            self.operator / "op_host",
            self.root,
            *(self.root / name for name in shared),
            self.category,
            *(self.category / name for name in ("common", *_SHARED_HEADERS, "3rd")),
        ]
        return [folder for folder in dict.fromkeys(folders) if folder.is_dir()]

    def locate_for_host(self, name: str) -> Path | None:
        """The repository builds all host code as one target, which has every operator's include folders."""
        if write_header(name, ()):
            return None
        places = (place for member in self.members for place in (member / "op_host", member.parent))
        return _first_file(place / name for place in dict.fromkeys(places))

    def locate_for_kernel(self, name: str) -> Path | None:
        """The repository's build copies each `op_kernel` to a folder with its operator's name, side by side.

        Beside them it puts the shared headers, as `inc` and `common`. The latter is an include folder.
        """
        first, _, rest = (inner := re.sub(r"^(?:\.\.?/)+", "", name)).partition("/")
        if not name.startswith("../"):
            return _first_file(folder / inner for folder in self._shared_kernel_folders)
        if first == "inc":
            return _first_file([self.root / "common/inc/op_kernel" / rest])
        named = [member for member in self.members if member.name == first]
        folders = [folder for member in named for folder in (member / "op_kernel", member)]
        folders += self._shared_kernel_folders if first == "common" else ()
        return _first_file(folder / rest for folder in folders)

    @cached_property
    def _shared_kernel_folders(self) -> list[Path]:
        of_categories = [member / "op_kernel" for member in self.members if member.name == "common"]
        return [self.root / "common/include/kernel", self.root / "common/include/op_kernel", *of_categories]


def _folders(parent: Path) -> list[Path]:
    return sorted(Path(entry) for entry in os.scandir(parent) if entry.is_dir())


def _first_file(paths: Iterator[Path] | list[Path]) -> Path | None:
    return next((Path(os.path.normpath(path)) for path in paths if os.path.isfile(path)), None)
