"""Packing the elements that a mask picks, whose number depends on the data."""

from typing import Any

from ascendtile.hardware.dtypes import F32, I32, I64, U32
from ascendtile.language import maths

from ..formulas import Tensor, compute, defined
from ..library import converted, reshaped
from .kinds import Compact
from .shapes import mapped


def compact(values: Tensor, flags: Tensor, ranks: Tensor, fill: int = 0) -> Tensor:
    """The values whose flags are set, and then `fill`. All are vectors; `ranks` is the flags' running sum."""
    if values.dtype.is_float:
        bits = mapped(values, lambda it: maths.reinterpret(I32, maths.cast(it, F32)))
        return mapped(compact(bits, flags, ranks), lambda it: maths.reinterpret(F32, it), values.dtype)
    if values.dtype.bits == 64:
        low = compact(converted(values, I32), flags, ranks, fill)
        high = compact(mapped(values, lambda it: it >> 32, I32), flags, ranks, fill >> 32)

        def joined(at: Any) -> Any:
            return (maths.cast(high[at], I64) << 32) + maths.cast(maths.cast(low[at], U32), I64)

        return compute(values.shape, joined, values.dtype, values.name)
    shape = 1, values.size, 1
    operands = tuple(reshaped(converted(it, I32), shape) for it in (values, flags, ranks))
    return converted(
        reshaped(defined("compact", shape, I32, Compact(operands, fill)), values.shape), values.dtype
    )
