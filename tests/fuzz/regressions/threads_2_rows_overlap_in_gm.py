"""The iterations of a loop over rows cannot be shared if they store to one place."""

import ascendtile.language as T


@T.prim_func
def kernel(A: T.Tensor((4, 8), "float32"), O: T.Tensor((3, 8), "float32")):
    with T.Kernel(1, threads=2) as cid:
        x = T.alloc_ub((4, 8), "float32")
        T.copy(A, x)
        for r in range(4):
            T.copy(x[r, :], O[r % 3, :])
