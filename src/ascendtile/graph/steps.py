"""A planned graph: the steps that will run, with every tensor as it is stored."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ascendtile.diagnostics import Span
from ascendtile.library.libraries import Implementation
from ascendtile.opdef.specs import TensorSpec

from .graph import Graph
from .precision import Precision


@dataclass(eq=False, slots=True)
class Storage:
    """The memory of one tensor."""

    name: str
    spec: TensorSpec
    is_constant: bool = False
    producer: Step | None = None
    data: Any = None
    """A constant's array, once it is known."""
    placed: dict[str, Any] = field(default_factory=dict)
    """The constant's array in the memory of each device that has read it."""


@dataclass(frozen=True, slots=True)
class Use:
    """A tensor's storage as a step reads it: the same bytes, perhaps with other names for the axes."""

    storage: Storage
    spec: TensorSpec


@dataclass(eq=False, slots=True)
class Step:
    name: str
    implementation: Implementation
    attributes: Mapping[str, Any]
    inputs: tuple[Any, ...]
    """Per port: a use, a tuple of them, or None."""
    outputs: tuple[Any, ...]
    reason: str = ""
    """Why the engine inserted the step; empty for a node of the graph."""
    notes: tuple[str, ...] = ()
    span: Span | None = None
    """The line that added its node."""

    @property
    def op_type(self) -> str:
        return self.implementation.entry.op_type


@dataclass(eq=False)
class PlannedGraph:
    """The data of a `Plan`, which running, profiling and listing read."""

    graph: Graph
    precision: Precision
    inputs: dict[str, Storage] = field(default_factory=dict)
    outputs: dict[str, Use] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    cancelled: list[tuple[Step, str]] = field(default_factory=list)
    """Each step that a later one undoes, with the name of the later one."""
