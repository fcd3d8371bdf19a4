"""Where an operator's tests are, and the code that its repository shares among all tests."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Chip, find_chip
from ascendtile.hardware.names import SOCS

from ..includes import follow_includes
from ..repository import RepositorySources, find_in_repository
from ..socs import asked_soc

_OTHER_TESTS = re.compile(r"aclnn|_api_|arch35|_apt\b|regbase|_simt|950")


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
        """The tests of the `op_api` layer and of the 950 are left out."""
        folders = (self.own(side), *(self.own(side) / name for name in ("op_tiling", "arch22", "arch32")))
        files = (file for folder in folders for file in sorted(folder.glob("test_*.cpp")))
        return [file for file in files if not _OTHER_TESTS.search(file.name)]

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
    soc = asked_soc(chip) or SOCS[0].name
    return Layout(sources, soc, find_chip(chip or os.environ.get("ASCENDTILE_CHIP") or soc))
