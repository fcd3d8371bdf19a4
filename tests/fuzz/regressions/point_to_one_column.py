"""A point takes the last extents of the other side, even if they end in 1."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((2, 8), "int32"), O: T.Tensor((2, 2, 8), "int32")):
    with T.Kernel(1, threads=1) as cid:
        x = T.alloc_ub((2, 2, 8), "int32")
        T.tile.fill(x, 9)
        T.copy(A[0, 3], x[1, 0:2, 0:1])
        T.copy(x, O)
