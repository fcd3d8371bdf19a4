"""If-conversion: turns the body of a `T.Parallel` into assignments that each cover the whole range.

    v = x[j] * 2
    if v > 0: y[j] = v          ->   y[j] = select(x[j] * 2 > 0, x[j] * 2, 0)
    else: y[j] = 0

Afterwards a branch that differs between elements has one statement, and no other side.
"""

from dataclasses import replace
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Span
from ascendtile.hardware.dtypes import BF16, F32
from ascendtile.ops import op_of

from .domain import Domain, new_counter
from .evaluation import reads, shares_bytes
from .legalise import Rounded, legalised
from .nests import in_memory_order, is_really_parallel
from .patterns import pattern_of
from .reductions import reduction_of

_MAX_INLINED_NODES = 64
_SERIAL = "move it out of the loop, or write the loop with T.serial if its order matters"


class Sequential(Exception):
    """The iterations have to run one after another."""

    def __init__(self, span: Span | None, cause: str, remedy: str = _SERIAL) -> None:
        self.span, self.cause, self.remedy = span, cause, remedy


def target_of(store: ir.Store) -> ir.Load:
    return ir.Load(store.buffer, store.indices, store.buffer.dtype)


def is_printing(stmt: ir.Stmt) -> bool:
    return isinstance(stmt, ir.Assert) or (isinstance(stmt, ir.Call) and op_of(stmt).has_side_effects)


class Predicator(ir.Rewriter):
    """As a rewriter, it replaces each name that differs between elements by its value."""

    def __init__(self, loop: ir.Parallel, domain: Domain) -> None:
        super().__init__()
        self.loop, self.domain = loop, domain
        self.written = ir.written_buffers(loop.body)
        self.assigned = {stmt.var for stmt in ir.find(loop.body, ir.Assign)}
        self.named: set[ir.Buffer] = set()
        """The temporaries that hold a name's one value. Where its branch is not taken, nothing reads them."""
        self._is_guarded = False

    def block(self, block: ir.Block) -> ir.Block:
        return tuple(step for stmt in block for step in self._statement(stmt))

    def _statement(self, stmt: ir.Stmt) -> ir.Block:
        if isinstance(stmt, ir.Let):
            return self._let(stmt, self(stmt.value))
        if isinstance(stmt, ir.If):
            return self._branch(stmt, self(stmt.condition))
        if isinstance(stmt, ir.For | ir.Parallel):
            return self._inner_loop(stmt)
        if isinstance(stmt, ir.Assign) and isinstance(held := self.values.get(stmt.var), ir.Load):
            return (ir.Store(held.buffer, held.indices, self(stmt.value), span=stmt.span),)
        if isinstance(stmt, ir.Assign):
            return (self._update(stmt),)
        if isinstance(stmt, ir.Store):
            return (self._store(self(stmt)),)
        if is_printing(stmt):
            return (self(stmt),)
        raise Sequential(stmt.span, "a statement in the loop is no assignment")

    def _shown(self, node: Any) -> Any:
        """A copy to look at, with the names replaced. The names that it declares are not remembered."""
        return ir.substitute(node, self.values)

    def _uses(self, storage: ir.Var | ir.Buffer) -> int:
        """How many statements of the body name a variable or a buffer."""
        own = (ir.walk(stmt, skip_blocks=True) for stmt in ir.statements(self.loop.body))
        return sum(any(getattr(node, "buffer", node) is storage for node in nodes) for nodes in own)

    def _update(self, stmt: ir.Assign) -> ir.Stmt:
        if self._uses(stmt.var) > 1 or not reduction_of(stmt.var, self(stmt.value), True, self.domain):
            cause = f"{stmt.var.name} passes from each iteration to the next"
            raise Sequential(stmt.span, cause, "use T.cumsum, T.reduce_sum, T.reduce_max or T.reduce_min")
        return replace(stmt, value=self(stmt.value))

    def _store(self, stmt: ir.Store) -> ir.Stmt:
        if self._is_guarded and self._uses(stmt.buffer) > 1:
            pattern = pattern_of(self.domain, target_of(stmt))
            is_read = any(reads(other, stmt.buffer) for other in self.loop.body)
            if is_read and not (pattern and pattern.is_injective):
                cause = f"an iteration may read an element of {stmt.buffer.name} that an earlier one wrote"
                raise Sequential(
                    stmt.span, cause, "use T.reduce_max, T.reduce_min or T.tile.topk to pick elements"
                )
        return stmt

    def _let(self, stmt: ir.Let, value: ir.Expr) -> ir.Block:
        # A variable of bfloat16 rounds its value, which a name does not.
        is_fixed = stmt.var not in self.assigned and not (stmt.var.mutable and value.dtype is BF16)
        if is_fixed and not self._is_guarded and not self.domain.used_by(value):
            return (replace(stmt, value=value),)
        is_small = sum(1 for _ in ir.walk(value)) <= _MAX_INLINED_NODES
        is_stable = not any(reads(value, buffer) for buffer in self.written) and not self._is_changing(value)
        if is_fixed and is_small and is_stable:
            self.values[stmt.var] = value
            return ()
        # A later statement may overwrite what it reads, or repeat it many times.
        is_wide = is_fixed and isinstance(legalised(value, self.domain), Rounded)
        own = (
            self.domain.over(self.domain.used_by(value) or self.domain.vars[-1:]) if is_fixed else self.domain
        )
        own = own if self._is_guarded else own.bounded_by(value)
        held = own.temporary(F32 if is_wide else value.dtype, stmt.span)
        self.values[stmt.var] = Rounded(held, BF16) if is_wide else held
        (self.named.add if is_fixed else self.written.append)(held.buffer)
        return (ir.Store(held.buffer, held.indices, ir.cast(value, held.dtype), span=stmt.span),)

    def _is_changing(self, value: ir.Expr) -> bool:
        return not self.assigned.isdisjoint(ir.variables(value))

    def _branch(self, stmt: ir.If, test: ir.Expr) -> ir.Block:
        if not self._is_guarded and not self.domain.used_by(test):
            return (
                replace(
                    stmt, condition=test, body=self.block(stmt.body), otherwise=self.block(stmt.otherwise)
                ),
            )
        outer, self._is_guarded = self._is_guarded, True
        then, otherwise = self.block(stmt.body), self.block(stmt.otherwise)
        self._is_guarded = outer
        steps = _merged(test, then, otherwise)
        # A statement may change what the condition reads, before a later one tests it.
        leaves = [it for it in ir.statements(steps) if not ir.blocks_of(it)]
        is_looped = any(isinstance(it, ir.For) for it in ir.statements(steps))
        if not any(
            reads(test, buffer) for buffer in ir.written_buffers(tuple(leaves if is_looped else leaves[:-1]))
        ):
            return steps
        flag = self.domain.over(self.domain.used_by(test) or self.domain.vars[-1:]).temporary(F32, stmt.span)
        self.named.add(flag.buffer)
        saved = ir.Store(flag.buffer, flag.indices, ir.cast(test, F32), span=stmt.span)
        return saved, *_merged(ir.binary(">", flag, 0), then, otherwise)

    def _inner_loop(self, loop: ir.For | ir.Parallel) -> ir.Block:
        extents = self(loop.extents if isinstance(loop, ir.Parallel) else (loop.extent,))
        if self.domain.used_by(extents):
            raise Sequential(
                loop.span,
                "the length of this loop differs between elements",
                "give it one length, and an `if`",
            )
        if isinstance(loop, ir.For) and not is_really_parallel(self._shown(loop), self.domain):
            return (replace(loop, extent=ir.plain(extents[0]), body=self.block(loop.body)),)
        outer, counters = self.domain, []
        for var, extent in zip(
            loop.vars if isinstance(loop, ir.Parallel) else (loop.var,), extents, strict=True
        ):
            self.values[var] = 0 if ir.plain(extent) == 1 else new_counter(var.name, extent)
            if isinstance(counter := self.values[var], ir.Var):
                counters.append(counter)
                self.domain = self.domain.with_axis(counter, ir.plain(extent))
        inner = ir.Parallel(self.domain.over(counters).extents, tuple(counters), (), span=loop.span)
        self.domain = in_memory_order(self.domain, self._shown(loop.body))
        body, self.domain = self.block(loop.body), outer
        return (replace(inner, body=body),)


def _merged(test: ir.Expr, then: ir.Block, otherwise: ir.Block) -> ir.Block:
    """The statements of both sides. If both assign the same elements in turn, each pair becomes one."""
    if len(then) == len(otherwise) and all(map(_assign_alike, then, otherwise)) and _commute(then, otherwise):
        pairs: Any = zip(then, otherwise, strict=True)
        return tuple(replace(a, value=ir.select(test, a.value, b.value)) for a, b in pairs)
    return *_guarded(test, then), *_guarded(ir.unary("not", test), otherwise)


def _assign_alike(a: ir.Stmt, b: ir.Stmt) -> bool:
    return isinstance(a, ir.Store) and isinstance(b, ir.Store) and target_of(a) == target_of(b)


def _commute(then: Any, otherwise: Any) -> bool:
    """Whether the stores of two sides can be interleaved, since no iteration sees those of another."""
    targets = list(map(target_of, then))
    later = ir.find((*then[1:], *otherwise), ir.Load)
    return all(
        it == target or not shares_bytes(it.buffer, target.buffer)
        for it in (*targets, *later)
        for target in targets
    )


def _guarded(test: ir.Expr, block: ir.Block) -> ir.Block:
    def guard(stmt: ir.Stmt) -> ir.Stmt:
        if isinstance(stmt, ir.If):
            return replace(stmt, condition=ir.binary("and", test, stmt.condition))
        if ir.blocks_of(stmt):
            return ir.map_blocks(stmt, lambda inner: _guarded(test, inner))
        return ir.If(test, (stmt,), span=stmt.span)

    return tuple(map(guard, block))
