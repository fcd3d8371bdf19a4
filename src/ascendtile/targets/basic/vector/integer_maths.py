"""The integer operators that the vector unit lacks, exactly, from the instructions that it has.

A `Number` of 64 bits is a `DoubleWords`.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from ascendtile import ir
from ascendtile.hardware.dtypes import F32, I32, I64

from .double_words import DoubleWords, add_unsplit, extreme_unsplit, majority
from .exact_casts import converted
from .terms import Term

Number: TypeAlias = Any

_FRACTION_BITS, _ONE, _MINUS_ONE = 23, 0x3F800000, 0xBF800000
"""The place of a float32's exponent, and the bits of two floats."""


def apply(symbol: str, *operands: Term) -> Term:
    """An operator of `ir.Binary` or `ir.Unary`, on integers of 16, 32 or 64 bits."""
    first, *others = operands
    if symbol in ("//", "%") and (bits := _exponent(others[0])) is not None:
        return apply(">>", first, first.like(bits)) if symbol == "//" else first & 2**bits - 1
    if symbol in ("+", "-") and first.dtype.bits == 64:
        return add_unsplit(symbol, *operands)
    if symbol in ("min", "max") and first.dtype.bits == 64:
        return extreme_unsplit(symbol, *operands)
    if symbol in ("<<", ">>"):
        count = _limited(others[0], first.dtype.bits)
        return _joined(_shifted(symbol, _split(first), count))
    return _joined(_FORMULAS[symbol](*map(_split, operands)))


def _split(x: Term) -> Number:
    return DoubleWords.of(x) if x.dtype.bits == 64 else x


def _joined(x: Number) -> Term:
    return x.joined() if isinstance(x, DoubleWords) else x


def _exponent(x: Term) -> int | None:
    """The logarithm of a constant power of two."""
    value = int(x.scalar.value) if isinstance(x.scalar, ir.Const) else 0
    return value.bit_length() - 1 if value > 0 and value.bit_count() == 1 else None


def _is_less(a: Number, b: Number) -> Number:
    """All ones where `a < b`."""
    return (majority(~a, b, a - b) if a.dtype.is_unsigned else majority(a, ~b, a - b)).sign()


def _choose(mask: Number, a: Number, b: Number) -> Number:
    return (a & mask) | (b & ~mask)


def _extreme(name: str, a: Term, b: Term) -> Term:
    # Flipping the top bit gives unsigned numbers the order of signed ones.
    top = 1 << a.dtype.bits - 1 if a.dtype.is_unsigned else 0
    chosen: Term = getattr(a.signed() + top, name)(b.signed() + top)
    return (chosen + top).bits_as(a.dtype)


def _magnitude(x: Number) -> Number:
    if x.dtype.is_unsigned:
        return x
    return abs(x) if isinstance(x, Term) else _choose(x.sign(), x.like(0) - x, x)


def _limited(count: Term, bits: int) -> Term:
    """A count as int32, with `bits` in place of one that is greater or negative. `bits` is a power of two."""
    if count.scalar is not None:
        wide = ir.cast(count.scalar, I64)
        limited = ir.select(ir.both(ir.plain(wide >= 0), ir.plain(wide < bits)), wide, bits)
        return Term.of(ir.cast(ir.simplify(limited), I32))
    count = count.signed().cast(I32) if count.dtype.bits == 64 else converted(count, I32)
    return (count.max(-1).min(bits) & 2 * bits - 1).min(bits)


def _shifted(symbol: str, x: Number, count: Term) -> Number:
    """The count is int32, from 0 to the width of `x`."""
    if isinstance(x, DoubleWords):
        return _shifted_words(symbol, x, count)
    if count.scalar is not None:
        return x << count.scalar if symbol == "<<" else x >> count.scalar
    if x.dtype.bits == 16:
        return converted(_shifted(symbol, converted(x, I32), count), x.dtype)
    if symbol == "<<":
        return -x * _minus_power_of_two(count)
    result = _floor_scaled(x.signed().spread(), count)
    if x.dtype.is_unsigned:
        result += x.sign() * _minus_power_of_two(-count + 32)
    return result.bits_as(x.dtype)


def _minus_power_of_two(count: Term) -> Term:
    """`-(1 << count)`, from the bits of a float. Six bits hold 32 as -32, which gives 0."""
    exponent = count << 26 >> 26 - _FRACTION_BITS
    return (exponent + _MINUS_ONE).bits_as(F32).cast(I32, "CAST_TRUNC")


def _floor_scaled(x: Term, count: Term) -> Term:
    """`x >> count`. A float32 holds the top 24 bits exactly, and the other 8 cannot carry into them."""
    scale = (count * -(1 << _FRACTION_BITS) + _ONE).bits_as(F32)
    top, rest = ((part.cast(F32) * scale).cast(I32, "CAST_FLOOR") for part in (x & -256, x & 255))
    return top + rest


def _shifted_words(symbol: str, x: DoubleWords, count: Term) -> DoubleWords:
    """Bits leave one word for the other. Beyond 32, the count left over moves them further."""
    within, beyond = count.min(32), count.max(32) - 32
    if symbol == "<<":
        high = _shifted("<<", x.high, within) | _shifted(">>", x.low, -within + 32)
        return DoubleWords(_shifted("<<", x.low, within), _shifted("<<", high, beyond))
    low = _shifted(">>", x.low, within) | _shifted("<<", x.high, -within + 32)
    low = _shifted(">>", low.bits_as(x.high.dtype), beyond)
    return DoubleWords(low.unsigned(), _shifted(">>", x.high, within))


def _divided(n: Number, d: Number) -> tuple[Number, Number]:
    """Python's `divmod`."""
    if n.dtype.bits == 16:
        ratio = converted(n, F32).spread() / converted(d, F32)
        quotient = converted(ratio.cast(I32, "CAST_FLOOR"), n.dtype)
        return quotient, n - quotient * d
    return _divided_unsigned(n, d) if n.dtype.is_unsigned else _divided_signed(n, d)


def _divided_signed(n: Number, d: Number) -> tuple[Number, Number]:
    """Each float32 estimate of the quotient takes 21 bits off the remainder, which integers keep exact.

    In the end either the remainder is less than the divisor, so that only their signs matter, or a float32
    holds both. Either way the floor of their ratio is exact.
    """
    quotient, divisor = n.like(0), _estimate(d)
    for mode in ["CAST_RINT"] * (n.dtype.bits // 32) + ["CAST_FLOOR"]:
        part = _split((_estimate(n).spread() / divisor).cast(n.dtype, mode))
        quotient, n = quotient + part, n - part * d
    return quotient, n


def long_power(x: Term, y: Term) -> Term:
    """By squaring, and wrapping as a product does."""
    base = DoubleWords.of(x)
    if isinstance(y.scalar, ir.Const) and y.scalar.value >= 0:
        result = base.like(1)
        for digit in reversed(f"{y.scalar.value:b}"):
            result, base = result * base if int(digit) else result, base * base
        return result.joined()
    count = y.spread().cast(I32)
    # A negative power is 0 unless the base is 1 or -1.
    start = (abs(x.spread().cast(I32).max(-2).min(2)) >> 1) * count.sign() + 1
    result, low, high = DoubleWords(start.unsigned(), start.like(0)), y.part(I32), y.part(I32, 1)
    for bit in range(32):
        mask = (low << 31 - bit).sign()
        result, base = result * _choose(DoubleWords(mask.unsigned(), mask), base, base.like(1)), base * base
    # The base is now 0, or 1 + e where e * e wraps to 0, so that its kth power is 1 + k * e.
    is_odd = (base.low.signed() << 31).sign()
    times = (high & is_odd) | ((high | -high).sign() & ~is_odd & 1)
    return (result * (DoubleWords(times.unsigned(), times.like(0)) * (base - 1) + 1)).joined()


def _estimate(x: Number) -> Term:
    return x.estimate() if isinstance(x, DoubleWords) else x.cast(F32)


def _divided_unsigned(n: Number, d: Number) -> tuple[Number, Number]:
    """Half the dividend is a signed number. A divisor with its top bit set goes at most once."""
    half = _shifted(">>", n & ~d.sign(), Term.of(ir.const(1, I32)))
    quotient = _divided_signed(half.signed(), d.signed())[0].unsigned()
    quotient += quotient
    rest = n - quotient * d
    goes_again = ~_is_less(rest, d)
    return quotient - goes_again, rest - (d & goes_again)


_FORMULAS: dict[str, Callable[..., Number]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": lambda n, d: _divided(n, d)[0],
    "%": lambda n, d: _divided(n, d)[1],
    "min": partial(_extreme, "min"),
    "max": partial(_extreme, "max"),
    "abs": _magnitude,
}
