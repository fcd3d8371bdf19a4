"""A planned graph: the steps that will run, with every tensor as it is stored."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from ascendtile.hardware import Chip
from ascendtile.opdef.specs import TensorSpec

from .graph import Graph
from .library import Implementation
from .precision import Precision

if TYPE_CHECKING:
    from .profiles import PlanProfile


@dataclass(eq=False, slots=True)
class Slot:
    """The memory of one tensor."""

    name: str
    spec: TensorSpec
    is_constant: bool = False
    producer: Step | None = None
    data: Any = None
    """A constant's array, once it is known."""
    placed: dict[str, Any] = field(default_factory=dict)
    """That array in the memory of each device that has read it."""


@dataclass(frozen=True, slots=True)
class Use:
    """A slot as a step reads it: the same bytes, perhaps with other names for the axes."""

    slot: Slot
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
    """Why it was inserted; empty for a node of the graph."""
    notes: tuple[str, ...] = ()

    @property
    def op_type(self) -> str:
        return self.implementation.entry.op_type


class Cancelled(NamedTuple):
    first: Step
    second: str


@dataclass(eq=False)
class Plan:
    graph: Graph
    precision: Precision
    inputs: dict[str, Slot] = field(default_factory=dict)
    outputs: dict[str, Use] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    cancelled: list[Cancelled] = field(default_factory=list)

    def run(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> dict[str, Any]:
        """Compile what has not been compiled, and give an array for each output.

        They are torch tensors if an input is one, and on the NPU if an input is there.
        """
        from .running import run_plan

        return run_plan(self, {**(inputs or {}), **named})

    def profile(
        self,
        inputs: Mapping[str, Any] | None = None,
        /,
        *,
        chip: str | Chip | None = None,
        trace: bool = False,
        fast: bool = False,
        **named: Any,
    ) -> PlanProfile:
        """Predict the time of each step of a run. The options are those of `ascendtile.profiling`."""
        from .profiles import profile_plan

        return profile_plan(self, {**(inputs or {}), **named}, chip, trace, fast)

    def __str__(self) -> str:
        """The graph before and after, with the reason for each inserted node."""
        from .listing import plan_text

        return plan_text(self)

    def to_svg(self) -> str:
        from .pictures import plan_svg

        return plan_svg(self)
