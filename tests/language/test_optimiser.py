"""Each optimisation acts, keeps the bits, and pays off in the timing model."""

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from kernel_rig import instructions, remarks, whole_numbers
from small_kernels import matmul

from ascendtile import ir
from ascendtile.kernels.attention import flash_attention_kernel


def normalised_rows():
    @T.prim_func
    def main(
        X: T.Tensor((100 * 16, 64), "float32"),
        W: T.Tensor(64, "float32"),
        Y: T.Tensor((100 * 16, 64), "float32"),
    ):
        with T.Kernel(50) as (cid, vid):
            x, y = T.alloc_ub((16, 64), "float32"), T.alloc_ub((16, 64), "float32")
            w, sums = T.alloc_ub(64, "float32"), T.alloc_ub(16, "float32")
            top = (cid * 2 + vid) * 16
            T.copy(W, w)
            for row in range(16):
                T.copy(X[top + row, :], x[row, :])
            T.barrier_all()
            T.reduce_sum(x, sums, dim=-1)
            for row in range(16):
                T.tile.div(y[row, :], x[row, :], sums[row])
                T.tile.mul(y[row, :], y[row, :], w)
            T.copy(y, Y[top, 0])

    return main


SYNC = {"tl.ascend_auto_sync": True}


@pytest.mark.parametrize(
    "name",
    [
        "optimise",
        "drop_barriers",
        "hoist_loads",
        "loop_over_blocks",
        "merge_rows",
        "multi_buffer",
        "avoid_bank_conflicts",
    ],
)
def test_a_pass_can_be_switched_off_and_changes_no_bit(name):
    rng = np.random.default_rng(0)
    x, w = rng.random((1600, 64), np.float32), rng.random(64, np.float32)
    with_it = tilelang.compile(normalised_rows(), out_idx=-1, pass_configs=SYNC)
    without = tilelang.compile(
        normalised_rows(), out_idx=-1, pass_configs={**SYNC, f"ascendtile.{name}": False}
    )
    assert with_it.get_kernel_source() != without.get_kernel_source() and name not in remarks(without)
    np.testing.assert_array_equal(with_it(x, w), without(x, w))
    np.testing.assert_allclose(with_it(x, w), x / x.sum(1, keepdims=True) * w, rtol=1e-5)
    if name == "optimise":
        assert with_it.profile(x, w).time_us < without.profile(x, w).time_us


def test_operands_are_laid_out_in_different_banks():
    @T.prim_func
    def main(X: T.Tensor((4, 8192), "float32"), Y: T.Tensor((4, 8192), "float32")):
        with T.Kernel(1, threads=1):
            x, y = T.alloc_ub(8192, "float32"), T.alloc_ub(8192, "float32")
            for k in range(4):
                T.copy(X[k, :], x)
                for j in T.Parallel(8192):
                    y[j] = T.sigmoid(x[j] * 2) * x[j]
                T.copy(y, Y[k, :])

    def profile(is_on):
        kernel = tilelang.compile(main, out_idx=-1, pass_configs={"ascendtile.avoid_bank_conflicts": is_on})
        return kernel.profile(np.zeros((4, 8192), np.float32))

    with_it, without = profile(True), profile(False)
    lost = [sum(it.conflict_us for it in each.instructions) for each in (with_it, without)]
    assert lost[0] < lost[1] / 4 and with_it.time_us < without.time_us
    # UB has room for the function's temporary, so it takes the tile in one piece.
    assert [it.count for it in with_it.instructions if it.name == "Exp"] == [4]


def test_hand_synchronised_kernels_are_left_as_written():
    assert not remarks(tilelang.lower(normalised_rows()))


def test_rows_that_depend_on_each_other_are_not_merged():
    @T.prim_func
    def main(X: T.Tensor((8, 32), "float32"), Y: T.Tensor((8, 32), "float32")):
        with T.Kernel(1, threads=1):
            x = T.alloc_ub((8, 32), "float32")
            T.copy(X, x)
            for row in range(1, 8):
                T.tile.add(x[row, :], x[row, :], x[row - 1, :])
            T.copy(x, Y)

    x = whole_numbers(8, 32)
    np.testing.assert_array_equal(tilelang.compile(main, out_idx=1)(x), np.cumsum(x, 0))


def test_the_cores_overlap_across_iterations():
    func = flash_attention_kernel.__wrapped__(24, 64, 1024, 64, 64, 64, 0.125)
    q, k, v = (
        whole_numbers(24, rows, 64, dtype=np.float16, seed=n) / 4 for n, rows in enumerate((64, 1024, 1024))
    )
    fast = tilelang.compile(func, out_idx=-1)
    slow = tilelang.compile(func, out_idx=-1, pass_configs={"ascendtile.overlap_cores": False})
    np.testing.assert_array_equal(fast(q, k, v), slow(q, k, v))
    assert fast.profile(q, k, v).time_us < 0.75 * slow.profile(q, k, v).time_us


def test_bands_of_blocks_cover_the_grid(monkeypatch):
    monkeypatch.setattr("ascendtile.passes.optimise.order_blocks._L2_SHARE", 2e-5)
    kernel = tilelang.compile(matmul(96, 7 * 16, 48, 16), out_idx=-1)
    assert "bands of 3 columns" in remarks(kernel)
    a, b = whole_numbers(96, 48, dtype=np.float16), whole_numbers(48, 112, dtype=np.float16)
    np.testing.assert_array_equal(kernel(a, b), a.astype(np.float32) @ b)


def test_only_large_tensors_that_are_read_once_bypass_l2():
    def scaled(rows):
        @T.prim_func
        def main(
            X: T.Tensor((rows, 4096), "float32"),
            W: T.Tensor((2, 4096), "float32"),
            Y: T.Tensor((rows, 4096), "float32"),
        ):
            with T.Kernel(rows // 2) as (cid, vid):
                for j in T.Parallel(4096):
                    Y[cid * 2 + vid, j] = X[cid * 2 + vid, j] * W[cid % 2, j]

        return tilelang.lower(main)

    assert [tensor.name for tensor in scaled(16384).lowered.kernel.uncached] == ["X"]
    assert (
        "X.SetL2CacheHint" in scaled(16384).kernel_source and "SetL2CacheHint" not in scaled(64).kernel_source
    )


def test_a_hoist_that_would_overflow_is_given_up():
    @T.prim_func
    def main(W: T.Tensor(30000, "float32"), Y: T.Tensor((2, 2, 30000), "float32")):
        with T.Kernel(1, threads=1):
            w, z = T.alloc_ub(30000, "float32"), T.alloc_ub(30000, "float32")
            for k in range(2):
                T.copy(W, w)
                T.copy(w, Y[k, 0, :])
                T.tile.fill(z, k)
                T.copy(z, Y[k, 1, :])

    artifact = tilelang.lower(main)
    assert "hoist_loads: held back" in remarks(artifact)
    assert len([i for i in instructions(artifact, ir.For)[0].body if isinstance(i, ir.Instr)]) == 4


def test_a_core_does_not_run_ahead_of_a_recurrence():
    """Each iteration's first product needs the last iteration's second, by way of the vector cores."""

    @T.prim_func
    def main(
        X: T.Tensor((32, 32), "float16"), P: T.Tensor((32, 32), "float16"), Y: T.Tensor((32, 32), "float16")
    ):
        with T.Kernel(1, threads=2):
            p, first, second = (T.alloc_L1((32, 32), "float16") for _ in range(3))
            once, twice = (T.alloc_L0C((32, 32), "float32") for _ in range(2))
            state, half_way, answer = (T.alloc_ub((32, 32), "float16") for _ in range(3))
            T.copy(P, p)
            T.copy(X, state)
            for _ in range(7):
                T.copy(state, first)
                T.gemm_v0(first, p, once, init=True)
                T.copy(once, half_way)
                T.copy(half_way, second)
                T.gemm_v0(second, p, twice, init=True)
                T.copy(twice, answer)
                T.tile.add(state, answer, 1)
            T.copy(state, Y)

    x, shift = whole_numbers(32, 32, dtype=np.float16), np.roll(np.eye(32, dtype=np.float16), 1, 1)
    np.testing.assert_array_equal(tilelang.compile(main, out_idx=-1)(x, shift), np.roll(x, 14, 1) + 7)
