"""The functions of floats that expressions may apply, and their values for constants."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np


def _as_in_c(function: Callable[..., Any]) -> Callable[..., float]:
    """Where Python raises an exception, C and the chip give an infinity or a NaN."""

    def fold(*values: float) -> float:
        with np.errstate(all="ignore"):
            return float(function(*map(np.float64, values)))

    return fold


_NAMED_AS_IN_NUMPY = "exp exp2 expm1 log log2 log10 log1p sqrt sin cos tan sinh cosh tanh floor ceil trunc"
_OF_ONE: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _NAMED_AS_IN_NUMPY.split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "exp10": lambda x: 10**x,
    "erf": math.erf,
    "erfc": math.erfc,
    "round": np.rint,
    "sign": lambda x: int(x > 0) - int(x < 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "silu": lambda x: x / (1 + np.exp(-x)),
}
_OF_TWO = {"atan2": np.arctan2, "copysign": np.copysign, "fmod": np.fmod, "hypot": np.hypot}
_OF_TWO["partial_fmod"] = np.fmod

MATHS = {name: _as_in_c(function) for name, function in _OF_ONE.items()}
BINARY_MATHS = {name: _as_in_c(function) for name, function in _OF_TWO.items()}
ROUNDINGS = frozenset({"floor", "ceil", "round", "trunc"})
