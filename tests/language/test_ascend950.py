"""Kernels that are compiled for the Ascend 950: its cube, its vector functions, its paths and its dtypes."""

import ml_dtypes
import numpy as np
import ops_rig
import pytest
import tilelang
import torch
from kernel_rig import instructions, refused, remarks, whole_numbers
from ops_rig import case

import ascendtile.language as T
from ascendtile import ir, load_operator, torch_formula
from ascendtile.device.checking import checking
from ascendtile.hardware import Memory
from ascendtile.jit.lowering import lower
from ascendtile.operators import each, export_operator, operator

E4M3 = ml_dtypes.float8_e4m3fn
NO_FUNCTIONS = {"ascendtile.vector_functions": False}


@pytest.fixture(autouse=True)
def on_the_950(monkeypatch):
    monkeypatch.setenv("ASCENDTILE_CHIP", "Ascend950")
    monkeypatch.setenv("ASCENDTILE_CHECK", "error")


def functions(compiled):
    return [it.function for it in instructions(compiled, ir.Instr) if it.function]


def products(dtype, sums, m=48, k=72, n=40):
    """Each operand is loaded as it lies and transposed. Neither side is a whole number of squares."""

    @T.prim_func
    def kernel(
        A: T.Tensor((m, k), dtype),
        At: T.Tensor((k, m), dtype),
        B: T.Tensor((k, n), dtype),
        Bt: T.Tensor((n, k), dtype),
        Bias: T.Tensor((n,), sums),
        C: T.Tensor((m, n), sums),
    ):
        with T.Kernel(1):
            a, at = T.alloc_L1((m, k), dtype), T.alloc_L1((k, m), dtype)
            b, bt = T.alloc_L1((k, n), dtype), T.alloc_L1((n, k), dtype)
            bias, c = T.alloc_L1((n,), sums), T.alloc_L0C((m, n), sums)
            T.copy(A, a)
            T.copy(At, at)
            T.copy(B, b)
            T.copy(Bt, bt)
            T.copy(Bias, bias)
            T.gemm_v0(a, b, c, bias=bias, kL0Size=32)
            T.gemm_v0(at, bt, c, transpose_A=True, transpose_B=True)
            T.copy(c, C)

    return tilelang.compile(kernel, out_idx=-1)


@pytest.mark.parametrize(
    ("dtype", "sums"),
    [(np.float16, "float32"), (np.float32, "float32"), (np.int8, "int32"), (E4M3, "float32")],
)
def test_products(dtype, sums):
    a, b, bias = whole_numbers(48, 72), whole_numbers(72, 40), whole_numbers(40, dtype=sums)
    operands = (np.ascontiguousarray(it).astype(dtype) for it in (a, a.T, b, b.T))
    np.testing.assert_array_equal(products(np.dtype(dtype).name, sums)(*operands, bias), 2 * a @ b + bias)


def test_a_left_operand_may_be_taller_than_its_product():
    @T.prim_func
    def kernel(A: T.Tensor((64, 32), "float16"), C: T.Tensor((32, 32), "float32")):
        with T.Kernel(1):
            a, c = T.alloc_L1((64, 32), "float16"), T.alloc_L0C((32, 32), "float32")
            left, right = T.alloc_L0A((64, 32), "float16"), T.alloc_L0B((32, 32), "float16")
            T.copy(A, a)
            T.copy(a, left)
            T.copy(a[32:, :], right)
            for i, j in T.Parallel(32, 32):
                c[i, j] = 0
            T.mma(left, right, c)
            T.copy(c, C)

    a = whole_numbers(64, 32)
    np.testing.assert_array_equal(tilelang.compile(kernel, out_idx=-1)(a.astype(np.float16)), a[:32] @ a[32:])


def test_a_product_of_int4_is_refused():
    @T.prim_func
    def kernel(A: T.Tensor((16, 64), "int4"), C: T.Tensor((16, 16), "int32")):
        with T.Kernel(1):
            a, c = T.alloc_L1((16, 64), "int4"), T.alloc_L0C((16, 16), "int32")
            T.copy(A, a)
            T.gemm_v0(a, a, c, transpose_B=True, init=True)  # here
            T.copy(c, C)

    with refused("unsupported", r"(?s)Mmad for int4.*Atlas A2"):
        lower(kernel)


@T.prim_func
def gated(
    X: T.Tensor((10, 104), "float16"), M: T.Tensor((10,), "float32"), Y: T.Tensor((10, 104), "float16")
):
    with T.Kernel(1, threads=1):
        x, m = T.alloc_ub((10, 104), "float16"), T.alloc_ub((10,), "float32")
        T.copy(X, x)
        T.copy(M, m)
        for i, j in T.Parallel(10, 100):
            shifted = T.float32(x[i, j]) - m[i]
            x[i, j] = T.if_then_else(shifted > 0, T.tanh(shifted), T.exp(shifted) / 3)
        T.copy(x, Y)


@pytest.mark.parametrize("switches", [{}, NO_FUNCTIONS], ids=["registers", "tensors"])
def test_a_parallel_body_keeps_its_tail_and_subnormal_results(switches):
    x, m = whole_numbers(10, 104, dtype=np.float16), whole_numbers(10) * 2
    wanted, shifted = x.copy(), (x - m[:, None])[:, :100]
    wanted[:, :100] = np.where(shifted > 0, np.tanh(shifted), np.exp(shifted) / 3)
    kernel = tilelang.compile(gated, out_idx=-1, pass_configs=switches)
    np.testing.assert_allclose(kernel(x, m), wanted, rtol=1e-3, atol=6e-8)
    assert len(functions(kernel)) == (0 if switches else 1)
    if not switches:
        calls = [call.name for call in functions(kernel)[0].calls]
        assert (calls.count("LoadAlign"), calls.count("StoreAlign")) == (2, 1)


def test_fused_steps_keep_their_order_in_memory(tmp_path):
    rng = np.random.default_rng(0)

    def tile(shape, dtype="float32"):
        return ops_rig.random(rng, shape, dtype)

    cases = [
        case("T.tile.add(y, x, 1)\nT.tile.fill(x, 2)", x=tile((200,)), y=tile((200,))),
        case("T.tile.add(x, x, 1)\nT.tile.mul(y[:128], x[8:136], 2)", x=tile((136,)), y=tile((136,))),
        case("T.tile.abs(y[:128], x[8:136])\nT.tile.fill(x[:128], 0)", x=tile((136,)), y=tile((136,))),
        case(
            "T.tile.abs(y, x)\nT.tile.mul(z, y, 2)\nT.tile.axpy(y, z, 2)", **{n: tile((70,)) for n in "xyz"}
        ),
        case("T.copy(x, y)\nT.tile.add(y, y, 3)\nT.copy(y, x)", x=tile((300,), "int8"), y=tile((300,))),
        case("T.tile.add(x[:n], x[:n], 1)\nT.tile.abs(x[:n], x[:n])", x=tile((200,)), n=67),
        case("T.tile.add(x[:n], x[:n], 1)\nT.tile.abs(x[:n], x[:n])", x=tile((200,)), n=0),
        case("T.tile.div(y, x, 1024)", x=tile((64,), "float16") / 256, y=tile((64,), "float16")),
        case("T.tile.sqrt(y, x)", x=np.full(64, 2.0**-140, np.float32), y=tile((64,))),
    ]
    ops_rig.check(cases, tmp_path)


def test_a_report_names_the_line_within_a_vector_function():
    @T.prim_func
    def kernel(X: T.Tensor((64,), "float32"), Y: T.Tensor((64,), "float32")):
        with T.Kernel(1, threads=1):
            x, unset = T.alloc_ub((64,), "float32"), T.alloc_ub((64,), "float32")
            T.copy(X, x)
            T.tile.exp(x, x)
            T.tile.add(x, x, unset)  # here
            T.copy(x, Y)

    compiled = tilelang.compile(kernel, out_idx=-1)
    with checking() as findings:
        compiled(whole_numbers(64))
    assert len(functions(compiled)) == 1
    assert "# here" in str(findings[0])
    assert "unset" in str(findings[0])


def chain(sums="float32", split_columns=False):
    """Each step's product goes to the vector cores, and comes back as an operand of another."""
    half = (32, 32) if split_columns else (16, 64)

    @T.prim_func
    def kernel(
        A: T.Tensor((160, 64), "float16"), B: T.Tensor((64, 64), "float16"), C: T.Tensor((160, 64), "float32")
    ):
        with T.Kernel(1):
            a, b, p = (T.alloc_L1(shape, "float16") for shape in ((32, 64), (64, 64), (32, 64)))
            first, second = T.alloc_L0C((32, 64), "float32"), T.alloc_L0C((32, 64), "float32")
            scores, weights = T.alloc_ub(half, sums), T.alloc_ub(half, "float16")
            T.copy(B, b)
            for step in T.serial(5):
                T.copy(A[32 * step, 0], a)
                T.gemm_v0(a, b, first, init=True)
                T.copy(first, scores)
                for i, j in T.Parallel(*half):
                    weights[i, j] = T.max(scores[i, j], 0)
                T.copy(weights, p)
                T.gemm_v0(p, b, second, init=True)
                T.copy(second, C[32 * step, 0])

    return kernel


@pytest.mark.parametrize("options", [{}, {"sums": "float16"}, {"split_columns": True}], ids=str)
def test_tiles_pass_between_the_cores_directly(options):
    a, b = whole_numbers(160, 64), whole_numbers(64, 64)
    kernel = tilelang.compile(chain(**options), out_idx=-1)
    with checking(schedule="random", seed=1) as findings:
        result = kernel(a.astype(np.float16), b.astype(np.float16))
    np.testing.assert_array_equal(result, np.maximum(a @ b, 0) @ b)
    lowered = kernel.artifact.lowered.kernel
    assert not findings
    assert not lowered.workspaces
    assert {(it.memory, it.shape[0]) for it in lowered.addresses if it.is_shared} == {
        (Memory.UB, 2),
        (Memory.L1, 2),
    }
    assert "iterations ahead" in remarks(kernel)


def test_a_tile_that_has_no_room_for_an_inbox_goes_through_gm():
    @T.prim_func
    def kernel(A: T.Tensor((256, 16), "float16"), C: T.Tensor((256, 256), "float32")):
        with T.Kernel(1) as (_, vid):
            a, c = T.alloc_L1((256, 16), "float16"), T.alloc_L0C((256, 256), "float32")
            half = T.alloc_ub((128, 256), "float32")
            T.copy(A, a)
            T.gemm_v0(a, a, c, transpose_B=True, init=True)
            T.copy(c, half)
            T.copy(half, C[128 * vid, 0])

    assert len(lower(kernel).lowered.kernel.workspaces) == 1


@T.prim_func
def narrowing(
    X: T.Tensor((5, 70), "float32"),
    Y: T.Tensor((5, 70), "float8_e4m3fn"),
    Z: T.Tensor((5, 70), "float8_e5m2"),
    W: T.Tensor((5, 70), "bfloat16"),
):
    with T.Kernel(1, threads=1):
        x, w = T.alloc_ub((5, 70), "float32"), T.alloc_ub((5, 70), "bfloat16")
        y, z = T.alloc_ub((5, 70), "float8_e4m3fn"), T.alloc_ub((5, 70), "float8_e5m2")
        T.copy(X, x)
        T.copy(x, y)  # here
        T.copy(y, Y)
        T.tile.cast(z, y, "CAST_RINT", 350)
        T.copy(z, Z)
        T.copy(z[:, 3:], w[:, 3:])
        T.copy(z[:, :3], w[:, :3])
        T.copy(w, W)


@pytest.mark.parametrize("switches", [{}, NO_FUNCTIONS], ids=["registers", "tensors"])
def test_8_bit_floats_convert_as_in_torch(switches):
    x = torch.linspace(-7, 7, 350).reshape(5, 70) ** 3
    y, z, w = tilelang.compile(narrowing, out_idx=[1, 2, 3], pass_configs=switches)(x)
    assert (y.dtype, z.dtype) == (torch.float8_e4m3fn, torch.float8_e5m2)
    assert torch.equal(y.float(), x.to(y.dtype).float())
    assert torch.equal(z.float(), y.float().to(z.dtype).float())
    assert torch.equal(w.float(), z.float())


def test_8_bit_floats_are_refused_on_other_chips_and_in_arithmetic():
    with refused("type", r"(?s)float8_e4m3fn, which dav-2201 does not have.*Ascend 950"):
        lower(narrowing, platform="A2")

    @T.prim_func
    def kernel(X: T.Tensor((64,), "float8_e5m2")):
        with T.Kernel(1, threads=1):
            x = T.alloc_ub((64,), "float8_e5m2")
            T.tile.add(x, x, x)  # here

    with refused("type", "does not take float8_e5m2"):
        lower(kernel)


@operator("GatedProduct", supports=each("float16"))
@torch_formula
def gated_product(x, w):
    return (x @ w).sigmoid()


def test_an_export_names_its_socs_and_runs_on_them(tmp_path):
    export_operator(gated_product, tmp_path, "x[rows,32] w[32,48]")
    assert "ASCEND_COMPUTE_UNIT ascend950 ascend350" in (tmp_path / "CMakeLists.txt").read_text()
    assert "-DENABLE_CV_COMM_VIA_SSBUF=true" in (tmp_path / "op_kernel/CMakeLists.txt").read_text()
    assert "__simd_vf__" in (tmp_path / "op_kernel/gated_product.cpp").read_text()
    x, w = whole_numbers(40, 32) / 8, whole_numbers(32, 48)
    result = load_operator(tmp_path)(x.astype(np.float16), w.astype(np.float16))
    np.testing.assert_allclose(result, 1 / (1 + np.exp(-x @ w)), rtol=4e-3, atol=1e-6)


def test_a_function_has_the_bits_that_it_has_on_the_a2():
    @T.prim_func
    def kernel(X: T.Tensor((4096,), "float32"), Y: T.Tensor((4096,), "float32")):
        with T.Kernel(1, threads=1):
            x = T.alloc_ub((4096,), "float32")
            T.copy(X, x)
            T.tile.sin(x, x)
            T.copy(x, Y)

    x = np.linspace(1.56, 1.58, 4096, dtype=np.float32)
    result = tilelang.compile(kernel, out_idx=-1)(x)
    assert result.max() == 1
    np.testing.assert_array_equal(result, tilelang.compile(kernel, out_idx=-1, platform="A2")(x))


def test_a_tile_in_l1_is_sent_again_only_once_it_has_been_loaded():
    @T.prim_func
    def kernel(A: T.Tensor((6, 32, 32), "float16"), C: T.Tensor((32, 32), "float32")):
        with T.Kernel(1) as (_, vid):
            half, a = T.alloc_ub((16, 32), "float16"), T.alloc_L1((32, 32), "float16")
            c = T.alloc_L0C((32, 32), "float32")
            for step in T.serial(6):
                T.copy(A[step, 16 * vid, 0], half)
                T.copy(half, a)
                T.gemm_v0(a, a, c, init=step == 0)
            T.copy(c, C)

    a, compiled = whole_numbers(6, 32, 32), tilelang.compile(kernel, out_idx=-1)
    np.testing.assert_array_equal(compiled(a.astype(np.float16)), (a @ a).sum(0))
    assert not compiled.artifact.lowered.kernel.workspaces
