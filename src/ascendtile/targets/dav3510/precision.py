"""The algorithms by which the 950 keeps subnormal numbers. By default it flushes them to zero."""

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F32

FLUSHING = frozenset({"Div", "Exp", "Ln", "Reciprocal", "Rsqrt", "Sqrt"})
"""The calls that take an algorithm."""


def algorithm(call: str, dtype: DType) -> str:
    """The formulas count on a correctly rounded quotient of float32, as the other chips give."""
    ulps = 0 if call == "Div" and dtype is F32 else 1
    return f"AscendC::{call}Algo::PRECISION_{ulps}ULP_FTZ_FALSE"
