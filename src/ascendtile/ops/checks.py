"""Checks of arguments that several families of ops share."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F16, F32, I64
from ascendtile.ir import (
    Builder,
    Const,
    Expr,
    Int,
    Region,
    as_expr,
    binary,
    both,
    cast,
    either,
    negation,
    plain,
    proves,
    show,
    unary,
)

from .dtypes import GREATEST_HALF


class ArgumentError(Error, ValueError):
    """An error that upstream raises as a ValueError, which scripts may catch."""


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


def require_room(b: Builder, region: Region, count: Int) -> None:
    message = f"{show(region)} has {show(region.size)} elements, but the op needs {show(count)}"
    b.require(count <= region.size, Kind.SHAPE, message)


def require_held(b: Builder, scalar: Any, dtype: DType, wraps: bool = False) -> None:
    """A scalar operand of an integer tile must keep its value. With `wraps`, only its low bits matter."""
    if not dtype.is_integer or not isinstance(scalar, Expr | int | float):
        return
    message = f"{dtype} cannot hold {show(scalar)}; convert the tile, or the scalar with T.cast"
    value = scalar
    if as_expr(value).dtype.is_float:
        is_whole = binary("==", unary("floor", value), value) if isinstance(value, Expr) else value % 1 == 0
        b.require(plain(is_whole), Kind.TYPE, message)
    elif isinstance(value, Expr) and value.dtype is not dtype:
        value = cast(value, I64)
    if not wraps and getattr(value, "dtype", None) is not dtype:
        low, high = dtype.limits
        b.require(both(value >= low, value <= high), Kind.TYPE, message)


def require_finite_factor(b: Builder, scalar: Any, dtype: DType) -> None:
    """A factor must not turn into an infinity or a zero on its way to float16."""
    if dtype is F16 and getattr(scalar, "dtype", None) is not F16:
        size = unary("abs", cast(scalar, F32))
        # A run-time factor, such as a softmax's, may rightly underflow to zero.
        vanishes = isinstance(size, Const) and 0 < size.value < 2.0**-24
        is_lost = either(both(binary(">", size, GREATEST_HALF), binary("<", size, math.inf)), vanishes)
        message = f"float16 cannot hold the factor {show(scalar)}; use T.tile.mul, or float32"
        b.require(negation(is_lost), Kind.TYPE, message)


def named_items(what: str, values: object, names: Sequence[str]) -> dict[str, Any]:
    if not isinstance(values, tuple) or len(values) != len(names):
        raise Error(Kind.ARGUMENT, f"{what} must be the list [{', '.join(names)}]")
    return dict(zip(names, values, strict=True))
