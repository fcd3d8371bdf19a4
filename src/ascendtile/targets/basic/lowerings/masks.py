"""Comparing into a mask of one bit per element, lowest bit first, and selecting by such a mask."""

from typing import Any

from ascendtile.diagnostics import Kind
from ascendtile.hardware import BLOCK_BYTES, DType, Pipe
from ascendtile.hardware.dtypes import F16, F32, I32, U8
from ascendtile.ir import Mode, Ref, Region, cast, ceil_div, is_multiple, minimum, round_up, show, simplify
from ascendtile.ops import masks as records
from ascendtile.ops.checks import require_dtype, require_held, require_room
from ascendtile.ops.dtypes import lanes_of
from ascendtile.ops.masks import ONE_MASK, WITH_TILE, select_mode
from ascendtile.ops.record import In, InOrScalar, Out
from ascendtile.passes.emitter import Emitter

from ..instructions import constant
from ..vector.converting import convert
from ..vector.repeats import elementwise, fill_view, move
from ..vector.staging import PIECE_BYTES, packed, written
from ..vector.views import View, as_bytes, leading, line
from .bits import bitwise
from .registry import lowers

_PER_MASK_BLOCK = BLOCK_BYTES * 8

# The chip compares int32 only for equality. A mode is `src0 == <extreme>(src0, src1)`, or its negation.
_BY_EQUALITY = {
    "EQ": (None, False),
    "NE": (None, True),
    "LE": ("Min", False),
    "GT": ("Min", True),
    "GE": ("Max", False),
    "LT": ("Max", True),
}


def _second(b: Emitter, src0: Region, src1: Any) -> Any:
    """A second source, as a row of as many elements as the first or as a scalar of its type."""
    if not isinstance(src1, Region):
        return b.read_now(cast(src1, src0.dtype))
    require_dtype(src1, src0.dtype)
    require_room(b, src1, src0.size)
    return packed(b, src1).part(cols=simplify(src0.size))


def _part(operand: Any, col: Any, cols: Any) -> Any:
    return operand.part(col=col, cols=cols) if isinstance(operand, View) else operand


@lowers(records.compare)
def compare(b: Emitter, dst: Out, src0: In, src1: InOrScalar, mode: str) -> None:
    count, dst = simplify(src0.size), as_bytes(dst)
    require_room(b, dst, ceil_div(count, 8))
    require_held(b, src1, src0.dtype)
    left, right = packed(b, src0), _second(b, src0, src1)
    # The chip's "NE" is false of a NaN, so "NE" is also computed as the negation of "EQ".
    is_native = (src0.dtype in (F16, F32) and mode != "NE") or (src0.dtype is I32 and mode == "EQ")
    with written(b, leading(dst, simplify(ceil_div(count, 8)))) as bits:
        # The instruction takes only whole repeats, and starts its bits on a block.
        whole = count if is_multiple(count, lanes_of(src0.dtype)) else count - count % _PER_MASK_BLOCK
        whole = b.let("whole", whole) if is_native else 0
        with b.when(whole > 0):
            _compare(b, bits, _part(left, 0, whole), _part(right, 0, whole), mode)
        size = _PER_MASK_BLOCK if is_native else PIECE_BYTES // 8
        rest = simplify(count % _PER_MASK_BLOCK if is_native and whole != count else count - whole)
        with b.when(rest > 0), b.chunks(rest, size, "piece") as (first, length):
            target = bits.part(col=(whole + first) // 8, cols=ceil_div(length, 8))
            start = whole + first
            _compare_padded(b, target, _part(left, start, length), _part(right, start, length), mode)


def _compare(b: Emitter, bits: View, left: View, right: Any, mode: str) -> None:
    target = bits.part(cols=left.cols // 8).viewed_as(U8).ref(Mode.WRITE)
    name, second = ("Compare", right.ref()) if isinstance(right, View) else ("CompareScalar", right)
    b.instr(Pipe.V, name, target, left.ref(), second, constant(f"CMPMODE::{mode}"), left.cols)


def _compare_padded(b: Emitter, bits: View, left: View, right: Any, mode: str) -> None:
    dtype = left.dtype if left.dtype in (F16, I32) else F16 if left.dtype.bits == 8 else F32
    left = _padded(b, left, dtype)
    right = _padded(b, right, dtype) if isinstance(right, View) else cast(right, dtype)
    result = line(b, left.cols // 8, bits.dtype, "bits")
    by_equality = dtype is I32 or mode == "NE"
    extreme, is_negated = _BY_EQUALITY[mode] if by_equality else (None, False)
    if extreme and isinstance(right, View):
        elementwise(b, extreme, right, [left, right])
    elif extreme:
        right, scalar = line(b, left.cols, dtype), right
        elementwise(b, f"{extreme}s", right, [left], scalar)
    _compare(b, result, left, right, "EQ" if by_equality else mode)
    if is_negated:
        bitwise(b, "~", result, result)
    move(b, bits, result.part(cols=bits.cols))


def _padded(b: Emitter, view: View, dtype: DType) -> View:
    staged = line(b, round_up(view.max_cols, lanes_of(dtype)), dtype)
    if view.cols != staged.cols:
        fill_view(b, staged, 0)
    convert(b, staged.part(cols=view.cols), view)
    return staged


@lowers(records.select)
def select(b: Emitter, dst: Out, selMask: In, src0: In, src1: InOrScalar, selMode: str) -> None:
    count = simplify(dst.size)
    is_tile, mode = isinstance(src1, Region), select_mode(src1, selMode)
    used = minimum(count, lanes_of(dst.dtype)) if mode == ONE_MASK else count
    message = f"{show(selMask)} has fewer bits than the {show(used)} elements that it selects"
    b.require(used <= selMask.size * selMask.dtype.bits, Kind.SHAPE, message)
    bits = packed(b, leading(as_bytes(selMask), simplify(ceil_div(used, 8)))).viewed_as(U8)
    chosen, other = _second(b, dst, src0), _second(b, dst, src1)
    with written(b, dst, alongside=[chosen, other] if is_tile else [chosen]) as target:
        if is_tile or dst.dtype in (F16, F32):
            _select(b, target, bits, chosen, other, mode)
            return
        # As a float, the scalar's bits might be a NaN that does not survive being passed.
        copies = line(b, min(target.max_cols, PIECE_BYTES // dst.dtype.bytes), dst.dtype, "splat")
        fill_view(b, copies, other)
        with b.chunks(count, PIECE_BYTES // dst.dtype.bytes, "piece") as (first, length):
            mask = bits.part(col=first // 8, cols=ceil_div(length, 8))
            sources = _part(chosen, first, length), copies.part(cols=length)
            _select(b, _part(target, first, length), mask, *sources, WITH_TILE)


def reserved_space(b: Emitter) -> tuple[Ref, ...]:
    """The part of UB that CANN's Select overwrites, if there is one."""
    if not (space := b.chip.select_scratch):
        return ()
    scratch = b.scratch(len(space), U8, name="select_scratch", address=space.start)
    return (Ref(scratch, 0, len(space), Mode.WRITE),)


def _select(b: Emitter, dst: View, bits: View, chosen: View, other: Any, mode: str) -> None:
    dtype = F16 if dst.dtype.bits == 16 else F32
    implicit = () if mode == ONE_MASK else reserved_space(b)
    second = other.viewed_as(dtype).ref() if isinstance(other, View) else other
    refs = dst.viewed_as(dtype).ref(Mode.WRITE), bits.ref(), chosen.viewed_as(dtype).ref()
    with b.when(dst.cols > 0):
        b.instr(Pipe.V, "Select", *refs, second, constant(f"SELMODE::{mode}"), dst.cols, implicit=implicit)
