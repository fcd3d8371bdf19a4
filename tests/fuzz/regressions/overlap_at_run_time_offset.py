"""Operands whose distance is known only at run time may still overlap."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((4, 64), "float32"), O: T.Tensor((8, 64), "float32")):
    with T.Kernel(1) as (cid, vid):
        x = T.alloc_ub((4, 64), "float32")
        T.copy(A, x)
        T.tile.add(x[vid : vid + 3, :], x[0:3, :], 1)
        T.copy(x, O[vid * 4, 0])
