"""Turns `T.Parallel` into tile ops.

    for i, j in parallel(16, 64):           tile.sub(y, x, per_row(m))
        y[i, j] = exp(x[i, j] - m[i])   ->  tile.exp(y, y)

What the vector unit cannot do stays a scalar loop, over as small a part of the expression as possible.
"""

from dataclasses import replace

from ascendtile import ir
from ascendtile.diagnostics import Error, Kind, located
from ascendtile.hardware import Core, Pipe

from ..context import Context
from .domain import Domain
from .values import Evaluator

_MAX_INLINED_NODES = 64


def vectorise(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    return kernel.with_body(_block(kernel.body, context))


def _block(block: ir.Block, context: Context) -> ir.Block:
    result: list[ir.Stmt] = []
    for stmt in block:
        if isinstance(stmt, ir.Parallel):
            assert stmt.span
            with located(stmt.span):
                result += _loop(_squeezed(_merged(stmt)), context)
        else:
            result.append(ir.map_blocks(stmt, lambda inner: _block(inner, context)))
    return tuple(result)


def _merged(loop: ir.Parallel) -> ir.Parallel:
    while len(loop.body) == 1 and isinstance(inner := loop.body[0], ir.Parallel):
        if ir.variables(tuple(map(ir.expand, inner.extents))) & set(loop.vars):
            break
        loop = replace(inner, extents=loop.extents + inner.extents, vars=loop.vars + inner.vars)
    if len(loop.vars) > 2:
        remedy = "loop over the first with T.serial"
        raise Error(Kind.UNSUPPORTED, f"T.Parallel has one or two axes, not {len(loop.vars)}", remedy=remedy)
    return loop


def _squeezed(loop: ir.Parallel) -> ir.Parallel:
    """The loop without an axis of extent 1, with which a tile's rows and columns could not be told apart."""
    if len(loop.vars) == 1 or 1 not in loop.extents:
        return loop
    lost = loop.extents.index(1)
    body = ir.substitute(loop.body, {loop.vars[lost]: 0})
    return replace(loop, extents=(loop.extents[1 - lost],), vars=(loop.vars[1 - lost],), body=body)


def _loop(loop: ir.Parallel, context: Context) -> ir.Block:
    b = ir.Builder(loop.span)
    domain = Domain(loop.vars, loop.extents)
    if _is_elementwise(loop.body, set(loop.vars)):
        written = {store.buffer.root for store in ir.find(loop.body, ir.Store)}
        _Statements(b, domain, written).block(loop.body)
    else:
        with domain.scalar_loops(b) as values:
            b.add(*_block(ir.substitute(loop.body, values), context))
    body = b.finish()
    is_vector_work = {context.arch.owner(buffer.memory) for buffer in ir.buffers_in(body)} - {None} == {
        Core.VECTOR
    }
    if context.options.auto_sync or not is_vector_work or (len(body) == 1 and isinstance(body[0], ir.Call)):
        return body
    # Hand-written flags take the whole loop for work on the vector pipe.
    return (ir.Bundle(Pipe.V, body, span=loop.span),)


def _is_elementwise(block: ir.Block, varying: set[ir.Var]) -> bool:
    """Whether the body is stores, under control that is the same for every element."""
    for stmt in ir.statements(block):
        own = set(ir.walk(stmt, skip_blocks=True))
        if isinstance(stmt, ir.Let) and not stmt.var.mutable:
            if own & varying:
                varying = varying | {stmt.var}
        elif not isinstance(stmt, ir.Store | ir.If | ir.For) or (
            not isinstance(stmt, ir.Store) and own & varying
        ):
            return False
    return True


class _Statements(ir.Rewriter):
    """Replaces each name that varies by its expression."""

    def __init__(self, b: ir.Builder, domain: Domain, written: set[ir.Buffer]) -> None:
        super().__init__()
        self.b, self.domain, self.written = b, domain, written

    def block(self, block: ir.Block) -> None:
        for stmt in block:
            self.b.span = stmt.span
            if isinstance(stmt, ir.Store):
                Evaluator(self.b, self.domain).store(self(stmt))
            elif isinstance(stmt, ir.Let):
                self._let(stmt, self(stmt.value))
            else:
                self.b.add(ir.map_blocks(stmt, self._nested))

    def _nested(self, block: ir.Block) -> ir.Block:
        with self.b.collect() as body:
            self.block(block)
        return tuple(body)

    def _let(self, stmt: ir.Let, value: ir.Expr) -> None:
        is_small = sum(1 for _ in ir.walk(value)) <= _MAX_INLINED_NODES
        if not self.domain.used_by(value):
            self.b.add(replace(stmt, value=value))
        elif is_small and self.written.isdisjoint(ir.buffers_in((ir.Let(value, stmt.var),))):
            self.values[stmt.var] = value
        else:
            # A later statement may overwrite what it reads, or repeat it many times.
            held = self.domain.bounded_by(value).temporary(value.dtype, stmt.span).buffer
            Evaluator(self.b, self.domain).store(ir.Store(held, self.domain.vars, value))
            self.values[stmt.var] = ir.Load(held, self.domain.vars, value.dtype)
