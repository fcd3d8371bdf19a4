"""Libraries of operators, in order of priority."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.wording import did_you_mean, printable
from ascendtile.lazy import cached_property
from ascendtile.opdef.declaration import Operator
from ascendtile.opdef.findings import Findings
from ascendtile.opdef.implementations import (
    Home,
    adopt,
    builtin_operators,
    declared_in,
    home_of,
    load_module,
    no_interface,
    parse_module,
    uses_ascendtile,
)
from ascendtile.opdef.info import Entry, read_entries
from ascendtile.opdef.info.checks import check_against
from ascendtile.opdef.info.reading import files_by_soc
from ascendtile.opdef.specs import TensorSpec
from ascendtile.projects import load_project
from ascendtile.projects.graphs import as_operator
from ascendtile.projects.repository import refuse_other_level
from ascendtile.projects.sources import is_project
from ascendtile.tbe.constants import shows_value
from ascendtile.tbe.interfaces import is_tbe_file
from ascendtile.tbe.operators import TbeOperator, platform_for

Source = str | os.PathLike[str] | Operator

BUILTIN = "the built-in library"
DEFAULT_SOC = "ascend910b"
_SOURCE_SUFFIXES = (".py", ".ini", ".json", ".txt", ".cmake", ".h", ".hpp", ".cpp", ".cc", ".cxx", ".asc")


@dataclass(frozen=True, eq=False)
class Implementation:
    """An entry and its code. The entry decides what is supported, whatever the code declares."""

    entry: Entry
    library: str
    source: Home | Operator
    soc: str | None = None
    """The SoC or the chip that was asked for."""

    @cached_property
    def operator(self) -> Operator:
        if isinstance(self.source, Operator):
            return self.source
        entry, model = self.entry, builtin_operators().get(self.entry.op_type)
        if entry.op_file == "Null":
            return adopt(entry, lambda *tensors, **attributes: [], None, model)
        if not (found := self.source.find(entry)):
            raise self.source.missing(entry)
        if is_tbe_file(found[1]):
            return TbeOperator(entry, self.source, platform_for(entry, self.soc), model).as_operator()
        module = load_module(*found)
        target = getattr(module, entry.function_name, None)
        if not callable(target):
            raise no_interface(entry, found[1], list(vars(module)))
        operator = target if isinstance(target, Operator) else adopt(entry, target, module, model)
        declared = operator if operator is target or hasattr(module, "infer") else model or operator
        findings = Findings()
        check_against(entry, declared.prototype, declared.span, findings, attributes=declared is operator)
        findings.raise_errors()
        return operator

    def as_listed(self) -> Operator:
        """The operator with this entry's combinations and keys, for use apart from its library."""
        keys = {**self.operator.keys, **self.entry.keys}
        return replace(self.operator, combinations=tuple(self.entry.combinations()), keys=keys)

    @property
    def checks_support(self) -> bool:
        """A TBE operator has checks of ours besides its own."""
        return bool(self.entry.flag("needCheckSupport")) or isinstance(self.operator.factory, TbeOperator)

    def shows_value(self, group: str, spec: TensorSpec) -> bool:
        """Whether the kernel's maker is given a constant's data."""
        is_tbe = isinstance(self.operator.factory, TbeOperator)
        return shows_value(self.entry, group, spec) if is_tbe else group in self.entry.value_groups

    @property
    def pattern(self) -> str | None:
        return self.entry.keys.get("op.pattern") or self.operator.keys.get("op.pattern")

    @property
    def prefers_heavy_formats(self) -> bool:
        """Heavy operators do, except for the matrix products and a user's replacement for one of them."""
        model = builtin_operators().get(self.entry.op_type, self.operator)
        return bool(self.entry.flag("heavyOp")) and not model.is_matrix_product


class Library:
    """Users' libraries, the first of which outranks the rest, and then the built-in one.

    A source is an operator, a Python file of them, an information file, a folder of either, or an
    operator project in Ascend C or TBE.
    """

    def __init__(self, sources: Iterable[Source] | Source = (), soc: str | None = None) -> None:
        self._found: dict[str, list[Implementation]] = {}
        listed = [sources] if isinstance(sources, str | os.PathLike | Operator) else sources
        for implementation in (*(each for source in listed for each in _read(source, soc)), *_builtins()):
            self._found.setdefault(implementation.entry.op_type, []).append(implementation)

    def has_users(self, op_type: str) -> bool:
        """Whether a user's library has this operator."""
        return any(each.library != BUILTIN for each in self._found.get(op_type, ()))

    def users_types(self) -> list[str]:
        return list(filter(self.has_users, self._found))

    def implementations(self, op_type: str) -> list[Implementation]:
        if op_type not in self._found:
            cause = f"no library has an operator `{printable(op_type)}`"
            raise Error(Kind.NAME, cause, remedy=did_you_mean(op_type, self._found, "{}"))
        return self._found[op_type]

    def without_fallback(self, op_type: str) -> Library:
        """Keep only the first implementation of this type, so that what it does not support is refused."""
        del self.implementations(op_type)[1:]
        return self

    def find(self, op_type: str) -> Operator:
        """The operator of this type that has the highest priority."""
        return self.implementations(op_type)[0].operator


def _read(source: Source, soc: str | None) -> Iterator[Implementation]:
    if isinstance(source, Operator):
        yield Implementation(source.entry, "the program", source)
        return
    path = Path(source)
    if is_project(path):
        operators = map(as_operator, load_project(path, chip=soc).values())
        yield from (Implementation(op.entry, str(path), op) for op in operators)
        return
    refuse_other_level(path)
    socs = files_by_soc(path) if path.is_dir() else {}
    if path.suffix == ".py" or (path.is_dir() and not socs):
        yield from (Implementation(op.entry, str(path), op) for op in declared_under(path))
        return
    for entry in read_entries(path, soc or (DEFAULT_SOC if len(socs.keys() - {None}) > 1 else None)):
        if entry.span and not entry.is_aicpu:
            yield Implementation(entry, str(path), home_of(Path(entry.span.file)), soc)


def library_files(path: Path) -> list[Path]:
    """The files that a library or a project may be read from."""
    return [file for file in path.rglob("*") if file.suffix in _SOURCE_SUFFIXES] if path.is_dir() else [path]


def declared_under(path: Path) -> list[Operator]:
    """The operators that a Python file declares, or those in a folder or its `impl` folder."""
    files = [*sorted(path.glob("*.py")), *sorted(path.glob("impl/*.py"))] if path.is_dir() else [path]
    if path.is_dir():
        files = [file for file in files if not file.name.startswith("test_") and _declares(file)]
    elif not path.is_file():
        raise Error(Kind.ARGUMENT, f"cannot read {path}: there is no such file")
    operators = [op for file in files for op in declared_in(load_module(file.parent, file))]
    if not operators:
        raise Error(Kind.ARGUMENT, f"{path} has neither an information file nor an @operator")
    return operators


def _declares(file: Path) -> bool:
    """Whether a file declares operators. Other scripts in the same folder must not be run."""
    return b"operator(" in file.read_bytes() and uses_ascendtile(parse_module(file))


@cache
def _builtins() -> tuple[Implementation, ...]:
    return tuple(Implementation(op.entry, BUILTIN, op) for op in builtin_operators().values())
