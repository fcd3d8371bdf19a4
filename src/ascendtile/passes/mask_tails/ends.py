"""Where the values in each buffer end and its padding begins, as variables of the kernel."""

from collections.abc import Iterable
from fractions import Fraction
from functools import reduce
from typing import Any

from ascendtile import ir
from ascendtile.hardware import Memory
from ascendtile.hardware.dtypes import I32

from .flows import Flow
from .origins import Origins, clamped

CONSTANT = -1
"""The end of a buffer that has one value all along an axis. It is padding wherever the other operand is."""

_MAX_STAGES = 4


def _staged(body: ir.Block) -> set[ir.Buffer]:
    """The buffers whose first axis picks one of a few stages, as in double buffering."""
    regions = [region for region, _ in ir.accesses(body)]
    few = {r.buffer for r in regions if len(r.starts) > 1 and ir.proves(r.buffer.shape[0] <= _MAX_STAGES)}
    return few - {region.buffer for region in regions if region.extents[:1] != (1,)}


def _used_shapes(body: ir.Block) -> dict[ir.Buffer, tuple[Any, ...]]:
    """How far along each axis of an on-chip buffer any access reaches."""
    shapes: dict[ir.Buffer, tuple[Any, ...]] = {}
    for region, _ in ir.accesses(body):
        if (root := region.buffer.root).memory is Memory.GM:
            continue
        ends = [
            ir.bounds(start + extent)[1] for start, extent in zip(region.starts, region.extents, strict=True)
        ]
        reach = root.shape if region.buffer is not root else tuple(map(min, ends, root.shape))
        shapes[root] = tuple(map(max, reach, shapes.get(root, reach)))
    return shapes


def _scaled(count: Any, scale: Fraction) -> Any:
    scaled = ir.ceil_div(count * scale.numerator, scale.denominator)
    return count if scale == 1 else ir.select(count < 0, CONSTANT, scaled)


class Ends:
    def __init__(self, b: ir.Builder, origins: Origins, body: ir.Block) -> None:
        self.b, self.origins, self.staged = b, origins, _staged(body)
        self.used = _used_shapes(body)
        self.vars: dict[ir.Buffer, dict[int, list[ir.Var]]] = {}
        """For each axis of a buffer, a variable for each stage."""
        self.known: dict[ir.Var, ir.Int] = {}
        """The value that each variable is sure to hold here. Most variables are then never read."""
        for buffer in origins.buffers:
            stages = range(buffer.shape[0] if buffer in self.staged else 1)
            axes = range(buffer in self.staged, len(buffer.shape))
            self.vars[buffer] = {axis: [self._declare(buffer, axis) for _ in stages] for axis in axes}

    def _declare(self, buffer: ir.Buffer, axis: int) -> ir.Var:
        var = ir.Var(f"{buffer.name}_end", I32, CONSTANT, buffer.shape[axis], mutable=True)
        self.b.add(ir.Let(ir.as_expr(buffer.shape[axis]), var))
        return var

    def forget(self, buffers: Iterable[ir.Buffer]) -> None:
        for stages in (stages for buffer in buffers for stages in self.vars.get(buffer, {}).values()):
            for var in stages:
                self.known.pop(var, None)

    def end(self, region: ir.Region, axis: int) -> Any:
        stages = self.vars.get(region.buffer, {}).get(axis)
        if stages is None:
            return region.buffer.shape[axis]
        *others, end = [self.known.get(var, var) for var in stages]
        for stage, other in enumerate(others):
            end = other if other == end else ir.select(ir.equal(region.starts[0], stage), other, end)
        return ir.simplify(end)

    def count(self, region: ir.Region, axis: int) -> Any:
        """How many of a tile's elements along an axis are values, or else CONSTANT."""
        end, start, extent = self.end(region, axis), region.starts[axis], region.extents[axis]
        if axis not in self.vars.get(region.buffer, ()) and region.memory is not Memory.GM:
            return extent
        if start == 0 and extent == region.buffer.shape[axis] and region.memory is not Memory.GM:
            return end
        return ir.simplify(ir.select(end < 0, CONSTANT, clamped(end - start, extent)))

    def values(self, region: ir.Region, axis: int) -> Any:
        """The count along an axis, which is 0 if the tile's index on another lies in the padding."""
        return ir.simplify(ir.select(self.is_outside(region), 0, self.count(region, axis)))

    def is_outside(self, region: ir.Region) -> Any:
        outside = (ir.equal(self.count(region, axis), 0) for axis in self.origins.places_of(region))
        return reduce(ir.either, outside, False)

    def after(self, flow: Flow) -> list[tuple[ir.Region, int, ir.Int]]:
        """The tile, axis and new end of each assignment that must follow a write."""
        dst = flow.dst
        if dst.buffer.base is not None:
            dst, flow = dst.buffer.root.whole(), Flow(dst, None)
        axes = self.vars.get(dst.buffer, {})
        replaces = (dst.buffer.scratch and not flow.is_scalar) or all(
            (dst.starts[axis], dst.extents[axis]) == (0, self.used.get(dst.buffer, dst.buffer.shape)[axis])
            for axis in axes
        )
        counts = {axis: self._joined(flow, dst, axis) for axis in axes}
        ends = {axis: count if replaces else self._grown(dst, axis, count) for axis, count in counts.items()}
        return [(dst, axis, self.b.let("end", end)) for axis, end in ends.items()]

    def _joined(self, flow: Flow, dst: ir.Region, axis: int) -> Any:
        if flow.operands is None:
            return dst.extents[axis]
        counts: list[Any] = []
        for operand in flow.operands:
            if axis in operand.axes:
                count, scale = self.values(operand.region, operand.axes[axis]), operand.scales.get(axis, 1)
                counts.append(dst.extents[axis] if scale is None else _scaled(count, Fraction(scale)))
            elif dst.extents[axis] == 1 and not flow.is_scalar:
                counts.append(ir.select(self.is_outside(operand.region), 0, 1))
        return ir.simplify(ir.minimum(reduce(ir.maximum, counts, CONSTANT), dst.extents[axis]))

    def _grown(self, dst: ir.Region, axis: int, count: Any) -> Any:
        """The end after a write to part of a buffer. A constant in or around that part counts as a value."""
        old, size = self.end(dst, axis), dst.buffer.shape[axis]
        reached = dst.starts[axis] + ir.select(count < 0, dst.extents[axis], count)
        new = ir.select(ir.equal(count, 0), 0, clamped(reached, size))
        grown = ir.select(old < 0, size, ir.maximum(old, new))
        if not _is_filled_in_order(dst, axis):
            return grown
        # The later rows are still to come, so a row of padding ends the values, unless one of them has some.
        return ir.select(ir.both(ir.equal(count, 0), old >= 0), ir.minimum(old, dst.starts[axis]), grown)

    def assign(self, dst: ir.Region, axis: int, end: ir.Int) -> None:
        for stage, var in enumerate(self.vars[dst.buffer][axis]):
            is_written = (
                dst.buffer not in self.staged or dst.extents[0] != 1 or ir.equal(dst.starts[0], stage)
            )
            self.known[var] = self.b.let("end", ir.select(is_written, end, self.known.get(var, var)))
            self.b.add(ir.Assign(var, ir.cast(self.known[var], I32)))


def _is_filled_in_order(dst: ir.Region, axis: int) -> bool:
    """Whether a loop's counter takes a row through the whole of its buffer."""
    start, size = dst.starts[axis], dst.buffer.shape[axis]
    is_counter = isinstance(start, ir.Var) and start.definition is None and not start.mutable
    return is_counter and dst.extents[axis] == 1 and dst.size != 1 and ir.bounds(start) == (0, size - 1)
