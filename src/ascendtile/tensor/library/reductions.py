"""Reductions over a tensor's axes, and what is built on them. Floats are computed in float32."""

import math
from collections.abc import Collection
from typing import Any

from ascendtile.hardware.dtypes import F32
from ascendtile.language import maths

from ..formulas import Tensor, reduce
from .maps import converted, elementwise


def reduced(op: str, x: Tensor, axes: Collection[int], dtype: Any = None) -> Tensor:
    """The `sum`, `prod`, `max` or `min` over some axes, each of which keeps one element."""
    rank, over = len(x.shape), sorted(axes)

    def term(*at: Any) -> Any:
        along = dict(zip(over, at[rank:], strict=True))
        return x[tuple(along.get(axis, at[axis]) for axis in range(rank))]

    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    return reduce(op, shape, [x.shape[axis] for axis in over], term, dtype)


def mean(x: Tensor, axes: Collection[int], dtype: Any = None) -> Tensor:
    count = maths.cast(math.prod(x.shape[axis] for axis in axes), F32)
    return elementwise(
        lambda it: it / count, reduced("sum", x, axes, F32), dtype=dtype or x.dtype, name="mean"
    )


def _shifted(x: Tensor, axis: int) -> Tensor:
    """With each row's greatest element as 0, so that no power overflows."""
    wide = converted(x, F32)
    return elementwise(lambda it, peak: it - peak, wide, reduced("max", wide, [axis]), name="shifted")


def softmax(x: Tensor, axis: int) -> Tensor:
    powers = elementwise(maths.exp, _shifted(x, axis), name="exp")
    shares = elementwise(lambda it: 1 / it, reduced("sum", powers, [axis]), name="share")
    return elementwise(lambda it, share: it * share, powers, shares, dtype=x.dtype, name="softmax")


def log_softmax(x: Tensor, axis: int) -> Tensor:
    shifted = _shifted(x, axis)
    logs = elementwise(maths.log, reduced("sum", elementwise(maths.exp, shifted, name="exp"), [axis]))
    return elementwise(lambda it, log: it - log, shifted, logs, dtype=x.dtype, name="log_softmax")


def _normalised(wide: Tensor, first: int, epsilon: float) -> Tensor:
    squares = elementwise(lambda it: it * it, wide, name="square")
    spreads = mean(squares, range(first, len(wide.shape)))
    scales = elementwise(lambda it: maths.rsqrt(it + epsilon), spreads, name="scale")
    return elementwise(lambda it, scale: it * scale, wide, scales, name="normalised")


def rms_norm(x: Tensor, weight: Tensor, first: int, epsilon: float) -> Tensor:
    """Over the axes from `first` on."""
    operands = _normalised(converted(x, F32), first, epsilon), converted(weight, F32)
    return elementwise(lambda it, by: it * by, *operands, dtype=x.dtype, name="rms_norm")


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, first: int, epsilon: float) -> Tensor:
    """The variance takes a pass of its own, since a mean of squares loses that of values far from 0."""
    wide = converted(x, F32)
    centred = elementwise(lambda it, centre: it - centre, wide, mean(wide, range(first, len(x.shape))))
    operands = _normalised(centred, first, epsilon), converted(weight, F32), converted(bias, F32)
    return elementwise(lambda it, by, shift: it * by + shift, *operands, dtype=x.dtype, name="layer_norm")
