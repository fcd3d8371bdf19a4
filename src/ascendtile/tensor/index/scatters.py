"""Scatters along any axis, each brought into the layout that suits its sizes."""

from typing import Any

from ascendtile.language import maths
from ascendtile.language.values import arithmetic, wrap

from ..formulas import Tensor, compute, defined, identity, reduce
from .kinds import Scatter
from .shapes import (
    as_index,
    broadcast,
    converted,
    cores,
    folded,
    mapped,
    padded,
    permuted,
    reshaped,
    segment_length,
    varying_axes,
    wide,
)
from .sorts import sort

_REDUCTIONS = {"+": "sum", "*": "prod", "max": "max", "min": "min"}
# Comparing an index with this many places takes about as long as one update by the scalar unit.
_FEW_PLACES = 256
_LANES = 64
_SHORT_ROW = 32
_TILE = 8192
# A core's search of so many indices takes about as long as sorting one, or moving one element's update.
_SEARCHES_PER_UPDATE = 256


def scatter(base: Tensor, axis: int, index: Tensor, updates: Tensor, op: str = "=") -> Tensor:
    """`base`, in which each update has gone to the place along `axis` that its index gives.

    `index` is broadcast to the shape of `updates`. With `=`, the last update of a place wins.
    """
    if not updates.size:
        return base
    index = broadcast(mapped(index, as_index), updates.shape)
    varying = varying_axes(index)
    kept = [
        size if at == axis or any((it < axis) == (at < axis) for it in varying - {axis}) else 1
        for at, size in enumerate(updates.shape)
    ]
    distinct = compute(kept, lambda *at: index[at], name=index.name)
    return reshaped(
        _shared_out(folded(base, axis), folded(distinct, axis), folded(updates, axis), op), base.shape
    )


def _shared_out(base: Tensor, index: Tensor, updates: Tensor, op: str) -> Tensor:
    """Many updates of few places are dealt out to copies of the result, which are then combined."""
    (outer, places, inner), count = base.shape, updates.shape[1]
    lanes = _LANES * 4 if places <= _FEW_PLACES and inner == 1 else 1
    copies = min(cores() * lanes // outer, count // max(4 * places, 16))
    if op == "=" or copies < 2 or updates.size < _TILE or outer * inner >= cores() * _LANES:
        return _laid_out(base, index, updates, op)
    length, dtype = segment_length(count, -(-count // copies)), wide(base.dtype)
    copies, nothing = -(-count // length), wrap(identity(op, dtype))

    def dealt(x: Tensor, fill: Any) -> Tensor:
        whole = padded(broadcast(x, (outer, *x.shape[1:])), 1, copies * length, fill)
        return reshaped(whole, (outer * copies, length, x.shape[2]))

    empty = compute((outer * copies, places, inner), lambda *_: nothing, dtype, base.name)
    parts = _laid_out(empty, dealt(index, 0), dealt(converted(updates, dtype), nothing), op)
    total = reduce(_REDUCTIONS[op], base.shape, [copies], lambda o, d, i, p: parts[o * copies + p, d, i])
    return compute(
        base.shape, lambda *at: arithmetic(op, maths.cast(base[at], dtype), total[at]), base.dtype, base.name
    )


def _laid_out(base: Tensor, index: Tensor, updates: Tensor, op: str) -> Tensor:
    """The vector unit works along the last axis, so that gets the other axes if it can use them."""
    outer, places, inner = base.shape
    is_shared, is_by_rows = index.shape[0] == 1, index.shape[2] == 1 < inner
    if (
        is_shared
        and (is_by_rows or inner == 1)
        and outer > 1
        and (inner < _SHORT_ROW or places * inner < _TILE)
    ):
        return _moved(base, index, updates, op, (1, 0, 2), 0)
    if is_by_rows:
        return _primitive(base, index, updates, op)
    index = broadcast(index, updates.shape)
    if places <= _FEW_PLACES and outer * inner >= _LANES:
        is_wide = inner >= _LANES or outer == 1
        return (
            _primitive(base, index, updates, op)
            if is_wide
            else _moved(base, index, updates, op, (1, 0, 2), 0)
        )
    return (
        _primitive(base, index, updates, op) if inner == 1 else _moved(base, index, updates, op, (0, 2, 1), 2)
    )


def _moved(
    base: Tensor, index: Tensor, updates: Tensor, op: str, order: tuple[int, ...], axis: int
) -> Tensor:
    operands = [permuted(it, order) for it in (base, index, updates)]
    base, index, updates = (folded(it, axis) for it in operands)
    return permuted(reshaped(_primitive(base, index, updates, op), operands[0].shape), order)


def _primitive(base: Tensor, index: Tensor, updates: Tensor, op: str) -> Tensor:
    """Each tile of the result searches all the indices, unless there are so many that sorting them pays."""
    tiles = base.shape[1] * min(base.shape[2], _TILE) // _TILE
    move = max(base.shape[2] // _LANES, 1)
    is_sorted = index.shape[2] == 1 and tiles > _SEARCHES_PER_UPDATE * move and index.shape[1] > _TILE
    if is_sorted:
        # The order need only be right for the indices that are in range.
        index, order = sort(index, 1, limits=(-1, base.shape[1]))
        updates = compute(
            updates.shape, lambda o, j, i, x=updates: x[o, order[o, j, 0], i], name=updates.name
        )
    dtype = base.dtype if op == "=" else wide(base.dtype)
    operands = converted(base, dtype), index, converted(updates, dtype)
    return defined("scatter", base.shape, base.dtype, Scatter(operands, op, is_sorted))
