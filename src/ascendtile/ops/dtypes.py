"""The sets of dtypes that ops take."""

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import BF16, F16, F32, I8, I16, I32, I64, U8, U16, U32, U64
from ascendtile.hardware.units import REPEAT_BYTES

FLOATS = (F16, F32)
"""The floats in which the vector unit computes."""
ALL_FLOATS = (F16, BF16, F32)
NUMBERS = (*FLOATS, I16, I32)
INTEGERS = (I8, U8, I16, U16, I32, U32, I64, U64)
WORDS = (I16, U16, I32, U32, I64, U64)
"""The integers that have arithmetic, in one instruction or in several."""
MOVABLE = (*ALL_FLOATS, I16, U16, I32, U32)
"""The dtypes of 16 or 32 bits, which the instructions that only move elements take."""

LEAST_NORMAL_HALF, GREATEST_HALF = 2.0**-14, 65504.0
WHOLE_UP_TO = {F16: 2**11, BF16: 2**8, F32: 2**24}
"""For each float dtype, the limit up to which it holds every whole number."""


def lanes_of(dtype: DType) -> int:
    """The elements in one repeat."""
    return REPEAT_BYTES // dtype.bytes


def words_of(dtype: DType) -> DType:
    """The unsigned type as wide as one of `MOVABLE`."""
    return U16 if dtype.bits == 16 else U32
