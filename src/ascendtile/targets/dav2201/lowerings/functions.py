"""Elementwise functions that the chip has no instruction for."""

import math

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import BF16, F16, F32
from ascendtile.ir import Region
from ascendtile.ops import elementwise as records
from ascendtile.ops.record import Count, In, Out
from ascendtile.passes.emitter import Emitter

from ..vector.operands import operands, splat
from ..vector.piecewise import DOWN, NEAREST, Piece, piecewise
from ..vector.repeats import elementwise
from ..vector.views import View, counted
from .registry import lowers

# Pi in parts. All but the last are so short that their product with a half-integer below 2**15 is exact.
_PI_PARTS = (
    3.140625,
    0.000965118408203125,
    2.5331974029541016e-06,
    1.979060471057892e-09,
    5.126688136514179e-12,
)
_SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(6, 0, -1))
_FAR = 512
"""Range reduction first subtracts a multiple of this many half turns from a large argument."""
_TOO_FAR = 2.0**104
"""This overflows when it multiplies a float of 2**24 or more, where neighbours are two radians apart."""


def _native(region: Region) -> DType:
    return F32 if region.dtype is BF16 else region.dtype


def _one_plus_exp_negated(do: Piece, dst: View, x: View) -> View:
    return do("Adds", dst, do("Exp", dst, do("Muls", dst, x, -1)), 1)


@lowers(records.sigmoid)
def sigmoid(b: Emitter, dst: Out, src: In) -> None:
    with piecewise(b, _native(dst), 1, dst, src) as do:
        do("Div", do.dst, splat(b, do.dst, 1), _one_plus_exp_negated(do, do.dst, *do.sources))


@lowers(records.silu)
def silu(b: Emitter, dst: Out, src: In) -> None:
    with piecewise(b, _native(dst), 1, dst, src) as do:
        do("Div", do.dst, *do.sources, _one_plus_exp_negated(do, do.new(), *do.sources))


def _half_turns(do: Piece, turns: View, x: View, phase: float, work: View) -> View:
    """Set `turns` to the number of the zero nearest to `x`, and give that zero's place, over pi."""
    do("Muls", turns, x, 1 / math.pi)
    if phase:
        do("Adds", turns, turns, phase)
    do("Cast", turns, turns, NEAREST)
    return do("Adds", work, turns, -phase) if phase else turns


def _reduce_near(do: Piece, phase: float, turns: View, rest: View, work: View) -> None:
    """Leave in `rest` the distance to the nearest zero, for arguments that float16 holds."""
    (x,) = do.sources
    zero = _half_turns(do, turns, x, phase, work)
    do("Add", rest, x, do("Muls", rest, zero, -_PI_PARTS[0]))
    for part in _PI_PARTS[1:]:
        do("Axpy", rest, zero, -part)


def _reduce_far(do: Piece, phase: float, turns: View, rest: View, work: View) -> None:
    """Like `_reduce_near`, for any argument. The greatest part of pi goes first, so no early step rounds."""
    (x,), far = do.sources, do.new()
    do("Cast", far, do("Muls", far, x, 1 / (_FAR * math.pi)), NEAREST)
    do("Add", rest, x, do("Muls", rest, far, -_FAR * _PI_PARTS[0]))
    do("Axpy", rest, far, -_FAR * _PI_PARTS[1])
    do("Add", turns, rest, do("Muls", turns, far, -_FAR * _PI_PARTS[2]))
    zero = _half_turns(do, turns, turns, phase, work)
    for at, part in enumerate(_PI_PARTS):
        if at >= 2:
            do("Axpy", rest, far, -_FAR * part)
        do("Axpy", rest, zero, -part)
    do("Axpy", rest, do("Muls", far, x, _TOO_FAR), 0)


@lowers(records.sin, 0)
@lowers(records.cos, 0.5)
def sine(phase: float, b: Emitter, dst: Out, src: In) -> None:
    """Computes sin(x + phase * pi) from the distance between x and the nearest zero of that function."""
    with piecewise(b, F32, 4, dst, src) as do:
        turns, rest, work = do.several(3)
        (_reduce_near if src.dtype is F16 else _reduce_far)(do, phase, turns, rest, work)
        _sine_near_zero(do, turns, rest, work)


def _sine_near_zero(do: Piece, turns: View, rest: View, work: View) -> None:
    do("Muls", turns, turns, 0.5)
    do("Sub", turns, turns, do("Cast", work, turns, DOWN))
    sign = do("Adds", turns, do("Muls", turns, turns, -4), 1)
    do("Mul", rest, rest, sign)
    square = do("Mul", turns, rest, rest)
    do("Muls", work, square, _SINE_SERIES[0])
    for coefficient in _SINE_SERIES[1:]:
        do("Mul", work, do("Adds", work, work, coefficient), square)
    do("Add", do.dst, do("Mul", work, work, rest), rest)


@lowers(records.round_to_even)
def round_to_even(b: Emitter, out: Out, buffer: In, count: Count) -> None:
    out, buffer = counted(b, count, out, buffer)
    if out.dtype is F32:
        with operands(b, out, buffer) as (target, source):
            elementwise(b, "Cast", target, [source], NEAREST)
        return
    with piecewise(b, F32, 1, out, buffer) as do:
        do("Cast", do.dst, *do.sources, NEAREST)
