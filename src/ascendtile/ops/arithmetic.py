"""Elementwise ops that are one vector instruction, or nearly."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F16, F32, I8, I16, I32, I64, U8, U16, U32, U64
from ascendtile.ir import Const, Mode, Region, Spread, Value, binary, cast, is_multiple, unary

from .casts import counted_effects, counted_rows
from .emitter import Emitter
from .fills import fill_view
from .record import Count, In, InOrScalar, InOut, Out, Rows, Scalar, op
from .vector import RowValues, Source, elementwise, for_each_element, move, row_values
from .views import View, counted, flat, matched, scratch_like

FLOATS = (F16, F32)
NUMBERS = (F16, F32, I16, I32)
INTEGERS = (I8, U8, I16, U16, I32, U32, I64, U64)


@contextmanager
def operands(b: Emitter, dst: Region, *sources: Any, mixed: bool = False) -> Iterator[list[Any]]:
    """Yields `dst` and the sources as views of one shape. A scalar is cast to `dst`'s type."""
    for source in sources:
        if isinstance(source, Region | Spread) and source.dtype is not dst.dtype and not mixed:
            name = source.name if isinstance(source, Region) else source.region.name
            cause = f"{name} is {source.dtype}, but {dst.name} is {dst.dtype}"
            raise Error(Kind.TYPE, cause, remedy="convert one of them with T.copy or T.tile.cast")
    values = [s if isinstance(s, Region | Spread) else b.read_now(cast(s, dst.dtype)) for s in sources]
    regions = [source for source in values if isinstance(source, Region)]
    as_matrix = any(isinstance(source, Spread) for source in values)
    with matched(b, [dst, *regions], as_matrix) as (target, *views):
        rest = iter(views)
        yield [target, *(next(rest) if isinstance(s, Region) else _other(b, s, target) for s in values)]


def _other(b: Emitter, source: Any, dst: View) -> Any:
    if not isinstance(source, Spread):
        return source
    values = flat(source.region)
    return (
        row_values(b, values) if source.per_row else View(values.buffer, values.offset, dst.rows, dst.cols, 0)
    )


def is_tile(value: Any) -> bool:
    return isinstance(value, View | RowValues)


def splat(b: Emitter, like: View, value: Value) -> Source:
    """A scalar as a tile operand, for an instruction that has no scalar form."""
    block = View(b.scratch(like.per_block, like.dtype, name="splat"), 0, 1, like.per_block, 0)
    fill_view(b, block, value)
    return RowValues(View(block.buffer, 0, like.rows, like.per_block, 0))


def _define_unary(name: str, instruction: str, dtypes: Sequence[DType], reference: Any, text: str) -> None:
    def lower(b: Emitter, dst: Out, src0: In) -> None:
        with operands(b, dst, src0) as (target, source):
            elementwise(b, instruction, target, [source])

    lower.__doc__ = text
    op(f"tile.{name}", dtypes=dtypes, rows=Rows.INDEPENDENT, reference=reference)(lower)


_define_unary("exp", "Exp", FLOATS, np.exp, "e to the power of each element.")
_define_unary("ln", "Ln", FLOATS, np.log, "The natural logarithm.")
_define_unary("abs", "Abs", FLOATS, np.abs, "The magnitude.")
_define_unary("sqrt", "Sqrt", FLOATS, np.sqrt, "The square root.")
_define_unary("rsqrt", "Rsqrt", FLOATS, lambda x: x**-0.5, "One over the square root; coarse on the chip.")
_define_unary(
    "reciprocal", "Reciprocal", FLOATS, lambda x: 1 / x, "One over each element; coarse on the chip."
)
_define_unary("relu", "Relu", (*FLOATS, I32), lambda x: np.maximum(x, 0), "Zero in place of negative values.")

ScalarForm = Callable[[Emitter, View, Source, Any], None]


def _define_binary(
    name: str, dtypes: Sequence[DType], with_scalar: ScalarForm | None, reference: Any, text: str
) -> None:
    instruction = name.capitalize()

    def lower(b: Emitter, dst: Out, src0: In, src1: InOrScalar) -> None:
        with operands(b, dst, src0, src1) as (target, left, right):
            if is_tile(left) and is_tile(right):
                elementwise(b, instruction, target, [left, right])
            elif not is_tile(left):
                elementwise(b, instruction, target, [splat(b, target, left), right])
            elif with_scalar:
                with_scalar(b, target, left, right)
            else:
                elementwise(b, f"{instruction}s", target, [left], right)

    lower.__doc__ = text
    op(f"tile.{name}", dtypes=dtypes, rows=Rows.INDEPENDENT, reference=reference)(lower)


def _subtract_scalar(b: Emitter, dst: View, src: Source, scalar: Any) -> None:
    elementwise(b, "Adds", dst, [src], unary("-", scalar))


def _divide_by_scalar(b: Emitter, dst: View, src: Source, scalar: Any) -> None:
    # A float16 reciprocal overflows for small divisors and loses its digits for large ones.
    is_safe = dst.dtype is F32 or (isinstance(scalar, Const) and 2**-14 <= abs(scalar.value) <= 2**14)
    if is_safe:
        elementwise(b, "Muls", dst, [src], cast(binary("/", 1.0, cast(scalar, F32)), dst.dtype))
    else:
        elementwise(b, "Div", dst, [src, splat(b, dst, scalar)])


_define_binary("add", NUMBERS, None, np.add, "`src0 + src1`.")
_define_binary("sub", NUMBERS, _subtract_scalar, np.subtract, "`src0 - src1`.")
_define_binary("mul", NUMBERS, None, np.multiply, "`src0 * src1`.")
_define_binary(
    "div", FLOATS, _divide_by_scalar, np.divide, "`src0 / src1`; a scalar's reciprocal multiplies."
)
_define_binary("max", NUMBERS, None, np.maximum, "The greater of `src0` and `src1`.")
_define_binary("min", NUMBERS, None, np.minimum, "The lesser of `src0` and `src1`.")


def bitwise(b: Emitter, symbol: str, dst: View, *sources: Any) -> None:
    """`&`, `|` or `~` of any integer type, as the 16-bit instruction that the chip has."""
    if dst.dtype.bits == 16 or dst.dtype.bits == 32:
        sources = tuple(source if is_tile(source) else splat(b, dst, source) for source in sources)
    views = [dst, *sources]
    if all(isinstance(view, View) and view.is_dense for view in views):
        views = [view.flat() for view in views]
    if all(is_tile(view) and _is_whole_halfwords(view) for view in views):
        target, *inputs = (_as_halfwords(view) for view in views)
        elementwise(b, {"&": "And", "|": "Or", "~": "Not"}[symbol], target, inputs)
        return

    def element(row: Any, col: Any) -> Any:
        values = [view.load(row, col) if isinstance(view, View) else view for view in views[1:]]
        return unary(symbol, *values) if symbol == "~" else binary(symbol, *values)

    for_each_element(b, views[0], element)


def _is_whole_halfwords(view: Source) -> bool:
    if isinstance(view, RowValues) or view.dtype.bits > 8:
        return True
    return is_multiple(view.offset, 2) and is_multiple(view.cols, 2) and is_multiple(view.pitch, 2)


def _as_halfwords(view: Source) -> Any:
    return RowValues(view.blocks.viewed_as(I16)) if isinstance(view, RowValues) else view.viewed_as(I16)


@op("tile.bitwise_and", dtypes=INTEGERS, rows=Rows.INDEPENDENT, reference=np.bitwise_and)
def bitwise_and(b: Emitter, dst: Out, src0: In, src1: InOrScalar) -> None:
    """`src0 & src1`."""
    with operands(b, dst, src0, src1) as views:
        bitwise(b, "&", *views)


@op("tile.bitwise_or", dtypes=INTEGERS, rows=Rows.INDEPENDENT, reference=np.bitwise_or)
def bitwise_or(b: Emitter, dst: Out, src0: In, src1: InOrScalar) -> None:
    """`src0 | src1`."""
    with operands(b, dst, src0, src1) as views:
        bitwise(b, "|", *views)


@op("tile.bitwise_not", dtypes=INTEGERS, rows=Rows.INDEPENDENT, reference=np.invert)
def bitwise_not(b: Emitter, dst: Out, src0: In) -> None:
    """`~src0`."""
    with operands(b, dst, src0) as views:
        bitwise(b, "~", *views)


@op("tile.bitwise_xor", dtypes=INTEGERS, rows=Rows.INDEPENDENT, reference=np.bitwise_xor)
def bitwise_xor(b: Emitter, dst: Out, src0: In, src1: InOrScalar) -> None:
    """`src0 ^ src1`."""
    with operands(b, dst, src0, src1) as (target, left, right):
        not_both = scratch_like(b, target)
        bitwise(b, "&", not_both, left, right)
        bitwise(b, "~", not_both, not_both)
        bitwise(b, "|", target, left, right)
        bitwise(b, "&", target, target, not_both)


@op("tile.bitwise_lshift", dtypes=(I16, U16, I32, U32), rows=Rows.INDEPENDENT, reference=np.left_shift)
def bitwise_lshift(b: Emitter, dst: Out, src0: In, scalarValue: Scalar) -> None:
    """`src0 << scalarValue`."""
    with operands(b, dst, src0, scalarValue) as (target, source, count):
        elementwise(b, "ShiftLeft", target, [source], count)


@op("tile.bitwise_rshift", dtypes=(I16, U16, I32, U32), rows=Rows.INDEPENDENT, reference=np.right_shift)
def bitwise_rshift(b: Emitter, dst: Out, src0: In, scalarValue: Scalar) -> None:
    """`src0 >> scalarValue`, which keeps the sign of a signed type."""
    with operands(b, dst, src0, scalarValue) as (target, source, count):
        elementwise(b, "ShiftRight", target, [source], count)


@op("tile.leaky_relu", dtypes=FLOATS, rows=Rows.INDEPENDENT, reference=lambda x, a: np.where(x < 0, x * a, x))
def leaky_relu(b: Emitter, dst: Out, src0: In, scalar_value: Scalar) -> None:
    """Negative elements times `scalar_value`; the others as they are."""
    with operands(b, dst, src0, scalar_value) as (target, source, slope):
        elementwise(b, "LeakyRelu", target, [source], slope)


@op("tile.axpy", dtypes=FLOATS, rows=Rows.INDEPENDENT, reference=lambda y, x, a: y + a * x)
def axpy(b: Emitter, dst: InOut, src0: In, scalar_value: Scalar) -> None:
    """`dst += scalar_value * src0`. A float16 source may be added to float32."""
    with operands(b, dst, src0, mixed=(dst.dtype, src0.dtype) == (F32, F16)) as (target, source):
        elementwise(b, "Axpy", target, [source], cast(scalar_value, src0.dtype), mode=Mode.UPDATE)


@op("tile.mul_add_dst", dtypes=FLOATS, rows=Rows.INDEPENDENT, reference=lambda y, a, b: y + a * b)
def mul_add_dst(b: Emitter, dst: InOut, src0: In, src1: In) -> None:
    """`dst += src0 * src1`. float16 sources may be added to float32."""
    widening = (dst.dtype, src0.dtype, src1.dtype) == (F32, F16, F16)
    with operands(b, dst, src0, src1, mixed=widening) as (target, *sources):
        elementwise(b, "MulAddDst", target, sources, mode=Mode.UPDATE)


def _clamp(b: Emitter, out: Region, buffer: Region, count: Any, **limits: Value) -> None:
    with operands(b, *counted(b, count, out, buffer), *limits.values()) as views:
        target, source, *values = views
        for instruction, value in zip(limits, values, strict=True):
            elementwise(b, instruction, target, [source], value)
            source = target


_COUNTED: dict[str, Any] = {"dtypes": NUMBERS, "effects": counted_effects, "rows": counted_rows}


@op("tile.clamp_max", reference=lambda x, high, count: np.minimum(x, high), **_COUNTED)
def clamp_max(b: Emitter, out: Out, buffer: In, scalar_value: Scalar, count: Count) -> None:
    """The first `count` elements, at most `scalar_value`."""
    _clamp(b, out, buffer, count, Mins=scalar_value)


@op("tile.clamp_min", reference=lambda x, low, count: np.maximum(x, low), **_COUNTED)
def clamp_min(b: Emitter, out: Out, buffer: In, scalar_value: Scalar, count: Count) -> None:
    """The first `count` elements, at least `scalar_value`."""
    _clamp(b, out, buffer, count, Maxs=scalar_value)


@op("tile.clamp", reference=lambda x, low, high, count: np.clip(x, low, high), **_COUNTED)
def clamp(b: Emitter, out: Out, buffer: In, min_scalar: Scalar, max_scalar: Scalar, count: Count) -> None:
    """The first `count` elements, held between the two scalars."""
    _clamp(b, out, buffer, count, Maxs=min_scalar, Mins=max_scalar)


@op("tile.spread", rows=Rows.INDEPENDENT, public=False)
def spread(b: Emitter, dst: Out, src: InOrScalar) -> None:
    """Write out a vector that `T.Parallel` broadcasts."""
    with operands(b, dst, src) as (target, source):
        move(b, target, source)
