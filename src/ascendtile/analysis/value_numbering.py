"""Whether two values, which each core may have worked out for itself, are the same."""

from collections.abc import Mapping
from typing import Any

from ascendtile import ir
from ascendtile.hardware import Memory

# As for a variable's own definition, a chain could double in size at each link.
_MAX_NODES = 256


class ValueNumbering:
    """It sees through names for what is read from a tensor that nothing writes, or from a variable."""

    def __init__(self, body: ir.Block) -> None:
        self._written = {region.buffer.root for region, mode in ir.accesses(body) if mode is not ir.Mode.READ}
        self._per_core = {it.var for scope in ir.find(body, ir.Scope) for it in ir.find(scope, ir.Assign)}
        self._read: dict[ir.Var, ir.Int] = {}
        self._versions: dict[ir.Var, ir.Int] = {}
        """For each variable that can change, a stand-in for what it holds at this point of the text."""
        for stmt in ir.statements(body):
            self._note(stmt)

    def _note(self, stmt: ir.Stmt) -> None:
        if isinstance(stmt, ir.For | ir.Forever | ir.Assign):
            for assignment in ir.find(stmt, ir.Assign):
                self._renew(assignment.var)
        elif isinstance(stmt, ir.Let) and stmt.var.mutable:
            self._renew(stmt.var)
        elif isinstance(stmt, ir.Let) and stmt.var.definition is None:
            parts = list(ir.walk(value := ir.substitute(self._resolved(stmt.value), self._versions)))
            if len(parts) <= _MAX_NODES and not any(map(self._may_change, parts)):
                self._read[stmt.var] = value

    def _renew(self, var: ir.Var) -> None:
        if var not in self._per_core:
            self._versions[var] = ir.unknown(var.name, var.dtype)

    def _may_change(self, node: ir.Node) -> bool:
        if isinstance(node, ir.Load):
            return node.buffer.memory is not Memory.GM or node.buffer.root in self._written
        return isinstance(node, ir.Var) and node.mutable

    def _resolved(self, value: ir.Int) -> Any:
        return ir.substitute(ir.expand(value), self._read)

    def equal(self, a: ir.Int, b: ir.Int, names: Mapping[ir.Var, ir.Int]) -> bool:
        """`names` says which of the variables in `a` those in `b` stand for."""
        mine, theirs = ir.evaluate(self._resolved(a), {}), ir.evaluate(self._resolved(b), names)
        return bool(mine == theirs) or ir.same(mine, theirs)
