"""The places where Python keeps state that an expression can reach, through the user's own code too."""

import dis
import functools
import inspect
import io
import sys
import sysconfig
from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from .names import Names
from .values import Handle, is_same

MAX_ITEMS = 256
"""The most objects that are followed from one expression, and items that are compared in a container."""

_ATOMS = (str, bytes, int, float, type(None), range, io.IOBase, Handle)
_CONTAINERS = (list, dict, set, deque, bytearray, np.ndarray)
_CALLED_UNNAMED = ("__call__", "__getitem__", "__init__")
_USES_GLOBAL = ("LOAD_NAME", "LOAD_GLOBAL", "STORE_GLOBAL")
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


@dataclass(frozen=True, slots=True, eq=False)
class Place:
    """A container, an iterator or a closure's cell. With a `name`, an attribute or a global."""

    holder: Any
    name: str | None
    time: int
    """The earliest time, on the builder's clock, at which the place is known to have existed."""
    may_grow: bool = False
    """Whether new keys do not count, as in a dict where a function remembers its results."""

    @property
    def key(self) -> Hashable:
        return id(self.holder), self.name

    def contents(self) -> list[Any]:
        holder = self.holder
        if self.name is not None:
            return [holder.get(self.name) if isinstance(holder, dict) else _attribute(holder, self.name)]
        if isinstance(holder, CellType):
            with suppress(ValueError):
                return [holder.cell_contents]
        if isinstance(holder, np.ndarray):
            return [holder.flat[:MAX_ITEMS].tobytes()]
        if isinstance(holder, dict):
            return [0 if self.may_grow else len(holder), *chain(*islice(holder.items(), MAX_ITEMS))]
        return [len(holder), *islice(holder, MAX_ITEMS)] if isinstance(holder, _CONTAINERS) else []

    def differs_from(self, before: list[Any]) -> bool:
        """An iterator does not show its position, so whatever reaches one is taken to advance it."""
        if self.name is None and isinstance(self.holder, Iterator):
            return True
        # A cached property gives way to its value on first use.
        if self.name and inspect.ismethoddescriptor(before[0]):
            return False
        return not all(map(is_same, before, self.contents()))

    def __str__(self) -> str:
        kind = "variable" if isinstance(self.holder, CellType) else type(self.holder).__name__
        return f"Python's `{self.name}`" if self.name else f"a Python {kind}"


def _attribute(holder: Any, name: str) -> Any:
    """Reads an attribute without running any of the user's code."""
    found = inspect.getattr_static(holder, name, None)
    return getattr(holder, name, None) if isinstance(found, MemberDescriptorType) else found


@functools.lru_cache(maxsize=1024)
def _is_library(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    package = module.partition(".")[0]
    return package in ("ascendtile", "tilelang", *sys.builtin_module_names) or file.startswith(_LIBRARIES)


def _is_users(value: Any) -> bool:
    named = value if isinstance(value, type | FunctionType) else type(value)
    module = value.__name__ if inspect.ismodule(value) else named.__module__
    return isinstance(value, SimpleNamespace) or not _is_library(str(module))


def _mentions(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals that some code uses, and the words that may name attributes."""
    return _mentions_by_identity(id(code), code)


@functools.lru_cache(maxsize=4096)
def _mentions_by_identity(identity: int, code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """To compare two equal code objects, Python takes a time that is exponential in their nesting."""
    steps = dis.get_instructions(code)
    names = {step.argval for step in steps if step.opname in _USES_GLOBAL}
    words = {*code.co_names, *(value for value in code.co_consts if isinstance(value, str))}
    for inner_names, inner_words in (_mentions(it) for it in code.co_consts if isinstance(it, CodeType)):
        names, words = names | inner_names, words | inner_words
    return frozenset(names), frozenset(words)


class Reach:
    """What an expression can get at: its `names` in the kernel, and the `places` behind them."""

    def __init__(self, code: CodeType, scope: Names) -> None:
        self.names: set[str] = set()
        self.places: list[Place] = []
        self._scope = scope
        names, words = _mentions(code)
        self._words = {*words, *_CALLED_UNNAMED}
        self._holders: list[tuple[Any, int, bool]] = []
        self._pending: deque[tuple[Any, int, bool]] = deque()
        self._add_names(names)
        seen: set[int] = set()
        while self._pending and len(seen) < MAX_ITEMS:
            if id((entry := self._pending.popleft())[0]) not in seen:
                seen.add(id(entry[0]))
                self._visit(*entry)

    def _add_names(self, names: Iterable[str]) -> None:
        for name in sorted(set(names) - self.names):
            self.names.add(name)
            self._follow([self._scope.values.get(name)], self._scope.time_of(name), False)

    def _follow(self, values: Iterable[Any], time: int, is_private: bool) -> None:
        self._pending += ((value, time, is_private) for value in values if not isinstance(value, _ATOMS))

    def _add(self, place: Place) -> None:
        self.places.append(place)
        self._follow(place.contents(), place.time, place.may_grow)

    def _visit(self, value: Any, time: int, is_private: bool) -> None:
        if isinstance(value, (*_CONTAINERS, CellType, Iterator)) or hasattr(type(value), "__setitem__"):
            self._add(Place(value, None, time, is_private))
        if isinstance(value, FunctionType):
            self._function(value, time)
        elif _is_users(value):
            self._holders.append((value, time, is_private))
            self._attributes(value, time, is_private, self._words)
        self._follow(_parts(value), time, is_private)

    def _attributes(self, holder: Any, time: int, is_private: bool, words: Iterable[str]) -> None:
        for word in sorted(words):
            if inspect.getattr_static(holder, word, self) is not self:
                self._add(Place(holder, word, 0 if isinstance(holder, type) else time, is_private))

    def _function(self, function: FunctionType, time: int) -> None:
        is_macro = hasattr(function, "is_macro")
        own = inspect.unwrap(function) if is_macro else function
        names, words = _mentions(own.__code__)
        is_local = own.__globals__ is self._scope.values
        if is_local:
            self._add_names(names)
        # A macro's own statements are watched when they are read.
        if is_macro or not (is_local or _is_users(function)):
            return
        for name in sorted(names & function.__globals__.keys()):
            since = self._scope.time_of(name) if is_local else 0
            self._add(Place(function.__globals__, name, since, may_grow=not is_local))
        self._follow([*(function.__closure__ or ()), *(function.__defaults__ or ())], time, True)
        for holder in self._holders:
            self._attributes(*holder, words - self._words)
        self._words |= words


def _parts(value: Any) -> Iterable[Any]:
    """The objects that an immutable object refers to."""
    if isinstance(value, tuple):
        return value[:MAX_ITEMS]
    if isinstance(value, functools.partial):
        return value.func, value.args, *value.keywords.values()
    if isinstance(value, MethodType):
        return value.__self__, value.__func__
    if isinstance(value, classmethod | staticmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    return [value.__self__] if inspect.isbuiltin(value) else []
