"""The order of a loop nest's axes, and which of its loops may be reordered or cut into bands."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import Any, cast

from ascendtile import ir

from .domain import Domain
from .patterns import is_injective


def _accesses(body: ir.Block) -> list[tuple[ir.Stmt, ir.Load, bool]]:
    """Each element that a body touches, with its statement and whether it is written. Stores come first."""
    found = [
        (stmt, ir.Load(region.buffer, region.starts, region.dtype), mode is not ir.Mode.READ)
        for stmt in ir.statements(body)
        for region, mode in ir.own_accesses(stmt)
    ]
    return sorted(found, key=lambda access: not access[2])


def in_memory_order(domain: Domain, body: ir.Block) -> Domain:
    """The range with its axes in the order in which most of the body's buffers have them."""
    votes = Counter[tuple[ir.Var, ...]]()
    for element in dict.fromkeys(element for _, element, _ in _accesses(body)):
        places: dict[ir.Expr, tuple[int, int]] = {}
        for axis, index in enumerate(element.indices):
            places |= {atom: (axis, -abs(factor)) for atom, factor in ir.linear(index).terms}
        if all(var in places for var in domain.vars):
            votes[tuple(sorted(domain.vars, key=places.__getitem__))] += 1
    order = max(votes, key=lambda it: (votes[it], it == domain.vars), default=domain.vars)
    if order != domain.vars and any(_depends_on_order(store, domain) for store in ir.find(body, ir.Store)):
        return domain
    return replace(domain, axes=tuple(map(domain.axis, order)))


def _depends_on_order(store: ir.Store, domain: Domain) -> bool:
    """Whether the order of the axes may decide which of two stores to an element is the last."""
    target = ir.Load(store.buffer, store.indices, store.buffer.dtype)
    loose = [var for var in domain.vars if not any(_counts(var, index, domain) for index in store.indices)]
    return len(loose) > 1 and target not in ir.walk(store.value) and not is_injective(target, domain)


def is_independent(var: ir.Var, body: ir.Block, domain: Domain, private: Collection[ir.Buffer] = ()) -> bool:
    """Whether one axis can be taken in bands, each through the whole body, with the same result."""
    uses: dict[ir.Buffer, list[tuple[ir.Stmt, ir.Load, bool]]] = defaultdict(list)
    for access in _accesses(body):
        uses[access[1].buffer.root].append(access)

    def stays_apart(found: list[tuple[ir.Stmt, ir.Load, bool]]) -> bool:
        first, elements = found[0][1], {element for _, element, _ in found}
        if len(elements) == 1 and (len({stmt for stmt, _, _ in found}) == 1 or is_injective(first, domain)):
            return True
        if any(it.buffer is not first.buffer for it in elements):
            return False
        written = {element for _, element, is_written in found if is_written}
        return any(
            all(_counts(var, it.indices[axis], domain) for it in written)
            and all(
                _never_meet(var, a.indices[axis], b.indices[axis], domain) for a in written for b in elements
            )
            for axis in range(len(first.indices))
        )

    return all(stays_apart(found) for buffer, found in uses.items() if found[0][2] and buffer not in private)


def _never_meet(var: ir.Var, one: ir.Int, other: ir.Int, domain: Domain) -> bool:
    """Whether two indices differ for any two values of the counter, as `2 * j` and `2 * j + 1` do."""
    if ir.same(one, other):
        return True
    gap, step = ir.linear(one).plus(ir.linear(other), -1), abs(domain.split(one, deep=True)[1].terms[0][1])
    distance = ir.plain(gap.to_expr())
    return isinstance(distance, int) and (
        distance % step != 0 or abs(distance) >= step * domain.axis(var).limit
    )


def _counts(var: ir.Var, index: ir.Int, domain: Domain) -> bool:
    """Whether an index is a multiple of the counter, plus what is the same for the whole loop."""
    fixed, varying = domain.split(index, deep=True)
    return [atom for atom, _ in varying.terms] == [var] and ir.is_pure(fixed)


def is_really_parallel(loop: ir.For, domain: Domain) -> bool:
    """Whether a plain loop in a `T.Parallel` should be its last axis, since it alone runs along the rows."""
    body = ir.rewrite(loop.body, _as_plain_store)
    is_plain = all(isinstance(stmt, ir.Store | ir.Let | ir.If | ir.Assign) for stmt in ir.statements(body))
    if not is_plain or not {stmt.var for stmt in ir.find(body, ir.Assign)} <= ir.declared_in(body):
        return False
    elements = [element for _, element, _ in _accesses(body)]
    if ir.declared_in(body) & ir.variables(
        tuple(it.indices for _, it, is_written in _accesses(body) if is_written)
    ):
        return False
    along_rows = ir.variables(tuple(it.indices[-1] for it in elements if len(it.indices) > 1))
    inner = domain.with_axis(loop.var, loop.extent)
    return (
        loop.var in along_rows and not along_rows & set(domain.vars) and is_independent(loop.var, body, inner)
    )


def _as_plain_store(node: Any) -> Any:
    """Shows what a name stands for, in a body in which tiles have taken the place of some variables."""
    if isinstance(node, ir.Assign) and isinstance(held := cast(Any, node.var), ir.Load):
        return ir.Store(held.buffer, held.indices, node.value)
    return node.definition if isinstance(node, ir.Var) and node.definition is not None else node
