"""Buffers with several stages, of which each iteration of a loop uses one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.hardware import Memory


def widened(buffer: ir.Buffer, stages: int) -> ir.Buffer:
    if buffer.memory is Memory.UB:
        return replace(buffer, shape=(stages, buffer.dtype.count_in(buffer.bytes)))
    return replace(buffer, shape=(stages, *buffer.stored_shape), spare=stages * buffer.spare)


class StageShifter(ir.Rewriter):
    """Replaces buffers by their widened forms, and moves each access to the current stage."""

    def __init__(self, wide: Mapping[ir.Buffer, ir.Buffer]) -> None:
        super().__init__(buffers=wide)
        self.shifts: dict[ir.Buffer, Any] = {}
        """For a widened buffer, the byte offset of its stage."""

    def leave(self, node: ir.Node) -> Any:
        if not isinstance(node, ir.Ref | ir.Load | ir.Store) or node.buffer.root not in self.shifts:
            return node
        shift = node.buffer.dtype.count_in(self.shifts[node.buffer.root])
        if isinstance(node, ir.Ref):
            return replace(node, offset=ir.simplify(shift + node.offset))
        return replace(node, indices=(ir.simplify(shift + node.indices[0]),))
