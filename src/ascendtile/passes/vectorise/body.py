"""Emits the statements of a predicated body in turn, and computes once what they have in common."""

from collections.abc import Collection
from dataclasses import replace

from ascendtile import ir

from .domain import Domain
from .interleaving import interleaved
from .legalise import legalised
from .nests import in_memory_order
from .predication import Sequential, is_printing, target_of
from .reductions import reduced, reduction_of
from .stores import store
from .values import Evaluator


def emit_body(ev: Evaluator, steps: ir.Block, named: Collection[ir.Buffer]) -> None:
    """Nothing reads a buffer of `named` where the condition of its store fails."""
    ev.targets = set(ir.written_buffers(steps)) - set(named)
    _expect(ev, steps, ev.domain)
    _emit(ev, steps, named)


def _inside(loop: ir.Parallel, domain: Domain) -> Domain:
    for var, extent in zip(loop.vars, loop.extents, strict=True):
        domain = domain.with_axis(var, extent)
    return in_memory_order(domain, loop.body)


def _expect(ev: Evaluator, block: ir.Block, domain: Domain) -> None:
    for stmt in block:
        if isinstance(stmt, ir.Store | ir.Assign | ir.If):
            ev.common.expect(legalised(stmt.condition if isinstance(stmt, ir.If) else stmt.value, domain))
        for inner in ir.blocks_of(stmt):
            _expect(ev, inner, _inside(stmt, domain) if isinstance(stmt, ir.Parallel) else domain)


def _emit(ev: Evaluator, block: ir.Block, named: Collection[ir.Buffer]) -> None:
    for stmt in interleaved(block, ev.domain):
        ev.b.span = stmt.span
        if isinstance(stmt, ir.Parallel):
            _emit(ev.changed(domain=_inside(stmt, ev.domain)), stmt.body, named)
        elif isinstance(stmt, ir.If) and ev.domain.used_by(stmt.condition):
            _step(ev, stmt.body[0], stmt.condition, named)
        elif ir.blocks_of(stmt):
            _emit_compound(ev, stmt, named)
        elif isinstance(stmt, ir.Let):
            ev.b.add(stmt)
        else:
            _step(ev, stmt, True, named)


def _emit_compound(ev: Evaluator, stmt: ir.Stmt, named: Collection[ir.Buffer]) -> None:
    if isinstance(stmt, ir.For):
        ev.common.forget(ir.written_buffers(stmt))
    known = iter([facts for _, facts in ev.domain.facts.inside(stmt)])

    def emitted(block: ir.Block) -> ir.Block:
        with ev.b.collect() as body, ev.common.scope():
            _emit(ev.changed(domain=replace(ev.domain, facts=next(known))), block, named)
        return tuple(body)

    ev.b.add(ir.map_blocks(stmt, emitted))


def _step(ev: Evaluator, stmt: ir.Stmt, guard: ir.Cond, named: Collection[ir.Buffer]) -> None:
    if is_printing(stmt):
        with ev.serial(ev.domain.vars, (stmt,), guard) as (_, (body, test)), ev.b.when(test):
            ev.b.add(*body)
    elif isinstance(stmt, ir.Assign):
        _reduce_into(ev, stmt, guard)
    elif isinstance(stmt, ir.Store) and stmt.buffer in named:
        ev.under(guard).into(target_of(stmt), legalised(stmt.value, ev.domain))
    else:
        assert isinstance(stmt, ir.Store)
        store(ev, target_of(stmt), stmt.value, guard)


def _reduce_into(ev: Evaluator, stmt: ir.Assign, guard: ir.Cond) -> None:
    value = stmt.value
    ev = ev.changed(domain=ev.domain.bounded_by(value) if guard is True else ev.domain)
    while ev.domain.axes:
        found = reduction_of(stmt.var, value, guard, ev.domain)
        if not (found and (partial := reduced(ev, found, list(ev.domain.vars)))):
            raise Sequential(stmt.span, f"{stmt.var.name} passes from each iteration to the next")
        ev, value, guard = partial.ev, partial.value, True
    ev.b.add(replace(stmt, value=value))
