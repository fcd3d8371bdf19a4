"""Sums, maxima and minima along one axis of a tile."""

from ascendtile.diagnostics import Kind
from ascendtile.ir import Int, Region, same, show, simplify
from ascendtile.ops import reductions as records
from ascendtile.ops.checks import ArgumentError, require_dtype, require_room
from ascendtile.ops.dtypes import ALL_FLOATS
from ascendtile.ops.record import Anything, In, Out
from ascendtile.ops.shapes import is_contiguous
from ascendtile.passes.emitter import Emitter

from ..vector.folding import ABSMAX, ABSSUM, MAX, MIN, PRODUCT, SUM, Reduction, reduce_into
from ..vector.staging import packed
from ..vector.views import flat, matrix
from .registry import lowers

_HOW = {
    records.reduce_sum: SUM,
    records.reduce_product: PRODUCT,
    records.reduce_max: MAX,
    records.reduce_min: MIN,
    records.reduce_abssum: ABSSUM,
    records.reduce_absmax: ABSMAX,
}


def _lower(b: Emitter, how: Reduction, buffer: Region, out: Region, dim: int, clear: bool) -> None:
    if how.of_magnitudes:
        require_dtype(buffer, *ALL_FLOATS)
    require_dtype(out, *(ALL_FLOATS if buffer.dtype.is_float else (buffer.dtype,)))
    if len(buffer.extents) < 3 or buffer.extents[0] == 1:
        reduce_into(b, how, out, matrix(buffer), dim == -1, clear)
        return
    count = buffer.extents[1 if dim == -1 else 2]
    require_room(b, out, buffer.extents[0] * count)
    if dim == -1 and is_contiguous(buffer) and same(out.size, buffer.extents[0] * count):
        reduce_into(b, how, out, flat(buffer).reshaped(simplify(out.size), buffer.extents[2]), True, clear)
        return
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
@lowers(records.reduce_product, PRODUCT)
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


@lowers(records.reduce_groups)
def reduce_groups(b: Emitter, buffer: In, out: Out, reduce_type: str, size: int, dim: int) -> None:
    groups = packed(b, buffer).reshaped(simplify(out.size), size)
    reduce_into(b, _HOW[records.REDUCTIONS_BY_NAME[reduce_type]], out, groups, each_row=True)


@lowers(records.reduce)
def reduce(
    b: Emitter, buffer: In, out: Out, reduce_type: str, dim: int, real_shape: Anything, clear: bool
) -> None:
    _lower(b, _HOW[records.REDUCTIONS_BY_NAME[reduce_type]], buffer, out, dim, clear)
