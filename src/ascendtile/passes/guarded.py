"""Rewriting expressions whose parts are evaluated only under a condition."""

from typing import Any

from ascendtile import ir


class GuardedRewriter(ir.Rewriter):
    def __init__(self) -> None:
        super().__init__()
        self.guard: Any = True
        """The condition under which the current expression is evaluated."""

    def enter(self, node: ir.Node) -> Any:
        if isinstance(node, ir.Select):
            test = self(node.condition)
            return ir.select(
                test, self._under(test, node.then), self._under(ir.negation(test), node.otherwise)
            )
        if isinstance(node, ir.Binary) and node.op in ("and", "or"):
            left = self(node.left)
            return ir.binary(
                node.op, left, self._under(left if node.op == "and" else ir.negation(left), node.right)
            )
        return None

    def _under(self, condition: ir.Cond, value: ir.Expr) -> Any:
        outer, self.guard = self.guard, ir.both(self.guard, condition)
        result = self(value)
        self.guard = outer
        return result
