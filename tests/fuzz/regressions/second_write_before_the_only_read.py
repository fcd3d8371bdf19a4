"""With one read for two writes, the text's order holds, and the read sees the second."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((16, 16), "float16"), O: T.Tensor((16, 16), "float32")):
    with T.Kernel(1, threads=1) as cid:
        x = T.alloc_ub((16, 16), "float16")
        a = T.alloc_L1((16, 16), "float16")
        c = T.alloc_L0C((16, 16), "float32")
        T.tile.fill(x, 1)
        T.copy(x, a)
        T.copy(A, x)
        T.copy(x, a)
        T.gemm_v0(a, a, c, init=True)
        T.copy(c, O)
