"""Roundings, signs, remainders and lengths."""

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F16, F32, I32

from .terms import (
    GREATEST,
    LEAST,
    Term,
    converted,
    is_negative,
    leading_half,
    maximum,
    minimum,
    nan_from,
    on_bits,
    sqrt,
    where,
    whole,
    with_sign_of,
)

_INFINITY = 0x7F800000
"""Its bits."""
_BITS_PER_STEP = 11


def rounded(mode: str, dtype: DType, x: Term) -> Term:
    return with_sign_of(x, whole(x, mode))


def sign(dtype: DType, x: Term) -> Term:
    """The conversion to int32 saturates, and turns NaN into 0."""
    large = converted(x * 2.0**75 * 2.0**75, F32, I32)
    return converted(on_bits("Min", on_bits("Max", large, -1), 1), I32, F32)


def copysign(dtype: DType, x: Term, y: Term) -> Term:
    return with_sign_of(y, abs(x))


def fmod(dtype: DType, x: Term, y: Term) -> Term:
    """Long division. Each step takes so few bits of the quotient that its products and sums are exact."""
    size, divisor = abs(x), abs(y)
    finite = minimum(divisor, GREATEST)
    high = leading_half(finite)
    low, steps = finite - high, 4 if dtype is F16 else 3
    quotient = size / divisor
    rest = nan_from(steps * _BITS_PER_STEP, quotient, size)
    for step in range(steps):
        digits = leading_half(whole(rest / divisor if step else quotient, "CAST_TRUNC"))
        rest = rest - digits * high - digits * low
    # A quotient that was rounded up to a whole number leaves a negative rest.
    return with_sign_of(x, rest + (divisor & is_negative(rest)))


def hypot(dtype: DType, x: Term, y: Term) -> Term:
    # As integers, the sizes keep their order, and NaN is the greatest.
    a, b = abs(x), abs(y)
    low, high = on_bits("Min", a, b), on_bits("Max", a, b)
    ratio = low / maximum(high, LEAST)
    is_finite = is_negative(on_bits("Add", low, -_INFINITY))
    return where(is_finite, sqrt(ratio * ratio + 1) * high, low)
