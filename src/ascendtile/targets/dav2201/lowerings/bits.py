"""Elementwise ops on the bits of integers."""

from typing import Any

from ascendtile.hardware.dtypes import I16
from ascendtile.ir import binary, is_multiple, unary
from ascendtile.ops import elementwise as records
from ascendtile.ops.record import In, InOrScalar, Out, Scalar
from ascendtile.passes.emitter import Emitter

from ..vector.operands import is_tile, operands, splat
from ..vector.repeats import RowValues, Source, elementwise, for_each_element
from ..vector.views import View, scratch_like
from .registry import lowers


def bitwise(b: Emitter, symbol: str, dst: View, *sources: Any) -> None:
    """`&`, `|` or `~` of any integer type, as the 16-bit instruction that the chip has."""
    if dst.dtype.bits in (16, 32):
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


@lowers(records.bitwise_and, "&")
@lowers(records.bitwise_or, "|")
def and_or(symbol: str, b: Emitter, dst: Out, src0: In, src1: InOrScalar) -> None:
    with operands(b, dst, src0, src1) as views:
        bitwise(b, symbol, *views)


@lowers(records.bitwise_not)
def bitwise_not(b: Emitter, dst: Out, src0: In) -> None:
    with operands(b, dst, src0) as views:
        bitwise(b, "~", *views)


@lowers(records.bitwise_xor)
def bitwise_xor(b: Emitter, dst: Out, src0: In, src1: InOrScalar) -> None:
    with operands(b, dst, src0, src1) as (target, left, right):
        not_both = scratch_like(b, target)
        bitwise(b, "&", not_both, left, right)
        bitwise(b, "~", not_both, not_both)
        bitwise(b, "|", target, left, right)
        bitwise(b, "&", target, target, not_both)


@lowers(records.bitwise_lshift, "ShiftLeft")
@lowers(records.bitwise_rshift, "ShiftRight")
def shift(instruction: str, b: Emitter, dst: Out, src0: In, scalarValue: Scalar) -> None:
    with operands(b, dst, src0, scalarValue) as (target, source, count):
        elementwise(b, instruction, target, [source], count)
