"""Copies in bursts of whole blocks, between GM, UB and L1.

Older chips have UB and L1 in one core. Here they are in two, so a copy between them passes through GM.
"""

from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.diagnostics import Kind
from ascendtile.hardware import Memory, Pipe
from ascendtile.hardware.support import supports
from ascendtile.targets.basic.instructions import struct

from . import arguments
from .places import Place
from .program import Program

_PIPES = {
    (Memory.GM, Memory.UB): Pipe.MTE2,
    (Memory.GM, Memory.L1): Pipe.MTE2,
    (Memory.UB, Memory.GM): Pipe.MTE3,
    (Memory.L1, Memory.GM): Pipe.MTE3,
    (Memory.UB, Memory.UB): Pipe.V,
}


class Bursts(NamedTuple):
    """A length counts blocks, and so does a gap, which runs from one burst's end to the next one's start."""

    times: Any
    length: Any
    src_gap: Any = 0
    dst_gap: Any = 0

    def span(self, gap: Any) -> Any:
        return (self.times - 1) * (self.length + gap) + self.length


def staged(p: Program, local: Place) -> Place:
    """GM that can hold the whole of a tensor in one of the cube's memories."""
    root = local.buffer.root
    return p.staging(root, f"{root.name}_staging", root.bytes, local.dtype)


def copy(p: Program, target: Place, source: Place, bursts: Bursts) -> None:
    path = source.memory, target.memory
    if set(path) == {Memory.UB, Memory.L1}:
        between = staged(p, source if source.memory is Memory.L1 else target)
        copy(p, between, source, bursts._replace(dst_gap=0))
        copy(p, target, between, bursts._replace(src_gap=0))
        return
    if path not in _PIPES:
        raise p.error(Kind.UNSUPPORTED, f"there is no copy from {source.memory} to {target.memory}")
    if source.memory is Memory.L1 and not supports(p.chip.arch, "DataCopy from L1 to GM"):
        raise p.error(Kind.UNSUPPORTED, f"on {p.chip.name}, TIK moves data out of L1 only to L0")
    # Only a place on the chip is sure to be aligned for any dtype.
    dtype = source.dtype if source.memory is Memory.GM else target.dtype
    result = arguments.blocks(p, target.viewed_as(dtype), bursts.span(bursts.dst_gap), ir.Mode.UPDATE)
    given = arguments.blocks(p, source.viewed_as(dtype), bursts.span(bursts.src_gap))
    params = struct(
        "DataCopyParams",
        blockCount=bursts.times,
        blockLen=bursts.length,
        srcStride=bursts.src_gap,
        dstStride=bursts.dst_gap,
    )
    p.instr(_PIPES[path], "DataCopy", result, given, params)
