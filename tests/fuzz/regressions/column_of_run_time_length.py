import ascendtile.language as T

VALUES = {"s": 3}


@T.prim_func
def kernel(
    s: T.int32,
    A_x: T.Tensor((16,), "float32"),
    O_x: T.Tensor((16,), "float32"),
    A_y: T.Tensor((8, 16), "float32"),
    O_y: T.Tensor((8, 16), "float32"),
    A: T.Tensor((16, 4), "float32"),
    O: T.Tensor((8, 16, 4), "float32"),
):
    with T.Kernel(1, threads=1) as cid:
        x = T.alloc_ub((16,), "float32")
        T.copy(A_x, x)
        y = T.alloc_ub((8, 16), "float32")
        T.copy(A_y, y)
        T.copy(A[0:s, 1:2], x[0:s])
        for i, j in T.Parallel(8, s):
            O[i, j, 1] = y[i, j]
        T.copy(x, O_x)
        T.copy(y, O_y)
