"""The conversions that the 310P lacks, exactly, from those that it has."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ascendtile import ir
from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F16, F32, I16, I32, I64
from ascendtile.passes.emitter import Emitter

from ...basic.instructions import constant
from ...basic.vector.evaluation import compute
from ...basic.vector.overlap import may_overlap
from ...basic.vector.repeats import copied
from ...basic.vector.terms import Term
from ...basic.vector.views import View, line
from .operands import tiles_of
from .tables import gather, offsets

_NEAREST = "CAST_RINT"
_WHOLE_FROM = 2.0**23
"""Every float32 from here on is a whole number."""
_PIECE = 512


def cast(b: Emitter, instr: ir.Instr) -> bool:
    if b.has(instr):
        return False
    target, source, rounding, *rest = instr.args
    mode, pair = rounding.name.rpartition(":")[2], (source.buffer.dtype, target.buffer.dtype)
    # Where precision is lost, this mode rounds to the nearest too.
    unnamed = replace(instr, args=(target, source, constant("RoundMode::CAST_NONE"), *rest))
    if mode == _NEAREST and b.has(unnamed):
        b.add(unnamed)
        return True
    dst, src = tiles_of(instr)
    if pair in _WORDS:
        _interleave(b, dst, src, partial(_WORDS[pair], mode))
    elif pair in _FORMULAS and (pair != (I64, F32) or mode == _NEAREST):
        compute(b, dst, [src], partial(_FORMULAS[pair], mode))
    else:
        return False
    return True


def _choose(is_first: Term, first: Term, second: Term) -> Term:
    """The condition is 1 or 0, and both values are finite."""
    return first * is_first + second * (1 - is_first)


def _short_as_float(mode: str, x: Term) -> Term:
    """float16 holds each of its bytes exactly."""
    return (x & -256).cast(F16).cast(F32) + (x & 255).cast(F16).cast(F32)


def _as_short(mode: str, x: Term) -> Term:
    return x.cast(I32, mode).cast(I16)


def _whole(mode: str, x: Term) -> Term:
    small = x.max(-_WHOLE_FROM).min(_WHOLE_FROM)
    return _choose(abs(x - small).min(1), x, small.cast(I32, mode).cast(F32))


def _long_as_word(mode: str, x: Term) -> Term:
    """It saturates, as Cast does."""
    low, high = x.part(I32), x.part(I32, 1)
    excess = (high.max(-2).min(2) - low.sign()).max(-1).min(1)
    return low * (1 - excess * excess) + excess * I32.limits[1] + excess.min(0)


def _long_as_float(mode: str, x: Term) -> Term:
    """A sum of two exact floats rounds once. From 2**41 on, one bit can stand for the lowest 16."""
    low, high = x.part(I32), x.part(I32, 1)
    top, bottom = (high & -256).cast(F32) * 2.0**32, low & 0xFFFF
    middle = (high & 255) * 2**16 + (low >> 16 & 0xFFFF)
    large = top + (middle | bottom.min(1)).cast(F32) * 2.0**16
    small = (top + (middle & -256).cast(F32) * 2.0**16) + (low & 0xFFFFFF).cast(F32)
    return _choose((abs(top) * 2.0**-40 - 3).max(0).min(1), large, small)


def _word_of_word(mode: str, place: int, x: Term) -> Term:
    return x.sign() if place else x


def _word_of_float(mode: str, place: int, x: Term) -> Term:
    """The parts of a whole float are cut off towards zero, so each is exact."""
    whole = _whole(mode, x).max(-(2.0**63)).min(2.0**63)
    high = (whole * 2.0**-32).cast(I32, "CAST_TRUNC")
    rest = whole - high.cast(F32) * 2.0**32
    if place:
        return high + rest.max(-1).min(0).cast(I32, _NEAREST)
    middle = (rest * 2.0**-16).cast(I32, "CAST_TRUNC")
    is_too_large = (whole - (2.0**63 - 2.0**39)).max(0).min(1).cast(I32, _NEAREST)
    return middle * 2**16 + (rest - middle.cast(F32) * 2.0**16).cast(I32, _NEAREST) - is_too_large


def _interleave(b: Emitter, dst: View, src: View, word: Callable[[int, Term], Term]) -> None:
    """Fill int64 with a formula of each word, which takes the word's place."""
    src, size = copied(b, src) if may_overlap(src, dst) else src, min(ir.round_up(dst.max_cols, 8), _PIECE)
    table = offsets(b, size, I32.bytes, (0, size * I32.bytes))
    with b.loop(dst.rows, "row") as row, b.chunks(dst.cols, size, "piece") as (col, cols):
        words = line(b, 2 * size, I32, "words")
        for place in (0, 1):
            compute(
                b,
                words.part(col=place * size, cols=cols),
                [src.part(row, 1, col, cols)],
                partial(word, place),
            )
        gather(b, dst.part(row, 1, col, cols).viewed_as(I32), words, table)


_FORMULAS: dict[tuple[DType, DType], Callable[[str, Term], Term]] = {
    (I16, F32): _short_as_float,
    (F16, I16): _as_short,
    (F32, I16): _as_short,
    (F32, F32): _whole,
    (I64, I32): _long_as_word,
    (I64, F32): _long_as_float,
}
_WORDS = {(I32, I64): _word_of_word, (F32, I64): _word_of_float}
