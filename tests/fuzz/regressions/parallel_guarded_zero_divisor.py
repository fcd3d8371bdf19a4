import ascendtile.language as T

VALUES = {"s": 3}


@T.prim_func
def kernel(
    s: T.int32,
    A_x: T.Tensor((8, 16), "int32"),
    O_x: T.Tensor((8, 16), "int32"),
    A_y: T.Tensor((8, 16), "int32"),
    O_y: T.Tensor((8, 16), "int32"),
):
    with T.Kernel(1, threads=1) as cid:
        x = T.alloc_ub((8, 16), "int32")
        T.copy(A_x, x)
        y = T.alloc_ub((8, 16), "int32")
        T.copy(A_y, y)
        for i, j in T.Parallel(8, 16):
            y[i, j] = x[i, 16 // j - 1] if j > 0 else 2
            x[i, j] = x[i, j] // (s - 3) if x[i, j] > 9 else 2
        T.copy(x, O_x)
        T.copy(y, O_y)
