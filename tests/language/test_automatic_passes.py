"""Sync, memory planning and the split between the cores, and the switches that govern them."""

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from kernel_rig import instructions, refused, whole_numbers

import ascendtile
from ascendtile import ir

KEY = tilelang.PassConfigKey


def assert_always(kernel, arguments, want):
    """The result is right and the checker silent, in the default order and in random ones."""
    np.testing.assert_array_equal(kernel(*arguments), want)
    for seed in range(3):
        with ascendtile.checking(schedule="random", seed=seed) as findings:
            np.testing.assert_array_equal(kernel(*arguments), want)
        assert not findings


def running_sums():
    @T.prim_func
    def main(X: T.Tensor((9, 64), "float32"), iterations: T.int32, Y: T.Tensor((9, 64), "float32")):
        with T.Kernel(1, threads=1):
            x, y, total = (T.alloc_ub(64, "float32") for _ in range(3))
            T.tile.fill(total, 0)
            for k in T.serial(9):
                T.copy(total, Y[k, :])
            for k in T.Pipelined(iterations, num_stages=3):
                T.copy(X[k, :], x)
                if x[0] > 0:
                    T.tile.add(total, total, x)
                T.tile.mul(y, total, 2)
                T.copy(y, Y[k, :])

    return main


def test_sync_through_branches_and_back_edges_needs_no_full_barrier():
    kernel, x = tilelang.compile(running_sums(), out_idx=-1), whole_numbers(9, 64)
    for iterations in (0, 1, 2, 4, 9):
        want = 2 * np.cumsum(x * (x[:, :1] > 0), 0)
        want[iterations:] = 0
        assert_always(kernel, (x, iterations), want)
    assert all(barrier.pipe for barrier in instructions(kernel, ir.Barrier))


def test_upstream_defaults_leave_sync_to_the_user(monkeypatch):
    monkeypatch.setenv("ASCENDTILE_DEFAULTS", "upstream")
    assert instructions(tilelang.lower(running_sums(), pass_configs={KEY.TL_ASCEND_AUTO_SYNC: True}), ir.Flag)
    with pytest.raises(ascendtile.Error, match=r"error\[race\]"):
        tilelang.compile(running_sums(), out_idx=-1)(whole_numbers(9, 64), 2)


def test_dead_space_is_reused_but_not_what_a_later_iteration_needs():
    size = 14000

    @T.prim_func
    def main(X: T.Tensor((3, size), "float32"), Y: T.Tensor((3, size), "float32")):
        with T.Kernel(1, threads=1):
            carried, first = T.alloc_ub(size, "float32"), T.alloc_ub(size, "float32")
            second = T.alloc_ub(size, "float32")
            third = T.alloc_ub(size, "float32")  # here
            T.tile.fill(carried, 1)
            for k in range(3):
                T.copy(X[k, :], first)
                T.tile.add(carried, carried, first)
                T.tile.mul(second, carried, 2)
                T.tile.add(third, second, 1)
                T.copy(third, Y[k, :])

    x = whole_numbers(3, size)
    assert_always(tilelang.compile(main, out_idx=1), (x,), (np.cumsum(x, 0) + 1) * 2 + 1)
    with refused("overflow", "third does not fit in UB: 224,000 bytes"):
        tilelang.compile(main, pass_configs={KEY.TL_ASCEND_MEMORY_PLANNING: False})


@pytest.mark.parametrize("apart", [False, True], ids=["one loop", "cube loop first"])
def test_a_recurrence_between_the_cores(apart):
    """The vector cores feed the cube, and take its answer, through tiles that each iteration overwrites."""
    iterations = T.symbolic("iterations")

    @T.prim_func
    def main(
        X: T.Tensor((iterations, 32, 32), "float16"),
        B: T.Tensor((32, 32), "float16"),
        Y: T.Tensor((32, 32), "float32"),
        there: T.Tensor((32, 32), "float16"),
        back: T.Tensor((32, 32), "float32"),
    ):
        with T.Kernel(1) as (_, vid):
            a, b, c = (
                T.alloc_L1((32, 32), "float16"),
                T.alloc_L1((32, 32), "float16"),
                T.alloc_L0C((32, 32), "float32"),
            )
            x, part, total = (
                T.alloc_ub((16, 32), "float16"),
                T.alloc_ub((16, 32), "float32"),
                T.alloc_ub((16, 32), "float32"),
            )

            def send(k):
                T.copy(X[k, vid * 16, 0], x)
                T.tile.abs(x, x)
                T.copy(x, there[vid * 16, 0])

            def multiply():
                T.copy(there, a)
                T.gemm_v0(a, b, c, init=True)
                T.copy(c, back)

            def receive():
                T.copy(back[vid * 16, 0], part)
                T.tile.add(total, total, part)

            T.copy(B, b)
            T.tile.fill(total, 0)
            if apart:
                for _ in range(iterations):
                    multiply()
            for k in range(iterations):
                send(k)
                if not apart:
                    multiply()
                receive()
            T.copy(total, Y[vid * 16, 0])

    kernel, b = (
        tilelang.compile(main, out_idx=2, workspace_idx=[3, 4]),
        whole_numbers(32, 32, dtype=np.float16),
    )
    for count in (0, 1, 3, 5, 20):
        x = whole_numbers(count, 32, 32, dtype=np.float16)
        assert_always(kernel, (x, b), (abs(x).astype(np.float32) @ b).sum(0))


def test_a_producer_cannot_overrun_the_flags_counter():
    @T.prim_func
    def main(A: T.Tensor((40, 16, 16), "float16"), C: T.Tensor((40, 16, 16), "float32")):
        with T.Kernel(1, threads=2):
            a, c, x = (
                T.alloc_L1((16, 16), "float16"),
                T.alloc_L0C((16, 16), "float32"),
                T.alloc_ub((16, 16), "float32"),
            )
            for k in range(40):
                T.copy(A[k, :, :], a)
                T.gemm_v0(a, a, c, init=True)
                T.copy(c, C[k, :, :])
                T.copy(C[k, :, :], x)
                T.tile.add(x, x, 1)
                T.copy(x, C[k, :, :])

    a = whole_numbers(40, 16, 16, dtype=np.float16)
    assert_always(tilelang.compile(main, out_idx=1), (a,), a.astype(np.float32) @ a + 1)


def test_two_threads_share_rows_but_add_to_gm_once():
    @T.prim_func
    def main(
        X: T.Tensor((32, 16), "float32"), Y: T.Tensor((32, 16), "float32"), Total: T.Tensor(16, "float32")
    ):
        with T.Kernel(1, threads=2):
            x, y, sums = (
                T.alloc_shared((32, 16), "float32"),
                T.alloc_shared((32, 16), "float32"),
                T.alloc_shared(16, "float32"),
            )
            T.copy(X, x)
            T.reduce_sum(x, sums, dim=0)
            for row in range(32):
                T.tile.add(y[row, :], x[row, :], T.float32(row))
            T.copy(y, Y)
            T.tile.atomic_add(Total, sums)

    x, total = whole_numbers(32, 16), np.ones(16, np.float32)
    kernel = tilelang.compile(main, out_idx=1)
    np.testing.assert_array_equal(kernel(x, total), x + np.arange(32)[:, None])
    np.testing.assert_array_equal(total, x.sum(0) + 1)
    assert {buffer.name: buffer.shape for buffer in kernel.artifact.lowered.kernel.addresses}["y"] == (16, 16)


def test_padding_a_tail_does_not_hold_up_the_other_tiles():
    @T.prim_func
    def main(X: T.Tensor(1000, "float32"), Y: T.Tensor(1000, "float32")):
        with T.Kernel(1, threads=1):
            x, y = T.alloc_ub(64, "float32"), T.alloc_ub(64, "float32")
            for start in range(0, 1000, 64):
                T.copy(X[start], x)
                T.tile.abs(y, x)
                T.copy(y, Y[start])

    kernel, x = tilelang.compile(main, out_idx=1), whole_numbers(1000)
    assert_always(kernel, (x,), abs(x))
    (loop,) = instructions(kernel, ir.For)
    waits = [(str(s.source), str(s.target)) for s in loop.body if isinstance(s, ir.Flag) and s.wait]
    assert sorted(waits) == [("MTE2", "V"), ("MTE3", "V"), ("V", "MTE2"), ("V", "MTE3")]
