"""Copies between GM and UB."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import reduce
from math import gcd
from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import BLOCK_BYTES, Pipe
from ascendtile.hardware.units import LINE_BYTES
from ascendtile.ir import (
    Mode,
    Region,
    Value,
    both,
    cast,
    ceil_div,
    either,
    is_multiple,
    known_factor,
    proves,
    round_up,
    same,
    show,
    simplify,
)
from ascendtile.ops.shapes import is_contiguous, row_axis, start_of
from ascendtile.passes.emitter import Emitter

from ..instructions import struct
from ..planes import Plane, plane_of, planes
from . import whole_blocks
from .repeats import band_rows, copied, fill_view, move
from .views import View, matrix, scratch_like

_LONGEST_IN_TURNS = 8192
_ROWS_IN_A_TURN = 2
_MAX_BURSTS = 4095
_MAX_GAP_BLOCKS = 65535
_MAX_GAP_BYTES = 2**32 - 1


def load_ub(b: Emitter, dst: Region, src: Region, pad_value: Value) -> None:
    with b.unordered(Pipe.MTE2), planes(b, src, dst) as (gm, local, inside):
        tile, shaped = matrix(local), _shaped_like(local, gm)
        plane = plane_of(b, gm, shaped.rows, shaped.cols, inside)
        is_short = either(either(plane.rows < shaped.rows, plane.cols < shaped.cols), shaped.size < tile.size)
        pads_after = _can_pad_afterwards(b, tile, shaped)
        if simplify(is_short) is not False and not pads_after:
            with b.when(is_short, is_rare=True), b.bundle(Pipe.MTE2):
                fill_view(b, tile, pad_value)
        target, plane = _merged(shaped, plane)
        with b.when(plane.is_filled):
            _load_plane(b, target, plane, pad_value, may_spill=_may_spill(target, tile))
    if pads_after and simplify(is_short) is not False:
        with b.when(_is_cut(src, dst), is_rare=True), planes(b, src, dst) as (gm, local, inside):
            tile = matrix(local)
            _pad(b, tile, plane_of(b, gm, tile.rows, tile.cols, inside), pad_value)


def _is_cut(src: Region, dst: Region) -> Any:
    """Whether a load may leave any of its tile out."""
    past_edge = (src.starts[at] + src.extents[at] > size for at, size in enumerate(src.buffer.shape))
    is_alike = [src.extents[at] for at in src.long_axes] == [dst.extents[at] for at in dst.long_axes]
    return reduce(either, past_edge) if is_alike else True


def _can_pad_afterwards(b: Emitter, tile: View, shaped: View) -> bool:
    """A load that waits for no fill can run ahead. Hand-written sync would know nothing of the fill."""
    is_plain = tile == shaped and tile.is_aligned and tile.dtype.bits in (16, 32)
    return b.auto_sync and is_plain and _may_spill(tile, tile)


def _pad(b: Emitter, tile: View, plane: Plane, pad_value: Value) -> None:
    """Fill what a load has left out. The load itself fills the last block of each row."""
    left = simplify(round_up(plane.cols, tile.per_block))
    beside = tile.part(0, plane.rows, left), both(left < tile.cols, plane.rows > 0)
    for part, is_left_out in (beside, (tile.part(plane.rows), plane.rows < tile.rows)):
        if simplify(is_left_out) is not False:
            with b.when(is_left_out, is_rare=True):
                fill_view(b, part, pad_value)


def store_ub(b: Emitter, dst: Region, src: Region, mode: Mode) -> None:
    with b.unordered(Pipe.MTE3), planes(b, dst, src) as (gm, local, inside):
        shaped = _shaped_like(local, gm)
        source, plane = _merged(shaped, plane_of(b, gm, shaped.rows, shaped.cols, inside))
        with b.when(plane.is_filled):
            if source.is_aligned:
                _store_rows(b, plane, 0, source.part(0, plane.rows, 0, plane.cols), mode)
                return
            with b.bundle(Pipe.MTE3), b.chunks(plane.rows, _batch(b, source), "band") as (row, rows):
                _store_rows(b, plane, row, copied(b, source.part(row, rows, 0, plane.cols)), mode)


def _shaped_like(local: Region, gm: Region) -> View:
    """The UB side with the rows and columns that the GM side fills."""
    view, axis = matrix(local), row_axis(gm)
    rows, cols = 1 if axis is None else gm.extents[axis], gm.extents[-1]
    is_one_run = rows == 1 != view.rows and is_contiguous(local) and same(cols, local.size)
    if not (is_one_run or proves(rows > view.rows) or proves(cols > view.cols)):
        return view
    if is_contiguous(local) and not proves(gm.size > local.size):
        return view.reshaped(rows, cols)
    if (view.rows != 1 and view.cols != 1) or (view.rows == 1) == (rows == 1):
        return view
    if is_contiguous(local):
        return view.reshaped(1, view.size) if rows == 1 else view.reshaped(view.size, 1)
    cause = f"cannot copy between shapes {show(gm.extents)} and {show(local.extents)}"
    raise Error(Kind.SHAPE, cause, remedy="give both sides the same rows and columns")


def _merged(view: View, plane: Plane) -> tuple[View, Plane]:
    """Rows that are adjacent on both sides, as one run."""
    if view.rows != 1 and view.is_dense and same(plane.cols, plane.pitch) and same(plane.cols, view.cols):
        length = simplify(plane.rows * plane.cols)
        return view.flat(), Plane(plane.region, 1, length, length)
    return view, plane


def _may_spill(target: View, tile: View) -> bool:
    """Whether a load may overwrite the rest of a row's last block, which it always does."""
    if is_multiple(target.cols, target.per_block) or (tile.padding and target.pitch == tile.pitch):
        return True
    if target.rows != 1 or not tile.is_dense:
        return False
    return is_multiple(tile.size, tile.per_block) or same(tile.offset + tile.size, tile.buffer.size)


def _batch(b: Emitter, view: View) -> int:
    return band_rows(b, view, round_up(view.max_cols * view.dtype.bytes, BLOCK_BYTES))


def _load_plane(b: Emitter, dst: View, plane: Plane, pad_value: Value, may_spill: bool) -> None:
    if not dst.is_aligned:
        _load_staged(b, dst, plane, 0, plane.cols, pad_value)
    elif may_spill or is_multiple(plane.cols, dst.per_block):
        _load_rows(b, dst.part(0, plane.rows, 0, plane.cols), plane, 0, 0, pad_value)
    else:
        rest = b.let("rest", plane.cols % dst.per_block)
        whole = b.let("whole", plane.cols // dst.per_block * dst.per_block)
        with b.when(whole > 0):
            _load_rows(b, dst.part(0, plane.rows, 0, whole), plane, 0, 0, pad_value)
        with b.when(rest > 0, is_rare=True):
            _load_staged(b, dst, plane, whole, rest, pad_value)


def _load_staged(b: Emitter, dst: View, plane: Plane, col: Any, cols: Any, pad_value: Value) -> None:
    columns = dst.part(0, plane.rows, col, cols)
    with b.bundle(Pipe.MTE2), b.chunks(plane.rows, _batch(b, columns), "band") as (row, rows):
        part = columns.part(row, rows)
        staged = scratch_like(b, part)
        _load_rows(b, staged, plane, row, col, pad_value)
        move(b, part, staged)


def _load_rows(b: Emitter, dst: View, plane: Plane, row: Any, col: Any, pad_value: Value) -> None:
    for first, rows in _bursts(b, dst, plane):
        padded = dst.part(first, rows, 0, round_up(dst.cols, dst.per_block))
        source = plane.ref(Mode.READ, row + first)
        source = replace(source, offset=simplify(source.offset + col))
        if b.chip.arch.copies_only_blocks:
            whole_blocks.load(b, dst.part(first, rows), source, plane.pitch, pad_value)
            continue
        name, params = _transfer(dst.part(first, rows), plane, loads=True)
        if name == "DataCopyPad":
            slack = simplify(padded.cols - dst.cols)
            # The chip pads 64-bit types only with zero.
            value = cast(pad_value if dst.dtype.bits < 64 else 0, dst.dtype)
            pad = {"isPad": slack != 0, "leftPadding": 0, "rightPadding": slack, "paddingValue": value}
            params.append(struct(f"DataCopyPadExtParams<{dst.dtype.cpp}>", **pad))
        b.instr(Pipe.MTE2, name, padded.ref(Mode.WRITE), source, *params)


def _store_rows(b: Emitter, plane: Plane, row: Any, src: View, mode: Mode) -> None:
    turns = _turns(b, src, plane)
    with b.loop(turns, "turn") as turn:
        count = b.let("rows", ceil_div(src.rows - turn, turns)) if turns > 1 else src.rows
        mine = replace(src.part(turn), rows=count, pitch=src.pitch * turns)
        target = plane.ref(mode, row + turn)
        with b.when(count > 0 if turns > 1 else True):
            for first, rows in _bursts(b, mine, apart := replace(plane, pitch=plane.pitch * turns)):
                name, params = _transfer(mine.part(first, rows), apart, loads=False)
                skipped = first * apart.pitch
                place = replace(
                    target, offset=simplify(target.offset + skipped), size=simplify(target.size - skipped)
                )
                if b.chip.arch.copies_only_blocks:
                    whole_blocks.store(b, place, apart.pitch, mine.part(first, rows))
                else:
                    b.instr(Pipe.MTE3, name, place, mine.part(first, rows).ref(), *params)


def _turns(b: Emitter, rows: View, plane: Plane) -> int:
    """A run that is stored in the line of the one before must wait for it, so near rows go in turns."""
    if (
        not isinstance(plane.pitch, int)
        or plane.pitch < 1
        or not b.auto_sync
        or b.chip.arch.copies_only_blocks
    ):
        return 1
    pitch, length = plane.pitch * rows.dtype.bytes, rows.max_cols * rows.dtype.bytes
    grain = gcd(known_factor(start_of(plane.region)) * rows.dtype.bytes, pitch, LINE_BYTES)
    turns = ceil_div(round_up(length, grain) + LINE_BYTES - grain, pitch)
    return turns if length <= _LONGEST_IN_TURNS and rows.max_rows >= _ROWS_IN_A_TURN * turns else 1


def _bursts(b: Emitter, view: View, plane: Plane) -> Iterator[tuple[Any, Any]]:
    """Yields the first row and the number of rows of each call, with its loop or branch open."""
    fits = view.rows == 1 or simplify(plane.pitch <= _MAX_GAP_BYTES // view.dtype.bytes)
    if fits is not False:
        with b.when(fits):
            few = view.max_rows <= _MAX_BURSTS
            with nullcontext((0, view.rows)) if few else b.chunks(view.rows, _MAX_BURSTS, "band") as band:
                yield band
    if fits is not True:
        with b.unless(fits), b.loop(view.rows, "row") as row:
            yield row, 1


def _transfer(local: View, plane: Plane, loads: bool) -> tuple[str, list[Any]]:
    """The plainest call that moves these rows, and its parameters."""
    size, per_block = local.dtype.bytes, local.per_block
    is_whole = is_multiple(local.cols, per_block)
    if local.rows == 1 and is_whole:
        return "DataCopy", [local.cols]
    gm_gap = 0 if local.rows == 1 else simplify((plane.pitch - local.cols) * size)
    local_gap = 0 if local.rows == 1 else simplify((local.pitch - local.cols) // per_block)
    in_blocks = (
        is_whole and is_multiple(gm_gap, BLOCK_BYTES) and proves(gm_gap <= _MAX_GAP_BLOCKS * BLOCK_BYTES)
    )
    gm_gap = simplify(gm_gap // BLOCK_BYTES) if in_blocks else gm_gap
    gaps = dict(
        zip(("srcStride", "dstStride"), (gm_gap, local_gap) if loads else (local_gap, gm_gap), strict=True)
    )
    if in_blocks:
        length = simplify(local.cols // per_block)
        return "DataCopy", [struct("DataCopyParams", blockCount=local.rows, blockLen=length, **gaps)]
    length = simplify(local.cols * size)
    return "DataCopyPad", [struct("DataCopyExtParams", blockCount=local.rows, blockLen=length, **gaps, rsv=0)]
