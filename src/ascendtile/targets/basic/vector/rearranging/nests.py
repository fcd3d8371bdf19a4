"""An affine copy as a nest of loops, and the ways to reshape the nest without changing what it copies."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ascendtile import ir
from ascendtile.hardware import BLOCK_BYTES, DType
from ascendtile.passes.emitter import Emitter


class Axis(NamedTuple):
    """One loop. Its steps count elements."""

    extent: Any
    dst: int
    src: int
    most: int
    """A bound on the extent."""

    @classmethod
    def of(cls, extent: ir.Int, dst: int, src: int, limit: float = math.inf) -> "Axis":
        extent = ir.simplify(extent)
        return cls(extent, dst, src, int(max(min(ir.bounds(extent)[1], limit), 1)))

    @property
    def is_static(self) -> bool:
        return isinstance(self.extent, int)

    def resized(self, extent: ir.Int, limit: float = math.inf) -> "Axis":
        return Axis.of(extent, self.dst, self.src, min(self.most, limit))

    def split(self, size: int) -> tuple["Axis", "Axis"]:
        """A loop over the whole groups of `size` iterations, and a loop within a group."""
        groups = Axis.of(self.extent // size, self.dst * size, self.src * size, self.most // size)
        return groups, Axis.of(size, self.dst, self.src)


@dataclass(frozen=True, slots=True)
class Nest:
    """The axes run from the outermost inwards, and the starts are those of the first iteration."""

    dst: ir.Buffer
    dst_start: Any
    src: ir.Buffer
    src_start: Any
    axes: tuple[Axis, ...]

    @property
    def dtype(self) -> DType:
        return self.dst.dtype

    @property
    def per_block(self) -> int:
        return BLOCK_BYTES // self.dtype.bytes

    @property
    def inner(self) -> Axis:
        return self.axes[-1] if self.axes else Axis.of(1, 1, 1)

    @property
    def most(self) -> int:
        """A bound on the number of elements."""
        return math.prod(axis.most for axis in self.axes)

    @property
    def size(self) -> Any:
        return ir.simplify(ir.product(axis.extent for axis in self.axes))

    @property
    def dst_span(self) -> Any:
        return ir.simplify(1 + sum((axis.extent - 1) * axis.dst for axis in self.axes))

    @property
    def src_span(self) -> Any:
        return ir.simplify(1 + sum((axis.extent - 1) * abs(axis.src) for axis in self.axes))

    @property
    def src_low(self) -> Any:
        """The lowest element that is read."""
        return ir.simplify(self.src_start + sum((axis.extent - 1) * min(axis.src, 0) for axis in self.axes))

    @property
    def is_dense(self) -> bool:
        """Whether the elements are written side by side."""
        outer = zip(self.axes, self.axes[1:], strict=False)
        return self.inner.dst == 1 and all(ir.same(a.dst, b.extent * b.dst) for a, b in outer)

    def is_whole(self, *counts: ir.Int) -> bool:
        """Whether each count of elements is known to be whole blocks."""
        return all(ir.is_multiple(count, self.per_block) for count in counts)

    def over(self, *axes: Axis) -> "Nest":
        return replace(self, axes=axes)

    def others(self, *taken: int) -> tuple[Axis, ...]:
        return tuple(axis for at, axis in enumerate(self.axes) if at not in taken)

    def with_axis(self, at: int, *axes: Axis) -> "Nest":
        return self.over(*self.axes[:at], *axes, *self.axes[at + 1 :])

    def advanced(self, axis: Axis, steps: ir.Int) -> "Nest":
        dst, src = self.dst_start + steps * axis.dst, self.src_start + steps * axis.src
        return replace(self, dst_start=ir.simplify(dst), src_start=ir.simplify(src))

    def part(self, at: int, first: ir.Int, count: ir.Int, limit: float = math.inf) -> "Nest":
        """Some of the iterations of one axis."""
        return self.advanced(self.axes[at], first).with_axis(at, self.axes[at].resized(count, limit))

    def viewed_as(self, dtype: DType) -> "Nest":
        """The same copy, in another dtype of the same width."""
        return replace(self, dst=self.dst.viewed_as(dtype), src=self.src.viewed_as(dtype))

    def written(self) -> ir.Ref:
        return ir.Ref(self.dst, self.dst_start, self.dst_span, ir.Mode.WRITE)

    def read(self) -> ir.Ref:
        return ir.Ref(self.src, self.src_low, self.src_span, ir.Mode.READ)

    def through(self, scratch: ir.Buffer, start: ir.Int, steps: Sequence[int]) -> tuple["Nest", "Nest"]:
        """The copies into scratch that has these steps, and out of it. A step of 0 keeps just one copy."""
        pairs = list(zip(self.axes, steps, strict=True))
        inward = tuple(axis._replace(dst=step) for axis, step in pairs if step)
        outward = tuple(axis._replace(src=step) for axis, step in pairs)
        return (
            Nest(scratch, start, self.src, self.src_start, inward),
            Nest(self.dst, self.dst_start, scratch, start, outward),
        )

    def normalised(self) -> "Nest":
        """The fewest loops, in the order of the destination."""
        nest, axes = self, []
        for axis in self.axes:
            if axis.dst < 0:
                nest = nest.advanced(axis, axis.extent - 1)
                axis = axis._replace(dst=-axis.dst, src=-axis.src)
            if axis.most > 1:
                axes.append(axis)
        merged: list[Axis] = []
        for axis in sorted(axes, key=lambda axis: axis.dst):
            if merged and _continues(axis, merged[0]):
                inner = merged[0]
                merged[0] = Axis.of(axis.extent * inner.extent, inner.dst, inner.src, axis.most * inner.most)
            else:
                merged.insert(0, axis)
        return nest.over(*merged)


def _continues(outer: Axis, inner: Axis) -> bool:
    return inner.is_static and (outer.dst, outer.src) == (inner.extent * inner.dst, inner.extent * inner.src)


def dense_steps(extents: Sequence[int]) -> list[int]:
    return [math.prod(extents[at + 1 :]) for at in range(len(extents))]


def period(per_block: int, *steps: int) -> int:
    """After how many iterations each of these steps has moved by whole blocks."""
    return per_block // math.gcd(per_block, *steps)


def static_remainder(value: ir.Int, divisor: int) -> int | None:
    return next((rest for rest in range(divisor) if ir.is_multiple(value - rest, divisor)), None)


@contextmanager
def looped(b: Emitter, nest: Nest, axes: Sequence[Axis]) -> Iterator[Nest]:
    """Yields the nest from the start of each iteration of these further loops."""
    with ExitStack() as loops:
        for axis in axes:
            nest = nest.advanced(axis, loops.enter_context(b.loop(axis.extent)))
        yield nest


@contextmanager
def chunked(b: Emitter, nest: Nest, at: int, size: int) -> Iterator[Nest]:
    """Yields the nest with at most `size` iterations of one axis at a time."""
    axis = nest.axes[at]
    if axis.most <= size:
        yield nest
        return
    with b.chunks(axis.extent, size, "part") as (first, count):
        yield nest.part(at, first, size if ir.is_multiple(axis.extent, size) else count, size)


@contextmanager
def banded(b: Emitter, nest: Nest, fits: Callable[[Nest], bool]) -> Iterator[Nest]:
    """Yields the largest inner parts of the nest that fit. An axis is cut at a power of two."""
    if fits(nest):
        yield nest
        return
    at = next(at for at in range(len(nest.axes)) if fits(nest.over(*nest.axes[at + 1 :])))
    inner = nest.over(*nest.axes[at:])
    sizes = (1 << bit for bit in reversed(range(inner.axes[0].most.bit_length())))
    size = next(size for size in sizes if size == 1 or fits(inner.part(0, 0, size)))
    with looped(b, inner, nest.axes[:at]) as each, chunked(b, each, 0, size) as band:
        yield band


@contextmanager
def in_phases(b: Emitter, nest: Nest, places: Sequence[int]) -> Iterator[Nest]:
    """Yields the iterations that start alike in their blocks of the destination, for the axes in `places`."""
    with ExitStack() as loops:
        for at in places:
            axis = nest.axes[at]
            every = period(nest.per_block, axis.dst)
            phase = loops.enter_context(b.loop(ir.minimum(axis.extent, every), "phase"))
            is_even = ir.is_multiple(axis.extent, every)
            count = axis.extent // every if is_even else ir.ceil_div(axis.extent - phase, every)
            strided = Axis.of(count, axis.dst * every, axis.src * every, ir.ceil_div(axis.most, every))
            nest = nest.advanced(axis, phase).with_axis(at, strided)
        yield nest
