"""Which loads' padding may reach each buffer, whatever the order of the statements."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ascendtile import ir
from ascendtile.hardware import Core, Memory

from ..facts import Facts
from ..steering import Dependence
from ..workspaces.crossings import crossings_of
from .flows import Flow, Operand, flows_of


def clamped(count: ir.Int, most: ir.Int) -> Any:
    return ir.simplify(ir.maximum(ir.minimum(count, most), 0))


class Origins:
    """An origin is the number of values that a short load brings, as an expression."""

    def __init__(self, kernel: ir.Kernel) -> None:
        self.data = Dependence(kernel.body, lambda node: isinstance(node, ir.Load), by_control=False)
        self.flows: dict[ir.Stmt, list[Flow]] = {}
        self.places: dict[ir.Region, list[int]] = {}
        self._found: dict[tuple[ir.Buffer, int], set[ir.Int]] = defaultdict(set)
        self._unfollowed = _unfollowed(kernel)
        for stmt, facts in _with_facts(kernel.body, Facts().given(kernel.cid < kernel.blocks)):
            self.flows[stmt] = [self._seeded(flow, facts) for flow in flows_of(stmt)]
        count = 0
        while count != (count := sum(map(len, self._found.values()))):
            for flow in (flow for flows in self.flows.values() for flow in flows):
                self._spread(flow)

    @property
    def buffers(self) -> list[ir.Buffer]:
        padded = {buffer for (buffer, _), found in self._found.items() if found}
        return sorted(padded, key=lambda buffer: buffer.serial)

    def of(self, region: ir.Region, axis: int) -> set[ir.Int]:
        """Those along an axis, and those that can make the whole tile padding."""
        return set().union(*(self._found[region.buffer, it] for it in (axis, *self.places_of(region))))

    def places_of(self, region: ir.Region) -> list[int]:
        """The axes on which a tile has one index, which may lie in the padding."""
        if region.memory is Memory.GM:
            return self.places.get(region, [])
        indexed = (at for at, extent in enumerate(region.extents) if extent == 1)
        return [at for at in indexed if self._found[region.buffer, at]]

    def _seeded(self, flow: Flow, facts: Facts) -> Flow:
        """A load that is sure to fill its tile has nothing to follow."""
        if not (flow.operands and flow.operands[0].region.memory is Memory.GM):
            return flow
        (src, axes), dst = flow.operands[0], flow.dst
        left = [size - start for size, start in zip(src.buffer.shape, src.starts, strict=True)]
        rows = [at for at in range(len(left))[-2:] if src.extents[at] == 1 and not facts.prove(left[at] >= 1)]
        # An index from data is no tail: if it is out of range, that is reported.
        rows = [at for at in rows if not self.data.reaches(ir.as_expr(src.starts[at]))]
        self.places[src] = sorted({*rows, *self.places.get(src, ())})
        short = {axis: {ir.expand(clamped(left[at], 1)) for at in rows} for axis in range(len(dst.starts))}
        for axis, at in axes.items():
            if ir.proves(src.extents[at] > dst.extents[axis]):
                return Flow(dst, None)
            if not (
                facts.prove(left[at] >= dst.extents[axis]) and ir.proves(src.extents[at] >= dst.extents[axis])
            ):
                short[axis].add(ir.expand(clamped(left[at], src.extents[at])))
        for axis, found in short.items():
            self._add(dst, axis, found)
        return flow if any(short.values()) else Flow(dst, None)

    def _spread(self, flow: Flow) -> None:
        for operand in (operand for operand in flow.operands or () if operand.region.memory is not Memory.GM):
            for axis in range(len(flow.dst.starts)):
                self._add(flow.dst, axis, self._along(operand, axis, flow.dst))

    def _along(self, operand: Operand, axis: int, dst: ir.Region) -> set[ir.Int]:
        if axis in operand.axes:
            return self.of(operand.region, operand.axes[axis])
        places = self.places_of(operand.region) if dst.extents[axis] == 1 else []
        return set().union(*(self._found[operand.region.buffer, at] for at in places))

    def _add(self, dst: ir.Region, axis: int, found: set[ir.Int]) -> None:
        if dst.buffer.base is None and dst.buffer not in self._unfollowed:
            self._found[dst.buffer, axis] |= found


def _with_facts(block: ir.Block, facts: Facts) -> Iterator[tuple[ir.Stmt, Facts]]:
    for stmt in block:
        yield stmt, facts
        for inner, known in facts.inside(stmt):
            yield from _with_facts(inner, known)


def _unfollowed(kernel: ir.Kernel) -> set[ir.Buffer]:
    """The buffers whose contents can change other than by their own name, in the order of the text."""
    buffers = [buffer for buffer in ir.buffers_in(kernel.body) if buffer.memory is not Memory.GM]
    pinned = [(b, b.address, b.address + b.bytes) for b in buffers if b.address is not None]
    found = {
        one
        for one, start, end in pinned
        for other, first, last in pinned
        if one is not other and one.memory is other.memory and start < last and first < end
    }
    crossings = list(crossings_of(kernel))
    is_scoped = any(scope.core is Core.CUBE for scope in ir.find(kernel.body, ir.Scope))
    return found | {c.copy["dst"].buffer.root for c in crossings if c.is_apart or c.to_cube or is_scoped}
