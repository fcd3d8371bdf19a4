"""The checker within the 950's vector functions: each hazard, and its safe twin."""

import numpy as np
import pytest

import ascendtile
from ascendtile import Error

CHIP = "Ascend950PR_9599"

# x has 72 elements and is followed by y. The kernel loads x, runs a case, and stores 72 elements of z.
KERNEL = """
#include "kernel_operator.h"
using namespace AscendC;
using namespace AscendC::MicroAPI;
using Pointer = __local_mem__ float*;
template <HardEvent event> __aicore__ inline void Order() { SetFlag<event>(7); WaitFlag<event>(7); }

__simd_callee__ inline void Negate(Pointer to, Pointer from, uint32_t count) {
  RegTensor<float> loaded, result;
  MaskReg all = CreateMask<float>();
  for (uint16_t at = 0; at < 128; at += 64) {
    MaskReg mask = UpdateMask<float>(count);
    LoadAlign(loaded, from + at);  // load
    Neg(result, loaded, all);
    StoreAlign(to + at, result, mask);  // store
  }
}
__simd_vf__ inline void Negated(Pointer to, Pointer from, uint32_t count) { Negate(to, from, count); }

extern "C" __global__ __vector__ void kernel(GM_ADDR data, int which) {
  GlobalTensor<float> gm;
  gm.SetGlobalBuffer((__gm__ float*)data);
  TPipe pipe;
  TBuf<> buffers[3];
  for (auto& buffer : buffers) pipe.InitBuffer(buffer, 72 * sizeof(float));
  const auto X = buffers[0].Get<float>(), Y = buffers[1].Get<float>(), Z = buffers[2].Get<float>();
  auto x = (__ubuf__ float*)X.GetPhyAddr(), y = (__ubuf__ float*)Y.GetPhyAddr();
  auto z = (__local_mem__ float*)Z.GetPhyAddr();
  DataCopy(X, gm, 72);  // copy in
  if (which != 0) Order<HardEvent::MTE2_V>();
CASES
  if (which != 1) Order<HardEvent::V_MTE3>();
  DataCopy(gm[72], Z, 72);  // copy out
  PipeBarrier<PIPE_ALL>();
}
"""
SCOPE = """Negated(z, x, 72);
    __VEC_SCOPE__ {{ RegTensor<float> a, b; MaskReg m = CreateMask<float>(), k; UnalignReg u; {} }}"""
STORE_LOAD = "LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>();"
SCALAR = "Duplicate(a, 5); StoreAlign(y, a, m); {} Duplicate(b, y[1]); StoreAlign(z, b, m);"
OVERWRITE = "LoadAlign(a, x); Duplicate(b, 1); {} StoreAlign(x, b, m); StoreAlign(z, a, m);"
TWICE = "Duplicate(a, 1); Duplicate(b, 2); StoreAlign(z, a, m); {} StoreAlign(z, b, m);"
SELECT = "LoadAlign(a, y); k = CreateMask<float, MaskPattern::ALLF>(); LoadAlign(b, x); Select(a, a, b, k);"
GATHER = "RegTensor<int32_t> i; Arange(i, 9); Gather(a, x, (RegTensor<uint32_t>&)i, m);"
UNALIGNED = "LoadAlign(a, x); auto to = z + 1; StoreUnAlign(to, a, u, 20);"


def undefined(code, words):
    return SCOPE.format(code), "uninitialised", {"case", "copy out"}, words


# Each case's code, and its finding if it has one: the kind, the marks of its lines, and some of its words.
CASES = {
    "no flag before": ("Negated(z, x, 72);", "race", {"load", "copy in"}, "pipe MTE2 may still be writing"),
    "no flag after": ("Negated(z, x, 72);", "race", {"store", "copy out"}, "pipe V may still be writing"),
    "unwritten lanes are masked off": ("asc_vf_call<Negated>(z, x, 72);",),
    "racing lanes are masked off": (
        "DataCopy(Y, gm, 72); Negated(z, x, 72); PipeBarrier<PIPE_MTE2>(); DataCopy(Y, gm, 72);",
    ),
    "racing lanes are used": (
        "DataCopy(Y, gm, 72); Negated(z, x + 8, 72);",
        "race",
        {"load", "case"},
        "MTE2",
    ),
    "unwritten lanes are used": (
        "Negated(z, x + 8, 72);",
        "uninitialised",
        {"load", "copy out"},
        "bytes 0 to 32 of the UB tensor at address 288",
    ),
    "one function after another": ("Negated(y, x, 72); Abs(Y, Y, 72); Negated(z, y, 72);",),
    "in place": ("Negated(x, x, 72); Negated(z, x, 72);",),
    "overrun": ("Negated(z, x, 72); Negated(x, z, 80);", "out-of-bounds", {"store"}, "into another buffer"),
    "store, barrier, load": (f"__VEC_SCOPE__ {{ Negate(y, x, 72); {STORE_LOAD} Negate(z, y, 72); }}",),
    "store, load": (
        "__VEC_SCOPE__ { Negate(y, x, 72); Negate(z, y, 72); }",
        "race",
        {"load", "store"},
        STORE_LOAD[:-1],
    ),
    "one register": (
        SCOPE.format("Duplicate(a, 1); StoreAlign(y, a, m); LoadAlign(a, y); StoreAlign(z, a, m);"),
    ),
    "load, barrier, store": (SCOPE.format(OVERWRITE.format("mem_bar(VLD_VST);")),),
    "load, store": (SCOPE.format(OVERWRITE.format("")), "race", {"case"}, "VEC_LOAD, MemType::VEC_STORE"),
    "store, barrier, store": (SCOPE.format(TWICE.format("mem_bar(VV_ALL);")),),
    "store, store": (SCOPE.format(TWICE.format("")), "race", {"case"}, "VEC_STORE, MemType::VEC_STORE"),
    "store, barrier, scalar": (SCOPE.format(SCALAR.format("mem_bar(VST_LD);")),),
    "store, scalar": (SCOPE.format(SCALAR.format(STORE_LOAD)), "race", {"case"}, "MemType::SCALAR_LOAD"),
    "selected away": (SCOPE.format(SELECT + "StoreAlign(z, a, m);"),),
    "in a mask": undefined(
        "LoadAlign(a, y); Compares(k, a, 0, m); Duplicate(b, 1, k); StoreAlign(z, b, m);",
        "nothing has written",
    ),
    "in a sum": undefined(
        "LoadAlign(a, x + 16); ReduceSum(b, a, m); StoreAlign(z, b, m);", "bytes 288 to 292"
    ),
    "shuffled away": (SCOPE.format("LoadAlign(a, x + 40); Interleave(a, b, a, a); StoreAlign(z, a, m);"),),
    "shuffled in": undefined(
        "LoadAlign(a, x + 40); Interleave(a, b, a, a); StoreAlign(z, b, m);", "nothing has written"
    ),
    "gathered": undefined(GATHER + "StoreAlign(z, a, m);", "bytes 540 to 544"),
    "unset register": undefined("LoadAlign(a, x); Add(a, a, b, m); StoreAlign(z, a, m);", "has not set"),
    "with Post": (SCOPE.format(UNALIGNED + "StoreUnAlignPost(to, u, 0);"),),
    "without Post": undefined(UNALIGNED, "StoreUnAlignPost"),
    "without Pre": undefined("LoadUnAlign(a, u, x + 1); StoreAlign(z, a, m);", "LoadUnAlignPre"),
}
SOURCE = KERNEL.replace(
    "CASES",
    "\n".join(
        f"if (which == {at}) {{ {' '.join(row[0].split())} }}  // case"
        for at, row in enumerate(CASES.values())
    ),
)


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    path = tmp_path_factory.mktemp("functions") / "functions.asc"
    path.write_text(SOURCE)
    return ascendtile.compile_ascendc(path, "kernel", chip=CHIP)


def run(kernel, name, **options):
    data = np.arange(144, dtype=np.float32) + 1
    with ascendtile.checking(**options) as findings:
        kernel(data, list(CASES).index(name), blocks=1)
    return data, findings


@pytest.mark.parametrize("name", CASES)
def test_hazards(kernel, name):
    _, findings = run(kernel, name)
    if len(CASES[name]) == 1:
        assert not findings, findings[0]
        return
    _, kind, marks, words = CASES[name]
    finding = findings[0]
    assert finding.kind.value == kind, finding
    assert marks <= {span.text.split("// ")[-1].strip() for span in finding.spans}, finding
    assert words in str(finding)


def test_a_random_schedule_keeps_the_results_of_a_safe_kernel(kernel):
    for seed in range(8):
        data, findings = run(kernel, "one function after another", schedule="random", seed=seed)
        assert not findings
        np.testing.assert_array_equal(data[72:], -data[:72])


def test_another_chip_refuses_the_names(tmp_path):
    path = tmp_path / "other.asc"
    path.write_text(
        '#include "kernel_operator.h"\n__global__ __aicore__ void kernel() { AscendC::Reg::MaskReg m; }'
    )
    with pytest.raises(Error, match="Ascend 950") as raised:
        ascendtile.compile_ascendc(path, "kernel")
    assert raised.value.span.line == 2


def test_a_profile_counts_the_same_calls_without_arithmetic(kernel):
    reports = []
    for fast in (False, True):
        with ascendtile.profiling(fast=fast) as profiles:
            kernel(np.ones(144, np.float32), list(CASES).index("in place"), blocks=1)
        reports.append([(line.name, line.size) for line in profiles[0].instructions])
    assert reports[0] == reports[1] and any(name == "Reg::Neg" for name, _ in reports[0])
