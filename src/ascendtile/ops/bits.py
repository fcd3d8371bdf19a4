"""Elementwise ops on the bits of integers."""

from typing import Any

import numpy as np

from ascendtile.hardware.dtypes import I16, I32, U16, U32
from ascendtile.ir import binary, is_multiple, unary

from .dtypes import INTEGERS
from .emitter import Emitter
from .lowering.operands import is_tile, operands, splat
from .lowering.vector import RowValues, Source, elementwise, for_each_element
from .lowering.views import View, scratch_like
from .record import In, InOrScalar, Out, Rows, Scalar, op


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
