"""Gathers and scatters, and the operators that are made of them."""

from functools import partial, reduce
from typing import Any

import numpy as np

from ascendtile import ir
from ascendtile.opdef import dims

from ..arrays import type_of
from ..building import Builder
from .slices import from_the_start
from .table import RULES, Ints, one_of, rule

RULES.update(
    GatherElements=lambda b, x, indices, *, axis=0: b.op("GatherElements", x, indices, axis=axis),
    GatherND=lambda b, x, indices, *, batch_dims=0: b.op("GatherNd", x, indices, batch_dims=batch_dims),
)


def coordinates(b: Builder, positions: Any, shape: dims.Shape) -> list[Any]:
    """The index along each axis of these flat positions."""
    found = []
    for size in reversed(shape[1:]):
        length = b.number_like(size, positions)
        found.append(b.op("FloorMod", positions, length))
        positions = b.op("Div", positions, length)
    return [positions, *reversed(found)]


@rule("Gather")
def gather(b: Builder, x: Any, indices: Any, *, axis: int = 0) -> Any:
    """One known index makes a view."""
    if not (isinstance(indices, np.ndarray) and indices.size == 1):
        return b.op("Gather", x, indices, axis=axis)
    at = dims.axis_of(axis, len(x.shape))
    part = b.slice(x, at, from_the_start(b.size(indices, "indices"), x.shape[at]), 1)
    return b.reshape(part, (*x.shape[:at], *indices.shape, *x.shape[at + 1 :]))


@rule("ai.onnx.ml.ArrayFeatureExtractor")
def features(b: Builder, x: Any, indices: Any) -> Any:
    rows = b.reshape(x, dims.with_rank(x.shape, 2))
    return b.op("Gather", rows, b.along(indices, 0, 1), axis=-1)


@rule("Scatter", "ScatterElements")
def scatter_elements(b: Builder, *operands: Any, axis: int = 0, reduction: str = "none") -> Any:
    return b.op("ScatterElements", *operands, axis=axis, reduction=reduction)


@rule("ScatterND")
def scatter_nd(b: Builder, *operands: Any, reduction: str = "none") -> Any:
    return b.op("TensorScatterUpdate", *operands, reduction=reduction)


@rule("TensorScatter")
def write_cache(
    b: Builder, cache: Any, update: Any, starts: Any = None, *, mode: str = "linear", axis: int = -2
) -> Any:
    rank = len(cache.shape)
    places = b.iota(update.shape[axis], axis, rank)
    if starts is not None:
        places = b.op("Add", b.cast(places, type_of(starts)), b.along(starts, 0, rank))
    if one_of("mode", mode, "linear", "circular") == "circular":
        places = b.op("FloorMod", places, b.number_like(cache.shape[axis], places))
    return b.op("ScatterElements", cache, b.broadcast(places, update.shape), update, axis=axis)


@rule("OneHot")
def one_hot(b: Builder, indices: Any, depth: Any, values: Any, *, axis: int = -1) -> Any:
    rank = len(indices.shape) + 1
    at, classes = dims.axis_of(axis, rank), b.element(depth, "depth")
    classes = classes if isinstance(classes, ir.Expr) else int(classes)
    chosen = b.reshape(b.cast(indices, "int64"), (*indices.shape[:at], 1, *indices.shape[at:]))
    if b.opset >= 11:
        chosen = b.select(
            b.op("Less", chosen, 0), b.op("Add", chosen, b.number_like(classes, chosen)), chosen
        )
    is_on = b.op("Equal", chosen, b.cast(b.iota(classes, at, rank), "int64"))
    return b.select(is_on, b.pick(values, 0, 1), b.pick(values, 0, 0))


def reversed_within(b: Builder, x: Any, lengths: Any, time_axis: int, batch_axis: int) -> Any:
    """Each sequence of a batch with its first so many steps backwards."""
    rank = len(x.shape)
    steps = b.iota(x.shape[time_axis], time_axis, rank)
    mirrored = b.op("Sub", b.op("Sub", b.along(b.cast(lengths, "int32"), batch_axis, rank), 1), steps)
    places = b.select(b.op("Less", mirrored, 0), steps, mirrored)
    return b.op("GatherElements", x, b.broadcast(places, x.shape), axis=time_axis)


@rule("ReverseSequence")
def reverse_sequence(b: Builder, x: Any, lengths: Any, *, batch_axis: int = 1, time_axis: int = 0) -> Any:
    return reversed_within(b, x, lengths, time_axis, batch_axis)


@rule("MaxUnpool")
def unpool(
    b: Builder,
    x: Any,
    indices: Any,
    output_shape: Any = None,
    *,
    kernel_shape: Ints,
    pads: Ints = (),
    strides: Ints = (),
) -> Any:
    axes = len(kernel_shape)
    pads = pads or (0,) * 2 * axes
    windows = zip(x.shape[2:], strides or (1,) * axes, kernel_shape, strict=True)
    plane = ((size - 1) * step + taps - sum(pads[at::axes]) for at, (size, step, taps) in enumerate(windows))
    shape = b.sizes(output_shape, "output_shape") or (*x.shape[:2], *map(ir.simplify, plane))
    zeros = b.full([dims.product(shape)], 0, type_of(x))
    return b.reshape(b.op("ScatterElements", zeros, b.along(indices, 0, 1), b.along(x, 0, 1)), shape)


@rule("TfIdfVectorizer")
def count_grams(
    b: Builder,
    x: Any,
    *,
    mode: str,
    min_gram_length: int,
    max_gram_length: int,
    max_skip_count: int,
    ngram_counts: Ints,
    ngram_indexes: Ints,
    pool_int64s: Ints,
    weights: tuple[float, ...] = (),
) -> Any:
    words, counts = b.reshape(b.cast(x, "int64"), (*x.shape, 1)), []
    for size, (first, end) in enumerate(zip(ngram_counts, (*ngram_counts[1:], None), strict=True), 1):
        grams = np.array(pool_int64s[first:end], "int64").reshape(-1, size)
        is_counted = min_gram_length <= size <= max_gram_length and len(grams) > 0
        widest_gap = 1 + max_skip_count if size > 1 else 1
        counts.append(_occurrences(b, words, grams, widest_gap if is_counted else 0))
    found = b.concat(counts, -1)
    found = b.op("Minimum", found, 1) if one_of("mode", mode, "TF", "IDF", "TFIDF") == "IDF" else found
    found = _in_columns(b, found, ngram_indexes)
    return b.op("Mul", found, np.array(weights, "float32")) if weights and mode != "TF" else found


def _occurrences(b: Builder, words: Any, grams: Any, widest_gap: int) -> Any:
    """Each place of a column of words is compared with each n-gram, at each gap between its words."""
    (*batch, length, _), (count, size) = words.shape, grams.shape
    total = b.full((*batch, count), 0, "float32")
    for gap in range(1, widest_gap + 1):
        if not dims.holds((starts := length - (size - 1) * gap) > 0):
            break
        matches = [b.op("Equal", b.slice(words, -2, at * gap, starts), grams[:, at]) for at in range(size)]
        found = reduce(partial(b.op, "LogicalAnd"), matches)
        total = b.op("Add", total, b.reduce("Sum", b.in_float32(found), [-2], keep_dims=False))
    return total


def _in_columns(b: Builder, x: Any, columns: Ints) -> Any:
    """Each column of `x` moves to its place, and the other places hold zeros."""
    b.reserve(4 * (max(columns) + 1))
    sources = np.full(max(columns) + 1, len(columns), "int32")
    sources[list(columns)] = range(len(columns))
    return b.op("Gather", b.concat([x, b.full((*x.shape[:-1], 1), 0, "float32")], -1), sources, axis=-1)
