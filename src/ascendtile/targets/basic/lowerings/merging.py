"""Sorting rows of scores into float32 pairs, by runs of 32 and then by merges."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Pipe
from ascendtile.hardware.dtypes import F32, U16, U32
from ascendtile.ops.sorting import RECORD_BYTES, RUN
from ascendtile.passes.emitter import Emitter

from ..instructions import MAX_REPEATS, struct
from ..vector.converting import convert
from ..vector.repeats import fill_view, move
from ..vector.views import View, line, view_of
from .sequences import progression

_WAYS, _MAX_LIST = 4, 4095
BAND_SCORES = 1024
"""Rows of up to so many scores are sorted several at a time."""


def sort_runs(b: Emitter, dst: View, scores: View, indices: View) -> None:
    """Sort each 32 scores into records."""
    per_record = RECORD_BYTES // dst.dtype.bytes
    with b.chunks(scores.cols // RUN, MAX_REPEATS, "part") as (first, runs), b.when(runs > 0):
        start, count = first * RUN, runs * RUN
        target = dst.part(col=start * per_record, cols=count * per_record).ref(ir.Mode.WRITE)
        sources = (view.part(col=start, cols=count).ref() for view in (scores, indices.viewed_as(U32)))
        b.instr(Pipe.V, "Sort32", target, *sources, runs)


def merge(
    b: Emitter, dst: View, lists: Sequence[View], ways: "ir.Int | None" = None, repeats: ir.Int = 1
) -> None:
    """Merge two to four rows of float32 pairs, or the first `ways` of them; repeats take adjacent rows."""
    lengths = [ir.simplify(view.cols // 2) for view in lists] + [0] * (_WAYS - len(lists))
    total = ir.simplify(sum(view.cols for view in lists))
    refs = [view.part(cols=(repeats - 1) * total + view.cols).ref() for view in lists]
    sources = dict(zip(("src1", "src2", "src3", "src4"), refs + refs[:1] * _WAYS, strict=False))
    info = struct(
        "MrgSort4Info",
        elementLengths=ir.Local(U16.cpp, "lengths", tuple(ir.cast(length, U16) for length in lengths)),
        ifExhaustedSuspension=False,
        validBit=ir.simplify(ir.plain(ir.binary("<<", 1, len(lists) if ways is None else ways)) - 1),
        repeatTimes=repeats,
    )
    target = dst.part(cols=total * repeats).ref(ir.Mode.WRITE)
    b.instr(Pipe.V, "MrgSort", target, struct("MrgSortSrcList<float>", **sources), info)


def _split(view: View, size: int) -> list[View]:
    """A row in parts of `size` elements, of which any at the end may turn out empty."""
    starts = [ir.minimum(start, view.cols) for start in range(0, view.max_cols, size)]
    return [view.part(col=start, cols=ir.minimum(view.cols - start, size)) for start in starts]


def merge_long(b: Emitter, dst: View, lists: Sequence[View]) -> None:
    """The parts of a sorted list are sorted lists, which gets round the limit on their length."""
    parts = [part for view in lists for part in _split(view, 2 * _MAX_LIST)]
    if len(parts) > _WAYS:
        cause = f"these lists do not fit one merge, which takes {_WAYS} of at most {_MAX_LIST} pairs"
        raise Error(Kind.SHAPE, cause, remedy="merge fewer at a time")
    merge(b, dst, parts)


def _merge_pass(b: Emitter, dst: View, src: View, run: int) -> None:
    """Make sorted runs of four times `run` pairs from runs of `run`."""
    size = 2 * run
    if run > _MAX_LIST:
        merge_long(b, dst, _split(src, size))
        return
    groups = b.let("groups", src.cols // (_WAYS * size))
    with b.when(groups > 0):
        merge(b, dst, [src.part(col=way * size, cols=size) for way in range(_WAYS)], repeats=groups)
    rest = src.part(col=groups * _WAYS * size, cols=b.let("rest", src.cols % (_WAYS * size)))
    target = dst.part(col=groups * _WAYS * size, cols=rest.cols)
    with b.when(rest.cols > size):
        merge(b, target, _split(rest, size), ways=ir.simplify(ir.ceil_div(rest.cols, size)))
    with b.unless(rest.cols > size):
        move(b, target, rest)


def sorted_pairs(b: Emitter, src: View, first_index: ir.Int = 0, room: View | None = None) -> View:
    """The pairs of a row, padded with -inf to whole runs. They end up in `room` if there is one."""
    most, count = ir.round_up(src.max_cols, RUN), b.let("padded", ir.round_up(src.cols, RUN))
    runs = _run_lengths(most)
    result, spare = room or line(b, 2 * most, F32, "pairs"), line(b, 2 * most, F32, "pairs")
    current, other = (spare, result) if len(runs) % 2 else (result, spare)
    indices = other.part(cols=count)
    progression(b, indices, first_index)
    scores = src
    if not (src.dtype is F32 and src.is_aligned and ir.is_multiple(src.cols, RUN)):
        scores = other.part(col=count, cols=count)
        if not ir.is_multiple(src.cols, RUN):
            with b.when(count > 0):
                fill_view(b, scores.part(col=count - RUN, cols=RUN), -math.inf)
        convert(b, scores.part(cols=src.cols), src)
    sort_runs(b, current, scores, indices)
    for run in runs:
        _merge_pass(b, other, current.part(cols=2 * count), run)
        current, other = other, current
    return current.part(cols=2 * count)


@contextmanager
def sorted_bands(b: Emitter, src: View, best: int) -> Iterator[tuple[ir.Int, View]]:
    """Yields the first row of each band, and a row of pairs for each of its rows, whose `best` are sorted."""
    width = ir.round_up(src.max_cols, RUN)
    band = min(src.max_rows, max(BAND_SCORES // width, 1))
    indices = view_of(b.scratch((band, width), F32, name="indices"))
    progression(b, indices.part(0, 1), 0)
    if band > 1:
        move(b, indices.part(1), indices.repeated(band - 1, width))
    with b.chunks(src.rows, band, "band") as (row, rows):
        current, other = (line(b, band * 2 * width, F32, "pairs").reshaped(rows, 2 * width) for _ in range(2))
        scores = src.part(row, rows)
        if not (src.dtype is F32 and src.is_aligned and src.is_dense and src.cols == width):
            scores = other.reshaped(rows, width)
            if src.cols != width:
                fill_view(b, scores, -math.inf)
            convert(b, scores.part(cols=src.cols), src.part(row, rows))
        sort_runs(b, current.flat(), scores.flat(), indices.flat())
        for run in _run_lengths(width):
            _merge_rows(b, other, current, run, best)
            current, other = other, current
        yield row, current


def _merge_rows(b: Emitter, dst: View, src: View, run: int, best: int) -> None:
    """A pass of merges in each row. Only the `best` of a run can be among the best of all."""
    size, group = 2 * run, 2 * run * _WAYS
    if best >= run and src.cols % group == 0:
        _merge_pass(b, dst.flat(), src.flat(), run)
        return

    def merge_group(row: ir.Int, col: ir.Int, cols: int) -> None:
        lists = [
            view.part(cols=min(view.cols, 2 * best)) for view in _split(src.part(row, 1, col, cols), size)
        ]
        if len(lists) > 1:
            merge(b, dst.part(row, 1, col), lists)
        else:
            move(b, dst.part(row, 1, col, lists[0].cols), lists[0])

    groups, rest = divmod(src.cols, group)
    with b.unordered(), b.loop(src.rows, "row") as row:
        if groups:
            with b.loop(groups, "group") as at:
                merge_group(row, at * group, group)
        if rest:
            merge_group(row, groups * group, rest)


def _run_lengths(scores: int) -> list[int]:
    """The length of the sorted runs before each pass of merges."""
    return [RUN * _WAYS**k for k in range(math.ceil(math.log2(scores // RUN) / 2))]
