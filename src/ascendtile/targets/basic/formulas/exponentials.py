"""Exponentials, powers and logarithms."""

import functools
import math
import operator

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F16, F32

from ..vector.terms import Term
from .coefficients import EXPM1
from .floats import GREATEST, ROUNDER, clamp, exp, ln, sqrt

_BIAS, _FRACTION_BITS = 127, 23
_ROOT_HALF = 0x3F3504F3
"""The bits of the square root of a half."""


def power_of(base: float, dtype: DType, x: Term) -> Term:
    """`base ** x`, for a finite positive base other than 1. It takes out the nearest power of two."""
    if dtype is not F32:
        return exp(x * math.log(base))
    shifted = clamp(x if base == 2 else x * math.log2(base), _BIAS - 1) + (ROUNDER + _BIAS)
    exponent, rest = shifted - (ROUNDER + _BIAS), x
    for part in _in_parts(1 / math.log2(base)):
        rest = rest + exponent * -part
    return exp(rest * math.log(base)) * (shifted.signed() << _FRACTION_BITS).bits_as(F32)


def _in_parts(value: float) -> list[float]:
    """The first part is so short that its product with an exponent is exact."""
    fraction, exponent = math.frexp(value)
    high = math.ldexp(round(fraction * 2**16), exponent - 16)
    return [part for part in (high, value - high) if part]


def to_the_power(exponent: float, dtype: DType, x: Term) -> Term:
    """`x ** exponent`. The whole part goes by squaring, and the fraction by a root or a logarithm."""
    count, fraction = divmod(abs(exponent), 1)
    factors = []
    if fraction:
        # As in C, minus infinity and minus zero count as positive, unlike the numbers between them.
        x = x.max(x * -0.5 - GREATEST) + 0
        factors.append(sqrt(x) if fraction == 0.5 else exp(ln(x) * fraction))
    for digit in reversed(f"{int(count):b}"):
        factors += [x] * int(digit)
        x = x * x
    product = functools.reduce(operator.mul, factors) if factors else x.like(1)
    return 1 / product if exponent < 0 else product


def expm1(dtype: DType, x: Term) -> Term:
    """A polynomial near 0. Beyond its range, the exponential's growth from the range's end is added."""
    near = clamp(x, 0.5 if dtype is F32 else 2**-6)
    return EXPM1(dtype, near) * near - (exp(near) - exp(x))


def sigmoid(dtype: DType, x: Term) -> Term:
    """A block of ones to divide would conflict with the divisor's banks, so the numerator is a tile too."""
    growth = exp(x.min(11 if x.dtype is F16 else 88))
    return growth / (growth + 1)


def silu(dtype: DType, x: Term) -> Term:
    return x / (exp(-x) + 1)


def log(dtype: DType, x: Term) -> Term:
    return ln(x)


def log1p(dtype: DType, x: Term) -> Term:
    """Adds back what the sum `x + 1` rounded away, which matters only below 1."""
    total = x + 1
    return x.min(1) - (total.min(2) - 1 - ln(total))


def log2(dtype: DType, x: Term) -> Term:
    """Takes out the nearest power of two first, so that the result for such a power is exact."""
    if dtype is not F32:
        return ln(x) * math.log2(math.e)
    normal = x.max(2.0 ** (1 - _BIAS)).min(2.0 ** (_BIAS - 1))
    exponent = (normal.signed() - _ROOT_HALF) >> _FRACTION_BITS
    inverse = (exponent * (-1 << _FRACTION_BITS) + (_BIAS << _FRACTION_BITS)).bits_as(F32)
    return exponent.cast(F32) + ln(x * inverse) * math.log2(math.e)


def log10(dtype: DType, x: Term) -> Term:
    return ln(x) * math.log10(math.e)
