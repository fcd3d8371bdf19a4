"""A loop that only the vector cores need is no part of the cube's program."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((16, 16), "float16"), O: T.Tensor((16, 16), "float32"), P: T.Tensor((2, 16), "int32")):
    with T.Kernel(1) as (cid, vid):
        x = T.alloc_ub((16,), "float16")
        a = T.alloc_L1((16, 16), "float16")
        c = T.alloc_L0C((16, 16), "float32")
        T.copy(A, a)
        T.gemm_v0(a, a, c, init=True)
        T.copy(c, O)
        T.copy(A[0, 0], x)
        w = T.alloc_var("int32", init=T.cast(x[0], "int32"))
        while w < 6:
            w += 1
            P[vid, 0] = w
