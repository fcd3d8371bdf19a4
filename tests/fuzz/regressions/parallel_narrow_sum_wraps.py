import ascendtile.language as T


@T.prim_func
def kernel(
    A_x: T.Tensor((8, 16), "int8"),
    O_x: T.Tensor((8, 16), "int8"),
    A_y: T.Tensor((8,), "int8"),
    O_y: T.Tensor((8,), "int8"),
):
    with T.Kernel(1, threads=1) as cid:
        x = T.alloc_ub((8, 16), "int8")
        T.copy(A_x, x)
        y = T.alloc_ub((8,), "int8")
        T.copy(A_y, y)
        for i, j in T.Parallel(8, 16):
            y[i] += x[i, j] * 31
        T.copy(x, O_x)
        T.copy(y, O_y)
