import ascendtile.language as T


@T.prim_func
def kernel(
    A_x: T.Tensor((8, 16), "bfloat16"),
    O_x: T.Tensor((8, 16), "bfloat16"),
    A_y: T.Tensor((8, 16), "bfloat16"),
    O_y: T.Tensor((8, 16), "bfloat16"),
):
    with T.Kernel(1, threads=1) as cid:
        x = T.alloc_ub((8, 16), "bfloat16")
        T.copy(A_x, x)
        y = T.alloc_ub((8, 16), "bfloat16")
        T.copy(A_y, y)
        for i, j in T.Parallel(8, 16):
            t = T.alloc_var("bfloat16", init=x[i, j] * 129 + 1)
            y[i, j] = t - x[i, j] * 129
        for j in T.Parallel(1):
            u = x[0, j] * 129 + 1
            x[0, j] = u - x[0, j] * 129
        T.copy(x, O_x)
        T.copy(y, O_y)
