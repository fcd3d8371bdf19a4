"""The vector cores' part of a step: from products to weights."""

import math
from typing import Any

import numpy as np

from ascendtile import ir
from ascendtile.hardware import Memory
from ascendtile.hardware.dtypes import F32
from ascendtile.hardware.units import LANES
from ascendtile.ops import copies, reductions

from .attention import PRODUCT
from .bands import Band, Statistics, at, leading
from .exchange import BufferMatrix, Partial
from .masks import Bound
from .softmax import PEAK, TOTAL
from .steps import Step
from .tiling import Tiling, page_unit

_STAGED_BYTES = 16384
_MOST_DIVISOR = 2.0**100


def finite(peak: ir.Expr) -> ir.Expr:
    """What is subtracted from scores. A row that is all masked then has weights of 0, and not NaN."""
    return ir.binary("max", peak, float(np.finfo(np.float32).min))


def weigh(
    step: Step, band: Band, products: BufferMatrix, weights: BufferMatrix, partial: Partial | None
) -> None:
    """If the step has only some of the keys, the weights are left for `partial`'s statistics to normalise."""
    b, attention, chunk = step.b, step.attention, step.tiling.chunk
    count = step.count_of(band.first // step.tiling.tile_rows)
    scores = _scores(step, band, products, count)
    statistics, shift = Statistics.of(b, "statistics", 1, band.count), band.buffer("shift", F32)
    b.span = attention.spans.softmax
    b.add(reductions.reduce_max(leading(scores, count), statistics.region(0, 1)))
    band.assign(shift, lambda i: finite(statistics.peak(i)))
    band.assign(scores, lambda i, j: ir.unary("exp", at(scores, i, j) - at(shift, i)), (0, count))
    b.add(reductions.reduce_sum(leading(scores, count), statistics.region(1, 1)))
    result = band.buffer("weights", attention.weight_dtype, chunk)
    scaled = result if result.dtype is F32 and not partial else scores
    if partial:
        b.add(copies.copy(statistics.region(), partial.statistics.part(0, 2, band.first, band.count)))
    else:
        factors = normalisers_of(band, statistics)
        band.assign(scaled, lambda i, j: at(scores, i, j) * at(factors, i), (0, count))
    if scaled is not result:
        b.add(copies.copy(leading(scores, count), leading(result, count)))
    b.add(copies.copy(leading(result, count), weights.part(band.first, band.count, 0, count)))


def normalisers_of(band: Band, statistics: Statistics) -> ir.Buffer:
    """What normalises each row, once all its keys have been seen."""
    factors, formula = band.buffer("factors", F32), band.evaluator(band.task.attention.factor)
    band.assign(factors, lambda i: formula({PEAK: statistics.peak(i), TOTAL: statistics.total(i)}, i))
    return factors


def _scores(step: Step, band: Band, products: BufferMatrix, count: Any) -> ir.Buffer:
    b, attention, chunk = step.b, step.attention, step.tiling.chunk
    b.span = attention.spans.products
    arrived, scores = (
        band.buffer("products", attention.product_dtype, chunk),
        band.buffer("scores", F32, _pitch(step.tiling)),
    )
    source = products.part(band.first, band.count, 0, count)
    b.add(copies.copy(source, leading(arrived, count), pad_value=ir.const(0, arrived.dtype)))
    formula = band.evaluator(ir.rewrite(attention.score, _by_reciprocal), (step.first, count))
    if arrived.dtype is not F32:
        b.add(copies.copy(leading(arrived, count), leading(scores, count)))
        arrived = scores
    band.assign(scores, lambda i, j: formula({PRODUCT: at(arrived, i, j)}, i, j), (0, count))
    for bound in attention.bounds:
        _mask(step, band, scores, bound, count)
    return scores


def _by_reciprocal(node: Any) -> Any:
    """A division takes twice as long, and a score's last bit depends on the order of its sum in any case."""
    match node:
        case ir.Binary("/", scaled, ir.Const(by)) if node.dtype is F32 and PRODUCT in ir.variables(scaled):
            return ir.binary("*", scaled, 1 / by) if 1 / _MOST_DIVISOR <= abs(by) <= _MOST_DIVISOR else node
    return node


def _pitch(tiling: Tiling) -> int:
    """A call that runs down a strip of scores is quicker if their rows alternate between UB's banks."""
    strips = int(ir.ceil_div(tiling.chunk, LANES))
    if 2 <= strips < 2 * tiling.band:
        return (strips | 1) * LANES
    return strips * LANES if tiling.attention.bounds else tiling.chunk


def _mask(step: Step, band: Band, scores: ir.Buffer, bound: Bound, count: Any) -> None:
    """Only the strips of columns that some row of the band does not see are touched."""
    b, row = step.b, ir.counter("row", band.count)
    positions = band.positions(row)
    form = ir.linear(sum((by * positions[axis] for axis, by in bound.slopes.items()), 0), deep=False)
    moving = ir.Linear(tuple(term for term in form.terms if row in ir.variables(term[0])))
    if bound.is_upper and not any(step.tiling.reach(axis) > 1 for axis in bound.slopes) and step.may_be_empty:
        return
    limit = b.let("limit", form.plus(moving, -1).to_expr() + step.base_of(bound) - step.first)
    least, most = (limit + int(end) for end in moving.bounds())
    start = b.let("edge", ir.maximum(least, 0) // LANES * LANES) if bound.is_upper else 0
    end = ir.select(least < count, count, 0) if bound.is_upper else ir.minimum(most, count)
    # In this form the optimiser makes the table once, before the loops.
    table = ir.Buffer("distances", (band.count, LANES), F32, Memory.UB, b.span)
    band.assign(table, lambda i, j: ir.cast(j - ir.substitute(moving.to_expr(), {row: i}), F32), (0, LANES))
    with b.loop(ir.ceil_div(ir.maximum(end - start, 0), LANES), "strip") as strip:
        first = b.let("column", ir.minimum(start + strip * LANES, scores.shape[-1] - LANES))
        columns = (
            LANES
            if ir.is_multiple(count, LANES)
            else b.let("columns", ir.maximum(ir.minimum(count - first, LANES), 0))
        )
        beyond = b.let("beyond", ir.cast(limit - first, F32))

        def masked(i: Any, j: Any) -> ir.Expr:
            is_seen = ir.binary("<" if bound.is_upper else ">=", at(table, i, ir.simplify(j - first)), beyond)
            return ir.select(is_seen, at(scores, i, j), -math.inf)

        band.assign(scores, masked, (first, columns))


def stage_values(step: Step, vid: ir.Int, values: BufferMatrix) -> None:
    """Copy the step's values into a dense matrix of the weights' dtype."""
    b, attention, unit = step.b, step.attention, page_unit(step.attention)
    size = max(_STAGED_BYTES // (attention.width * values.buffer.dtype.bytes * unit), 1) * unit
    padded = ir.round_up(attention.width, 16)
    for stretch in attention.stretches:
        view = stretch.values
        loaded = BufferMatrix(
            ir.Buffer(view.tensor.name, (size, padded), view.tensor.dtype, Memory.UB, b.span)
        )
        wide = BufferMatrix(ir.Buffer("values", (size, padded), values.buffer.dtype, Memory.UB, b.span))
        with step.key_tiles(stretch, step.tiling.vector_cores * size) as (first, both):
            keys = first + vid * size, b.let("count", ir.maximum(ir.minimum(both - vid * size, size), 0))
            columns = 0, attention.width
            tile = loaded.part(0, size, *columns)
            for source, target in step.keys_of(view, stretch, step.starts, keys, columns, tile):
                b.add(copies.copy(source, target))
            staged = loaded.part(0, keys[1], *columns)
            if view.tensor.dtype is not values.buffer.dtype:
                b.add(copies.copy(staged, staged := wide.part(0, keys[1], *columns)))
            b.add(copies.copy(staged, values.part(*keys, *columns)))
