"""The offsets, masks and sources with which elements that are off block boundaries are reached."""

from typing import Any

from ascendtile.hardware import Pipe
from ascendtile.hardware.dtypes import U64
from ascendtile.ir import Int, Mode, Ref, binary, cast, minimum, simplify
from ascendtile.passes.emitter import Emitter

from ..instructions import lane_bits, struct
from .views import View, line

_SEED = 64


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
