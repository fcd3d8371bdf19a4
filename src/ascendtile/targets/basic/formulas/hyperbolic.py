"""The hyperbolic functions, their inverses, and the error function, which is shaped like `tanh`."""

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F32

from ..vector.terms import Term
from .coefficients import ERF, ERFC, SINH, TANH
from .exponentials import log1p
from .floats import clamp, exp, leading_half, ln, reflected, sqrt, where, with_sign_of

_LARGE = 4096.0
"""From here on, adding 1 to a square changes nothing."""


def _saturated(x: Term) -> Term:
    """Rises from -1 to 1. It never passes them, and forgives an error in `x` more as it nears them."""
    return x / sqrt(x * x + 1)


def tanh(dtype: DType, x: Term) -> Term:
    return _saturated(TANH.odd(dtype, clamp(x, 16)))


def erf(dtype: DType, x: Term) -> Term:
    return _saturated(ERF.odd(dtype, clamp(x, 8)))


def erfc(dtype: DType, x: Term) -> Term:
    size = abs(x).min(10.5)
    shifted = size + 2
    tail = ERFC(dtype, size / shifted) / shifted
    if dtype is F32:
        # The exponential would magnify the rounding of the square, so the square is taken in two parts.
        high = leading_half(size)
        tail = tail * exp((high - size) * (high + size)) * exp(-high * high)
    else:
        tail = tail * exp(-size * size)
    return reflected(x.sign(), 2, tail)


def _half_exp(x: Term) -> Term:
    """`exp(x) / 2`, which is finite a little beyond where `exp(x)` is."""
    root = exp(x * 0.5)
    return root * 0.5 * root


def sinh(dtype: DType, x: Term) -> Term:
    size = abs(x)
    half = _half_exp(size)
    return with_sign_of(x, where((size - 1).sign(), SINH.odd(dtype, size), half - 0.25 / half))


def cosh(dtype: DType, x: Term) -> Term:
    half = _half_exp(abs(x))
    return half + 0.25 / half


def _log_beyond_large(x: Term) -> Term:
    """What `asinh` and `acosh` gain from `_LARGE` to `x`."""
    return ln((x * (1 / _LARGE)).max(1))


def asinh(dtype: DType, x: Term) -> Term:
    size = abs(x)
    near = size.min(_LARGE)
    square = near * near
    return with_sign_of(x, log1p(dtype, square / (sqrt(square + 1) + 1) + near) + _log_beyond_large(size))


def acosh(dtype: DType, x: Term) -> Term:
    excess = x.min(_LARGE).max(0) - 1
    return log1p(dtype, sqrt((excess + 2) * excess) + excess) + _log_beyond_large(x)


def atanh(dtype: DType, x: Term) -> Term:
    size = abs(x)
    return with_sign_of(x, log1p(dtype, size * 2 / (1 - size)) * 0.5)
