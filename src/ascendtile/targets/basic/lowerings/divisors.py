"""Ops that take remainders until their data let them stop: common divisors, and vast quotients."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from ascendtile import ir
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F32, I32
from ascendtile.ops import functions
from ascendtile.ops import integers as records
from ascendtile.ops.checks import require_held
from ascendtile.ops.record import InOrNumber, InOrScalar, Out
from ascendtile.passes.emitter import Emitter

from ..formulas.algebraic import fmod
from ..vector.evaluation import compute, pieces
from ..vector.exact_casts import converted, converted_exactly
from ..vector.folding import MAX, reduce_rows
from ..vector.integer_maths import apply
from ..vector.operands import flattened, is_tile, operands
from ..vector.terms import Term
from ..vector.views import View, line
from .registry import lowers

_EXPONENT = 0xFF << 23
_BYTES_EACH = 20
"""Two remainders, a float for each, and a temporary. For int64 it is about twice that."""


@lowers(records.gcd)
def gcd(b: Emitter, dst: Out, src0: InOrNumber, src1: InOrScalar) -> None:
    for source in (src0, src1):
        require_held(b, source, dst.dtype)
    is_long = dst.dtype.bits == 64
    with _in_pieces(b, dst, src0, src1, _BYTES_EACH << is_long) as (target, *pair):
        if not is_long:
            _euclid(b, target, pair, I32, converted)
            return
        # Most int64 would fit int32, where a step takes a tenth of the time.
        size = _greatest(b, target, pair, lambda x, y: abs(_float(x)).max(abs(_float(y))))
        with b.when(is_short := ir.binary("<", size, 2.0**31)):
            _euclid(b, target, pair, I32, converted_exactly)
        with b.unless(is_short):
            _euclid(b, target, pair, dst.dtype, converted)


@lowers(functions.partial_fmod)
def partial_fmod(b: Emitter, dst: Out, src0: InOrNumber, src1: InOrScalar) -> None:
    with _in_pieces(b, dst, src0, src1, 2 * _BYTES_EACH) as (target, dividend, divisor):
        rest = _dense_like(b, target, F32)
        compute(b, rest, [dividend], lambda x: x)
        # A round takes 30 bits off a quotient, and float32 spans 277.
        with b.loop(9, "round"):
            with b.when(_greatest(b, target, [rest, divisor], _excess) <= 0):
                b.add(ir.Break())
            compute(b, rest, [rest, divisor], _leading_remainder)
        compute(b, target, [rest], lambda x: x)


def _excess(x: Term, y: Term) -> Term:
    """Above 0 where the quotient is 2**32 or more. The conversion turns NaN into 0."""
    return (abs(x / y) * 2.0**-32).cast(I32, "CAST_TRUNC").cast(F32)


def _leading_remainder(x: Term, y: Term) -> Term:
    """By `y` times the power of two that leaves a quotient of 30 bits. It may take three factors."""
    goal, divisor = abs(x) * 2.0**-30, abs(y.spread())
    for _ in range(3):
        divisor *= ((goal / divisor).max(1).min(2.0**100).signed() & _EXPONENT).bits_as(F32)
    return fmod(F32, x, divisor)


@contextmanager
def _in_pieces(b: Emitter, dst: Out, src0: Any, src1: Any, bytes_each: int) -> Iterator[list[Any]]:
    """Yields a piece of each operand. A scalar stays as it is."""
    with operands(b, dst, src0, src1) as found:
        whole, *sources = flattened(found)
        with pieces(b, whole, [*filter(is_tile, sources)], bytes_each, 2) as (target, *parts):
            tiles = iter(parts)
            yield [target, *(next(tiles) if is_tile(it) else it for it in sources)]


def _euclid(b: Emitter, dst: View, pair: list[object], work: DType, convert: Callable[..., Term]) -> None:
    """Each of two tiles is reduced by the other in turn, until one is 0 at every place."""
    (first, second), estimates = ([_dense_like(b, dst, it) for _ in pair] for it in (work, F32))
    for tile, estimate, source in zip((first, second), estimates, pair, strict=True):
        compute(b, tile, [source], partial(convert, dtype=work))
        compute(b, estimate, [tile], _float)
    # A step at least halves a remainder, and a round has two.
    with b.loop(dst.dtype.bits // 2 + 2, "round"):
        for tile, other, (own, others) in ((first, second, estimates), (second, first, estimates[::-1])):
            compute(b, own, [own, others], operator.truediv)
            compute(b, tile, [tile, other, own], _remainder)
            compute(b, own, [tile], _float)
        with b.when(_greatest(b, dst, estimates, lambda x, y: abs(x * y)) <= 0):
            b.add(ir.Break())
    compute(b, dst, [first, second], lambda x, y: converted(apply("abs", x | y), dst.dtype))


def _remainder(n: Term, d: Term, ratio: Term) -> Term:
    """`n` less about the nearest multiple of `d`. It is `n` where `d` is 0."""
    return apply("-", n, apply("*", ratio.cast(n.dtype, "CAST_RINT"), d))


def _float(x: Term) -> Term:
    return converted(x, F32).spread()


def _dense_like(b: Emitter, view: View, dtype: DType) -> View:
    return line(b, view.max_rows * view.max_cols, dtype).reshaped(view.rows, view.cols)


def _greatest(
    b: Emitter, like: View, pair: Sequence[object], formula: Callable[[Term, Term], Term]
) -> ir.Expr:
    values, cell = _dense_like(b, like, F32), line(b, 1, F32, "greatest")
    compute(b, values, pair, formula)
    reduce_rows(b, MAX, cell, values.flat())
    return ir.as_expr(b.let("greatest", cell.load(0, 0)))
