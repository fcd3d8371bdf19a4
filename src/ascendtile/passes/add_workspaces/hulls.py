"""Regions that hold other regions, whatever the values of some variables."""

import math
from collections.abc import Callable, Collection
from typing import Any

from ascendtile import ir
from ascendtile.analysis.regions import extent_of

_Span = tuple[Any, Any]
"""A start and an extent."""


def hull(regions: list[ir.Region], vid: ir.Var, is_known: Callable[[Any], bool]) -> ir.Region:
    """A region that holds them all for both vector cores, and is written in known terms only."""
    whole = regions[0]
    for axis, size in enumerate(whole.buffer.shape):
        spans = tuple({(region.starts[axis], region.extents[axis]) for region in regions})
        if len(spans) > 1 or vid in ir.variables(spans) or not is_known(spans):
            whole = whole.with_axis(axis, *(_moving(spans, size, vid, is_known) or _fixed(spans, size)))
    return whole


def _moving(
    spans: Collection[_Span], size: int, vid: ir.Var, is_known: Callable[[Any], bool]
) -> _Span | None:
    """One that follows the known terms, if the spans agree on those and it stays in the buffer."""
    exact = [extent_of(*span) for span in spans]
    per_block = [extent.without(lambda atom: vid in ir.variables(atom)) for extent in exact]
    extents = [extent.without(lambda atom: not is_known(atom)) for extent in per_block]
    low, high = min(extent.low for extent in extents), max(extent.high for extent in extents)
    base, *others = {extent.base for extent in extents}
    if others or not base.terms or not math.isfinite(high - low):
        return None
    start, count = ir.simplify(base.to_expr() + int(low)), int(high - low)
    is_reached = extents == per_block and all(ir.is_pure(s) and isinstance(n, int) for s, n in spans)
    return (
        (start, count) if is_reached or (ir.proves(start >= 0) and ir.proves(start + count <= size)) else None
    )


def _fixed(spans: Collection[_Span], size: int) -> _Span:
    low = int(max(min(ir.bounds(start)[0] for start, _ in spans), 0))
    return low, int(min(max(ir.bounds(start + extent)[1] for start, extent in spans), size)) - low


def may_meet(a: ir.Region, b: ir.Region) -> bool:
    if a.buffer is not b.buffer:
        return a.buffer.root is b.buffer.root
    axes = zip(a.starts, a.extents, b.starts, b.extents, a.buffer.shape, strict=True)
    pairs = [(*_fixed([(p, m)], size), *_fixed([(q, n)], size)) for p, m, q, n, size in axes]
    return all(p < q + n and q < p + m for p, m, q, n in pairs)
