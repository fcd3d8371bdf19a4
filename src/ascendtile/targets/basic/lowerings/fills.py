"""Setting a tile to one value."""

from ascendtile.diagnostics import Error, Kind
from ascendtile.ir import Region, show
from ascendtile.ops import fills as records
from ascendtile.ops.record import InOrScalar, Out
from ascendtile.passes.emitter import Emitter

from ..vector.repeats import fill_view
from ..vector.views import flat, matched
from .registry import lowers


@lowers(records.fill)
def fill(b: Emitter, buffer: Out, value: InOrScalar) -> None:
    if isinstance(value, Region):
        if value.size != 1:
            raise Error(Kind.SHAPE, f"the value to fill with must be one element, but {show(value)} is not")
        value = flat(value).load(0, 0)
    scalar = b.read_now(value)
    with matched(b, [buffer]) as (dst,):
        fill_view(b, dst, scalar)


@lowers(records.clear)
def clear(b: Emitter, buffer: Out) -> None:
    fill(b, buffer, 0)
