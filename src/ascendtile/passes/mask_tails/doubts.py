"""Padding whose place is lost: in a workspace, in another core's scope, or in a tile of another shape.

It cannot be masked, so a maximum over it is refused unless the kernel has put a mask of its own on it.
"""

from collections import defaultdict
from functools import reduce
from typing import Any

from ascendtile import ir
from ascendtile.hardware import Memory

from .flows import Flow, Operand
from .origins import Origin, Origins, any_uneven, leaves_tail


class Doubts:
    def __init__(self, origins: Origins, body: ir.Block) -> None:
        self.origins = origins
        self._constant: set[tuple[ir.Buffer, int]] = set()
        self._held: dict[tuple[ir.Buffer, int], ir.Cond] = {}
        self._stored: dict[tuple[ir.Buffer, int], set[Origin]] = defaultdict(set)
        for flow in (flow for stmt in ir.statements(body) for flow in self.origins.all_flows.of(stmt)):
            for src, axes, *_ in flow.operands or () if flow.dst.memory is Memory.GM else ():
                for axis, at in axes.items():
                    # Where the tile is clipped at its tensor's edge, its padding is not stored.
                    if leaves_tail(flow.dst.buffer.shape[axis], flow.dst.extents[axis]) is False:
                        self._stored[flow.dst.buffer, axis] |= self.origins.of(src, at)

    def along(self, tile: ir.Region, axis: int) -> Any:
        """The condition on which the tile may hold such padding."""
        if tile.memory is Memory.GM:
            return any_uneven(self._stored[tile.buffer, axis])
        return self._held.get((tile.buffer, axis), False)

    def observe(self, stmt: ir.Stmt) -> None:
        for flow in self.origins.all_flows.of(stmt):
            axes = {(flow.dst.buffer, axis): axis for axis in range(len(flow.dst.starts))}
            constant = {key for key, axis in axes.items() if self._is_constant(flow, axis)}
            self._held.update({key: self._after(flow, axis) for key, axis in axes.items()})
            self._constant = self._constant - axes.keys() | constant

    def _is_constant(self, flow: Flow, axis: int) -> bool:
        if flow.operands is None or flow.dst.extents[axis] != flow.dst.buffer.shape[axis]:
            return False
        return not any(it.is_reshaped or axis in it.axes for it in flow.operands)

    def _after(self, flow: Flow, axis: int) -> Any:
        operands = [it for it in flow.operands or () if it.is_reshaped or axis in it.axes]
        doubts = [self._from(operand, flow.dst, axis) for operand in operands]
        if any(
            doubt is False and self._may_mask(it, axis) for it, doubt in zip(operands, doubts, strict=True)
        ):
            return False
        return reduce(ir.either, dict.fromkeys(doubts), False)

    def _from(self, operand: Operand, dst: ir.Region, axis: int) -> Any:
        src = operand.region
        if operand.is_reshaped:
            return self._reshaped(src, dst, axis)
        if dst.buffer in self.origins.unfollowed and src.memory is Memory.L0C:
            return any_uneven(self.origins.of(src, operand.axes[axis]))
        return self.along(src, operand.axes[axis])

    def _reshaped(self, src: ir.Region, dst: ir.Region, axis: int) -> Any:
        if src.memory is Memory.GM:
            # A flat load that ends with a whole row leaves no padding along the rows.
            inner = ir.Region(dst.buffer, dst.starts[axis:], dst.extents[axis:]).size
            size, end = src.buffer.shape[0], src.starts[0] + src.extents[0]
            loaded = src.extents[0] if ir.proves(end <= size) else size
            return len(src.starts) == 1 and dst.extents[axis] != 1 and leaves_tail(loaded, inner)
        is_flat = dst.extents[axis] != 1 and ir.same(dst.extents[axis], dst.size)
        return is_flat and any_uneven(
            set().union(*(self.origins.of(src, at) for at in range(len(src.starts))))
        )

    def _may_mask(self, operand: Operand, axis: int) -> bool:
        """Whether an operand has values of its own all along the axis."""
        if operand.is_reshaped:
            return True
        at = operand.axes[axis]
        return (operand.region.buffer, at) not in self._constant and not self.origins.of(operand.region, at)
