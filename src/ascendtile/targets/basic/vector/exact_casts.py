"""Casts between any two dtypes as the scalar unit makes them: integers wrap, where Cast would saturate."""

from ascendtile import ir
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import BOOL, F16, F32, I16, I32, I64, U8, U32, U64

from .terms import SIGNED, Term


def converted(x: Term, dtype: DType, mode: str = "CAST_TRUNC") -> Term:
    """`mode` rounds a float on its way to an integer."""
    if x.scalar is not None:
        return Term.of(ir.cast(x.scalar, dtype))
    if x.dtype is dtype:
        return x
    if dtype is BOOL:
        return _is_nonzero(x)
    x = x.bits_as(U8) if x.dtype is BOOL else x
    if dtype.is_float:
        return _as_float(x, dtype)
    if x.dtype.is_float:
        is_enough = dtype is I32 or (x.dtype is F16 and dtype.bits <= 16)
        x = x.cast(I32, mode) if is_enough else _as_long(_as_float(x, F32), dtype, mode)
    return (_widened if dtype.bits > x.dtype.bits else _narrowed)(x, dtype.bits).bits_as(dtype)


def converted_exactly(x: Term, dtype: DType) -> Term:
    """For whole numbers that `dtype` holds. They can take the instructions that saturate."""
    if x.dtype is F16 and dtype is BOOL:
        return x.cast(U8).bits_as(BOOL)
    if dtype.bits >= x.dtype.bits or (dtype.is_unsigned and dtype.bits > 8):
        return converted(x, dtype)
    x = x.signed()
    while x.dtype.bits > max(dtype.bits, 16):
        x = x.cast(SIGNED[x.dtype.bits // 2])
    return x if x.dtype is dtype else x.cast(F16).cast(dtype)


def _as_float(x: Term, dtype: DType) -> Term:
    if x.dtype.bits == 8 or (x.dtype, dtype) == (I16, F16):
        x = x.cast(F16)
    elif x.dtype is U64:
        x = _from_uint64(x)
    elif x.dtype.is_unsigned:
        x = _widened(x, 2 * x.dtype.bits)
    if x.dtype not in (dtype, F32):
        x = x.cast(F32, "CAST_RINT" if x.dtype is I64 else "CAST_NONE")
    return x if x.dtype is dtype else x.cast(dtype, "CAST_RINT")


def _from_uint64(x: Term) -> Term:
    """From 2**63 on, the high word is halved. Its last bit stands for all that is lost, to break ties."""
    low, high = x.part(U32), x.part(U32, 1)
    halved = high >> 1 | high & 1 | (low | -low) >> 31
    large = halved.signed().cast(F32, "CAST_RINT") * 2.0**33
    return x.signed().cast(F32, "CAST_RINT").max(large & high.sign())


def _as_long(x: Term, dtype: DType, mode: str) -> Term:
    """An int64 whose low bits are those of `x` as `dtype`."""
    if dtype is U64:
        x -= x.like(2.0**64) & ~(x - 2.0**63).sign()
    return x.cast(I64, mode)


def _widened(x: Term, bits: int) -> Term:
    width = x.dtype.bits
    if width == 8:
        wide = x.cast(F16).cast(SIGNED[min(bits, 32)], "CAST_RINT")
        return wide.cast(I64) if bits == 64 else wide
    wide = x.signed() if width == 32 else x.signed().cast(F32).cast(I32, "CAST_RINT")
    wide = wide.cast(I64) if bits == 64 else wide
    return wide & 2**width - 1 if x.dtype.is_unsigned else wide


def _narrowed(x: Term, bits: int) -> Term:
    """The low bits are first made a number that fits, since a Cast saturates."""
    x = x.part(I32) if x.dtype.bits == 64 and bits < 64 else x
    if x.dtype.bits == bits:
        return x
    return (x.signed() << 16 >> 16).cast(I16) if bits == 16 else converted_exactly(x.signed() & 0xFF, U8)


def _is_nonzero(x: Term) -> Term:
    """A cast that saturates keeps a number from zero. A float's sign is dropped, since -0.0 is false."""
    x = x.signed() << 1 if x.dtype.is_float else x.signed()
    while x.dtype.bits > 16:
        x = x.cast(SIGNED[x.dtype.bits // 2])
    unit = x.cast(F16).max(-1).min(1)
    return (unit * unit).cast(U8).bits_as(BOOL)
