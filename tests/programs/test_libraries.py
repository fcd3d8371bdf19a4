"""Shared libraries that `ascendtile cc` builds, called through ctypes on memory that they never allocated."""

import ctypes
import sys

import numpy as np
import pytest

from ascendtile import Error

SOURCE = """
#include "acl/acl.h"
#include "kernel_operator.h"
inline float Step() { static const volatile float step = STEP; return step; }
extern "C" __global__ __aicore__ void main_kernel(GM_ADDR values, int count) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  AscendC::GlobalTensor<float> gm;
  gm.SetGlobalBuffer((__gm__ float*)values);
  for (int i = count - 1; i >= 0; --i) gm.SetValue(i, gm.GetValue(i) + Step());  // access
}
extern "C" void call(uint8_t* values, int count, aclrtStream stream) {
  main_kernel<<<1, nullptr, stream>>>(values, count);
  main_kernel<<<1, nullptr, stream>>>(values, 1);
  aclrtSynchronizeStream(stream);
}
"""


@pytest.fixture(scope="module")
def calls(shared_project):
    shared_project.write(step_cpp=SOURCE)
    found = []
    for step in (1, 100):
        shared_project.cc("-xcce", "step.cpp", f"-DSTEP={step}", "--shared", "-o", f"step{step}.so")
        found.append(ctypes.CDLL(str(shared_project.folder / f"step{step}.so")).call)
        found[-1].argtypes = [ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p]
    return found


@pytest.mark.parametrize("stream", [None, 0xDEAD])
def test_two_libraries_with_the_same_names_coexist(calls, stream):
    values = np.arange(8, dtype=np.float32)
    for call in calls:
        call(values.ctypes.data, 8, stream)
    np.testing.assert_array_equal(values, np.arange(8) + 101 + 101 * (np.arange(8) == 0))


def test_a_fault_is_raised_in_the_caller_and_stops_later_launches(calls, shared_project):
    values = np.zeros(8, np.float32)
    with pytest.raises(Error, match="bytes 24 to 28 of values, which has 24") as raised:
        calls[0](values[2:].ctypes.data, 7, None)
        values[0] = 1
    assert raised.value.kind == "out-of-bounds"
    assert str(raised.value.span) == shared_project.here("step.cpp", "access")
    assert not values.any()
    calls[0](values.ctypes.data, 2, None)
    np.testing.assert_array_equal(values[:3], [2, 1, 0])


def test_a_torch_tensor_is_held_to_its_storage(calls):
    torch = pytest.importorskip("torch")
    tensors = {"values": torch.zeros(8)}
    calls[0](tensors["values"].data_ptr(), 8, None)
    assert tensors["values"].sum() == 9
    with pytest.raises(Error, match="which has 32"):
        calls[0](tensors["values"].data_ptr(), 9, None)
        tensors.clear()


@pytest.mark.usefixtures("calls")
def test_without_ascendtile_a_fault_ends_the_process(shared_project):
    script = """import ctypes
call, values = ctypes.CDLL("./step1.so").call, (ctypes.c_float * 2)()
call(values, 2, None)
print(list(values), flush=True)
call(ctypes.c_void_p(64), 2, None)"""
    done = shared_project.run(sys.executable, "-I", "-S", "-c", script, status=1)
    assert done.stdout == "[2.0, 1.0]\n"
    assert done.stderr.startswith(f"{shared_project.here('step.cpp', 'access')}: error[out-of-bounds]")
