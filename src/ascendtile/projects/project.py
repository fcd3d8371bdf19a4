"""Loads a project."""

import os
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from ascendtile.diagnostics import Error, Kind
from ascendtile.diagnostics.wording import did_you_mean
from ascendtile.hardware import Chip

from . import wire
from .definitions import Definition, configured_socs, read_definition
from .host import Host
from .operator import ProjectOperator
from .repository import find_in_repository, refuse_other_level
from .socs import asked_soc, choose_target
from .sources import find_sources

PathLike = str | os.PathLike[str]


class UnknownOperator(Error, KeyError):
    """A `KeyError` too, as a mapping must raise."""


class Project(Mapping[str, ProjectOperator]):
    """A project's operators, by their types."""

    def __init__(self, path: PathLike, chip: str | Chip | None, static: bool) -> None:
        refuse_other_level(Path(path))
        self._sources = find_in_repository(Path(os.path.abspath(path))) or find_sources(path)
        self._chip, self._static, self.root = chip, static, self._sources.root
        self._host_for = cache(self._build_host)
        self._hosts: dict[tuple[Path, ...], Host] = {}
        described = self._host_for(asked_soc(chip) or self._sources.default_soc).describe()
        self._records = {record["type"]: record for record in described["operators"]}
        self._operators: dict[str, ProjectOperator] = {}
        if not self._records:
            cause = f"{self.root} defines no operator"
            raise Error(Kind.NAME, cause, remedy="register its OpDef with OP_ADD")

    def _build_host(self, soc: str) -> Host:
        """In a repository, the host's sources may depend on the SoC."""
        sources = self._sources.for_host(soc)
        if sources.files not in self._hosts:
            self._hosts[sources.files] = Host(sources, self.root)
        return self._hosts[sources.files]

    def __iter__(self) -> Iterator[str]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)

    def __contains__(self, op_type: object) -> bool:
        return op_type in self._records

    def __getitem__(self, op_type: str) -> ProjectOperator:
        if op_type not in self._records:
            remedy = did_you_mean(str(op_type), self._records, "{}", cutoff=0)
            raise UnknownOperator(Kind.NAME, f"{self.root} has no operator {op_type!r}", remedy=remedy)
        if op_type not in self._operators:
            record = self._records[op_type]
            target = choose_target(op_type, configured_socs(record), self._chip, wire.span_of(record["site"]))
            definition = read_definition(record, target.soc)
            self._operators[op_type] = ProjectOperator(
                definition, self._sources, self._host_for(target.soc), target, self._static
            )
        return self._operators[op_type]

    def __repr__(self) -> str:
        return f"<operator project {self.root}: {', '.join(self)}>"

    def definitions(self) -> list[Definition]:
        """Each operator as it is defined for its first chip."""
        return [read_definition(record, configured_socs(record)[0]) for record in self._records.values()]


def load_project(path: PathLike, *, chip: str | Chip | None = None, static: bool = False) -> Project:
    """Build the host side of an Ascend C operator project. Its kernels are built as calls need them.

    Args:
        path: The folder that holds `op_host` and `op_kernel`, by itself or in a repository of operators.
        chip: By default the one that `ASCENDTILE_CHIP` names, or else one from each operator's `AddConfig`.
        static: Build a kernel for each call's tiling data, as CANN does for a graph with static shapes.
    """
    return Project(path, chip, static)


def load_operator(
    path: PathLike, op_type: str | None = None, *, chip: str | Chip | None = None, static: bool = False
) -> ProjectOperator:
    """One operator of `load_project`. Its type may be left out if the project has no other."""
    project = load_project(path, chip=chip, static=static)
    if op_type is None and len(project) > 1:
        cause = f"{project.root} has several operators"
        raise Error(Kind.ARGUMENT, cause, remedy=f"name one of {', '.join(project)}")
    return project[op_type or next(iter(project))]
