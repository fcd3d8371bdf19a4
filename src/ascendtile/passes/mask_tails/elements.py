"""Which elements a scalar expression is computed from."""

from typing import NamedTuple

from ascendtile import ir


class ScalarInputs(NamedTuple):
    elements: list[ir.Region]
    variables: set[ir.Var]
    """The variables that the expression uses as numbers, and not only to index the elements."""


class Bindings:
    """Sees through the names that a kernel gives to its scalars."""

    def __init__(self, body: ir.Block) -> None:
        self._values = {let.var: let.value for let in ir.find(body, ir.Let) if not let.var.mutable}

    def sources(self, value: ir.Expr) -> ScalarInputs:
        found, pending, seen = ScalarInputs([], set()), [value], set()
        while pending:
            node = pending.pop()
            if isinstance(node, ir.Load):
                found.elements.append(ir.Region(node.buffer, node.indices, (1,) * len(node.indices)))
            elif not isinstance(node, ir.Var):
                pending += (getattr(node, name) for name in ir.child_fields(type(node)))
            elif node not in self._values:
                found.variables.add(node)
            elif node not in seen:
                seen.add(node)
                pending.append(self._values[node])
        return found


def counters_in(index: ir.Int) -> set[ir.Var]:
    return ir.variables(ir.expand(index))
