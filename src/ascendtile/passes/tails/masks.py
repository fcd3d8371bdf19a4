"""The ops that choose among values, and how each is kept from choosing padding."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.hardware import DType, Memory, Pipe
from ascendtile.ops import OPS
from ascendtile.ops.lowering.views import long_axes

from .ends import Ends
from .flows import REDUCTIONS, reduced_axis

_WANTS_GREATEST = {
    **dict.fromkeys(("reduce_max", "tile.max", "tile.wholereducemax", "tile.block_reduce_max"), True),
    **dict.fromkeys(("reduce_min", "tile.min", "tile.wholereducemin", "tile.block_reduce_min"), False),
    **dict.fromkeys(("tile.sort", "tile.topk", "tile.sort32"), True),
}
_SCALAR_WANTS_GREATEST = {"max": True, "min": False, ">": True, ">=": True, "<": False, "<=": False}
"""Of its left operand."""

_Strip = tuple[ir.Cond, ir.Region]
"""A part of a tile that is padding, and whether it has any elements."""


def may_choose(stmt: ir.Stmt) -> bool:
    if isinstance(stmt, ir.Call):
        return _name(stmt) in _WANTS_GREATEST
    return any(_running_side(node, stmt) is not None for node in ir.walk(stmt, skip_blocks=True))


def _name(call: ir.Call) -> str:
    return str(call["reduce_type"]) if call.op.name == "reduce" else call.op.name


def _running_side(node: ir.Node, stmt: ir.Stmt) -> int | None:
    """Which operand of a choice is the best so far: a variable, or the element that is replaced."""
    if not (isinstance(node, ir.Binary) and node.op in _SCALAR_WANTS_GREATEST):
        return None
    own = ir.Load(stmt.buffer, stmt.indices, stmt.buffer.dtype) if isinstance(stmt, ir.Store) else None
    are_running = [it == own or (isinstance(it, ir.Var) and it.mutable) for it in (node.left, node.right)]
    return are_running.index(True) if any(are_running) else None


def _never_chosen(dtype: DType, wants_greatest: bool) -> float:
    return ((-math.inf, math.inf) if dtype.is_float else dtype.limits)[not wants_greatest]


class Masks:
    def __init__(self, ends: Ends, body: ir.Block, auto_sync: bool) -> None:
        self.b, self.ends, self.origins, self.auto_sync = ends.b, ends, ends.origins, auto_sync
        self.bindings = {let.var: let.value for let in ir.find(body, ir.Let) if not let.var.mutable}
        peaks = (call for call in ir.find(body, ir.Call) if _name(call) == "reduce_max")
        self.under_peaks = set().union(*(self.origins.of(it["buffer"], reduced_axis(it)) for it in peaks))
        self.counter: ir.Var | None = None
        """That of the innermost loop."""
        self.are_needed = False

    def add_call(self, call: ir.Call) -> None:
        if call.op.name == "tile.exp":
            # A softmax has left the padding out of its maximum, and must give it no weight either.
            src, dst = call["src0"], call["dst"]
            axes = [axis for axis in long_axes(src) if self.origins.of(src, axis) & self.under_peaks]
            strips = self._padding(src, axes) if src.extents == dst.extents else []
            with self._as_one(strips):
                self.b.add(call)
                self._fill([(has, _moved(strip, src, dst)) for has, strip in strips], 0)
        elif _name(call) in _WANTS_GREATEST:
            self._add_choice(call)
        else:
            self.b.add(call)

    def _add_choice(self, call: ir.Call) -> None:
        if call.op.name in ("tile.max", "tile.min"):
            strips = self._uneven_padding(call)
        elif call.op.name in REDUCTIONS:
            strips = self._padding(call["buffer"], [reduced_axis(call)])
        else:
            strips = self._padding(call.args[1], long_axes(call.args[1]))
        written = {region.buffer.root for region, mode in call.regions() if mode is not ir.Mode.READ}
        with self._as_one(strips):
            for strip in strips:
                self._fill([strip], _never_chosen(strip[1].dtype, _WANTS_GREATEST[_name(call)]))
            self.b.add(call)
            self._fill([strip for strip in strips if strip[1].buffer not in written], 0)

    def _padding(self, tile: ir.Region, axes: list[int]) -> list[_Strip]:
        strips = []
        for axis in (axis for axis in axes if self.origins.of(tile, axis)):
            count = self.b.let("values", self.ends.values(tile, axis))
            strips += _strip(tile, axis, count, tile.extents[axis])
        return strips

    def _uneven_padding(self, call: ir.Call) -> list[_Strip]:
        """Where one operand of a pairwise choice is padding, and the other is not."""
        pair = call["src0"], call["src1"]
        if not all(isinstance(tile, ir.Region) for tile in pair):
            return []
        axes = [long_axes(tile) or [len(tile.starts) - 1] for tile in pair]
        if [pair[0].extents[axis] for axis in axes[0]] != [pair[1].extents[axis] for axis in axes[1]]:
            return []
        strips = []
        for mine, theirs in ((0, 1), (1, 0)):
            tile, other = pair[mine], pair[theirs]
            for axis, other_axis in zip(axes[mine], axes[theirs], strict=True):
                if self._may_differ(self.origins.of(tile, axis), self.origins.of(other, other_axis)):
                    count, end = self.ends.values(tile, axis), self.ends.values(other, other_axis)
                    # An accumulator that holds only its first value is waiting for real ones.
                    end = ir.select(end < 0, tile.extents[axis], end) if other == call["dst"] else end
                    strips += _strip(tile, axis, self.b.let("values", count), self.b.let("others", end))
        return strips

    def _may_differ(self, mine: set[ir.Int], theirs: set[ir.Int]) -> bool:
        is_common = mine == theirs and len(mine) == 1 and self.counter not in ir.variables(tuple(mine))
        return bool(mine) and not is_common

    def _fill(self, strips: list[_Strip], value: float) -> None:
        for has_elements, strip in strips:
            with self.b.when(has_elements):
                self.b.add(OPS["tile.fill"](strip, value))

    @contextmanager
    def _as_one(self, strips: list[_Strip]) -> Iterator[None]:
        """Sync that is written by hand takes the fills for a part of the op."""
        self.are_needed |= bool(strips)
        with self.b.detour(Pipe.V) if strips and not self.auto_sync else nullcontext():
            yield

    def in_scalars(self, root: Any, stmt: ir.Stmt) -> Any:
        """`root`, in which no element of padding can beat a running maximum or minimum."""

        def mask(node: Any) -> Any:
            if (running := _running_side(node, stmt)) is None:
                return node
            name, is_comparison = ("right", "left")[running], node.op not in ("max", "min")
            wants_greatest = _SCALAR_WANTS_GREATEST[node.op] != (is_comparison and name == "right")
            value = getattr(node, name)
            if (is_value := self._is_value(value)) is True:
                return node
            self.are_needed = True
            masked = ir.select(
                is_value, value, ir.const(_never_chosen(value.dtype, wants_greatest), value.dtype)
            )
            return replace(node, **{name: masked})

        return ir.rewrite(root, mask)

    def _is_value(self, value: ir.Expr) -> Any:
        """False at run time for an element that is padding, or that a guard would load as 0."""
        while isinstance(value, ir.Cast) or value in self.bindings:
            value = value.operand if isinstance(value, ir.Cast) else self.bindings[value]
        if not (isinstance(value, ir.Load) and ir.is_pure(value.indices)):
            return True
        element, inside = ir.Region(value.buffer, value.indices, (1,) * len(value.indices)), True
        if element.memory is not Memory.GM:
            return ir.simplify(ir.negation(self.ends.is_outside(element)))
        if not self.origins.data.reaches(ir.as_expr(sum(value.indices))):
            for index, size in zip(value.indices, value.buffer.shape, strict=True):
                inside = ir.both(inside, ir.both(ir.simplify(index >= 0), ir.simplify(index < size)))
        return inside


def _strip(tile: ir.Region, axis: int, count: ir.Int, end: ir.Int) -> list[_Strip]:
    has_elements = ir.simplify(ir.both(count >= 0, count < end))
    if has_elements is False:
        return []
    first = ir.maximum(count, 0)
    return [
        (has_elements, tile.with_axis(axis, ir.simplify(tile.starts[axis] + first), ir.simplify(end - first)))
    ]


def _moved(part: ir.Region, whole: ir.Region, twin: ir.Region) -> ir.Region:
    """The same part of another tile of the same shape."""
    axes = zip(part.starts, whole.starts, twin.starts, strict=True)
    return ir.Region(twin.buffer, tuple(ir.simplify(at - old + new) for at, old, new in axes), part.extents)
