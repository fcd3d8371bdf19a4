"""The values that formulas compute with. Each term stands for one vector instruction on 32-bit lanes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ascendtile import ir
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F32, I32, U16
from ascendtile.lazy import cached_property

from ..instructions import constant

GREATEST, LEAST = (2 - 2**-23) * 2.0**127, 2.0**-149
"""The limits of a positive float32."""
ROUNDER = 1.5 * 2**23
"""Adding this rounds a float below 2**22 to a whole number, which is then in the lowest bits of the sum."""


@dataclass(frozen=True, eq=False)
class Term:
    instruction: str
    operands: tuple[Term | ir.Const, ...] = ()
    """A constant stands for a tile that is full of it."""
    extra: tuple[Any, ...] = ()
    """The instruction's scalar or mode."""
    reads: DType = F32
    writes: DType = F32

    @cached_property
    def depth(self) -> int:
        return 1 + max((part.depth for part in self.operands if isinstance(part, Term)), default=0)

    def __add__(self, other: Term | float) -> Term:
        return _binary("Add", self, other)

    def __sub__(self, other: Term | float) -> Term:
        return _binary("Sub", self, other) if isinstance(other, Term) else self + -other

    def __rsub__(self, other: float) -> Term:
        return Term("Sub", (_tile(other), self))

    def __mul__(self, other: Term | float) -> Term:
        return _binary("Mul", self, other)

    def __truediv__(self, other: Term | float) -> Term:
        return Term("Div", (self, _tile(other)))

    def __rtruediv__(self, other: float) -> Term:
        return Term("Div", (_tile(other), self))

    def __neg__(self) -> Term:
        return self * -1

    def __abs__(self) -> Term:
        return Term("Abs", (self,))

    def __and__(self, other: Term | ir.Const) -> Term:
        return Term("And", (self, other), (), U16, U16)

    def __or__(self, other: Term) -> Term:
        return Term("Or", (self, other), (), U16, U16)

    def __lshift__(self, distance: int) -> Term:
        return on_bits("ShiftLeft", self, distance)

    def __rshift__(self, distance: int) -> Term:
        return on_bits("ShiftRight", self, distance)


def _tile(value: Term | float) -> Term | ir.Const:
    return value if isinstance(value, Term) else ir.const(value, F32)


def _binary(instruction: str, a: Term, b: Term | float, dtype: DType = F32) -> Term:
    if isinstance(b, Term):
        return Term(instruction, (a, b), (), dtype, dtype)
    name = instruction if instruction.startswith("Shift") else f"{instruction}s"
    return Term(name, (a,), (ir.const(b, dtype),), dtype, dtype)


def on_bits(instruction: str, a: Term, b: Term | int) -> Term:
    """An instruction that takes the lanes as int32."""
    return _binary(instruction, a, b, I32)


def bits(pattern: int) -> ir.Const:
    return ir.const(pattern, I32)


def filled(value: ir.Value) -> Term:
    return Term("Duplicate", (), (ir.cast(value, F32),))


def converted(x: Term, source: DType, target: DType, mode: str = "CAST_RINT") -> Term:
    is_exact = source.bits < target.bits
    return Term("Cast", (x,), (constant(f"RoundMode::{'CAST_NONE' if is_exact else mode}"),), source, target)


def whole(x: Term, mode: str = "CAST_RINT") -> Term:
    """`x` rounded to a whole number. Zero loses its sign."""
    return converted(x, F32, F32, mode)


def exp(x: Term) -> Term:
    return Term("Exp", (x,))


def ln(x: Term) -> Term:
    return Term("Ln", (x,))


def sqrt(x: Term) -> Term:
    return Term("Sqrt", (x,))


def minimum(a: Term, b: Term | float) -> Term:
    """The lesser, or NaN if either is NaN."""
    return _binary("Min", a, b)


def maximum(a: Term, b: Term | float) -> Term:
    """The greater, or NaN if either is NaN."""
    return _binary("Max", a, b)


def clamp(x: Term, limit: float) -> Term:
    return minimum(maximum(x, -limit), limit)


def is_negative(x: Term) -> Term:
    """A mask, with all the bits of a lane set where `x` has its sign bit."""
    return x >> 31


def where(mask: Term, chosen: Term, other: Term) -> Term:
    """Chooses by integer arithmetic, which is safe for NaN. `Select` would need 8 KB of reserved scratch."""
    return on_bits("Add", on_bits("Sub", chosen, other) & mask, other)


def reflected(mask: Term, about: float, x: Term) -> Term:
    """`about - x` where the mask is set, and elsewhere `x`, for an `x` from 0 to `about`."""
    return abs((mask & ir.const(about, F32)) - x)


def with_sign_of(x: Term, size: Term) -> Term:
    """`size`, made negative where `x` is."""
    return size | (x & bits(1 << 31))


def leading_half(x: Term) -> Term:
    """The first 12 of the 24 significant bits. The product of two such values is exact."""
    return x & bits(-1 << 12)


def nan_from(power: int, x: Term, result: Term) -> Term:
    """`result`, or NaN where `|x|` is `2 ** power` or more. A zero may take the sign of `x`."""
    return result + x * 2.0 ** (128 - power) * 0


@dataclass(frozen=True)
class Series:
    """A polynomial's coefficients, from the constant up, for results in float32 and in 16 bits."""

    fine: tuple[float, ...]
    coarse: tuple[float, ...]

    def coefficients(self, dtype: DType) -> tuple[float, ...]:
        return self.fine if dtype is F32 else self.coarse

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
