import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((8, 16), "int32"), A2: T.Tensor((8,), "int32"), O: T.Tensor((3, 16), "int32")):
    with T.Kernel(1, threads=2) as cid:
        x = T.alloc_ub((8, 16), "int32")
        T.copy(A, x)
        for i, j in T.Parallel(8, 16):
            O[A2[i] % 3, j] += x[i, j]
