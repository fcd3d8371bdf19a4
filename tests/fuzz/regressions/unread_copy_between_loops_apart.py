"""A copy that nothing reads must not make the vector cores wait in the cube's loop."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((16, 16), "float16"), O: T.Tensor((16, 16), "float32")):
    with T.Kernel(1, threads=2):
        a, c = T.alloc_L1((16, 16), "float16"), T.alloc_L0C((16, 16), "float32")
        x, unread = T.alloc_ub((16, 16), "float16"), T.alloc_ub((16, 16), "float32")
        with T.Scope("C"):
            for both in range(2):
                T.gemm_v0(a, a, c, init=both == 0)
                T.copy(c, unread)
        with T.Scope("V"):
            for both in range(2):
                T.copy(A[both, 0], x)
                T.copy(x, a)
        T.copy(c, O)
