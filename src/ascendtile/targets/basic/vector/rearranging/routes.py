"""Choosing the instructions for an affine copy by its structure.

Gather can do any copy, but is over ten times as slow as the instructions that stream. Each route returns
whether it applies, and hands the simpler copies that it is made of back to `rearrange`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES, Pipe
from ascendtile.hardware.dtypes import F16, U8, U16, U32, U64
from ascendtile.hardware.support import supports
from ascendtile.hardware.units import BLOCKS_PER_REPEAT
from ascendtile.ops.dtypes import words_of
from ascendtile.ops.permutations import PATTERNS
from ascendtile.passes.emitter import Emitter

from ...instructions import constant, struct
from ..views import View
from .batches import batching_of
from .blocks import keeps_lanes, move_lanes, spread
from .gathers import MAX_OFFSETS, gather, gather_blocks
from .nests import Axis, Nest, banded, dense_steps, looped, period, static_remainder
from .transposes import LIST, tiling_of, transpose

SCALAR_ELEMENTS = 16
"""Up to so many, building a table of offsets costs more than it saves."""
_BAND_BYTES, _SMALL_BAND_BYTES = 8192, 1024
"""A route that works through scratch takes about so much at a time, or the less if UB is short."""
_FEW_ELEMENTS = 512
"""Gather moves so many in the time that a route of several steps waits between them."""
_MANY_CALLS = 32
_SHORT_ROW = 64
"""For rows of fewer elements, a call or a masked block for each costs more than moving them."""


def copy_strided(b: Emitter, dst: View, src: View, step: Any = 1) -> None:
    """Copy to any place from rows at any place, whose elements are `step` apart."""
    both = Axis.of(dst.rows, dst.pitch, src.pitch, dst.max_rows), Axis.of(dst.cols, 1, step, dst.max_cols)
    static = [axis for axis in both if isinstance(axis.dst, int) and isinstance(axis.src, int)]
    nest = Nest(dst.buffer, dst.offset, src.buffer, src.offset, tuple(static))
    with looped(b, nest, [axis for axis in both if axis not in static]) as each:
        rearrange(b, each)


def rearrange(b: Emitter, nest: Nest) -> None:
    """No element that is read may be one that is written."""
    is_filled: ir.Cond = True
    for axis in nest.axes:
        is_filled = ir.both(is_filled, axis.extent > 0)
    if ir.simplify(is_filled) is False:
        return
    with b.when(is_filled):
        nest = _in_words(nest.normalised())
        _take_first(b, nest, (_by_scalars, _as_halves) if nest.dtype.bits == 8 else _ROUTES)


def _take_first(b: Emitter, nest: Nest, routes: Sequence[Callable[[Emitter, Nest], bool]]) -> None:
    for route in routes:
        if route(b, nest):
            return


def _band_bytes(b: Emitter) -> int:
    return _BAND_BYTES if b.has_room() else _SMALL_BAND_BYTES


def _in_words(nest: Nest) -> Nest:
    """The same copy in the widest unsigned words that the vector unit moves."""
    if nest.dtype.bits == 64:
        axes = (axis._replace(dst=2 * axis.dst, src=2 * axis.src) for axis in nest.axes)
        words = replace(nest.viewed_as(U32), dst_start=nest.dst_start * 2, src_start=nest.src_start * 2)
        return words.over(*axes, Axis.of(2, 1, 1)).normalised()
    inner, outer = nest.inner, nest.axes[:-1]
    counts = [
        nest.dst_start,
        nest.src_start,
        inner.extent,
        *(s for axis in outer for s in (axis.dst, axis.src)),
    ]
    if (
        nest.dtype.bits == 32
        or (inner.dst, inner.src) != (1, 1)
        or not all(ir.is_multiple(n, 2) for n in counts)
    ):
        return nest.viewed_as(U8 if nest.dtype.bits == 8 else words_of(nest.dtype))
    axes = (axis._replace(dst=axis.dst // 2, src=axis.src // 2) for axis in outer)
    words = nest.viewed_as(U16 if nest.dtype.bits == 8 else U32)
    words = replace(
        words, dst_start=ir.simplify(nest.dst_start // 2), src_start=ir.simplify(nest.src_start // 2)
    )
    return _in_words(words.over(*axes, inner.resized(inner.extent // 2, inner.most // 2)).normalised())


def _as_halves(b: Emitter, nest: Nest) -> bool:
    """The vector unit moves no single bytes, but float16 holds each exactly."""

    def fits(part: Nest) -> bool:
        return max(_reach(part, "dst"), _reach(part, "src")) <= _band_bytes(b) // F16.bytes

    def widened(ref: ir.Ref, reach: int, is_read: bool) -> tuple[ir.Ref, ir.Ref, ir.Int]:
        skipped = b.let("skipped", ref.offset % BLOCK_BYTES)
        count = b.let("count", skipped + ref.size)
        narrow = ir.Ref(ref.buffer, ir.simplify(ref.offset // BLOCK_BYTES * BLOCK_BYTES), count, ir.Mode.READ)
        wide = ir.Ref(b.scratch(reach + BLOCK_BYTES, F16, name="widened"), 0, count, ir.Mode.READ)
        if is_read:
            _cast(b, wide, narrow)
        return narrow, wide, skipped

    with banded(b, nest, fits) as part:
        has_gaps = not (part.is_dense and part.is_whole(part.dst_start))
        _, source, lead = widened(part.read(), _reach(part, "src"), True)
        target, result, start = widened(part.written(), _reach(part, "dst"), has_gaps)
        first = ir.simplify(lead + part.src_start - part.src_low)
        rearrange(b, Nest(result.buffer, start, source.buffer, first, part.axes))
        _cast(b, target, result)
    return True


def _reach(nest: Nest, side: str) -> int:
    return 1 + sum((axis.most - 1) * abs(getattr(axis, side)) for axis in nest.axes)


def _cast(b: Emitter, dst: ir.Ref, src: ir.Ref) -> None:
    b.instr(Pipe.V, "Cast", replace(dst, mode=ir.Mode.WRITE), src, constant("RoundMode::CAST_NONE"), src.size)


def _by_gathering_blocks(b: Emitter, nest: Nest) -> bool:
    """No stride runs backwards, so many short rows in reverse would otherwise take a call each."""
    inner, repeat = nest.inner, BLOCKS_PER_REPEAT * nest.per_block
    calls = math.prod(axis.most for axis in nest.axes if axis.src < 0)
    if calls < _MANY_CALLS or nest.most // calls > repeat or not all(axis.is_static for axis in nest.axes):
        return False
    is_blocks = inner.src == 1 and keeps_lanes(nest) and nest.is_whole(nest.dst_start, inner.extent)
    if not (is_blocks and nest.is_dense and nest.most % repeat == 0 and supports(b.chip.arch, "Gatherb")):
        return False
    with banded(b, nest, lambda part: part.most <= MAX_OFFSETS * nest.per_block) as part:
        if isinstance(part.size, int) and part.size % repeat == 0:
            gather_blocks(b, part)
        else:
            move_lanes(b, part)
    return True


def _by_strides(b: Emitter, nest: Nest) -> bool:
    if not keeps_lanes(nest):
        return False
    move_lanes(b, nest)
    return True


def _by_scalars(b: Emitter, nest: Nest) -> bool:
    # In a loop, the scalar unit would wait for the others each time, and so could not issue ahead of them.
    is_column = len(nest.axes) == 1 and nest.inner.dst == 1 < nest.inner.src and nest.is_whole(nest.dst_start)
    if nest.most > SCALAR_ELEMENTS or (b.is_repeated and is_column and nest.most > 2 and nest.dtype.bits > 8):
        return False
    with looped(b, nest, nest.axes) as at:
        b.store(at.dst, (at.dst_start,), ir.Load(at.src, (at.src_start,), at.dtype))
    return True


def _by_brcb(b: Emitter, nest: Nest) -> bool:
    """Where a block of the destination takes only one value, a block of its copies can be moved there."""
    inner, width = nest.inner, nest.per_block
    is_sparse = inner.dst >= width
    rows = nest.axes if is_sparse else nest.axes[:-1]
    is_ragged = not nest.is_whole(*(axis.dst for axis in rows)) and any(axis.src for axis in rows)
    if not (is_sparse or (inner.src == 0 and not (is_ragged and inner.most < _SHORT_ROW))):
        return False

    def count_of(part: Nest) -> int:
        return math.prod(axis.most for axis in part.axes if axis.src)

    with banded(b, nest, lambda part: count_of(part) <= _band_bytes(b) // BLOCK_BYTES) as part:
        dense = dense_steps([axis.most if axis.src else 1 for axis in part.axes])
        steps = [step if axis.src else 0 for axis, step in zip(part.axes, dense, strict=True)]
        room = ir.round_up(count_of(part), BLOCKS_PER_REPEAT)
        packing, _ = part.through(b.scratch(room, nest.dtype, name="values"), 0, steps)
        values = replace(packing.written(), mode=ir.Mode.READ)
        if part.is_whole(part.src_start) and all(axis.dst == axis.src for axis in packing.axes):
            values = packing.read()
        else:
            rearrange(b, packing)
        blocks = b.scratch(room * width, nest.dtype, name="per_row")
        _, outward = part.through(blocks, 0, [step * width for step in steps])
        is_exact = ir.is_multiple(values.size, BLOCKS_PER_REPEAT) and outward.is_dense
        if is_exact and inner.extent == width and all(steps[:-1]) and part.is_whole(part.dst_start):
            spread(b, part.written(), values)
        else:
            spread(b, ir.Ref(blocks, 0, room * width, ir.Mode.WRITE), values)
            move_lanes(b, outward)
    return True


def _once_for_all(b: Emitter, nest: Nest) -> bool:
    """What is repeated at whole blocks' distance is rearranged once, and then moved by strides."""
    outer = nest.axes[0]
    every = period(nest.per_block, outer.dst)
    if outer.src == 0 and 1 < every < outer.most // 2 and len(nest.axes) > 1 and nest.is_dense:
        groups, group = outer.split(every)
        with b.when(groups.extent > 0):
            if not _repeated(b, nest.with_axis(0, groups, group)):
                return False
        _finish(b, nest.part(0, groups.extent * every, outer.extent % every, every - 1))
        return True
    return _repeated(b, nest)


def _repeated(b: Emitter, nest: Nest) -> bool:
    repeats = [at for at, axis in enumerate(nest.axes) if axis.src == 0 and nest.is_whole(axis.dst)]
    once = nest.over(*nest.others(*repeats))
    if not repeats or nest.most - once.most < _FEW_ELEMENTS or not once.is_dense:
        return False
    with banded(b, once, lambda part: part.most * nest.dtype.bytes <= _band_bytes(b)) as part:
        scratch = b.scratch(part.most + nest.per_block, nest.dtype, name="repeated")
        phase = b.let("skipped", part.dst_start % nest.per_block)
        inward, outward = part.through(scratch, phase, [axis.dst for axis in part.axes])
        rearrange(b, inward)
        move_lanes(b, outward.over(*(nest.axes[at] for at in repeats), *outward.axes).normalised())
    return True


def _by_pattern(b: Emitter, nest: Nest) -> bool:
    """GatherMask packs every second or fourth element of aligned rows."""
    inner = nest.inner
    phase = static_remainder(nest.src_start, inner.src) if inner.src in (2, 4) else None
    if phase is None or inner.dst != 1 or not nest.is_whole(nest.src_start - phase, nest.dst_start):
        return False
    # GatherMask takes seven times as long over a block as a transpose does.
    if len(nest.axes) == 1 and _by_transposing_twice(b, nest, _FEW_ELEMENTS):
        return True
    rows = nest.axes[-2] if len(nest.axes) > 1 else None
    is_run = rows is not None and rows.src >= 0 and ir.same(rows.dst, inner.extent)
    is_run = is_run and b.chip.arch.counts_each_repeat
    outer = nest.axes[: -2 if is_run else -1]
    if not nest.is_whole(*(axis.src for axis in nest.axes[:-1]), *(axis.dst for axis in outer)):
        return False
    if outer and nest.over(*nest.axes[len(outer) :]).most < _SHORT_ROW:
        return b.chip.arch.counts_each_repeat and _packed_first(b, nest)
    number = next(number for number, *kept in PATTERNS.values() if kept == [inner.src, phase])
    with b.unordered(), looped(b, nest.over(*nest.axes[len(outer) :]), outer) as each:
        times, stride = (rows.extent, rows.src // nest.per_block) if rows and is_run else (1, 0)
        strides = {"src0RepeatStride": stride, "src1RepeatStride": 0}
        params = struct("GatherMaskParams", src0BlockStride=1, repeatTimes=times, **strides)
        source = each.read()
        size = ir.simplify(ir.round_up(source.size + phase, nest.per_block))
        source = replace(source, offset=ir.simplify(source.offset - phase), size=size)
        count = ir.simplify((inner.extent - 1) * inner.src + phase + 1)
        kept = ir.Local(U64.cpp, "kept", 0)
        b.instr(Pipe.V, "GatherMask", each.written(), source, ir.cast(number, U8), True, count, params, kept)
    return True


def _packed_first(b: Emitter, nest: Nest) -> bool:
    """Short rows that lie apart are packed into scratch many at a time, if they can be moved from there."""
    rows, inner = nest.axes[-2:]
    if rows.src < 0 or not inner.is_static or not nest.is_whole(inner.extent) or rows.dst == inner.extent:
        return False
    with (
        looped(b, nest.over(rows, inner), nest.axes[:-2]) as each,
        banded(b, each, lambda part: part.most * nest.dtype.bytes <= _band_bytes(b)) as part,
    ):
        scratch = b.scratch(part.most, nest.dtype, name="packed")
        for half in part.through(scratch, 0, dense_steps([axis.most for axis in part.axes])):
            rearrange(b, half)
    return True


def _by_transposing(b: Emitter, nest: Nest, reads_padding: bool = False) -> bool:
    tiling = tiling_of(nest)
    if tiling is None:
        return False
    transpose(b, tiling)
    for edge in tiling.edges:
        _finish(b, edge, reads_padding)
    return True


_by_transposing_blocks = partial(_by_transposing, reads_padding=True)


def _by_padded_tiles(b: Emitter, nest: Nest) -> bool:
    """A transpose with less than a block along one side fills whole tiles in scratch first."""
    width, last = nest.per_block, len(nest.axes) - 1
    along = next((at for at, axis in enumerate(nest.axes[:-1]) if axis.src == 1), None)
    if along is None or nest.inner.dst != 1 or not nest.is_whole(nest.dst_start, nest.src_start):
        return False
    is_aligned = nest.is_whole(*(axis.dst for axis in nest.axes[:-1]), *(it.src for it in nest.others(along)))
    short = along if nest.axes[along].most < width else last
    if not is_aligned or nest.axes[short].most >= width:
        return False
    whole = nest.with_axis(short, nest.axes[short]._replace(extent=width, most=width))
    rest = nest.over(*nest.others(along, last), nest.axes[along + last - short])
    most = max(_band_bytes(b) // BLOCK_BYTES, 2 * LIST)
    if tiling_of(whole) is None and short == last:
        return False
    with banded(b, rest, lambda part: part.most <= most) as band:
        axes = sorted([*band.axes, nest.axes[short]], key=lambda axis: -axis.dst)
        sizes = [
            ir.round_up(it.most, width) if it.dst == 1 or it is nest.axes[short] else it.most for it in axes
        ]
        scratch = b.scratch(math.prod(sizes), nest.dtype, name="tiles")
        inward, outward = band.over(*axes).through(scratch, 0, dense_steps(sizes))
        _transpose_padded(b, inward, axes.index(nest.axes[short]))
        move_lanes(b, outward.normalised())
    return True


def _transpose_padded(b: Emitter, nest: Nest, short: int) -> None:
    """The source's blocks are read whole. A list that is short of blocks takes its last one again."""
    axis = nest.axes[short]
    whole = nest.with_axis(short, axis._replace(extent=nest.per_block, most=nest.per_block))
    if axis.src == 1:
        _take_first(b, whole.normalised(), (_by_transposing_blocks, _by_padded_tiles, _by_gathering))
        return
    tiling = tiling_of(whole)
    if tiling is None or tiling.edges:
        gather(b, nest.normalised())
    else:
        transpose(b, replace(tiling, last=axis.extent - 1))


def _finish(b: Emitter, edge: Nest, reads_padding: bool = False) -> None:
    """Copy what a faster route has left. Only the vector unit may move lanes that nothing has written."""
    routes = _by_scalars, _by_pattern, _by_padded_tiles, _by_gathering
    if edge.size != 0:
        with b.when(edge.size > 0):
            _take_first(b, edge.normalised(), routes[reads_padding:])


def _by_transposing_twice(b: Emitter, nest: Nest, fewest: int = 2 * _FEW_ELEMENTS) -> bool:
    """Any order within the parts of a batch, such as pairs that swap or rows that move off their blocks."""
    batching = batching_of(nest) if nest.most >= fewest and b.has_room() else None
    if batching is None:
        return False
    within = nest.over(*batching.within).normalised()
    tiling = tiling_of(batching.turned(batching.batches, nest.src)[1].normalised())
    is_regular = tiling is not None and not (tiling.edges and within.is_dense)
    if not (is_regular or within.is_dense):
        return False
    size = max(batching.width, within.most) * LIST
    most = max(_band_bytes(b) // nest.dtype.bytes // size, 1)
    with b.when(batching.batches.size > 0), banded(b, batching.batches, lambda it: it.most <= most) as band:
        inward, outward = batching.turned(
            band, b.scratch(band.most * batching.width * LIST, nest.dtype, name="turned")
        )
        steps = [inward, outward] if is_regular else [inward, *_ordered_first(b, outward, len(band.axes))]
        for step in steps:
            _take_first(
                b, step.normalised(), (_by_strides, _by_transposing_blocks, _by_padded_tiles, _by_gathering)
            )
    _finish(b, batching.edge)
    return True


def _ordered_first(b: Emitter, nest: Nest, at: int) -> tuple[Nest, Nest]:
    """Put the turned elements in the destination's order, so that a plain transpose is left.

    The axis `at` runs over the parts of a batch.
    """
    batches, within = nest.axes[:at], nest.axes[at + 1 :]
    size = nest.over(*within).most * LIST
    outer = [step * size for step in dense_steps([axis.most for axis in batches])]
    scratch = b.scratch(nest.most, nest.dtype, name="ordered")
    return nest.through(scratch, 0, [*outer, 1, *(axis.dst * LIST for axis in within)])


def _with_gaps_filled(b: Emitter, nest: Nest) -> bool:
    """Elements that go a few lanes apart are first repeated into the gaps, in scratch."""
    inner, width = nest.inner, nest.per_block
    skipped = static_remainder(nest.dst_start, width)
    if not 1 < inner.dst < width or skipped is None or skipped >= inner.dst or nest.most < _FEW_ELEMENTS:
        return False
    if not nest.is_whole(*(axis.dst for axis in nest.axes[:-1])):
        return False
    most = _band_bytes(b) // nest.dtype.bytes // inner.dst
    with banded(b, nest, lambda part: part.most <= most) as part:
        if not part.is_whole(part.dst_start - skipped):
            gather(b, part)
            return True
        sizes = [*(axis.most for axis in part.axes[:-1]), ir.round_up(part.inner.most * inner.dst, width)]
        scratch = b.scratch(math.prod(sizes), nest.dtype, name="spread")
        inward, outward = part.through(scratch, 0, [*dense_steps(sizes)[:-1], inner.dst])
        rearrange(b, inward.over(*inward.axes, Axis.of(inner.dst, 1, 0)))
        move_lanes(b, replace(outward, src_start=skipped).normalised())
    return True


def _by_gathering(b: Emitter, nest: Nest) -> bool:
    gather(b, nest)
    return True


_ROUTES = (
    _by_gathering_blocks,
    _by_strides,
    _by_scalars,
    _by_brcb,
    _once_for_all,
    _by_pattern,
    _by_transposing,
    _with_gaps_filled,
    _by_transposing_twice,
    _by_padded_tiles,
    _by_gathering,
)
