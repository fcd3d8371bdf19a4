"""Element types."""

from dataclasses import dataclass
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.lazy import cached_property


@dataclass(frozen=True, eq=False)
class DType:
    name: str
    """The name in TileLang, NumPy and torch."""
    bits: int
    cpp: str

    @cached_property
    def bytes(self) -> int:
        """The size of an element. Where the type may be int4, use `bytes_of` and `count_in`."""
        return self.bits // 8

    def bytes_of(self, count: Any) -> Any:
        """The whole bytes that so many elements fill."""
        return count * self.bytes if self.bytes else count // (8 // self.bits)

    def count_in(self, size: Any) -> Any:
        """The elements that so many bytes hold."""
        return size // self.bytes if self.bytes else size * (8 // self.bits)

    @cached_property
    def is_float(self) -> bool:
        return "float" in self.name

    @cached_property
    def is_integer(self) -> bool:
        return "int" in self.name

    @cached_property
    def is_unsigned(self) -> bool:
        return self.name.startswith("u")

    @cached_property
    def limits(self) -> tuple[int, int]:
        """The least and greatest value of an integer or boolean type."""
        if self is BOOL:
            return 0, 1
        if self.is_unsigned:
            return 0, 2**self.bits - 1
        return -(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[object, tuple[str]]:
        # Types are compared by identity, so a copy must be the same object.
        return find_tensor_dtype, (self.name,)


BOOL = DType("bool", 8, "bool")
I4 = DType("int4", 4, "AscendC::int4b_t")
"""Two elements share a byte, and the even one is the low half. No scalar has this type."""
I8 = DType("int8", 8, "int8_t")
U8 = DType("uint8", 8, "uint8_t")
I16 = DType("int16", 16, "int16_t")
U16 = DType("uint16", 16, "uint16_t")
I32 = DType("int32", 32, "int32_t")
U32 = DType("uint32", 32, "uint32_t")
I64 = DType("int64", 64, "int64_t")
U64 = DType("uint64", 64, "uint64_t")
F16 = DType("float16", 16, "half")
BF16 = DType("bfloat16", 16, "bfloat16_t")
F32 = DType("float32", 32, "float")
E4M3 = DType("float8_e4m3fn", 8, "fp8_e4m3fn_t")
E5M2 = DType("float8_e5m2", 8, "fp8_e5m2_t")

ALL = (BOOL, I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32)
FLOAT8 = (E4M3, E5M2)
STORED = (I4, *FLOAT8)
"""Only a kernel's tensors and buffers have these, and they are only copied, converted and multiplied."""

_BY_NAME = {name: dtype for dtype in ALL for name in (dtype.name, dtype.cpp)} | {"int": I32, "uint": U32}


def find_dtype(spec: object) -> DType:
    """The type named by a string, a NumPy or torch dtype, or a `T.float16`-like constructor."""
    if isinstance(spec, DType):
        return spec
    name = getattr(spec, "__name__", None) or str(spec).removeprefix("torch.")
    if name not in _BY_NAME:
        known = ", ".join(dtype.name for dtype in ALL)
        raise Error(Kind.TYPE, f"the chip has no dtype {name!r}", remedy=f"use one of {known}")
    return _BY_NAME[name]


def find_tensor_dtype(spec: object) -> DType:
    """As `find_dtype`, for a kernel's tensors and buffers, which may also be of a stored dtype."""
    name = getattr(spec, "__name__", None) or str(spec).removeprefix("torch.")
    return next((dtype for dtype in STORED if dtype.name == name), None) or find_dtype(spec)
