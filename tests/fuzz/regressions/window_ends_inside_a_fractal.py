"""Loads into L0 read whole fractals, here below the last row of each buffer."""

import ascendtile.language as T


@T.prim_func
def kernel(
    A: T.Tensor((16, 16), "float16"),
    A8: T.Tensor((32, 32), "int8"),
    O: T.Tensor((8, 16), "float32"),
    O8: T.Tensor((32, 32), "int32"),
):
    with T.Kernel(1):
        a, c = T.alloc_L1((16, 16), "float16"), T.alloc_L0C((8, 16), "float32")
        T.copy(A, a)
        T.gemm_v0(a[8:16, :], a, c, init=True)
        T.copy(c, O)
        left, right = T.alloc_L1((32, 16), "int8"), T.alloc_L1((32, 32), "int8")
        total = T.alloc_L0C((32, 32), "int32")
        T.annotate_address({right: 4096})
        T.copy(A8[0, 0], left)
        T.copy(A8, right)
        T.gemm_v0(left, right[16:32, :], total, init=True)
        T.copy(total, O8)
