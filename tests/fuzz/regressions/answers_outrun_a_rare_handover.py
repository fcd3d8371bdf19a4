"""A core that answers on every iteration must be held back, even if data comes on only a few."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((16, 16), "float16"), O: T.Tensor((16, 16), "float32")):
    with T.Kernel(1, threads=1) as cid:
        x = T.alloc_ub((16, 16), "float32")
        a = T.alloc_L1((16, 16), "float16")
        c = T.alloc_L0C((16, 16), "float32")
        T.copy(A, a)
        for k in range(20):
            T.gemm_v0(a, a, c, init=k == 0)
            if k < 2:
                T.copy(c, x)
        T.copy(x, O)
