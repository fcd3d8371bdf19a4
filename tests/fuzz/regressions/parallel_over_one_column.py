"""A range of one column is no row, though its tiles are contiguous."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((4, 1), "int32"), O: T.Tensor((8, 1), "int32")):
    with T.Kernel(1) as (cid, vid):
        x = T.alloc_ub((4, 1), "int32")
        T.copy(A, x)
        for i, j in T.Parallel(4, 1):
            x[i, j] = x[i, j] + (i + j)
        T.copy(x, O[vid * 4, 0])
