"""Elementwise functions that the chip has no instruction for."""

from functools import partial

from ascendtile.ops import functions as records
from ascendtile.ops.record import In, InOrNumber, InOrScalar, MaybeCount, Out
from ascendtile.passes.emitter import Emitter

from ..formulas import algebraic, exponentials, hyperbolic, trigonometric
from ..formulas.evaluation import Formula, evaluate
from ..vector.views import counted
from .registry import lowers


@lowers(records.exp2, partial(exponentials.power_of, 2))
@lowers(records.exp10, partial(exponentials.power_of, 10))
@lowers(records.expm1, exponentials.expm1)
@lowers(records.log, exponentials.log)
@lowers(records.log2, exponentials.log2)
@lowers(records.log10, exponentials.log10)
@lowers(records.log1p, exponentials.log1p)
@lowers(records.sin, trigonometric.sin)
@lowers(records.cos, trigonometric.cos)
@lowers(records.tan, trigonometric.tan)
@lowers(records.asin, trigonometric.asin)
@lowers(records.acos, trigonometric.acos)
@lowers(records.atan, trigonometric.atan)
@lowers(records.sinh, hyperbolic.sinh)
@lowers(records.cosh, hyperbolic.cosh)
@lowers(records.tanh, hyperbolic.tanh)
@lowers(records.asinh, hyperbolic.asinh)
@lowers(records.acosh, hyperbolic.acosh)
@lowers(records.atanh, hyperbolic.atanh)
@lowers(records.erf, hyperbolic.erf)
@lowers(records.erfc, hyperbolic.erfc)
@lowers(records.floor, partial(algebraic.rounded, "CAST_FLOOR"))
@lowers(records.ceil, partial(algebraic.rounded, "CAST_CEIL"))
@lowers(records.trunc, partial(algebraic.rounded, "CAST_TRUNC"))
@lowers(records.nearbyint, partial(algebraic.rounded, "CAST_RINT"))
@lowers(records.sign, algebraic.sign)
def of_one(formula: Formula, b: Emitter, dst: Out, src: In) -> None:
    evaluate(b, formula, dst, src)


@lowers(records.atan2, trigonometric.atan2)
@lowers(records.copysign, algebraic.copysign)
@lowers(records.fmod, algebraic.fmod)
@lowers(records.hypot, algebraic.hypot)
def of_two(formula: Formula, b: Emitter, dst: Out, src0: InOrNumber, src1: InOrScalar) -> None:
    evaluate(b, formula, dst, src0, src1)


@lowers(records.round_to_even)
def round_to_even(b: Emitter, out: Out, buffer: In, count: MaybeCount) -> None:
    assert count is not None
    evaluate(b, partial(algebraic.rounded, "CAST_RINT"), *counted(b, count, out, buffer))


@lowers(records.sigmoid, exponentials.sigmoid)
@lowers(records.silu, exponentials.silu)
def logistic(formula: Formula, b: Emitter, dst: Out, src: In) -> None:
    evaluate(b, formula, dst, src, widens_half=False)
