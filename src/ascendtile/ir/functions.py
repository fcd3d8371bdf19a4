"""Vector functions: loops on the vector unit's registers, which one instruction of a core's program starts.

A function is closed. It names nothing but its parameters, so no pass looks into it.
"""

from dataclasses import dataclass

from ascendtile.diagnostics import Span
from ascendtile.hardware import DType

from .exprs import Const


@dataclass(frozen=True, slots=True)
class Static:
    """A struct of constants as a template argument, which C++ must first declare."""

    type: str
    values: tuple[str, ...]
    by_address: bool = False

    def __str__(self) -> str:
        return f"{{{', '.join(self.values)}}}"


@dataclass(frozen=True, slots=True)
class Parameter:
    number: int
    """Its place among the arguments of the instruction."""
    name: str
    dtype: DType
    is_pointer: bool = False


@dataclass(frozen=True, slots=True)
class Register:
    """A register, taken as elements of a dtype. One with no dtype is a mask."""

    number: int
    dtype: DType | None = None


ACTIVE = Register(-1)
"""The mask of the lanes that lie within their row."""


@dataclass(frozen=True, slots=True)
class Address:
    """Where an operand's elements for this round begin. Both distances count elements."""

    pointer: Parameter
    pitch: int | Parameter
    step: int


@dataclass(frozen=True, slots=True)
class RegisterCall:
    """A call of `AscendC::Reg`. The first one that names a register gives it its dtype."""

    name: str
    operands: tuple[Register | Address | Parameter | Const, ...]
    span: Span | None
    template: tuple[str | Static, ...] = ()


@dataclass(frozen=True, slots=True)
class VectorFunction:
    """It makes its calls once in each round of each row. A round takes one register of elements."""

    parameters: tuple[Parameter, ...]
    lane: DType
    """A dtype as wide as a lane."""
    rows: int | Parameter
    cols: int | Parameter
    rounds: int | Parameter
    calls: tuple[RegisterCall, ...]
