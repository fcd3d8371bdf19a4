"""A branch's condition is a read by both cores, which a store inside it must follow."""

import ascendtile.language as T


@T.prim_func
def kernel(
    A: T.Tensor((16, 16), "float16"), S: T.Tensor((16,), "int32"), O: T.Tensor((3, 16, 16), "float32")
):
    with T.Kernel(1, threads=1) as cid:
        x = T.alloc_ub((16,), "int32")
        a = T.alloc_L1((16, 16), "float16")
        c = T.alloc_L0C((16, 16), "float32")
        T.copy(A, a)
        T.tile.fill(x, 1)
        T.copy(x, S)
        for k in range(3):
            if S[0] > 0:
                T.gemm_v0(a, a, c, init=True)
                T.copy(c, O[k, 0, 0])
                T.tile.fill(x, 1 - k)
                T.copy(x, S)
