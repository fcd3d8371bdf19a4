"""Unaligned and narrow rows run at about the speed of aligned ones."""

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from kernel_rig import remarks

from ascendtile import ir


def softmax(rows, cols, dtype):
    shape = (8 * rows, cols)

    @T.prim_func
    def main(X: T.Tensor(shape, dtype), W: T.Tensor(cols, "float32"), Y: T.Tensor(shape, dtype)):
        with T.Kernel(1) as (_, vid):
            given, result = T.alloc_ub((rows, cols), dtype), T.alloc_ub((rows, cols), dtype)
            x, w = T.alloc_ub((rows, cols), "float32"), T.alloc_ub(cols, "float32")
            peaks, sums = T.alloc_ub(rows, "float32"), T.alloc_ub(rows, "float32")
            T.copy(W, w)
            for k in T.serial(4):
                T.copy(X[(vid * 4 + k) * rows, 0], given)
                T.copy(given, x)
                T.reduce_max(x, peaks, dim=-1)
                for i, j in T.Parallel(rows, cols):
                    x[i, j] = T.exp(x[i, j] - peaks[i])
                T.reduce_sum(x, sums, dim=-1)
                for i, j in T.Parallel(rows, cols):
                    x[i, j] = x[i, j] / sums[i] * w[j]
                T.copy(x, result)
                T.copy(result, Y[(vid * 4 + k) * rows, 0])

    return main


def inputs(rows, cols, dtype):
    rng = np.random.default_rng(0)
    return rng.standard_normal((8 * rows, cols)).astype(dtype), rng.random(cols, np.float32)


@pytest.mark.parametrize(
    ("rows", "cols", "dtype"), [(32, 100, "float16"), (256, 13, "float32"), (512, 3, "float32")]
)
def test_awkward_rows_take_under_twice_the_time_of_aligned_ones(rows, cols, dtype):
    x, w = inputs(rows, cols, dtype)
    kernel, powers = tilelang.compile(softmax(rows, cols, dtype), out_idx=-1), np.exp(x.astype(np.float64))
    np.testing.assert_allclose(kernel(x, w), powers / powers.sum(1, keepdims=True) * w, rtol=1e-3, atol=1e-7)
    assert ("elements apart" in remarks(kernel)) == (cols == 100)
    shape = rows, ir.round_up(cols, 32 // x.itemsize), dtype
    aligned = tilelang.compile(softmax(*shape), out_idx=-1)
    assert kernel.profile(x, w).time_us < 2 * aligned.profile(*inputs(*shape)).time_us


def test_padding_changes_no_bit():
    shape, switches = (32, 100, "float16"), ({}, {"ascendtile.pad_rows": False})
    padded, plain = (tilelang.compile(softmax(*shape), out_idx=-1, pass_configs=it) for it in switches)
    np.testing.assert_array_equal(padded(*inputs(*shape)), plain(*inputs(*shape)))
    assert padded.profile(*inputs(*shape)).time_us < plain.profile(*inputs(*shape)).time_us


def row_sums(rows, use="nothing"):
    @T.prim_func
    def main(X: T.Tensor((rows, 33), "float32"), Y: T.Tensor(rows, "float32")):
        with T.Kernel(1, threads=1):
            x, sums = T.alloc_ub((rows, 33), "float32"), T.alloc_ub(rows, "float32")
            if use == "pinned":
                T.annotate_address({x: 0})
            T.copy(X, x)
            if use == "by hand":
                T.barrier_all()
            if use == "counted":
                T.tile.clamp_max(x, x, 100.0, 40)
            if use == "dumped":
                T.dump_tensor(x, 1, 35)
            T.reduce_sum(x, sums, dim=-1)
            if use == "by hand":
                T.barrier_all()
            T.copy(sums, Y)

    return main


@pytest.mark.parametrize(
    ("use", "is_padded"), [("by hand", True), ("dumped", True), ("pinned", False), ("counted", False)]
)
def test_only_a_buffer_that_is_used_by_rows_is_padded(use, is_padded):
    lowered = tilelang.lower(row_sums(16, use))
    assert ("elements apart" in remarks(lowered)) == is_padded


def test_a_dump_shows_no_padding(capfd):
    x = np.arange(16 * 33, dtype=np.float32).reshape(16, 33)
    np.testing.assert_array_equal(tilelang.compile(row_sums(16, "dumped"), out_idx=-1)(x), x.sum(1))
    assert "32.000000, 33.000000, 34.000000" in capfd.readouterr().out


def test_padding_is_given_up_if_ub_overflows():
    x = np.random.default_rng(0).integers(9, size=(1280, 33)).astype(np.float32)
    kernel = tilelang.compile(row_sums(1280), out_idx=-1)
    assert "would not fit" in remarks(kernel)
    np.testing.assert_array_equal(kernel(x), x.sum(1))


def test_the_axes_of_a_window_are_merged():
    @T.prim_func
    def main(X: T.Tensor((6, 5, 3, 128), "float32"), Y: T.Tensor((6, 5, 3, 128), "float32")):
        with T.Kernel(1, threads=1):
            x = T.alloc_ub((6, 5, 3, 128), "float32")
            T.copy(X, x)
            T.tile.abs(x[:, :, :, :64], x[:, :, :, :64])
            T.tile.mul(x[:, :, :2, 64:], x[:, :, :2, 64:], 2.0)
            T.copy(x, Y)

    x = np.random.default_rng(0).standard_normal((6, 5, 3, 128)).astype(np.float32)
    kernel, expected = tilelang.compile(main, out_idx=-1), x.copy()
    expected[..., :64] = abs(x[..., :64])
    expected[:, :, :2, 64:] *= 2
    np.testing.assert_array_equal(kernel(x), expected)
    calls = {it.name: it.count for it in kernel.profile(x).instructions}
    assert (calls["Abs"], calls["Muls"]) == (1, 2)
