"""Choosing between two tiles by a comparison, whose bits never leave the op."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ascendtile.hardware import BLOCK_BYTES, Pipe
from ascendtile.hardware.dtypes import F16, F32, I32, U8
from ascendtile.hardware.units import BLOCKS_PER_REPEAT
from ascendtile.ir import (
    Broadcast,
    Mode,
    Region,
    bounds,
    cast,
    ceil_div,
    is_multiple,
    proves,
    round_up,
    simplify,
)
from ascendtile.ops import parallel as records
from ascendtile.ops.dtypes import lanes_of
from ascendtile.ops.masks import WITH_TILE
from ascendtile.ops.record import InOrScalar, Out
from ascendtile.passes.emitter import Emitter

from ..instructions import constant
from ..vector.lanewise import leave_whole, view_behind
from ..vector.operands import flattened, is_tile, operands, splat
from ..vector.repeats import MAX_REPEAT_STRIDE, aligned, fill_view, move, repeat_params
from ..vector.views import RowValues, Source, View, line, view_of
from .masks import reserved_space
from .registry import lowers

_BAND = 248
"""The most repeats of one call. It is a multiple of eight, so that the bits of the next start on a block."""


class _Patch(NamedTuple):
    """A part of a tile that one call covers, with a repeat for each of its `repeats` runs of `width`."""

    row: Any
    col: Any
    repeats: Any
    width: Any
    runs_along_row: bool
    first_byte: Any
    """Where its bits start."""

    def of(self, source: Source) -> Source:
        if isinstance(source, RowValues):
            blocks = source.blocks.part(self.row, self.repeats)
            return RowValues(blocks.repeated(self.repeats, blocks.cols) if self.runs_along_row else blocks)
        if self.runs_along_row:
            return source.part(self.row, 1, self.col).reshaped(self.repeats, self.width)
        return source.part(self.row, self.repeats, self.col, self.width)


class _Patches:
    """Cuts a tile into patches, in the same way for its comparison and its selection."""

    def __init__(self, b: Emitter, dst: View, views: list[View]) -> None:
        self.b, self.dst, self.lanes = b, dst, lanes_of(dst.dtype)
        self.strips = dst.max_cols // self.lanes
        self.strides_fit = dst.rows != 1 and all(proves(it.block_pitch <= MAX_REPEAT_STRIDE) for it in views)
        self.by_rows = not self.strides_fit or self.strips > dst.max_rows
        calls, repeats = (dst.max_rows, self.strips) if self.by_rows else (self.strips, dst.max_rows)
        self.slot = self._bytes(repeats)
        self.first_tail_byte = calls * self.slot

    @property
    def bytes(self) -> int:
        rows = self.dst.max_rows
        return self.first_tail_byte + (self._bytes(rows) if self.strides_fit else rows * self._bytes(1))

    def _bytes(self, repeats: int) -> int:
        # A comparison of 16-bit elements sets the bits of 128 at a time.
        return int(round_up(ceil_div(repeats * self.lanes, 8), BLOCK_BYTES))

    def __iter__(self) -> Iterator[_Patch]:
        """Yields each kind of patch, with its loops open."""
        b, dst, lanes = self.b, self.dst, self.lanes
        strips, rest = simplify(dst.cols // lanes), simplify(dst.cols % lanes)
        if self.strips and self.by_rows:
            with b.loop(dst.rows, "row") as row, b.chunks(strips, _BAND, "part") as (first, count):
                yield _Patch(row, first * lanes, count, lanes, True, row * self.slot + first * (lanes // 8))
        elif self.strips:
            with b.loop(strips, "strip") as strip:
                yield from self._down(strip * lanes, lanes, strip * self.slot)
        if rest == 0:
            return
        with b.when(rest > 0):
            if self.strides_fit:
                yield from self._down(strips * lanes, rest, self.first_tail_byte)
                return
            with b.loop(dst.rows, "row") as row:
                yield _Patch(row, strips * lanes, 1, rest, True, self.first_tail_byte + row * self._bytes(1))

    def _down(self, col: Any, width: Any, first_byte: Any) -> Iterator[_Patch]:
        with self.b.chunks(self.dst.rows, _BAND, "band") as (row, rows):
            yield _Patch(row, col, rows, width, False, first_byte + row * (self.lanes // 8))


@lowers(records.where)
def where(
    b: Emitter,
    dst: Out,
    left: InOrScalar,
    right: InOrScalar,
    mode: str,
    then: InOrScalar,
    otherwise: InOrScalar,
    candidate: str | None,
) -> None:
    assert isinstance(left, Region | Broadcast)
    tiles = [left, right] if isinstance(right, Region | Broadcast) else [left]
    by_halves = dst.dtype.bits == 64
    compared = I32 if by_halves else left.dtype
    scalar = [] if isinstance(right, Region | Broadcast) else [b.read_now(cast(right, compared))]
    with operands(b, dst, then, otherwise, *tiles, mixed=True) as views:
        views = flattened(views)
        with aligned(b, [it if is_tile(it) else splat(b, views[0], it) for it in views]) as ready:
            target, *sources = (it.viewed_as(I32) if by_halves else it for it in ready)
            if not leave_whole(
                b, "Where", target, sources, [*scalar, constant(f"CMPMODE::{mode}")], Mode.WRITE
            ):
                _where(b, target, sources[:2], [*sources[2:], *scalar], mode)


def _where(b: Emitter, dst: View, choices: list[Source], compared: list[Any], mode: str) -> None:
    """All the bits are set before any is used, so that the optimiser can hoist a comparison that is fixed."""
    patches = _Patches(b, dst, [it for it in (dst, *choices, *compared) if isinstance(it, View)])
    bits = line(b, patches.bytes, U8, "bits")
    for patch in patches:
        with b.when(patch.repeats > 0):
            sides = [patch.of(it) if is_tile(it) else it for it in compared]
            _compare(b, bits.part(col=patch.first_byte), sides, mode, patch, patches.lanes)
    for patch in patches:
        with b.when(patch.repeats > 0):
            _select(b, bits.part(col=patch.first_byte), [patch.of(it) for it in (dst, *choices)], patch)


def _compare(b: Emitter, bits: View, sides: list[Any], mode: str, patch: _Patch, lanes: int) -> None:
    """Sets `lanes` bits for each repeat of the patch."""
    name = "Compare" if is_tile(sides[1]) else "CompareScalar"
    tiles, extra = [it for it in sides if is_tile(it)], [it for it in sides if not is_tile(it)]
    extra.append(constant(f"CMPMODE::{mode}"))
    own = lanes_of(view_behind(tiles[0]).dtype)
    count = simplify(round_up(patch.repeats * lanes, own))
    target = bits.part(cols=count // 8).ref(Mode.WRITE)
    if own == lanes:
        is_whole = patch.width == lanes
        tiles = [
            it if is_whole or isinstance(it, RowValues) else _padded(b, it, patch, lanes) for it in tiles
        ]
        params = repeat_params([(1, BLOCKS_PER_REPEAT), *map(_strides, tiles)])
        b.instr(
            Pipe.V,
            name,
            target,
            *(view_behind(it).ref() for it in tiles),
            *extra,
            lanes,
            patch.repeats,
            *params,
        )
    else:
        tiles = [_padded(b, it, patch, lanes).flat().part(cols=count) for it in tiles]
        b.instr(Pipe.V, name, target, *(it.ref() for it in tiles), *extra, count)


def _strides(source: Source) -> tuple[int, Any]:
    view = view_behind(source)
    return int(source is view), 0 if view.rows == 1 else view.block_pitch


def _padded(b: Emitter, source: Source, patch: _Patch, lanes: int) -> View:
    """An operand with `lanes` elements in each row, and in whole repeats, since a comparison has no mask."""
    view = view_behind(source)
    is_whole = patch.width == lanes and is_multiple(patch.repeats * lanes, lanes_of(view.dtype))
    if is_whole and source is view and view.is_dense:
        return view
    rows = int(min(bounds(patch.repeats)[1], _BAND))
    staged = view_of(b.scratch((round_up(rows, 2), lanes), view.dtype))
    if not is_whole:
        fill_view(b, staged, 0)
    move(b, staged.part(0, patch.repeats, 0, patch.width), source)
    return staged.part(0, patch.repeats)


def _select(b: Emitter, bits: View, tiles: list[Source], patch: _Patch) -> None:
    dtype = F16 if view_behind(tiles[0]).dtype.bits == 16 else F32
    dst, *choices = (view_behind(it).viewed_as(dtype) for it in tiles)
    mask = bits.part(cols=patch.repeats * (lanes_of(dtype) // 8))
    refs = dst.ref(Mode.WRITE), mask.ref(), *(it.ref() for it in choices)
    mode, params = constant(f"SELMODE::{WITH_TILE}"), repeat_params([*map(_strides, tiles)])
    b.instr(Pipe.V, "Select", *refs, mode, patch.width, patch.repeats, *params, implicit=reserved_space(b))
