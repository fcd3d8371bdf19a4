"""Turns `T.Parallel` into tile ops.

    for i, j in parallel(16, 64):           tile.sub(y, x, per_row(m))
        y[i, j] = exp(x[i, j] - m[i])   ->  tile.exp(y, y)

What the vector unit cannot do stays a scalar loop, over as small a part of the body as possible, and draws a
warning.
"""

from dataclasses import replace

from ascendtile import ir
from ascendtile.analysis.facts import Facts
from ascendtile.analysis.uniformity import Taint
from ascendtile.diagnostics import located
from ascendtile.hardware import Core, Pipe

from ..check_indices import DataIndices
from ..context import Context
from ..store_once import on_first_vector_core, uniform_loops
from .bands import band_of
from .body import emit_body
from .domain import Domain, new_counter
from .evaluation import FEW_ELEMENTS
from .legalise import with_scalars_widened
from .nests import in_memory_order
from .predication import Predicator, Sequential
from .reductions import with_extremes_chosen
from .serial import in_order, stores_by_scalar_unit, with_stores_copied
from .totals import with_totals_written
from .values import Evaluator


def vectorise(kernel: ir.Kernel, context: Context) -> ir.Kernel:
    if context.options.auto_sync and context.options.cross_sync:
        # As with a scalar store, what does not depend on `vid` is stored once.
        kernel = on_first_vector_core(kernel, uniform_loops(kernel), context)
    facts = Facts().given(kernel.cid < kernel.blocks)
    return kernel.with_body(_Vectoriser(kernel, context).block(kernel.body, facts))


class _Vectoriser:
    def __init__(self, kernel: ir.Kernel, context: Context) -> None:
        self.kernel, self.context, self.shares_rows = kernel, context, kernel.threads == 2
        self.is_on_cube, self.is_data = False, DataIndices(kernel)

    def block(self, block: ir.Block, facts: Facts) -> ir.Block:
        result: list[ir.Stmt] = []
        for stmt in block:
            if isinstance(stmt, ir.Parallel):
                assert stmt.span
                with located(stmt.span):
                    result += self._bundled(stmt, self._finished(stmt, self._loop(stmt, facts)))
                result = with_totals_written(result) if self.context.options.auto_sync else result
            else:
                result.append(self._compound(stmt, facts))
        return tuple(result)

    def _compound(self, stmt: ir.Stmt, facts: Facts) -> ir.Stmt:
        known, outer = iter([inner for _, inner in facts.inside(stmt)]), self.is_on_cube
        self.is_on_cube |= isinstance(stmt, ir.Scope) and stmt.core is Core.CUBE
        stmt = ir.map_blocks(stmt, lambda inner: self.block(inner, next(known)))
        self.is_on_cube = outer
        return stmt

    def _finished(self, loop: ir.Parallel, body: ir.Block) -> ir.Block:
        body = with_scalars_widened(body)
        if stores_by_scalar_unit(body) and self._is_vector_work(loop):
            body = with_stores_copied(body)
        return in_order(body) if self.shares_rows else body

    def _is_vector_work(self, loop: ir.Parallel) -> bool:
        """If both vector cores would do the same, one core makes the loop's scalar stores."""
        if self.is_on_cube or self.kernel.threads:
            return not self.is_on_cube
        divergent = {stmt for stmt, _ in Taint.divergent(self.kernel).statements()}
        return not divergent.isdisjoint(ir.statements(loop.body))

    def _bundled(self, loop: ir.Parallel, body: ir.Block) -> ir.Block:
        """Hand-written flags take the whole loop for work on the vector pipe."""
        owners = {self.context.arch.owner(buffer.memory) for buffer in ir.buffers_in(body)} - {None}
        is_one_op = len(body) == 1 and isinstance(body[0], ir.Call | ir.Bundle)
        if self.context.options.auto_sync or owners != {Core.VECTOR} or is_one_op:
            return body
        return (ir.Bundle(Pipe.V, body, span=loop.span),)

    def _loop(self, loop: ir.Parallel, facts: Facts, size: int = 1) -> ir.Block:
        """`size` counts the iterations of the axes that are plain loops by now."""
        # With an axis of extent 1, a tile's rows and columns could not be told apart.
        axes = {var: extent for var, extent in zip(loop.vars, loop.extents, strict=True) if extent != 1}
        body = ir.substitute(
            with_extremes_chosen(loop.body), {var: 0 for var in loop.vars if var not in axes}
        )
        if not axes:
            return self.block(body, facts)
        loop, domain = (
            replace(loop, vars=tuple(axes), extents=tuple(axes.values()), body=body),
            Domain((), facts, self.is_data),
        )
        for var, extent in axes.items():
            domain = domain.with_axis(var, extent)
        try:
            return self._on_tiles(loop, in_memory_order(domain, body), size)
        except Sequential as reason:
            size *= domain.axes[0].limit
            if len(axes) == 1 and size > FEW_ELEMENTS and _is_scalar_work(body):
                cause = f"this T.Parallel runs one element at a time, since {reason.cause}"
                self.context.warn_slow(reason.span, cause, reason.remedy)
            return self._in_bands(loop, loop.vars[0], 1, facts, size)

    def _on_tiles(self, loop: ir.Parallel, domain: Domain, size: int) -> ir.Block:
        b, predicator = ir.Builder(loop.span), Predicator(loop, domain)
        steps, noted = predicator.block(loop.body), len(self.context.warnings)
        emit_body(Evaluator(b, self.context, domain, self.shares_rows), steps, predicator.named)
        body = b.finish()
        if self.is_on_cube and any(
            self.context.arch.owner(it.memory) is Core.VECTOR for it in ir.buffers_in(body)
        ):
            raise Sequential(loop.span, "the cube core has no vector unit", 'move it to T.Scope("V")')
        band = band_of(domain, steps, body, self.context, self.shares_rows)
        if band is None:
            return body
        del self.context.warnings[noted:]
        var, length = band
        return self._in_bands(
            loop, var, length, domain.facts, size * ir.ceil_div(domain.axis(var).limit, length)
        )

    def _in_bands(self, loop: ir.Parallel, var: ir.Var, length: int, facts: Facts, size: int = 1) -> ir.Block:
        """The loop as a plain loop over bands of one axis, each of which is a `T.Parallel` again."""
        b, at = ir.Builder(loop.span), loop.vars.index(var)
        total = loop.extents[at]
        with b.loop(ir.ceil_div(total, length), var.name if length == 1 else "band") as band:
            extent = (
                length
                if ir.is_multiple(total, length)
                else b.let("count", ir.minimum(total - band * length, length))
            )
            counter = new_counter(var.name, extent)
            inner = ir.Parallel(
                (*loop.extents[:at], extent, *loop.extents[at + 1 :]),
                (*loop.vars[:at], counter, *loop.vars[at + 1 :]),
                ir.substitute(loop.body, {var: band * length + counter}),
                span=loop.span,
            )
            b.add(*self._loop(inner, facts.given(band * length < total), size))
        return b.finish()


def _is_scalar_work(body: ir.Block) -> bool:
    kinds = {type(stmt) for stmt in ir.statements(body)}
    return bool(kinds & {ir.Store, ir.Assign}) and not kinds & {ir.Call, ir.Parallel}
