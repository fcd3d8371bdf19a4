"""Simplifies expressions, and removes what has no effect."""

from typing import Any

from ascendtile import ir
from ascendtile.analysis.dead_code import without_dead_code

from .context import Context


def simplify(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    return kernel.with_body(without_dead_code(_Simplifier()(kernel.body)))


class _Simplifier(ir.Rewriter):
    def enter(self, node: ir.Node) -> Any:
        if isinstance(node, ir.Expr):
            simpler = ir.simplify_expr(
                ir.Rewriter.rebuild(self, node) if isinstance(node, ir.Var) else self._renamed(node)
            )
            return node if simpler == node else simpler
        if isinstance(node, ir.For) and node.extent == 1 and not ir.breaks_out(node.body):
            self.values[node.var] = 0
            return self(node.body)
        return None

    def _renamed(self, expr: ir.Expr) -> Any:
        renamer = ir.Rewriter()
        renamer.values = self.values
        return renamer(expr)

    def leave(self, node: ir.Node) -> Any:
        if isinstance(node, ir.If) and isinstance(node.condition, ir.Const):
            return node.body if node.condition.value else node.otherwise
        if isinstance(node, ir.For) and ir.proves(node.extent <= 0):
            return ()
        if isinstance(node, ir.Assert) and ir.proves(node.condition):
            return ()
        return node
