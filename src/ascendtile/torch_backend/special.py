"""Special functions, and the operators that work on the bits of floats."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import BOOL, F32, I16, I32
from ascendtile.language import maths
from ascendtile.language.activations import polynomial
from ascendtile.tensor import Tensor

from .elementwise import convert, mapped
from .rules import Result, element_of, rule

# As `tools/fit_polynomials.py` prints them, each with its relative error.
# fmt: off
_LOG_GAMMA = (0.5772157, -0.24525183, 0.03281397, -0.0006109095, 1.8043535e-05, -5.7313678e-06,
     -9.811353e-06)  # 1e-08
_INVERSE_ERF = (0.6600338, -0.3618648, -0.012858485, 0.068670526, 0.07570401, -0.043593884, -0.09861043,
     0.04698852, 0.10913406, -0.06424142, -0.08573637, 0.06267611, 0.040033594, -0.03461929,
     -0.0071612154, 0.007245841)  # 1e-07
_ERFCX = (0.626504, -0.06781055, -0.02377988, 0.06482235, -0.05964716, 0.034156755, -0.011855264,
     0.0012527786, 0.0009073594, -0.00036621213, -3.424385e-05, 3.966951e-05)  # 4e-08
_BESSEL_0 = (0.44958135, -0.10467828, 0.11658396, -0.13948604, 0.16329718, -0.146671, 0.042924955,
     0.098969504, -0.12040518, -0.009113221, 0.079917386, -0.0011748691, -0.046733115,
     0.0016002806, 0.017690927, 2.473772e-05, -0.0033863094)  # 4e-08
_BESSEL_1 = (0.48197803, -0.14777166, 0.09847908, -0.019385248, -0.083898894, 0.15865774, -0.11754135,
     -0.033654388, 0.11617979, -0.02012723, -0.073489875, 0.0180378, 0.03960118, -0.0076476038,
     -0.0142901065, 0.00136169, 0.0024532957)  # 7e-08
# fmt: on
_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66}
_SHIFT = 5
"""From here on, the asymptotic series of the polygamma functions are accurate in float32."""

_where = maths.if_then_else


def _step(result: Result, function: Callable[..., Any], *operands: Any) -> Tensor:
    """A float32 on the way to a result. As a tensor, it is computed once however often it is used."""
    return mapped(result._replace(dtype=F32), function, *operands)


def _off_whole(result: Result, x: Tensor) -> Tensor:
    """The angle that `pi * x` is from a multiple of pi, with no digit lost."""
    return _step(result, lambda x: (x - maths.round(x)) * math.pi, x)


@rule("lgamma")
def log_gamma(result: Result, x: Tensor) -> Tensor:
    """A polynomial from 1 to 3, Stirling's series above that, and the reflection formula below 0."""
    size = _step(result, abs, x)
    log = _step(result, maths.log, size)
    near_log = _step(result, lambda a, log: _where(a < 1, maths.log(a + 1), log), size, log)
    inverse = _step(result, lambda a: 1 / a, size)

    def positive(a: Any, log: Any, near_log: Any, inverse: Any) -> Any:
        near = (a - 1) * _where(a < 1, a, a - 2) * polynomial(_LOG_GAMMA, near_log) - maths.min(log, 0)
        series = polynomial([it / (n * (n - 1)) for n, it in _BERNOULLI.items()], inverse * inverse) * inverse
        return _where(a < 3, near, (a - 0.5) * (log - 1) + (series + (math.log(2 * math.pi) - 1) / 2))

    def either(x: Any, value: Any, log: Any, angle: Any) -> Any:
        reflected = math.log(math.pi) - maths.log(maths.sin(abs(angle))) - log - value
        # Next to 0 both sides are alike, and a subnormal angle would have lost digits.
        return _where(x < -1e-20, _where(abs(angle) > 0, reflected, math.inf), value)

    value = _step(result, positive, size, log, near_log, inverse)
    return mapped(result, either, x, value, log, _off_whole(result, x))


@rule("digamma")
def digamma(result: Result, x: Tensor) -> Tensor:
    return polygamma(result, 0, x)


@rule("polygamma")
def polygamma(result: Result, order: int, x: Tensor) -> Tensor:
    """The asymptotic series a few steps further on, less those steps; and the reflection formula below 0."""
    start = _step(result, lambda x: _where(x < 0, 1 - x, x), x)
    inverse = _step(result, lambda a: 1 / (a + _SHIFT), start)
    factor, sign = math.factorial(order), (-1) ** (order + 1)
    series = [it * math.factorial(n + order - 1) / math.factorial(n) for n, it in _BERNOULLI.items()]

    def positive(a: Any, inverse: Any) -> Any:
        steps = sum(
            maths.pow(a + k, -1.0 - order) if k else maths.pow(a, -1.0 - order) for k in range(_SHIFT)
        )
        tail = (polynomial(series, inverse * inverse) * inverse + factor / 2) * inverse
        far = (tail + factor / order) * inverse**order if order else tail - maths.log(a + _SHIFT)
        return (far + steps * factor) * sign

    def either(x: Any, value: Any, cotangent: Any) -> Any:
        reflected = value * -sign - polynomial(_cotangent_derivative(order), cotangent)
        return _where(
            x < 0, reflected if order else _where(maths.isinf(cotangent), _pole(x), reflected), value
        )

    cotangent = _step(result, lambda angle: 1 / maths.tan(angle), _off_whole(result, x))
    return mapped(result, either, x, _step(result, positive, start, inverse), cotangent)


def _pole(x: Any) -> Any:
    """Torch's digamma is NaN at the negative integers. Next to 0 it only overflows."""
    return _where(x > -1, math.inf, math.nan)


def _cotangent_derivative(order: int) -> list[float]:
    """A derivative of `pi * cot(pi * x)`, as a polynomial in the cotangent."""
    found = np.polynomial.Polynomial([0, math.pi])
    for _ in range(order):
        found = found.deriv() * [-math.pi, 0, -math.pi]
    return [float(it) for it in found.coef]


def _inverse_erf(result: Result, x: Tensor, rest: Tensor, scale: float = 1) -> Tensor:
    """`rest` is `1 - x * x`, with all its digits."""
    w = _step(result, lambda rest: 6 - maths.log(rest), rest)
    t = _step(result, lambda w: 12 / w - 1, w)
    return mapped(result, lambda x, w, t: polynomial(_INVERSE_ERF, t) * maths.sqrt(w) * x * scale, x, w, t)


@rule("erfinv")
def inverse_erf(result: Result, x: Tensor) -> Tensor:
    return _inverse_erf(result, x, _step(result, lambda x: (1 - x) * (1 + x), x))


@rule("special_ndtri")
def inverse_normal(result: Result, p: Tensor) -> Tensor:
    x, rest = _step(result, lambda p: p * 2 - 1, p), _step(result, lambda p: p * 4 * (1 - p), p)
    return _inverse_erf(result, x, rest, math.sqrt(2))


def _squeezed(result: Result, x: Tensor, middle: float) -> Tensor:
    """The magnitudes from 0 to infinity, as the numbers from -1 to 1."""
    return _step(result, lambda x: 1 - 2 * middle / (abs(x) + middle), x)


@rule("special_erfcx")
def scaled_erfc(result: Result, x: Tensor) -> Tensor:
    tail = _step(result, lambda x, t: polynomial(_ERFCX, t) / (abs(x) + 0.5), x, _squeezed(result, x, 3))
    return mapped(result, lambda x, tail: _where(x < 0, maths.exp(x * x) * 2 - tail, tail), x, tail)


def _bessel(order: int, is_scaled: bool, result: Result, x: Tensor) -> Tensor:
    """The modified Bessel function of the first kind. If scaled, it is over `exp(abs(x))`."""

    def element(x: Any, t: Any) -> Any:
        value = polynomial((_BESSEL_0, _BESSEL_1)[order], t) / maths.sqrt(abs(x) + 1)
        value = value * (maths.clamp(x, -1e9, 1e9) / (maths.min(abs(x), 1e9) + 1)) if order else value
        return value if is_scaled else value * maths.exp(abs(x))

    return mapped(result, element, x, _squeezed(result, x, 5))


rule("i0", "special_modified_bessel_i0")(partial(_bessel, 0, False))
rule("special_i1", "special_modified_bessel_i1")(partial(_bessel, 1, False))
rule("special_i0e")(partial(_bessel, 0, True))
rule("special_i1e")(partial(_bessel, 1, True))


def _bits_of(dtype: DType) -> DType:
    return I32 if dtype.bits == 32 else I16


@rule("signbit")
def sign_bit(result: Result, x: Tensor) -> Tensor:
    if x.dtype is BOOL:
        return result.compute(lambda *_: False)
    if not x.dtype.is_float:
        return result.compute(lambda *at: x[at] < 0)
    return result.compute(lambda *at: maths.reinterpret(_bits_of(x.dtype), x[at]) < 0)


@rule("nextafter")
def next_after(result: Result, x: Tensor, y: Tensor) -> Tensor:
    """As integers, the magnitudes of floats count up from 0."""
    start, goal = (convert(result._replace(shape=it.shape), it) for it in (x, y))
    word = _bits_of(result.dtype)

    def element(*at: Any) -> Any:
        a, b = element_of(start, at, F32), element_of(goal, at, F32)
        bits, other = (maths.reinterpret(word, element_of(it, at)) for it in (start, goal))
        moved = bits + maths.cast(_where((a < b) == (a > 0), 1, -1), word)
        stepped = maths.reinterpret(result.dtype, _where(a == 0, other & word.limits[0] | 1, moved))
        return _where(abs(a - b) > 0, maths.cast(stepped, F32), _where(a == b, b, math.nan))

    return result.compute(element)


@rule("frexp")
def fraction_and_exponent(result: Result, x: Tensor) -> tuple[Tensor, Tensor]:
    lift = _step(result, lambda x: _where(abs(x) < 2.0**-126, 24.0, 0.0), x)
    normal = _step(result, lambda x: _where(abs(x) < 2.0**-126, x * 2.0**24, x), x)

    def is_plain(x: Any) -> Any:
        return maths.And(x != 0, maths.isfinite(x))

    def fraction(x: Any) -> Any:
        bits = maths.reinterpret(I32, x) & ~(0xFF << 23) | 126 << 23
        return _where(is_plain(x), maths.reinterpret(F32, bits), x)

    def exponent(*at: Any) -> Any:
        biased = maths.reinterpret(I32, normal[at]) >> 23 & 0xFF
        return _where(is_plain(normal[at]), biased - 126 - maths.cast(lift[at], I32), 0)

    return mapped(result, fraction, normal), result._replace(dtype=I32).compute(exponent)
