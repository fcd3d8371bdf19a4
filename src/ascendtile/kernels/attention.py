"""Flash attention."""

from typing import Any

from ascendtile import language as T
from ascendtile.diagnostics import Error, Kind
from ascendtile.jit import jit

from .online_softmax import MASKED, OnlineSoftmax, received
from .shapes import HALVES, dtype_of, padded, sizes_of, tile


@jit(out_idx=-1)
def flash_attention_kernel(
    heads: int,
    queries: int,
    keys: int,
    width: int,
    block_M: int,
    block_N: int,
    scale: float,
    causal: bool = False,
    dtype: str = "float16",
    group: int = 1,
    passed_as: str = "float32",
) -> T.PrimFunc:
    """Each `group` of query heads shares one head of keys and values. Products reach UB as `passed_as`."""
    bands, depth = T.ceildiv(queries, block_M), padded(width)
    per_query = T.Tensor((heads, queries, width), dtype)
    per_key = T.Tensor((heads // group, keys, width), dtype)

    @T.prim_func
    def flash_attention(Q: per_query, K: per_key, V: per_key, Out: per_query) -> None:
        with T.Kernel(heads * bands, threads=2) as cid:
            q, p = T.alloc_L1((block_M, depth), dtype), T.alloc_L1((block_M, block_N), dtype)
            k, v = T.alloc_L1((block_N, depth), dtype), T.alloc_L1((block_N, depth), dtype)
            qk, pv = T.alloc_L0C((block_M, block_N), "float32"), T.alloc_L0C((block_M, depth), "float32")
            softmax = OnlineSoftmax(block_M, depth)
            head, top = cid // bands, cid % bands * block_M
            # The last key that the band's first query sees; each later query may see one more.
            last = top + keys - queries if causal else keys - 1
            T.copy(Q[head, top, 0], q, pad_value=0)
            for first in range(0, T.min(last + block_M, keys), block_N):
                T.copy(K[head // group, first, 0], k, pad_value=0)  # The mask below handles a tail.
                T.gemm_v0(q, k, qk, transpose_B=True, init=True)
                scores = received(qk, passed_as)
                T.tile.mul(scores, scores, scale)
                if first + block_N - 1 > last:
                    for i, j in T.Parallel(block_M, block_N):
                        scores[i, j] += T.max(T.float32(first + j - last) - T.float32(i * causal), 0) * MASKED
                shrink = softmax.weigh(scores, p)
                T.copy(V[head // group, first, 0], v)
                T.gemm_v0(p, v, pv, init=True)
                softmax.add(received(pv, passed_as), shrink)
            softmax.finish(Out[head, top, 0], dtype)

    return flash_attention


def flash_attention(q: Any, k: Any, v: Any, causal: bool = False, scale: float | None = None) -> Any:
    """`softmax(q @ k.T * scale) @ v`, for tensors of (batch, heads, tokens, width) in 16-bit floats.

    Keys and values may have fewer heads. With `causal`, the last query sees every key, and each one before it
    sees one fewer.
    """
    dtype = dtype_of(HALVES, q=q, k=k, v=v)
    per_key = "batch key_heads keys width"
    size = sizes_of(q=(q, "batch heads queries width"), k=(k, per_key), v=(v, per_key))
    group, width = _heads_per_group(size["heads"], size["key_heads"]), size["width"]
    blocks = (
        tile(size["queries"], 128 if width <= 128 else 64 if width <= 256 else 32, 32),
        tile(size["keys"], 256 if width <= 128 else 128 if width <= 256 else 64),
    )
    shape = size["batch"] * size["heads"], size["queries"], size["keys"], width
    kernel = flash_attention_kernel(
        *shape, *blocks, width**-0.5 if scale is None else scale, causal, dtype, group
    )
    return kernel(q, k, v).reshape(q.shape)


def _heads_per_group(heads: int, key_heads: int) -> int:
    if heads % key_heads:
        raise Error(Kind.SHAPE, f"{heads} heads of queries cannot share {key_heads} heads of keys evenly")
    return heads // key_heads
