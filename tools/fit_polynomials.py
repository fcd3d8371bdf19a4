"""Prints the coefficients in `targets/dav2201/formulas/coefficients.py`, and the error that each set leaves.

Each is a weighted minimax fit, by Lawson's iteration. The weight turns an error of the polynomial into a
relative error of the function that uses it.
"""

import math
import textwrap
from collections.abc import Callable
from dataclasses import dataclass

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

if __name__ == "__main__":
    for name, fits in FITS.items():
        print(f"{name} = Series(")
        for coefficients, error in map(Fit.solve, fits):
            numbers = ", ".join(str(np.float32(coefficient)) for coefficient in coefficients)
            print("    (" + "\n     ".join(textwrap.wrap(numbers, 93)) + f"),  # {error:.0e}")
        print(")")
