"""Where a statement stores is settled before it stores anything."""

import ascendtile.language as T


@T.prim_func
def kernel(O: T.Tensor((3, 8), "int32")):
    with T.Kernel(1, threads=1) as cid:
        x = T.alloc_ub((3, 8), "int32")
        T.tile.fill(x, 1)
        for i, j in T.Parallel(2, 8):
            x[x[1, 0] + i, j] = 0
        T.copy(x, O)
