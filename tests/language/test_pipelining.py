"""Loops overlap their iterations with partial loads, hand-written sync and a full L0C, or say why not."""

import warnings

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from kernel_rig import instructions, remarks

from ascendtile import KernelWarning, ir
from ascendtile.hardware import Pipe

RNG = np.random.default_rng(0)
COUNTS = np.array([8, 3, 0, 5, 1, 7], np.int32)


def slow_warnings(func, **pass_configs):
    configs = {f"ascendtile.{name}": value for name, value in pass_configs.items()}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        tilelang.lower(func, pass_configs=configs)
    return [str(warning.message) for warning in caught]


def runs_ahead(kernel, reader):
    """Whether the loads wait for their reader on ids that alternate, and so for the iteration before last."""
    flags = instructions(kernel, ir.Flag)
    return any((f.source, f.target) == (reader, Pipe.MTE2) and isinstance(f.id, ir.Expr) for f in flags)


def ragged(use):
    @T.prim_func
    def main(X: T.Tensor((6, 8, 64), "float32"), N: T.Tensor(6, "int32"), Y: T.Tensor((6, 8, 64), "float32")):
        with T.Kernel(1, threads=1):
            x, y = T.alloc_ub((8, 64), "float32"), T.alloc_ub((8, 64), "float32")
            sums, totals = T.alloc_ub(8, "float32"), T.alloc_ub(64, "float32")
            T.tile.fill(x, 1.0)
            T.tile.fill(y, 0.0)
            for k in T.Pipelined(6, num_stages=2):
                n = N[k]
                if use == "columns":
                    T.copy(X[k, :, : n * 8], x[:, : n * 8])
                elif use == "gathered":
                    for row in range(n):
                        T.copy(X[k, row, :], x[row, :])
                else:
                    T.copy(X[k, :n, :], x[:n, :])
                if use == "same part":
                    T.tile.mul(y[:n, :], x[:n, :], 2.0)
                elif use == "row sums":
                    T.reduce_sum(x, sums, dim=-1)
                    for i, j in T.Parallel(8, 64):
                        y[i, j] = x[i, j] * 2 + sums[i]
                elif use == "column sums":
                    T.reduce_sum(x, totals, dim=0)
                    T.tile.broadcast(y, totals, axis=0)
                elif use == "carried":
                    T.tile.add(y, y, x)
                else:
                    T.tile.mul(y, x, 2.0)
                if use == "columns":
                    T.copy(y[:, : n * 8], Y[k, :, : n * 8])
                elif use == "stored whole":
                    T.copy(y, Y[k, :, :])
                else:
                    T.copy(y[:n, :], Y[k, :n, :])

    return main


def ragged_meaning(use, tiles):
    x, y, out = np.ones((8, 64), np.float32), np.zeros((8, 64), np.float32), np.zeros_like(tiles)
    for k, n in enumerate(COUNTS):
        part = np.s_[:, : n * 8] if use == "columns" else np.s_[:n]
        x[part] = tiles[k][part]
        results = {
            "row sums": x * 2 + x.sum(1, keepdims=True),
            "column sums": x * 0 + x.sum(0),
            "carried": y + x,
        }
        y, stored = results.get(use, x * 2), np.s_[:] if use == "stored whole" else part
        out[k][stored] = y[stored]
    return out


@pytest.mark.filterwarnings("ignore:.*does not load x ahead")
@pytest.mark.parametrize(
    "use",
    ["same part", "whole tile", "columns", "gathered", "row sums", "column sums", "carried", "stored whole"],
)
def test_a_partial_load_has_stages_unless_its_leftovers_are_seen(use):
    tiles = RNG.integers(-9, 9, (6, 8, 64)).astype(np.float32)
    kernel, out = tilelang.compile(ragged(use)), np.zeros_like(tiles)
    kernel(tiles, COUNTS, out)
    np.testing.assert_array_equal(out, ragged_meaning(use, tiles))
    is_seen = use in ("column sums", "carried", "stored whole")
    assert ("x has 2 stages" in remarks(kernel)) != is_seen
    assert is_seen or runs_ahead(kernel, Pipe.V)
    assert any("does not load x ahead" in text for text in slow_warnings(ragged(use))) == is_seen


def test_a_table_that_is_loaded_in_part_keeps_the_rest_for_its_lookups():
    @T.prim_func
    def main(
        X: T.Tensor((6, 64), "float32"), K: T.Tensor((8, 64), "int32"), Y: T.Tensor((6, 8, 32), "float32")
    ):
        with T.Kernel(1, threads=1):
            table, k, y = (
                T.alloc_ub(64, "float32"),
                T.alloc_ub((8, 64), "int32"),
                T.alloc_ub((8, 64), "float32"),
            )
            T.copy(K, k)
            T.copy(X[0, :], table)
            for step in range(6):
                T.copy(X[step, :32], table[:32])
                for i, j in T.Parallel(8, 64):
                    y[i, j] = table[k[i, j]]
                T.copy(y[:, :32], Y[step, :, :])

    x, k = RNG.standard_normal((6, 64), np.float32), RNG.integers(0, 64, (8, 64), np.int32)
    tables = np.where(np.arange(64) < 32, x, x[0])
    np.testing.assert_array_equal(tilelang.compile(main, out_idx=-1)(x, k), tables[:, k[:, :32]])


def test_a_partial_load_of_l1_has_stages_and_zeros_around_it():
    @T.prim_func
    def main(
        A: T.Tensor((6, 48, 48), "float16"), N: T.Tensor(6, "int32"), C: T.Tensor((6, 48, 48), "float32")
    ):
        with T.Kernel(1, threads=1):
            a, c = T.alloc_L1((48, 48), "float16"), T.alloc_L0C((48, 48), "float32")
            for k in range(6):
                rows, cols = N[k] * 6, N[5 - k] * 6
                T.copy(A[k, :rows, :cols], a[:rows, :cols])
                T.gemm_v0(a, a, c, transpose_B=True, init=True)
                T.copy(c, C[k, :, :])

    a, kernel = RNG.integers(-4, 4, (6, 48, 48)).astype(np.float16), tilelang.compile(main, out_idx=-1)
    inside = np.arange(48) < COUNTS[:, None] * 6
    kept = (a * inside[:, :, None] * inside[::-1, None, :]).astype(np.float32)
    np.testing.assert_array_equal(kernel(a, COUNTS), kept @ kept.transpose(0, 2, 1))
    assert "a has 2 stages" in remarks(kernel) and runs_ahead(kernel, Pipe.MTE1)


def by_hand(sync, stages, size=4096, steps=8):
    @T.prim_func
    def main(X: T.Tensor((8, size), "float32"), Y: T.Tensor((9, size), "float32")):
        with T.Kernel(1, threads=1):
            x, y = T.alloc_ub(size, "float32"), T.alloc_ub(size, "float32")
            total = T.alloc_ub(size, "float32")
            T.tile.fill(total, 0.0)
            if sync != "barriers":
                T.set_flag("v", "mte2", 0)
                T.set_flag("mte3", "v", 0)
            for k in T.Pipelined(steps, num_stages=stages):
                if sync == "barriers":
                    T.copy(X[k, :], x)
                    T.barrier_all()
                    T.tile.add(total, total, x)
                    T.tile.mul(y, x, 3.0)
                    T.barrier_all()
                    T.copy(y, Y[k, :])
                else:
                    if sync == "flags" or k > 0:
                        T.wait_flag("v", "mte2", 0)
                    T.copy(X[k, :], x)
                    T.set_flag("mte2", "v", 0)
                    T.wait_flag("mte2", "v", 0)
                    T.wait_flag("mte3", "v", 0)
                    T.tile.add(total, total, x)
                    T.tile.mul(y, x, 3.0)
                    T.set_flag("v", "mte2", 0)
                    T.set_flag("v", "mte3", 0)
                    T.wait_flag("v", "mte3", 0)
                    T.copy(y, Y[k, :])
                    T.set_flag("mte3", "v", 0)
            if sync != "barriers":
                T.wait_flag("v", "mte2", 0)
                T.wait_flag("mte3", "v", 0)
            T.copy(total, Y[8, :])

    return main


@pytest.mark.parametrize("sync", ["barriers", "flags"])
def test_a_loop_that_is_synchronised_by_hand_is_pipelined(sync):
    x = RNG.integers(-9, 9, (8, 4096)).astype(np.float32)
    plain, pipelined = (tilelang.compile(by_hand(sync, stages), out_idx=-1) for stages in (0, 3))
    np.testing.assert_array_equal(pipelined(x), np.vstack([x * 3, x.sum(0)]))
    assert "x has 3 stages" in remarks(pipelined) and not slow_warnings(by_hand(sync, 3))
    assert pipelined.profile(x).time_us < 0.9 * plain.profile(x).time_us


def test_the_cores_overlap_in_a_loop_that_is_synchronised_by_hand():
    @T.prim_func
    def main(A: T.Tensor((6, 64, 64), "float16"), Y: T.Tensor((6, 64, 64), "float32")):
        with T.Kernel(1, threads=1):
            a, c, x = (
                T.alloc_L1((64, 64), "float16"),
                T.alloc_L0C((64, 64), "float32"),
                T.alloc_ub((64, 64), "float32"),
            )
            for k in T.Pipelined(6, num_stages=2):
                T.copy(A[k, :, :], a)
                T.gemm_v0(a, a, c, init=True)
                T.copy(c, x)
                T.barrier_all()
                T.tile.mul(x, x, 2.0)
                T.barrier_all()
                T.copy(x, Y[k, :, :])
                T.barrier_all()

    a, kernel = RNG.integers(-4, 4, (6, 64, 64)).astype(np.float16), tilelang.compile(main, out_idx=-1)
    np.testing.assert_array_equal(kernel(a), a.astype(np.float32) @ a.astype(np.float32) * 2)
    assert kernel.artifact.lowered.kernel.workspaces[0].shape[0] == 4 and "x has 2 stages" in remarks(kernel)


@pytest.mark.parametrize(
    ("func", "switches", "expected"),
    [
        (by_hand("unpaired", 2), {}, "flag 0 from V to MTE2 may pair with one outside it"),
        (by_hand("barriers", 2, size=14336), {}, "x has 1 stage in this loop, not 2, as UB has no room"),
        (by_hand("barriers", 4, size=9216), {}, "x has 3 stages in this loop, not 4"),
        (by_hand("barriers", 6), {}, "write num_stages=4"),
        (by_hand("barriers", 0), {"multi_buffer": True}, "ascendtile.multi_buffer cannot act"),
        (by_hand("barriers", 2, size=14336, steps=1), {}, None),
        (by_hand("barriers", 4, steps=2), {}, None),
    ],
)
def test_what_was_asked_for_and_not_done_draws_one_warning(func, switches, expected):
    found = slow_warnings(func, **switches)
    assert len(found) == bool(expected) and all(expected in text and __file__ in text for text in found)


def full_accumulator(m, n, k):
    @T.prim_func
    def main(A: T.Tensor((m, k), "float16"), B: T.Tensor((k, n), "float16"), C: T.Tensor((m, n), "float32")):
        with T.Kernel(1, threads=1):
            a, b = T.alloc_L1((128, 128), "float16"), T.alloc_L1((128, 256), "float16")
            c = T.alloc_L0C((128, 256), "float32")
            for i, j in T.grid(T.ceildiv(m, 128), T.ceildiv(n, 256)):
                for step in range(T.ceildiv(k, 128)):
                    T.copy(A[i * 128, step * 128], a)
                    T.copy(B[step * 128, j * 256], b)
                    T.gemm_v0(a, b, c, init=step == 0)
                T.copy(c, C[i * 128, j * 256])

    return main


@pytest.mark.parametrize(("shape", "is_symbolic"), [((384, 512, 256), False), ((300, 600, 200), True)])
def test_a_full_accumulator_is_drained_behind_the_next_product(shape, is_symbolic):
    m, n, k = shape
    func = full_accumulator(*(map(T.symbolic, "mnk") if is_symbolic else shape))
    a, b = (RNG.integers(-4, 4, size).astype(np.float16) for size in ((m, k), (k, n)))
    kernel = tilelang.compile(func, out_idx=-1)
    without = tilelang.compile(func, out_idx=-1, pass_configs={"ascendtile.overlap_drain": False})
    np.testing.assert_array_equal(kernel(a, b), a.astype(np.float32) @ b.astype(np.float32))
    assert "c is drained behind" in remarks(kernel)
    assert kernel.profile(a, b).time_us < without.profile(a, b).time_us


def test_a_switch_that_is_held_back_warns_only_if_the_user_set_it():
    @T.prim_func
    def main(X: T.Tensor((8, 64), "float32"), Y: T.Tensor((8, 64), "float32")):
        with T.Kernel(1, threads=1):
            x, w = T.alloc_ub((9, 64), "float32"), T.alloc_ub(64, "float32")
            T.copy(X, x[:8, :])
            for row in range(8):
                T.tile.add(x[row, :], x[row, :], x[0, :])
            for k in T.Pipelined(8, stage=[0, 2, 2]):
                T.copy(X[0, :], w)
                T.tile.add(w, w, x[k, :])
                T.copy(w, Y[k, :])

    assert not slow_warnings(main) and "w has 3 stages" in remarks(tilelang.lower(main))
    rows, load = slow_warnings(main, merge_rows=True, hoist_loads=True)
    assert "merge_rows is held back" in rows and "for row in" in rows
    assert "hoist_loads is held back" in load and "T.copy(X[0, :], w)" in load


def test_a_schedule_that_is_ignored_warns():
    with pytest.warns(KernelWarning, match=r"test_pipelining.py.*ignores order and cross_interval"):

        @T.prim_func
        def main(X: T.Tensor((8,), "float32")):
            with T.Kernel(1):
                for k in T.Pipelined(8, num_stages=2, order=[1, 0], cross_interval=2):
                    X[k] = 0
