"""Ops that only move elements: transposing, and gathering by offsets, indices or a pattern."""

from typing import Any

from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware import Pipe
from ascendtile.hardware.dtypes import I32, U8, U32, U64
from ascendtile.ir import (
    Call,
    Int,
    Local,
    Mode,
    Ref,
    Region,
    cast,
    equal,
    maximum,
    minimum,
    plain,
    proves,
    select,
    show,
    simplify,
)

from .checks import differ, require_choice, require_dtype
from .dtypes import MOVABLE, words_of
from .effects import writes_only
from .emitter import MAX_REPEATS, Emitter, struct
from .lowering.overlap import may_overlap
from .lowering.staging import PIECE_BYTES, packed, written
from .lowering.strided import copy_strided, gather_from
from .lowering.vector import REPEAT_BYTES, copied, elementwise
from .lowering.views import View, flat, is_contiguous, leading, matrix, scratch_like
from .record import Anything, Count, In, Out, op

_LIST = 16
"""The rows that TransDataTo5HD takes at once, one block of each."""

# The number that the chip knows a pattern by, its period, and which element of a period it keeps.
_PATTERNS = {
    "P0101": (1, 2, 0),
    "P1010": (2, 2, 1),
    "P0001": (3, 4, 0),
    "P0010": (4, 4, 1),
    "P0100": (5, 4, 2),
    "P1000": (6, 4, 3),
    "P1111": (7, 1, 0),
}


@op("tile.transpose")
def transpose(b: Emitter, dst: Out, src: In) -> None:
    """`dst[j, i] = src[i, j]`."""
    require_dtype(src, dst.dtype)
    source, target = matrix(src), matrix(dst)
    if differ(target.rows, source.cols) or differ(target.cols, source.rows):
        if not (is_contiguous(dst) and proves(dst.size >= src.size) and proves(dst.size <= src.size)):
            cause = f"{dst.name} has shape {show(dst.extents)}, which is not {show(src.extents)} transposed"
            raise Error(Kind.SHAPE, cause)
        target = target.reshaped(source.cols, source.rows)
    if may_overlap(source, target):
        source = copied(b, source)
    rows = cols = 0
    if source.is_aligned and target.is_aligned and dst.dtype.bits in (16, 32):
        rows = b.let("rows", source.rows // _LIST * _LIST)
        cols = b.let("cols", source.cols // source.per_block * source.per_block)
        bits = words_of(dst.dtype)
        with b.when(rows * cols > 0):
            _transpose_blocks(b, target.viewed_as(bits), source.part(0, rows, 0, cols).viewed_as(bits))
    _transpose_elements(b, target.part(cols, None, 0, rows), source.part(0, rows, cols))
    _transpose_elements(b, target.part(col=rows), source.part(rows))


def _transpose_elements(b: Emitter, dst: View, src: View) -> None:
    with b.when(src.size > 0):
        columns = View(src.buffer, src.offset, src.cols, src.rows, 1)
        copy_strided(b, dst.part(0, src.cols, 0, src.rows), columns, src.pitch)


def _transpose_blocks(b: Emitter, dst: View, src: View) -> None:
    """Repeats run down the source or across it, whichever makes fewer calls."""
    width = src.per_block
    down, across = simplify(src.rows // _LIST), simplify(src.cols // width)
    runs_down = src.max_rows // _LIST > src.max_cols // width
    steps = (_LIST, _LIST * src.pitch) if runs_down else (width * dst.pitch, width)
    with (
        b.loop(across if runs_down else down, "strip") as strip,
        b.chunks(down if runs_down else across, MAX_REPEATS, "part") as (first, repeats),
    ):
        row, col = (first * _LIST, strip * width) if runs_down else (strip * _LIST, first * width)
        halves = _LIST // width
        targets = [dst.part(col + k // halves, 1, row + k % halves * width) for k in range(_LIST)]
        sources = [src.part(row + k, 1, col) for k in range(_LIST)]
        sizes = [simplify((repeats - 1) * step + width) for step in steps]
        lists = _list("to", targets, sizes[0], Mode.UPDATE), _list("from", sources, sizes[1], Mode.READ)
        # A single repeat would start one stride in.
        dst_stride, src_stride = (plain(select(equal(repeats, 1), 0, step // width)) for step in steps)
        halves_of_bytes = {"dstHighHalf": False, "srcHighHalf": False}
        strides = {"dstRepStride": dst_stride, "srcRepStride": src_stride}
        params = struct("TransDataTo5HDParams", **halves_of_bytes, repeatTimes=repeats, **strides)
        b.instr(Pipe.V, f"TransDataTo5HD<{src.dtype.cpp}>", *lists, params)


def _list(name: str, starts: list[View], size: Int, mode: Mode) -> Local:
    refs = tuple(Ref(view.buffer, view.offset, size, mode) for view in starts)
    return Local(f"AscendC::LocalTensor<{starts[0].dtype.cpp}>", name, refs)


def _gathered(call: Call) -> Any:
    return minimum(call["dst"].size, call["src_offset"].size)


@op("tile.gather", dtypes=MOVABLE, effects=writes_only("dst", _gathered))
def gather(b: Emitter, dst: Out, src: In, src_offset: In, src_base_addr: Count) -> None:
    """Element `k` comes from `src_base_addr + src_offset[k]` bytes into `src`."""
    _gather(b, dst, src, src_offset, b.read_now(src_base_addr), 1)


def _gather(b: Emitter, dst: Region, src: Region, places: Region, base: Int, unit: int) -> None:
    """`places` count in units of so many bytes."""
    require_dtype(src, dst.dtype)
    require_dtype(places, U32, I32)
    count = simplify(minimum(dst.size, places.size))
    table, offsets = flat(src) if is_contiguous(src) else packed(b, src), packed(b, places)
    source, skipped = gather_from(table, table.cols)
    size = MAX_REPEATS * REPEAT_BYTES // dst.dtype.bytes if unit == 1 else PIECE_BYTES // I32.bytes
    with (
        written(b, leading(dst, count), apart=[table, offsets]) as target,
        b.chunks(count, size, "part") as (first, length),
        b.when(length > 0),
    ):
        part = offsets.part(col=first, cols=length)
        if unit != 1:
            part, indices = scratch_like(b, part, I32), part.viewed_as(I32)
            elementwise(b, "Muls", part, [indices], cast(unit, I32))
        result = target.part(col=first, cols=length).ref(Mode.WRITE)
        b.instr(Pipe.V, "Gather", result, source, part.viewed_as(U32).ref(), simplify(base + skipped), length)


def _kept(call: Call) -> Any:
    pattern = call["src1Pattern"]
    return pattern.size if isinstance(pattern, Region) else _kept_by(pattern, call["src"].size)


def _kept_by(pattern: str, size: Int) -> Any:
    _, period, phase = _PATTERNS[pattern]
    return (size + (period - 1 - phase)) // period


def _check_pattern(call: Call) -> Call:
    if not isinstance(call["src1Pattern"], Region):
        require_choice("pattern", call["src1Pattern"], _PATTERNS)
    return call


@op("tile.gather_mask", dtypes=MOVABLE, prepare=_check_pattern, effects=writes_only("dst", _kept))
def gather_mask(b: Emitter, dst: Out, src: In, src1Pattern: Anything) -> None:
    """Pack the elements that a pattern picks at the start of `dst`, as far as it has room.

    "P0101" and "P1010" pick even and odd elements; "P0001", "P0010", "P0100" and "P1000" the first to fourth
    of every four; "P1111" all. A tile of uint32 gives the indices of the elements instead.
    """
    if isinstance(src1Pattern, Region):
        _gather(b, dst, src, src1Pattern, 0, dst.dtype.bytes)
        return
    require_dtype(src, dst.dtype)
    number, period, phase = _PATTERNS[src1Pattern]
    count = simplify(minimum(dst.size, _kept_by(src1Pattern, src.size)))
    source = packed(b, src).part(cols=maximum((count - 1) * period + phase + 1, 0))
    params = struct(
        "GatherMaskParams", src0BlockStride=1, repeatTimes=1, src0RepeatStride=8, src1RepeatStride=0
    )
    with written(b, leading(dst, count), apart=[source]) as target, b.when(count > 0):
        refs, kept = (target.ref(Mode.WRITE), source.ref()), Local(U64.cpp, "kept", 0)
        b.instr(Pipe.V, "GatherMask", *refs, cast(number, U8), True, source.cols, params, kept)
