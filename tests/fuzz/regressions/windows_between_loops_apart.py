"""Each iteration gets its own window of L1 from both vector cores, without waiting for later ones."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((16, 16), "float16"), O: T.Tensor((2, 16, 16), "float32")):
    with T.Kernel(2, threads=2) as cid:
        a, b = T.alloc_L1((16, 16), "float16"), T.alloc_L1((32, 16), "float16")
        c, d = T.alloc_L0C((16, 16), "float32"), T.alloc_L0C((16, 16), "float32")
        x = T.alloc_ub((16, 16), "float16")
        T.copy(A, a)
        with T.Scope("C"):
            for both in range(1 + cid):
                T.gemm_v0(a, a, c, init=True)
                T.copy(c, x)
                T.gemm_v0(a, b[both * 16 : both * 16 + 16, :], d, init=both == 0)
        with T.Scope("V"):
            for both in range(1 + cid):
                T.tile.min(x, x, 3)
                T.copy(x, b[both * 16 : both * 16 + 16, :])
        T.copy(d, O[cid, 0, 0])
