"""What pads a tail enters no maximum or minimum, unless it was asked for."""

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from kernel_rig import instructions, refused, whole_numbers

import ascendtile
from ascendtile import ir


def negative(*shape, dtype=np.float32):
    return whole_numbers(*shape, dtype=dtype) - 20


def row_peaks(step, cols=100, threads=1, configs=None):
    """`step(X, k, best)` takes the k-th 64 columns into each row's maximum."""

    @T.prim_func
    def main(X: T.Tensor((8, cols), "float32"), Y: T.Tensor((8,), "float32")):
        with T.Kernel(1, threads=threads):
            best = T.alloc_ub((8,), "float32")
            T.tile.fill(best, -1000)
            for k in T.serial(T.ceildiv(cols, 64)):
                step(X, k, best)
            T.copy(best, Y)

    return tilelang.compile(main, out_idx=-1, pass_configs=configs)


@T.macro
def directly(X, k, best):
    x = T.alloc_ub((8, 64), "float32")
    T.copy(X[0, k * 64], x)
    T.reduce_max(x, best, clear=False)


@T.macro
def after_arithmetic(X, k, best):
    x, narrow, peak = T.alloc_ub((8, 64), "float32"), T.alloc_ub((8, 64), "float16"), T.alloc_ub(8, "float16")
    T.copy(X[0, k * 64], x)
    for i, j in T.Parallel(8, 64):
        x[i, j] = 3 - (x[i, j] + 3)
    T.tile.cast(narrow, x, "CAST_RINT", 8 * 64)
    T.reduce_min(narrow, peak)
    for i in T.Parallel(8):
        best[i] = T.max(best[i], -T.cast(peak[i], "float32"))


@T.macro
def row_by_row(X, k, best):
    x = T.alloc_ub((8, 64), "float32")
    for i in T.serial(8):
        T.copy(X[i, k * 64 : k * 64 + 64], x[i, :])
    T.reduce_max(x, best, clear=False)


@T.macro
def in_stages(X, k, best):
    x = T.alloc_ub((2, 8, 64), "float32")
    T.copy(X[0, k * 64], x[k % 2, :, :])
    T.copy(X[0, 0], x[1 - k % 2, :, :])
    T.reduce_max(x[k % 2, :, :], best, clear=False)


@T.macro
def transposed(X, k, best):
    x, turned = T.alloc_ub((8, 64), "float32"), T.alloc_ub((64, 8), "float32")
    T.copy(X[0, k * 64], x)
    T.tile.transpose(turned, x)
    T.reduce_max(turned, best, dim=0, clear=False)


@T.macro
def by_scalars(X, k, best):
    x = T.alloc_ub((8, 64), "float32")
    T.copy(X[0, k * 64], x)
    for i in T.serial(8):
        peak = T.alloc_var("float32", init=best[i])
        for j in T.serial(64):
            value = x[i, j]
            if value > peak:
                peak = value
        best[i] = peak


@T.macro
def from_gm(X, k, best):
    for i, j in T.grid(8, 64):
        best[i] = T.max(best[i], X[i, k * 64 + j])


@T.macro
def by_sorting(X, k, best):
    x, pairs = T.alloc_ub((64,), "float32"), T.alloc_ub((8,), "float32")
    for i in T.serial(8):
        T.copy(X[i, k * 64], x)
        T.tile.topk(pairs, x, 4, 64)
        best[i] = T.max(best[i], pairs[0])


@T.macro
def through_scalar_code(X, k, best):
    x, y = T.alloc_ub((8, 64), "float32"), T.alloc_ub((8, 64), "float32")
    T.copy(X[0, k * 64], x)
    for i, j in T.grid(8, 64):
        y[i, j] = T.if_then_else(x[i, j] > 0, 7 * x[i, j], x[i, j])
    T.reduce_max(y, best, clear=False)


@T.macro
def through_a_selection(X, k, best):
    x, bits = T.alloc_ub((8, 64), "float32"), T.alloc_ub((8, 8), "uint8")
    T.copy(X[0, k * 64], x)
    T.tile.compare(bits, x, 0.0, "LT")
    T.tile.select(x, bits, x, 9.0, "VSEL_TENSOR_SCALAR_MODE")
    T.reduce_max(x, best, clear=False)


@T.macro
def by_folding_halves(X, k, best):
    x, half = T.alloc_ub((8, 64), "float32"), T.alloc_ub((8, 32), "float32")
    T.copy(X[0, k * 64], x)
    T.tile.max(half, x[:, :32], x[:, 32:])
    T.reduce_max(half, best, clear=False)


@T.macro
def by_pooling(X, k, best):
    x, pooled = T.alloc_ub((8, 64), "float32"), T.alloc_ub((8, 16), "float32")
    T.copy(X[0, k * 64], x)
    for i, j in T.Parallel(8, 16):
        pooled[i, j] = T.max(x[i, 4 * j], x[i, 4 * j + 1], x[i, 4 * j + 2], x[i, 4 * j + 3])
    T.reduce_max(pooled, best, clear=False)


@T.macro
def by_position(X, k, best):
    x = T.alloc_ub((8, 64), "float32")
    T.copy(X[0, k * 64], x)
    for i in T.serial(8):
        at = T.alloc_var("int32")
        for j in T.serial(64):
            if x[i, j] > x[i, at]:
                at = j
        best[i] = T.max(best[i], x[i, at])


@T.macro
def at_a_shared_address(X, k, best):
    x, other = T.alloc_ub((8, 64), "float32"), T.alloc_ub((8,), "float32")
    T.annotate_address({x: 4096, other: 4096})
    T.copy(X[0, k * 64], x)
    T.reduce_max(x, best, clear=False)
    T.copy(best, other)
    T.copy(other, best)


@T.macro
def by_groups(X, k, best):
    x, whole = T.alloc_ub((8, 64), "float32"), T.alloc_ub((8, 64), "int32")
    peaks = T.alloc_ub((8, 4), "int32")
    T.copy(X[0, k * 64], x)
    T.tile.cast(whole, x, "CAST_RINT", 8 * 64)
    T.tile.fill(peaks, -1000)
    for i, group, j in T.Parallel(8, 4, 16):
        peaks[i, group] = T.max(peaks[i, group], whole[i, group * 16 + j])
    for i, group in T.Parallel(8, 4):
        if peaks[i, group] > best[i]:
            best[i] = peaks[i, group]


@T.macro
def by_pairs_in_a_wider_tile(X, k, best):
    x, pooled = T.alloc_ub((8, 64), "float32"), T.alloc_ub((8, 64), "float32")
    T.copy(X[0, k * 64], x)
    for i, j in T.Parallel(8, 32):
        pooled[i, j] = T.max(x[i, 2 * j], x[i, 2 * j + 1])
    T.reduce_max(pooled[:, :32], best, clear=False)


@T.macro
def by_a_branch_that_stores(X, k, best):
    x, at = T.alloc_ub((8, 64), "float32"), T.alloc_ub(8, "int32")
    T.copy(X[0, k * 64], x)
    for i, j in T.grid(8, 64):
        if x[i, j] > best[i]:
            best[i] = x[i, j]
            at[i] = j


STEPS = [
    *(directly, after_arithmetic, row_by_row, in_stages, transposed, by_scalars, from_gm, by_sorting),
    *(through_scalar_code, through_a_selection, by_folding_halves, by_pooling, by_position),
    *(at_a_shared_address, by_groups, by_pairs_in_a_wider_tile, by_a_branch_that_stores),
]


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.__name__)
def test_a_maximum_leaves_the_padding_out(step):
    kernel = row_peaks(step, T.symbolic("n"), configs={"ascendtile.optimise": step is not row_by_row})
    for cols in (1, 64, 100, 131):
        x = negative(8, cols)
        x[3, -1] = -1
        np.testing.assert_array_equal(kernel(x), x.max(1))


def test_both_vector_cores_mask_their_own_rows():
    x = negative(8, 100)
    np.testing.assert_array_equal(row_peaks(directly, threads=2)(x), x.max(1))


def test_a_pad_value_and_a_mask_of_ones_own_are_obeyed():
    @T.macro
    def padded(X, k, best):
        x = T.alloc_ub((8, 64), "float32")
        T.copy(X[0, k * 64], x, pad_value=0)
        T.reduce_max(x, best, clear=False)

    @T.macro
    def masked(X, k, best):
        x = T.alloc_ub((8, 64), "float32")
        T.copy(X[0, k * 64], x)
        if k == 1:
            T.tile.fill(x[:, 36:], -3)
        T.reduce_max(x, best, clear=False)

    np.testing.assert_array_equal(row_peaks(padded)(negative(8, 100)), [0] * 8)
    np.testing.assert_array_equal(row_peaks(masked)(negative(8, 100)), [-3] * 8)


def test_whole_tiles_cost_nothing():
    assert not instructions(row_peaks(directly, 128), ir.If)


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_sum_beside_the_extremes_still_has_its_zeros(by_hand):
    def sync():
        return T.barrier_all() if by_hand else None

    @T.prim_func
    def main(X: T.Tensor((21, 16), "float32"), Y: T.Tensor((3, 16), "float32")):
        with T.Kernel(1, threads=1):
            x, low, high = (T.alloc_ub((8, 16), "float32") for _ in range(3))
            y = T.alloc_ub((3, 16), "float32")
            T.tile.fill(y, 0)
            T.tile.fill(low, 1000)
            T.tile.fill(high, -1000)
            for k in T.serial(3):
                sync()
                T.copy(X[(2 - k) * 8, 0], x)
                sync()
                T.tile.min(low, low, x)
                sync()
                T.tile.max(high, x, high)
                sync()
                T.reduce_sum(x, y[2, :], dim=0, clear=False)
            sync()
            T.reduce_min(low, y[0, :], dim=0)
            sync()
            T.reduce_max(high, y[1, :], dim=0)
            sync()
            T.copy(y, Y)

    x = negative(21, 16) * np.float32([1, -1] * 8)
    np.testing.assert_array_equal(tilelang.compile(main, out_idx=-1)(x), [x.min(0), x.max(0), x.sum(0)])


@pytest.mark.parametrize("exp", [T.exp, lambda x: T.exp2(x * np.log2(np.e))], ids=["exp", "exp2"])
def test_a_softmax_over_scores_of_padded_keys(exp):
    @T.prim_func
    def main(
        Q: T.Tensor((32, 16), "float16"), K: T.Tensor((21, 16), "float16"), P: T.Tensor((32, 21), "float32")
    ):
        with T.Kernel(1) as (_, vid):
            q, k, product = (
                T.alloc_L1((32, 16), "float16"),
                T.alloc_L1((32, 16), "float16"),
                T.alloc_L0C((32, 32), "float32"),
            )
            scores, line = T.alloc_ub((16, 32), "float32"), T.alloc_ub((16,), "float32")
            T.copy(Q, q)
            T.copy(K[0, 0], k)
            T.gemm_v0(q, k, product, transpose_B=True, init=True)
            T.copy(product, scores)
            T.reduce_max(scores, line)
            for i, j in T.Parallel(16, 32):
                scores[i, j] = exp(scores[i, j] - line[i])
            T.reduce_sum(scores, line)
            for i, j in T.Parallel(16, 32):
                scores[i, j] /= line[i]
            T.copy(scores, P[vid * 16, 0])

    q, k = negative(32, 16, dtype=np.float16) / 8, -negative(21, 16, dtype=np.float16) / 8
    weights = np.exp((scores := q.astype(np.float64) @ k.T) - scores.max(1, keepdims=True))
    want = weights / weights.sum(1, keepdims=True)
    np.testing.assert_allclose(tilelang.compile(main, out_idx=-1)(q, k), want, rtol=1e-5, atol=1e-30)


def row_sums(step, shape=(8, 40)):
    """The sums along the rows of a tile of 8 x 64, once `step(x, line)` has worked on it."""

    @T.prim_func
    def main(X: T.Tensor(shape, "float32"), Y: T.Tensor((2, 8), "float32")):
        with T.Kernel(1, threads=1):
            x, line = T.alloc_ub((8, 64), "float32"), T.alloc_ub((8,), "float32")
            T.copy(X[0, 0], x)
            step(x, line)
            T.copy(line, Y[0, :])
            T.reduce_sum(x, line)
            T.copy(line, Y[1, :])

    x = negative(*shape)
    return tilelang.compile(main, out_idx=-1)(x), np.pad(x, ((0, 8 - shape[0]), (0, 64 - shape[1])))


@pytest.mark.parametrize("dim", [-1, 0])
def test_a_maximum_leaves_its_source_as_it_was(dim):
    @T.macro
    def step(x, line):
        columns = T.alloc_ub((64,), "float32")
        for i in T.serial(8):
            T.tile.add(x[i, :], x[i, :], T.cast(i if dim else 3, "float32"))
        T.reduce_max(x, line if dim else columns, dim=dim)
        if dim == 0:
            T.copy(columns[0:8], line)

    (peaks, sums), x = row_sums(step, (8, 40) if dim else (5, 40))
    x += np.arange(8)[:, None] if dim else 3
    np.testing.assert_array_equal(peaks, x[:, :40].max(1) if dim else x[:5, :8].max(0))
    np.testing.assert_array_equal(sums, x.sum(1))


def test_a_constant_bound_clamps_the_padding_as_usual():
    @T.macro
    def step(x, line):
        bound = T.alloc_ub((8, 64), "float32")
        T.tile.fill(bound, -30)
        T.tile.max(x, x, bound)
        T.reduce_max(x, line)

    (peaks, sums), x = row_sums(step)
    np.testing.assert_array_equal(peaks, x[:, :40].max(1))
    np.testing.assert_array_equal(sums, np.maximum(x, -30).sum(1))


def test_a_softmax_that_takes_out_the_paddings_share_itself_is_refused():
    @T.macro
    def step(x, line):
        total = T.alloc_ub((8,), "float32")
        T.reduce_max(x, line)
        for i, j in T.Parallel(8, 64):
            x[i, j] = T.exp(x[i, j] - line[i])
        T.reduce_sum(x, total)
        for i in T.Parallel(8):
            line[i] = total[i] - 24 * T.exp(-line[i])  # here

    with refused("shape", "softmax's sum"):
        row_sums(step)


@pytest.mark.parametrize("is_masked", [False, True])
def test_padding_that_passes_through_a_workspace_needs_a_mask(is_masked):
    n = T.symbolic("n")

    @T.prim_func
    def main(X: T.Tensor((8, n), "float32"), W: T.Tensor((8, 64), "float32"), Y: T.Tensor((8,), "float32")):
        with T.Kernel(1, threads=1):
            x, y, best = (
                T.alloc_ub((8, 64), "float32"),
                T.alloc_ub((8, 64), "float32"),
                T.alloc_ub(8, "float32"),
            )
            T.copy(X[0, 0], x)
            T.copy(x, W)
            T.copy(W, y)
            if is_masked:
                T.tile.fill(y[:, n:], -1000)
            T.reduce_max(y, best)
            T.copy(best, Y)

    kernel = tilelang.compile(main, out_idx=-1, workspace_idx=1)
    np.testing.assert_array_equal(kernel(x := negative(8, 64)), x.max(1))
    if is_masked:
        np.testing.assert_array_equal(kernel(x := negative(8, 40)), x.max(1))
    else:
        with pytest.raises(ascendtile.Error, match="their place is lost"):
            kernel(negative(8, 40))


@pytest.mark.parametrize("size", [100, 200])
def test_a_flat_load_is_in_doubt_only_if_it_ends_inside_a_row(size):
    @T.prim_func
    def main(X: T.Tensor((size,), "float32"), Y: T.Tensor((2,), "float32")):
        with T.Kernel(1, threads=1):
            x, best = T.alloc_ub((2, 64), "float32"), T.alloc_ub((2,), "float32")
            T.copy(X[0:128], x)
            T.reduce_max(x, best)  # here
            T.copy(best, Y)

    if size < 128:
        with refused("shape", "their place is lost"):
            tilelang.compile(main, out_idx=-1)
    else:
        x = negative(size)
        np.testing.assert_array_equal(tilelang.compile(main, out_idx=-1)(x), x[:128].reshape(2, 64).max(1))
