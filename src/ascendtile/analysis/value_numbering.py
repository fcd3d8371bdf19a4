"""Value numbering: whether two values are equal, although each core may compute its own."""

from collections.abc import Mapping
from typing import Any

from ascendtile import ir
from ascendtile.hardware import Memory

# A chain of definitions can double in size at each link.
_MAX_NODES = 256


class ValueNumbering:
    """Two loads are equal if nothing writes their tensor, and two reads of a variable if nothing is assigned
    to it between them.
    """

    def __init__(self, body: ir.Block) -> None:
        self._written = set(ir.written_buffers(body))
        self._per_core = {it.var for scope in ir.find(body, ir.Scope) for it in ir.find(scope, ir.Assign)}
        self._read: dict[ir.Var, ir.Int] = {}
        self._versions: dict[ir.Var, ir.Int] = {}
        """For each mutable variable, a new variable for its value at this point of the text, as in SSA."""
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
        """`names` maps variables of `b` to the variables of `a` that they equal."""
        mine, theirs = ir.evaluate(self._resolved(a), {}), ir.evaluate(self._resolved(b), names)
        return bool(mine == theirs) or ir.same(mine, theirs)
