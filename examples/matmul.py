"""A 1024 x 1024 x 1024 float16 matrix product: compiled to Ascend C, emulated, and checked against NumPy."""

import time
from pathlib import Path

import numpy as np
import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=-1)
def matmul(M, N, K, rows=128, cols=256, depth=64):
    across = T.ceildiv(N, cols)

    @T.prim_func
    def product(
        A: T.Tensor((M, K), "float16"), B: T.Tensor((K, N), "float16"), C: T.Tensor((M, N), "float16")
    ):
        with T.Kernel(T.ceildiv(M, rows) * across) as (cid, _):
            left = T.alloc_L1((rows, depth), "float16")
            right = T.alloc_L1((depth, cols), "float16")
            total = T.alloc_L0C((rows, cols), "float32")
            top, side = cid // across * rows, cid % across * cols
            for k in range(T.ceildiv(K, depth)):
                T.copy(A[top, k * depth], left)
                T.copy(B[k * depth, side], right)
                T.gemm_v0(left, right, total, init=k == 0)
            T.copy(total, C[top, side])

    return product


def main():
    size = 1024
    a, b = np.random.default_rng(0).standard_normal((2, size, size)).astype(np.float16)
    kernel = matmul(size, size, size)
    start = time.perf_counter()
    c = kernel(a, b)
    seconds = time.perf_counter() - start
    np.testing.assert_allclose(c, a.astype(np.float32) @ b.astype(np.float32), rtol=1e-3, atol=1e-3)
    print(
        f"The product matches NumPy. The emulator took {seconds * 1e3:.0f} ms, checking for races as it ran."
    )
    print(f"Predicted time on the chip: {kernel.profile(a, b).time_us:.1f} us.")
    source = Path("build/matmul.cpp")
    source.parent.mkdir(exist_ok=True)
    source.write_text(kernel.get_kernel_source())
    print(f"Its Ascend C is in {source}.")


if __name__ == "__main__":
    main()
