"""Checks of arguments that several families of ops share."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F16, F32, I64

from .dtypes import GREATEST_HALF


class ArgumentError(Error, ValueError):
    """An error that upstream raises as a ValueError, which scripts may catch."""


def differ(a: ir.Int, b: ir.Int) -> bool:
    """Whether two sizes are sure to be unequal."""
    return ir.proves(a < b) or ir.proves(a > b)


def require_choice(what: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        cause = f"unknown {what} {value!r}"
        raise ArgumentError(Kind.ARGUMENT, cause, remedy=f"use one of {', '.join(choices)}")


def require_a_tile(call: ir.Call) -> ir.Call:
    """Either source of an op on two may be a scalar, but not both."""
    if not any(isinstance(source, ir.Region) for source in call.args[1:]):
        cause = f"`src0` or `src1` of T.{call.op.name} must be a tile, but both are scalars"
        raise Error(Kind.ARGUMENT, cause, remedy="use T.tile.fill")
    return call


def require_dtype(region: ir.Region, *dtypes: DType) -> None:
    if region.dtype not in dtypes:
        cause = f"{region.name} is {region.dtype}, but must be {' or '.join(map(str, dtypes))}"
        raise Error(Kind.TYPE, cause)


def require_room(b: ir.Builder, region: ir.Region, count: ir.Int) -> None:
    message = f"{ir.show(region)} has {ir.show(region.size)} elements, but the op needs {ir.show(count)}"
    b.require(count <= region.size, Kind.SHAPE, message)


def require_held(b: ir.Builder, scalar: Any, dtype: DType, wraps: bool = False) -> None:
    """A scalar operand of an integer tile must keep its value. With `wraps`, only its low bits matter."""
    if not dtype.is_integer or not isinstance(scalar, ir.Expr | int | float):
        return
    message = f"{dtype} cannot hold {ir.show(scalar)}; convert the tile, or the scalar with T.cast"
    value = scalar
    if ir.as_expr(value).dtype.is_float:
        is_whole = (
            ir.binary("==", ir.unary("floor", value), value) if isinstance(value, ir.Expr) else value % 1 == 0
        )
        b.require(ir.plain(is_whole), Kind.TYPE, message)
    elif isinstance(value, ir.Expr) and value.dtype is not dtype:
        value = ir.cast(value, I64)
    if not wraps and getattr(value, "dtype", None) is not dtype:
        low, high = dtype.limits
        b.require(ir.both(value >= low, value <= high), Kind.TYPE, message)


def require_finite_factor(b: ir.Builder, scalar: Any, dtype: DType) -> None:
    """A factor must not turn into an infinity or a zero on its way to float16."""
    if dtype is F16 and getattr(scalar, "dtype", None) is not F16:
        size = ir.unary("abs", ir.cast(scalar, F32))
        # A run-time factor, such as a softmax's, may rightly underflow to zero.
        vanishes = isinstance(size, ir.Const) and 0 < size.value < 2.0**-24
        is_lost = ir.either(
            ir.both(ir.binary(">", size, GREATEST_HALF), ir.binary("<", size, math.inf)), vanishes
        )
        message = f"float16 cannot hold the factor {ir.show(scalar)}; use T.tile.mul, or float32"
        b.require(ir.negation(is_lost), Kind.TYPE, message)


def named_items(what: str, values: object, names: Sequence[str]) -> dict[str, Any]:
    if not isinstance(values, tuple) or len(values) != len(names):
        raise Error(Kind.ARGUMENT, f"{what} must be the list [{', '.join(names)}]")
    return dict(zip(names, values, strict=True))
