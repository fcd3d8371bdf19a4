"""Checks of arguments that several families of ops share."""

from collections.abc import Collection, Sequence
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import DType
from ascendtile.ir import Int, Region, proves, show

from .emitter import Emitter


class ArgumentError(Error, ValueError):
    """What upstream raises as a ValueError."""


def differ(a: Int, b: Int) -> bool:
    """Whether two sizes are sure to be unequal."""
    return proves(a < b) or proves(a > b)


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


def named_items(what: str, values: object, names: Sequence[str]) -> dict[str, Any]:
    if not isinstance(values, tuple) or len(values) != len(names):
        raise Error(Kind.ARGUMENT, f"{what} must be the list [{', '.join(names)}]")
    return dict(zip(names, values, strict=True))
