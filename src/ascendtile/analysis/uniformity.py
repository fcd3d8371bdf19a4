"""Uniformity analysis: which values and statements depend on a source, such as `vid` or a load."""

from collections.abc import Callable, Iterator

from ascendtile import ir
from ascendtile.hardware import Memory

_VECTOR_MATHS = {*ir.MATHS, *ir.BINARY_MATHS, "pow", "gcd"} - ir.ROUNDINGS
"""The functions that the scalar unit lacks."""


def _reads_ub(node: ir.Node) -> bool:
    return isinstance(node, ir.Load) and node.buffer.memory is Memory.UB


def is_vector_maths(node: ir.Node) -> bool:
    return isinstance(node, ir.Unary | ir.Binary) and node.op in _VECTOR_MATHS


class Taint:
    """The variables of a kernel that depend on some source, by data dependence or by control dependence."""

    def __init__(self, body: ir.Block, is_source: Callable[[ir.Node], bool], by_control: bool = True) -> None:
        """Without `by_control`, a tainted branch or loop taints only the variables that it reassigns."""
        self._body, self._is_source = body, is_source
        self._variables: set[ir.Var] = set()
        count = -1
        while count != len(self._variables):
            count = len(self._variables)
            for stmt, _ in self.statements():
                if isinstance(stmt, ir.Assign) or (
                    isinstance(stmt, ir.Let | ir.For) and (by_control or self.reaches(stmt))
                ):
                    self._variables.add(stmt.var)

    @staticmethod
    def divergent(kernel: ir.Kernel) -> "Taint":
        """What may differ between the two vector cores."""
        return Taint(kernel.body, lambda node: node is kernel.vid or _reads_ub(node))

    @staticmethod
    def vector_only(kernel: ir.Kernel) -> "Taint":
        """What the cube core cannot compute: all that is divergent, and results of the vector unit."""
        return Taint(kernel.body, lambda n: n is kernel.vid or _reads_ub(n) or is_vector_maths(n))

    def reaches(self, value: ir.Node) -> bool:
        """Whether an expression, or one of a statement's own operands, depends on the source."""
        return any(
            self._is_source(node) or (isinstance(node, ir.Var) and node in self._variables)
            for node in ir.walk(value, skip_blocks=True)
        )

    def statements(self) -> Iterator[tuple[ir.Stmt, ir.Stmt]]:
        """Each statement that is data-dependent or control-dependent on the source, with its cause.

        The cause is the outermost statement around it, or the statement itself, whose operands are tainted.
        """
        return self._statements(self._body, None)

    def _statements(self, block: ir.Block, controller: ir.Stmt | None) -> Iterator[tuple[ir.Stmt, ir.Stmt]]:
        for stmt in block:
            cause = controller or (stmt if self.reaches(stmt) else None)
            if cause:
                yield stmt, cause
            for inner in ir.blocks_of(stmt):
                yield from self._statements(inner, cause)

    def early_exit(self, block: ir.Block) -> ir.Stmt | None:
        """A branch with a tainted condition that may break out of the loop around this block."""
        for stmt in (stmt for stmt in block if not isinstance(stmt, ir.For | ir.Forever)):
            if ir.breaks_out((stmt,)):
                found = stmt if self.reaches(stmt) else self.early_exit(sum(ir.blocks_of(stmt), ()))
                if found:
                    return found
        return None
