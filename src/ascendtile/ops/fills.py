"""Setting a tile to one value."""

from ascendtile.diagnostics import Error, Kind
from ascendtile.ir import Region, show

from .emitter import Emitter
from .lowering.vector import fill_view
from .lowering.views import flat, matched
from .record import InOrScalar, Out, Rows, op


@op("tile.fill", rows=Rows.INDEPENDENT, reference=lambda value: value)
def fill(b: Emitter, buffer: Out, value: InOrScalar) -> None:
    """Set every element to `value`, a scalar or a tile of one element."""
    if isinstance(value, Region):
        if value.size != 1:
            raise Error(Kind.SHAPE, f"the value to fill with must be one element, but {show(value)} is not")
        value = flat(value).load(0, 0)
    scalar = b.read_now(value)
    with matched(b, [buffer]) as (dst,):
        fill_view(b, dst, scalar)


@op("tile.clear", rows=Rows.INDEPENDENT, reference=lambda: 0)
def clear(b: Emitter, buffer: Out) -> None:
    """Set every element to zero."""
    fill(b, buffer, 0)
