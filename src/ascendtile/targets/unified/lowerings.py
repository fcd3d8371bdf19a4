"""The lowerings that differ from the basic target's, since these chips saturate where the A2 overflows."""

from ascendtile.hardware import DType
from ascendtile.ops import functions
from ascendtile.ops.record import In, Out
from ascendtile.passes.emitter import Emitter

from ..basic import lowerings
from ..basic.formulas.exponentials import sigmoid
from ..basic.lowerings.functions import evaluate
from ..basic.vector.terms import Term


def _silu(dtype: DType, x: Term) -> Term:
    """A quotient by `exp(-x)` would not go to zero once that stops at the largest number."""
    return x * sigmoid(dtype, x)


def silu(b: Emitter, dst: Out, src: In) -> None:
    evaluate(b, _silu, dst, src)


LOWERINGS = {**lowerings.LOWERINGS, functions.silu: silu}
