"""Powers, of floats and of integers."""

import math
from functools import partial
from typing import Any

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F32, I32, I64
from ascendtile.ir import Const, cast
from ascendtile.ops import elementwise as records
from ascendtile.ops.checks import require_held
from ascendtile.ops.record import InOrNumber, InOrScalar, Out
from ascendtile.passes.emitter import Emitter

from ..formulas.exponentials import power_of, to_the_power
from ..formulas.powers import MOST_SQUARED, float_power, integer_power
from ..vector.evaluation import compute
from ..vector.integer_maths import long_power
from ..vector.operands import operands
from .functions import evaluate
from .registry import lowers


def _known(value: Any, dtype: DType) -> Any:
    """The value of a constant, or else NaN, which fails every test."""
    known = cast(value, dtype) if isinstance(value, Const | int | float) else None
    return known.value if isinstance(known, Const) else math.nan


@lowers(records.power)
def power(b: Emitter, dst: Out, src0: InOrNumber, src1: InOrScalar) -> None:
    if dst.dtype is I64:
        with operands(b, dst, src0, src1) as (target, *values):
            compute(b, target, values, long_power)
        return
    dtype = F32 if dst.dtype.is_float else I32
    for source in (src0, src1):
        require_held(b, source, dtype)
    base, exponent = _known(src0, dtype), _known(src1, dtype)
    if dtype is F32 and 0 < base < math.inf and base != 1:
        evaluate(b, partial(power_of, base), dst, src1)
    elif (-MOST_SQUARED if dtype is F32 else 0) <= exponent <= MOST_SQUARED:
        evaluate(b, partial(to_the_power, exponent), dst, src0)
    else:
        evaluate(b, float_power if dtype is F32 else integer_power, dst, src0, src1, room=2)
