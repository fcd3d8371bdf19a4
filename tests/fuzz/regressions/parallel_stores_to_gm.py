"""Elements that the scalar unit computes reach GM by a copy, since cores may share its cache lines."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((4,), "int32"), O: T.Tensor((2, 4), "int32")):
    with T.Kernel(1) as (cid, vid):
        for i in T.Parallel(4):
            O[vid, i] = A[i] % 3
