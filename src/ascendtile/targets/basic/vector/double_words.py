"""64-bit integers as two 32-bit words, since the vector unit only converts the wider type."""

from dataclasses import dataclass
from typing import Any

from ascendtile import ir
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F16, F32, I16, I32, I64, U32, U64

from .terms import Term, step

_TOP_BIT = 1 << 31
"""That of the low word."""


@dataclass(frozen=True, eq=False)
class DoubleWords:
    """It has the operators of `Term`, so one formula serves both. The low word is unsigned."""

    low: Term
    high: Term

    @staticmethod
    def of(value: Term) -> "DoubleWords":
        return DoubleWords(value.part(U32), value.part(U32 if value.dtype.is_unsigned else I32, 1))

    @property
    def dtype(self) -> DType:
        return U64 if self.high.dtype.is_unsigned else I64

    def joined(self) -> Term:
        """No instruction interleaves, but a float that is a multiple of 2**32 is cast to a high word."""
        low = self.low.signed().spread()
        # Widening the low word puts its sign in the high one.
        result, high = low.cast(I64), (self.high.signed() - low.sign()).spread()
        for half, weight in ((high >> 16, 2.0**48), (high & 0xFFFF, 2.0**32)):
            result = result.by_words("+", (half.cast(F32) * weight).cast(I64, "CAST_RINT"))
        return result.bits_as(self.dtype)

    def estimate(self) -> Term:
        """A float32 within two units in the last place, and exact if the value has at most 24 bits."""
        low = self.low.signed()
        return (self.high.cast(F32) - low.sign().cast(F32)) * 2.0**32 + low.cast(F32)

    def like(self, value: Any) -> "DoubleWords":
        return value if isinstance(value, DoubleWords) else self.of(Term.of(ir.cast(value, self.dtype)))

    def bits_as(self, dtype: DType) -> "DoubleWords":
        return DoubleWords(self.low, self.high.bits_as(U32 if dtype.is_unsigned else I32))

    def signed(self) -> "DoubleWords":
        return self.bits_as(I64)

    def unsigned(self) -> "DoubleWords":
        return self.bits_as(U64)

    def sign(self) -> "DoubleWords":
        sign = self.high.sign()
        return DoubleWords(sign.unsigned(), sign)

    def __add__(self, other: Any) -> "DoubleWords":
        other = self.like(other)
        low = self.low + other.low
        return DoubleWords(low, self.high + other.high - majority(self.low, other.low, ~low).sign())

    def __sub__(self, other: Any) -> "DoubleWords":
        other = self.like(other)
        low = self.low - other.low
        return DoubleWords(low, self.high - other.high + majority(~self.low, other.low, low).sign())

    def __mul__(self, other: Any) -> "DoubleWords":
        other = self.like(other)
        high = self.high * other.low + other.high * self.low + _high_product(self.low, other.low)
        return DoubleWords(self.low * other.low, high)

    def __and__(self, other: Any) -> "DoubleWords":
        other = self.like(other)
        return DoubleWords(self.low & other.low, self.high & other.high)

    def __or__(self, other: Any) -> "DoubleWords":
        other = self.like(other)
        return DoubleWords(self.low | other.low, self.high | other.high)

    def __invert__(self) -> "DoubleWords":
        return DoubleWords(~self.low, ~self.high)


def add_unsplit(symbol: str, a: Term, b: Term) -> Term:
    """`a + b` or `a - b`, with the words left side by side. That is quicker, if nothing else needs them."""
    words = a.by_words(symbol, b)
    carries = majority(a, b, ~words) if symbol == "+" else majority(~a, b, words)
    # No instruction moves a bit from one word to the other, but a conversion to float32 and back does.
    carry = ((carries & _TOP_BIT).signed().cast(F32, "CAST_RINT") * 2).cast(I64, "CAST_RINT")
    return words.by_words(symbol, carry)


def extreme_unsplit(name: str, a: Term, b: Term) -> Term:
    """The "min" or "max", likewise."""
    # Flipping the top bit gives unsigned words the order of signed ones.
    flipped = _TOP_BIT | (_TOP_BIT << 32 if a.dtype.is_unsigned else 0)
    left, right = a.by_words("+", flipped), b.by_words("+", flipped)
    greatest = left.by_words("max", right)
    is_less = (_shortfall(greatest, right) - _shortfall(greatest, left)).sign().cast(I64)
    start, other = (a, b) if name == "max" else (b, a)
    return start.by_words("+", other.by_words("-", start) & is_less)


def _shortfall(greatest: Term, words: Term) -> Term:
    """An int32 with a half for each word, which is above zero if that word is not the greatest."""
    halves = greatest.by_words("-", words).cast_parts(I32, I16).cast_parts(I16, F16)
    return step("Abs", (halves,), I32, F16)


def majority(a: Any, b: Any, c: Any) -> Any:
    """The bits that are set in at least two of the three, as a carry is."""
    return (a & b) | ((a | b) & c)


def _high_product(a: Term, b: Term) -> Term:
    """The high word of the product of two unsigned words, from their 16-bit halves."""
    a0, a1, b0, b1 = a & 0xFFFF, a >> 16, b & 0xFFFF, b >> 16
    first = a1 * b0 + (a0 * b0 >> 16)
    second = a0 * b1 + (first & 0xFFFF)
    return a1 * b1 + (first >> 16) + (second >> 16)
