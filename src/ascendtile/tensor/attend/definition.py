"""The formulas of attention, for importers and ready kernels that have it as one operator."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ascendtile.hardware import DType
from ascendtile.hardware.dtypes import F32
from ascendtile.language import maths

from ..formulas import Tensor, compute, reduce


class Attended(NamedTuple):
    result: Tensor
    logsumexp: Tensor


def dot_products(
    shape: Sequence[Any], depth: Any, query: Callable[..., Any], key: Callable[..., Any], dtype: DType = F32
) -> Tensor:
    """`shape` ends with the keys. `query` takes a row and a column, and `key` a row, a key and a column."""

    def term(*at: Any) -> Any:
        return maths.cast(query(*at[:-2], at[-1]), F32) * maths.cast(key(*at), F32)

    return reduce("sum", shape, [depth], term, dtype, "products")


def attended(scores: Tensor, width: Any, value: Callable[..., Any], dtype: DType, name: str) -> Attended:
    """`softmax(scores) @ values`, where `value` takes a row, a key and a column.

    A row whose scores are all minus infinity gives zeros. The weights are rounded to `dtype`.
    """
    rows, keys = scores.shape[:-1], scores.shape[-1:]
    peak = reduce("max", rows, keys, lambda *at: scores[at], name="peak")
    shift = compute(rows, lambda *at: maths.if_then_else(peak[at] == -math.inf, 0.0, peak[at]), name="shift")
    powers = compute(scores.shape, lambda *at: maths.exp(scores[at] - shift[at[:-1]]), name="powers")
    total = reduce("sum", rows, keys, lambda *at: powers[at], name="total")
    weights = compute(scores.shape, lambda *at: powers[at] / maths.max(total[at[:-1]], 1.0), dtype, "weights")

    def term(*at: Any) -> Any:
        *row, column, key = at
        return maths.cast(weights[(*row, key)], F32) * maths.cast(value(*row, key, column), F32)

    logsumexp = compute(rows, lambda *at: shift[at] + maths.log(maths.max(total[at], 1.0)), name="logsumexp")
    return Attended(reduce("sum", (*rows, width), keys, term, dtype, name), logsumexp)
