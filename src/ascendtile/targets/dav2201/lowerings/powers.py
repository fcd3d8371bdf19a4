"""Powers, of floats and of integers."""

import math
from functools import partial
from typing import Any

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F32, I32, U32
from ascendtile.ir import Broadcast, Const, Region, cast
from ascendtile.ops import elementwise as records
from ascendtile.ops.checks import require_held
from ascendtile.ops.record import InOrNumber, InOrScalar, Out
from ascendtile.passes.emitter import Emitter

from ..formulas.evaluation import evaluate
from ..formulas.exponentials import power_of, to_the_power
from ..vector.piecewise import DOWN, NEAREST, Piece, piecewise
from ..vector.views import View
from .registry import lowers

_HUGE = 2.0**120
_FLOAT_ONE, _MINUS_INFINITY = 0x3F800000, -0x800000
"""The bits of these two floats, as int32."""
_SQUARINGS = 5
_MOST_SQUARED = 2**_SQUARINGS - 1
"""Beyond this exponent, only 0, 1 and -1 have a power that int32 holds."""


def _words(view: View) -> View:
    return view.viewed_as(I32)


def _multiply_by_power(do: Piece, result: View, base: View, exponent: View, bit: View, work: View) -> None:
    """`result *= base ** exponent`, by squaring. It uses up `base` and `exponent`, which is int32."""
    one, words = _FLOAT_ONE if base.dtype is F32 else 1, _words(work)
    with do.b.loop(_SQUARINGS, "bit"):
        do("Sub", bit, exponent, do("ShiftLeft", bit, do("ShiftRight", words, exponent, 1), 1))
        do("Adds", exponent, words, 0)
        # Choose between the base and 1 with integer arithmetic on their bits, which is safe for infinity.
        do("Adds", words, do("Mul", words, do("Adds", words, _words(base), -one), bit), one)
        do("Mul", result, result, work)
        do("Mul", base, base, base)


def _keep_where(do: Piece, value: View, flags: View) -> View:
    """Clear the floats whose flag is 0, even if they are NaN."""
    do("Mul", _words(value), _words(value), flags)
    return value


def _is_nonzero(do: Piece, flags: View, value: View) -> View:
    bits = flags.viewed_as(U32)
    do("ShiftRight", bits, do("ShiftLeft", bits, value.viewed_as(U32), 1), 1)
    return do("Mins", flags, flags, 1)


def _sign_factor(do: Piece, factor: View, x: View, y: View, work: View, flags: View) -> View:
    """The factor that turns `|x| ** y` into `x ** y`: 1, -1, or NaN for a negative `x` to a fraction."""
    do("Muls", factor, do("Abs", factor, do("Sub", factor, y, do("Cast", factor, y, NEAREST))), -1)
    # As integers, the finite negative floats lie below -inf.
    do("Adds", flags, do("Mins", flags, _words(x), 0), -_MINUS_INFINITY)
    do("ShiftRight", flags.viewed_as(U32), flags.viewed_as(U32), 31)
    _keep_where(do, _keep_where(do, factor, flags), _is_nonzero(do, flags, x))
    do("Adds", factor, do("Sqrt", factor, factor), 1)
    odd = do("Muls", work, y, 0.5)
    do("Abs", odd, do("Sub", odd, odd, do("Cast", flags.viewed_as(F32), odd, NEAREST)))
    do("Cast", odd, do("Muls", odd, odd, 2), DOWN)
    do("ShiftRight", flags.viewed_as(U32), x.viewed_as(U32), 31)
    return do("Axpy", factor, _keep_where(do, odd, flags), -2)


def _float_power(do: Piece) -> None:
    """As C's `pow`. A small whole part of `y` goes by squaring, and the rest as `exp(y ln|x|)`."""
    (x, exponent), (result, y, work), (whole, flags) = do.sources, do.several(3), do.several(2, I32)
    _sign_factor(do, result, x, do.clamp(y, exponent, _HUGE), work, flags)
    do("Cast", whole, do("Mins", work, do("Maxs", work, y, 0), _MOST_SQUARED), DOWN)
    do("Sub", y, y, do("Cast", work, whole, NEAREST))
    logarithm = do("Ln", work, do("Abs", work, x))
    _keep_where(do, logarithm, _is_nonzero(do, flags, y))
    _keep_where(do, y, _is_nonzero(do, flags, logarithm))
    do("Mul", result, result, do("Exp", work, do("Mul", work, logarithm, y)))
    _multiply_by_power(do, result, do("Abs", y, x), whole, flags, work)
    do("Muls", do.dst, result, 1)


def _integer_power(do: Piece) -> None:
    (x, y), (result, base, bits, bit, work) = do.sources, do.several(5)
    # A negative power is 0 unless the base is 1 or -1.
    do("Mins", work, do("Mul", work, do.clamp(work, x, 2), work), 2)
    do("Mul", result, do("ShiftRight", work, work, 1), do("ShiftRight", result, y, 31))
    do("Adds", result, result, 1)
    do("Max", bits, do("Muls", bits, y, -1), y)
    do("Sub", work, bits, do("ShiftLeft", work, do("ShiftRight", work, bits, 1), 1))
    do("Min", bits, bits, do("Adds", work, work, _MOST_SQUARED - 1))
    _multiply_by_power(do, result, do("Adds", base, x, 0), bits, bit, work)
    do("Adds", do.dst, result, 0)


def _whole_integer_power(do: Piece, exponent: int) -> None:
    (x,), result = do.sources, do("Duplicate", do.new(), 1)
    for place, digit in enumerate(f"{exponent:b}"):
        if place:
            do("Mul", result, result, result)
        if digit == "1":
            do("Mul", result, result, x)
    do("Muls", do.dst, result, 1)


def _known(value: Any, dtype: DType) -> Any:
    """The value of a constant, or else NaN, which fails every test."""
    known = cast(value, dtype) if isinstance(value, Const | int | float) else None
    return known.value if isinstance(known, Const) else math.nan


@lowers(records.power)
def power(b: Emitter, dst: Out, src0: InOrNumber, src1: InOrScalar) -> None:
    dtype = F32 if dst.dtype.is_float else I32
    for source in (src0, src1):
        assert not isinstance(source, Broadcast)
        require_held(b, source, dtype)
    base, exponent = _known(src0, dtype), _known(src1, dtype)
    if dtype is F32 and 0 < base < math.inf and base != 1:
        evaluate(b, partial(power_of, base), dst, src1)
    elif dtype is F32 and abs(exponent) <= _MOST_SQUARED:
        evaluate(b, partial(to_the_power, exponent), dst, src0)
    else:
        with piecewise(b, dtype, 5, dst, *(it for it in (src0, src1) if isinstance(it, Region))) as do:
            if exponent in range(_MOST_SQUARED + 1):
                _whole_integer_power(do, exponent)
                return
            for at, source in enumerate((src0, src1)):
                if not isinstance(source, Region):
                    do.sources.insert(at, do("Duplicate", do.new(), source))
            (_float_power if dtype is F32 else _integer_power)(do)
