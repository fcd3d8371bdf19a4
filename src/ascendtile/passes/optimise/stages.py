"""Buffers with several stages, of which each iteration of a loop uses one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.analysis.intervals import Interval
from ascendtile.hardware import Memory


def is_pipelined(loop: ir.For) -> bool:
    """Whether the user asks for several iterations in flight, and there may be several."""
    return loop.stages > 1 and ir.bounds(loop.extent)[1] > 1


def recomputable(body: ir.Block) -> list[ir.Let]:
    """The definitions that any part of an iteration can repeat, since they depend on no load in it."""
    found: list[ir.Let] = []
    tied: set[ir.Var] = set()
    for let in (stmt for stmt in body if isinstance(stmt, ir.Let)):
        if not let.var.mutable and ir.is_pure(let.value) and tied.isdisjoint(ir.variables(let.value)):
            found.append(let)
        else:
            tied.add(let.var)
    return found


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
            inside = node.inside or self._stage_around(node)
            moved = (ir.simplify(shift + inside[0]), inside[1]) if inside else ()
            return replace(node, offset=ir.simplify(shift + node.offset), inside=moved)
        return replace(node, indices=(ir.simplify(shift + node.indices[0]),))

    @staticmethod
    def _stage_around(ref: ir.Ref) -> tuple[int, ...]:
        """The whole stage, if an access of a run-time size or place could seem to reach into the next."""
        wide = ref.buffer.root
        size = ref.buffer.dtype.count_in(wide.bytes // wide.shape[0])
        start, end = Interval.of(ref.offset, ref.size).at_any_time().bounds()
        return (0, size) if start < 0 or end > size else ()
