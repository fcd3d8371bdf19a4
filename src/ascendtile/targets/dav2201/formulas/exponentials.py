"""Exponentials and logarithms."""

import math

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F32, I32

from .coefficients import EXPM1
from .terms import ROUNDER, Term, clamp, converted, exp, ln, maximum, minimum, on_bits

_BIAS, _FRACTION_BITS = 127, 23
_ROOT_HALF = 0x3F3504F3
"""The bits of the square root of a half."""
_LOG10_2_PARTS = (0.301025390625, math.log10(2) - 0.301025390625)
"""The first is so short that its product with an exponent is exact."""


def _nearest_exponent(x: Term) -> tuple[Term, Term]:
    """The whole number `n` nearest to `x` for which `2 ** n` is a normal float, and that power."""
    shifted = clamp(x, _BIAS - 1) + (ROUNDER + _BIAS)
    return shifted - (ROUNDER + _BIAS), shifted << _FRACTION_BITS


def exp2(dtype: DType, x: Term) -> Term:
    if dtype is not F32:
        return exp(x * math.log(2))
    exponent, power = _nearest_exponent(x)
    return exp((x - exponent) * math.log(2)) * power


def exp10(dtype: DType, x: Term) -> Term:
    if dtype is not F32:
        return exp(x * math.log(10))
    exponent, power = _nearest_exponent(x * math.log2(10))
    rest = x + exponent * -_LOG10_2_PARTS[0] + exponent * -_LOG10_2_PARTS[1]
    return exp(rest * math.log(10)) * power


def expm1(dtype: DType, x: Term) -> Term:
    """A polynomial near 0. Beyond its range, the exponential's growth from the range's end is added."""
    near = clamp(x, 0.5 if dtype is F32 else 2**-6)
    return EXPM1(dtype, near) * near - (exp(near) - exp(x))


def sigmoid(dtype: DType, x: Term) -> Term:
    return 1 / (exp(-x) + 1)


def silu(dtype: DType, x: Term) -> Term:
    return x / (exp(-x) + 1)


def log(dtype: DType, x: Term) -> Term:
    return ln(x)


def log1p(dtype: DType, x: Term) -> Term:
    """Adds back what the sum `x + 1` rounded away, which matters only below 1."""
    total = x + 1
    return minimum(x, 1) - (minimum(total, 2) - 1 - ln(total))


def log2(dtype: DType, x: Term) -> Term:
    """Takes out the nearest power of two first, so that the result for such a power is exact."""
    if dtype is not F32:
        return ln(x) * math.log2(math.e)
    normal = minimum(maximum(x, 2.0 ** (1 - _BIAS)), 2.0 ** (_BIAS - 1))
    exponent = on_bits("Add", normal, -_ROOT_HALF) >> _FRACTION_BITS
    inverse = on_bits("Add", on_bits("Mul", exponent, -1 << _FRACTION_BITS), _BIAS << _FRACTION_BITS)
    return converted(exponent, I32, F32) + ln(x * inverse) * math.log2(math.e)


def log10(dtype: DType, x: Term) -> Term:
    return ln(x) * math.log10(math.e)
