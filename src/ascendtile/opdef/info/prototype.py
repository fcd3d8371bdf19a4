"""An operator's signature: its tensors and attributes, whatever implements it."""

from dataclasses import dataclass
from enum import Enum
from typing import Any


class Presence(str, Enum):
    """How many tensors a port takes: the `paramType` of an information file."""

    REQUIRED = "required"
    OPTIONAL = "optional"
    DYNAMIC = "dynamic"

    def __str__(self) -> str:
        return self.value


MARKS = {Presence.OPTIONAL: "?", Presence.DYNAMIC: "*"}
"""What follows a port's name in a declaration."""


@dataclass(frozen=True, slots=True)
class Port:
    """An input or an output. An output named like an input updates that input."""

    name: str
    presence: Presence = Presence.REQUIRED


@dataclass(frozen=True, slots=True)
class Attribute:
    name: str
    type: str
    """CANN's word for the type: `int`, `float`, `bool`, `str`, `listInt`, `listListInt`, `type` and so on."""
    required: bool = True
    default: Any = None
    allowed: tuple[Any, ...] | None = None
    """The only values that the implementation takes, if it does not take all."""


@dataclass(frozen=True, slots=True)
class Prototype:
    op_type: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    attributes: tuple[Attribute, ...] = ()

    def groups(self) -> dict[str, Port]:
        """Inputs, then outputs, under their names in an information file."""
        return {
            f"{side}{index}": port
            for side, ports in (("input", self.inputs), ("output", self.outputs))
            for index, port in enumerate(ports)
        }
