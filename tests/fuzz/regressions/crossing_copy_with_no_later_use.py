"""A copy that nothing reads afterwards stays where it is, whatever used its buffer before."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((16, 16), "float16"), O: T.Tensor((16, 16), "float32")):
    with T.Kernel(1, threads=2) as cid:
        x = T.alloc_ub((16, 16), "float16")
        a = T.alloc_L1((16, 16), "float16")
        c = T.alloc_L0C((16, 16), "float32")
        T.copy(A, x)
        T.copy(x, a)
        T.gemm_v0(a, a, c, init=True)
        T.copy(c, O)
        T.copy(c, x)
        T.copy(x, a)
