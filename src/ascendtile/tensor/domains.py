"""The places that a nest covers in its first result, as a few axes that grow finer while it is fused."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ascendtile import ir

from .sizes import axis_of, length_of, normalised, quotient

_MAX_UNROLLED = 4
_LARGE_TILE = 8192
_SHORT_ROW, _SLIVER = 256, 8


class Digit(NamedTuple):
    """An axis, as a part of the flat position in the first result or, if `is_added`, in a reduction."""

    axis: ir.Var
    weight: ir.Int
    is_added: bool = False


@dataclass(frozen=True, slots=True)
class Domain:
    digits: tuple[Digit, ...]
    origins: tuple[ir.Int, ...] = (0,)
    """The nest computes an element for each of these, at each place on its axes."""
    is_cut: bool = False

    @property
    def axes(self) -> list[ir.Var]:
        return [digit.axis for digit in self.digits]

    def positions(self) -> list[Any]:
        moved = sum(it.axis * it.weight for it in self.digits if not it.is_added)
        return [moved + origin for origin in self.origins]

    def split(self, axis: ir.Var, inner: ir.Int) -> "Domain":
        return self._replaced(axis, [(quotient(length_of(axis), inner), inner), (inner, 1)])

    def may_unroll(self, length: ir.Int) -> bool:
        return isinstance(length, int) and length * len(self.origins) <= _MAX_UNROLLED

    def unrolled(self, axis: ir.Var) -> "Domain":
        return replace(self._replaced(axis, [], range(length_of(axis))), is_cut=True)

    def leaves_a_sliver(self, axis: ir.Var, at: ir.Int) -> bool:
        """Whether a cut would part a few elements from each of many short rows, to be stored one by one."""
        length, digit = length_of(axis), self.digits[self.axes.index(axis)]
        if not (isinstance(at, int) and isinstance(length, int)) or self.may_unroll(
            length // math.gcd(at, length)
        ):
            return False
        is_short_row = digit.weight == 1 and len(self.digits) > 1 and length <= _SHORT_ROW
        return is_short_row and min(at, length - at) < _SLIVER

    def cut(self, axis: ir.Var, at: ir.Int) -> list["Domain"]:
        """Parts that have one size stay in one nest, where they share their loads and stores."""
        length = length_of(axis)
        if isinstance(at, int) and isinstance(length, int):
            unit = math.gcd(at, length)
            if self.may_unroll(length // unit):
                parts = self.split(axis, unit)
                return [parts.unrolled(parts.axes[self.axes.index(axis)])]
        halves = self._replaced(axis, [(at, 1)]), self._replaced(axis, [(normalised(length - at), 1)], [at])
        return [replace(half, is_cut=True) for half in halves]

    def _replaced(
        self, axis: ir.Var, parts: Sequence[tuple[ir.Int, ir.Int]], skips: Sequence[ir.Int] = (0,)
    ) -> "Domain":
        """The domain with an axis replaced by others, each given by its size and its relative weight."""
        at = self.axes.index(axis)
        _, weight, is_added = self.digits[at]
        new = (Digit(axis_of(size), normalised(weight * step), is_added) for size, step in parts if size != 1)
        origins = tuple(origin + skip * weight for origin in self.origins for skip in skips)
        return replace(self, digits=(*self.digits[:at], *new, *self.digits[at + 1 :]), origins=origins)


def round_part(axis: ir.Var, stride: int) -> int:
    """Tiles must divide an axis that is read backwards. If no fair length does, this is where to cut it."""
    length = length_of(axis)
    if not isinstance(length, int) or length * stride <= _LARGE_TILE:
        return 0
    most = max(_LARGE_TILE // stride, 1)
    if any(length % it == 0 for it in range(max(most // 8, 1), most + 1)):
        return 0
    return length - length % (1 << (most // 2).bit_length() - 1)


def digits_of(shape: Sequence[ir.Int], is_added: bool = False) -> tuple[Digit, ...]:
    return tuple(
        Digit(axis_of(size), normalised(math.prod(shape[at + 1 :])), is_added)
        for at, size in enumerate(shape)
        if size != 1
    )
