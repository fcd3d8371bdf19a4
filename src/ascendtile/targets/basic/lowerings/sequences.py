"""Arithmetic progressions."""

import functools
from typing import Any

from ascendtile.diagnostics import Kind
from ascendtile.hardware.dtypes import F32, I16, I32, I64
from ascendtile.ir import Const, Expr, Region, Value, both, bounds, cast, either
from ascendtile.ops import fills as records
from ascendtile.ops.checks import require_held, require_room
from ascendtile.ops.dtypes import WHOLE_UP_TO
from ascendtile.ops.record import MaybeCount, Out, Scalar
from ascendtile.passes.emitter import Emitter

from ..vector.converting import convert
from ..vector.double_words import DoubleWords
from ..vector.evaluation import compute
from ..vector.repeats import elementwise
from ..vector.staging import PIECE_BYTES, written
from ..vector.strided import count_up
from ..vector.terms import Term
from ..vector.views import View, leading, line
from .registry import lowers


def progression(b: Emitter, dst: View, first: Value, step: Value = 1) -> None:
    """`first + k * step` in an aligned row. No element is computed from a rounded neighbour."""
    if dst.dtype.bits == 64:
        _wide_progression(b, dst, *(b.read_now(cast(value, dst.dtype)) for value in (first, step)))
        return
    dtype = F32 if dst.dtype.is_float else I16 if dst.dtype.bits == 16 else I32
    first, step = (b.read_now(cast(value, dtype)) for value in (first, step))
    if dtype.bits == dst.dtype.bits:
        dst = dst.viewed_as(dtype)
        count_up(b, dst)
        _scale(b, dst, first, step)
        return
    with b.chunks(dst.cols, PIECE_BYTES // dtype.bytes, "piece") as (col, cols):
        part = dst.part(col=col, cols=cols)
        wide = line(b, part.max_cols, dtype).part(cols=cols)
        progression(b, wide, col)
        _scale(b, wide, first, step)
        convert(b, part, wide)


def _wide_progression(b: Emitter, dst: View, first: Expr, step: Expr) -> None:
    """Numbers that are sure to fit in 32 bits are only widened."""
    is_narrow = max(map(abs, bounds(first))) + max(map(abs, bounds(step))) * dst.max_cols <= I32.limits[1]
    counts = line(b, dst.max_cols, I32).part(cols=dst.cols)
    progression(b, counts, *((first, step) if is_narrow else (0, 1)))

    def numbers(count: Term) -> Term:
        if is_narrow:
            return count.cast(I64)
        return (DoubleWords(count.unsigned(), count.like(0)) * step + first).joined()

    compute(b, dst, [counts], numbers)


def _scale(b: Emitter, view: View, first: Value, step: Value) -> None:
    for instruction, value, neutral in (("Muls", step, 1), ("Adds", first, 0)):
        if not (isinstance(value, Const) and value.value == neutral):
            elementwise(b, instruction, view, [view], value)


def _require_exact(b: Emitter, region: Region, first: Value, step: Value) -> None:
    """Checks that a float holds consecutive whole numbers exactly, and that no 16-bit integer wraps."""
    dtype = region.dtype
    for value in (first, step):
        require_held(b, value, dtype, wraps=True)
    first, step = _whole(first), _whole(step)
    counts = step in (1, -1) if dtype.is_float else step is not None and dtype.bits == 16
    if first is None or not counts:
        return
    low, high = (-WHOLE_UP_TO[dtype], WHOLE_UP_TO[dtype]) if dtype.is_float else dtype.limits
    ends = [cast(first, I64), cast(first, I64) + cast(region.size - 1, I64) * step]
    holds = functools.reduce(both, (both(end >= low, end <= high) for end in ends))
    message = f"{dtype} cannot hold these numbers past {high}; make {region.name} int32"
    b.require(either(region.size <= 0, holds), Kind.TYPE, message)


def _whole(value: Value) -> Any:
    """The value as an integer, or None if it may have a fraction."""
    number = value.value if isinstance(value, Const) else value
    if isinstance(number, Expr):
        return number if number.dtype.is_integer else None
    return int(number) if number % 1 == 0 and abs(number) < 2**62 else None


def _fill(b: Emitter, region: Region, first: Value, step: Value) -> None:
    first, step = b.read_now((first, step))
    _require_exact(b, region, first, step)
    with written(b, region) as row:
        progression(b, row, first, step)


@lowers(records.createvecindex)
def createvecindex(b: Emitter, dst: Out, firstValue: Scalar) -> None:
    _fill(b, dst, firstValue, 1)


@lowers(records.arith_progression)
def arith_progression(
    b: Emitter, buffer: Out, first_value: Scalar, diff_value: Scalar, count: MaybeCount
) -> None:
    assert count is not None
    require_room(b, buffer, count)
    _fill(b, leading(buffer, count), first_value, diff_value)
