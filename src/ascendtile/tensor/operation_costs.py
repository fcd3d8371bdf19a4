"""What one operation of a formula takes on the vector unit, read off its instructions."""

from functools import lru_cache
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.analysis.liveness import LiveRanges
from ascendtile.diagnostics import Span
from ascendtile.hardware import Chip, DType, Memory
from ascendtile.hardware.costs import SPECIAL_INSTRUCTIONS
from ascendtile.hardware.dtypes import F32, I32
from ascendtile.hardware.units import LANES, REPEAT_BYTES
from ascendtile.ops import Role, applying
from ascendtile.passes.emitter import Emitter
from ascendtile.passes.options import resolve_options
from ascendtile.targets import target_for

_ELEMENTS = 512
"""The tile on which an op is tried. It is one piece, and blocks of constants are small beside it."""
_ROUNDS = 4
"""A loop that ends when its data allow is taken to run so often."""


class Needs(NamedTuple):
    cycles: float
    """For as many elements as a repeat has float32."""
    scratch: int = 0
    """The bytes of temporaries for each element."""


def needs_of(node: ir.Node, chip: Chip) -> Needs:
    if isinstance(node, ir.Cast | ir.Select):
        return Needs((1 + isinstance(node, ir.Select)) * (4 if node.dtype.bits == 64 else 1))
    if not isinstance(node, ir.Binary | ir.Unary):
        return Needs(0)
    operands = (node.left, node.right) if isinstance(node, ir.Binary) else (node.operand,)
    dtype = operands[0].dtype
    # Integers of 64 bits are compared by way of their maximum.
    operator = "max" if node.op in ir.COMPARISONS and dtype.bits == 64 else node.op
    if all(isinstance(it, ir.Const) for it in operands):  # Such as 0 / 0, which is not folded.
        return Needs(0)
    constants = tuple(it if isinstance(it, ir.Const) else None for it in operands)
    return _tried(operator, dtype if dtype.bits >= 32 else F32 if dtype.is_float else I32, constants, chip)


@lru_cache(maxsize=1024)
def _tried(operator: str, dtype: DType, constants: tuple[ir.Const | None, ...], chip: Chip) -> Needs:
    op, target = applying(operator, len(constants)), target_for(chip)
    if op is None or dtype not in op.dtypes:
        return Needs(1)
    tiles = [ir.Buffer("tile", (_ELEMENTS,), dtype, Memory.UB, None).whole() for _ in constants]
    sources = zip(constants, tiles, op.param_names[1:], strict=True)
    arguments: list[Any] = [
        tile if it is None or op.roles[name] is Role.IN else it for it, tile, name in sources
    ]
    kernel = ir.Kernel("trial", (), (), 1, ir.counter("cid", 1), ir.counter("vid", 2), (), Span("", 0))
    b = Emitter(resolve_options(kernel, chip, {}), target.instructions, target.substitutes)
    # Most steps of a formula are made in place.
    with b.new_scratch() as made:
        target.lowerings[op](b, tiles[0], *arguments)
    body = b.finish()
    return Needs(_cycles(body, chip) * LANES / _ELEMENTS, _most_bytes(body, made) // _ELEMENTS)


def _cycles(block: ir.Block, chip: Chip) -> float:
    total = 0.0
    for stmt in block:
        if isinstance(stmt, ir.Instr):
            sizes = (
                min(ir.bounds(it.size)[1] * it.buffer.dtype.bytes, it.buffer.bytes)
                for it in ir.find(stmt, ir.Ref)
            )
            slowness = LANES / chip.costs.special_per_cycle if stmt.name in SPECIAL_INSTRUCTIONS else 1
            total += max(sizes, default=0) / REPEAT_BYTES * slowness
        elif inner := ir.blocks_of(stmt):
            total += _cycles(inner[0], chip) * (
                min(ir.bounds(stmt.extent)[1], _ROUNDS) if isinstance(stmt, ir.For) else 1
            )
    return total


def _most_bytes(body: ir.Block, scratch: list[ir.Buffer]) -> int:
    ranges = LiveRanges(body).ranges
    used = [(it.bytes, ranges[it]) for it in scratch if it in ranges]
    return max(
        (sum(size for size, it in used if it.first <= now <= it.last) for _, (now, _) in used), default=0
    )
