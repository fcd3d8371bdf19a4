"""Elementwise functions that the chip has no instruction for."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import BF16, F32, I16, I32, U32
from ascendtile.ir import Constant, Mode, Region, cast

from .dtypes import ALL_FLOATS
from .effects import COUNTED
from .emitter import Emitter, constant
from .lowering.operands import operands, splat
from .lowering.staging import PIECE_BYTES, pieces
from .lowering.vector import RowValues, elementwise
from .lowering.views import View, counted, scratch_like
from .record import Count, In, InOrScalar, Out, Rows, op

# Pi in parts. All but the last are so short that their product with a half-integer below 2**15 is exact.
_PI_PARTS = (
    3.140625,
    0.000965118408203125,
    2.5331974029541016e-06,
    1.979060471057892e-09,
    5.126688136514179e-12,
)
_SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(6, 0, -1))
_HUGE = 2.0**120
_NEAREST, _DOWN = constant("RoundMode::CAST_RINT"), constant("RoundMode::CAST_FLOOR")


class _Piece:
    """Arithmetic on one piece of a tile. `dst` may be a source too, so it is written last."""

    def __init__(self, b: Emitter, dst: View, sources: list[View]) -> None:
        self.b, self.dst, self.sources = b, dst, sources

    def new(self) -> View:
        return scratch_like(self.b, self.dst)

    def __call__(self, instruction: str, dst: View, *arguments: Any) -> View:
        tiles = [value for value in arguments if isinstance(value, View | RowValues)]
        extra = [v if isinstance(v, Constant) else cast(v, dst.dtype) for v in arguments[len(tiles) :]]
        mode = Mode.UPDATE if instruction == "Axpy" else Mode.WRITE
        elementwise(self.b, instruction, dst, tiles, *extra, mode=mode)
        return dst

    def clamp(self, dst: View, src: View, limit: float) -> View:
        return self("Mins", dst, self("Maxs", dst, src, -limit), limit)


@contextmanager
def _piecewise(b: Emitter, dtype: DType, temporaries: int, dst: Region, *sources: Region) -> Iterator[_Piece]:
    size = PIECE_BYTES // dtype.bytes // (1 if temporaries <= 1 else 2)
    with (
        operands(b, dst, *sources) as (target, *views),
        pieces(b, target, views, dtype, size) as (out, *inputs),
    ):
        yield _Piece(b, out, inputs)


def _native(region: Region) -> DType:
    return F32 if region.dtype is BF16 else region.dtype


def _one_plus_exp_negated(do: _Piece, dst: View, x: View) -> View:
    return do("Adds", dst, do("Exp", dst, do("Muls", dst, x, -1)), 1)


@op("tile.sigmoid", dtypes=ALL_FLOATS, rows=Rows.INDEPENDENT, reference=lambda x: 1 / (1 + np.exp(-x)))
def sigmoid(b: Emitter, dst: Out, src: In) -> None:
    """`1 / (1 + exp(-src))`."""
    with _piecewise(b, _native(dst), 1, dst, src) as do:
        do("Div", do.dst, splat(b, do.dst, 1), _one_plus_exp_negated(do, do.dst, *do.sources))


@op("tile.silu", dtypes=ALL_FLOATS, rows=Rows.INDEPENDENT, reference=lambda x: x / (1 + np.exp(-x)))
def silu(b: Emitter, dst: Out, src: In) -> None:
    """`src / (1 + exp(-src))`."""
    with _piecewise(b, _native(dst), 1, dst, src) as do:
        do("Div", do.dst, *do.sources, _one_plus_exp_negated(do, do.new(), *do.sources))


def _sine(do: _Piece, phase: float) -> None:
    """sin(x + phase * pi), as that of x's distance to the nearest zero."""
    (x,), turns, rest, work = do.sources, do.new(), do.new(), do.new()
    do("Muls", turns, x, 1 / math.pi)
    if phase:
        do("Adds", turns, turns, phase)
    do("Cast", turns, turns, _NEAREST)
    zero = do("Adds", work, turns, -phase) if phase else turns
    do("Add", rest, x, do("Muls", rest, zero, -_PI_PARTS[0]))
    for part in _PI_PARTS[1:]:
        do("Axpy", rest, zero, -part)
    # Far out, where floats are more than a turn apart, this keeps the series from blowing up.
    do.clamp(rest, rest, 2)
    do("Muls", turns, turns, 0.5)
    do("Sub", turns, turns, do("Cast", work, turns, _DOWN))
    sign = do("Adds", turns, do("Muls", turns, turns, -4), 1)
    do("Mul", rest, rest, sign)
    square = do("Mul", turns, rest, rest)
    do("Muls", work, square, _SINE_SERIES[0])
    for coefficient in _SINE_SERIES[1:]:
        do("Mul", work, do("Adds", work, work, coefficient), square)
    do("Add", do.dst, do("Mul", work, work, rest), rest)


@op("tile.sin", dtypes=ALL_FLOATS, rows=Rows.INDEPENDENT, reference=np.sin)
def sin(b: Emitter, dst: Out, src: In) -> None:
    """The sine, computed in float32 and accurate up to 100,000 radians."""
    with _piecewise(b, F32, 3, dst, src) as do:
        _sine(do, 0)


@op("tile.cos", dtypes=ALL_FLOATS, rows=Rows.INDEPENDENT, reference=np.cos)
def cos(b: Emitter, dst: Out, src: In) -> None:
    """The cosine, computed in float32 and accurate up to 100,000 radians."""
    with _piecewise(b, F32, 3, dst, src) as do:
        _sine(do, 0.5)


def _float_power(do: _Piece) -> None:
    """exp(y ln|x|), times -1 or NaN for a negative x. Finite stand-ins for infinity keep x ** 0 at 1."""
    (x, exponent), y, factor, work = do.sources, do.new(), do.new(), do.new()
    do.clamp(y, exponent, _HUGE)
    do("Abs", factor, do("Sub", factor, y, do("Cast", factor, y, _NEAREST)))
    do("Maxs", work, do("Mins", work, x, 0), -1)
    do("Adds", factor, do("Sqrt", factor, do("Mul", factor, factor, work)), 1)
    odd = do("Muls", do.new(), y, 0.5)
    do("Abs", odd, do("Sub", odd, odd, do("Cast", work, odd, _NEAREST)))
    do("Cast", odd, do("Muls", odd, odd, 2), _DOWN)
    do("ShiftRight", work.viewed_as(U32), x.viewed_as(U32), 31)
    negative = do("Cast", work, work.viewed_as(I32), _NEAREST)
    do("Axpy", factor, do("Mul", odd, odd, negative), -2)
    do.clamp(work, do("Ln", work, do("Abs", work, x)), _HUGE)
    do("Mul", do.dst, do("Exp", work, do("Mul", work, work, y)), factor)


def _integer_power(do: _Piece) -> None:
    """By squaring. Five bits of exponent are enough, since beyond them only 0, 1 and -1 do not overflow."""
    (x, y), result, base, bits, work = do.sources, do.new(), do.new(), do.new(), do.new()
    # A negative power is 0 unless the base is 1 or -1.
    do("Mins", work, do("Mul", work, do.clamp(work, x, 2), work), 2)
    do("Mul", result, do("ShiftRight", work, work, 1), do("ShiftRight", result, y, 31))
    do("Adds", result, result, 1)
    do("Max", bits, do("Muls", bits, y, -1), y)
    do("Sub", work, bits, do("ShiftLeft", work, do("ShiftRight", work, bits, 1), 1))
    do("Min", bits, bits, do("Adds", work, work, 30))
    do("Adds", base, x, 0)
    bit = do.new()
    with do.b.loop(5, "bit"):
        do("Sub", bit, bits, do("ShiftLeft", bit, do("ShiftRight", work, bits, 1), 1))
        do("Adds", bits, work, 0)
        do("Adds", work, do("Mul", work, do("Adds", work, base, -1), bit), 1)
        do("Mul", result, result, work)
        do("Mul", base, base, base)
    do("Adds", do.dst, result, 0)


def _exact_power(x: Any, y: Any) -> Any:
    return x**y if x.dtype.kind == "f" else np.where((y < 0) & (abs(x) != 1), 0, x ** abs(y))


@op("tile.pow", dtypes=(*ALL_FLOATS, I16, I32), rows=Rows.INDEPENDENT, reference=_exact_power)
def power(b: Emitter, dst: Out, src0: In, src1: InOrScalar) -> None:
    """`src0 ** src1`. Floats go by `exp` and `ln`, so even whole powers are not exact."""
    dtype = F32 if dst.dtype.is_float else I32
    exponent = b.read_now(src1)
    tiles = [tile for tile in (src0, exponent) if isinstance(tile, Region)]
    with _piecewise(b, dtype, 5, dst, *tiles) as do:
        if len(tiles) == 1:
            do.sources.append(do("Duplicate", do.new(), exponent))
        (_float_power if dtype is F32 else _integer_power)(do)


@op("tile.round", dtypes=ALL_FLOATS, reference=np.rint, **COUNTED)
def round_to_even(b: Emitter, out: Out, buffer: In, count: Count) -> None:
    """The first `count` elements to the nearest whole number, and halves to the even one."""
    out, buffer = counted(b, count, out, buffer)
    if out.dtype is F32:
        with operands(b, out, buffer) as (target, source):
            elementwise(b, "Cast", target, [source], _NEAREST)
        return
    with _piecewise(b, F32, 1, out, buffer) as do:
        do("Cast", do.dst, *do.sources, _NEAREST)
