"""A copy to L1 in a branch that is not taken brings nothing."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((16, 16), "float16"), O: T.Tensor((2, 16, 16), "float32")):
    with T.Kernel(2, threads=2) as cid:
        x = T.alloc_ub((16, 16), "float16")
        a = T.alloc_L1((16, 16), "float16")
        c = T.alloc_L0C((16, 16), "float32")
        T.copy(A, a)
        if cid == 1:
            T.tile.fill(x, 2)
            T.copy(x, a)
        T.gemm_v0(a, a, c, init=True)
        T.copy(c, O[cid, 0, 0])
