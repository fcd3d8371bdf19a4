"""Looking into any node, by its fields."""

from collections.abc import Iterator
from functools import cache
from typing import Any, TypeVar

from .buffers import Load
from .exprs import Var
from .fields import Node, block_fields, child_fields
from .stmts import Block, Break, For, Forever, Let, Stmt

N = TypeVar("N", bound=Node)

Path = tuple[Stmt, ...]
"""The statements around a statement, outermost first, and then the statement itself."""


def walk(root: Any, skip_blocks: bool = False) -> Iterator[Node]:
    """Every node under `root`, parents first. With `skip_blocks`, only a statement's own operands."""
    pending = [root]
    while pending:
        node = pending.pop()
        kind: type = type(node)
        if (names := _operands_backwards(kind, skip_blocks)) is not None:
            yield node
            for name in names:
                pending.append(getattr(node, name))
        elif isinstance(node, tuple):
            pending += node[::-1]


@cache
def _operands_backwards(kind: type, skip_blocks: bool) -> tuple[str, ...] | None:
    """The fields of a class that a walk looks into, last first; None if it is no node."""
    if not issubclass(kind, Node):
        return None
    return tuple(n for n in reversed(child_fields(kind)) if not (skip_blocks and n in block_fields(kind)))


def find(root: Any, kind: type[N]) -> Iterator[N]:
    nodes = statements(root) if issubclass(kind, Stmt) else walk(root)
    return (node for node in nodes if isinstance(node, kind))


def blocks_of(stmt: Stmt) -> tuple[Block, ...]:
    names = block_fields(type(stmt))
    return tuple([getattr(stmt, name) for name in names]) if names else ()


def statements(root: "Stmt | Block") -> Iterator[Stmt]:
    """Every statement under `root`, in the order of the text."""
    pending = list(reversed(root)) if isinstance(root, tuple) else [root]
    while pending:
        stmt = pending.pop()
        yield stmt
        for block in reversed(blocks_of(stmt)):
            pending += reversed(block)


def paths(block: Block, outer: Path = ()) -> Iterator[Path]:
    """The path to every statement under `block`, in the order of the text."""
    for stmt in block:
        yield (*outer, stmt)
        for inner in blocks_of(stmt):
            yield from paths(inner, (*outer, stmt))


def breaks_out(block: Block) -> bool:
    """Whether a `Break` leaves the loop that this block is in."""
    inner = (body for stmt in block if not isinstance(stmt, For | Forever) for body in blocks_of(stmt))
    return any(isinstance(stmt, Break) for stmt in block) or any(map(breaks_out, inner))


def declared_in(block: Block) -> set[Var]:
    return {stmt.var for stmt in statements(block) if isinstance(stmt, Let | For)}


def variables(root: Any) -> set[Var]:
    return set(find(root, Var))


def is_pure(value: Any) -> bool:
    """Whether this has the same value wherever it is evaluated."""
    return not any(isinstance(node, Load) or (isinstance(node, Var) and node.mutable) for node in walk(value))


def reads_memory(value: Any) -> bool:
    return next(find(value, Load), None) is not None
