"""The names of a kernel body. A binding lasts to the end of its block."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Diagnostic, Error, Kind, Note, Span, warn

from .context import builder
from .expressions import BUILTINS
from .values import Handle, is_scalar, unwrap

_UNBOUND = object()
_REMEDY = "declare it with T.alloc_var before the block"


class Names:
    def __init__(self, outer: dict[str, Any]) -> None:
        self.values = {**outer, "__builtins__": BUILTINS}
        self._shadowed: list[dict[str, Any]] = [{}]
        self._bound_at: dict[str, Span | None] = {}
        self._counters: set[str] = set()
        self._lapsed: dict[str, Span | None] = {}
        """Names whose last assignment was in a block that has ended."""

    def bind(self, name: str, value: Any, is_counter: bool = False) -> None:
        self._shadowed[-1].setdefault(name, self.values.get(name, _UNBOUND))
        self.values[name] = value
        self._bound_at[name] = builder().span
        self._counters = self._counters | {name} if is_counter else self._counters - {name}
        self._lapsed.pop(name, None)

    @contextmanager
    def block(self, is_branch: bool = False) -> Iterator[None]:
        kernel = builder()
        aliases = dict(kernel.aliases)
        self._shadowed.append({})
        yield
        kernel.aliases = aliases
        for name, before in self._shadowed.pop().items():
            self._restore(name, before, is_branch)

    def _restore(self, name: str, before: Any, is_branch: bool) -> None:
        inner = self.values.get(name, _UNBOUND)
        if before is not _UNBOUND:
            self.values[name] = before
            # A loop may well rename a counter, but a constant that it updates was meant to accumulate.
            looks_like_update = is_branch or not isinstance(before, Handle)
            if is_scalar(before) and name not in self._counters and looks_like_update:
                self._lapsed[name] = self._bound_at[name]
        elif inner is not _UNBOUND and (is_scalar(inner) or ir.variables(unwrap(inner))):
            del self.values[name]
            self._lapsed[name] = self._bound_at[name]

    def check_reads(self, names: Iterable[str]) -> None:
        """Object to a name that does not hold what Python's own rules would give it."""
        for name in self._lapsed.keys() & names if self._lapsed else ():
            notes = (Note(self._lapsed[name], "this assignment lasts only to the end of its block"),)
            if name not in self.values:
                raise Error(Kind.NAME, f"{name} is not defined here", notes=notes, remedy=_REMEDY)
            del self._lapsed[name]
            warn(
                Diagnostic(Kind.BINDING, f"{name} has its earlier value here", builder().span, notes, _REMEDY)
            )
