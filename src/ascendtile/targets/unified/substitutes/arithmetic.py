"""Substitutes for shifts, comparisons of integers, and products that widen."""

from functools import partial
from typing import Any

from ascendtile import ir
from ascendtile.hardware import Pipe
from ascendtile.hardware.dtypes import F32, I16, I32, I64
from ascendtile.hardware.units import LANES
from ascendtile.passes.emitter import Emitter

from ...basic.vector.evaluation import compute
from ...basic.vector.terms import Term
from ...basic.vector.views import View, line
from .operands import advanced, most, tiles_of

_BIAS, _FRACTION_BITS = 127, 23
_COMPARED_REPEATS = 16
"""So many repeats are compared at a time. Their bits fill whole blocks."""


def shift(b: Emitter, instr: ir.Instr) -> bool:
    dst, src = tiles_of(instr)
    formula = _shifted_left if instr.name == "ShiftLeft" else _shifted_right
    compute(b, dst, [src], partial(formula, ir.cast(instr.args[2], I32)))
    return True


def _power_of_two(count: Any) -> Any:
    return ir.binary("<<", ir.cast(1, I64), ir.cast(count, I64))


def _shifted_left(count: ir.Expr, x: Term) -> Term:
    return x * x.like(_power_of_two(count))


def _shifted_right(count: ir.Expr, x: Term) -> Term:
    """A float32 holds the top 24 bits exactly, and the other 8 cannot carry into them."""
    bits, signed = x.dtype.bits, x.signed()
    if isinstance(count, ir.Const):
        scale: Any = 2.0**-count.value
    else:
        scale = ir.reinterpret(ir.binary("<<", _BIAS - count, _FRACTION_BITS), F32)

    def floor(part: Term) -> Term:
        return (part.cast(F32) * Term.of(ir.cast(scale, F32))).cast(I32, "CAST_FLOOR")

    if ir.proves(count >= bits - 1):
        result = signed.max(-1).min(0)
    elif bits == 16:
        result = floor(signed).cast(I16)
    else:
        result = floor(signed & -256) if ir.proves(count >= 8) else floor(signed & -256) + floor(signed & 255)
    return result & ir.binary("-", _power_of_two(bits - count), 1) if x.dtype.is_unsigned else result


def compare_integers(b: Emitter, instr: ir.Instr) -> bool:
    """Lowerings compare int32 only for equality, and a difference that is not zero stays so as a float."""
    if b.has(instr):
        return False
    bits, _, right, mode, *rest = instr.args
    repeats = rest[1] if len(rest) > 1 else ir.simplify(rest[0] // LANES)
    tiles = [it if len(rest) > 1 else it.reshaped(repeats, LANES) for it in tiles_of(instr)[1:]]
    with b.chunks(repeats, _COMPARED_REPEATS, "part") as (first, count), b.when(count > 0):
        gaps = line(b, most(repeats, _COMPARED_REPEATS) * LANES, F32, "gaps").reshaped(count, LANES)
        sides = [
            it.part(first, count) if isinstance(it, View) else type(it)(it.blocks.part(first, count))
            for it in tiles
        ]
        compute(b, gaps, [*sides, right][:2], lambda x, y: (x - y).cast(F32))
        target = advanced(bits, first * (LANES // 8), count * (LANES // 8))
        b.instr(Pipe.V, "CompareScalar", target, gaps.ref(), ir.cast(0, F32), mode, gaps.size)
    return True


def widen_factors(b: Emitter, instr: ir.Instr) -> bool:
    """MulAddDst of float16 into float32. The product is exact, so the sum rounds once."""
    if b.has(instr):
        return False
    dst, *factors = tiles_of(instr)
    compute(b, dst, [dst, *factors], lambda total, x, y: total + x.cast(F32) * y.cast(F32))
    return True
