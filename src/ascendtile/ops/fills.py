"""Setting a tile to one value."""

import numpy as np

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware.dtypes import I32, U8, U16
from ascendtile.ir import Const, Region, Value, binary, cast, is_multiple, show

from .emitter import Emitter
from .record import InOrScalar, Out, Rows, op
from .vector import elementwise, for_each_element
from .views import View, flat, matched


def fill_view(b: Emitter, dst: View, value: Value) -> None:
    scalar = b.read_now(cast(value, dst.dtype))
    dst = dst.flat() if dst.is_dense else dst
    if dst.is_aligned and dst.dtype.bits in (16, 32):
        elementwise(b, "Duplicate", dst, [], scalar)
    elif dst.is_aligned and dst.dtype.bits == 8 and is_multiple(dst.cols, 2):
        elementwise(b, "Duplicate", dst.viewed_as(U16), [], binary("*", cast(cast(scalar, U8), U16), 0x101))
    elif dst.is_aligned and dst.dtype.bits == 64 and isinstance(scalar, Const) and scalar.value in (0, -1):
        elementwise(b, "Duplicate", dst.viewed_as(I32), [], cast(scalar, I32))
    else:
        for_each_element(b, dst, lambda row, col: scalar)


@op("tile.fill", rows=Rows.INDEPENDENT, reference=lambda value: np.asarray(value))
def fill(b: Emitter, buffer: Out, value: InOrScalar) -> None:
    """Set every element to `value`, a scalar or a tile of one element."""
    if isinstance(value, Region):
        if value.size != 1:
            raise Error(Kind.SHAPE, f"the value to fill with must be one element, but {show(value)} is not")
        value = flat(value).load(0, 0)
    scalar = b.read_now(value)
    with matched(b, [buffer]) as (dst,):
        fill_view(b, dst, scalar)


@op("tile.clear", rows=Rows.INDEPENDENT, reference=lambda: np.asarray(0))
def clear(b: Emitter, buffer: Out) -> None:
    """Set every element to zero."""
    fill(b, buffer, 0)
