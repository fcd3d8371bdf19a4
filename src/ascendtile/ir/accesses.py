"""What statements touch."""

from collections.abc import Iterator

from .buffers import Buffer, Mode, Ref, Region
from .exprs import Load
from .nodes import statements, walk
from .stmts import Block, Call, Stmt, Store


def own_accesses(stmt: Stmt) -> Iterator[tuple[Region, Mode]]:
    """The accesses of a tile IR statement, without those of statements in it. Scalar reads come first."""
    for node in walk(stmt, skip_blocks=True):
        if isinstance(node, Load):
            yield Region(node.buffer, node.indices, (1,) * len(node.indices)), Mode.READ
    if isinstance(stmt, Call):
        yield from stmt.regions()
    elif isinstance(stmt, Store):
        yield Region(stmt.buffer, stmt.indices, (1,) * len(stmt.indices)), Mode.WRITE


def accesses(root: "Stmt | Block") -> Iterator[tuple[Region, Mode]]:
    for stmt in statements(root):
        yield from own_accesses(stmt)


def buffers_in(root: "Stmt | Block", skip_blocks: bool = False) -> list[Buffer]:
    """The buffers that either level of IR touches, as they were allocated; a view counts as its base."""
    nodes = walk(root, skip_blocks)
    found = {node.buffer.root for node in nodes if isinstance(node, Load | Store | Region | Ref)}
    return sorted(found, key=lambda buffer: buffer.serial)
