"""The sets of dtypes that ops take."""

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import BF16, F16, F32, I8, I16, I32, I64, U8, U16, U32, U64

FLOATS = (F16, F32)
"""Those that the vector unit computes in."""
ALL_FLOATS = (F16, BF16, F32)
NUMBERS = (*FLOATS, I16, I32)
INTEGERS = (I8, U8, I16, U16, I32, U32, I64, U64)
MOVABLE = (*ALL_FLOATS, I16, U16, I32, U32)
"""For instructions that only move elements, of 16 or 32 bits."""

LEAST_NORMAL_HALF, GREATEST_HALF = 2.0**-14, 65504.0
WHOLE_UP_TO = {F16: 2**11, BF16: 2**8, F32: 2**24}
"""Each float holds every whole number up to this."""


def words_of(dtype: DType) -> DType:
    """The unsigned type as wide as one of `MOVABLE`."""
    return U16 if dtype.bits == 16 else U32
