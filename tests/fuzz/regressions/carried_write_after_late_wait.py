"""A pipe that waits for a load late in an iteration says nothing of that load earlier in the iteration."""

import ascendtile.language as T


@T.prim_func
def kernel(
    A: T.Tensor((8, 128), "float16"), O: T.Tensor((2, 128), "float16"), P: T.Tensor((8, 128), "float16")
):
    with T.Kernel(1) as (cid, vid):
        unread = T.alloc_ub((16,), "float16")
        x = T.alloc_ub((128,), "float16")
        y = T.alloc_ub((128,), "float16")
        T.copy(A[0, 0], x)
        for k in range(4):
            T.copy(x, P[k * 2 + vid, 0])
            T.copy(A[k, 0], unread)
            T.copy(A[k, k], x)
            T.tile.min(y, x, 2)
            T.copy(y, O[vid, 0])
