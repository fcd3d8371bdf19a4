"""How the elements of a region of a row-major buffer lie in memory."""

from typing import Any, NamedTuple

from ascendtile.diagnostics import Error, Kind
from ascendtile.ir import Region, same, show, simplify


class MatrixShape(NamedTuple):
    rows: Any
    cols: Any
    pitch: Any


def _runs(region: Region) -> list[tuple[Any, Any]]:
    """The extent and stride of each long axis, with contiguous axes merged."""
    merged: list[tuple[Any, Any]] = []
    for extent, stride in reversed(list(zip(region.extents, region.buffer.strides, strict=True))):
        if extent == 1:
            continue
        if merged and same(merged[0][0] * merged[0][1], stride):
            merged[0] = (simplify(merged[0][0] * extent), merged[0][1])
        else:
            merged.insert(0, (extent, stride))
    return merged


def is_contiguous(region: Region) -> bool:
    return [stride for _, stride in _runs(region)] in ([], [1])


def reach_of(region: Region) -> Any:
    """The elements of a row-major buffer from a region's first to its last."""
    return simplify(region.buffer.offset(tuple(extent - 1 for extent in region.extents)) + 1)


def start_of(region: Region) -> Any:
    return simplify(region.buffer.offset(region.starts))


def matrix_shape(region: Region) -> MatrixShape:
    """The last axis gives the columns, and all the other axes give the rows."""
    last = len(region.extents) - 1
    rows = _runs(region.with_axis(last, region.starts[last], 1)) or [(1, region.buffer.shape[last])]
    if len(rows) > 1:
        cause = f"the rows of {show(region)} are not evenly spaced, which this op needs"
        raise Error(Kind.SHAPE, cause, remedy="loop over its first axis")
    return MatrixShape(rows[0][0], region.extents[last], rows[0][1])


def row_axis(region: Region) -> int | None:
    """The axis of a copy's rows: the innermost long axis before the last, or else the last axis but one."""
    moving = [axis for axis in region.long_axes if axis < len(region.extents) - 1]
    return moving[-1] if moving else len(region.extents) - 2 if len(region.extents) > 1 else None
