"""Copies by TransDataTo5HD, which turns sixteen blocks from anywhere so that their lanes become blocks."""

from dataclasses import dataclass
from typing import Any

from ascendtile import ir
from ascendtile.hardware import Pipe
from ascendtile.passes.emitter import Emitter

from ...instructions import MAX_REPEATS, struct
from .nests import Axis, Nest, chunked, looped

LIST = 16
"""The blocks that one repeat takes."""
_MAX_STRIDE = 65535


@dataclass(frozen=True, slots=True)
class Tiling:
    tiles: Nest
    """An iteration for each repeat."""
    lanes: Axis
    """Runs along a block of the source."""
    listed: tuple[Axis, ...]
    """Run over the sixteen blocks, the fastest first."""
    edges: tuple[Nest, ...]
    """What the whole tiles leave."""
    last: ir.Int = LIST
    """Beyond this iteration of the fastest listed axis, the source is not read."""


def tiling_of(nest: Nest) -> Tiling | None:
    """The tiles of a nest with one axis along the source's blocks, and others along the destination's."""
    width = nest.per_block
    along = next((at for at, axis in enumerate(nest.axes) if axis.src == 1 and axis.most >= width), None)
    if along is None or not nest.is_whole(nest.dst_start, nest.src_start, nest.axes[along].dst):
        return None
    edges: list[Nest] = []
    taken: list[Axis] = []

    def take(at: int, size: int) -> None:
        nonlocal nest
        axis = nest.axes[at]
        groups, group = axis.split(size)
        if not ir.is_multiple(axis.extent, size):
            edge = nest.part(at, groups.extent * size, axis.extent % size, size - 1)
            edges.append(edge.over(*edge.axes, *taken))
        nest = nest.with_axis(at, groups)
        taken.append(group)

    take(along, width)
    count = 1
    while count < LIST:
        found = _next_listed(nest, count)
        if found is None:
            return None
        take(*found)
        count *= found[1]
    tiles = [axis for axis in nest.axes if axis.extent != 1]
    steps = [step for axis in tiles for step in (axis.dst, axis.src)]
    if not nest.is_whole(*steps, *(axis.src for axis in taken[1:])):
        return None
    return Tiling(nest.over(*tiles), taken[0], tuple(taken[1:]), tuple(edges))


def _next_listed(nest: Nest, count: int) -> tuple[int, int] | None:
    """An axis that carries on a list of `count` blocks, and by what factor.

    The first of the list fill a block of the destination. For 32-bit types, the rest fill any other.
    """
    if count < nest.per_block:
        at = next((at for at, axis in enumerate(nest.axes) if axis.dst == count and axis.most > 1), None)
        if at is None:
            return None
        axis, wanted = nest.axes[at], nest.per_block // count
        if axis.most >= wanted:
            return at, wanted
        return (at, axis.extent) if axis.is_static and wanted % axis.extent == 0 else None
    usable = [at for at, axis in enumerate(nest.axes) if axis.most > 1 and nest.is_whole(axis.dst, axis.src)]
    even = [at for at in usable if ir.is_multiple(nest.axes[at].extent, 2)]
    if even:
        return even[-1], 2
    return (max(usable, key=lambda at: nest.axes[at].most), 2) if usable else None


def transpose(b: Emitter, tiling: Tiling) -> None:
    """Copy the whole tiles. The repeats run along the longest axis."""
    nest = tiling.tiles.over(*tiling.tiles.axes, Axis.of(1, 0, 0))
    most = _MAX_STRIDE * nest.per_block
    usable = [at for at, axis in enumerate(nest.axes) if 0 <= axis.src <= most and axis.dst <= most]
    down = max(usable, key=lambda at: nest.axes[at].most)
    with (
        b.unordered(),
        b.when(nest.axes[down].extent > 0),
        looped(b, nest.over(nest.axes[down]), nest.others(down)) as each,
        chunked(b, each, 0, MAX_REPEATS) as part,
    ):
        _issue(b, part, tiling)


def _issue(b: Emitter, nest: Nest, tiling: Tiling) -> None:
    width, repeats, (fastest, *slower) = nest.per_block, nest.inner, tiling.listed
    places = [(at * fastest.dst, ir.minimum(at, tiling.last) * fastest.src) for at in range(fastest.most)]
    for axis in slower:
        places = [
            (dst + at * axis.dst, src + at * axis.src) for at in range(axis.most) for dst, src in places
        ]
    targets = [lane * tiling.lanes.dst + dst for lane in range(width) for dst, _ in places[::width]]
    lists = (
        _list("to", nest.written(), targets, width),
        _list("from", nest.read(), [src for _, src in places], width),
    )
    # With a single repeat, the instruction would start one stride past the addresses.
    dst_stride, src_stride = (
        ir.plain(ir.select(ir.equal(repeats.extent, 1), 0, step // width))
        for step in (repeats.dst, repeats.src)
    )
    halves_of_bytes = {"dstHighHalf": False, "srcHighHalf": False}
    strides = {"dstRepStride": dst_stride, "srcRepStride": src_stride}
    params = struct("TransDataTo5HDParams", **halves_of_bytes, repeatTimes=repeats.extent, **strides)
    b.instr(Pipe.V, "TransDataTo5HD", *lists, params, template=(nest.dtype.cpp,))


def _list(name: str, first: ir.Ref, offsets: list[Any], width: int) -> ir.Local:
    size = ir.simplify(first.size + width - 1)
    refs = tuple(ir.Ref(first.buffer, ir.simplify(first.offset + at), size, first.mode) for at in offsets)
    return ir.Local(f"AscendC::LocalTensor<{first.buffer.dtype.cpp}>", name, refs)
