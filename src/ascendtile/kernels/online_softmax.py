"""The softmax-weighted sum that both kinds of attention build up, one tile of keys at a time."""

from typing import Any

from ascendtile import language as T

MASKED = -1e30
"""The score of a masked key. It is finite, so that the difference of two scores is never NaN."""


@T.macro
def received(product: Any, passed_as: str = "float32") -> Any:
    """A tile of L0C in UB, in float32. It passes through GM, where a 16-bit type halves the traffic."""
    arrived, wide = T.alloc_ub(product.shape, passed_as), T.alloc_ub(product.shape, "float32")
    T.copy(product, arrived)
    if passed_as == "float32":
        return arrived
    T.copy(arrived, wide)
    return wide


class OnlineSoftmax:
    """Keeps, for each row, the running maximum, the running sum of weights, and the weighted values."""

    def __init__(self, rows: int, width: int) -> None:
        self.peak, self.total = T.alloc_ub(rows, "float32"), T.alloc_ub(rows, "float32")
        self.weighted = T.alloc_ub((rows, width), "float32")
        T.tile.fill(self.peak, MASKED / 2)
        T.tile.fill(self.total, 0)
        T.tile.fill(self.weighted, 0)

    @T.macro
    def weigh(self, scores: Any, weights: Any) -> Any:
        """Turn a tile of scores into weights in L1. Gives the factor by which earlier weights shrink."""
        rows, keys = scores.shape
        shrink, tile_sum = T.alloc_ub(rows, "float32"), T.alloc_ub(rows, "float32")
        narrow = T.alloc_ub((rows, keys), weights.dtype)
        T.copy(self.peak, shrink)
        T.reduce_max(scores, self.peak, dim=-1, clear=False)
        for i, j in T.Parallel(rows, keys):
            scores[i, j] = T.exp(scores[i, j] - self.peak[i])
        T.copy(scores, narrow)
        T.copy(narrow, weights)
        T.reduce_sum(scores, tile_sum, dim=-1)
        for i in T.Parallel(rows):
            shrink[i] = T.exp(shrink[i] - self.peak[i])
            self.total[i] = self.total[i] * shrink[i] + tile_sum[i]
        return shrink

    @T.macro
    def add(self, part: Any, shrink: Any) -> None:
        """Add a tile's weighted values."""
        for i, j in T.Parallel(*part.shape):
            self.weighted[i, j] = self.weighted[i, j] * shrink[i] + part[i, j]

    @T.macro
    def finish(self, destination: Any, dtype: str) -> None:
        """Normalise and store the result. A row whose keys were all masked gives zeros."""
        result = T.alloc_ub(self.weighted.shape, dtype)
        for i, j in T.Parallel(*result.shape):
            self.weighted[i, j] /= T.max(self.total[i], 1e-30)
        T.copy(self.weighted, result)
        T.copy(result, destination)
