"""The host's helpers: what they say to set aside is enough, and their tiling reaches a kernel."""

import ctypes
from functools import cache

import numpy as np
import pytest
from library_rig import CPP, Rig, uniform

from ascendtile import compile_ascendc
from ascendtile.toolchain.emulator import emulator_toolchain

RANGE = "most, least"
UNARY = (
    *("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Ceil", "Cos", "Cosh", "Digamma"),
    *("Erf", "Erfc", "Frac", "Lgamma", "Log", "Log2", "Sin", "Tan", "Tanh"),
)
DST, X, Y = "TENSOR(T, 0)", "TENSOR(T, 1)", "TENSOR(T, 2)"
SHAPE = "{uint32_t(a), uint32_t(b), uint32_t(a), uint32_t(b)}"
# The host's question, and the kernel's call.
PAIRS = {
    **{
        name: (f"Get{name}MaxMinTmpSize(shape, size, false, {RANGE})", f"{name}({DST}, {X}, tmp)")
        for name in UNARY
    },
    "Power": (
        f"GetPowerMaxMinTmpSize(shape, shape, false, size, false, {RANGE})",
        f"Power({DST}, {X}, {Y}, tmp)",
    ),
    "Gelu": (f"GetGeluMaxMinTmpSize(shape, size, {RANGE})", f"Gelu({DST}, {X}, tmp, a * b)"),
    "Sum": (
        f"GetSumMaxMinTmpSize(columns, size, false, {RANGE})",
        f"Sum({DST}, {X}, tmp, {{to[0], to[1], to[1]}})",
    ),
    "ReduceMax": (
        f"GetReduceMaxMaxMinTmpSize(shape, dtype, ReducePattern::AR, true, false, {RANGE})",
        f"ReduceMax<T, Pattern::Reduce::AR>({DST}, {X}, tmp, to, true)",
    ),
    "CumSum": (
        f"GetCumSumMaxMinTmpSize(shape, size, true, false, {RANGE})",
        f"CumSum({DST}, {Y}, {X}, tmp, {{to[0], to[1]}})",
    ),
    "Broadcast": (
        f"GetBroadCastMaxMinTmpSize(platform, TensorShape({{rows, 1}}), shape, size, false, {RANGE})",
        f"const uint32_t from[] = {{to[0], 1}}; Broadcast<T, 2, 1>({DST}, {X}, to, from, tmp)",
    ),
    "SoftMax": (
        "most = GetSoftMaxMaxTmpSize(shape, size, false), least = GetSoftMaxMinTmpSize(shape, size, false)",
        f"SoftMax({DST}, {X}, tmp, {{}}, {SHAPE})",
    ),
    "SoftmaxGrad": (
        "most = GetSoftMaxGradMaxTmpSize(shape, size, false, false),"
        "least = GetSoftMaxGradMinTmpSize(shape, size, false, false)",
        f"SoftmaxGrad({DST}, {X}, {Y}, tmp, {{}}, false, {SHAPE})",
    ),
}
HOST = """
#include "tiling/tiling_api.h"
using namespace AscendC;
extern "C" void ask(int which, int rows, int columns, uint32_t size, uint32_t* answer) {
  const TensorShape shape({rows, columns});
  const TensorDataType dtype = size == 2 ? ge::DT_FLOAT16 : ge::DT_FLOAT;
  const platform_ascendc::PlatformAscendC platform(nullptr);
  uint32_t &most = answer[0], &least = answer[1];
  CASES
}
extern "C" int copy(void* dst, int capacity, const void* src, int bytes) {
  return memcpy_s(dst, capacity, src, bytes);
}
extern "C" void tile(int rows, int columns, uint32_t bytes, void* out) {
  optiling::SoftMaxTiling tiling;
  SoftMaxTilingFunc(TensorShape({rows, columns}), sizeof(float), bytes, tiling);
  tiling.SaveToBuffer(out, tiling.GetDataSize());
}
"""
TILING_HEADER = """
#include "tiling/tiling_api.h"
namespace optiling {
BEGIN_TILING_DATA_DEF(RowsTiling)
TILING_DATA_FIELD_DEF_STRUCT(SoftMaxTiling, softmax);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Rows, RowsTiling)
}
"""
KERNEL = """
#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void rows(GM_ADDR x, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  GET_TILING_DATA(data, tiling);
  TPipe pipe;
  TBuf<> buffer;
  pipe.InitBuffer(buffer, data.softmax.srcSize * sizeof(float));
  GlobalTensor<float> memory;
  memory.SetGlobalBuffer((__gm__ float*)x);
  const LocalTensor<float> values = buffer.Get<float>();
  DataCopy(values, memory, data.softmax.srcSize);
  PipeBarrier<PIPE_ALL>();
  SoftMax(values, values, data.softmax);
  PipeBarrier<PIPE_ALL>();
  DataCopy(memory, values, data.softmax.srcSize);
}
"""
rig = Rig(
    {
        (name, dtype): f"using T = {CPP[dtype]}; const uint32_t to[] = {{uint32_t(a), uint32_t(b)}}; {call}"
        for name, (_, call) in PAIRS.items()
        for dtype in (np.float32, np.float16)
    }
)


@cache
def host():
    cases = "\n".join(f"if (which == {at}) {question};" for at, (question, _) in enumerate(PAIRS.values()))
    library = emulator_toolchain().build(HOST.replace("CASES", cases), ["-Wl,--no-as-needed", "-lstdc++"])
    return ctypes.CDLL(str(library))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("name", PAIRS)
def test_the_least_space_gives_the_same_result_as_the_most(name, dtype):
    for rows, columns in (1, 16), (9, 400):
        x, answer = uniform((rows, columns), dtype, 0.1, 2), (ctypes.c_uint32 * 2)()
        host().ask(list(PAIRS).index(name), rows, columns, x.itemsize, answer)
        assert answer[0] >= answer[1]
        results = [rig((name, dtype), x * 0, x, x, a=rows, b=columns, tmp=size)[0] for size in answer]
        np.testing.assert_array_equal(*results)


def test_the_hosts_softmax_tiling_reaches_a_kernel(tmp_path):
    tiling, x = np.zeros(16, np.uint32), uniform((21, 40))
    host().tile(*x.shape, 3000, tiling.ctypes.data_as(ctypes.c_void_p))
    rows, columns, size, *_, batches, tail, _, _ = tiling
    assert (rows, columns, size, batches * tiling[6] + tail) == (21, 40, x.size, 21)
    (tmp_path / "rows_tiling.h").write_text(TILING_HEADER)
    (tmp_path / "rows.cpp").write_text(KERNEL)
    y = x.copy()
    compile_ascendc(tmp_path / "rows.cpp", "rows")(y, tiling=tiling.tobytes())
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=2e-6)


def test_a_checked_copy_stays_within_its_destination():
    dst = ctypes.create_string_buffer(b"......", 6)
    assert (host().copy(dst, 4, b"abcdef", 3), dst.raw) == (0, b"abc...")
    assert host().copy(dst, 4, b"abcdef", 5) != 0
    assert dst.raw == b"\0\0\0\0.."
