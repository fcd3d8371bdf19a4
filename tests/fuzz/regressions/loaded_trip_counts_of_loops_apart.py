"""Each core loads its loop's trip count for itself, and the loops still run in step."""

import ascendtile.language as T


@T.prim_func
def kernel(
    A: T.Tensor((9, 16, 16), "float16"), A1: T.Tensor((3,), "int32"), O: T.Tensor((3, 9, 16, 16), "float32")
):
    with T.Kernel(3, threads=2) as cid:
        a, c = T.alloc_L1((16, 16), "float16"), T.alloc_L0C((16, 16), "float32")
        x = T.alloc_ub((16, 16), "float32")
        with T.Scope("C"):
            for both in range(A1[cid] + 5):
                T.copy(A[both, 0, 0], a)
                T.gemm_v0(a, a, c, init=True)
                T.copy(c, x)
        with T.Scope("V"):
            for both in range(A1[cid] + 5):
                T.copy(x, O[cid, both, 0, 0])
