"""Scratch that stands in for an operand which an instruction cannot take as it is."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ascendtile.hardware import DType
from ascendtile.ir import Region, simplify
from ascendtile.ops.shapes import is_contiguous
from ascendtile.passes.emitter import Emitter

from .converting import convert
from .overlap import is_shifted, may_overlap
from .rearranging.routes import copy_strided
from .repeats import move
from .views import View, flat, line, matched, max_size, scratch_like

PIECE_BYTES = 8192
"""An op that works through scratch takes about this much of a tile at a time."""


def packed(b: Emitter, region: Region) -> View:
    """A region's elements as one aligned row."""
    if is_contiguous(region) and flat(region).is_aligned:
        return flat(region)
    staged = _line_for(b, region)
    with matched(b, [region, _as_region(staged)]) as (source, target):
        if source.cols == 1 and source.rows != 1:
            copy_strided(b, target.flat(), source.flat(), source.pitch)
        else:
            move(b, target, source)
    return staged


@contextmanager
def written(
    b: Emitter, region: Region, apart: Sequence[View] = (), alongside: Sequence[View] = ()
) -> Iterator[View]:
    """Yields an aligned row whose elements end up in `region`.

    It shares no byte with the views in `apart`, and all or none with those `alongside`.
    """
    if is_contiguous(region):
        row = flat(region)
        clashes = any(may_overlap(row, view) for view in apart) or any(is_shifted(v, row) for v in alongside)
        if row.is_aligned and not clashes:
            yield row
            return
    staged = _line_for(b, region)
    yield staged
    unpack(b, region, staged)


def unpack(b: Emitter, region: Region, row: View) -> None:
    """Deal the elements of a row out over a region, in its dtype."""
    with matched(b, [region, _as_region(row)]) as (target, source):
        convert(b, target, source)


def _line_for(b: Emitter, region: Region) -> View:
    return line(b, max_size(region), region.dtype).part(cols=simplify(region.size))


def _as_region(row: View) -> Region:
    return Region(row.buffer, (row.offset,), (row.cols,))


def readable(b: Emitter, view: View, dtype: DType) -> View:
    """The view, or an aligned copy of it in `dtype`."""
    if view.is_aligned and view.dtype is dtype:
        return view
    staged = scratch_like(b, view, dtype)
    convert(b, staged, view)
    return staged
