"""Traversals find the parts of a node by the marks on its fields, whatever the fields are called."""

from dataclasses import dataclass, field

from ascendtile import ir
from ascendtile.ir.fields import ATTRIBUTE, BLOCK, INDEX


@dataclass(frozen=True, eq=False)
class Novel(ir.Stmt):
    source: ir.Expr
    where: ir.Int = field(metadata=INDEX)
    note: ir.Expr = field(metadata=ATTRIBUTE)
    steps: ir.Block = field(metadata=BLOCK)


def test_a_new_kind_of_node_is_walked_and_rewritten():
    a, b, c = (ir.counter(name, 8) for name in "abc")
    node = Novel(a, b, c, (ir.Break(),))
    assert ir.variables(node) == {a, b}
    assert ir.breaks_out((node,))
    changed = ir.substitute(node, {a: 1, b: 2, c: 3})
    assert (changed.source, changed.where, changed.note) == (ir.as_expr(1), 2, c)
