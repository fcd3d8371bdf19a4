"""Multiplying and dividing by a scalar, even where the tile's dtype holds the results but not the scalar."""

import math
from collections.abc import Callable
from typing import Any

from ascendtile.hardware.dtypes import F16, F32
from ascendtile.ir import Const, Expr, Value, binary, both, bounds, cast, either, plain, select, unary
from ascendtile.ops.dtypes import GREATEST_HALF, LEAST_NORMAL_HALF
from ascendtile.passes.emitter import Emitter

from .operands import splat
from .repeats import elementwise
from .views import Source, View

_STEP = 2.0**14


def multiply(b: Emitter, dst: View, src: Source, scalar: Value) -> None:
    def apply(source: Source, factor: Expr) -> None:
        elementwise(b, "Muls", dst, [source], factor)

    _in_range(b, dst, src, scalar, apply, _STEP)


def divide(b: Emitter, dst: View, src: Source, scalar: Value) -> None:
    """A rounded reciprocal would make 49 / 49 less than 1, so only an exact reciprocal is used."""

    def apply(source: Source, divisor: Expr) -> None:
        size = abs(divisor.value) if isinstance(divisor, Const) else 0
        if math.frexp(size)[0] == 0.5 and 1 / _STEP <= size <= _STEP:
            elementwise(b, "Muls", dst, [source], binary("/", 1.0, divisor))
        else:
            elementwise(b, "Div", dst, [source, splat(b, dst, divisor)])

    _in_range(b, dst, src, scalar, apply, 1 / _STEP)


def _in_range(
    b: Emitter, dst: View, src: Source, scalar: Value, apply: Callable[[Source, Expr], None], for_large: float
) -> None:
    """Splits a scalar outside float16's range into a power of two, which is applied first, and the rest."""
    if dst.dtype is not F16 or (isinstance(scalar, Expr) and _suits_half(scalar)):
        apply(src, cast(scalar, dst.dtype))
        return
    value = cast(b.let("scalar", cast(scalar, F32)), F32)
    is_small = _between(value, 0.0, LEAST_NORMAL_HALF)
    is_outside = either(is_small, _between(value, GREATEST_HALF, math.inf))
    with b.when(is_outside):
        elementwise(b, "Muls", dst, [src], cast(select(is_small, 1 / for_large, for_large), F16))
        rest = binary("*", value, select(is_small, _STEP, 1 / _STEP))
        # An infinity would turn zeros into NaN.
        apply(dst, cast(binary("min", binary("max", rest, -GREATEST_HALF), GREATEST_HALF), F16))
    with b.unless(is_outside):
        apply(src, cast(scalar, F16))


def _suits_half(scalar: Expr) -> bool:
    return scalar.dtype is F16 or max(map(abs, bounds(scalar))) <= GREATEST_HALF


def _between(value: Expr, low: float, high: float) -> Any:
    size = unary("abs", value)
    return both(plain(binary(">", size, low)), plain(binary("<", size, high)))
