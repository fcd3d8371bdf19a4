"""A program in the manner of a header-only template library, such as CATLASS."""

import shutil

import ml_dtypes
import numpy as np
import pytest

LIBRARY = """
#ifdef __CCE__
#include <kernel_operator.h>
#define ANYWHERE __forceinline__ [host, aicore]
#endif
using namespace AscendC;

ANYWHERE constexpr int Square(int side) { return side * side; }

template <int kSide>
struct ProductPlusOne {
  static constexpr int kCount = Square(kSide);
  GlobalTensor<half> a, b;
  GlobalTensor<float> c;

  template <int core = g_coreType> __aicore__ void operator()();

  template <> __aicore__ void operator()<AIC>() {
    const LocalTensor<half> staged(TPosition::A1, 0, 2 * kCount);
    const LocalTensor<half> left(TPosition::A2, 0, kCount), right(TPosition::B2, 0, kCount);
    const LocalTensor<float> sum(TPosition::CO1, 0, kCount);
    icache_preload(1);
    DataCopy(staged, a, kCount);
    DataCopy(staged[kCount], b, kCount);
    PipeBarrier<PIPE_ALL>();
    const uint8_t none[4] = {};
    Load3DSetFMatrixCal(1, kSide, none);
    Load3DSetPaddingCal(half(0));
    LoadData3DParamsV2Pro window;
    window.channelSize = kSide;
    window.extConfig = kSide << 16 | kSide;
    LoadDataImpl(left, staged, window);
    LoadDataImpl(right, staged[kCount], LoadData2DParams(0, 1, 1, 0, 0, true, 0));
    PipeBarrier<PIPE_ALL>();
    MmadImpl(sum, left, right, MmadParams(kSide, kSide, kSide, 0, false, true));
    PipeBarrier<PIPE_ALL>();
    SetNdParaImpl(1);
    DataCopy(c, sum, DataCopyCO12DstParams(kSide, kSide, kSide, kSide, NoQuant, 0, false, true));
    CrossCoreSetFlag<2, PIPE_FIX>(0);
  }

  template <> __aicore__ void operator()<AIV>() {
    const LocalTensor<float> rows(TPosition::VECCALC, 0, kCount / 2);
    const GlobalTensor<float> mine = c[GetSubBlockIdx() * kCount / 2];
    CrossCoreWaitFlag(0);
    DataCopy(rows, mine, kCount / 2);
    PipeBarrier<PIPE_ALL>();
    Adds(rows, rows, 1.f, kCount / 2);
    PipeBarrier<PIPE_ALL>();
    DataCopy(mine, rows, kCount / 2);
  }
};

template <typename Work>
__global__ __aicore__ void Entry(GM_ADDR a, GM_ADDR b, GM_ADDR c, uint64_t syncAddress) {
  SetSyncBaseAddr(syncAddress);
  InitSocState();
  Work work;
  work.a.SetGlobalBuffer((__gm__ half*)a);
  work.b.SetGlobalBuffer((__gm__ half*)b);
  work.c.SetGlobalBuffer((__gm__ float*)c);
  work();
}
"""
MAIN = """
#include "library.h"
#include <acl/acl.h>
#include <opdev/bfloat16.h>
#include <opdev/fp16_t.h>

static_assert(op::fp16_t(uint16_t(0x3c00)) == 1.f && op::fp16_t(1e6).IsInf() == 1);
static_assert(op::fp16_t(2048) + op::fp16_t(1) == 2048.f && op::fp16_t(2048) + 1.f == 2049.f);

int main() {
  op::fp16_t inputs[2 * Square(16)];
  for (int at = 0; at < 512; ++at) inputs[at] = at % 23 / 7.f;
  uint8_t *ab, *c;
  uint64_t syncAddress;
  float sums[256];
  aclrtMalloc((void**)&ab, sizeof inputs, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMalloc((void**)&c, sizeof sums, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMemcpy(ab, sizeof inputs, inputs, sizeof inputs, ACL_MEMCPY_HOST_TO_DEVICE);
  aclrtGetHardwareSyncAddr((void**)&syncAddress);
  Entry<ProductPlusOne<16>><<<1, nullptr, nullptr>>>(ab, ab + 512, c, syncAddress);
  aclrtSynchronizeDevice();
  aclrtMemcpy(sums, sizeof sums, c, sizeof sums, ACL_MEMCPY_DEVICE_TO_HOST);
  for (float sum : sums) printf("%.9g %.9g\\n", sum, float(op::bfloat16(sum)));
}
"""


@pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang++")
def test_it_builds_with_its_own_flags_and_runs_on_both_kinds_of_core(project):
    flags = "-x", "asc", "-Xhost-start", "-fstack-protector-strong", "-Xhost-end", "-lascendcl"
    project.write(library_h=LIBRARY, main_cpp=MAIN).cc(*flags, "main.cpp", "-o", "main")
    done = project.run("./main")
    sums, rounded = np.loadtxt(done.stdout.splitlines(), np.float32).T
    a, b = (np.arange(512) % 23 / np.float32(7)).astype(np.float16).astype(np.float32).reshape(2, 16, 16)
    np.testing.assert_allclose(sums, (a @ b + 1).ravel(), rtol=1e-6)
    np.testing.assert_array_equal(rounded, sums.astype(ml_dtypes.bfloat16).astype(np.float32))
    assert not done.stderr
