"""The circular functions and their inverses."""

import math

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F16, F32

from ..vector.terms import Term
from .coefficients import ACOS, ASIN, ATAN, SIN, TAN
from .floats import GREATEST, LEAST, ROUNDER, nan_from, reflected, sqrt, where, whole, with_sign_of

# Pi in parts. All but the last are so short that their product with a half-integer below 2**15 is exact.
_PI_PARTS = (
    3.140625,
    0.000965118408203125,
    2.5331974029541016e-06,
    1.979060471057892e-09,
    5.126688136514179e-12,
)
_FAR = 512
"""Range reduction first subtracts a multiple of this many steps from a large argument."""


def _nearest_step(x: Term, step: float, phase: float) -> Term:
    """The `k - phase`, with a whole `k`, for which `(k - phase) * step * pi` is nearest to `x`."""
    steps = x * (1 / (step * math.pi))
    return whole(steps + phase) - phase if phase else whole(steps)


def _reduced(dtype: DType, x: Term, step: float, phase: float = 0) -> tuple[Term, Term]:
    """The distance from the point that `_nearest_step` finds, and a sign bit if its `k` is odd.

    The greatest part of pi is subtracted first, so that no early step rounds.
    """
    parts = [-step * part for part in _PI_PARTS]
    if dtype is F16:
        near, rest = _nearest_step(x, step, phase), x
        for part in parts:
            rest = rest + near * part
    else:
        far = whole(x * (1 / (_FAR * step * math.pi)))
        rest = nan_from(24, x, x + far * (_FAR * parts[0]) + far * (_FAR * parts[1]))
        near = _nearest_step(far * (_FAR * parts[2]) + rest, step, phase)
        for at, part in enumerate(parts):
            rest = (rest + far * (_FAR * part) if at >= 2 else rest) + near * part
    return rest, ((near + phase if phase else near) + ROUNDER).signed() << 31


def _sine(dtype: DType, x: Term, phase: float) -> Term:
    """`sin(x + phase * pi)`, from the distance between `x` and the nearest zero of that function."""
    rest, is_odd = _reduced(dtype, x, 1, phase)
    return SIN.odd(dtype, (rest.signed() + is_odd).bits_as(F32))


def sin(dtype: DType, x: Term) -> Term:
    return _sine(dtype, x, 0)


def cos(dtype: DType, x: Term) -> Term:
    return _sine(dtype, x, 0.5)


def tan(dtype: DType, x: Term) -> Term:
    rest, is_odd = _reduced(dtype, x, 0.5)
    tangent = TAN.odd(dtype, rest)
    return where(is_odd.sign(), -1 / tangent, tangent)


def asin(dtype: DType, x: Term) -> Term:
    """Above a half, `asin(x) = pi / 2 - 2 * asin(sqrt((1 - x) / 2))`."""
    size = abs(x)
    angle = ASIN.odd(dtype, size.min(sqrt(size * -0.5 + 0.5)))
    is_far = (0.5 - size).sign()
    return with_sign_of(x, reflected(is_far, math.pi / 2, angle + (angle & is_far)))


def acos(dtype: DType, x: Term) -> Term:
    size = abs(x)
    return reflected(x.sign(), math.pi, ACOS(dtype, size) * sqrt(1 - size))


def atan(dtype: DType, x: Term) -> Term:
    size = abs(x)
    inverse = 1 / size
    angle = ATAN.odd(dtype, size.min(inverse))
    return with_sign_of(x, reflected((inverse - size).sign(), math.pi / 2, angle))


def atan2(dtype: DType, y: Term, x: Term) -> Term:
    rise, run = abs(y), abs(x)
    low, high = rise.min(run), rise.max(run).max(LEAST)
    # Two infinities both become the greatest float, whose bits are one less.
    slope = low.min(GREATEST) / (high.signed() + (GREATEST - low).sign()).bits_as(F32)
    angle = reflected((run - rise).sign(), math.pi / 2, ATAN.odd(dtype, slope))
    return with_sign_of(y, reflected(x.sign(), math.pi, angle))
