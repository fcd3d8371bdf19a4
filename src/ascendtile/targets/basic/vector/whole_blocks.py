"""Copies rows of any length between GM and UB, on a chip that moves only whole blocks of 32 bytes.

No byte outside a row is written. A byte outside it is read only in a tensor that the kernel does not write.
"""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.hardware import Pipe
from ascendtile.hardware.dtypes import I64
from ascendtile.passes.emitter import Emitter

from ..instructions import struct
from .repeats import copied, fill_view, move
from .views import View, line, scratch_like

_MAX_GAP_BLOCKS = 65535
_BAND = 128
"""The last blocks of so many rows pass through scratch at a time."""


def load(b: Emitter, dst: View, src: ir.Ref, pitch: ir.Int, pad_value: ir.Value) -> None:
    """Fill aligned rows from those that begin at `src`, and the rest of each last block with `pad_value`."""
    b.keep_order()
    if ir.is_multiple(dst.cols, dst.per_block):
        _copy(b, dst, src, pitch)
        return
    rest = b.let("rest", dst.cols % dst.per_block)
    (_load_own_bytes if src.buffer.root in b.written else _load_past_ends)(b, dst, src, pitch)
    with b.when(rest > 0):
        fill_view(b, dst.part(col=dst.cols, cols=dst.per_block - rest), pad_value)


def _load_past_ends(b: Emitter, dst: View, src: ir.Ref, pitch: ir.Int) -> None:
    """Only the rows at the end of the tensor have no whole block to read."""
    root, padded = src.buffer.root, ir.simplify(ir.round_up(dst.cols, dst.per_block))
    room = b.let("room", dst.dtype.count_in(root.dtype.bytes_of(root.size)) - src.offset - padded)
    inside = ir.select(room >= 0, 1, 0) if dst.rows == 1 else room // ir.maximum(pitch, 1) + 1
    inside = b.let("inside", ir.clamped(inside, 0, dst.rows))
    _copy(b, dst.part(0, inside, 0, padded), src, pitch)
    with b.when(inside < dst.rows, is_rare=True):
        last, source = dst.part(inside), _advanced(src, inside * pitch)
        _copy(b, last.part(cols=_whole(dst)), source, pitch)
        _load_elements(b, last, source, pitch, _whole(dst))


def _load_own_bytes(b: Emitter, dst: View, src: ir.Ref, pitch: ir.Int) -> None:
    """Another core may be writing the next bytes, so a row's last block overlaps the one before it."""
    width, whole, is_long = dst.per_block, _whole(dst), _is_long(dst)
    if is_long is not False:
        with b.when(is_long):
            _copy(b, dst.part(cols=whole), src, pitch)
            with b.when(whole < dst.cols), b.chunks(dst.rows, _BAND, "band") as (row, rows):
                rest = ir.simplify(dst.cols % width)
                last = scratch_like(b, dst.part(row, rows, 0, width))
                _copy(b, last, _advanced(src, row * pitch + dst.cols - width), pitch)
                move(b, dst.part(row, rows, whole, rest), last.part(col=width - rest, cols=rest))
    if is_long is not True:
        with b.unless(is_long):
            _flush(b, src)
            _load_elements(b, dst, src, pitch, 0)


def _load_elements(b: Emitter, dst: View, src: ir.Ref, pitch: ir.Int, first: ir.Int) -> None:
    with b.loop(dst.rows, "row") as row, b.loop(dst.cols - first, "col") as col:
        place = ir.simplify(src.offset + row * pitch + first + col)
        dst.store(b, row, first + col, ir.Load(src.buffer, (place,), dst.dtype))


def store(b: Emitter, dst: ir.Ref, pitch: ir.Int, src: View) -> None:
    """Store aligned rows to those that begin at `dst`, or add them if its mode is atomic."""
    b.keep_order()
    width, whole, is_long = src.per_block, _whole(src), _is_long(src)
    if is_long is False and src.rows != 1 and isinstance(src.cols, int) and ir.same(pitch, src.cols):
        packed = line(b, src.max_rows * src.cols, src.dtype, "packed").reshaped(src.rows, src.cols)
        move(b, packed, src)
        store(b, dst, packed.size, packed.flat())
        return
    if is_long is not False:
        with b.when(is_long):
            _copy(b, src.part(cols=whole), dst, pitch)
            if not ir.is_multiple(src.cols, width):
                with b.when(whole < src.cols):
                    _store_last_blocks(b, dst, pitch, src)
    if is_long is not True:
        with b.unless(is_long):
            _store_elements(b, dst, pitch, src)


def _store_last_blocks(b: Emitter, dst: ir.Ref, pitch: ir.Int, src: View) -> None:
    """Each overlaps the block before it, to which a sum must add nothing more."""
    width = src.per_block
    b.add(ir.Barrier(Pipe.MTE3))
    with b.chunks(src.rows, _BAND, "band") as (row, rows):
        last = copied(b, src.part(row, rows, src.cols - width, width))
        if dst.mode is ir.Mode.ATOMIC:
            fill_view(b, last.part(cols=width - src.cols % width), 0)
        _copy(b, last, _advanced(dst, row * pitch + src.cols - width), pitch)


def _store_elements(b: Emitter, dst: ir.Ref, pitch: ir.Int, src: View) -> None:
    """The data cache writes back whole lines, so nothing else may be storing to them."""
    b.short_stores.append((b.span, _are_long(src, b.symbols)))
    b.add(ir.Barrier(None))
    _flush(b, dst)
    with b.loop(src.rows, "row") as row, b.loop(src.cols, "col") as col:
        place, value = (ir.simplify(dst.offset + row * pitch + col),), src.load(row, col)
        is_added = dst.mode is ir.Mode.ATOMIC
        b.store(
            dst.buffer,
            place,
            ir.binary("+", ir.Load(dst.buffer, place, src.dtype), value) if is_added else value,
        )
    _flush(b, dst)


def _flush(b: Emitter, place: ir.Ref) -> None:
    """Empty the data cache, once the earlier stores to this place are done."""
    template = place.buffer.dtype.cpp, "AscendC::CacheLine::ENTIRE_DATA_CACHE"
    b.instr(Pipe.S, "DataCacheCleanAndInvalid", replace(place, mode=ir.Mode.READ), template=template)


def _copy(b: Emitter, local: View, place: ir.Ref, pitch: ir.Int) -> None:
    """Rows of whole blocks, in the direction that the mode of `place` gives."""
    width, loads = local.per_block, place.mode is ir.Mode.READ
    pipe = Pipe.MTE2 if loads else Pipe.MTE3

    def issue(rows: View, start: ir.Int, params: Any) -> None:
        far = replace(_advanced(place, start), size=ir.simplify((rows.rows - 1) * pitch + rows.cols))
        b.instr(pipe, "DataCopy", *((rows.ref(ir.Mode.WRITE), far) if loads else (far, rows.ref())), params)

    gap = ir.simplify(pitch - local.cols)
    is_strided = local.rows != 1 and ir.both(
        ir.equal(pitch % width, 0), ir.both(gap >= 0, gap <= _MAX_GAP_BLOCKS * width)
    )
    with b.when(ir.both(local.rows > 0, local.cols > 0)):
        with b.when(is_strided):
            gaps = ir.simplify(gap // width), ir.simplify((local.pitch - local.cols) // width)
            strides = dict(zip(("srcStride", "dstStride"), gaps if loads else gaps[::-1], strict=True))
            length = ir.simplify(local.cols // width)
            issue(local, 0, struct("DataCopyParams", blockCount=local.rows, blockLen=length, **strides))
        with b.unless(is_strided), b.unordered(pipe), b.loop(local.rows, "row") as row:
            issue(local.part(row, 1), row * pitch, local.cols)


def _advanced(place: ir.Ref, by: ir.Int) -> ir.Ref:
    return replace(place, offset=ir.simplify(place.offset + by))


def _whole(view: View) -> Any:
    return ir.simplify(view.cols // view.per_block * view.per_block)


def _is_long(view: View) -> Any:
    """Whether rows that are not empty fill a block."""
    return _are_long(view, ()) is True or ir.simplify(view.cols >= view.per_block)


def _are_long(view: View, symbols: Collection[ir.Var]) -> Any:
    """A condition on the symbols under which that holds wherever the copy runs."""
    return ir.simplify(_least_positive(ir.expand(view.cols), set(symbols), view.per_block) >= view.per_block)


def _least_positive(value: Any, symbols: set[ir.Var], enough: int) -> Any:
    """A lower bound of the values above zero that a length takes, such as those of a tile's tail."""
    low, high = ir.bounds(value)
    if high <= 0 or low >= enough:
        return enough
    match value:
        case ir.Binary("min" | "max", first, second) | ir.Select(_, first, second):
            least = ir.minimum(*(_least_positive(it, symbols, enough) for it in (first, second)))
        case ir.Binary("*", first, second) if min(ir.bounds(first)[0], ir.bounds(second)[0]) >= 0:
            least = ir.product([_least_positive(it, symbols, enough) for it in (first, second)])
        case _:
            least = _least_of_sum(ir.linear(value), symbols, enough)
    return ir.simplify(ir.clamped(least, int(max(low, 1)), enough))


def _least_of_sum(form: ir.Linear, symbols: set[ir.Var], enough: int) -> Any:
    """The terms that change during a launch leave the remainder of the others as it is."""
    fixed, step = ir.cast(form.constant, I64), 0
    for atom, scale in form.terms:
        if ir.is_pure(atom) and ir.variables(atom) <= symbols:
            fixed += ir.cast(atom, I64) * scale
        else:
            step = math.gcd(step, ir.known_factor(atom) * scale)
    return ir.simplify((fixed - 1) % step + 1 if step else ir.select(fixed > 0, fixed, enough))
