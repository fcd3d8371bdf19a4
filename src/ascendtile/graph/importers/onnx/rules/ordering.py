"""Scans, sorts, and the operators whose results have a size that depends on data."""

from typing import Any

import numpy as np

from ascendtile.opdef import dims

from ..arrays import type_of
from ..building import Builder
from .indexing import coordinates
from .slices import padded
from .table import RULES, Rule, rule


def _running(op_type: str, identity: int) -> Rule:
    def scan(b: Builder, x: Any, given: Any, *, exclusive: int = 0, reverse: int = 0) -> Any:
        (axis,) = b.axes(given, len(x.shape))
        x = b.flip(x, axis) if reverse else x
        if exclusive and dims.holds(x.shape[axis] > 0):
            x = padded(b, b.slice(x, axis, 0, x.shape[axis] - 1), axis, 1, 0, b.number_like(identity, x))
        y = b.op(op_type, x, axis=axis)
        return b.flip(y, axis) if reverse else y

    return scan


def _place(op_type: str) -> Rule:
    def place(b: Builder, x: Any, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Any:
        dims.axis_of(axis, len(x.shape))
        found = b.op(
            op_type, b.flip(x, axis) if select_last_index else x, axis=axis, keep_dims=bool(keepdims)
        )
        return b.op("Sub", b.number_like(x.shape[axis] - 1, found), found) if select_last_index else found

    return place


RULES.update(
    CumSum=_running("Cumsum", 0),
    CumProd=_running("Cumprod", 1),
    LogCumSumExp=lambda b, x, *, axis=0: b.op("CumulativeLogsumexp", x, axis=axis),
    ArgMax=_place("ArgMax"),
    ArgMin=_place("ArgMin"),
)


@rule("TopK")
def top_k(
    b: Builder, x: Any, given: Any = None, *, axis: int = -1, largest: int = 1, sorted: int = 1, k: int = 0
) -> Any:
    count = k if given is None else b.size(given, "K")
    values, places = b.ops("TopK", x, k=count, axis=axis, largest=bool(largest))
    return [values, b.cast(places, "int64")]


def positions_of(b: Builder, mask: Any) -> Any:
    """The flat positions of the elements that are set. Planning goes on when their number is known."""
    if not dims.holds(dims.product(mask.shape) > 0):
        return np.zeros(0, "int32")
    positions, count = b.ops("NonZero", b.cast(mask, "bool"))
    return b.slice(positions, 0, 0, b.size(count, "number of results"))


@rule("NonZero")
def non_zero(b: Builder, x: Any) -> Any:
    positions = positions_of(b, x)
    if not x.shape:
        return b.full((0, *positions.shape), 0, "int64")
    return b.cast(b.stack(coordinates(b, positions, x.shape), 0), "int64")


@rule("Compress")
def compress(b: Builder, x: Any, condition: Any, *, axis: int | None = None) -> Any:
    x, axis = (b.along(x, 0, 1), 0) if axis is None else (x, axis)
    return b.op("Gather", x, positions_of(b, condition), axis=axis)


def _order(b: Builder, keys: Any) -> Any:
    """The places that sort a vector, with equal elements in their order."""
    keys = b.cast(keys, "uint8") if type_of(keys) == "bool" else keys
    return b.ops("TopK", keys, k=keys.shape[0], largest=False)[1]


@rule("Unique")
def unique(b: Builder, x: Any, *, axis: int | None = None, sorted: int = 1) -> Any:
    """The slices are sorted by each of their elements in turn, from the last. A run of equal ones is one."""
    x, axis = (b.along(x, 0, 1), 0) if axis is None else (x, dims.axis_of(axis, len(x.shape)))
    length, others = x.shape[axis], [at for at in range(len(x.shape)) if at != axis]
    if not dims.holds(length > 0):
        return [x, *[np.zeros(0, "int64")] * 3]
    rows = b.reshape(b.transpose(x, (axis, *others)), (length, dims.product(x.shape[at] for at in others)))
    order = None
    for column in reversed(b.unstack(rows, 1)):
        finer = _order(b, column if order is None else b.op("Gather", column, order))
        order = finer if order is None else b.op("Gather", order, finer)
    rows = b.op("Gather", rows, order)
    earlier, later = (b.slice(rows, 0, first, length - 1) for first in (0, 1))
    changes = b.reduce("Max", b.op("NotEqual", earlier, later), [1], keep_dims=False)
    is_first = b.concat([np.ones(1, "bool"), changes], 0)
    starts = positions_of(b, is_first)
    ends = b.concat(
        [b.slice(starts, 0, 1, starts.shape[0] - 1), b.along(b.number_like(length, starts), 0, 1)], 0
    )
    firsts, counts = b.op("Gather", order, starts), b.op("Sub", ends, starts)
    runs = b.op("Sub", b.op("Cumsum", b.cast(is_first, "int32")), 1)
    if not sorted:
        appearance = _order(b, firsts)
        firsts, counts = (b.op("Gather", it, appearance) for it in (firsts, counts))
        runs = b.op("Gather", _order(b, appearance), runs)
    inverse = b.op("ScatterElements", runs, order, runs)
    return [b.op("Gather", x, firsts, axis=axis), *(b.cast(it, "int64") for it in (firsts, inverse, counts))]
