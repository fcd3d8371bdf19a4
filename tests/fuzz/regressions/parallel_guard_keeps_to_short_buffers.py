import ascendtile.language as T


@T.prim_func
def kernel(
    A_x: T.Tensor((8, 16), "float32"),
    O_x: T.Tensor((8, 16), "float32"),
    A_y: T.Tensor((5,), "float32"),
    O_y: T.Tensor((5,), "float32"),
    A_z: T.Tensor((5,), "float32"),
    O_z: T.Tensor((5,), "float32"),
    O: T.Tensor((5,), "float32"),
):
    with T.Kernel(1, threads=1) as cid:
        x = T.alloc_ub((8, 16), "float32")
        T.copy(A_x, x)
        y = T.alloc_ub((5,), "float32")
        T.copy(A_y, y)
        z = T.alloc_ub((5,), "float32")
        T.copy(A_z, z)
        for i, j in T.Parallel(8, 16):
            if j < 5:
                y[j] += x[i, j]
        for i, j in T.Parallel(8, 16):
            if i + j < 5:
                z[j] += x[i, j]
        for j in T.Parallel(64):
            if j < 5:
                O[j] = y[j] * 2 + 1
        T.copy(x, O_x)
        T.copy(y, O_y)
        T.copy(z, O_z)
