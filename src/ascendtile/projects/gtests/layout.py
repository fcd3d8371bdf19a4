"""Where an operator's tests are, and the code that its repository shares among all tests."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Chip, find_chip

from ..includes import follow_includes
from ..repository import RepositorySources, find_in_repository
from ..socs import asked_soc, is_950

_OF_API = re.compile(r"aclnn|_api_")
_OF_950 = re.compile(r"arch35|_apt\b|regbase|_simt|950")


@dataclass(frozen=True)
class Layout:
    sources: RepositorySources
    soc: str
    chip: Chip

    def own(self, side: str) -> Path:
        """The operator's tests of a side, which is `op_kernel` or `op_host`."""
        return self.sources.root / "tests/ut" / side

    def shared(self, name: str) -> Path:
        """The repository's folder for all tests of a side, or its `common`."""
        top = self.sources.tree.root / "tests/ut"
        return next((it for it in (top / name, top / "framework_normal" / name) if it.is_dir()), top / name)

    def test_files(self, side: str) -> list[Path]:
        """The tests of the `op_api` layer and of other chips are left out."""
        top = self.own(side)
        folders = (
            top / name
            for name in ("", "op_tiling", *(["arch35"] if is_950(self.soc) else ["arch22", "arch32"]))
        )
        files = [
            it for each in folders for it in sorted(each.glob("test_*.cpp")) if not _OF_API.search(it.name)
        ]
        of_950 = [file for file in files if _OF_950.search(str(file.relative_to(top)))]
        if not is_950(self.soc):
            return [file for file in files if file not in of_950]
        # A kernel's tests are built together, around one kernel.
        return of_950 if of_950 and side == "op_kernel" else files

    @property
    def kernel_stem(self) -> str:
        name = self.sources.root.name
        has_own = is_950(self.soc) and (self.sources.kernel_folder / f"{name}_apt.cpp").is_file()
        return f"{name}_apt" if has_own else name

    def include_folders(self, side: str) -> list[Path]:
        return [self.own(side), self.shared(side), self.shared("common")]

    def helpers_of(self, files: Iterable[Path], folders: Sequence[Path]) -> list[Path]:
        """The shared sources that go with the headers that these files include, directly or not."""
        top = (self.sources.tree.root / "tests").resolve()
        found: list[Path] = []
        while True:
            reached = follow_includes([*files, *found], folders).texts
            beside = (
                it.with_suffix(".cpp") for it in reached if it.suffix == ".h" and it.is_relative_to(top)
            )
            if not (more := [it for it in beside if it not in reached and it.is_file()]):
                return found
            found += more


def find_layout(path: Path, chip: str | None) -> Layout:
    sources = find_in_repository(Path(os.path.abspath(path)))
    if sources is None:
        cause = f"{path} is not an operator's folder in a repository"
        raise Error(Kind.ARGUMENT, cause, remedy="build other tests with `ascendtile cc --run-mode=cpu`")
    soc = asked_soc(chip) or sources.default_soc
    return Layout(sources, soc, find_chip(chip or os.environ.get("ASCENDTILE_CHIP") or soc))
