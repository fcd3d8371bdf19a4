import ascendtile.language as T


@T.prim_func
def kernel(A_k: T.Tensor((16,), "int32"), O_k: T.Tensor((16,), "int32"), O: T.Tensor((8, 32), "float32")):
    with T.Kernel(1, threads=1) as cid:
        k = T.alloc_ub((16,), "int32")
        T.copy(A_k, k)
        for i, j in T.Parallel(8, 16):
            O[i, 2 * j] = O[i, 2 * j] + O[i, j]
        for j in T.Parallel(16):
            k[(k[j] + j) % 16] = j
        T.copy(k, O_k)
