"""Parts of a matrix in L1, halves of a cube tile, and what passes between cores through GM."""

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from kernel_rig import refused, whole_numbers

SQUARE = T.Tensor((32, 32), "float16")
EYE = np.eye(32, dtype=np.float16)


def shown(fill, iterations=1, configs=None):
    """What `fill(X, a, k)` leaves in `a` in each iteration, and the X that it is given."""

    @T.prim_func
    def main(X: T.Tensor((80, 32), "float16"), Eye: SQUARE, Y: T.Tensor((iterations, 32, 32), "float32")):
        with T.Kernel(1):
            a, eye, c = (
                T.alloc_L1((32, 32), "float16"),
                T.alloc_L1((32, 32), "float16"),
                T.alloc_L0C((32, 32), "float32"),
            )
            T.copy(Eye, eye)
            for k in T.serial(iterations):
                fill(X, a, k)
                T.gemm_v0(a, eye, c, init=True)
                T.copy(c, Y[k, :, :])

    x = whole_numbers(80, 32, dtype=np.float16) + 5
    return tilelang.compile(main, out_idx=-1, pass_configs=configs)(x, EYE), x


@pytest.mark.parametrize(
    "parts",
    [
        [np.s_[0:32, 0:32], np.s_[0:5, 0:32]],
        [np.s_[0:32, 16:32], np.s_[0:32, 0:16]],
        [np.s_[20:30, 0:32], np.s_[0:7, 0:16]],
        [np.s_[16:24, 16:32]],
        [np.s_[0:9, 0:20]],
    ],
)
def test_slices_keep_the_rest_and_the_unwritten_is_zero(parts):
    @T.macro
    def fill(X, a, k):
        for at, (rows, cols) in enumerate(parts):
            T.copy(X[rows.start + 40 * at : rows.stop + 40 * at, cols], a[rows, cols])

    (got,), x = shown(fill)
    want = np.zeros((32, 32))
    for at, part in enumerate(parts):
        want[part] = x[40 * at :][part]
    np.testing.assert_array_equal(got, want)


def test_a_slice_keeps_what_an_earlier_iteration_loaded():
    @T.macro
    def fill(X, a, k):
        if k == 0:
            T.copy(X[0, 0], a)
        T.copy(X[40 : 44 + k, :], a[0 : 4 + k, :])

    got, x = shown(fill, 3)
    np.testing.assert_array_equal(got, [np.vstack([x[40 : 44 + k], x[4 + k : 32]]) for k in range(3)])


@pytest.mark.parametrize("is_apart", [False, True])
def test_a_tail_has_zeros_behind_it(is_apart):
    @T.macro
    def fill(X, a, k):
        if not is_apart:
            rows = T.min(32, 80 - k * 32)
            T.copy(X[k * 32 : k * 32 + rows, :], a[0:rows, :])
        elif k < 2:
            T.copy(X[k * 32, 0], a)
        else:
            T.copy(X[64:80, :], a[0:16, :])

    got, x = shown(fill, 3)
    np.testing.assert_array_equal(got.reshape(96, 32), np.pad(x, ((0, 16), (0, 0))))


def test_a_part_that_only_early_iterations_load_is_kept():
    @T.macro
    def fill(X, a, k):
        T.copy(X[k * 16 : k * 16 + 16, :], a[0:16, :])
        if k < 1:
            T.copy(X[64:80, :], a[16:32, :])

    got, x = shown(fill, 3)
    np.testing.assert_array_equal(got, [np.vstack([x[k * 16 :][:16], x[64:]]) for k in range(3)])


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_splice_that_is_skipped_at_an_edge_leaves_zeros(is_kept):
    @T.macro
    def fill(X, a, k):
        T.copy(X[k * 32 : k * 32 + 16, :], a[0:16, :])
        if (k == 0) if is_kept else (k * 32 + 16 < 80):
            T.copy(X[k * 32 + 16 : k * 32 + 32, :], a[16:32, :])

    got, x = shown(fill, 3)
    want = np.pad(x, ((0, 16), (0, 0))).reshape(3, 32, 32)
    if is_kept:
        want[:, 16:] = x[16:32]
    np.testing.assert_array_equal(got, want)


def test_a_slice_that_would_clear_the_rest_of_a_block_is_refused():
    @T.macro
    def fill(X, a, k):
        T.copy(X[0, 0], a)
        T.copy(X[40:72, 0:20], a[:, 0:20])  # here

    with refused("misaligned", "would clear what follows it in a"):
        shown(fill)


@pytest.mark.parametrize("half", [(16, 32), (32, 16)])
def test_each_vector_core_has_its_own_half_both_ways(half):
    @T.prim_func
    def main(X: SQUARE, Eye: SQUARE, Y: T.Tensor((32, 32), "float32")):
        with T.Kernel(1) as (_, vid):
            a, eye, c = (
                T.alloc_L1((32, 32), "float16"),
                T.alloc_L1((32, 32), "float16"),
                T.alloc_L0C((32, 32), "float32"),
            )
            x, y = T.alloc_ub(half, "float16"), T.alloc_ub(half, "float32")
            row, col = vid * (32 - half[0]), vid * (32 - half[1])
            T.copy(X[row, col], x)
            T.copy(x, a)
            T.copy(Eye, eye)
            T.gemm_v0(eye, a, c, init=True)
            T.copy(c, y)
            T.copy(y, Y[row, col])

    x = whole_numbers(32, 32, dtype=np.float16)
    np.testing.assert_array_equal(tilelang.compile(main, out_idx=-1)(x, EYE[::-1].copy()), x[::-1])


@pytest.mark.parametrize(("rows", "threads"), [(8, None), (16, 1), (16, 2)])
def test_any_other_part_of_an_accumulator_must_be_named(rows, threads):
    @T.prim_func
    def main(X: SQUARE, Y: T.Tensor((rows, 32), "float32")):
        with T.Kernel(1, threads=threads):
            a, c, y = (
                T.alloc_L1((32, 32), "float16"),
                T.alloc_L0C((32, 32), "float32"),
                T.alloc_ub((rows, 32), "float32"),
            )
            T.copy(X, a)
            T.gemm_v0(a, a, c, init=True)
            T.copy(c, y)  # here
            T.copy(y, Y)

    with refused("shape", "cannot copy c"):
        tilelang.compile(main)


@pytest.mark.parametrize("how", ["column", "store", "row", "element"])
def test_a_bare_index_beside_a_slice_names_no_tile(how):
    with refused("shape", "is one (column|row)"):

        @T.prim_func
        def main(X: T.Tensor((64, 64), "float32")):
            with T.Kernel(2) as (cid, _):
                x = T.alloc_ub((32, 32), "float32")
                if how == "column":
                    T.copy(X[0:32, 5], x)  # here
                elif how == "store":
                    T.copy(x, X[0:32, cid * 32])  # here
                elif how == "row":
                    T.copy(X[cid * 32, 0:32], x)  # here
                else:
                    T.copy(X[0:1, cid * 32], x[0, :])  # here


def test_one_column_can_be_asked_for():
    @T.prim_func
    def main(X: T.Tensor((8, 64), "float32"), Y: T.Tensor((8, 8), "float32"), Z: T.Tensor((8,), "float32")):
        with T.Kernel(1, threads=1):
            x, line = T.alloc_ub((8, 8), "float32"), T.alloc_ub((8,), "float32")
            T.copy(X[:, 5:6], x)
            T.copy(X[:, 5], line)
            T.copy(x, Y)
            T.copy(line, Z)

    y, z = tilelang.compile(main, out_idx=[1, 2])(x := whole_numbers(8, 64))
    np.testing.assert_array_equal(y, np.pad(x[:, 5:6], ((0, 0), (0, 7))))
    np.testing.assert_array_equal(z, x[:, 5])


def test_a_workspace_that_is_passed_in_and_read_first_is_in_doubt():
    @T.prim_func
    def main(X: SQUARE, my_workspace: T.Tensor((32, 32), "float32"), Y: T.Tensor((32, 32), "float32")):
        with T.Kernel(1) as (_, vid):
            a, c, y = (
                T.alloc_L1((32, 32), "float16"),
                T.alloc_L0C((32, 32), "float32"),
                T.alloc_ub((16, 32), "float32"),
            )
            T.copy(my_workspace[vid * 16, 0], y)  # here
            T.copy(y, Y[vid * 16, 0])
            T.copy(X, a)
            T.gemm_v0(a, a, c, init=True)
            T.copy(c, my_workspace)

    with refused("argument", "named as a workspace"):
        tilelang.compile(main, out_idx=-1)
    x = whole_numbers(32, 32, dtype=np.float16)
    np.testing.assert_array_equal(tilelang.compile(main, out_idx=-1, workspace_idx=1)(x), x @ x)


@pytest.mark.parametrize("how", ["sync_all", "flags"])
def test_a_scalar_store_reaches_the_core_that_waits_for_it(how):
    @T.macro
    def barrier():
        if how == "sync_all":
            T.sync_all()
        else:
            with T.Scope("V"):
                T.set_cross_flag("MTE3", 0, mode=1)
                T.wait_cross_flag(0)

    @T.prim_func
    def main(Mail: T.Tensor((4, 16), "int32"), Y: T.Tensor((4, 16), "int32")):
        with T.Kernel(2) as (cid, vid):
            me, peer = cid * 2 + vid, cid * 2 + 1 - vid
            Y[me, 0] = Mail[peer, 1]  # This brings the peer's line into the cache.
            barrier()
            Mail[me, 0] = me + 10
            barrier()
            Y[me, 1] = Mail[peer, 0]

    y = np.zeros((4, 16), np.int32)
    tilelang.compile(main)(np.ones((4, 16), np.int32), y)
    assert y[:, :2].tolist() == [[1, 11], [1, 10], [1, 13], [1, 12]]
