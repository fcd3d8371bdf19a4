import ascendtile.language as T

VALUES = {"s12": -1}


@T.prim_func
def kernel(A6: T.Tensor((28, 191), "float32"), O10: T.Tensor((4, 3, 8, 64), "float32")):
    with T.Kernel(2) as (cid, vid):
        x2 = T.alloc_ub((8, 64), "float32")
        x4 = T.alloc_ub((8, 64), "float32")
        x8 = T.alloc_ub((8, 64), "float32")
        for r5 in range(8):
            T.copy(A6[(2 + vid) * 8 + r5, 0:64], x2[r5, 0:64])
            T.tile.sub(x4[r5, 0:64], x2[r5, 0:64], 0)
            T.tile.sub(x4[r5, 0:64], x4[r5, 0:64], x2[0, 0])
        for r9 in range(8):
            T.tile.max(x8[r9, 0:64], x2[r9, 0:64], x2[0, 0:64])
        T.copy(x8, O10[cid * 2 + vid, 0, 0, 0])
