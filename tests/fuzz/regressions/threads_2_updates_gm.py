"""What both vector cores compute is stored once, and both see the store."""

import ascendtile.language as T


@T.prim_func
def kernel(O: T.Tensor((4, 8), "float32"), S: T.Tensor((16,), "int32")):
    with T.Kernel(1, threads=2) as cid:
        whole = T.alloc_ub((3, 8), "float32")
        halved = T.alloc_ub((4, 8), "float32")
        for _ in range(2):
            T.copy(O[0, 0], whole)
            T.tile.add(whole, whole, 1)
            T.copy(whole, O[1, 0])
            T.copy(O, halved)
            T.tile.mul(halved, halved, 2)
            T.copy(halved, O)
            S[0] = S[0] + T.cast(whole[0, 0], "int32")
