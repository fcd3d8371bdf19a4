"""Each iteration gets the stage that the same iteration of the other core fills, both ways."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((5, 16, 16), "float16"), O: T.Tensor((5, 16, 16), "float32")):
    with T.Kernel(1) as (cid, vid):
        a, c = T.alloc_L1((2, 16, 16), "float16"), T.alloc_L0C((16, 16), "float32")
        x, y = T.alloc_ub((8, 16), "float16"), T.alloc_ub((2, 8, 16), "float32")
        with T.Scope("C"):
            for both in range(5):
                T.gemm_v0(a[both % 2, :, :], a[both % 2, :, :], c, init=True)
                T.copy(c[vid * 8 : vid * 8 + 8, :], y[both % 2, :, :])
        with T.Scope("V"):
            for both in range(5):
                T.copy(A[both, vid * 8, 0], x)
                T.copy(x, a[both % 2, vid * 8 : vid * 8 + 8, :])
                T.copy(y[both % 2, :, :], O[both, vid * 8, 0])
