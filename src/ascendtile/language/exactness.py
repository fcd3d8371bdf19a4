"""The operators that C++, or a literal's narrow type, would give another value than Python's."""

import math
import operator
from functools import reduce

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware.dtypes import F16, F32, I32, I64
from ascendtile.ops.dtypes import GREATEST_HALF, LEAST_NORMAL_HALF


def exact_binary(symbol: str, left: ir.Value, right: ir.Value) -> ir.Expr:
    result = ir.binary(symbol, left, right)
    if result.dtype is F16 and symbol in ("*", "/") and any(map(_is_beyond_half, (left, right))):
        return ir.cast(ir.binary(symbol, ir.cast(left, F32), ir.cast(right, F32)), F16)
    return _shift(result) if isinstance(result, ir.Binary) and symbol == result.op in ("<<", ">>") else result


def _shift(shift: ir.Binary) -> ir.Expr:
    """C++ leaves a count past the type's width undefined. Here every bit is shifted out, as in NumPy."""
    count, dtype = shift.right, shift.dtype
    least, greatest = ir.bounds(count)
    if least >= 0 and greatest < dtype.bits:
        return shift
    fits = ir.both(least >= 0 or count >= 0, count < dtype.bits)
    most = ir.binary(shift.op, shift.left, ir.select(fits, count, dtype.bits - 1))
    keeps_sign = shift.op == ">>" and not dtype.is_unsigned
    return most if keeps_sign else ir.binary("&", most, ir.select(fits, ir.const(-1, dtype), 0))


def unguarded_shift(value: ir.Node) -> ir.Binary | None:
    """The plain shift, if this is one with its count guarded. The vector unit needs no guard."""
    match value.left if isinstance(value, ir.Binary) and value.op == "&" else value:
        case ir.Binary("<<" | ">>" as op, shifted, ir.Select(_, count, ir.Const()), dtype):
            plain = ir.Binary(op, shifted, count, dtype)
            return plain if _shift(plain) == value else None
    return None


def power(base: ir.Value, exponent: ir.Value) -> ir.Value:
    if isinstance(exponent, int | float) and exponent in range(17):
        if not isinstance(base, ir.Expr):
            return base ** int(exponent)
        factors = [base] * int(exponent)
        return ir.cast(reduce(operator.mul, factors) if factors else 1, base.dtype)
    dtype = ir.binary("+", base, exponent).dtype
    if dtype.is_float or not _is_whole_power(base, exponent):
        dtype, wide = dtype if dtype.is_float else F32, F32
    elif dtype is I64:
        wide = I64
    elif dtype.limits[1] > I32.limits[1]:
        cause = f"a power does not take {dtype}"
        raise Error(Kind.TYPE, cause, remedy="convert to int64 or float32 with T.cast")
    else:
        dtype = wide = I32
    return ir.cast(ir.binary("pow", ir.cast(base, wide), ir.cast(exponent, wide)), dtype)


def _is_whole_power(base: ir.Value, exponent: ir.Value) -> bool:
    """Whether a power of integers is an integer. That of a constant base must be sure to fit int32."""
    least, most = ir.bounds(exponent)
    if isinstance(base, ir.Expr):
        return most >= 0
    return least >= 0 and most < 32 and math.fabs(base) ** most <= I32.limits[1]


def _is_beyond_half(value: ir.Value) -> bool:
    if isinstance(value, ir.Expr):
        return value.dtype.is_integer and max(map(abs, ir.bounds(value))) > GREATEST_HALF
    return 0 < abs(value) < LEAST_NORMAL_HALF or GREATEST_HALF < abs(value) < math.inf
