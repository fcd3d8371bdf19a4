"""Sums, maxima and minima that are written as updates, such as `total[i] += x[i, j]`."""

import math
from typing import NamedTuple

from ascendtile import ir
from ascendtile.hardware import Memory
from ascendtile.hardware.dtypes import F32, I32
from ascendtile.ops import reductions

from .domain import Domain
from .evaluation import reads
from .legalise import is_whole_in, legalised
from .values import Evaluator

_HOW = {
    "+": (reductions.reduce_sum, 0.0),
    "-": (reductions.reduce_sum, 0.0),
    "max": (reductions.reduce_max, -math.inf),
    "min": (reductions.reduce_min, math.inf),
}


class Reduction(NamedTuple):
    total: ir.Expr
    op: str
    terms: ir.Expr
    """They are float32, and the identity wherever the update is skipped."""


class Partial(NamedTuple):
    """What is left of a reduction once the axis of `var` is gone."""

    var: ir.Var
    ev: Evaluator
    value: ir.Expr
    has_terms: ir.Expr


def reduction_of(total: ir.Load | ir.Var, value: ir.Expr, guard: ir.Cond, domain: Domain) -> Reduction | None:
    """The update `total = value`, if the order of its iterations changes only the rounding."""
    if isinstance(value, ir.Cast) and value.dtype.is_float and value.operand.dtype is F32:
        value = value.operand
    if not (isinstance(value, ir.Binary) and value.op in _HOW):
        return None
    old, terms = value.left, value.right
    if value.op != "-" and terms == ir.cast(total, value.dtype):
        old, terms = terms, old
    is_read = (
        reads((terms, guard), total.buffer)
        if isinstance(total, ir.Load)
        else total in ir.walk((terms, guard))
    )
    if is_read or old != ir.cast(total, value.dtype):
        return None
    if not terms.dtype.is_float:
        count = domain.max_size if value.op in "+-" else 1
        # An integer has no value for the infinity that an empty maximum gives.
        is_never_empty = value.op in "+-" or (
            guard is True and all(isinstance(n, int) for n in domain.extents)
        )
        if not (is_never_empty and is_whole_in(F32, *(count * end for end in ir.bounds(terms)))):
            return None
    return Reduction(total, value.op, ir.select(guard, ir.cast(terms, F32), _HOW[value.op][1]))


def reduced(ev: Evaluator, found: Reduction, counters: list[ir.Var]) -> Partial | None:
    """Reduces one of the axes."""
    domain, (total, op, terms) = ev.domain, found
    var = next((var for var in reversed(domain.vars[-2:]) if var in counters), None)
    if var is None or len(domain.axes) > 3:
        return None
    held = ev.held(legalised(terms, domain))
    if (
        domain.used_by(held) != domain.vars
        or not domain.is_shaped(ev.tile(held))
        or len(ev.tile(held).starts) > len(domain.axes)
    ):
        ev.into(whole := domain.temporary(F32, ev.b.span), held)
        held = whole
    rest = domain.without([var])
    cell = ir.Load(ir.Buffer("total", (1,), F32, Memory.UB, ev.b.span, scratch=True), (0,), F32)
    partial = rest.temporary(F32, ev.b.span) if rest.axes else cell
    ev.b.add(_HOW[op][0](ev.tile(held), ev.tile(partial), -1 if var is domain.vars[-1] else 0))
    dtype = F32 if total.dtype.is_float else total.dtype
    # A sum wraps in a narrow integer, where a float's conversion would saturate.
    exact = ir.cast(partial, F32 if total.dtype.is_float else I32)
    update = ir.cast(ir.binary(op, ir.cast(total, dtype), ir.cast(exact, dtype)), total.dtype)
    return Partial(var, ev.changed(domain=rest), update, ir.binary("!=", partial, _HOW[op][1]))
