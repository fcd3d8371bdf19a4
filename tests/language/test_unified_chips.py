"""Kernels on the 310B and the 310P, whose one core does the work of a cube core and two vector cores."""

import ml_dtypes
import numpy as np
import ops_rig
import pytest
import tilelang
from ops_rig import case

import ascendtile
import ascendtile.language as T
from ascendtile import ir, kernels
from ascendtile.device.checking import checking
from ascendtile.jit.lowering import lower
from ascendtile.operators import compute, each, export_operator, operator, reduce

on_both = pytest.mark.parametrize("chip", ["310B", "310P"], indirect=True)
on_310p = pytest.mark.parametrize("chip", ["310P"], indirect=True)
on_310b = pytest.mark.parametrize("chip", ["310B"], indirect=True)


@pytest.fixture
def chip(request, monkeypatch):
    """Any finding of the checker fails the test."""
    monkeypatch.setenv("ASCENDTILE_CHIP", request.param)
    with checking(cce_auto_sync=False) as findings:
        yield request.param
    assert not findings


def values(shape, dtype, low=-3, high=3):
    return np.random.default_rng(np.prod(shape)).integers(low, high, shape, endpoint=True).astype(dtype)


def remarks(kernel):
    return " ".join(it.text for it in kernel.artifact.lowered.remarks)


def chained_products(is_apart):
    """Each product goes to the vector cores, which keep a total of their own, and comes back to the cube."""
    steps = 3

    @T.macro
    def cube(a, b, c, A, B, W, cid):
        T.copy(A[cid, :, :], a)
        T.copy(B, b)
        T.gemm_v0(a, b, c, init=True)
        T.copy(c, W[cid, :, :])
        T.set_cross_flag("FIX", 0)

    @T.macro
    def vector(part, total, halves, A, W, cid, vid):
        T.wait_cross_flag(0)
        T.copy(W[cid, vid * 16 : vid * 16 + 16, :], part)
        T.tile.add(total, total, part)
        T.tile.min(part, part, 1.0)
        T.copy(part, halves)
        T.copy(halves, A[cid, vid * 16 : vid * 16 + 16, :])
        T.set_cross_flag("MTE3", 1)

    @T.prim_func
    def main(
        A: T.Tensor((2, 32, 32), "float16"),
        B: T.Tensor((32, 32), "float16"),
        W: T.Tensor((2, 32, 32), "float32"),
        Y: T.Tensor((2, 32, 32), "float32"),
    ):
        with T.Kernel(2) as (cid, vid):
            a, b = T.alloc_L1((32, 32), "float16"), T.alloc_L1((32, 32), "float16")
            c, halves = T.alloc_L0C((32, 32), "float32"), T.alloc_ub((16, 32), "float16")
            part, total = T.alloc_ub((16, 32), "float32"), T.alloc_ub((16, 32), "float32")
            T.tile.fill(total, 0.0)
            if is_apart:
                with T.Scope("C"):
                    for _ in T.serial(steps):
                        cube(a, b, c, A, B, W, cid)
                        T.wait_cross_flag(1)
                with T.Scope("V"):
                    for _ in T.serial(steps):
                        vector(part, total, halves, A, W, cid, vid)
            else:
                for _ in T.serial(steps):
                    with T.Scope("C"):
                        cube(a, b, c, A, B, W, cid)
                    with T.Scope("V"):
                        vector(part, total, halves, A, W, cid, vid)
                    with T.Scope("C"):
                        T.wait_cross_flag(1)
            T.copy(total, Y[cid, vid * 16 : vid * 16 + 16, :])

    return main


@on_both
@pytest.mark.parametrize("is_apart", [False, True])
def test_the_cores_work_keeps_the_order_of_its_flags(chip, is_apart):
    a, b = values((2, 32, 32), "float16", -1, 1), values((32, 32), "float16", -1, 1)
    operand, expected = a.astype("float32"), 0
    for _ in range(3):
        expected, operand = expected + operand @ b, np.minimum(operand @ b, 1)
    kernel = tilelang.compile(chained_products(is_apart), out_idx=3, workspace_idx=2)
    np.testing.assert_array_equal(kernel(a, b), expected)
    assert ("take turns" in remarks(kernel)) is is_apart


def reversing(keeps_tile):
    @T.prim_func
    def main(X: T.Tensor((8, 8), "float32"), W: T.Tensor((8, 8), "float32"), Y: T.Tensor((8, 8), "float32")):
        with T.Kernel(4) as (cid, vid):
            row, x, y = cid * 2 + vid, T.alloc_ub(8, "float32"), T.alloc_ub(8, "float32")
            T.copy(X[row, :], x)
            T.copy(x, W[row, :])
            T.sync_all()
            T.copy(W[7 - row, :], y)
            if keeps_tile:
                T.tile.add(y, y, x)
            T.copy(y, Y[row, :])

    return main


@on_310b
def test_sync_all_runs_each_phase_for_all_blocks(chip):
    x = values((8, 8), "float32")
    np.testing.assert_array_equal(tilelang.compile(reversing(False), out_idx=2, workspace_idx=1)(x), x[::-1])
    with pytest.raises(ascendtile.Error, match="x cannot reach across") as caught:
        lower(reversing(True))
    assert caught.value.span.text == "T.sync_all()"


@on_310p
@pytest.mark.parametrize(("cols", "dtype", "is_short"), [(77, "float32", False), (67, "int8", True)])
def test_tails_touch_no_byte_of_another_row(chip, cols, dtype, is_short):
    @T.prim_func
    def main(X: T.Tensor((9, cols), dtype), Y: T.Tensor((9, cols), dtype), Z: T.Tensor((9, cols), dtype)):
        with T.Kernel(4) as (cid, vid):
            x, y = T.alloc_ub((3, 64), dtype), T.alloc_ub((3, 64), dtype)
            T.copy(X[cid * 3, vid * 64], x)
            T.copy(Y[cid * 3, vid * 64], y)
            T.copy(x, Y[cid * 3, vid * 64])
            if dtype == "int8":
                T.copy(y, Z[cid * 3, vid * 64])
            else:
                T.tile.atomic_add(Z[cid * 3, vid * 64], y)

    x, y, z = values((3, 9, cols), dtype, -100, 100)
    expected = y.copy() if dtype == "int8" else y + z
    (kernel := tilelang.compile(main))(x, y, z)
    np.testing.assert_array_equal((y, z), (x, expected))
    assert ("one core runs all the blocks" in remarks(kernel)) is is_short


@on_310p
def test_each_launch_decides_whether_its_tail_needs_one_core(chip):
    n = T.symbolic("n")

    @T.prim_func
    def main(X: T.Tensor((n,), "float32"), Y: T.Tensor((n,), "float32")):
        with T.Kernel(T.ceildiv(n, 24), threads=1) as cid:
            x = T.alloc_ub(24, "float32")
            T.copy(X[cid * 24], x)
            T.copy(x, Y[cid * 24])

    kernel = tilelang.compile(main, out_idx=1)
    lowered = kernel.artifact.lowered.kernel
    for size, cores in ((250, 8), (243, 1), (48, 2), (3, 1)):
        np.testing.assert_array_equal(kernel(x := values(size, "float32")), x)
        assert ir.evaluate(lowered.blocks, {lowered.symbols[0]: size}) == cores


def tile(shape, dtype, low=-4, high=4):
    return ops_rig.random(np.random.default_rng(0), shape, dtype, low, high)


def converting(source, target, mode="CAST_RINT", meaning="o[...] = a"):
    text = f"T.tile.cast(o, a, '{mode}', {source.size})"
    return case(text, meaning=meaning, o=np.zeros(source.shape, target), a=source)


@on_310p
def test_the_310p_has_substitutes_for_shifts_casts_and_sorts(chip, tmp_path):
    words, shorts = tile(70, "int32", -(2**31), 2**31 - 1), tile(70, "int16", -(2**15), 2**15 - 1)
    longs = tile(128, "int64", -(2**63), 2**63 - 1) >> np.arange(128) % 64
    longs[:3] = 2**42 + 2**18 + 1, -(2**42) - 2**18, 2**24 + 1
    floats = (longs / 3).astype("float32")
    ranked = "order = np.argsort(-a, kind='stable'); o[::2], o[1::2] = a[order], order"
    cases = [
        case("T.tile.bitwise_rshift(o, a, n)", meaning="o[...] = a >> n", o=words, a=words, n=5),
        case(
            "T.tile.bitwise_rshift(o, a, 3)",
            meaning="o[...] = a >> 3",
            o=shorts.view("u2"),
            a=shorts.view("u2"),
        ),
        case("T.tile.bitwise_lshift(o, a, 9)", meaning="o[...] = a << 9", o=words, a=words),
        converting(words, "int64"),
        case("T.reduce_max(a, o, dim=-1)", o=tile(30, "float16"), a=tile((30, 48), "float16")),
        converting(longs, "float32"),
        converting(longs, "int32", meaning="o[...] = a.clip(-2**31, 2**31 - 1)"),
        converting(floats, "int64", "CAST_FLOOR", "o[...] = np.floor(a)"),
        converting(floats, "float32", "CAST_CEIL", "o[...] = np.ceil(a)"),
        case(
            "T.tile.sort(o, a, 320)", meaning=ranked, o=tile(640, "float32"), a=values(320, "float32", 0, 99)
        ),
    ]
    ops_rig.check(cases, tmp_path)


@on_310b
def test_the_310b_has_substitutes_and_saturates(chip, tmp_path):
    halves, words = np.array([-60000, -1000, -20, -1, 0, 30] * 4, "float16"), tile(64, "int32")
    scaled = "T.set_deq_scale(0.25)\nT.tile.cast(o, a, 'CAST_NONE', 64)"
    cases = [
        case("T.tile.compare(o, a, 1, 'GE')", o=tile(32, "uint8"), a=tile(256, "bfloat16")),
        case(
            "T.tile.silu(o, a)",
            1,
            1e-4,
            meaning="o[...] = a / (1 + np.exp(-a.astype('f8')))",
            o=halves,
            a=halves,
        ),
        case(
            "T.tile.broadcast(o, a)",
            meaning="o[...] = a",
            o=tile((70, 64), "float32"),
            a=tile((70, 1), "float32"),
        ),
        case(scaled, meaning="o[...] = a / 4", o=tile(64, "float16"), a=words),
        case(
            "T.tile.compare(o, a, b, 'LT')",
            meaning="o[...] = np.packbits(a < b, bitorder='little')",
            o=tile(8, "uint8"),
            a=words,
            b=words[::-1].copy(),
        ),
        case("T.copy(a, o)", o=tile(7, "int64"), a=tile(7, "int64", 2**40, 2**50)),
    ]
    ops_rig.check(cases, tmp_path)


@pytest.mark.parametrize(
    ("chip", "dtype", "total"),
    [("310P", "float16", "float32"), ("310P", "int8", "int32"), ("310B", "float32", "float32")],
    indirect=["chip"],
)
def test_products_with_ragged_edges_and_a_bias(chip, dtype, total):
    depth = 56 if dtype == "float32" else 64

    @T.prim_func
    def main(
        A: T.Tensor((37, 50), dtype),
        B: T.Tensor((50, 45), dtype),
        Bias: T.Tensor((1, 45), total),
        C: T.Tensor((37, 45), total),
    ):
        with T.Kernel(2) as (cid, _):
            a, b, bias = (
                T.alloc_L1((32, depth), dtype),
                T.alloc_L1((depth, 64), dtype),
                T.alloc_L1((1, 64), total),
            )
            c = T.alloc_L0C((32, 64), total)
            T.copy(A[cid * 32, 0], a)
            T.copy(B[0, 0], b)
            T.copy(Bias[0, 0], bias)
            T.gemm_v0(a, b, c, init=True, bias=bias)
            T.copy(c, C[cid * 32, 0], enable_relu=True)

    a, b, bias = values((37, 50), dtype), values((50, 45), dtype), values((1, 45), total)
    expected = np.maximum(a.astype(total) @ b + bias, 0)
    np.testing.assert_array_equal(tilelang.compile(main, out_idx=3)(a, b, bias), expected)


@on_both
def test_formulas_are_scheduled_for_one_vector_unit_in_a_block(chip):
    q, k, v = (values((3, 1, 2, 24, 32), "float32") / 4).astype("float16")
    weights = np.exp(q.astype("f8") @ k.swapaxes(-1, -2) / 32**0.5)
    expected = weights / weights.sum(-1, keepdims=True) @ v
    np.testing.assert_allclose(kernels.flash_attention(q, k, v), expected, atol=2e-3)


@on_310b
def test_an_exported_operator_of_two_launches_names_its_chip(chip, tmp_path):
    @operator("Share", supports=each("float32"))
    def share(x):
        rows, cols = x.shape
        sums = reduce("sum", [rows], [cols], lambda i, j: x[i, j])
        peaks = reduce("max", [cols], [rows], lambda j, i: x[i, j])
        return compute(x.shape, lambda i, j: x[i, j] / sums[i] - peaks[j])

    export_operator(share, tmp_path, "x[rows,cols]", chip=chip)
    exported, x = ascendtile.load_operator(tmp_path), values((300, 530), "float32", 1, 3)
    assert "ASCEND_COMPUTE_UNIT ascend310b)" in (tmp_path / "CMakeLists.txt").read_text()
    np.testing.assert_allclose(exported(x), x / x.sum(1, keepdims=True) - x.max(0), atol=1e-6)


@on_310p
def test_float32_products_run_on_the_310ps_vector_unit(chip):
    a, b = values((32, 64), "float32"), values((64, 32), "float32")
    np.testing.assert_array_equal(kernels.matmul(a, b), a @ b)


@on_310p
def test_what_the_chip_lacks_is_refused_with_the_chips_that_have_it(chip):
    with pytest.raises(ascendtile.Error, match=r"(?s)Ascend310P3 has no bfloat16.*or the Ascend 310B"):
        kernels.softmax(np.ones((2, 16), ml_dtypes.bfloat16))

    @T.prim_func
    def main(Y: T.Tensor((8,), "int32")):
        with T.Kernel(1, threads=1):
            x = T.alloc_ub(8, "int32")
            T.tile.fill(x, 1)
            T.tile.atomic_add(Y, x)

    with pytest.raises(ascendtile.Error, match=r"(?s)SetAtomicAdd for int32.*the Ascend 310B") as caught:
        lower(main)
    assert caught.value.span.text == "T.tile.atomic_add(Y, x)"
