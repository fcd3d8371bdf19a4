"""The cube does its half of a copy outside a branch that depends on `vid`."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((16, 16), "float16"), O: T.Tensor((3, 16, 16), "float32")):
    with T.Kernel(1) as (cid, vid):
        x = T.alloc_ub((8, 16), "float32")
        a = T.alloc_L1((16, 16), "float16")
        c = T.alloc_L0C((16, 16), "float32")
        T.copy(A, a)
        for k in range(3):
            T.gemm_v0(a, a, c, init=k == 0)
            if vid == k % 2:
                T.copy(c[vid * 8 : vid * 8 + 8, :], x)
                T.copy(x, O[k, vid * 8, 0])
