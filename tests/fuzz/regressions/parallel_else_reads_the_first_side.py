import ascendtile.language as T


@T.prim_func
def kernel(
    A_x: T.Tensor((8, 16), "float32"),
    O_x: T.Tensor((8, 16), "float32"),
    A_y: T.Tensor((8, 16), "float32"),
    O_y: T.Tensor((8, 16), "float32"),
):
    with T.Kernel(1, threads=1) as cid:
        x = T.alloc_ub((8, 16), "float32")
        T.copy(A_x, x)
        y = T.alloc_ub((8, 16), "float32")
        T.copy(A_y, y)
        for i, j in T.Parallel(8, 16):
            if x[i, j] > 0:
                y[i, j] = x[i, j]
            else:
                y[i, j] = y[i, 15 - j]
        T.copy(x, O_x)
        T.copy(y, O_y)
