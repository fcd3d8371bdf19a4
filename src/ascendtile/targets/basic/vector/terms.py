"""The values that formulas compute with. Python's operators on them stand for vector instructions.

    lambda x, y: (x + y) >> 1   ->   Add(temporary, x, y); ShiftRight(dst, temporary, 1)

Nothing is issued while a formula is built, so a step that the result does not need costs nothing.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from ascendtile import ir
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import I8, I16, I32, I64, U8, U16, U32, U64

from ..instructions import constant

SIGNED = {8: I8, 16: I16, 32: I32, 64: I64}
UNSIGNED = {8: U8, 16: U16, 32: U32, 64: U64}

_WITH_SCALAR = {"+": "Add", "-": "Sub", "*": "Mul", "max": "Max", "min": "Min"}
_WITHOUT_SCALAR = {"/": "Div", "&": "And", "|": "Or"}
OPERATORS = {instruction: symbol for symbol, instruction in _WITH_SCALAR.items()}


@dataclass(frozen=True, eq=False, slots=True)
class Step:
    """One instruction, or a source of the formula."""

    instruction: str
    operands: tuple[Step | ir.Expr, ...]
    """A scalar stands for a tile that is full of it."""
    dtype: DType
    reads: DType
    """The dtype as which the instruction sees its operands."""
    extra: tuple[Any, ...] = ()
    """The instruction's scalar or mode."""
    depth: int = 0
    lanes: DType | None = None
    """For a Cast of each part of an element, the dtype that it gives the parts."""

    @property
    def writes(self) -> DType:
        return self.lanes or (self.dtype if self.instruction == "Cast" else self.reads)


@dataclass(frozen=True, eq=False, slots=True)
class Term:
    """A value for each element of a tile, or one scalar for all. Integers wrap.

    An operator takes the bits of its right operand as the dtype of its left one.
    """

    source: Step | ir.Expr
    dtype: DType

    @staticmethod
    def of(source: Step | ir.Expr) -> Term:
        return Term(source, source.dtype)

    @property
    def scalar(self) -> Any:
        """The value of every element, or None if they may differ."""
        return ir.cast(self.source, self.dtype) if isinstance(self.source, ir.Expr) else None

    def like(self, value: Any) -> Term:
        return value if isinstance(value, Term) else Term.of(ir.cast(value, self.dtype))

    def spread(self) -> Term:
        """The same value in a tile, even if it is a scalar."""
        return self if self.scalar is None else step("Duplicate", (), self.dtype, self.dtype, self.scalar)

    def bits_as(self, dtype: DType) -> Term:
        return Term((self if dtype.is_float == self.dtype.is_float else self.spread()).source, dtype)

    def signed(self) -> Term:
        return self.bits_as(SIGNED[self.dtype.bits])

    def unsigned(self) -> Term:
        return self.bits_as(UNSIGNED[self.dtype.bits])

    def cast(self, dtype: DType, mode: str = "CAST_NONE") -> Term:
        """One Cast, which saturates. A scalar must fit, and is rounded to the nearest float."""
        if self.scalar is not None:
            return Term.of(ir.cast(self.scalar, dtype))
        return step("Cast", (self,), dtype, self.dtype, constant(f"RoundMode::{mode}"))

    def part(self, dtype: DType, place: int = 0) -> Term:
        """A half or a quarter of each element's bits, counted from the lowest."""
        if self.scalar is not None:
            return Term.of(ir.cast(ir.binary(">>", self.scalar, place * dtype.bits), dtype))
        return step("GatherMask", (self,), dtype, dtype, place, self.dtype.bits // dtype.bits)

    def cast_parts(self, old: DType, new: DType) -> Term:
        """One Cast of each part of an element, where the parts are taken as `old`."""
        dtype = SIGNED[self.dtype.bits * new.bits // old.bits]
        made = step("Cast", (self.spread(),), dtype, old, constant("RoundMode::CAST_NONE")).source
        assert isinstance(made, Step)
        return Term.of(replace(made, lanes=new))

    def by_words(self, symbol: str, other: Any) -> Term:
        """An operator on each 32-bit word of wider elements, with no carry between the words."""
        return step(_WITH_SCALAR[symbol], (self, self.like(other)), self.dtype, I32)

    def sign(self) -> Term:
        """A mask: all ones where the top bit is set, and zero elsewhere."""
        return (self.signed() >> self.dtype.bits - 1).bits_as(self.dtype)

    def min(self, other: Any) -> Term:
        """The lesser, or NaN if either is NaN."""
        return _binary("min", self, self.like(other))

    def max(self, other: Any) -> Term:
        """The greater, or NaN if either is NaN."""
        return _binary("max", self, self.like(other))

    def __add__(self, other: Any) -> Term:
        return _binary("+", self, self.like(other))

    def __sub__(self, other: Any) -> Term:
        return _binary("-", self, self.like(other))

    def __rsub__(self, other: float) -> Term:
        return self.like(other) - self

    def __mul__(self, other: Any) -> Term:
        return _binary("*", self, self.like(other))

    def __truediv__(self, other: Any) -> Term:
        return _binary("/", self, self.like(other))

    def __rtruediv__(self, other: float) -> Term:
        return self.like(other) / self

    def __and__(self, other: Any) -> Term:
        return _binary("&", self, self.like(other))

    def __or__(self, other: Any) -> Term:
        return _binary("|", self, self.like(other))

    def __neg__(self) -> Term:
        return self * -1

    def __abs__(self) -> Term:
        return step("Abs", (self,), self.dtype, self.dtype) if self.dtype.is_float else self.max(-self)

    def __invert__(self) -> Term:
        if self.scalar is not None:
            return Term.of(ir.unary("~", self.scalar))
        return step("Not", (self,), self.dtype, I16)

    def __lshift__(self, count: Any) -> Term:
        return _shift("<<", self, count)

    def __rshift__(self, count: Any) -> Term:
        return _shift(">>", self, count)


def step(instruction: str, operands: tuple[Term, ...], dtype: DType, reads: DType, *extra: Any) -> Term:
    sources = tuple(it.source if it.scalar is None else it.scalar for it in operands)
    depth = 1 + max((it.depth for it in sources if isinstance(it, Step)), default=0)
    return Term.of(Step(instruction, sources, dtype, reads, extra, depth))


def _is(value: Term, number: int) -> bool:
    return value.dtype.is_integer and value.scalar == ir.const(number, value.dtype)


def _of_scalars(symbol: str, left: ir.Expr, right: ir.Expr) -> Term:
    # C++ lets only unsigned integers wrap.
    wraps = left.dtype.is_integer and symbol in ("+", "-", "*", "<<")
    dtype = UNSIGNED[max(left.dtype.bits, 32)] if wraps else left.dtype
    return Term.of(ir.cast(ir.binary(symbol, ir.cast(left, dtype), ir.cast(right, dtype)), left.dtype))


def _binary(symbol: str, left: Term, right: Term) -> Term:
    """The chip has no unsigned arithmetic, so "min" and "max" need signed operands."""
    dtype, right = left.dtype, right.bits_as(left.dtype)
    if left.scalar is not None and right.scalar is not None:
        return _of_scalars(symbol, left.scalar, right.scalar)
    if symbol == "-" and right.scalar is not None:
        return left + -right
    if left.scalar is not None and symbol not in ("-", "/"):
        left, right = right, left
    if _is(right, 0) and symbol in ("*", "&"):
        return right
    if symbol in (neutral := {"+": 0, "|": 0, "*": 1, "&": -1}) and _is(right, neutral[symbol]):
        return left
    unit = I16 if symbol in ("&", "|") else dtype if dtype.is_float else SIGNED[dtype.bits]
    if right.scalar is not None and symbol in _WITH_SCALAR:
        return step(f"{_WITH_SCALAR[symbol]}s", (left,), dtype, unit, ir.cast(right.scalar, unit))
    return step((_WITH_SCALAR | _WITHOUT_SCALAR)[symbol], (left, right), dtype, unit)


def _shift(symbol: str, value: Term, count: ir.Value) -> Term:
    """The value is an integer, and the count a scalar from 0 to its width."""
    dtype, distance = value.dtype, ir.cast(count, value.dtype)
    if distance == ir.const(0, dtype) or _is(value, 0):
        return value
    if distance == ir.const(dtype.bits, dtype) and (symbol == "<<" or dtype.is_unsigned):
        return value.like(0)
    if value.scalar is not None and ir.bounds(distance)[1] < dtype.bits:
        return _of_scalars(symbol, value.scalar, distance)
    return step("ShiftLeft" if symbol == "<<" else "ShiftRight", (value.spread(),), dtype, dtype, distance)
