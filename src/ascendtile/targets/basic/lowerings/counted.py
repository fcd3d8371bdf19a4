"""Elementwise ops on the first `count` elements of their tiles."""

from collections.abc import Sequence
from typing import Any

from ascendtile.ir import Int, Region, Value
from ascendtile.ops import elementwise as records
from ascendtile.ops.checks import require_held
from ascendtile.ops.record import Count, In, Out, Scalar
from ascendtile.passes.emitter import Emitter

from ..vector.operands import operands
from ..vector.repeats import elementwise
from ..vector.views import counted
from .registry import lowers


def _clamp(b: Emitter, out: Region, buffer: Region, count: Any, **limits: Value) -> None:
    for limit in limits.values():
        require_held(b, limit, out.dtype)
    with operands(b, *counted(b, count, out, buffer), *limits.values()) as views:
        target, source, *values = views
        for instruction, value in zip(limits, values, strict=True):
            elementwise(b, instruction, target, [source], value)
            source = target


@lowers(records.clamp_max, "Mins")
@lowers(records.clamp_min, "Maxs")
def bound(instruction: str, b: Emitter, out: Out, buffer: In, scalar_value: Scalar, count: Count) -> None:
    _clamp(b, out, buffer, count, **{instruction: scalar_value})


@lowers(records.clamp)
def clamp(b: Emitter, out: Out, buffer: In, min_scalar: Scalar, max_scalar: Scalar, count: Count) -> None:
    _clamp(b, out, buffer, count, Maxs=min_scalar, Mins=max_scalar)


def _apply(b: Emitter, instruction: str, count: Int, tiles: Sequence[Region], *scalars: Any) -> None:
    first, *others = counted(b, b.let("count", count), *tiles)
    with operands(b, first, *others, *scalars) as (target, *sources):
        elementwise(b, instruction, target, sources[: len(others)], *sources[len(others) :])


@lowers(records.sub_experiment)
def sub_experiment(b: Emitter, dst: Out, src0: In, src1: In, count: Count) -> None:
    _apply(b, "Sub", count, (dst, src0, src1))


@lowers(records.abs_experiment)
def abs_experiment(b: Emitter, dst: Out, src: In, count: Count) -> None:
    _apply(b, "Abs", count, (dst, src))


@lowers(records.mins_experiment)
def mins_experiment(b: Emitter, dst: Out, src: In, scalarValue: Scalar, count: Count) -> None:
    require_held(b, scalarValue, dst.dtype)
    _apply(b, "Mins", count, (dst, src), scalarValue)
