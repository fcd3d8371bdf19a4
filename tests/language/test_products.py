"""Run-time sizes, unit flags, biases and int4 in the cube's products."""

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from kernel_rig import instructions, refused, whole_numbers

import ascendtile
from ascendtile import ir

SQUARE, RESULT = T.Tensor((64, 64), "float16"), T.Tensor((64, 64), "float32")
X, W = (whole_numbers(64, 64, dtype=np.float16, seed=seed) for seed in (1, 2))


def exact(left, right):
    return left.astype(np.float64) @ right.astype(np.float64)


def through_l0(body, dtype="float16"):
    """Lowers `body(a1, b1, a, b, c, Y)`, with both operands in L1."""
    total = "int32" if "int" in dtype else "float32"

    @T.prim_func
    def main(A: T.Tensor((64, 64), dtype), Y: T.Tensor((64, 64), total)):
        with T.Kernel(1):
            a1, b1 = T.alloc_L1((64, 64), dtype), T.alloc_L1((64, 64), dtype)
            a, b, c = T.alloc_L0A((64, 64), dtype), T.alloc_L0B((64, 64), dtype), T.alloc_L0C((64, 64), total)
            T.copy(A, a1)
            T.copy(A, b1)
            T.copy(a1, a)
            T.copy(b1, b)
            body(a1, b1, a, b, c, Y)

    return tilelang.engine.lower(main)


def fields(compiled, name, field):
    calls = [call for call in instructions(compiled, ir.Instr) if call.name == name]
    return [dict(zip(call.args[-1].names, call.args[-1].values, strict=True)).get(field) for call in calls]


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8"])
def test_sizes_may_be_run_time_values(dtype):
    total = "int32" if dtype == "int8" else "float32"

    @T.prim_func
    def main(
        A: T.Tensor((64, 64), dtype),
        B: T.Tensor((64, 64), dtype),
        Y: T.Tensor((4, 64, 64), total),
        k: T.int32,
        n: T.int32,
    ):
        with T.Kernel(1):
            a1, b1 = T.alloc_L1((64, 64), dtype), T.alloc_L1((64, 64), dtype)
            a, b, c = T.alloc_L0A((64, 64), dtype), T.alloc_L0B((64, 64), dtype), T.alloc_L0C((64, 64), total)
            T.copy(A, a1)
            T.copy(B, b1)
            for at, flip in enumerate([False, True]):
                T.copy(a1, a, transpose=flip, real_k=k)
                T.copy(b1, b, transpose=flip, real_k=k, real_n=n)
                T.mma(a, b, c, init=True, k_actual=k, n_actual=n)
                T.copy(c, Y[at, :, :n])
            T.copy(a1, a)  # These loads are narrowed to fit the product.
            T.copy(b1, b)
            T.mma(a, b, c, init=True, k_actual=k, n_actual=n)
            T.copy(c, Y[2, :, :n])
            T.gemm_v0(a1, b1, c, transpose_B=True, init=True, kL0Size=32, n_actual=n)
            T.copy(c, Y[3, :, :n])

    kernel, x, w = tilelang.compile(main), X.astype(dtype), W.astype(dtype)
    for k, n in [(64, 64), (32, 16), (40, 37), (5, 48)]:
        got = np.zeros((4, 64, 64), total)
        kernel(x, w, got, k, n)
        plain = exact(x[:, :k], w[:k])
        want = np.stack([plain, exact(x.T[:, :k], w.T[:k]), plain, exact(x, w.T)])
        np.testing.assert_array_equal(got[..., :n], want[..., :n])


def test_a_load_that_is_narrower_than_its_product_is_refused():
    @T.macro
    def body(a1, b1, a, b, c, Y):
        T.copy(a1, a, real_k=32)
        T.mma(a, b, c, init=True)  # here
        T.copy(c, Y)

    with refused("shape", "a was loaded with another size"):
        through_l0(body)


def test_a_mismatch_at_run_time_stops_the_kernel():
    @T.prim_func
    def main(A: SQUARE, Y: RESULT, change: T.int32):
        with T.Kernel(1):
            a1, depth = T.alloc_L1((64, 64), "float16"), T.alloc_var("int32", 32)
            a, b = T.alloc_L0A((64, 64), "float16"), T.alloc_L0B((64, 64), "float16")
            c = T.alloc_L0C((64, 64), "float32")
            T.copy(A, a1)
            T.copy(a1, a, real_k=depth)
            T.copy(a1, b)
            depth += change
            T.mma(a, b, c, init=True, k_actual=depth)
            T.copy(c, Y)

    kernel = tilelang.compile(main, out_idx=1)
    np.testing.assert_array_equal(kernel(X, -2), exact(X[:, :30], X[:30]))
    with pytest.raises(ascendtile.Error, match="a was loaded with another size"):
        kernel(X, -16)


@pytest.mark.parametrize(("size", "depths"), [(None, [64]), (16, [16]), (32, [32]), (256, [64])])
def test_kl0size_is_the_depth_of_a_slice(size, depths):
    @T.macro
    def body(a1, b1, a, b, c, Y):
        T.gemm_v0(a1, b1, c, init=True, kL0Size=size)
        T.copy(c, Y)

    assert fields(through_l0(body), "Mmad", "k") == depths


@pytest.mark.parametrize(("size", "outcome"), [(128, "none loads"), (256, "slices of 64")])
def test_a_slice_that_is_too_deep_draws_a_warning(size, outcome):
    @T.prim_func
    def main(A: T.Tensor((256, 256), "float16"), Y: T.Tensor((16, 256), "float32")):
        with T.Kernel(1):
            a, c = T.alloc_L1((256, 256), "float16"), T.alloc_L0C((16, 256), "float32")
            T.copy(A, a)
            T.gemm_v0(a[:16, :], a, c, init=True, kL0Size=size)
            T.copy(c, Y)

    with pytest.warns(match=outcome):
        tilelang.engine.lower(main)


def test_unit_flags_alone_order_products_and_copies():
    @T.prim_func
    def main(A: SQUARE, B: SQUARE, Y: T.Tensor((3, 64, 64), "float32")):
        with T.Kernel(1), T.Scope("C"):
            a1, b1 = T.alloc_L1((64, 64), "float16"), T.alloc_L1((64, 64), "float16")
            a, b = T.alloc_L0A((64, 64), "float16"), T.alloc_L0B((64, 64), "float16")
            c = T.alloc_L0C((64, 64), "float32")
            T.copy(A, a1)
            T.copy(B, b1)
            T.barrier_all()
            T.copy(a1, a)
            T.copy(b1, b)
            T.barrier_all()
            for tile in T.serial(3):
                for k in T.serial(tile + 1):
                    T.mma(a, b, c, init=k == 0, unit_flag=T.if_then_else(k == tile, 3, 2))
                T.copy(c, Y[tile, :, :], unit_flag=3)

    with ascendtile.checking(schedule="random") as findings:
        got = tilelang.compile(main, out_idx=-1)(X, W)
    assert not findings
    np.testing.assert_array_equal(got, [exact(X, W) * times for times in (1, 2, 3)])


@pytest.mark.parametrize("dtype", ["float16", "int8"])
def test_a_tail_releases_the_fractals_that_it_does_not_store(dtype):
    total = "int32" if dtype == "int8" else "float32"

    @T.prim_func
    def main(A: T.Tensor((40, 64), dtype), B: T.Tensor((64, 41), dtype), Y: T.Tensor((40, 41), total)):
        with T.Kernel(1):
            a1, b1 = T.alloc_L1((32, 64), dtype), T.alloc_L1((64, 32), dtype)
            a, b, c = T.alloc_L0A((32, 64), dtype), T.alloc_L0B((64, 32), dtype), T.alloc_L0C((32, 32), total)
            for i, j in T.grid(3, 3):
                T.copy(A[i * 32, 0], a1)
                T.copy(B[0, j * 32], b1)
                T.copy(a1, a)
                T.copy(b1, b)
                T.mma(a, b, c, init=True, unit_flag=3)
                T.copy(c, Y[i * 32, j * 32], unit_flag=3)

    x, w = X[:40].astype(dtype), np.ascontiguousarray(W[:, :41], dtype)
    kernel = tilelang.compile(main, out_idx=-1)
    np.testing.assert_array_equal(kernel(x, w), exact(x, w))
    assert "M_FIX" not in kernel.get_kernel_source()


@pytest.mark.parametrize(
    ("on_product", "on_copy", "kind", "match"),
    [
        (None, 3, "illegal", "no T.mma into c has a unit_flag of 3"),
        (2, 3, "illegal", "no T.mma into c has a unit_flag of 3"),
        (3, 0, "illegal", "no copy out of c has a unit_flag of 3"),
        (3, 1, "argument", "is 0, 2 or 3"),
    ],
)
def test_a_unit_flag_without_its_partner_is_refused(on_product, on_copy, kind, match):
    @T.macro
    def body(a1, b1, a, b, c, Y):
        T.mma(a, b, c, init=True, unit_flag=on_product)  # here
        T.copy(c, Y, unit_flag=on_copy)  # here

    with refused(kind, match):
        through_l0(body)


@pytest.mark.parametrize(
    ("dtype", "bias_dtype"), [("float16", "float16"), ("float32", "float32"), ("int8", "int32")]
)
def test_a_bias_starts_each_row_of_a_tiled_product(dtype, bias_dtype):
    m, n, k, total = 50, 100, 200, "int32" if dtype == "int8" else "float32"

    @T.prim_func
    def main(
        A: T.Tensor((m, k), dtype),
        B: T.Tensor((k, n), dtype),
        Bias: T.Tensor((n,), bias_dtype),
        Y: T.Tensor((m, n), total),
    ):
        with T.Kernel(2) as (cid, _):
            a, b, bias = (
                T.alloc_shared((32, 96), dtype),
                T.alloc_shared((96, 48), dtype),
                T.alloc_shared(48, bias_dtype),
            )
            c = T.alloc_fragment((32, 48), total)
            for j in T.serial(3):
                T.copy(Bias[j * 48], bias)
                for step in T.Pipelined(3, num_stages=2):
                    T.copy(A[cid * 32, step * 96], a)
                    T.copy(B[step * 96, j * 48], b)
                    T.gemm_v0(a, b, c, init=step == 0, kL0Size=32, bias=bias)
                T.copy(c, Y[cid * 32, j * 48])

    x, w, bias = (
        whole_numbers(m, k, dtype=dtype),
        whole_numbers(k, n, dtype=dtype),
        whole_numbers(n, dtype=bias_dtype),
    )
    np.testing.assert_array_equal(tilelang.compile(main, out_idx=-1)(x, w, bias), exact(x, w) + bias)


def test_a_bias_may_be_a_window_on_l1_or_on_the_table():
    @T.prim_func
    def main(A: SQUARE, B: SQUARE, Bias: T.Tensor((2, 80), "float32"), Y: T.Tensor((2, 64, 64), "float32")):
        with T.Kernel(1):
            a1, b1 = T.alloc_L1((64, 64), "float16"), T.alloc_L1((64, 64), "float16")
            a, b = T.alloc_L0A((64, 64), "float16"), T.alloc_L0B((64, 64), "float16")
            rows, table = T.alloc_L1((2, 80), "float32"), T.alloc_BT((2, 80), "float32")
            c = T.alloc_L0C((64, 64), "float32")
            for source, target in [(A, a1), (B, b1), (a1, a), (b1, b), (Bias, rows), (rows, table)]:
                T.copy(source, target)
            T.mma(a, b, c, bias=table[1, 16:])
            T.copy(c, Y[0, :, :])
            T.mma(a, b, c, bias=rows[1, 8:])
            T.copy(c, Y[1, :, :])

    bias = whole_numbers(2, 80)
    got = tilelang.compile(main, out_idx=-1)(X, W, bias)
    np.testing.assert_array_equal(got, [exact(X, W) + bias[1, 16:], exact(X, W) + bias[1, 8:72]])


def nibbles(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).integers(-8, 8, shape)


def packed(values):
    return (values[..., ::2] & 15 | values[..., 1::2] << 4).astype(np.int8)


@pytest.mark.parametrize("flip", [False, True])
def test_int4_products_with_tails(flip):
    m, k, n = 50, T.symbolic("k"), 106

    @T.prim_func
    def main(
        A: T.Tensor((m, k), "int4"),
        B: T.Tensor((n, k) if flip else (k, n), "int4"),
        Y: T.Tensor((2, m, n), "int32"),
    ):
        with T.Kernel(4) as (cid, _):
            row, col = cid // 2 * 48, cid % 2 * 80
            a1, b1 = T.alloc_L1((48, 192), "int4"), T.alloc_L1((80, 192) if flip else (192, 80), "int4")
            a, b = T.alloc_L0A((48, 192), "int4"), T.alloc_L0B((192, 80), "int4")
            c = T.alloc_L0C((2, 48, 80), "int32")
            for step in T.serial(T.ceildiv(k, 192)):
                T.copy(A[row, step * 192], a1)
                T.copy(B[col, step * 192] if flip else B[step * 192, col], b1)
                T.gemm_v0(a1, b1, c[0, :, :], transpose_B=flip, init=step == 0, kL0Size=128)
                T.copy(a1, a)
                T.copy(b1, b, transpose=flip)
                T.mma(a, b, c[1, :, :], init=step == 0)
            T.copy(c, Y[:, row : row + 48, col : col + 80])

    kernel = tilelang.compile(main, out_idx=-1)
    for depth in (6, 410):
        x, w = nibbles(m, depth), nibbles(depth, n)
        got = kernel(packed(x).view(np.uint8), packed(np.ascontiguousarray(w.T) if flip else w))
        np.testing.assert_array_equal(got, [x @ w] * 2)


def test_int4_is_cast_in_ub_and_passes_to_the_cube():
    @T.prim_func
    def main(
        A: T.Tensor((60, 128), "float16"),
        B: T.Tensor((64, 128), "int4"),
        Packed: T.Tensor((60, 128), "int4"),
        Wide: T.Tensor((64, 128), "float16"),
        Y: T.Tensor((60, 64), "int32"),
    ):
        with T.Kernel(1) as (_, vid):
            wide, narrow = T.alloc_ub((32, 128), "float16"), T.alloc_ub((32, 128), "int4")
            a, b, c = (
                T.alloc_L1((64, 128), "int4"),
                T.alloc_L1((64, 128), "int4"),
                T.alloc_L0C((64, 64), "int32"),
            )
            T.copy(A[vid * 32, 0], wide)
            T.tile.cast(narrow, wide, "CAST_FLOOR", 32 * 128)
            T.copy(narrow, Packed[vid * 32, 0])
            T.copy(narrow, a)
            T.copy(B, b)
            T.gemm_v0(a, b, c, transpose_B=True, init=True)
            T.copy(c, Y)
            T.copy(B[vid * 32, 0], narrow)
            T.copy(narrow, wide)
            T.copy(wide, Wide[vid * 32, 0])

    x, w = nibbles(60, 128), nibbles(64, 128)
    kernel = tilelang.compile(main, out_idx=[2, 3, 4])
    got = kernel((x + 0.75).astype(np.float16), packed(w))
    for result, want in zip(got, (packed(x), w, x @ w.T), strict=True):
        np.testing.assert_array_equal(result, want)
    with pytest.raises(ascendtile.Error, match="two elements in each byte"):
        kernel(x.astype(np.float16), w.astype(np.int8))


@pytest.mark.parametrize(
    ("dtype", "misuse", "kind", "match"),
    [
        ("int4", "transpose", "unsupported", "cannot transpose int4"),
        ("int4", "odd", "shape", "needs an even K"),
        ("int4", "element", "type", "one by one"),
        ("int4", "arithmetic", "type", "T.tile.clear does not take int4"),
        ("int4", "bias", "unsupported", "no bias"),
        ("float16", "matrix as bias", "unsupported", "is read as a bias"),
        ("float16", "late bias", "argument", "is never added"),
        ("float16", "slice depth", "argument", "multiple of 16"),
        ("float16", "too wide", "shape", "from 0 to 64"),
        ("float16", "real_n", "unsupported", "has no `real_n`"),
        ("float16", "arena", "argument", "must be a tile in UB"),
    ],
)
def test_misuses_are_refused(dtype, misuse, kind, match):
    @T.macro
    def body(a1, b1, a, b, c, Y):
        if misuse == "transpose":
            T.gemm_v0(a1, b1, c, transpose_A=True, init=True)  # here
        elif misuse == "odd":
            T.mma(a, b, c, init=True, k_actual=33)  # here
        elif misuse == "element":
            Y[0, 0] = T.alloc_ub(64, "int4")[0]  # here
        elif misuse == "arithmetic":
            T.tile.clear(T.alloc_ub(64, "int4"))  # here
        elif misuse == "bias":
            T.mma(a, b, c, bias=T.alloc_BT(64, "int32"))  # here
        elif misuse == "matrix as bias":
            T.mma(a, b, c, bias=a1[0, :])  # here
        elif misuse == "late bias":
            T.mma(a, b, c, init=False, bias=T.alloc_BT(64, "float32"))  # here
        elif misuse == "slice depth":
            T.gemm_v0(a1, b1, c, init=True, kL0Size=24)  # here
        elif misuse == "too wide":
            T.mma(a, b, c, init=True, n_actual=80)  # here
        elif misuse == "real_n":
            T.copy(a1, a, real_n=32)  # here
            T.mma(a, b, c, init=True)
        else:
            T.copy(a1, a, tmp=b1)  # here
        T.copy(c, Y)

    with refused(kind, match):
        through_l0(body, dtype)
