"""Elementwise ops on the bits of integers."""

import operator
from typing import Any

from ascendtile.hardware.dtypes import I16
from ascendtile.ir import is_multiple
from ascendtile.ops import elementwise as records
from ascendtile.ops.record import In, InOrScalar, Out
from ascendtile.passes.emitter import Emitter

from ..vector.evaluation import compute
from ..vector.exact_casts import converted
from ..vector.operands import flattened, is_tile, operands, splat
from ..vector.repeats import elementwise
from ..vector.terms import Term
from ..vector.views import RowValues, Source, View, scratch_like
from .registry import lowers


def bitwise(b: Emitter, symbol: str, dst: View, *sources: Any) -> None:
    """`&`, `|` or `~` of any integer type, as the 16-bit instruction that the chip has."""
    views = flattened([dst, *sources])
    if all(_is_whole_halfwords(view) for view in views if is_tile(view)):
        target = views[0].viewed_as(I16)
        inputs = [(it if is_tile(it) else splat(b, views[0], it)).viewed_as(I16) for it in views[1:]]
        elementwise(b, {"&": "And", "|": "Or", "~": "Not"}[symbol], target, inputs)
        return

    def widened(*values: Term) -> Term:
        function: Any = {"&": operator.and_, "|": operator.or_, "~": operator.invert}[symbol]
        return converted(function(*(converted(value, I16) for value in values)), dst.dtype)

    compute(b, views[0], views[1:], widened)


def _is_whole_halfwords(view: Source) -> bool:
    if isinstance(view, RowValues) or view.dtype.bits > 8:
        return True
    return is_multiple(view.offset, 2) and is_multiple(view.cols, 2) and is_multiple(view.pitch, 2)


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
