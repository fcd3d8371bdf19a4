"""`Matmul` on the vector cores, with the cube core as their server."""

import numpy as np
import pytest
from matmul_rig import SHUFFLED, STRICT, Kernels, small, stored, tiling

import ascendtile
from ascendtile.diagnostics import Error

PRELUDE = """
using H = InGm<half>;
using F = InGm<float>;
using ToUb = MatmulType<TPosition::VECIN, CubeFormat::ND, float>;
using SharedH = MatmulType<TPosition::GM, CubeFormat::ND, half, false, LayoutMode::NONE, true>;
template <typename T> using Heads = MatmulType<TPosition::GM, CubeFormat::ND, T, false, LayoutMode::BNGS1S2>;
constexpr auto kTwoMasters = GetNormalConfig(false, false, false, BatchMode::BATCH_LESS_THAN_L1, true,
    IterateOrder::UNDEF,
                                             ScheduleType::INNER_PRODUCT, true, true);
constexpr auto kManyBatches = GetNormalConfig(false, true);

// Each vector core has its own rows of A and C.
#define OWN_A Gm<half>(a_)[GetBlockIdx() * tiling.M * tiling.Ka]
#define OWN_C Gm<float>(c_)[GetBlockIdx() * tiling.M * tiling.N]
#define START(...) Matmul<__VA_ARGS__> mm; REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &tiling); \\
  mm.SetTensorB(Gm<half>(b_))

// Takes each base block through UB. They come down the columns of C.
template <bool sync, typename Object> void ByBlocks(Object& mm, const GlobalTensor<float>& c,
    const TCubeTiling& tiling) {
  TQue<TPosition::VECIN, 1> in;
  TQue<TPosition::VECOUT, 1> out;
  GetTPipePtr()->InitBuffer(in, 2, 32 * 32 * sizeof(float));
  GetTPipePtr()->InitBuffer(out, 2, 32 * 32 * sizeof(float));
  for (int at = 0, down = tiling.M / 32; mm.template Iterate<sync>(); ++at) {
    const auto block = in.AllocTensor<float>(), copy = out.AllocTensor<float>();
    mm.template GetTensorC<sync>(block, 0, true);
    Adds(copy, block, 0.f, 32 * 32);
    in.FreeTensor(block);
    out.EnQue(copy);
    DataCopy(c[at % down * 32 * tiling.N + at / down * 32], out.DeQue<float>(), {32, 4, 0,
        uint16_t(tiling.N / 8 - 4)});
    out.FreeTensor(copy);
  }
  mm.End();
}
"""
# Whoever waits for C adds it to itself, which races with the cube core unless the wait has worked.
DOUBLE = """
    const auto sums = Ub<float>(0, 32); DataCopy(sums, OWN_C, 32); Sync();
    DataCopy(Gm<float>(extra_)[GetBlockIdx() * 32], sums, 32);"""
kernels = Kernels(
    {
        "whole": "START(H, H, F); mm.SetTensorA(OWN_A); mm.IterateAll(OWN_C);",
        "by blocks": "START(H, H, ToUb, F); mm.SetTensorA(OWN_A); ByBlocks<true>(mm, OWN_C, tiling);",
        "asynchronous blocks": """
            START(H, H, ToUb, F, CFG_MDL); mm.SetTensorA(OWN_A);
            mm.SetWorkspace(Gm<float>(extra_)[GetBlockIdx() * tiling.M * tiling.N]);
            ByBlocks<false>(mm, OWN_C, tiling);""",
        "tiling on the cube": """
            Matmul<H, H, F> mm;
            REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, g_coreType == AIC ? &tiling : nullptr);
            mm.SetTensorB(Gm<half>(b_)); mm.SetTail(tiling.M / 2);
            if (options) mm.Iterate();
            for (int row = 0; row < tiling.M; row += tiling.M / 2) {
              mm.SetTensorA(OWN_A[row * tiling.Ka]); mm.IterateAll(OWN_C[row * tiling.N]);
            }""",
        "shared B": "START(H, SharedH, F, F, CFG_IBSHARE_NORM); mm.SetTensorA(OWN_A); mm.IterateAll(OWN_C);",
        "A from UB": """
            START(MatmulType<TPosition::VECOUT, CubeFormat::ND, half>, H, F);
            const auto rows = Ub<half>(0, tiling.M * tiling.Ka); DataCopy(rows, OWN_A, rows.GetSize());
            Sync();
            for (int again = 0; again < 30; ++again) { mm.SetTensorA(rows); mm.IterateAll<false>(OWN_C); }""",
        "A in TSCM": """
            START(MatmulType<TPosition::TSCM, CubeFormat::NZ, half>, H, F);
            TSCM<TPosition::GM, 1> queue; pipe.InitBuffer(queue, 1, tiling.M * tiling.Ka * sizeof(half));
            auto rows = queue.AllocTensor<half>();
            DataCopy(rows, OWN_A, Nd2NzParams(1, tiling.M, tiling.Ka, 0, tiling.Ka, tiling.M, 1, 0));
            queue.EnQue(rows); mm.SetTensorA(queue.DeQue<half>()); mm.IterateAll(OWN_C);
            queue.FreeTensor(rows);""",
        "groups": """
            START(Heads<half>, Heads<half>, Heads<float>, F, kManyBatches); mm.SetTensorA(OWN_A);
            mm.SetWorkspace(OWN_C);
            mm.IterateNBatch<false>(2, 2, 2, false); mm.GetBatchTensorC<false>(2, 2);
            mm.GetBatchTensorC<false>(2, 2);""",
        "both shared": """
            START(SharedH, SharedH, F); mm.SetTensorA(Gm<half>(a_)); mm.IterateAll(Gm<float>(c_));""",
        "two masters": """
            START(H, H, F, F, kTwoMasters); mm.SetTensorA(Gm<half>(a_)); mm.IterateAll(Gm<float>(c_));""",
        "bias once": """
            START(H, H, F); mm.SetBias(Gm<float>(extra_));
            for (int again = 0; again < 2; ++again) { mm.SetTensorA(OWN_A); mm.IterateAll(OWN_C, 1); }""",
        "later": """
            START(H, H, F); mm.SetTensorA(OWN_A); mm.IterateAll<false>(OWN_C, 0, false, options & 1);
            if (options & 2) mm.WaitIterateAll();"""
        + DOUBLE,
    },
    "mixed",
    PRELUDE,
)
M, N, K = 96, 192, 80
A, B = small(4 * M, K), small(K, N)


def run(name, call=kernels, **options):
    plan = tiling(M, N, K, depthB1=18)
    extra = options.pop("extra", np.zeros((4 * M, N), np.float32))
    inputs = stored(A, "float16"), stored(B, "float16")
    return call(name, plan, *inputs, np.zeros((4 * M, N), np.float32), extra, **{"blocks": 2} | options)


@pytest.mark.parametrize("checks", [STRICT, SHUFFLED], ids=["ordered", "random"])
@pytest.mark.parametrize(
    "name", ["whole", "by blocks", "asynchronous blocks", "shared B", "A from UB", "A in TSCM"]
)
def test_each_vector_core_gets_its_product(name, checks):
    np.testing.assert_array_equal(run(name, checks=checks), A @ B)


@pytest.mark.parametrize("name", ["both shared", "two masters"])
def test_the_vector_cores_ask_for_one_product_together(name):
    np.testing.assert_array_equal(run(name, blocks=1)[:M], A[:M] @ B)


def test_only_iterate_needs_the_tiling_on_the_vector_cores():
    np.testing.assert_array_equal(run("tiling on the cube"), A @ B)
    with pytest.raises(Error, match="needs its tiling on the vector core for Iterate"):
        run("tiling on the cube", options=1)


def test_a_bias_serves_one_product():
    bias = small(N)
    np.testing.assert_array_equal(run("bias once", extra=bias.astype(np.float32)), 2 * A @ B + bias)


def test_groups_of_a_batch():
    a, b = small(2, 4, 20, 30), small(4, 30, 24)
    axes = {"ALayoutInfoS": 20, "ALayoutInfoD": 30, "BLayoutInfoS": 30, "BLayoutInfoD": 24}
    axes |= {"CLayoutInfoS1": 20, "CLayoutInfoS2": 24}
    axes |= {f"{matrix}LayoutInfo{axis}": 4 if axis == "G" else 1 for matrix in "ABC" for axis in "BNG"}
    plan = tiling(20, 24, 30, M=80, **axes)
    c = kernels(
        "groups", plan, stored(a, "float16"), stored(b, "float16"), np.zeros((2, 4, 20, 24), np.float32)
    )
    np.testing.assert_array_equal(c, a @ b)


def test_a_result_that_is_read_without_a_wait_is_a_race():
    run("later", options=3)
    assert "race" in {finding.kind for finding in run("later", kernels.run, options=1).findings}


def test_a_wait_that_was_not_announced_is_a_deadlock():
    with pytest.raises(Error, match="waits for a result that the Matmul server never announces") as raised:
        run("later", options=2)
    assert raised.value.kind == "deadlock"


KERNEL = """
#include "lib/matmul_intf.h"
using namespace AscendC;
using In = MatmulType<TPosition::GM, CubeFormat::ND, half>;
__global__ __aicore__ void product(__gm__ half* a, __gm__ half* b, __kfc_workspace__ GM_ADDR workspace,
    GM_ADDR plan) {
  TPipe pipe;
  Matmul<In, In, MatmulType<TPosition::GM, CubeFormat::ND, float>, In, CFG_MDL> mm;
  const auto* tiling = (__gm__ TCubeTiling*)plan;
  REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, tiling);
  GlobalTensor<half> left, right;
  GlobalTensor<float> result;
  left.SetGlobalBuffer(a + GetBlockIdx() * 128 * 1024);
  right.SetGlobalBuffer(b);
  result.SetGlobalBuffer((__gm__ float*)workspace + GetBlockIdx() * 128 * 256);
  mm.SetTensorA(left);
  mm.SetTensorB(right);
  mm.IterateAll(result);
}
"""


def test_a_kernel_is_inferred_to_be_mixed_and_its_buffers_show_in_its_time(tmp_path):
    (tmp_path / "product.cpp").write_text(KERNEL)
    kernel = ascendtile.compile_ascendc(tmp_path / "product.cpp", "product")
    a, b = small(256, 1024).astype(np.float16), small(1024, 256).astype(np.float16)
    workspace = np.zeros((4 << 20) + 256 * 256, np.float32)
    with ascendtile.profiling() as profiles:
        for depth in 4, 2:
            plan = tiling(128, 256, 1024, (128, 256, 64), stepKa=2, stepKb=2, depthA1=depth, depthB1=depth)
            kernel(a, b, workspace, plan)
    np.testing.assert_array_equal(
        workspace[4 << 20 :].reshape(256, 256), a.astype(np.float32) @ b.astype(np.float32)
    )
    double, single = (profile.time_us for profile in profiles)
    assert double < 0.9 * single


@pytest.mark.parametrize(
    ("parameters", "defines"),
    [
        ("__kfc_workspace__ GM_ADDR workspace, GM_ADDR other", []),
        ("GM_ADDR workspace, GM_ADDR other", ["HAVE_WORKSPACE", "HAVE_TILING"]),
        ("GM_ADDR other, GM_ADDR workspace", ["HAVE_WORKSPACE"]),
    ],
)
def test_a_marked_parameter_starts_with_the_system_workspace(tmp_path, parameters, defines):
    (tmp_path / "split.cpp").write_text(f"""
        #include "kernel_operator.h"
        __global__ __aicore__ void split(__gm__ int64_t* distances, {parameters}) {{
          distances[0] = GetSysWorkSpacePtr() - other;
          distances[1] = workspace - other;
        }}""")
    distances, memory = np.ones(2, np.int64), np.zeros(64, np.uint8)
    ascendtile.compile_ascendc(tmp_path / "split.cpp", "split", defines=defines)(distances, memory, memory)
    assert distances.tolist() == [0, 16 << 20]
