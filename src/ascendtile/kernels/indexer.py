"""DeepSeek-V3.2's Lightning Indexer: picks the keys that each token will attend to."""

import math
from typing import Any

from ascendtile import language as T
from ascendtile.diagnostics import Error, Kind
from ascendtile.jit import jit
from ascendtile.toolchain.compile_flags import WITHOUT_AUTO_SYNC

from .shapes import HALVES, dtype_of, padded, sizes_of, tile

MASKED = -1e30
MAX_HEADS, MAX_PICKS = 128, 2048
# Keys are numbered in float32 while they are sorted.
MAX_KEYS = 2**24


def _check_limits(picks: int, heads: int, keys: int) -> None:
    limits = {"picks": (picks, MAX_PICKS), "heads": (heads, MAX_HEADS), "keys": (keys, MAX_KEYS)}
    for name, (value, most) in limits.items():
        if not 0 < value <= most:
            raise Error(Kind.SHAPE, f"the indexer takes 1 to {most} {name}, not {value}")


@jit(out_idx=-1, compile_flags=WITHOUT_AUTO_SYNC)
def indexer_kernel(
    batch: int,
    tokens: int,
    heads: int,
    keys: int,
    picks: int,
    width: int,
    block_N: int,
    chunk: int,
    causal: bool = True,
    dtype: str = "float16",
) -> T.PrimFunc:
    """A block scores two tokens, one for each vector core, and sorts `chunk` keys at a time."""
    _check_limits(picks, heads, keys)
    pairs, depth, kept = T.ceildiv(tokens, 2), padded(width), padded(picks, 32)

    @T.prim_func
    def indexer(
        Q: T.Tensor((batch, tokens * heads, width), dtype),
        K: T.Tensor((batch, keys, width), dtype),
        W: T.Tensor((batch, tokens, heads), "float32"),
        Picks: T.Tensor((batch, tokens, picks), "int32"),
    ) -> None:
        with T.Kernel(batch * pairs) as (cid, vid):
            q, k = T.alloc_L1((2 * heads, depth), dtype), T.alloc_L1((block_N, depth), dtype)
            qk = T.alloc_L0C((2 * heads, block_N), "float32")
            per_head, weights = T.alloc_ub((heads, block_N), "float32"), T.alloc_ub(heads, "float32")
            scores, is_index = T.alloc_ub(chunk, "float32"), T.alloc_ub(2 * chunk, "float32")
            ranked, best = T.alloc_ub(2 * chunk, "float32"), T.alloc_ub(2 * kept, "float32")
            numbers, result = T.alloc_ub(kept, "float32"), T.alloc_ub(kept, "int32")
            sample, first_token = cid // pairs, cid % pairs * 2
            seen = T.min(keys, first_token + vid + 1 + keys - tokens) if causal else keys
            T.copy(Q[sample, first_token * heads, 0], q)
            T.copy(W[sample, first_token + vid, :], weights)
            T.tile.fill(best, -math.inf)
            for j in T.Parallel(2 * chunk):
                is_index[j] = T.float32(j & 1)
            for start in range(0, T.min(keys, first_token + 2 + keys - tokens) if causal else keys, chunk):
                for first in range(0, chunk, block_N):
                    T.copy(K[sample, start + first, 0], k)
                    T.gemm_v0(q, k, qk, transpose_B=True, init=True)
                    T.copy(qk[vid * heads : (vid + 1) * heads, :], per_head, enable_relu=True)
                    for h, j in T.Parallel(heads, block_N):
                        per_head[h, j] *= weights[h]
                    T.reduce_sum(per_head, scores[first : first + block_N], dim=0)
                for j in T.Parallel(chunk):
                    scores[j] += T.float32(T.clamp(start + j + 1 - seen, 0, 1)) * MASKED
                T.tile.sort(ranked, scores, chunk)
                T.tile.axpy(ranked, is_index, T.float32(start))
                T.tile.topk(best, ranked[: 2 * kept], kept)
            T.tile.gather_mask(numbers, best, "P1010")
            for j in T.Parallel(kept):
                result[j] = T.int32(T.clamp(numbers[j], -1, T.max(T.float32(seen - j), 0) * MAX_KEYS - 1))
            T.copy(result[:picks], Picks[sample, first_token + vid, :])

    return indexer


def lightning_indexer(q: Any, k: Any, weights: Any, picks: int, causal: bool = True) -> Any:
    """Each token's `picks` best keys, best first, by `sum(weights * relu(q @ key))` over the heads.

    `q` is (batch, tokens, heads, width), `k` (batch, keys, width) and `weights` (batch, tokens, heads) in
    float32. With `causal`, the last token sees every key, and each one before it sees one fewer. A token that
    sees too few keys gets -1 for the rest.
    """
    dtype = dtype_of(HALVES, q=q, k=k)
    size = sizes_of(
        q=(q, "batch tokens heads width"), k=(k, "batch keys width"), weights=(weights, "batch tokens heads")
    )
    _check_limits(picks, size["heads"], size["keys"])
    block_N = 128 if size["heads"] <= 64 else 64
    chunk = max(tile(size["keys"], 2048, block_N), tile(picks, MAX_PICKS, block_N))
    shape = (size[axis] for axis in ("batch", "tokens", "heads", "keys"))
    return indexer_kernel(*shape, picks, size["width"], block_N, chunk, causal, dtype)(q, k, weights)
