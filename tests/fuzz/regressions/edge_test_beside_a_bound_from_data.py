import ascendtile.language as T

VALUES = {}


@T.prim_func
def kernel(A3: T.Tensor((11, 15), "int32"), O8: T.Tensor((14, 31), "float32")):
    with T.Kernel(2) as (cid, vid):
        x2 = T.alloc_ub((3, 5), "int32")
        for k1 in range(3):
            T.copy(A3[0, 0], x2, pad_value=0)
            for i, j in T.Parallel(4, 32):
                if j >= x2[k1, i]:
                    if (2 + vid) * 4 + i < 14 and j < 31:
                        O8[(cid * 2 + vid) * 4 + i, j] = 0
