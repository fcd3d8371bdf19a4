"""Prints the coefficients of the functions' polynomials, and the error that each set leaves.

`FITS` are those of `targets/basic/formulas/coefficients.py`, and `PLAIN_FITS` those of
`language/activations.py` and `torch_backend/special.py`. A name on the command line picks one.

Each is a weighted minimax fit, by Lawson's iteration. The weight turns an error of the polynomial into a
relative error of the function that uses it.
"""

import math
import sys
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

Function = Callable[[np.ndarray], np.ndarray]

erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)


@dataclass
class Fit:
    variable: np.ndarray
    target: np.ndarray
    degree: int
    first: float | None = None
    """The constant term, if it must be exact."""
    weight: np.ndarray | float = 1.0

    def solve(self) -> tuple[list[float], float]:
        """Rounds one coefficient at a time to float32, so that the later ones make up for it."""
        known = [] if self.first is None else [float(np.float32(self.first))]
        powers = np.vander(self.variable, self.degree + 1, increasing=True)
        rows, wanted = powers * (self.weight / self.target)[:, None], self.weight * np.ones_like(self.target)
        while len(known) <= self.degree:
            rest = wanted - rows[:, : len(known)] @ np.array(known)
            known.append(float(np.float32(_minimax(rows[:, len(known) :], rest)[0])))
        return known, float(np.abs(rows @ known - wanted).max())


def _minimax(rows: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    scale, weights = np.abs(rows).max(0), np.ones_like(wanted)
    for _ in range(150):
        root = np.sqrt(weights)
        solution = np.linalg.lstsq(rows / scale * root[:, None], wanted * root, rcond=None)[0] / scale
        weights *= np.abs(rows @ solution - wanted) + 1e-30
        weights /= weights.max()
    return solution


def _points(low: float, high: float) -> np.ndarray:
    return low + (high - low) * (1 - np.cos((np.arange(600) + 0.5) * math.pi / 600)) / 2


def odd(function: Function, limit: float, degree: int) -> Fit:
    """`function(x) = x * P(x * x)`, with a slope of 1 at 0."""
    x = _points(0, limit)
    return Fit(x * x, function(x) / x, degree, 1.0)


def saturating(function: Function, limit: float, degree: int, slope: float | None = None) -> Fit:
    """`function(x) = s / sqrt(1 + s * s)`, where `s = x * P(x * x)`."""
    x = _points(0, limit)
    rest = 1 - function(x) ** 2
    return Fit(x * x, function(x) / np.sqrt(rest) / x, degree, slope, rest)


def expm1(limit: float, degree: int) -> Fit:
    x = _points(-limit, limit)
    return Fit(x, np.expm1(x) / x, degree, 1.0)


def acos(degree: int) -> Fit:
    x = _points(0, 1)
    return Fit(x, np.arccos(x) / np.sqrt(1 - x), degree, math.pi / 2)


def scaled_erfc(degree: int) -> Fit:
    """`erfc(x) = exp(-x * x) * P(x / (x + 2)) / (x + 2)`."""
    x = _points(0, 10.1)
    return Fit(x / (x + 2), erfc(x) * np.exp(x * x) * (x + 2), degree, 2.0)


def _normal_tail(bits: int, least: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points, the normal distribution beyond them, and the inverse of the relative error that it may have.

    That is a unit in the last of so many bits of gelu, or else what torch's own `1 + erf` loses.
    """
    x = _points(0, 7)
    tail = erfc(x / math.sqrt(2)) / 2
    return x, tail, 1 / np.maximum(2.0**-bits, np.maximum(2**-24, least / x) / tail)


def log_odds(bits: int, degree: int) -> Fit:
    """`normal_cdf(x) = 1 / (1 + exp(x * P(x * x)))`. The error is in ulps of gelu."""
    x, tail, weight = _normal_tail(bits, 0)
    odds = np.log(tail / (1 - tail))
    return Fit(x * x, odds / x, degree, None, -odds * (1 - tail) * weight)


def log_tail(degree: int) -> Fit:
    """`normal_cdf(-x) = exp(x * P(x)) / 2`. The error is in ulps of gelu in float16."""
    x, tail, weight = _normal_tail(11, 2**-24)
    return Fit(x, np.log(2 * tail) / x, degree, None, -np.log(2 * tail) * weight)


def log_gamma(degree: int) -> Fit:
    """`lgamma(x) = (x - 1) * (x - 2) * P(log(x))`."""
    x = _points(1, 3)
    return Fit(np.log(x), np.vectorize(math.lgamma)(x) / (x - 1) / (x - 2), degree)


def inverse_erf(degree: int) -> Fit:
    """`erfinv(x) = x * sqrt(w) * P(12 / w - 1)`, where `w = 6 - log(1 - x * x)`."""
    w = np.exp(_points(math.log(6.000001), math.log(109)))
    x = np.sqrt(-np.expm1(6 - w))
    inverse = -np.vectorize(NormalDist().inv_cdf)(np.exp(6 - w) / (1 + x) / 2) / math.sqrt(2)
    return Fit(12 / w - 1, inverse / x / np.sqrt(w), degree)


def _to_infinity(middle: float) -> tuple[np.ndarray, np.ndarray]:
    """Points from 0 on, and `(x - middle) / (x + middle)` of each."""
    t = _points(-1, 0.9995)
    return middle * (1 + t) / (1 - t), t


def _integral(function: Callable[[np.ndarray], np.ndarray], end: np.ndarray) -> np.ndarray:
    """From 0 to each end."""
    nodes, weights = np.polynomial.legendre.leggauss(100)
    return weights @ function(np.outer((nodes + 1) / 2, end)) * end / 2


def erfcx(degree: int) -> Fit:
    """`erfcx(x) = P(t) / (x + 0.5)`."""
    x, t = _to_infinity(3)
    values = _integral(lambda u: np.exp(-u * (u + 2 * x)), 20 / (x + 2)) * 2 / math.sqrt(math.pi)
    return Fit(t, values * (x + 0.5), degree)


def scaled_bessel(order: int, degree: int) -> Fit:
    """`I(x) * exp(-x) = P(t) / sqrt(x + 1)`, times `x / (x + 1)` for the first order."""
    x, t = _to_infinity(5)
    end = np.minimum(10 / np.sqrt(x), math.pi)
    values = (
        _integral(lambda u: np.exp(-2 * x * np.sin(u / 2) ** 2) * np.sin(u) ** (2 * order), end) / math.pi
    )
    return Fit(t, values * (x + 1) ** (order + 0.5), degree)


# The fit for float32 comes first, and then that for the 16-bit floats.
FITS = {
    # Upstream's tests, which pass on the chip, allow a sine in 16 bits no error but its rounding.
    "SIN": [odd(np.sin, 1.58, 4)],
    "TAN": [odd(np.tan, 0.79, degree) for degree in (6, 3)],
    "ASIN": [odd(np.arcsin, 0.5, degree) for degree in (5, 2)],
    "ACOS": [acos(degree) for degree in (7, 3)],
    "ATAN": [odd(np.arctan, 1, degree) for degree in (8, 4)],
    "SINH": [odd(np.sinh, 1, degree) for degree in (3, 2)],
    "TANH": [saturating(np.tanh, 8, 5, 1), saturating(np.tanh, 4.5, 2, 1)],
    "ERF": [saturating(erf, 3.9, 8, 2 / math.sqrt(math.pi)), saturating(erf, 2.9, 4)],
    "ERFC": [scaled_erfc(degree) for degree in (9, 5)],
    "EXPM1": [expm1(0.5, 6), expm1(2**-6, 1)],
}

PLAIN_FITS = {
    "LOG_ODDS": log_odds(24, 6),
    "ROUGH_LOG_ODDS": log_odds(8, 3),
    "LOG_TAIL": log_tail(4),
    "LOG_GAMMA": log_gamma(6),
    "INVERSE_ERF": inverse_erf(15),
    "ERFCX": erfcx(11),
    "BESSEL_0": scaled_bessel(0, 16),
    "BESSEL_1": scaled_bessel(1, 16),
}


def _shown(fit: Fit) -> str:
    coefficients, error = fit.solve()
    numbers = ", ".join(str(np.float32(coefficient)) for coefficient in coefficients)
    return "(" + "\n     ".join(textwrap.wrap(numbers, 93)) + f"),  # {error:.0e}"


if __name__ == "__main__":
    for name in sys.argv[1:] or (*FITS, *PLAIN_FITS):
        if name in FITS:
            print(f"{name} = Series(", *(f"    {_shown(fit)}" for fit in FITS[name]), ")", sep="\n")
        else:
            print(f"_{name} = {_shown(PLAIN_FITS[name]).replace('),', ')')}")
