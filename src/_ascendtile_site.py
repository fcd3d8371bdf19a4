"""Makes `import tilelang` give ascendtile, unless there is a real TileLang to give.

`ascendtile_tilelang.pth` runs this whenever Python starts, so it imports nothing of the package.
That is before pytest can instrument it, and this word stops pytest from warning of it: PYTEST_DONT_REWRITE
"""

import os
import sys
from importlib.machinery import SOURCE_SUFFIXES, FileFinder, ModuleSpec, PathFinder, SourceFileLoader


class LastResort(FileFinder):
    """A place at the end of the path is not enough: other site folders and editable installs come later."""

    def find_spec(self, fullname: str, target: object = None) -> "ModuleSpec | None":
        spec = super().find_spec(fullname)
        # `ascendtile run` asks for ours by putting this folder first as well.
        is_asked_for = sys.path.count(self.path) > 1
        return None if spec and not is_asked_for and self._is_elsewhere(fullname) else spec

    def _is_elsewhere(self, name: str) -> bool:
        specs = [PathFinder.find_spec(name, [folder for folder in sys.path if folder != self.path])]
        later = sys.meta_path[sys.meta_path.index(PathFinder) + 1 :] if PathFinder in sys.meta_path else []
        specs += [finder.find_spec(name, None) for finder in later if hasattr(finder, "find_spec")]
        # Any folder of that name is a namespace package, which has no origin.
        return any(spec and spec.origin for spec in specs)


def add_alias() -> None:
    """It goes on the path, rather than only in an import hook, because editors read the path."""
    package = PathFinder.find_spec("ascendtile")
    if package is None or package.origin is None:
        return
    folder = os.path.join(os.path.dirname(package.origin), "compat", "packages")
    if folder not in sys.path:
        sys.path.append(folder)
        sys.path_importer_cache[folder] = LastResort(folder, (SourceFileLoader, SOURCE_SUFFIXES))
