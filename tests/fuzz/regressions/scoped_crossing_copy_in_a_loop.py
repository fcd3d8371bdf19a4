"""A scope around a copy does not make it arrive when its loop has no iterations."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((16, 16), "float16"), O: T.Tensor((2, 16, 16), "float32")):
    with T.Kernel(2, threads=2) as cid:
        x = T.alloc_ub((16, 16), "float32")
        a = T.alloc_L1((16, 16), "float16")
        c = T.alloc_L0C((16, 16), "float32")
        T.tile.fill(x, 1)
        T.copy(A, a)
        T.gemm_v0(a, a, c, init=True)
        for _ in range(cid):
            with T.Scope("C"):
                T.copy(c, x)
        T.copy(x, O[cid, 0, 0])
