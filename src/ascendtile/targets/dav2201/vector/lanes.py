"""Formulas of vector instructions, written with Python's operators and computed in little scratch.

    compute(b, dst, [a, b], lambda x, y: (x + y) >> 1)   ->   Add(scratch, a, b); ShiftRight(dst, scratch, 1)

Nothing is issued while a formula is built, so a step that the result does not need costs nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from ascendtile import ir
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import I8, I16, I32, I64, U8, U16, U32, U64
from ascendtile.passes.emitter import Emitter

from ..instructions import constant
from .operands import is_tile, splat
from .overlap import clashes
from .rearranging.routes import copy_strided
from .repeats import RowValues, Source, copied, elementwise, move
from .views import View, scratch_like

SIGNED = {8: I8, 16: I16, 32: I32, 64: I64}
UNSIGNED = {8: U8, 16: U16, 32: U32, 64: U64}

_SCRATCH_BYTES, _UNLIMITED = 32768, 2**30
"""A formula that needs scratch takes as many elements at a time as fit in so much."""
_WITH_SCALAR = {"+": "Add", "-": "Sub", "*": "Mul", "max": "Max", "min": "Min"}
_WITHOUT_SCALAR = {"/": "Div", "&": "And", "|": "Or"}
OPERATORS = {instruction: symbol for symbol, instruction in _WITH_SCALAR.items()}


@dataclass(frozen=True, eq=False)
class Step:
    instruction: str
    operands: tuple["Lanes", ...]
    dtype: DType
    unit: DType | None = None
    """The dtype as which the instruction sees all its tiles, unless each has its own."""
    extra: tuple[Any, ...] = ()


@dataclass(frozen=True, eq=False)
class Lanes:
    """A value for each element of a piece of a tile, or one scalar for all. Integers wrap."""

    source: Step | View | ir.Expr
    dtype: DType

    @staticmethod
    def of(source: Source | ir.Expr) -> "Lanes":
        if not isinstance(source, RowValues):
            return Lanes(source, source.dtype)
        dtype = source.blocks.dtype
        unit = SIGNED[min(dtype.bits, 32)]
        blocks = RowValues(source.blocks.viewed_as(unit))
        return _step("Adds", (), dtype, unit, blocks, ir.const(0, unit))

    @property
    def scalar(self) -> Any:
        """The value of every lane, or None if they may differ."""
        return ir.cast(self.source, self.dtype) if isinstance(self.source, ir.Expr) else None

    def like(self, value: Any) -> "Lanes":
        return value if isinstance(value, Lanes) else Lanes.of(ir.cast(value, self.dtype))

    def spread(self) -> "Lanes":
        """The same value in a tile, even if it is a scalar."""
        return self if self.scalar is None else _step("Duplicate", (), self.dtype, None, self.scalar)

    def bits_as(self, dtype: DType) -> "Lanes":
        return Lanes(self.source, dtype)

    def signed(self) -> "Lanes":
        return self.bits_as(SIGNED[self.dtype.bits])

    def unsigned(self) -> "Lanes":
        return self.bits_as(UNSIGNED[self.dtype.bits])

    def cast(self, dtype: DType, mode: str = "CAST_NONE") -> "Lanes":
        """One Cast, which saturates. A scalar must fit, and is rounded to the nearest float."""
        if self.scalar is not None:
            return Lanes.of(ir.cast(self.scalar, dtype))
        return _step("Cast", (self,), dtype, None, constant(f"RoundMode::{mode}"))

    def part(self, dtype: DType, place: int = 0) -> "Lanes":
        """A half or a quarter of each element's bits, counted from the lowest."""
        if self.scalar is not None:
            return Lanes.of(ir.cast(ir.binary(">>", self.scalar, place * dtype.bits), dtype))
        return _step("GatherMask", (self,), dtype, None, place, self.dtype.bits // dtype.bits)

    def by_words(self, symbol: str, other: "Lanes") -> "Lanes":
        """The sums or differences of the 32-bit words of wider elements, with no carry between them."""
        return _step(_WITH_SCALAR[symbol], (self, other), self.dtype, I32)

    def sign(self) -> "Lanes":
        """All ones where the top bit is set, and zero elsewhere."""
        return (self.signed() >> self.dtype.bits - 1).bits_as(self.dtype)

    def min(self, other: Any) -> "Lanes":
        return _binary("min", self, self.like(other))

    def max(self, other: Any) -> "Lanes":
        return _binary("max", self, self.like(other))

    def __add__(self, other: Any) -> "Lanes":
        return _binary("+", self, self.like(other))

    def __sub__(self, other: Any) -> "Lanes":
        return _binary("-", self, self.like(other))

    def __mul__(self, other: Any) -> "Lanes":
        return _binary("*", self, self.like(other))

    def __truediv__(self, other: Any) -> "Lanes":
        return _binary("/", self, self.like(other))

    def __and__(self, other: Any) -> "Lanes":
        return _binary("&", self, self.like(other))

    def __or__(self, other: Any) -> "Lanes":
        return _binary("|", self, self.like(other))

    def __neg__(self) -> "Lanes":
        return self * -1

    def __invert__(self) -> "Lanes":
        if self.scalar is not None:
            return Lanes.of(ir.unary("~", self.scalar))
        return _step("Not", (self,), self.dtype, I16)

    def __lshift__(self, count: Any) -> "Lanes":
        return _shift("<<", self, count)

    def __rshift__(self, count: Any) -> "Lanes":
        return _shift(">>", self, count)


def _step(name: str, operands: tuple[Lanes, ...], dtype: DType, unit: DType | None, *extra: Any) -> Lanes:
    return Lanes(Step(name, operands, dtype, unit, extra), dtype)


def _is(value: Lanes, number: int) -> bool:
    return value.dtype.is_integer and value.scalar == ir.const(number, value.dtype)


def _of_scalars(symbol: str, left: ir.Expr, right: ir.Expr) -> Lanes:
    # C++ lets only unsigned integers wrap.
    wraps = left.dtype.is_integer and symbol in ("+", "-", "*", "<<")
    dtype = UNSIGNED[max(left.dtype.bits, 32)] if wraps else left.dtype
    return Lanes.of(ir.cast(ir.binary(symbol, ir.cast(left, dtype), ir.cast(right, dtype)), left.dtype))


def _binary(symbol: str, left: Lanes, right: Lanes) -> Lanes:
    """The chip has no unsigned arithmetic, so "min" and "max" need signed operands."""
    dtype, right = left.dtype, right.bits_as(left.dtype)
    if left.scalar is not None and right.scalar is not None:
        return _of_scalars(symbol, left.scalar, right.scalar)
    if symbol == "-" and (left.scalar is not None or right.scalar is not None):
        return left + -right
    if left.scalar is not None and symbol != "/":
        left, right = right, left
    if _is(right, 0) and symbol in ("*", "&"):
        return right
    if symbol in (neutral := {"+": 0, "|": 0, "*": 1, "&": -1}) and _is(right, neutral[symbol]):
        return left
    unit = dtype if dtype.is_float else I16 if symbol in ("&", "|") else SIGNED[dtype.bits]
    if right.scalar is not None and symbol in _WITH_SCALAR:
        return _step(f"{_WITH_SCALAR[symbol]}s", (left,), dtype, unit, ir.cast(right.scalar, unit))
    return _step((_WITH_SCALAR | _WITHOUT_SCALAR)[symbol], (left, right), dtype, unit)


def _shift(symbol: str, value: Lanes, count: ir.Value) -> Lanes:
    """The count is a scalar, from 0 to the width."""
    dtype, distance = value.dtype, ir.cast(count, value.dtype)
    if distance == ir.const(0, dtype) or _is(value, 0):
        return value
    if distance == ir.const(dtype.bits, dtype) and (symbol == "<<" or dtype.is_unsigned):
        return value.like(0)
    if value.scalar is not None and ir.bounds(distance)[1] < dtype.bits:
        return _of_scalars(symbol, value.scalar, distance)
    return _step("ShiftLeft" if symbol == "<<" else "ShiftRight", (value.spread(),), dtype, dtype, distance)


def _ordered(step: Step, uses: Counter[Step]) -> Iterator[Step]:
    uses[step] += 1
    if uses[step] == 1:
        for operand in step.operands:
            if isinstance(operand.source, Step):
                yield from _ordered(operand.source, uses)
        yield step


def _allocated(value: Lanes) -> dict[Step, Step]:
    """Each step in order, with the one whose scratch it takes. The last needs none, and is left out."""
    uses: Counter[Step] = Counter()
    owners: dict[Step, Step] = {}
    spare: dict[int, list[Step]] = defaultdict(list)
    for step in list(_ordered(value.source, uses))[:-1] if isinstance(value.source, Step) else ():
        for source in (operand.source for operand in step.operands if isinstance(operand.source, Step)):
            uses[source] -= 1
            if not uses[source]:
                spare[source.dtype.bits].append(owners[source])
        owners[step] = spare[step.dtype.bits].pop() if spare[step.dtype.bits] else step
    return owners


class _Evaluator:
    def __init__(self, b: Emitter, dst: View) -> None:
        self.b, self.dst = b, dst
        self.results: dict[Step, View] = {}
        self.splats: dict[ir.Expr, Source] = {}

    def run(self, value: Lanes) -> None:
        """Only the last step writes `dst`, so it may be a source too."""
        for step, owner in _allocated(value).items():
            self._issue(step, self.results.get(owner) or scratch_like(self.b, self.dst, step.dtype))
        if isinstance(value.source, Step):
            self._issue(value.source, self.dst)
        else:
            move(self.b, self.dst, seen_as(self._operand(value), self.dst.dtype))

    def _operand(self, value: Lanes) -> Source:
        source = value.source
        if not isinstance(source, ir.Expr):
            return (self.results[source] if isinstance(source, Step) else source).viewed_as(value.dtype)
        if value.scalar not in self.splats:
            like = replace(self.dst, buffer=self.dst.buffer.viewed_as(value.dtype))
            self.splats[value.scalar] = splat(self.b, like, value.scalar)
        return self.splats[value.scalar]

    def _issue(self, step: Step, result: View) -> None:
        sources = [
            *map(self._operand, step.operands),
            *(it for it in step.extra if isinstance(it, RowValues)),
        ]
        self.results[step], dst = result, result.viewed_as(step.unit or step.dtype)
        if step.instruction == "GatherMask":
            place, parts = step.extra
            copy_strided(self.b, dst, seen_as(sources[0], dst.dtype).part(col=place), parts)
            return
        tiles = [seen_as(source, step.unit) for source in sources] if step.unit else sources
        scalars = [it for it in step.extra if not isinstance(it, RowValues)]
        elementwise(self.b, step.instruction, dst, tiles, *scalars)


def seen_as(source: Source, dtype: DType) -> Any:
    if isinstance(source, RowValues):
        return RowValues(source.blocks.viewed_as(dtype))
    return source.viewed_as(dtype)


def flattened(operands: Sequence[Any]) -> list[Any]:
    """Each tile as one row, if all are dense. Scalars stay as they are."""
    if all(isinstance(it, View) and it.is_dense for it in operands if is_tile(it)):
        return [it.flat() if is_tile(it) else it for it in operands]
    return list(operands)


def compute(b: Emitter, dst: View, sources: Sequence[Any], formula: Callable[..., Lanes]) -> None:
    """`dst = formula(*sources)`, a piece at a time. A source is a view, `RowValues` or a scalar."""
    staged = [it for it in (dst, *sources) if isinstance(it, View) and not it.is_aligned]
    owners = set(_allocated(formula(*map(Lanes.of, sources))).values())
    per_element = sum(it.dtype.bytes for it in staged) + sum(step.dtype.bytes for step in owners)
    size = 1 << (_SCRATCH_BYTES // per_element).bit_length() - 1 if per_element else _UNLIMITED
    with _pieces(b, dst, sources, size) as (target, *parts):
        _Evaluator(b, target).run(formula(*map(Lanes.of, parts)))


@contextmanager
def _pieces(b: Emitter, dst: View, sources: Sequence[Any], size: int) -> Iterator[list[Any]]:
    """Yields a piece of `dst`, and of each source an aligned one."""
    dst, *sources = flattened([dst, *sources])
    sources = [copied(b, it) if isinstance(it, View) and clashes(it, dst) else it for it in sources]
    band = max(size // ir.round_up(dst.max_cols, 16), 1)
    with b.chunks(dst.rows, band, "band") as (row, rows), b.chunks(dst.cols, size, "piece") as (col, cols):

        def piece(source: Any) -> Any:
            if not isinstance(source, View):
                return RowValues(source.blocks.part(row, rows)) if isinstance(source, RowValues) else source
            part = source.part(row, rows, col, cols)
            return part if part.is_aligned else copied(b, part)

        yield [dst.part(row, rows, col, cols), *map(piece, sources)]
