"""Keeps padding out of the maxima, minima and comparisons of scalar code."""

import math
from dataclasses import replace
from functools import reduce
from typing import Any

from ascendtile import ir
from ascendtile.hardware import DType, Memory

from .elements import counters_in
from .ends import Ends

_LEFT_WANTS_GREATEST = {"max": True, "min": False, ">": True, ">=": True, "<": False, "<=": False}


def never_chosen(dtype: DType, wants_greatest: bool) -> float:
    return ((-math.inf, math.inf) if dtype.is_float else dtype.limits)[not wants_greatest]


def is_choice(node: ir.Node) -> bool:
    return isinstance(node, ir.Binary) and node.op in _LEFT_WANTS_GREATEST and not ir.is_pure(node)


class ScalarMask(ir.Rewriter):
    """Rewrites one statement's operands, so that padding beats neither a running extreme nor an element."""

    def __init__(self, ends: Ends, stmt: ir.Stmt, loop: ir.For | None) -> None:
        super().__init__()
        self.ends, self.bindings, self.stmt, self.loop = ends, ends.origins.all_flows.bindings, stmt, loop

    def enter(self, node: ir.Node) -> Any:
        if not (isinstance(node, ir.Binary) and is_choice(node)):
            return None
        sides, is_comparison = {"left": node.left, "right": node.right}, node.op not in ("max", "min")
        is_value = {name: self._is_value(side) for name, side in sides.items()}
        if all(it is True for it in is_value.values()):
            return None
        masked = {name: self(side) for name, side in sides.items()}
        for name, other in (("left", "right"), ("right", "left")):
            if self._is_running(sides[name]):
                continue
            if self._is_running(sides[other]):
                keeps = is_value[name]
            elif not is_comparison and self._buffers(node.left) == self._buffers(node.right):
                keeps = ir.either(is_value[name], ir.negation(is_value[other]))
            else:
                continue
            wants_greatest = _LEFT_WANTS_GREATEST[node.op] != (is_comparison and name == "right")
            loser = ir.const(never_chosen(sides[name].dtype, wants_greatest), sides[name].dtype)
            if (keeps := ir.simplify(keeps)) is not True and sides[name] != sides[other]:
                masked[name] = ir.select(keeps, masked[name], loser)
        return node if masked == sides else replace(node, **masked)

    def _buffers(self, value: ir.Expr) -> set[ir.Buffer]:
        return {element.buffer for element in self.bindings.sources(value).elements}

    def _is_running(self, value: ir.Expr) -> bool:
        """Whether a value is the best so far: the replaced element, or an updated variable or index."""
        stmt = self.stmt
        if any(value == ir.Load(it.buffer, it.indices, it.buffer.dtype) for it in ir.find(stmt, ir.Store)):
            return True
        updated = {assign.var for assign in ir.find(self.loop or stmt, ir.Assign)}
        if isinstance(value, ir.Load):
            # In an argmax, the branch moves the index. An index that moves in every iteration is a counter.
            return isinstance(stmt, ir.If) and any(it.var in value.indices for it in ir.find(stmt, ir.Assign))
        return value in updated

    def _is_value(self, value: ir.Expr) -> Any:
        """A condition that is false at run time if the value comes only from padding and constants."""
        elements, variables = self.bindings.sources(value)
        counter = self.loop.var if self.loop else None
        moving = [it for it in elements if any(counter in counters_in(start) for start in it.starts)]
        if counter in variables or not elements:
            return True
        return ir.simplify(reduce(ir.either, map(self._holds_value, moving or elements)))

    def _holds_value(self, element: ir.Region) -> Any:
        if ir.reads_memory(element.starts):
            return True
        if element.memory is not Memory.GM:
            return ir.negation(self.ends.is_outside(element))
        inside = True
        # A guard would load 0 from outside the tensor, unless the index comes from data.
        if not self.ends.origins.data.reaches(ir.as_expr(sum(element.starts))):
            for index, size in zip(element.starts, element.buffer.shape, strict=True):
                inside = ir.both(inside, ir.both(ir.simplify(index >= 0), ir.simplify(index < size)))
        return inside
