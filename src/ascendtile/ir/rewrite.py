"""Making changed copies of IR."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from ascendtile.hardware.dtypes import I32, I64

from .arith import simplify
from .buffers import Buffer
from .declaring import counter, named
from .exprs import Binary, Cast, Const, Expr, Int, Select, Unary, Var, cast, plain
from .fields import Node, block_fields, child_fields, integer_fields
from .nodes import is_pure, variables
from .stmts import Block, For, Let, Stmt

T = TypeVar("T")


class Rewriter:
    """Rebuilds what changes, bottom up. A statement may become a tuple of any number of statements.

    A variable carries facts about its value, so where a definition changes its variable is replaced too.
    """

    def __init__(
        self, values: Mapping[Var, Int] | None = None, buffers: Mapping[Buffer, Buffer] | None = None
    ) -> None:
        self.values: dict[Var, Int] = dict(values or {})
        self.buffers = dict(buffers or {})

    def enter(self, node: Node) -> Any:
        """A replacement for the node, which is then not looked into; or None."""
        return None

    def leave(self, node: Node) -> Any:
        """A replacement for the node, whose parts are rewritten already."""
        return node

    def __call__(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return self._sequence(value)
        if isinstance(value, Buffer):
            return self._buffer(value)
        if not isinstance(value, Node):
            return value
        replacement = self.enter(value)
        return self.leave(self.rebuild(value)) if replacement is None else replacement

    def rebuild(self, node: Node) -> Any:
        if isinstance(node, Var):
            return cast(self.values[node], node.dtype) if node in self.values else node
        changes: dict[str, Any] = {}
        for name in child_fields(type(node)):
            before = getattr(node, name)
            is_declared = name == "var" and isinstance(node, Let | For)
            after = self._rebind(node, changes) if is_declared else self(before)
            if after is not before:
                changes[name] = _plain_integers(after) if name in integer_fields(type(node)) else after
        return replace(node, **changes) if changes else node  # type: ignore[type-var]

    def _rebind(self, node: Any, changes: dict[str, Any]) -> Any:
        var = node.var
        if not changes or var.mutable:
            self.values.pop(var, None)
        elif isinstance(node, For):
            self.values[var] = counter(var.name, changes["extent"])
        else:
            self.values[var] = _narrowed(named(var.name, changes["value"]), var)
        return self.values.get(var, var)

    def _sequence(self, items: tuple[Any, ...]) -> tuple[Any, ...]:
        result: list[Any] = []
        changed = False
        for item in items:
            new = self(item)
            changed = changed or new is not item
            if isinstance(item, Stmt) and isinstance(new, tuple):
                result += new
            else:
                result.append(new)
        return tuple(result) if changed else items

    def _buffer(self, buffer: Buffer) -> Buffer:
        if buffer not in self.buffers and buffer.base in self.buffers:
            base = self.buffers[buffer.root]
            self.buffers[buffer] = replace(buffer, base=base, memory=base.memory)
        return self.buffers.get(buffer, buffer)


class Copier(Rewriter):
    """Gives a copy statements and variables of its own, so that it can stand beside the original."""

    def _rebind(self, node: Any, changes: dict[str, Any]) -> Any:
        var = super()._rebind(node, changes)
        self.values[node.var] = replace(var) if var is node.var else var
        return self.values[node.var]

    def leave(self, node: Node) -> Any:
        return replace(node) if isinstance(node, Stmt) else node


def _narrowed(new: Var, old: Var) -> Var:
    """Keep the old variable's range. A pass that knows a tighter range gives a variable no definition."""
    keeps_definition = old.definition is not None or isinstance(new.definition, Const)
    low, high = max(new.low, old.low), min(new.high, old.high)
    if low > high:
        return new
    return replace(new, low=low, high=high, definition=new.definition if keeps_definition else None)


def _plain_integers(value: Any) -> Any:
    return tuple(map(plain, value)) if isinstance(value, tuple) else plain(value)


class _Leaving(Rewriter):
    def __init__(self, leave: Callable[[Any], Any]) -> None:
        super().__init__()
        self._leave = leave

    def leave(self, node: Node) -> Any:
        return self._leave(node)


def rewrite(root: T, leave: Callable[[Any], Any]) -> T:
    """`root` with `leave` applied to each node, bottom up."""
    result: T = _Leaving(leave)(root)
    return result


def substitute(root: Any, values: Mapping[Var, Int]) -> Any:
    return Rewriter(values)(root)


def expand(value: Int) -> Any:
    """`value` in terms of variables that have no definition."""

    def inline(node: Node) -> Node:
        return node.definition if isinstance(node, Var) and node.definition is not None else node

    return plain(rewrite(value, inline))


def evaluate(value: Int, values: Mapping[Var, Int]) -> Any:
    """`value` with these values in place of the variables, simplified."""
    if not isinstance(value, Expr):
        return value
    known = substitute(expand(value), values)
    is_size = isinstance(known, Expr) and known.dtype is I32 and is_pure(known) and not variables(known)
    result = simplify(rewrite(known, _in_64_bits) if is_size else known)
    return result.value if isinstance(result, Const) else result


def _in_64_bits(node: Node) -> Node:
    is_arithmetic = isinstance(node, Const | Binary | Select | Unary) and node.dtype is I32
    if isinstance(node, Cast) and node.dtype is I32:
        return cast(node, I64)
    return replace(node, dtype=I64) if is_arithmetic else node  # type: ignore[type-var]


def map_blocks(stmt: Stmt, change: Callable[[Block], Block]) -> Stmt:
    """`stmt` with `change` applied to each block directly in it."""
    blocks: dict[str, Any] = {name: change(getattr(stmt, name)) for name in block_fields(type(stmt))}
    return replace(stmt, **blocks) if blocks else stmt


def map_statements(block: Block, change: Callable[[Stmt], "Stmt | Block"]) -> Block:
    """`block` with `change` applied to each statement, innermost first. Expressions are not visited."""
    result: list[Stmt] = []
    for stmt in block:
        new = change(map_blocks(stmt, lambda inner: map_statements(inner, change)))
        result += new if isinstance(new, tuple) else (new,)
    return tuple(result)


class Edits:
    """Changes to a block, each keyed by the statement at which it is made."""

    def __init__(self) -> None:
        self.before: dict[Stmt, list[Stmt]] = defaultdict(list)
        self.after: dict[Stmt, list[Stmt]] = defaultdict(list)
        self.replaced: dict[Stmt, Block] = {}

    def apply(self, block: Block) -> Block:
        result: list[Stmt] = []
        for stmt in block:
            result += self.before.get(stmt, ())
            result += self.replaced[stmt] if stmt in self.replaced else (map_blocks(stmt, self.apply),)
            result += self.after.get(stmt, ())
        return tuple(result)
