"""Sums, maxima and minima along one axis of a tile."""

from ascendtile.diagnostics import Kind
from ascendtile.ir import Int, Region, same, show, simplify
from ascendtile.ops import reductions as records
from ascendtile.ops.checks import ArgumentError, require_dtype, require_room
from ascendtile.ops.dtypes import ALL_FLOATS
from ascendtile.ops.record import Anything, In, Out
from ascendtile.passes.emitter import Emitter

from ..vector.folding import ABSMAX, ABSSUM, MAX, MIN, SUM, Reduction, reduce_into
from ..vector.views import matrix
from .registry import lowers

_HOW = {
    records.reduce_sum: SUM,
    records.reduce_max: MAX,
    records.reduce_min: MIN,
    records.reduce_abssum: ABSSUM,
    records.reduce_absmax: ABSMAX,
}


def _lower(b: Emitter, how: Reduction, buffer: Region, out: Region, dim: int, clear: bool) -> None:
    require_dtype(out, *ALL_FLOATS)
    if len(buffer.extents) < 3 or buffer.extents[0] == 1:
        reduce_into(b, how, out, matrix(buffer), dim == -1, clear)
        return
    count = buffer.extents[1 if dim == -1 else 2]
    require_room(b, out, buffer.extents[0] * count)
    with b.loop(buffer.extents[0], "plane") as plane:
        source = matrix(buffer.with_axis(0, simplify(buffer.starts[0] + plane), 1))
        reduce_into(b, how, _plane_of(out, buffer.extents[0], plane, count), source, dim == -1, clear)


def _plane_of(out: Region, planes: Int, plane: Int, count: Int) -> Region:
    if len(out.extents) == 1:
        return out.with_axis(0, simplify(out.starts[0] + plane * count), count)
    axis = out.long_axes[0]
    if not same(out.extents[axis], planes):
        raise ArgumentError(Kind.SHAPE, f"{show(out)} needs a row for each of the {show(planes)} planes")
    return out.with_axis(axis, simplify(out.starts[axis] + plane), 1)


@lowers(records.reduce_sum, SUM)
@lowers(records.reduce_max, MAX)
@lowers(records.reduce_min, MIN)
@lowers(records.reduce_abssum, ABSSUM)
@lowers(records.reduce_absmax, ABSMAX)
def along_axis(
    how: Reduction,
    b: Emitter,
    buffer: In,
    out: Out,
    dim: int,
    *args: Anything,
    clear: bool,
    real_shape: Anything,
) -> None:
    _lower(b, how, buffer, out, dim, clear)


@lowers(records.reduce)
def reduce(
    b: Emitter, buffer: In, out: Out, reduce_type: str, dim: int, real_shape: Anything, clear: bool
) -> None:
    _lower(b, _HOW[records.REDUCTIONS_BY_NAME[reduce_type]], buffer, out, dim, clear)
