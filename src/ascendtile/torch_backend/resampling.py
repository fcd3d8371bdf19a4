"""Sampling an image at the places that a grid gives."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ascendtile.hardware.dtypes import F32, I32
from ascendtile.language import maths
from ascendtile.tensor import Tensor, compute
from ascendtile.tensor.sliding import digits, number_of

from .rules import Result, rule

_LINEAR, _NEAREST, _CUBIC = range(3)
_ZEROS, _BORDER, _REFLECTION = range(3)
_CUBIC_SLOPE = -0.75


class _Tap(NamedTuple):
    """A pixel along one axis. Its place is a whole number in float32, and may lie outside the image."""

    place: Any
    weight: Any


class _Axis(NamedTuple):
    size: int
    padding: int
    aligns_corners: bool

    def taps(self, coordinate: Any, mode: int) -> list[_Tap]:
        """`coordinate` runs from -1 to 1 over the image."""
        size = self.size
        place = (
            (coordinate + 1) / 2 * (size - 1) if self.aligns_corners else ((coordinate + 1) * size - 1) / 2
        )
        if mode == _CUBIC:
            first = maths.floor(place)
            return [
                _Tap(self._padded(first + it), cubic(maths.abs(place - first - it), it))
                for it in range(-1, 3)
            ]
        place = self._padded(place)
        if mode == _NEAREST:
            return [_Tap(maths.round(place), 1)]
        first = maths.floor(place)
        return [_Tap(first, first + 1 - place), _Tap(first + 1, place - first)]

    def _padded(self, place: Any) -> Any:
        if self.padding == _ZEROS:
            return place
        margin = 0 if self.aligns_corners else 0.5
        span = self.size - 1 + 2 * margin
        if self.padding == _REFLECTION and span:
            folded = maths.fmod(maths.abs(place + margin), 2.0 * span)
            place = maths.min(folded, 2.0 * span - folded) - margin
        return self.clamped(place)

    def clamped(self, place: Any) -> Any:
        """A NaN goes to the first pixel."""
        return maths.if_then_else(place > 0, maths.min(place, self.size - 1), 0)

    def holds(self, place: Any) -> Any:
        return maths.And(place >= 0, place <= self.size - 1)


def cubic(distance: Any, tap: int) -> Any:
    """The weight of one of the four pixels from -1 to 2."""
    if tap in (0, 1):
        return ((_CUBIC_SLOPE + 2) * distance - (_CUBIC_SLOPE + 3)) * distance * distance + 1
    return (((distance - 5) * distance + 8) * distance - 4) * _CUBIC_SLOPE


class _Corner(NamedTuple):
    """One of the pixels around each point of the grid. Its number is -1 where it lies outside the image."""

    number: Tensor
    weight: Tensor


def _corners(grid: Tensor, axes: Sequence[_Axis], mode: int) -> Iterator[_Corner]:
    """The grid gives the last axis first."""
    shape, count = grid.shape[:-1], {_NEAREST: 1, _LINEAR: 2, _CUBIC: 4}[mode]

    def tap(axis: int, number: int, part: int) -> Tensor:
        def element(*at: Any) -> Any:
            return axes[axis].taps(maths.cast(grid[(*at, len(axes) - 1 - axis)], F32), mode)[number][part]

        return compute(shape, element, F32, _Tap._fields[part])

    def corner(taps: Sequence[tuple[Tensor, Tensor]]) -> _Corner:
        def number(*at: Any) -> Any:
            places = [place[at] for place, _ in taps]
            indices = [maths.cast(axis.clamped(it), I32) for axis, it in zip(axes, places, strict=True)]
            is_inside = maths.And(True, *map(_Axis.holds, axes, places))
            return maths.if_then_else(is_inside, number_of(indices, [it.size for it in axes]), -1)

        weight = compute(shape, lambda *at: math.prod(it[at] for _, it in taps), name="weight")
        return _Corner(compute(shape, number, name="pixel"), weight)

    lines = [[(tap(axis, it, 0), tap(axis, it, 1)) for it in range(count)] for axis in range(len(axes))]
    return map(corner, itertools.product(*lines))


@rule("grid_sampler_2d", "grid_sampler_3d")
def sample(result: Result, x: Tensor, grid: Tensor, mode: int, padding: int, aligns_corners: bool) -> Tensor:
    plane = x.shape[2:]
    corners = list(_corners(grid, [_Axis(it, padding, aligns_corners) for it in plane], mode))
    pixels = compute(
        (x.shape[0], math.prod(plane), x.shape[1]),
        lambda n, at, c: x[(n, c, *digits(at, plane))],
        name=x.name,
    )

    def term(corner: _Corner, n: Any, channel: Any, *point: Any) -> Any:
        number, weight = (it[(n, *point)] for it in corner)
        value = maths.cast(pixels[n, maths.max(number, 0), channel], F32) * weight
        return maths.if_then_else(number >= 0, value, 0) if padding == _ZEROS else value

    return result.compute(lambda *at: sum(term(it, *at) for it in corners))
