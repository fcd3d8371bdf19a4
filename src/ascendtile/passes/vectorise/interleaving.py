"""Joins strided stores that together fill their rows, so that the elements are interleaved in one step.

y[i, 2 * j] = a                  t[i, 0, j] = a
y[i, 2 * j + 1] = b       ->     t[i, 1, j] = b
                                 for k in parallel(2): y[i, 2 * j + k] = t[i, k, j]
"""

from dataclasses import replace

from ascendtile import ir

from .domain import Axis, Domain, new_counter
from .evaluation import reads, shares_bytes
from .patterns import pattern_of
from .predication import target_of


def interleaved(block: ir.Block, domain: Domain) -> ir.Block:
    edits = ir.Edits()
    for at, stmt in enumerate(block):
        if (
            isinstance(stmt, ir.Store)
            and stmt not in edits.replaced
            and (group := _group(stmt, block[at + 1 :], domain))
        ):
            edits.replaced |= _joined(group, domain.bounded_by(target_of(stmt)))
    return edits.apply(block) if edits.replaced else block


def _group(first: ir.Store, later: ir.Block, domain: Domain) -> dict[ir.Store, int] | None:
    """The stores that fill the gaps of the first, with their distances from it."""
    pattern = pattern_of(domain, target_of(first)) if domain.axes else None
    if pattern is None or not pattern.is_injective or pattern.loops[-1].extent != domain.extents[-1]:
        return None
    *outer, stride = pattern.loops[-1].steps
    if any(outer) or stride < 2:
        return None
    group = {first: 0}
    for stmt in later:
        if reads(stmt, first.buffer):
            break
        if (
            isinstance(stmt, ir.Store)
            and stmt.buffer is first.buffer
            and stmt.indices[:-1] == first.indices[:-1]
        ):
            group[stmt] = ir.simplify(stmt.indices[-1] - first.indices[-1])
        elif any(
            shares_bytes(it, first.buffer) or reads(first.indices, it) for it in ir.written_buffers(stmt)
        ):
            break
        if len(group) == stride:
            is_fixed = all(isinstance(distance, int) for distance in group.values())
            return group if is_fixed and _are_consecutive(sorted(group.values())) else None
    return None


def _are_consecutive(numbers: list[int]) -> bool:
    return numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def _joined(group: dict[ir.Store, int], domain: Domain) -> dict[ir.Stmt, ir.Block]:
    stores, least, phase = list(group), min(group.values()), new_counter("phase", len(group))
    first, last = stores[0], stores[-1]
    axes = (*domain.axes[:-1], Axis(phase, len(group), len(group)), domain.axes[-1])
    held = replace(domain, axes=axes).temporary(first.buffer.dtype, first.span)
    parts: dict[ir.Stmt, ir.Block] = {
        stmt: (
            replace(stmt, buffer=held.buffer, indices=ir.substitute(held, {phase: distance - least}).indices),
        )
        for stmt, distance in group.items()
    }
    whole = replace(last, indices=(*first.indices[:-1], first.indices[-1] + least + phase), value=held)
    parts[last] += (ir.Parallel((len(group),), (phase,), (whole,), span=last.span),)
    return parts
