import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((4, 8), "int32"), O: T.Tensor((4,), "int32"), O2: T.Tensor((8, 8), "int32")):
    with T.Kernel(2) as (cid, vid):
        x = T.alloc_ub((8,), "int32")
        T.copy(A[cid * 2 + vid, 0], x)
        for j in T.Parallel(8):
            O[cid * 2 + vid] -= x[j]
        for j in T.Parallel(8):
            if x[j] > 0:
                O2[j, cid * 2 + vid] = x[j]
