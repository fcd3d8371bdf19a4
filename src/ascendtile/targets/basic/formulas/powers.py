"""Powers whose base and exponent are both unknown."""

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F32, I32

from ..vector.terms import Term
from .floats import clamp, exp, ln, sqrt, whole

_HUGE = 2.0**120
_FLOAT_ONE, _MINUS_INFINITY = 0x3F800000, -0x800000
"""The bits of these two floats, as int32."""
_SQUARINGS = 5
MOST_SQUARED = 2**_SQUARINGS - 1
"""Beyond this exponent, only 0, 1 and -1 have a power that int32 holds."""


def float_power(dtype: DType, x: Term, y: Term) -> Term:
    """As C's `pow`. A small whole part of `y` goes by squaring, and the rest as `exp(y ln|x|)`."""
    size, y = abs(x), clamp(y, _HUGE)
    count = y.max(0).min(MOST_SQUARED).cast(I32, "CAST_FLOOR")
    rest = y - count.cast(F32, "CAST_RINT")
    logarithm = _zero_with(rest, ln(size))
    return _times_power(exp(logarithm * _zero_with(logarithm, rest)) * _sign_factor(x, y), size, count)


def integer_power(dtype: DType, x: Term, y: Term) -> Term:
    # A negative power is 0 unless the base is 1 or -1.
    start = (abs(clamp(x, 2)) >> 1) * y.sign() + 1
    count = abs(y)
    return _times_power(start, x, count.min((count & 1) + (MOST_SQUARED - 1)))


def _times_power(result: Term, base: Term, count: Term) -> Term:
    """`result * base ** count`, by squaring."""
    one = _FLOAT_ONE if base.dtype is F32 else 1
    for bit in range(_SQUARINGS):
        # Choosing between the base and 1 by their bits is safe for infinity.
        result *= ((base.signed() - one) & (count << 31 - bit).sign()) + one
        base *= base
    return result


def _zero_with(other: Term, value: Term) -> Term:
    """`value`, or zero where `other` is, even if `value` is NaN."""
    return (value.signed() * abs(other).signed().min(1)).bits_as(F32)


def _sign_factor(x: Term, y: Term) -> Term:
    """The factor that turns `|x| ** y` into `x ** y`: 1, -1, or NaN for a negative `x` to a fraction."""
    # As integers, the finite negative floats lie between -0.0, which is the least, and -inf.
    is_negative = ((x.signed() - 1).min(0) - (_MINUS_INFINITY - 1)).sign()
    factor = sqrt(-abs(y - whole(y)) & is_negative) + 1
    half = y * 0.5
    is_odd = whole(abs(half - whole(half)) * 2, "CAST_FLOOR")
    return factor + (is_odd & x.sign()) * -2
