"""Setting a tile to one value, or to an arithmetic progression."""

from ascendtile.hardware.dtypes import BF16, F16, F32, I16, I32, I64, U16, U32

from .effects import counted_effects, with_count
from .record import InOrScalar, MaybeCount, Out, Rows, Scalar, op


@op("tile.fill", rows=Rows.INDEPENDENT, reference=lambda value: value)
def fill(buffer: Out, value: InOrScalar) -> None:
    """Set every element to `value`, a scalar or a tile of one element."""


@op("tile.clear", rows=Rows.INDEPENDENT, reference=lambda: 0)
def clear(buffer: Out) -> None:
    """Set every element to zero."""


_DTYPES = (F16, BF16, F32, I16, U16, I32, U32, I64)


@op("tile.createvecindex", dtypes=_DTYPES)
def createvecindex(dst: Out, firstValue: Scalar) -> None:
    """Number the elements, row after row, from `firstValue`. The dtype must hold each number exactly."""


@op("tile.arith_progression", dtypes=_DTYPES, prepare=with_count, effects=counted_effects)
def arith_progression(buffer: Out, first_value: Scalar, diff_value: Scalar, count: MaybeCount = None) -> None:
    """Set element `k` of the first `count`, or else of all, to `first_value + k * diff_value`.

    The dtype must hold consecutive whole numbers exactly, as for `createvecindex`.
    """
