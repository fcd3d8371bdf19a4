"""Work that only one kind of core can do, or that only one vector core gets to."""

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from kernel_rig import refused, whole_numbers

import ascendtile


@pytest.mark.parametrize("schedule", ["ordered", "random"])
def test_a_scalar_store_that_the_cube_core_cannot_compute_is_made_once(schedule):
    @T.prim_func
    def main(
        S: T.Tensor((2, 16), "float32"), L: T.Tensor((2, 16), "float32"), Y: T.Tensor((4, 8), "float32")
    ):
        with T.Kernel(2) as (cid, vid):
            y = T.alloc_ub(8, "float32")
            for _ in range(2):
                S[cid, 0] = T.sqrt(S[cid, 0])
                T.tile.fill(y, S[cid, 0])
            T.copy(y, Y[cid * 2 + vid, :])
            if T.exp(T.cast(cid, "float32")) > 2:
                L[cid, 0] = T.log(T.cast(cid + 1, "float32"))

    s, logs, y = (np.zeros(shape, np.float32) for shape in ((2, 16), (2, 16), (4, 8)))
    s[:, 0] = 16, 81
    with ascendtile.checking(schedule=schedule, seed=1) as findings:
        tilelang.compile(main)(s, logs, y)
    assert not findings
    assert s[:, 0].tolist() == [2, 3]
    assert (y.T == [2, 2, 3, 3]).all()
    np.testing.assert_allclose(logs[:, 0], np.log([1, 2]), rtol=1e-6)


def product_for(wanted):
    @T.prim_func
    def main(A: T.Tensor((16, 16), "float16"), C: T.Tensor((16, 16), "float32")):
        with T.Kernel(1) as (_, vid):
            a, c = T.alloc_L1((16, 16), "float16"), T.alloc_L0C((16, 16), "float32")
            if vid == wanted:
                T.copy(A, a)  # here
                T.gemm_v0(a, a, c, init=True)
                T.copy(c, C)

    return main


def test_the_cube_core_follows_the_branches_of_the_first_vector_core():
    a = whole_numbers(16, 16, dtype=np.float16)
    np.testing.assert_array_equal(tilelang.compile(product_for(0), out_idx=-1)(a), a @ a)
    with refused("unsupported", "would never do this work"):
        tilelang.compile(product_for(1))


def test_a_handover_that_only_one_vector_core_gets_to_is_refused():
    @T.prim_func
    def main(A: T.Tensor((16, 16), "float16"), C: T.Tensor((16, 16), "float32")):
        with T.Kernel(1) as (_, vid):
            a, c = T.alloc_L1((16, 16), "float16"), T.alloc_L0C((16, 16), "float32")
            x = T.alloc_ub((16, 16), "float16")
            if vid == 0:
                T.copy(A, x)
                T.copy(x, a)  # here
                T.gemm_v0(a, a, c, init=True)
                T.copy(c, C)

    with refused("unsupported", "only one vector core may get here"):
        tilelang.compile(main)


@pytest.mark.parametrize("scopes", ["CV", "VC"])
def test_loops_that_are_written_apart_may_both_end_early(scopes):
    @T.macro
    def multiply(A, W, a, c, n):
        for k in range(6):
            if k >= n:
                break
            T.copy(A[k, 0, 0], a)
            T.gemm_v0(a, a, c, init=True)
            T.copy(c, W)

    @T.macro
    def store(W, Y, x, n, vid):
        for k in range(6):
            if k >= n:
                break
            T.copy(W[vid * 8, 0], x)
            T.copy(x, Y[k, vid * 8, 0])

    @T.prim_func
    def main(
        A: T.Tensor((6, 16, 16), "float16"),
        W: T.Tensor((16, 16), "float32"),
        Y: T.Tensor((6, 16, 16), "float32"),
        n: T.int32,
    ):
        with T.Kernel(1) as (_, vid):
            a, c = T.alloc_L1((16, 16), "float16"), T.alloc_L0C((16, 16), "float32")
            x = T.alloc_ub((8, 16), "float32")
            for scope in scopes:
                with T.Scope(scope):
                    multiply(A, W, a, c, n) if scope == "C" else store(W, Y, x, n, vid)

    a = np.random.default_rng(0).integers(-3, 4, (6, 16, 16)).astype(np.float16)
    y = np.zeros(a.shape, np.float32)
    with ascendtile.checking(cce_auto_sync=False) as findings:
        tilelang.compile(main, workspace_idx=[1])(a, y, 4)
    assert not findings
    np.testing.assert_array_equal(y[:4], a[:4] @ a[:4])
    assert not y[4:].any()


def test_a_piece_that_ub_places_in_a_loaded_buffer_is_refused():
    @T.prim_func
    def main(A: T.Tensor((32, 16), "float16"), R: T.Tensor(8, "int32"), Y: T.Tensor((32, 32), "float32")):
        with T.Kernel(1, threads=1):
            a, c = T.alloc_L1((32, 16), "float16"), T.alloc_L0C((32, 32), "float32")
            x, rows = T.alloc_ub((8, 16), "float16"), T.alloc_ub(8, "int32")
            T.copy(A, a)
            T.copy(A[0, 0], x)
            T.copy(R, rows)
            row = rows[0]
            T.copy(x, a[row : row + 8, :])  # here
            T.gemm_v0(a, a, c, transpose_B=True, init=True)
            T.copy(c, Y)

    with refused("unsupported", "cannot tell which part of a"):
        tilelang.compile(main)
