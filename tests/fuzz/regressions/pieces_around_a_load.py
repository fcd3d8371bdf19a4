"""Pieces that come from UB leave alone what was loaded between them, and beside them."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((48, 16), "float16"), O: T.Tensor((2, 48, 16), "float32")):
    with T.Kernel(1) as (cid, vid):
        a, b = T.alloc_L1((48, 16), "float16"), T.alloc_L1((16, 16), "float16")
        c, x = T.alloc_L0C((48, 16), "float32"), T.alloc_ub((8, 16), "float16")
        T.copy(A[0, 0], b)
        T.copy(A, a)
        T.copy(A[20 + vid * 8, 0], x)
        T.copy(x, a[vid * 8 : vid * 8 + 8, :])
        T.gemm_v0(a, b, c, init=True)
        T.copy(c, O[0, 0, 0])
        T.tile.add(x, x, 1)
        for k in range(2):
            T.copy(x, a[k * 32 + vid * 8 : k * 32 + vid * 8 + 8, :])
        T.gemm_v0(a, b, c, init=True)
        T.copy(c, O[1, 0, 0])
