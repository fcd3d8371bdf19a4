"""Functions of scalars. Inside `T.Parallel` they become vector instructions."""

import functools
import math
from collections.abc import Callable
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import DType, find_dtype
from ascendtile.hardware.dtypes import ALL, BOOL, I32, I64, U64

from .exactness import power
from .values import arithmetic, index, scalar, wrap

_LARGEST = {"float16": 65504.0, "bfloat16": (2 - 2**-7) * 2.0**127, "float32": (2 - 2**-23) * 2.0**127}


def _constructor(dtype: DType) -> Callable[..., Any]:
    def convert(value: Any) -> Any:
        return cast(float(value) if isinstance(value, str) else value, dtype)

    convert.__name__ = convert.__qualname__ = dtype.name
    convert.__doc__ = f"`value` as {dtype}. It also names that dtype, and types a scalar parameter."
    return convert


CONSTRUCTORS = {dtype.name: _constructor(dtype) for dtype in ALL}


def cast(value: Any, dtype: Any) -> Any:
    """`value` as `dtype`. A float becomes an integer by truncation."""
    return wrap(ir.cast(scalar(value), find_dtype(dtype)))


def Cast(dtype: Any, value: Any) -> Any:
    """`T.cast`, with the dtype first."""
    return cast(value, dtype)


def reinterpret(dtype: Any, value: Any) -> Any:
    """The bits of `value`, read as another dtype of the same size."""
    return wrap(ir.reinterpret(scalar(value), find_dtype(dtype)))


def infinity(dtype: Any) -> Any:
    """Positive infinity."""
    return cast(math.inf, dtype)


def max_value(dtype: Any) -> Any:
    """The greatest finite value of a dtype."""
    found = find_dtype(dtype)
    return cast(_LARGEST[found.name] if found.is_float else found.limits[1], found)


def min_value(dtype: Any) -> Any:
    """The least finite value of a dtype."""
    found = find_dtype(dtype)
    return cast(-_LARGEST[found.name] if found.is_float else found.limits[0], found)


def if_then_else(cond: Any, t: Any, f: Any) -> Any:
    """`t` where `cond` holds, and otherwise `f`. The other is not evaluated."""
    return wrap(ir.select(scalar(cond), scalar(t), scalar(f)))


def _folded(symbol: str, values: tuple[Any, ...]) -> Any:
    return wrap(functools.reduce(lambda a, b: ir.binary(symbol, a, b), map(scalar, values)))


def min(a: Any, b: Any, *others: Any) -> Any:
    """The least of the values."""
    return _folded("min", (a, b, *others))


def max(a: Any, b: Any, *others: Any) -> Any:
    """The greatest of the values."""
    return _folded("max", (a, b, *others))


def clamp(value: Any, low: Any, high: Any) -> Any:
    """`value`, held between two limits."""
    return min(max(value, low), high)


def And(a: Any, b: Any, *others: Any) -> Any:
    """Whether all the conditions hold."""
    return _folded("and", (a, b, *others))


def Or(a: Any, b: Any, *others: Any) -> Any:
    """Whether any of the conditions holds."""
    return _folded("or", (a, b, *others))


def Not(a: Any) -> Any:
    """Whether the condition fails."""
    return wrap(ir.unary("not", scalar(a)))


def ceildiv(lhs: Any, rhs: Any) -> Any:
    """The quotient, rounded up."""
    return wrap(ir.simplify(ir.ceil_div(index(lhs), index(rhs))))


def floordiv(a: Any, b: Any) -> Any:
    """`a // b`."""
    return _folded("//", (a, b))


def floormod(a: Any, b: Any) -> Any:
    """`a % b`, which has the sign of `b`."""
    return _folded("%", (a, b))


def truncdiv(a: Any, b: Any) -> Any:
    """The quotient, rounded towards zero."""
    differ = cast(a < 0, BOOL) != cast(b < 0, BOOL)
    if _is_float(a, b):
        size = floordiv(abs(a), abs(b))
        return if_then_else(differ, -size, size)
    # The least integer has no magnitude, so the dividend moves instead.
    return floordiv(a + if_then_else(differ, b - sign(b), 0), b)


def truncmod(a: Any, b: Any) -> Any:
    """The remainder, which has the sign of `a`."""
    return a - truncdiv(a, b) * b


def gcd(a: Any, b: Any) -> Any:
    """The greatest common divisor of two integers."""
    result = ir.binary("gcd", scalar(a), scalar(b))
    if not isinstance(result, ir.Binary):
        return wrap(result)
    if result.dtype is U64:
        raise Error(Kind.TYPE, "T.gcd does not take uint64", remedy="convert to int64 with T.cast")
    wide = I64 if result.dtype.limits[1] > I32.limits[1] else I32
    return cast(wrap(ir.binary("gcd", ir.cast(result.left, wide), ir.cast(result.right, wide))), result.dtype)


def _unary(name: str, text: str) -> Callable[[Any], Any]:
    def apply(x: Any) -> Any:
        return wrap(ir.unary(name, scalar(x)))

    apply.__name__, apply.__qualname__, apply.__doc__ = name, name, text
    return apply


abs = _unary("abs", "The magnitude.")
exp = _unary("exp", "e to the power of `x`.")
log = _unary("log", "The natural logarithm.")
sqrt = _unary("sqrt", "The square root.")
floor = _unary("floor", "`x` rounded down.")
ceil = _unary("ceil", "`x` rounded up.")
round = _unary("round", "`x` rounded to the nearest whole number, and a tie to the even one.")
trunc = _unary("trunc", "`x` rounded towards zero.")


def rsqrt(x: Any) -> Any:
    """One over the square root."""
    return 1.0 / sqrt(x)


def _like_tile_op(name: str) -> Callable[..., Any]:
    text = f"`T.tile.{name}` of a scalar, with the same error."
    if name in ir.MATHS:
        return _unary(name, text)

    def apply(x: Any, y: Any) -> Any:
        return _folded(name, (x, y))

    apply.__name__, apply.__qualname__, apply.__doc__ = name, name, text
    return apply


exp10, expm1, log2, log10, log1p = map(_like_tile_op, ("exp10", "expm1", "log2", "log10", "log1p"))
sin, cos, tan = map(_like_tile_op, ("sin", "cos", "tan"))
asin, acos, atan, atan2 = map(_like_tile_op, ("asin", "acos", "atan", "atan2"))
sinh, cosh, tanh = map(_like_tile_op, ("sinh", "cosh", "tanh"))
asinh, acosh, atanh = map(_like_tile_op, ("asinh", "acosh", "atanh"))
exp2, erf, erfc, sigmoid, silu = map(_like_tile_op, ("exp2", "erf", "erfc", "sigmoid", "silu"))
copysign, hypot = map(_like_tile_op, ("copysign", "hypot"))


def _is_float(*values: Any) -> bool:
    return any(ir.as_expr(scalar(value)).dtype.is_float for value in values)


def sign(x: Any) -> Any:
    """1, -1 or 0, in the dtype of `x`. As in torch, it is 0 for NaN."""
    if _is_float(x):
        return wrap(ir.unary("sign", scalar(x)))
    return min(x, 1) if ir.as_expr(scalar(x)).dtype.is_unsigned else clamp(x, -1, 1)


def fmod(x: Any, y: Any) -> Any:
    """The remainder that has the sign of `x`: `T.tile.fmod` for floats, and `T.truncmod` for integers."""
    return _folded("fmod", (x, y)) if _is_float(x, y) else truncmod(x, y)


def isnan(x: Any) -> Any:
    """Whether `x` is NaN."""
    return _folded("!=", (x, x)) if _is_float(x) else False


def isinf(x: Any) -> Any:
    """Whether `x` is an infinity."""
    return _folded("==", (abs(x), math.inf)) if _is_float(x) else False


def isfinite(x: Any) -> Any:
    """Whether `x` is neither an infinity nor NaN."""
    return _folded("<", (abs(x), math.inf)) if _is_float(x) else True


def pow(x: Any, y: Any) -> Any:
    """`x` to the power of `y`, with floats as in C's `pow`.

    A run-time integer to an integer's power is an int32 or an int64, as in `T.tile.pow`, unless `y` is surely
    negative.
    """
    return wrap(power(scalar(x), scalar(y)))


def bitwise_and(a: Any, b: Any) -> Any:
    """`a & b`."""
    return _folded("&", (a, b))


def bitwise_or(a: Any, b: Any) -> Any:
    """`a | b`."""
    return _folded("|", (a, b))


def bitwise_xor(a: Any, b: Any) -> Any:
    """`a ^ b`."""
    return _folded("^", (a, b))


def bitwise_not(a: Any) -> Any:
    """`~a`."""
    return wrap(ir.unary("~", scalar(a)))


def shift_left(a: Any, b: Any) -> Any:
    """`a << b`."""
    return arithmetic("<<", a, b)


def shift_right(a: Any, b: Any) -> Any:
    """`a >> b`."""
    return arithmetic(">>", a, b)
