"""Moving elements that do not lie on block boundaries, without holding up the scalar unit."""

from typing import Any

from ascendtile.hardware import Pipe
from ascendtile.hardware.dtypes import I32, U32, U64
from ascendtile.ir import Int, Mode, Ref, binary, cast, minimum, plain, round_up, simplify
from ascendtile.passes.emitter import Emitter

from ..instructions import lane_bits, struct
from .views import View, line

_SEED = 64
_MAX_OFFSETS = 1024
_SCALAR_ELEMENTS = 16
_SCALAR_COLUMNS = 3
"""Up to these two sizes, setting up a Gather costs more than it saves."""


def count_up(b: Emitter, dst: View, step: int = 1) -> None:
    """0, `step`, 2 * `step`... in an aligned row. CreateVecIndex would wait for the scalar unit."""
    in_place = simplify(dst.cols >= _SEED) is True
    seed = dst.part(cols=_SEED) if in_place else line(b, _SEED, dst.dtype, "seed")
    b.instr(Pipe.V, "Duplicate", seed.ref(Mode.WRITE), cast(0, dst.dtype), _SEED)
    params = struct("UnaryRepeatParams", dstBlkStride=1, srcBlkStride=1, dstRepStride=8, srcRepStride=8)
    for bit in range((min(dst.max_cols, _SEED) - 1).bit_length()):
        lanes = lane_bits(sum(1 << lane for lane in range(_SEED) if lane >> bit & 1))
        b.instr(
            Pipe.V, "Adds", seed.ref(Mode.UPDATE), seed.ref(), cast(step << bit, dst.dtype), lanes, 1, params
        )
    if not in_place:
        _add(b, dst.part(cols=minimum(dst.cols, _SEED)), seed, 0)
    done = _SEED
    while done < dst.max_cols:
        _add(b, dst.part(col=done, cols=minimum(dst.cols - done, done)), dst, done * step)
        done *= 2


def _add(b: Emitter, dst: View, src: View, value: Int) -> None:
    with b.when(dst.cols > 0):
        source = src.part(cols=dst.cols).ref()
        b.instr(Pipe.V, "Adds", dst.ref(Mode.WRITE), source, cast(value, dst.dtype), dst.cols)


def low_bits(count: Int) -> Any:
    """A 64-bit word with its lowest `count` bits set, for fewer than 64."""
    return binary("-", binary("<<", cast(1, U64), cast(count, U64)), 1)


def gather_from(src: View, size: Int) -> tuple[Ref, Any]:
    """Gather's source and base for `size` elements from the start of `src`, which may be anywhere."""
    skipped = simplify(src.offset % src.per_block)
    source = Ref(src.buffer, simplify(src.offset - skipped), simplify(size + skipped), Mode.READ)
    return source, simplify(skipped * src.dtype.bytes)


def copy_strided(b: Emitter, dst: View, src: View, step: int = 1) -> None:
    """Copy to any place from rows at any place, whose elements are `step` apart."""
    is_small = dst.max_cols <= _SCALAR_COLUMNS or dst.max_rows * dst.max_cols <= _SCALAR_ELEMENTS
    if is_small or dst.dtype.bits not in (16, 32) or dst.buffer.root is src.buffer.root:
        with b.loop(dst.rows, "row") as row, b.loop(dst.cols, "col") as col:
            dst.store(b, row, col, src.load(row, col * step))
        return
    offsets = line(b, min(round_up(dst.max_cols, dst.per_block), _MAX_OFFSETS), I32, "offsets")
    count_up(b, offsets, step * dst.dtype.bytes)
    with b.loop(dst.rows, "row") as row:
        target, source = dst.part(row, 1), src.part(row, 1)
        head = 0 if target.is_aligned else _gather_head(b, target, source, offsets, step)
        with b.chunks(dst.cols - head, _MAX_OFFSETS, "part") as (first, count), b.when(count > 0):
            table, base = gather_from(source.part(col=(head + first) * step), (count - 1) * step + 1)
            part = target.part(col=head + first, cols=count)
            places = offsets.part(cols=count).viewed_as(U32)
            b.instr(Pipe.V, "Gather", part.ref(Mode.WRITE), table, places.ref(), base, count)


def _gather_head(b: Emitter, dst: View, src: View, offsets: View, step: int) -> Any:
    """Copy what lies before the first block boundary of `dst`, and return how many elements that is."""
    skipped = b.let("skipped", dst.offset % dst.per_block)
    head = b.let("head", minimum((dst.per_block - skipped) % dst.per_block, dst.cols))
    with b.when(head > 0):
        shifted = line(b, dst.per_block, I32, "offsets")
        _add(b, shifted, offsets, skipped * -(step * dst.dtype.bytes))
        block = Ref(dst.buffer, simplify(dst.offset - skipped), simplify(skipped + head), Mode.UPDATE)
        table, base = gather_from(src, (head - 1) * step + 1)
        lanes = lane_bits(plain(binary("<<", low_bits(head), cast(skipped, U64))))
        b.instr(Pipe.V, "Gather", block, table, shifted.viewed_as(U32).ref(), base, lanes, 1, 8)
    return head
