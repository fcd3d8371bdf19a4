"""Copies whose axes are joined still need a barrier where they write the same bytes."""

import ascendtile.language as T

VALUES = {"s8": 0}


@T.prim_func
def kernel(A37: T.Tensor((3, 56, 51), "float32"), O41: T.Tensor((4, 3, 3, 16, 17), "float32")):
    with T.Kernel(2) as (cid, vid):
        x36 = T.alloc_ub((3, 16, 17), "float32")
        x39 = T.alloc_ub((3, 16, 17), "float32")
        T.copy(A37[0:3, (cid * 2 + vid) * 16 : (cid * 2 + vid) * 16 + 16, cid : cid + 17], x36, pad_value=0)
        for h in T.Parallel(3):
            for i in T.Parallel(16):
                for j in T.Parallel(17):
                    x39[h, i, j] = T.round(0)
        T.copy(x36, O41[cid * 2 + vid, 0, 0, 0, 0])
        T.tile.atomic_add(O41[cid * 2 + vid, 0, 0, 0, 0], x39)
