"""The Ascend 950's cube unit, against NumPy, and its direct paths to the vector cores, with racy twins."""

from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from harness import cases, snippet
from numpy.testing import assert_array_equal

from ascendtile import Error, compile_ascendc
from ascendtile.emulator import CheckLevel, CheckSettings
from ascendtile.hardware import find_chip

CHIP = find_chip("Ascend950PR_9599")
CHECKED = CheckSettings(level=CheckLevel.WARN)
PRELUDE = """
template <typename T> LocalTensor<T> In(TPosition position, uint32_t address = 0) {
  return {position, address, 16384};
}
template <typename T> GlobalTensor<T> Gm(void* address) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer((T*)address);
  return tensor;
}
constexpr auto A1 = TPosition::A1, A2 = TPosition::A2, B2 = TPosition::B2, CO1 = TPosition::CO1;
constexpr FixpipeConfig kRowsToUb{CO2Layout::ROW_MAJOR, true};

// A is 32 by 64 and B is 64 by 32. `turned` A is stored by columns, and is transposed on its way to L1.
template <typename T> void Multiply(void* a, void* b, bool turned, int load) {
  constexpr uint16_t width = 32 / sizeof(T), deep = 64 / width;
  auto left = In<T>(A1), right = In<T>(A1, 65536);
  if (turned) DataCopy(left, Gm<T>(a), Dn2NzParams{1, 32, 64, 0, 32, 32, 1, 0});
  else DataCopy(left, Gm<T>(a), Nd2NzParams{1, 32, 64, 0, 64, 32, 1, 0});
  DataCopy(right, Gm<T>(b), Nd2NzParams{1, 64, 32, 0, 32, 64, 1, 0});
  Sync();
  const LoadData2DParamsV2 whole{0, 0, 2, deep, 2, 2, false, 0};
  LoadData3DParamsV2<T> image;
  image.l1H = 1, image.l1W = image.mExtension = 32, image.channelSize = image.kExtension = 64;
  if (load == 0) LoadData(In<T>(A2), left, whole);
  if (load == 1) LoadData<A2, A1>(In<T>(A2), left, Load2DBitModeParam(whole));
  if (load == 2) LoadData(In<T>(A2), left, image);
  LoadData(In<T>(B2), right, LoadData2DParamsV2{0, 0, 4, 32 / width, 4, 2, true, 0});
  Sync();
  const MmadParams sizes(32, 32, 64, 0, false, true);
  if (load == 1) Mmad(In<float>(CO1), In<T>(A2), In<T>(B2), MmadBitModeParams(sizes));
  else Mmad(In<float>(CO1), In<T>(A2), In<T>(B2), sizes);
  Sync();
}
"""
PRODUCTS = """
if (type == 0) Multiply<half>(a_, b_, options & 1, options >> 2);
if (type == 1) Multiply<float>(a_, b_, options & 1, options >> 2);
if (type == 2) Multiply<fp8_e4m3fn_t>(a_, b_, options & 1, options >> 2);
if (options & 2) {
  FixpipeParamsArch3510<CO2Layout::COLUMN_MAJOR> columns(32, 32, 32, 32);
  columns.params.srcNzC0Stride = 1, columns.quantPre = QF322FP8_PRE, columns.deqScalar = 0x3e800000;
  Fixpipe<fp8_e4m3fn_t, float, CFG_COLUMN_MAJOR>(Gm<fp8_e4m3fn_t>(c_), In<float>(CO1), columns);
} else {
  Fixpipe(Gm<float>(c_), In<float>(CO1), FixpipeParamsC310<>(32, 32, 32, 32));
}
Sync();
"""


def small(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).integers(-4, 5, shape)


def as_bytes(array, dtype):
    return np.ascontiguousarray(array).astype(dtype).reshape(-1).view(np.uint8)


@pytest.mark.parametrize(
    ("number", "dtype"), [(0, np.float16), (1, np.float32), (2, ml_dtypes.float8_e4m3fn)]
)
@pytest.mark.parametrize("options", [0, 3, 4, 8])
def test_products_with_an_nz_l0a(number, dtype, options):
    tensors = dict.fromkeys("abc", "uint8_t*")
    kernel = snippet(PRODUCTS, "cube", PRELUDE, CHIP, type="int", options="int", **tensors)
    a, b, c = small(32, 64), small(64, 32), np.zeros(4096, np.uint8)
    inputs = {"a": as_bytes(a.T if options & 1 else a, dtype), "b": as_bytes(b, dtype)}
    assert not kernel(checks=CHECKED, type=number, options=options, c=c, **inputs).findings
    if options & 2:
        assert_array_equal(c[:1024], as_bytes((a @ b).T / 4, ml_dtypes.float8_e4m3fn))
    else:
        assert_array_equal(c.view(np.float32).reshape(32, 32), a @ b)


# The vector cores put A and B into L1. Each then gets half of the product, or of A itself, and adds 1.
DIRECT = """
const int own = GetSubBlockIdx();
auto tile = Ub<float>(0, 512);
if ASCEND_IS_AIV {
  auto input = Ub<half>(4096, 1024);
  DataCopy(input, own ? b : a, 1024); Sync();
  DataCopy(In<half>(A1, own * 2048), input, 1024);
  if (flaw != 1) CrossCoreSetFlag<4, PIPE_MTE3>(0);
  if (flaw == 2) CrossCoreWaitFlag<4, PIPE_MTE2>(1);
  else CrossCoreWaitFlag<4, PIPE_V>(flaw == 3 ? 2 : 1);
  Adds(tile, tile, 1.0f, 512);
  Sync();
  DataCopy(c[own * 512], tile, 512);
} else {
  if (flaw != 1) CrossCoreWaitFlag<4, PIPE_MTE1>(0), CrossCoreWaitFlag<4, PIPE_MTE1>(16);
  LoadData(In<half>(A2), In<half>(A1), LoadData2DParamsV2{0, 0, 2, 2, 2, 2, false, 0});
  LoadData(In<half>(B2), In<half>(A1, 2048), LoadData2DParamsV2{0, 0, 2, 2, 2, 2, true, 0});
  Sync();
  Mmad(In<float>(CO1), In<half>(A2), In<half>(B2), MmadParams(32, 32, 32, 0, false, true));
  Sync();
  FixpipeParamsArch3510<> halves(32, 32, 32, split == 2 ? 16 : 32);
  halves.dualDstCtl = split;
  if (flaw == 4) halves.dualDstCtl = 0, halves.mSize = 16;
  if (split) Fixpipe<float, float, kRowsToUb>(flaw == 5 ? tile[63000] : tile, In<float>(CO1), halves);
  else DataCopyL1ToUB<float, 0>(tile, In<float>(A1), 512), DataCopyL1ToUB<float, 1>(tile, In<float>(A1), 512);
  Sync();
  CrossCoreSetFlag<4, PIPE_FIX>(1), CrossCoreSetFlag<4, PIPE_FIX>(17);
}
Sync();
"""
A, B = small(32, 32), small(32, 32, seed=1)


def direct():
    return snippet(DIRECT, "mixed", PRELUDE, CHIP, split="int", flaw="int", a="half*", b="half*", c="float*")


def arguments(split=1, flaw=0):
    a, b = (np.ascontiguousarray(it.reshape(32, 2, 16).swapaxes(0, 1), np.float16) for it in (A, B))
    return {"split": split, "flaw": flaw, "a": a, "b": b, "c": np.zeros(1024, np.float32)}


@pytest.mark.parametrize("seed", [None, 1, 2])
@pytest.mark.parametrize("split", [0, 1, 2])
def test_tiles_pass_straight_between_the_cores(split, seed):
    given = arguments(split)
    checks = replace(CHECKED, random_schedule=bool(seed), seed=seed or 0, numerics=bool(split))
    assert not direct()(checks=checks, **given).findings
    halves = np.split(A @ B, 2, split - 1) if split else [given["a"].view(np.float32)] * 2
    assert_array_equal(given["c"], np.ravel(halves) + np.float32(1))


@pytest.mark.parametrize(
    ("flaw", "place", "fix"),
    [
        (1, "L1 of the cube core", "CrossCoreWaitFlag<4, PIPE_MTE1>("),
        (2, "UB of vector core", "CrossCoreWaitFlag<4, PIPE_V>("),
    ],
)
def test_a_race_between_cores_names_both_and_the_flag(flaw, place, fix):
    findings = direct()(checks=CHECKED, **arguments(flaw=flaw)).findings
    race = next(str(it.diagnostic) for it in findings if it.diagnostic.kind == "race")
    assert all(words in race for words in (place, fix, "the cube core of block 0", "vector core")), race


def test_both_vector_cores_may_store_only_the_same_bytes_to_l1():
    body = """
    if ASCEND_IS_AIV {
      Duplicate(Ub<half>(0, 256), half(step * GetSubBlockIdx()), 256);
      Sync();
      DataCopy(In<half>(A1), Ub<half>(0, 256), 256);
    }
    """
    kernel = snippet(body, "mixed", PRELUDE, CHIP, step="int")
    assert not kernel(checks=CHECKED, step=0).findings
    assert [it.diagnostic.kind for it in kernel(checks=CHECKED, step=1).findings] == ["race"]


SSBUF = """
#include "kernel_operator.h"
using namespace AscendC;
__global__ __aicore__ void pass(__gm__ int32_t* out, int ordered) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
  auto* slot = (__ssbuf__ int32_t*)GetSsbufBaseAddr() + 8;
  if ASCEND_IS_AIC {
    *slot = 42;
    if (ordered) CrossCoreSetFlag<4, PIPE_S>(0), CrossCoreSetFlag<4, PIPE_S>(16);
  } else {
    if (ordered) CrossCoreWaitFlag<4, PIPE_S>(0);
    out[GetSubBlockIdx() * 16] = *slot;
  }
}
"""


def test_ssbuf_passes_a_scalar_once_a_flag_orders_it(tmp_path):
    (tmp_path / "pass.asc").write_text(SSBUF)  # A snippet's raw pointers are not checked.
    kernel, out = compile_ascendc(tmp_path / "pass.asc", "pass", chip=CHIP), np.zeros(32, np.int32)
    kernel(out, 1, blocks=1)
    assert_array_equal(out[::16], 42)
    with pytest.raises(Error, match=r"(?s)race.*SSBUF.*CrossCoreSetFlag<4, PIPE_S>"):
        kernel(out, 0, blocks=1)


def test_a_ub_that_the_cube_core_left_out_is_unwritten():
    (finding,) = direct()(checks=CHECKED, **arguments(flaw=4)).findings
    assert finding.diagnostic.kind == "uninitialised"
    assert "vector core 1" in str(finding.diagnostic)


def test_faults_on_the_direct_paths():
    direct().fails("deadlock", "pipe V of vector core . .* flag 2 of mode 4", **arguments(flaw=3))
    direct().fails("out-of-bounds", "UB on vector core 0", **arguments(flaw=5))


LOST = {
    "GM to L0": "LoadData(In<half>(A2), x, LoadData2DParams(0, 1, 1, 0, 0, false, 0));",
    "L1 to GM": "DataCopy(x, In<half>(A1), 16);",
    "Fill of L0": "Fill(In<half>(A2), InitConstValueParams<half>(1, 1, 0, 0));",
    "into L0A": "LoadDataWithTranspose(In<half>(A2), In<half>(A1), {0, 1, 1, 0, 0});",
    "int4": "Mmad(In<int32_t>(CO1), In<int4b_t>(A2), In<int4b_t>(B2), {16, 16, 64, 0, false, true});",
    "does not run on": "DataCopyL1ToUB(Ub<half>(0, 16), In<half>(A1), 16);",
    "mixed kernel": "CrossCoreSetFlag<4, PIPE_FIX>(0);",
    "multiple of 64": "using T = fp8_e5m2_t;"
    "MmadMx(In<float>(CO1), In<T>(A2), In<T>(B2), MmadParams(16, 16, 32, 0, false, true));",
}


@pytest.mark.parametrize("name", LOST)
def test_what_the_cube_core_refuses(name):
    refusals = cases(LOST, cores="cube", prelude=PRELUDE, chip=CHIP, x="half*")
    refusals[name].fails("illegal", name, x=np.zeros(256, np.float16))


MUTEXES = """
auto tile = Ub<float>(0, 64);
const MutexID id = AllocMutexID();
for (int at = 0; at < 256; at += 64) {
  Mutex::Lock<PIPE_MTE2>(id); DataCopy(tile, x[at], 64); Mutex::Unlock<PIPE_MTE2>(id);
  Mutex::Lock<PIPE_V>(id + (flaw == 1)); Adds(tile, tile, 1.0f, 64);
  if (flaw != 2) Mutex::Unlock<PIPE_V>(id + (flaw == 1));
  Mutex::Lock<PIPE_MTE3>(id); DataCopy(x[at], tile, 64); Mutex::Unlock<PIPE_MTE3>(id);
}
Sync();
// More queues than a pair of pipes has flags.
TPipe pipe;
TQue<TPosition::VECIN, 1> queues[12];
for (auto& queue : queues) pipe.InitBuffer(queue, 1, 32);
for (int round = 0; round < 2; ++round) {
  for (auto& queue : queues) { auto it = queue.AllocTensor<float>(); DataCopy(it, x, 8); queue.EnQue(it); }
  for (auto& queue : queues) { auto it = queue.DeQue<float>(); Abs(it, it, 8); queue.FreeTensor(it); }
}
"""


def test_mutexes_order_pipes_and_serve_queues():
    kernel = snippet(MUTEXES, chip=CHIP, flaw="int", x="float*")
    for seed in range(3):
        x = np.arange(256, dtype=np.float32)
        assert not kernel(checks=replace(CHECKED, random_schedule=seed > 0, seed=seed), flaw=0, x=x).findings
        assert_array_equal(x, np.arange(256) + 1)
    assert kernel(checks=CHECKED, flaw=1, x=x).findings[0].diagnostic.kind == "race"
    kernel.fails("illegal", "PIPE_V has not unlocked", flaw=2, x=x)
