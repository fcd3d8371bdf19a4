"""What the formulas of floats are made of: single instructions, tricks with bits, and polynomials."""

from dataclasses import dataclass

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F32

from ..vector.terms import Term, step

GREATEST, LEAST = (2 - 2**-23) * 2.0**127, 2.0**-149
"""The limits of a positive float32."""
ROUNDER = 1.5 * 2**23
"""Adding this rounds a float below 2**22 to a whole number, which is then in the lowest bits of the sum."""


def whole(x: Term, mode: str = "CAST_RINT") -> Term:
    """`x` rounded to a whole number. Zero loses its sign."""
    return x.cast(F32, mode)


def exp(x: Term) -> Term:
    return step("Exp", (x,), x.dtype, x.dtype)


def ln(x: Term) -> Term:
    return step("Ln", (x,), x.dtype, x.dtype)


def sqrt(x: Term) -> Term:
    return step("Sqrt", (x,), x.dtype, x.dtype)


def clamp(x: Term, limit: float) -> Term:
    return x.max(-limit).min(limit)


def where(mask: Term, chosen: Term, other: Term) -> Term:
    """Chooses by integer arithmetic, which is safe for NaN. `Select` would need 8 KB of reserved scratch."""
    return (((chosen.signed() - other) & mask) + other).bits_as(F32)


def reflected(mask: Term, about: float, x: Term) -> Term:
    """`about - x` where the mask is set, and elsewhere `x`, for an `x` from 0 to `about`."""
    return abs((x.like(about) & mask) - x)


def with_sign_of(x: Term, size: Term) -> Term:
    """`size`, made negative where `x` is."""
    return size | (x.signed() & 1 << 31)


def leading_half(x: Term) -> Term:
    """The first 12 of the 24 significant bits. The product of two such values is exact."""
    return (x.signed() & -1 << 12).bits_as(F32)


def nan_from(power: int, x: Term, result: Term) -> Term:
    """`result`, or NaN where `|x|` is `2 ** power` or more. A zero may take the sign of `x`."""
    return result + x * 2.0 ** (128 - power) * 0


@dataclass(frozen=True)
class Series:
    """A polynomial's coefficients, from the constant up, for results in float32 and in 16 bits."""

    fine: tuple[float, ...]
    coarse: tuple[float, ...] = ()
    """Empty if 16 bits take the fine one too."""

    def coefficients(self, dtype: DType) -> tuple[float, ...]:
        return self.fine if dtype is F32 else self.coarse or self.fine

    def __call__(self, dtype: DType, x: Term) -> Term:
        return _horner(self.coefficients(dtype), x)

    def odd(self, dtype: DType, x: Term) -> Term:
        """`x * P(x * x)`."""
        first, *others = self.coefficients(dtype)
        if first != 1:
            return self(dtype, x * x) * x
        # Adding x last rounds less. The constant term of plus zero lets a zero keep its sign.
        return _horner((0, *others), x * x) * x + x


def _horner(coefficients: tuple[float, ...], x: Term) -> Term:
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        total = total * x + coefficient
    return total
