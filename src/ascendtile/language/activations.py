"""Activations, each written in the fewest instructions that keep torch's accuracy.

They are plain arithmetic on scalars, so they serve in `T.Parallel` and in formulas alike.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import BF16, F16, F32

from . import maths
from .values import scalar

# As `tools/fit_polynomials.py` prints them, each with its error in ulps.
# fmt: off
_LOG_ODDS = (-1.5957699, -0.07266617, 6.518756e-05, 0.0001106136, -7.929724e-06, 2.6454578e-07,
     -3.5128767e-09)  # 5e-01
_ROUGH_LOG_ODDS = (-1.5926847, -0.07568383, 0.0009610155, -7.96649e-06)  # 2e-01
_LOG_TAIL = (-0.7973177, -0.3201817, -0.034538295, 0.004368198, -0.00025651042)  # 1e-01
# fmt: on
_TWICE_TANH_SLOPE = 2 * math.sqrt(2 / math.pi)


def gelu(x: Any, approximate: str = "none") -> Any:
    """`x` times the normal distribution up to `x`. As in torch, `approximate` is "none" or "tanh"."""
    return _in_float32(x, lambda wide, dtype: unrounded_gelu(wide, dtype, approximate))


def mish(x: Any) -> Any:
    """`x * tanh(log(1 + exp(x)))`."""
    return _in_float32(x, lambda wide, _: unrounded_mish(wide))


def _in_float32(x: Any, function: Callable[[Any, DType], Any]) -> Any:
    given = ir.as_expr(scalar(x)).dtype
    dtype = given if given.is_float else F32
    return maths.cast(function(maths.cast(x, F32), dtype), dtype)


def polynomial(coefficients: Sequence[float], x: Any) -> Any:
    """The coefficients run from the constant up."""
    total = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = x * total + coefficient
    return total


def unrounded_gelu(x: Any, dtype: DType, approximate: str) -> Any:
    """Of a float32, and as accurate as a result in `dtype` needs."""
    if approximate == "tanh":
        return x / _odds_plus_one((-_TWICE_TANH_SLOPE, -_TWICE_TANH_SLOPE * 0.044715), x)
    if approximate != "none":
        raise Error(Kind.ARGUMENT, f'`approximate` is "none" or "tanh", not {approximate!r}')
    return normal_gated(x, dtype)


def normal_gated(x: Any, dtype: DType, slope: float = 1) -> Any:
    """`x` times the normal distribution up to `slope * x`, as accurate as a result in `dtype` needs."""
    if dtype is not F16:
        log_odds = _ROUGH_LOG_ODDS if dtype is BF16 else _LOG_ODDS
        return x / _odds_plus_one([it * slope ** (2 * power + 1) for power, it in enumerate(log_odds)], x)
    size, log_tail = (
        abs(maths.min(x, 16 / slope)),
        [it * slope**power for power, it in enumerate(_LOG_TAIL, 1)],
    )
    return maths.max(x, -0.0) - maths.exp(polynomial(log_tail, size) * size) * size * 0.5


def one_plus_erf(x: Any) -> Any:
    """`1 + erf(x)` of a float32, which is twice the normal distribution up to `sqrt(2) * x`."""
    return 2 / _odds_plus_one([it * math.sqrt(2) * 2**power for power, it in enumerate(_LOG_ODDS)], x)


def _odds_plus_one(log_odds: Sequence[float], x: Any) -> Any:
    return maths.exp(polynomial(log_odds, x * x) * x) + 1


def unrounded_mish(x: Any) -> Any:
    """With `e = exp(x)`, the tangent is `n / (n + 2)` for `n = e * (e + 2)`. From 20 on, that is 1."""
    growth = maths.exp(maths.min(x, 20))
    excess = (growth + 2) * growth
    return excess / (excess + 2) * x
