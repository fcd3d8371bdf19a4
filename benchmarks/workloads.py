"""The kernels that several benchmarks time."""

import tilelang.language as T

from ascendtile.kernels.matmul import matmul_kernel


def add(shape, tile, iterations=1):
    """A float32 `C = A + B`, in which each vector core of a block adds `iterations` tiles."""
    tensor, across = T.Tensor(shape, "float32"), shape[1] // tile[1]

    @T.prim_func
    def main(A: tensor, B: tensor, C: tensor):
        with T.Kernel(shape[0] // (2 * tile[0] * iterations) * across) as (cid, vid):
            a, b, c = (T.alloc_ub(tile, "float32") for _ in range(3))
            for k in T.serial(iterations):
                row, col = ((cid // across * iterations + k) * 2 + vid) * tile[0], cid % across * tile[1]
                T.copy(A[row, col], a)
                T.copy(B[row, col], b)
                T.tile.add(c, a, b)
                T.copy(c, C[row, col])

    return main


def matmul(m, n, k):
    """The ready float16 product, compiled, in tiles of 128 x 256 x 64."""
    return matmul_kernel(m, n, k, 128, 256, 64)
