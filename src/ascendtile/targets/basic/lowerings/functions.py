"""Elementwise functions that the chip has no instruction for."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ascendtile.hardware.dtypes import F16, F32, I32
from ascendtile.ir import Broadcast, Region, cast
from ascendtile.ops import functions as records
from ascendtile.ops.record import In, InOrNumber, InOrScalar, MaybeCount, Out
from ascendtile.passes.emitter import Emitter

from ..formulas import algebraic, exponentials, hyperbolic, trigonometric
from ..vector.evaluation import compute
from ..vector.exact_casts import converted
from ..vector.operands import operands
from ..vector.terms import Term
from ..vector.views import counted
from .registry import lowers

Formula = Callable[..., Term]
"""Takes the dtype of the result, which sets the precision that is needed, and then each source."""


def evaluate(
    b: Emitter, formula: Formula, dst: Region, *sources: Any, widens_half: bool = True, room: int = 1
) -> None:
    """`dst = formula(*sources)`, in float32 or int32. A source is a tile or a scalar.

    Without `widens_half`, float16 is computed as it is. That suits only a formula that does not work on bits.
    """
    dtype = dst.dtype
    work = I32 if dtype.is_integer else F32 if widens_half or dtype is not F16 else F16

    def widened(*values: Term) -> Term:
        return converted(formula(dtype, *(converted(value, work).spread() for value in values)), dtype)

    with operands(b, dst, *sources, scalar_dtype=work) as (target, *values):
        compute(b, target, values, widened, room)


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
    sources = (it if isinstance(it, Region | Broadcast) else cast(it, dst.dtype) for it in (src0, src1))
    evaluate(b, formula, dst, *sources)


@lowers(records.round_to_even)
def round_to_even(b: Emitter, out: Out, buffer: In, count: MaybeCount) -> None:
    assert count is not None
    evaluate(b, partial(algebraic.rounded, "CAST_RINT"), *counted(b, count, out, buffer))


@lowers(records.sigmoid, exponentials.sigmoid)
@lowers(records.silu, exponentials.silu)
def logistic(formula: Formula, b: Emitter, dst: Out, src: In) -> None:
    evaluate(b, formula, dst, src, widens_half=False)
