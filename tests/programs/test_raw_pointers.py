"""Loads and stores through plain pointers are instructions, as `GetValue` and `SetValue` are."""

import numpy as np
import pytest
from native_rig import HEAD, build, marked

from ascendtile import Error

FORMS = """
#include <string.h>
struct Pair { float low, high; };
struct Wide { float items[6]; };
__attribute__((noinline)) __aicore__ Pair MakePair(float value) { return {value, value}; }
inline void Unmarked(float* to) {
  *to = 5;  // helper
}
extern "C" __global__ __aicore__ void run(__gm__ float* y, __gm__ float* out, int form, int64_t last) {
  GlobalTensor<float> tensor;
  tensor.SetGlobalBuffer(y);
  const float fives[3] = {5, 5, 5};
  switch (form) {
    case 0: y[last] = 5; break;  // store
    case 1: y[last] += 5; break;  // update
    case 2: *tensor.GetPhyAddr(last) = 5; break;  // address
    case 3: for (int64_t at = last; at > last - 4; --at) y[at] = 5; break;  // loop
    case 4: *(__gm__ Wide*)(y + last - 5) = Wide{{5, 5, 5, 5, 5, float(form + 1)}}; break;  // struct
    case 5: *(__gm__ Pair*)(y + last - 1) = MakePair(form); break;  // result
    case 6: memcpy(y + last - 2, fives, sizeof(fives)); break;  // memcpy
    case 7: __builtin_memcpy(y + last - 2, fives, sizeof(fives)); break;  // builtin
    case 8: Unmarked(y + last); break;
    case 9: out[0] = y[last]; break;  // load
    case 10: out[0] = ((__gm__ half*)y)[2 * last]; break;  // half
    case 11: *(__gm__ Wide*)out = *(__gm__ Wide*)(y + last - 5); break;  // copy
  }
}
"""
STORES = {"store": 1, "update": 1, "address": 1, "loop": 4, "struct": 6, "result": 2}
STORES |= {"memcpy": 3, "builtin": 3, "helper": 1}
MARKS = [*STORES, "load", "half", "copy"]

LOCAL = """
static constexpr float kTable[] = {1, 2, 4};
extern "C" __global__ __aicore__ void run(__gm__ float* y, int filled, int at) {
  TPipe pipe;
  TBuf<TPosition::VECCALC> buffer;
  pipe.InitBuffer(buffer, 32);
  LocalTensor<float> row = buffer.Get<float>();
  __ubuf__ float* items = (__ubuf__ float*)row.GetPhyAddr();
  for (int k = 0; k < filled; ++k) items[k] = kTable[k % 3];
  y[0] = items[at];  // read
}
"""
SHARED = """
extern "C" __global__ __aicore__ void run(__gm__ int32_t* y, int step) {
  y[0] = 7 + step * GetBlockIdx();  // store
  dcci(y, SINGLE_CACHE_LINE);
}
"""
PROGRAM = """
#include <atomic>
#include <memory>
#include "acl/acl.h"
__global__ __aicore__ void fill(__gm__ int32_t* y, int count) {
  for (int at = 0; at < count; ++at) y[at] = at;  // store
}
int main(int count, char**) {
  auto calls = std::make_shared<std::atomic<int>>(1);
  int32_t *y, host[4];
  aclrtMalloc((void**)&y, sizeof host, ACL_MEM_MALLOC_HUGE_FIRST);
  fill<<<1, nullptr, nullptr>>>(y, count == 1 ? 4 : 14 + count);
  aclrtSynchronizeDevice();
  aclrtMemcpy(host, sizeof host, y, sizeof host, ACL_MEMCPY_DEVICE_TO_HOST);
  *calls += host[3];
  printf("%d", calls->load());
}
"""


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    return folder, build(folder, FORMS)


@pytest.mark.parametrize("mark", MARKS)
def test_an_access_past_its_tensor_is_refused_before_it_is_made(forms, mark):
    folder, kernel = forms
    memory = np.zeros(64, np.float32)
    with pytest.raises(Error, match="of y, which has 32") as raised:
        kernel(memory[:8], memory[48:], MARKS.index(mark), 8)
    assert (raised.value.kind, raised.value.span) == ("out-of-bounds", marked(folder, mark))
    assert not memory[8:].any()


@pytest.mark.parametrize("at", [-1, 2**20, -(2**40)])
def test_so_is_one_before_it_or_far_away(forms, at):
    folder, kernel = forms
    memory = np.zeros(64, np.float32)
    with pytest.raises(Error) as raised:
        kernel(memory[8:16], memory[48:], 0, at)
    assert (raised.value.kind, raised.value.span) == ("out-of-bounds", marked(folder, "store"))
    assert not memory.any()


@pytest.mark.parametrize("mark", STORES)
def test_a_store_lands_in_a_call_and_not_in_a_profile(forms, mark):
    y, out = np.zeros(8, np.float32), np.zeros(8, np.float32)
    forms[1].profile(y, out, MARKS.index(mark), 7)
    assert not y.any()
    forms[1](y, out, MARKS.index(mark), 7)
    np.testing.assert_array_equal(y, 5 * (np.arange(8) >= 8 - STORES[mark]))


def test_a_read_only_array_is_not_written(forms):
    y = np.frombuffer(bytes(32), np.float32)
    with pytest.raises(Error, match="read-only"):
        forms[1](y, np.zeros(8, np.float32), 0, 1)
    assert not y.any()


def test_ub_is_checked_for_bounds_and_for_unwritten_reads(tmp_path):
    kernel, y = build(tmp_path, LOCAL), np.zeros(1, np.float32)
    kernel(y, 8, 5)
    assert y[0] == 4
    for filled, at, kind in (4, 5, "uninitialised"), (8, 49152, "out-of-bounds"), (8, -1, "out-of-bounds"):
        with pytest.raises(Error) as raised:
            kernel(y, filled, at)
        assert (raised.value.kind, raised.value.span) == (kind, marked(tmp_path, "read"))


def test_stores_of_two_cores_race_unless_they_are_the_same(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCENDTILE_THREADS", "1")
    kernel, y = build(tmp_path, SHARED), np.zeros(16, np.int32)
    kernel(y, 0, blocks=3)
    assert y[0] == 7
    with pytest.raises(Error) as raised:
        kernel(y, 1, blocks=2)
    assert (raised.value.kind, raised.value.span) == ("race", marked(tmp_path, "store"))


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_a_program_is_checked_and_its_host_code_is_left_alone(project, level):
    project.write(main_asc=HEAD + PROGRAM).cc("main.asc", level, "-g", "-o", "main")
    assert project.run("./main").stdout == "4"
    # `aclrtMalloc` adds 48 bytes to these 16.
    in_slack = project.run("./main", "more")
    assert in_slack.stdout == "4"
    assert in_slack.stderr.startswith(f"{project.here('main.asc', 'store')}: warning[out-of-bounds]")
    failure = project.run("./main", "still", "more", status=1).stderr
    assert f"{project.here('main.asc', 'store')}: error[out-of-bounds]" in failure
