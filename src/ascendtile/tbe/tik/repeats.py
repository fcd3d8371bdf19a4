"""Masks, repeats and strides, as vector instructions take them. A stride counts blocks of 32 bytes."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.diagnostics import Kind
from ascendtile.hardware.units import BLOCKS_PER_REPEAT, REPEAT_BYTES
from ascendtile.targets.basic.instructions import MAX_REPEATS, lane_bits, struct

from . import arguments
from .arguments import MAX_12_BITS, MAX_16_BITS, MAX_BYTE
from .places import Place
from .program import Program
from .values import index_of, node_of


class Mask(NamedTuple):
    argument: Any
    """A number of leading lanes, or two words with a bit for each lane."""
    lanes: Any
    """No lane from this one on is set."""


class Strided(NamedTuple):
    place: Place
    block: Any = 1
    repeat: Any = BLOCKS_PER_REPEAT
    mode: ir.Mode = ir.Mode.READ

    def at_repeat(self, index: ir.Int) -> "Strided":
        return self._replace(place=self.place.after_blocks(index * self.repeat))

    def ref(self, p: Program, mask: Mask, times: ir.Int) -> ir.Ref:
        last = ir.ceil_div(mask.lanes, self.place.per_block) - 1
        return arguments.blocks(p, self.place, (times - 1) * self.repeat + last * self.block + 1, self.mode)


class Repeats(NamedTuple):
    """The elements that a call works on. With a `count`, they are so many in whole repeats and a tail."""

    mask: Mask
    times: Any
    count: Any = None


Emit = Callable[[list[ir.Ref], Any, Any], None]
"""Writes one instruction, given its operands, its mask and its number of repeats."""


def lanes_of(*places: Place) -> int:
    return REPEAT_BYTES // max(place.dtype.bytes for place in places)


def leading(lanes: ir.Int) -> Mask:
    return Mask(lanes, lanes)


def mask_of(p: Program, given: Any, lanes: int) -> Mask:
    if not isinstance(given, list | tuple):
        count = arguments.number(p, "mask", given, 1, lanes)
        return Mask(count, count if isinstance(count, int) else lanes)
    high, low = (p.read(node_of(word)) for word in arguments.items(p, "a mask of bits", given, 2))
    if not (isinstance(high, int) and isinstance(low, int)):
        return Mask(lane_bits(low, high), lanes)
    bits = high % 2**64 << 64 | low % 2**64
    if not 0 < bits.bit_length() <= lanes:
        cause = (
            f"the mask [{high:#x}, {low:#x}] must set some of the {lanes} lanes of a repeat, and no others"
        )
        raise p.error(Kind.ARGUMENT, cause, "write it as [lanes 64 to 127, lanes 0 to 63]")
    return Mask(lane_bits(low, high), bits.bit_length())


def repeats_of(p: Program, mask: Any, times: Any, lanes: int, mask_mode: str = "normal") -> Repeats:
    if arguments.choice(p, "mask_mode", mask_mode, {"normal": False, "counter": True}):
        return Repeats(leading(lanes), 1, p.let("count", p.read(index_of(mask))))
    return Repeats(mask_of(p, mask, lanes), arguments.repeats(p, times))


def strided(p: Program, name: str, place: Place, block: Any, repeat: Any, is_binary: bool = False) -> Strided:
    """An instruction with two sources has less room for its strides. The operand `dst` is written."""
    limits = (MAX_BYTE, MAX_BYTE) if is_binary else (MAX_16_BITS, MAX_12_BITS)
    block = arguments.number(p, f"{name}_blk_stride", block, 0, limits[0])
    repeat = arguments.number(p, f"{name}_rep_stride", repeat, 0, limits[1])
    return Strided(place, block, repeat, ir.Mode.UPDATE if name == "dst" else ir.Mode.READ)


def params_of(*operands: Strided) -> ir.Struct:
    """The strides of a destination and its one or two sources."""
    names = ("dst", "src") if len(operands) == 2 else ("dst", "src0", "src1")
    pairs = list(zip(names, operands, strict=True))
    blocks = {f"{name}BlkStride": it.block for name, it in pairs}
    repeats = {f"{name}RepStride": narrow(it.repeat) for name, it in pairs}
    return struct("UnaryRepeatParams" if len(operands) == 2 else "BinaryRepeatParams", **blocks, **repeats)


def narrow(stride: Any) -> Any:
    """A repeat stride for a field of 8 bits. `issue` makes sure that one which does not fit is not used."""
    return 0 if isinstance(stride, int) and stride > MAX_BYTE else stride


def issue(
    p: Program, repeats: Repeats, operands: Sequence[Strided], emit: Emit, is_narrow: bool = False
) -> None:
    """With `is_narrow`, Ascend C takes repeat strides in 8 bits, where TIK takes them in 12."""

    def run(first: Any, mask: Mask, times: Any) -> None:
        if times == 0:
            return
        fits = ir.simplify(reduce(ir.both, (it.repeat <= MAX_BYTE for it in operands))) if is_narrow else True
        with p.loop(ir.plain(ir.select(fits, 1, times)), "repeat") as index:
            each = ir.plain(ir.select(fits, times, 1))
            emit([it.at_repeat(first + index).ref(p, mask, each) for it in operands], mask.argument, each)

    if repeats.count is None:
        run(0, repeats.mask, repeats.times)
        return
    whole, rest = (
        ir.simplify(it) for it in (repeats.count // repeats.mask.lanes, repeats.count % repeats.mask.lanes)
    )
    with p.chunks(whole, MAX_REPEATS) as (first, times):
        run(first, repeats.mask, times)
    if rest != 0:
        with p.when(rest > 0):
            run(whole, leading(rest), 1)
