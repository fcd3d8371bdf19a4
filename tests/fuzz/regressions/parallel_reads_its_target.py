"""A statement that falls back to scalar code still reads all its elements before it writes any."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((8,), "int32"), O: T.Tensor((2, 8), "int32")):
    with T.Kernel(1) as (cid, vid):
        x = T.alloc_ub((8,), "int32")
        T.copy(A, x)
        for i in T.Parallel(8):
            x[i] = x[7 - i]
        T.copy(x, O[vid, 0])
