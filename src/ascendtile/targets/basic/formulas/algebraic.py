"""Roundings, signs, remainders and lengths."""

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F16, F32, I32

from ..vector.terms import Term
from .floats import GREATEST, LEAST, leading_half, nan_from, sqrt, where, whole, with_sign_of

_INFINITY = 0x7F800000
"""Its bits."""
_BITS_PER_STEP = 11


def rounded(mode: str, dtype: DType, x: Term) -> Term:
    return with_sign_of(x, whole(x, mode))


def sign(dtype: DType, x: Term) -> Term:
    """The conversion to int32 saturates, and turns NaN into 0."""
    large = (x * 2.0**75 * 2.0**75).cast(I32, "CAST_RINT")
    return large.max(-1).min(1).cast(F32)


def copysign(dtype: DType, x: Term, y: Term) -> Term:
    return with_sign_of(y, abs(x))


def fmod(dtype: DType, x: Term, y: Term) -> Term:
    """Long division. Each step takes so few bits of the quotient that its products and sums are exact."""
    size, divisor = abs(x), abs(y)
    finite = divisor.min(GREATEST)
    high = leading_half(finite)
    low, steps = finite - high, 4 if dtype is F16 else 3
    quotient = size / divisor
    rest = nan_from(steps * _BITS_PER_STEP, quotient, size)
    for step in range(steps):
        digits = leading_half(whole(rest / divisor if step else quotient, "CAST_TRUNC"))
        rest = rest - digits * high - digits * low
    # A quotient that was rounded up to a whole number leaves a negative rest.
    return with_sign_of(x, rest + (divisor & rest.sign()))


def hypot(dtype: DType, x: Term, y: Term) -> Term:
    # As integers, the sizes keep their order, and NaN is the greatest.
    a, b = abs(x).signed(), abs(y).signed()
    low, high = a.min(b).bits_as(F32), a.max(b).bits_as(F32)
    ratio = low / high.max(LEAST)
    is_finite = (low.signed() - _INFINITY).sign()
    return where(is_finite, sqrt(ratio * ratio + 1) * high, low)
