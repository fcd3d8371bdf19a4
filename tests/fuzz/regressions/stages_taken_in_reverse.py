"""A loop that takes the stages in another order waits for the whole of the loop that fills them."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((3, 16, 16), "float16"), O: T.Tensor((3, 16, 16), "float32")):
    with T.Kernel(1) as (cid, vid):
        a, c = T.alloc_L1((3, 16, 16), "float16"), T.alloc_L0C((16, 16), "float32")
        x = T.alloc_ub((8, 16), "float16")
        with T.Scope("V"):
            for k in range(3):
                T.copy(A[k, vid * 8, 0], x)
                T.copy(x, a[k, vid * 8 : vid * 8 + 8, :])
        with T.Scope("C"):
            for k in range(3):
                T.gemm_v0(a[2 - k, :, :], a[2 - k, :, :], c, init=True)
                T.copy(c, O[k, 0, 0])
