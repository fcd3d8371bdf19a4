"""Two pieces of L1 overlap, and give their rows to different vector cores."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((64, 16), "float16"), O: T.Tensor((32, 16), "float32")):
    with T.Kernel(1, threads=2):
        a, b = T.alloc_L1((32, 16), "float16"), T.alloc_L1((16, 16), "float16")
        c = T.alloc_L0C((32, 16), "float32")
        x, y = T.alloc_ub((32, 16), "float16"), T.alloc_ub((16, 16), "float16")
        T.copy(A[0, 0], b)
        T.copy(A[0, 0], x)
        T.copy(A[40, 0], y)
        T.copy(x, a)
        T.copy(y, a[16:32, :])
        T.gemm_v0(a, b, c, init=True)
        T.copy(c, O)
