"""Functions of floats that take several instructions, each with a bound on its error."""

import math
from typing import Any

import numpy as np

from ascendtile.hardware.dtypes import F32

from .checks import require_a_tile
from .dtypes import ALL_FLOATS
from .effects import COUNTED, with_count
from .record import In, InOrNumber, InOrScalar, MaybeCount, Op, Out, Rows, op

ULPS: dict[Op, float] = {}
"""The greatest error of each function in float32, in units in the last place."""


def _of_one(dst: Out, src: In) -> None: ...
def _of_two(dst: Out, src0: InOrNumber, src1: InOrScalar) -> None: ...


def _function(name: str, reference: Any, ulps: float, summary: str, **fields: Any) -> Op:
    error = f"The error is at most {ulps} ulp in float32, and 1 in 16 bits." if ulps else "It is exact."
    is_binary = getattr(reference, "nin", 1) == 2
    fields = {"operator": name, "prepare": require_a_tile if is_binary else None, **fields}
    fields |= {"dtypes": ALL_FLOATS, "rows": Rows.INDEPENDENT, "reference": reference}
    record = op(f"tile.{name}", summary=f"{summary} {error}", **fields)(_of_two if is_binary else _of_one)
    ULPS[record] = ulps
    return record


def _from_math(function: Any) -> Any:
    return np.vectorize(function, [float])


_HUGE_ANGLE = "NaN from 2**24 on, where floats are two radians apart"
_NAN_WHEN_HUGE = f"It is {_HUGE_ANGLE}."

exp2 = _function("exp2", np.exp2, 2, "2 to the power of `src`, exactly if `src` is whole.")
exp10 = _function("exp10", lambda x: 10.0**x, 3, "10 to the power of `src`.")
expm1 = _function("expm1", np.expm1, 3, "`exp(src) - 1`, with no loss of digits near 0.")
log = _function("log", np.log, 1, "The natural logarithm: `ln`, for bfloat16 too.", operator=None)
log2 = _function("log2", np.log2, 2, "The logarithm to base 2, exactly for a power of two.")
log10 = _function("log10", np.log10, 3, "The logarithm to base 10.")
log1p = _function("log1p", np.log1p, 2, "`log(1 + src)`, with no loss of digits near 0.")

sin = _function("sin", np.sin, 4, f"The sine. {_NAN_WHEN_HUGE}")
cos = _function("cos", np.cos, 4, f"The cosine. {_NAN_WHEN_HUGE}")
tan = _function("tan", np.tan, 5, f"The tangent. {_NAN_WHEN_HUGE}")
asin = _function("asin", np.arcsin, 3, "The inverse sine.")
acos = _function("acos", np.arccos, 3, "The inverse cosine.")
atan = _function("atan", np.arctan, 3, "The inverse tangent.")
atan2 = _function(
    "atan2", np.arctan2, 3, "The angle from -pi to pi of the point whose y is `src0` and x `src1`."
)

sinh = _function("sinh", np.sinh, 5, "The hyperbolic sine.")
cosh = _function("cosh", np.cosh, 3, "The hyperbolic cosine.")
tanh = _function("tanh", np.tanh, 4, "The hyperbolic tangent.")
asinh = _function("asinh", np.arcsinh, 3, "The inverse hyperbolic sine.")
acosh = _function("acosh", np.arccosh, 4, "The inverse hyperbolic cosine.")
atanh = _function("atanh", np.arctanh, 4, "The inverse hyperbolic tangent.")
erf = _function("erf", _from_math(math.erf), 5, "The error function.")
erfc = _function(
    "erfc", _from_math(math.erfc), 8, "`1 - erf(src)`, with no loss of digits where it is small."
)

floor = _function("floor", np.floor, 0, "`src` rounded down.", keeps_zeros=True)
ceil = _function("ceil", np.ceil, 0, "`src` rounded up.", keeps_zeros=True)
trunc = _function("trunc", np.trunc, 0, "`src` rounded towards zero.", keeps_zeros=True)
nearbyint = _function(
    "nearbyint", np.rint, 0, "The nearest whole number, and for a tie the even one.", operator="round"
)
sign = _function("sign", lambda x: (x > 0) * 1.0 - (x < 0), 0, "1, -1 or 0. As in torch, it is 0 for NaN.")
copysign = _function("copysign", np.copysign, 0, "The magnitude of `src0`, with the sign of `src1`.")
fmod = _function(
    "fmod",
    np.fmod,
    0,
    "The remainder that has the sign of `src0`. In float32 and bfloat16, a quotient from 2**33 gives NaN.",
)
hypot = _function(
    "hypot", np.hypot, 3, "`sqrt(src0**2 + src1**2)`, with no overflow or underflow on the way."
)


@op("tile.partial_fmod", dtypes=(F32,), rows=Rows.INDEPENDENT, operator="partial_fmod", public=False)
def partial_fmod(dst: Out, src0: InOrNumber, src1: InOrScalar) -> None:
    """`src0` less enough multiples of `src1` to bring it within the range of `fmod`.

    The scalar unit decides how many steps that takes, so every element of the tiles must have been written.
    """


NAN_LIMITS = dict.fromkeys((sin, cos, tan), _HUGE_ANGLE) | {fmod: "NaN for a quotient from 2**33 on"}
"""Where a function is NaN although C's is not."""


@op("tile.round", dtypes=ALL_FLOATS, reference=np.rint, prepare=with_count, **COUNTED)
def round_to_even(out: Out, buffer: In, count: MaybeCount = None) -> None:
    """`nearbyint` of the first `count` elements, or else of all."""


_LOGISTIC: dict[str, Any] = {"dtypes": ALL_FLOATS, "rows": Rows.INDEPENDENT}


@op("tile.sigmoid", reference=lambda x: 1 / (1 + np.exp(-x)), operator="sigmoid", **_LOGISTIC)
def sigmoid(dst: Out, src: In) -> None:
    """`1 / (1 + exp(-src))`. The error is at most 3 ulp. float16 is not widened."""


@op("tile.silu", reference=lambda x: x / (1 + np.exp(-x)), operator="silu", **_LOGISTIC)
def silu(dst: Out, src: In) -> None:
    """`src / (1 + exp(-src))`. The error is at most 3 ulp, but it is 0 where the exponential overflows.

    float16 is not widened, so that is from -11.09 down.
    """
