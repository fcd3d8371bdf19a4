"""Makes `tbe`, `te`, `topi` and a project's own modules importable, for as long as its code runs."""

import importlib
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from .namespaces import Namespaces

ROOTS = ("tbe", "te", "topi")
_IMPL = "impl"
_lock = threading.RLock()


class _NamespaceLoader(Loader):
    def __init__(self) -> None:
        self._namespaces = Namespaces()

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return self._namespaces[spec.name]

    def exec_module(self, module: ModuleType) -> None:
        pass


class _SourceLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Leaves no `__pycache__` in the project."""
        return self.source_to_code(self.get_data(self.path), self.path)


def _from_source(name: str, folders: Sequence[str] | None) -> ModuleSpec | None:
    spec = PathFinder.find_spec(name, folders)
    if spec and isinstance(spec.loader, SourceFileLoader):
        spec.loader = _SourceLoader(name, spec.loader.path)
    return spec


class _CannFinder:
    def __init__(self, roots: Sequence[str], loader: Loader) -> None:
        self._roots, self._loader = roots, loader

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        root, ours = name.partition(".")[0], ModuleSpec(name, self._loader, is_package=True)
        if root != _IMPL:
            return ours if root in self._roots else None
        # In CANN a project's `impl` is merged with that of the built-in operators, whose helpers it imports.
        return _from_source(name, path) or ours


@contextmanager
def _swapped(is_served: Callable[[str], bool], modules: dict[str, ModuleType]) -> Iterator[None]:
    """In the block, `modules` replace those that `is_served`. Afterwards it has those of the block."""
    outer = {name: sys.modules.pop(name) for name in list(sys.modules) if is_served(name)}
    sys.modules.update(modules)
    try:
        yield
    finally:
        modules.update((name, sys.modules.pop(name)) for name in list(sys.modules) if is_served(name))
        sys.modules.update(outer)


@contextmanager
def _finding(finder: Any, is_first: bool) -> Iterator[None]:
    sys.meta_path.insert(0 if is_first else len(sys.meta_path), finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


@contextmanager
def serving(beside: Path | None = None, loader: Loader | None = None) -> Iterator[None]:
    """In the block, CANN's packages are ours, unless a script's own folder has a module of that name."""
    own = (it for it in ROOTS if beside and (spec := PathFinder.find_spec(it, [str(beside)])) and spec.origin)
    roots = [*set(ROOTS).difference(own)]
    finder = _CannFinder(roots, loader or _NamespaceLoader())
    with _swapped(lambda name: name.partition(".")[0] in roots, {}), _finding(finder, True):
        yield


class Project:
    """The modules of one project. Its files import each other as `impl.name`, or by their bare names."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = [str(it.resolve()) for it in folders]
        importlib.invalidate_caches()
        self._roots = {_IMPL, *(it.name for it in folders if it.name.endswith("_impl"))}
        self._packages, self._modules = frozenset(self._roots), dict[str, ModuleType]()
        self._cann = _NamespaceLoader()

    def has(self, file: str) -> bool:
        return any(Path(file).is_relative_to(it) for it in self._folders)

    def name_of(self, file: Path) -> str:
        folder = next(it for it in self._folders if file.resolve().is_relative_to(it))
        return ".".join((_IMPL, *file.resolve().relative_to(folder).with_suffix("").parts))

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        """It is asked last, so that a file such as `select.py` hides no module of Python's."""
        found = None if path else _from_source(name, self._folders)
        if found:
            self._roots.add(name)
        return found

    def _package(self, name: str) -> ModuleType:
        package = ModuleType(name)
        package.__path__ = self._folders
        return package

    @contextmanager
    def entered(self) -> Iterator[None]:
        def is_own(name: str) -> bool:
            return name.partition(".")[0] in self._roots

        with _lock, serving(loader=self._cann), _swapped(is_own, self._modules), _finding(self, False):
            for name in self._packages - sys.modules.keys():
                sys.modules[name] = self._package(name)
            yield
