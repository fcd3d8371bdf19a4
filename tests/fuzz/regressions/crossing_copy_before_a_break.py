"""A copy to UB arrives even if the loop is left before its first use."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((16, 16), "float16"), O: T.Tensor((16, 16), "float32")):
    with T.Kernel(1, threads=2) as cid:
        x = T.alloc_ub((16, 16), "float32")
        a = T.alloc_L1((16, 16), "float16")
        c = T.alloc_L0C((16, 16), "float32")
        T.copy(A, a)
        for k in range(3):
            T.gemm_v0(a, a, c, init=k == 0)
            T.copy(c, x)
            if k == 1:
                break
            T.tile.add(x, x, 1)
        T.copy(x, O)
