"""A minimum may take an element whose index is loaded, from a tile that has a tail."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((2, 12), "int32"), B: T.Tensor((8,), "int32"), O: T.Tensor((2, 16), "int32")):
    with T.Kernel(1, threads=1) as cid:
        x = T.alloc_ub((16,), "int32")
        T.copy(A[cid, 0], x, pad_value=0)
        O[cid, 0] = T.min(x[B[0] % 8], T.max(x[1], 0))
