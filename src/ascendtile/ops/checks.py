"""Checks of arguments that several families of ops share."""

from collections.abc import Callable, Collection, Mapping

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import DType
from ascendtile.ir import Call, Int, Mode, Region, proves, show

from .emitter import Emitter


class ArgumentError(Error, ValueError):
    """What upstream raises as a ValueError."""


def require_choice(what: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ArgumentError(
            Kind.ARGUMENT, f"unknown {what} {value!r}", remedy=f"use one of {', '.join(choices)}"
        )


def require_dtype(region: Region, *dtypes: DType) -> None:
    if region.dtype not in dtypes:
        raise Error(
            Kind.TYPE, f"{region.name} is {region.dtype}, but must be {' or '.join(map(str, dtypes))}"
        )


def require_room(b: Emitter, region: Region, count: Int) -> None:
    message = f"{show(region)} has {show(region.size)} elements, but the op needs {show(count)}"
    b.require(count <= region.size, Kind.SHAPE, message)


def writes_only(name: str, count: Callable[[Call], Int]) -> Callable[[Call], Mapping[str, Mode]]:
    """The effects of an op that writes the first `count(call)` elements of a tile."""
    return lambda call: {name: Mode.WRITE if proves(count(call) >= call[name].size) else Mode.UPDATE}
