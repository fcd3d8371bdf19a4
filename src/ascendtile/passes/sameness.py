"""Whether two values, which each core may have worked out for itself, are the same."""

from collections.abc import Mapping
from typing import Any

from ascendtile import ir
from ascendtile.hardware import Memory

# As for a variable's own definition, a chain could double in size at each link.
_MAX_NODES = 256


class Sameness:
    """It sees through names for what is loaded from a tensor that nothing writes, such as a length."""

    def __init__(self, body: ir.Block) -> None:
        self._written = {region.buffer.root for region, mode in ir.accesses(body) if mode is not ir.Mode.READ}
        self._loaded: dict[ir.Var, ir.Int] = {}
        for let in ir.find(body, ir.Let):
            if let.var.definition is None and not let.var.mutable:
                parts = list(ir.walk(value := self._resolved(let.value)))
                if len(parts) <= _MAX_NODES and not any(map(self._may_change, parts)):
                    self._loaded[let.var] = value

    def _may_change(self, node: ir.Node) -> bool:
        if isinstance(node, ir.Load):
            return node.buffer.memory is not Memory.GM or node.buffer.root in self._written
        return isinstance(node, ir.Var) and node.mutable

    def _resolved(self, value: ir.Int) -> Any:
        return ir.substitute(ir.expand(value), self._loaded)

    def holds(self, a: ir.Int, b: ir.Int, names: Mapping[ir.Var, ir.Int]) -> bool:
        """`names` says which of the variables in `a` those in `b` stand for."""
        mine, theirs = ir.evaluate(self._resolved(a), {}), ir.evaluate(self._resolved(b), names)
        return bool(mine == theirs) or ir.same(mine, theirs)
