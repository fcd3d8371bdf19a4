"""Tails, windows and run-time lengths."""

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from kernel_rig import whole_numbers


@pytest.mark.parametrize(("dtype", "tile"), [("float16", (8, 32)), ("float32", (3, 5)), ("int8", (4, 33))])
def test_tails_are_padded_on_the_way_in_and_clipped_on_the_way_out(dtype, tile):
    m, n = T.symbolic("m"), T.symbolic("n")
    down, across = T.ceildiv(m, tile[0]), T.ceildiv(n, tile[1])

    @T.prim_func
    def main(
        X: T.Tensor((m, n), dtype),
        Y: T.Tensor((m, n), dtype),
        Padded: T.Tensor((down * tile[0], across * tile[1]), dtype),
    ):
        with T.Kernel(down * across, threads=1) as cid:
            held = T.alloc_ub(tile, dtype)
            row, col = cid // across * tile[0], cid % across * tile[1]
            T.copy(X[row, col], held, pad_value=7)
            T.copy(held, Y[row, col])
            T.copy(held, Padded[row, col])

    kernel = tilelang.compile(main, out_idx=[1, 2])
    for shape in [(1, 1), tile, (19, 70), (70, 131)]:
        x = whole_numbers(*shape, dtype=dtype)
        y, padded = kernel(x)
        np.testing.assert_array_equal(y, x)
        padding = [(0, -size % step) for size, step in zip(shape, tile, strict=True)]
        np.testing.assert_array_equal(padded, np.pad(x, padding, constant_values=7))


def test_windows_and_run_time_lengths_as_operands():
    @T.prim_func
    def main(X: T.Tensor((12, 48), "float32"), length: T.int32, Y: T.Tensor((12, 48), "float32")):
        with T.Kernel(1, threads=1):
            x = T.alloc_ub((12, 48), "float32")
            T.copy(X, x)
            T.tile.add(x[2:7, 8:24], x[2:7, 8:24], x[6:11, 32:48])
            T.tile.mul(x[:, 3:6], x[:, 41:44], x[11, 2])
            T.tile.sub(x[0, :length], x[1, :length], 1)
            T.copy(X[8:10, 5 : 5 + length], x[9:11, 16 : 16 + length])
            T.copy(x, Y)

    kernel = tilelang.compile(main, out_idx=-1)
    for length in (0, 1, 8, 29):
        x = whole_numbers(12, 48)
        want = x.copy()
        want[2:7, 8:24] += want[6:11, 32:48]
        want[:, 3:6] = want[:, 41:44] * want[11, 2]
        want[0, :length] = want[1, :length] - 1
        want[9:11, 16 : 16 + length] = x[8:10, 5 : 5 + length]
        np.testing.assert_array_equal(kernel(x, length), want)


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8"])
def test_products_either_way_round(dtype):
    m, n, k, result = 40, 70, 150, "int32" if dtype == "int8" else "float32"

    @T.prim_func
    def main(
        A: T.Tensor((m, k), dtype),
        At: T.Tensor((k, m), dtype),
        B: T.Tensor((k, n), dtype),
        Bt: T.Tensor((n, k), dtype),
        C: T.Tensor((4, m, n), result),
    ):
        with T.Kernel(1):
            c = T.alloc_L0C((m, n), result)
            for at, (left, right) in enumerate([(A, B), (At, B), (A, Bt), (At, Bt)]):
                a, b = T.alloc_L1(left.shape, dtype), T.alloc_L1(right.shape, dtype)
                T.copy(left, a)
                T.copy(right, b)
                T.gemm_v0(a, b, c, transpose_A=left is At, transpose_B=right is Bt, init=True)
                T.copy(c, C[at, :, :])

    a, b = whole_numbers(m, k, dtype=dtype), whole_numbers(k, n, dtype=dtype)
    got = tilelang.compile(main, out_idx=-1)(a, a.T.copy(), b, b.T.copy())
    np.testing.assert_array_equal(got, [a.astype(np.float64) @ b] * 4)


def test_hand_scheduled_product_with_pinned_buffers():
    @T.prim_func
    def main(
        A: T.Tensor((32, 64), "float16"), B: T.Tensor((64, 48), "float16"), C: T.Tensor((32, 48), "float16")
    ):
        with T.Kernel(1), T.Scope("C"):
            a, b = T.alloc_L1((32, 64), "float16"), T.alloc_L1((64, 48), "float16")
            left, right = T.alloc_L0A((2, 32, 32), "float16"), T.alloc_L0B((2, 32, 48), "float16")
            c = T.alloc_L0C((32, 48), "float32")
            T.annotate_address({a: 8192, b: 0})
            T.copy(A, a)
            T.copy(B, b)
            T.set_flag("mte2", "mte1", 0)
            T.wait_flag("mte2", "mte1", 0)
            for k in T.serial(2):
                T.copy(a[0, k * 32], left[k, :, :])
                T.copy(b[k * 32, 0], right[k, :, :])
                T.set_flag("mte1", "m", k)
                T.wait_flag("mte1", "m", k)
                T.mma(left[k, :, :], right[k, :, :], c, init=k == 0)
                T.pipe_barrier("m")
            T.barrier_all()
            T.copy(c, C, enable_relu=True)

    a, b = whole_numbers(32, 64, dtype=np.float16), whole_numbers(64, 48, dtype=np.float16)
    kernel = tilelang.compile(main, out_idx=-1)
    np.testing.assert_array_equal(kernel(a, b), np.maximum(a.astype(np.float32) @ b, 0))
    assert "GetWithOffset<half>(2048, 8192)" in kernel.get_kernel_source()


def test_reinterpreting_and_scalars_beside_copies_in_gm():
    @T.prim_func
    def main(X: T.Tensor(16, "float32"), Y: T.Tensor((2, 16), "int32")):
        with T.Kernel(1, threads=1):
            x, bits = T.alloc_ub(16, "float32"), T.alloc_ub(16, "int32")
            T.copy(X, x)
            T.reinterpretcast(bits, x, "int32_t")
            T.copy(bits, Y[0, :])
            Y[0, 1] = Y[0, 2] + bits[3]
            T.copy(Y[0, :], bits)
            T.copy(bits, Y[1, :])

    x = whole_numbers(16)
    want = x.view(np.int32).copy()
    want[1:2] = want[2:3] + want[3:4]
    np.testing.assert_array_equal(tilelang.compile(main, out_idx=1)(x), [want, want])
