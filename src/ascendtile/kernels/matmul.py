"""Matrix products."""

from typing import Any

from ascendtile import language as T
from ascendtile.jit import jit

from .shapes import FLOATS, cores, dtype_of, sizes_of, tile


@jit(out_idx=-1)
def matmul_kernel(
    M: int,
    N: int,
    K: int,
    block_M: int,
    block_N: int,
    block_K: int,
    dtype: str = "float16",
    transpose_b: bool = False,
) -> T.PrimFunc:
    accumulator, result = ("int32", "int32") if dtype == "int8" else ("float32", dtype)
    tiles_across = T.ceildiv(N, block_N)

    @T.prim_func
    def matmul(
        A: T.Tensor((M, K), dtype),
        B: T.Tensor((N, K) if transpose_b else (K, N), dtype),
        C: T.Tensor((M, N), result),
    ) -> None:
        with T.Kernel(T.ceildiv(M, block_M) * tiles_across) as (cid, _):
            a = T.alloc_shared((block_M, block_K), dtype)
            b = T.alloc_shared((block_N, block_K) if transpose_b else (block_K, block_N), dtype)
            c = T.alloc_fragment((block_M, block_N), accumulator)
            row, col = cid // tiles_across * block_M, cid % tiles_across * block_N
            for k in range(T.ceildiv(K, block_K)):
                T.copy(A[row, k * block_K], a)
                T.copy(B[col, k * block_K] if transpose_b else B[k * block_K, col], b)
                T.gemm_v0(a, b, c, transpose_B=transpose_b, init=k == 0)
            T.copy(c, C[row, col])

    return matmul


def matmul_tiles(M: int, N: int, K: int, dtype: str) -> tuple[int, int, int]:
    """The largest tiles that still give every core some work."""
    for most_M, most_N in ((128, 256), (128, 128), (64, 128), (64, 64)):
        block_M, block_N = tile(M, most_M, 32), tile(N, most_N, 32)
        if T.ceildiv(M, block_M) * T.ceildiv(N, block_N) >= cores():
            break
    return block_M, block_N, tile(K, 128 if dtype == "float32" else 256, 32)


def matmul(a: Any, b: Any, transpose_b: bool = False) -> Any:
    """`a @ b`, or `a @ b.T`. Floats add up in float32 and keep their dtype; int8 gives int32."""
    dtype = dtype_of((*FLOATS, "int8"), a=a, b=b)
    size = sizes_of(a=(a, "M K"), b=(b, "N K" if transpose_b else "K N"))
    shape = size["M"], size["N"], size["K"]
    return matmul_kernel(*shape, *matmul_tiles(*shape, dtype), dtype, transpose_b)(a, b)
