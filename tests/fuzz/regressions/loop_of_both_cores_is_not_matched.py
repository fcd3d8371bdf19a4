"""A loop with work for both kinds of core is not matched with a later one of the same trip count."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((2, 16, 16), "float16"), O: T.Tensor((2, 16, 16), "float32")):
    with T.Kernel(1, threads=2):
        a, c = T.alloc_L1((16, 16), "float16"), T.alloc_L0C((16, 16), "float32")
        x, y = T.alloc_ub((16, 16), "float16"), T.alloc_ub((16, 16), "float32")
        for k in range(2):
            T.copy(A[k, 0, 0], x)
            T.copy(x, a)
            T.gemm_v0(a, a, c, init=True)
            with T.Scope("C"):
                T.copy(c, y)
        for k in range(2):
            T.copy(y, O[k, 0, 0])
