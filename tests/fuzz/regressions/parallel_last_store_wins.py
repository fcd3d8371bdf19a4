import ascendtile.language as T


@T.prim_func
def kernel(
    A_x: T.Tensor((8, 16), "float32"),
    O_x: T.Tensor((8, 16), "float32"),
    A_y: T.Tensor((3,), "float32"),
    O_y: T.Tensor((3,), "float32"),
    A_z: T.Tensor((23,), "float32"),
    O_z: T.Tensor((23,), "float32"),
    A_k: T.Tensor((8,), "int32"),
    O_k: T.Tensor((8,), "int32"),
):
    with T.Kernel(1, threads=1) as cid:
        x = T.alloc_ub((8, 16), "float32")
        T.copy(A_x, x)
        y = T.alloc_ub((3,), "float32")
        T.copy(A_y, y)
        z = T.alloc_ub((23,), "float32")
        T.copy(A_z, z)
        k = T.alloc_ub((8,), "int32")
        T.copy(A_k, k)
        for i, j in T.Parallel(8, 16):
            if x[i, j] > 2:
                y[k[i] % 3] = x[i, j] + T.cast(j, "float32")
        for j, i in T.Parallel(16, 8):
            z[i + j] = x[i, j] + x[7 - i, j]
        T.copy(x, O_x)
        T.copy(y, O_y)
        T.copy(z, O_z)
        T.copy(k, O_k)
