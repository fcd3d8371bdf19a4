"""The windows of convolutions and pools, from their attributes. `pads` has two values for each axis."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind
from ascendtile.hardware.dtypes import F32
from ascendtile.language import maths
from ascendtile.tensor import Tensor, compute
from ascendtile.tensor.sliding import Slide

from . import dims

Ints = tuple[int, ...]


class Side(NamedTuple):
    """An axis of an image, the window that moves along it, and the padding behind it."""

    size: dims.Dim
    slide: Slide
    after: int

    def positions(self, ceil_mode: bool = False) -> dims.Dim:
        size, slide, after = self
        room = size + slide.before + after - slide.reach(1)
        if not ceil_mode:
            return room // slide.stride + 1
        if not dims.is_static(size):
            raise dims.Undecided("ceil_mode needs a fixed height and width")
        # The last window must start before the padding does.
        return min(-(-room // slide.stride), (size + slide.before - 1) // slide.stride) + 1

    def taps_counted(self, position: Any, with_padding: bool) -> Any:
        edges = (-self.slide.before, self.size + self.after) if with_padding else (0, self.size)
        return self.slide.taps_within(position, *edges)


def sides_of(
    sizes: Sequence[dims.Dim], taps: Sequence[dims.Dim], strides: Ints, pads: Ints, dilations: Ints
) -> list[Side]:
    axes = len(sizes)
    strides, pads, dilations = strides or (1,) * axes, pads or (0, 0) * axes, dilations or (1,) * axes
    if not axes or (len(taps), len(strides), len(dilations), len(pads)) != (axes, axes, axes, 2 * axes):
        cause = f"with {axes} axes, the window, strides and dilations need a value for each, and pads two"
        raise Error(Kind.ARGUMENT, cause)
    if min(*map(dims.fixed, taps), *strides, *dilations) < 1 or min(pads) < 0:
        cause = "the window, strides and dilations must be positive, and pads not negative"
        raise Error(Kind.ARGUMENT, cause)
    return list(map(Side, sizes, map(Slide, taps, strides, dilations, pads[::2]), pads[1::2]))


def positions_of(sides: Sequence[Side], ceil_mode: bool = False) -> list[dims.Dim]:
    sizes = [ir.simplify(side.positions(ceil_mode)) for side in sides]
    if any(ir.proves(size < 1) for size in sizes):
        shape = dims.show([side.size for side in sides])
        raise Error(Kind.SHAPE, f"the window is larger than {shape} with its padding")
    return sizes


def means_of(sums: Tensor, sides: Sequence[Side], with_padding: bool, dtype: str, name: str) -> Tensor:
    """From the sums of windows, whose positions are the last axes."""

    def mean(*at: Any) -> Any:
        pairs = zip(sides, at[-len(sides) :], strict=True)
        return sums[at] / maths.cast(
            math.prod(it.taps_counted(place, with_padding) for it, place in pairs), F32
        )

    return compute(sums.shape, mean, dtype, name)
