"""Elementwise ops on the first `count` elements of their tiles."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ascendtile.ir import Int, Region, Value

from .checks import require_held
from .dtypes import FLOATS, NUMBERS
from .effects import COUNTED
from .emitter import Emitter
from .lowering.operands import operands
from .lowering.vector import elementwise
from .lowering.views import counted
from .record import Count, In, Out, Scalar, op


def _clamp(b: Emitter, out: Region, buffer: Region, count: Any, **limits: Value) -> None:
    for limit in limits.values():
        require_held(b, limit, out.dtype)
    with operands(b, *counted(b, count, out, buffer), *limits.values()) as views:
        target, source, *values = views
        for instruction, value in zip(limits, values, strict=True):
            elementwise(b, instruction, target, [source], value)
            source = target


@op("tile.clamp_max", dtypes=NUMBERS, reference=np.minimum, **COUNTED)
def clamp_max(b: Emitter, out: Out, buffer: In, scalar_value: Scalar, count: Count) -> None:
    """The first `count` elements, at most `scalar_value`."""
    _clamp(b, out, buffer, count, Mins=scalar_value)


@op("tile.clamp_min", dtypes=NUMBERS, reference=np.maximum, **COUNTED)
def clamp_min(b: Emitter, out: Out, buffer: In, scalar_value: Scalar, count: Count) -> None:
    """The first `count` elements, at least `scalar_value`."""
    _clamp(b, out, buffer, count, Maxs=scalar_value)


@op("tile.clamp", dtypes=NUMBERS, reference=np.clip, **COUNTED)
def clamp(b: Emitter, out: Out, buffer: In, min_scalar: Scalar, max_scalar: Scalar, count: Count) -> None:
    """The first `count` elements, held between the two scalars."""
    _clamp(b, out, buffer, count, Maxs=min_scalar, Mins=max_scalar)


def _apply(b: Emitter, instruction: str, count: Int, tiles: Sequence[Region], *scalars: Any) -> None:
    first, *others = counted(b, b.let("count", count), *tiles)
    with operands(b, first, *others, *scalars) as (target, *sources):
        elementwise(b, instruction, target, sources[: len(others)], *sources[len(others) :])


@op("tile.sub_experiment", dtypes=NUMBERS, reference=np.subtract, **COUNTED)
def sub_experiment(b: Emitter, dst: Out, src0: In, src1: In, count: Count) -> None:
    """`sub` of the first `count` elements."""
    _apply(b, "Sub", count, (dst, src0, src1))


@op("tile.abs_experiment", dtypes=FLOATS, reference=np.abs, **COUNTED)
def abs_experiment(b: Emitter, dst: Out, src: In, count: Count) -> None:
    """`abs` of the first `count` elements."""
    _apply(b, "Abs", count, (dst, src))


@op("tile.mins_experiment", dtypes=NUMBERS, reference=np.minimum, **COUNTED)
def mins_experiment(b: Emitter, dst: Out, src: In, scalarValue: Scalar, count: Count) -> None:
    """`min` of the first `count` elements and a scalar."""
    require_held(b, scalarValue, dst.dtype)
    _apply(b, "Mins", count, (dst, src), scalarValue)
