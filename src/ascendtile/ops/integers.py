"""Integer division, common divisors, and the cast that `T.Parallel` uses."""

from typing import Any

import numpy as np

from ascendtile.hardware.dtypes import I16, I32, I64

from .checks import require_a_tile
from .dtypes import WORDS
from .record import In, InOrNumber, InOrScalar, Out, Rows, op


@op("tile.convert", rows=Rows.INDEPENDENT, reference=lambda x: x, keeps_zeros=True, public=False)
def convert(dst: Out, src: In, fits: bool = False) -> None:
    """`T.cast` of each element, between any two dtypes: integers wrap, and floats are truncated.

    With `fits`, the new dtype is known to hold every value, which takes fewer instructions.
    """


_DIVISION: dict[str, Any] = {"dtypes": WORDS, "rows": Rows.INDEPENDENT, "broadcasts": True}


@op("tile.floordiv", reference=np.floor_divide, operator="//", **_DIVISION)
def floordiv(dst: Out, src0: In, src1: InOrScalar) -> None:
    """`src0 // src1`, rounded down. Where a tile holds a zero divisor, the result means nothing."""


@op("tile.floormod", reference=np.mod, operator="%", **_DIVISION)
def floormod(dst: Out, src0: In, src1: InOrScalar) -> None:
    """`src0 % src1`, with the sign of `src1`. Where a tile holds a zero divisor, the result means nothing."""


@op(
    "tile.gcd",
    dtypes=(I16, I32, I64),
    rows=Rows.INDEPENDENT,
    broadcasts=True,
    reference=np.gcd,
    operator="gcd",
    prepare=require_a_tile,
)
def gcd(dst: Out, src0: InOrNumber, src1: InOrScalar) -> None:
    """The greatest common divisor. Its time depends on the pair in the tile that takes the most steps."""
