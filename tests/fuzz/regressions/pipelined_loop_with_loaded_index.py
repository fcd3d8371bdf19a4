"""A name computed from a load cannot be computed again in a later part of a software-pipelined loop."""

import ascendtile.language as T


@T.prim_func
def kernel(
    A: T.Tensor((64, 16), "float16"), AI: T.Tensor((4,), "int32"), O: T.Tensor((4, 4, 16, 16), "float32")
):
    with T.Kernel(1, threads=2) as cid:
        x = T.alloc_ub((16, 16), "float16")
        a = T.alloc_L1((16, 16), "float16")
        b = T.alloc_L1((16, 16), "float16")
        scores = T.alloc_L0C((16, 16), "float32")
        total = T.alloc_L0C((16, 16), "float32")
        for k in range(4):
            loaded = AI[k]
            page = loaded % 4
            T.copy(A[page * 16, 0], a)
            T.gemm_v0(a, a, scores, init=True)
            T.copy(scores, x)
            T.tile.min(x, x, 2)
            T.copy(x, b)
            T.gemm_v0(b, b, total, init=True)
            T.copy(total, O[k, page, 0, 0])
