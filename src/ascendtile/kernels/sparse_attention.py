"""DeepSeek-V3.2's Sparse Flash Attention: each token attends only to the keys that were picked for it."""

from typing import Any

from ascendtile import language as T
from ascendtile.diagnostics import Error, Kind
from ascendtile.jit import jit

from .online_softmax import MASKED, OnlineSoftmax, received
from .shapes import HALVES, dtype_of, padded, sizes_of, tile


@jit(out_idx=-1)
def sparse_attention_kernel(
    batch: int,
    tokens: int,
    heads: int,
    keys: int,
    picks: int,
    width: int,
    value_width: int,
    block_H: int,
    block_N: int,
    scale: float,
    dtype: str = "float16",
) -> T.PrimFunc:
    groups, depth = T.ceildiv(heads, block_H), padded(width)

    @T.prim_func
    def sparse_attention(
        Q: T.Tensor((batch * tokens, heads, width), dtype),
        KV: T.Tensor((batch, keys, width), dtype),
        Picks: T.Tensor((batch * tokens, picks), "int32"),
        Out: T.Tensor((batch * tokens, heads, value_width), dtype),
    ) -> None:
        with T.Kernel(batch * tokens * groups, threads=2) as cid:
            q, kv = T.alloc_L1((block_H, depth), dtype), T.alloc_L1((block_N, depth), dtype)
            p = T.alloc_L1((block_H, block_N), dtype)
            qk = T.alloc_L0C((block_H, block_N), "float32")
            pv = T.alloc_L0C((block_H, value_width), "float32")
            picked = T.alloc_ub(block_N, "int32")
            softmax = OnlineSoftmax(block_H, value_width)
            token, top = cid // groups, cid % groups * block_H
            T.copy(Q[token, top, 0], q)
            for first in range(0, picks, block_N):
                for row in range(block_N):
                    key = T.clamp(Picks[token, T.min(first + row, picks - 1)], 0, keys - 1)
                    T.copy(KV[token // tokens, key, :], kv[row, :])
                T.gemm_v0(q, kv, qk, transpose_B=True, init=True)
                scores = received(qk)
                T.copy(Picks[token, first], picked, pad_value=-1)
                for i, j in T.Parallel(block_H, block_N):
                    outside = T.float32(T.clamp(T.max(-1 * picked[j], picked[j] - (keys - 1)), 0, 1))
                    scores[i, j] = scores[i, j] * scale + outside * MASKED
                shrink = softmax.weigh(scores, p)
                T.gemm_v0(p, kv[:, :value_width], pv, init=True)
                softmax.add(received(pv), shrink)
            softmax.finish(Out[token, top, 0], dtype)

    return sparse_attention


def sparse_flash_attention(
    q: Any, kv: Any, indices: Any, value_width: int = 512, scale: float | None = None
) -> Any:
    """Attention of `q` (batch, tokens, heads, width) over the rows of `kv` (batch, keys, width) that
    `indices` (batch, tokens, picks) names.

    All heads share the keys, and a key's first `value_width` elements are its value. An index that names no
    key, such as -1, is skipped.
    """
    dtype = dtype_of(HALVES, q=q, kv=kv)
    size = sizes_of(
        q=(q, "batch tokens heads width"),
        kv=(kv, "batch keys width"),
        indices=(indices, "batch tokens picks"),
    )
    if value_width % 16 or not 0 < value_width <= min(size["width"], 512):
        cause = f"value_width is {value_width}, not a multiple of 16 up to 512 and the keys' width"
        raise Error(Kind.SHAPE, cause)
    shape = (size[axis] for axis in ("batch", "tokens", "heads", "keys", "picks", "width"))
    blocks = tile(size["heads"], 64, 32), tile(size["picks"], 128)
    kernel = sparse_attention_kernel(
        *shape, value_width, *blocks, size["width"] ** -0.5 if scale is None else scale, dtype
    )
    return kernel(q, kv, indices).reshape((*q.shape[:-1], value_width))
