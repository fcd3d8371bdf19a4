"""Computes one assignment of a `T.Parallel`, wherever its elements go."""

from dataclasses import replace
from functools import reduce
from typing import Any

from ascendtile import ir
from ascendtile.diagnostics import Diagnostic, Kind, warn
from ascendtile.hardware import Memory
from ascendtile.hardware.dtypes import BOOL, I32
from ascendtile.ops import copies, fills, matmul

from .conditions import conjuncts, split_of
from .domain import Domain
from .evaluation import FEW_ELEMENTS, reads, shares_bytes
from .legalise import legalised
from .loads import checked, is_safe, limits_of
from .nests import in_memory_order
from .patterns import Pattern, is_injective, pattern_of
from .reductions import MAX_AXES, Partial, count_of, reduced, reduced_in_groups, reduction_of
from .values import Evaluator

_FEW_ROWS = 4
"""With fewer rows than this, inverting a scatter's indices takes as long as the scatter itself."""
_REDUCE = "write it as a sum, a product of floats or int32, a maximum or a minimum"


def store(ev: Evaluator, target: ir.Load, value: ir.Expr, guard: ir.Cond = True) -> None:
    """Writes `value` where `guard` holds. All is read first, unless an element may be written twice."""
    if not ev.domain.axes:
        with ev.b.when(guard):
            ev.b.store(target.buffer, target.indices, value)
        return
    target = _with_origin_read(ev, target)
    if guard is True and ev.guard is True:
        ev = ev.changed(domain=ev.domain.bounded_by(target, value))
    if partial := _in_groups(ev, target, value, guard):
        _store_rest(partial, guard)
    elif missing := [var for var in ev.domain.vars if var not in ev.domain.used_by(target)]:
        _store_repeatedly(ev, target, value, guard, missing)
    elif guard is not True:
        _store_where(ev, target, value, list(conjuncts(guard)))
    elif value != target and not _is_cube_work(ev, target, value):
        _store_all(ev, target, value)
    ev.common.forget([target.buffer])


def _with_origin_read(ev: Evaluator, target: ir.Load) -> ir.Load:
    """The target, with an origin that the store could itself overwrite read beforehand."""

    def read_first(node: Any) -> Any:
        is_own = isinstance(node, ir.Load) and shares_bytes(node.buffer, target.buffer)
        return ev.b.let("origin", node) if is_own and not ev.domain.used_by(node) else node

    return replace(target, indices=ir.rewrite(target.indices, read_first))


def _readers(target: ir.Load, *values: Any) -> list[ir.Load]:
    return [load for load in ir.find(values, ir.Load) if shares_bytes(load.buffer, target.buffer)]


def _copy_of(ev: Evaluator, value: ir.Expr) -> ir.Expr:
    """The value, where no store can change it."""
    if not ev.domain.used_by(value):
        return ir.cast(ev.b.let("value", ev.held(value)), value.dtype)
    ev.into(held := ev.own(value).temporary(value.dtype, ev.b.span), legalised(value, ev.domain))
    return held


def _store_all(ev: Evaluator, target: ir.Load, value: ir.Expr) -> None:
    domain, is_global = ev.domain, target.buffer.memory is Memory.GM
    if domain.tile(target):
        is_in_place = all(load == target for load in _readers(target, value))
        ev.into(target, legalised(value, domain) if is_in_place else _copy_of(ev, value))
    elif is_global and domain.swept(target):
        ev.copy(_tile_of(ev, target, value), target)
    elif (
        (pattern := pattern_of(domain, target))
        and pattern.is_injective
        and (not is_global or pattern.fills_hull)
    ):
        _rearrange(ev, pattern, target, value)
    else:
        _scatter(ev, target, value, True)


def _tile_of(ev: Evaluator, target: ir.Load, value: ir.Expr) -> ir.Load:
    """The value over the whole range, in a buffer other than the target's."""
    held = ev.held(legalised(value, ev.domain))
    if isinstance(held, ir.Load) and ev.own(held).vars == ev.domain.vars and not reads(held, target.buffer):
        return held
    ev.into(whole := ev.domain.temporary(value.dtype, ev.b.span), held)
    return whole


def _rearrange(ev: Evaluator, pattern: Pattern, target: ir.Load, value: ir.Expr) -> None:
    # The value is computed in the order in which its own operands lie.
    ev = ev.changed(domain=in_memory_order(ev.domain, (ir.Let(value, ir.unknown("value", value.dtype)),)))
    held = _tile_of(ev, target, value)
    if pattern.hull.memory is Memory.UB:
        ev.b.add(pattern.rearranged(ev.tile(held), held, is_store=True))
        return
    shape = limits_of(ev.domain, pattern)
    staged = pattern.moved_to(ir.Buffer("temporary", shape, held.dtype, Memory.UB, ev.b.span, scratch=True))
    ev.b.add(staged.rearranged(ev.tile(held), held, is_store=True), copies.copy(staged.hull, pattern.hull))


def _store_where(ev: Evaluator, target: ir.Load, value: ir.Expr, tests: list[ir.Expr]) -> None:
    domain, guard = ev.domain, reduce(ir.both, tests)
    pattern = pattern_of(domain, target) if target.buffer.memory is Memory.UB else None
    can_keep = pattern is not None and pattern.is_injective and is_safe(domain, target)
    for at, test in enumerate(tests):
        rest = reduce(ir.both, [*tests[:at], *tests[at + 1 :]], True)
        # A scalar that earlier conditions guard may not be computed without them.
        is_free = not at or ir.is_pure(test)
        if is_free and not domain.used_by(test):
            with ev.when(test) as inner:
                return store(inner, target, value, rest)
        # A later condition on data could make the tile's edge an error.
        if not ev.domain.is_data(rest) and _is_clipped_away(ev, target, test):
            return store(ev.under(test), target, value, rest)
        if is_free and not can_keep and (split := split_of(test, domain)):
            point = ev.b.let("split", split.point)
            ends = (0, point) if split.holds_below else (point, domain.axis(split.var).extent)
            with ev.within(split.var, *ends, target, value, rest) as (inner, moved):
                return store(inner, *moved)
    if can_keep:
        return store(ev, target, ir.select(guard, value, target))
    return _scatter(ev, target, value, guard)


def _is_clipped_away(ev: Evaluator, target: ir.Load, test: ir.Expr) -> bool:
    """Whether a condition fails only past a tensor's edge, where a tile is not stored anyway."""
    is_global = target.buffer.memory is Memory.GM and ir.is_pure(target.indices)
    if not (is_global and (tile := ev.domain.swept(target))):
        return False
    inside = (
        target.indices[axis] < target.buffer.shape[axis]
        for axis in tile.long_axes
        if not any(map(ev.domain.is_data, (tile.starts[axis], tile.extents[axis])))
    )
    return ev.domain.given(reduce(ir.both, inside, True)).facts.prove(test)


def _scatter(ev: Evaluator, target: ir.Load, value: ir.Expr, guard: ir.Cond) -> None:
    """An update of the target, as in a histogram, goes in order, since an element may be picked twice."""
    if reads(target.indices, target.buffer):
        target, value, guard = _with_indices_read(ev, target, value, guard)
    domain, readers = ev.domain, _readers(target, value, guard)
    is_update = target in readers and not is_injective(target, domain)
    if not is_update:
        if _readers(target, guard):
            guard = ir.binary("!=", _copy_of(ev, ir.cast(guard, I32)), 0)
        is_plain = isinstance(value, ir.Load) and not readers and (guard is True or is_safe(domain, value))
        value = value if is_plain else _copy_of(ev.under(guard), value)
    *outer, last = domain.vars
    row = pattern_of(domain.over([last]), target)
    is_whole_row = row and (row.fills_hull or (row.is_injective and target.buffer.memory is Memory.UB))
    tests = [test for test in conjuncts(guard) if last in domain.used_by(test)]
    is_uneven = (
        any(not split_of(test, domain.over([last])) for test in tests) and target.buffer.memory is Memory.GM
    )
    if outer and is_whole_row and not is_uneven:
        with ev.changed(guard=True).serial(outer, target, value, ir.both(ev.guard, guard)) as (inner, moved):
            return store(inner, *moved)
    if not is_update and _scatter_columns(ev, target, value, guard):
        return None
    return _by_elements(ev, target, value, ir.both(ev.guard, guard), *_why_scalar(ev, target, is_update))


def _with_indices_read(ev: Evaluator, target: ir.Load, value: ir.Expr, guard: ir.Cond) -> tuple[Any, ...]:
    """The same store, by a copy of the indices that it could overwrite."""
    indices = (
        _copy_of(ev.under(guard), ir.as_expr(it)) if reads(it, target.buffer) else it for it in target.indices
    )
    fixed = replace(target, indices=tuple(indices))
    return fixed, *ir.rewrite((value, guard), lambda node: fixed if node == target else node)


def _why_scalar(ev: Evaluator, target: ir.Load, is_update: bool) -> tuple[str, str]:
    name = target.buffer.name
    if target.buffer.memory is Memory.GM and pattern_of(ev.domain, target):
        cause = f"a copy cannot leave out elements between those that it stores to {name}"
        return cause, "put the whole tile together in UB, and T.copy it"
    cause = "the chip has no instruction that scatters elements"
    if is_update:
        return cause, "give the results an axis of their own, as in y[b] += x[j] if index[j] == b else 0"
    return cause, "read by an index, as in y[j] = x[index[j]]"


def _by_elements(
    ev: Evaluator, target: ir.Load, value: ir.Expr, guard: ir.Cond, cause: str, remedy: str
) -> None:
    stmt: ir.Stmt = ir.Store(target.buffer, target.indices, value, span=ev.b.span)
    ev.by_elements(stmt if guard is True else ir.If(ir.as_expr(guard), (stmt,)), cause, remedy)


def _scatter_columns(ev: Evaluator, target: ir.Load, value: ir.Expr, guard: ir.Cond) -> bool:
    """`y[i, index[j]] = x[i, j]` as a gather. The inverse of the indices is found once for all rows."""
    domain, column, width = ev.domain, target.indices[-1], target.buffer.shape[-1]
    *outer, last = domain.vars
    rows = replace(target, indices=(*target.indices[:-1], 0))
    is_by_columns = set(domain.used_by((column, guard))) == {last} and last not in domain.used_by(rows)
    is_worthwhile = domain.over(outer).max_size >= _FEW_ROWS and target.dtype.bits < 64
    if not (
        is_by_columns
        and is_worthwhile
        and target.buffer.memory is Memory.UB
        and domain.over(outer).swept(rows)
    ):
        return False
    held = _tile_of(ev.under(guard), target, value)
    if not domain.proves_inside(target.buffer, len(rows.indices) - 1, column):
        column = checked(ev.under(guard), target.buffer, len(rows.indices) - 1, ir.as_expr(column))
    inverse = ir.Buffer("inverse", (width,), I32, Memory.UB, ev.b.span, scratch=True)
    ev.b.add(fills.fill(inverse.whole(), -1))
    with ev.serial([last], column, last, guard) as (_, (place, source, test)), ev.b.when(test):
        ev.b.store(inverse, (place,), source)
    counter = ir.counter("column", width)
    source, place = ir.Load(inverse, (counter,), I32), replace(rows, indices=(*rows.indices[:-1], counter))
    inside = ir.maximum(ir.minimum(source, ir.simplify(domain.axis(last).limit - 1)), 0)
    inner = ev.changed(domain=domain.without([last]).with_axis(counter, width))
    store(inner, place, ir.select(source >= 0, ir.substitute(held, {last: inside}), place))
    return True


def _store_repeatedly(
    ev: Evaluator, target: ir.Load, value: ir.Expr, guard: ir.Cond, missing: list[ir.Var]
) -> None:
    """A store that lacks some counters, and so writes each element many times."""
    value, guard = _as_flag(target, value, guard)
    is_flag = not _readers(target, value, guard) and not set(ev.domain.used_by(value)) & set(missing)
    # If the other counters may pick an element twice too, the order of the axes decides which wins.
    is_apart = not ev.domain.used_by(target) or is_injective(target, ev.own(target))
    is_counted = is_flag and (is_apart or not ev.domain.used_by(value))
    found = count_of(target, guard) if is_counted else reduction_of(target, value, guard, ev.domain)
    if is_flag and not set(ev.domain.used_by(guard)) & set(missing):
        with ev.when(reduce(ir.both, (ev.domain.axis(var).extent > 0 for var in missing))) as inner:
            store(inner.changed(domain=inner.domain.without(missing)), target, value, guard)
    elif found and (partial := reduced(ev, found, missing)):
        if is_flag:
            store(partial.ev, target, value, partial.has_terms)
        else:
            _store_rest(partial, guard)
    elif ev.domain.used_by(target):
        is_too_deep = (
            found is not None and len(ev.domain.axes) > MAX_AXES and missing[0] in ev.domain.vars[-2:]
        )
        first = missing[0] if is_apart and not is_too_deep else ev.domain.vars[0]
        if first is ev.domain.vars[-1] and ev.domain.axis(first).limit > FEW_ELEMENTS:
            cause = (
                f"this runs one column at a time, since each writes the same elements of {target.buffer.name}"
            )
            ev.context.warn_slow(ev.b.span, cause, _REDUCE)
        with ev.serial([first], target, value, guard) as (inner, moved):
            store(inner, *moved)
    else:
        cause = f"every iteration writes the same element of {target.buffer.name}"
        _by_elements(ev, target, value, guard, cause, _REDUCE)


def _as_flag(target: ir.Load, value: ir.Expr, guard: ir.Cond) -> tuple[ir.Expr, ir.Cond]:
    """`any = any or test` as `if test: any = True`, and likewise with `and`."""
    match value:
        case ir.Binary("or" | "|" | "and" | "&" as op, old, test) if old == target and old.dtype is BOOL:
            is_any = op in ("or", "|")
            return ir.const(is_any, BOOL), ir.both(guard, test if is_any else ir.negation(test))
    return value, guard


def _in_groups(ev: Evaluator, target: ir.Load, value: ir.Expr, guard: ir.Cond) -> Partial | None:
    """Starts a reduction of groups of columns: `y[j // 32] += x[j]`, or `y[g] += x[g * 32 + k]`."""
    if not _readers(target, value):
        return None
    if _splits_rows(ev.domain, target, value):
        ev, (target, value, guard) = ev.fused(target, value, guard)
        value, guard = (ir.simplify(it) for it in (value, guard))
    row = pattern_of(ev.domain.over(ev.domain.vars[-1:]), target)
    if not row or len(row.loops) < 2 or any(row.loops[-1].steps):
        return None
    found, size = reduction_of(target, value, guard, ev.domain), row.loops[-1].extent
    return reduced_in_groups(ev, found, int(size)) if found and isinstance(size, int) else None


def _splits_rows(domain: Domain, target: ir.Load, value: ir.Expr) -> bool:
    """Whether the last two counters run along an operand's rows together, and the target lacks the last."""
    if domain.used_by(target)[-1:] != domain.vars[-2:-1] or len(domain.axes) < 2:
        return False
    outer, inner = domain.axes[-2:]
    if not (isinstance(outer.extent, int) and isinstance(inner.extent, int)):
        return False
    steps = {outer.var: inner.extent, inner.var: 1}
    return any(dict(domain.split(it.indices[-1])[1].terms) == steps for it in ir.find(value, ir.Load))


def _store_rest(partial: Partial, guard: ir.Cond) -> None:
    assert isinstance(partial.total, ir.Load)
    store(partial.ev, partial.total, partial.value, _guard_after(partial, partial.total, guard))


def _guard_after(partial: Partial, target: ir.Load, guard: ir.Cond) -> ir.Cond:
    """What keeps the rest of a guarded reduction from elements that it must not touch."""
    domain, tests = partial.ev.domain, list(conjuncts(guard))
    if not tests or (
        target.buffer.memory is Memory.UB and is_safe(domain.over(domain.used_by(target)), target)
    ):
        return True
    kept = [it for it in tests if ir.is_pure(it) and partial.var not in ir.variables(it)]
    left = reduce(ir.both, kept, True)
    is_enough = len(kept) == len(tests) or is_safe(domain.given(left), target)
    return left if is_enough else ir.both(left, partial.has_terms)


def _is_cube_work(ev: Evaluator, target: ir.Load, value: ir.Expr) -> bool:
    """Emits a statement that is only a copy to or from the cube's memories, or clears L0C."""
    dst = ev.domain.swept(target)
    if dst is not None and dst.memory is Memory.L0C and isinstance(value, ir.Const) and value.value == 0:
        ev.b.add(matmul.clear_accumulator(dst))
        return True
    source = value.operand if isinstance(value, ir.Cast) and target.buffer.memory is Memory.GM else value
    if not isinstance(source, ir.Load) or not (source.buffer.is_fractal or target.buffer.is_fractal):
        return False
    # Upstream copies a whole buffer whatever the range, and scripts give ranges that are too large.
    axes = tuple(
        replace(it, extent=it.limit) if ir.proves(it.extent > it.limit) else it for it in ev.domain.axes
    )
    src, dst = (replace(ev.domain, axes=axes).swept(it) for it in (source, target))
    if src is None or dst is None:
        return False
    if axes != ev.domain.axes:
        cause = "the range of this T.Parallel is larger than a buffer, at whose end the copy stops"
        warn(Diagnostic(Kind.OUT_OF_BOUNDS, cause, ev.b.span, remedy="loop over the buffer's shape"))
    ev.b.add(copies.copy(src, dst))
    return True
