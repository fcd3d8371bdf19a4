"""A gradient through a kernel is right or refused, in either language."""

import warnings

import pytest
import tilelang
import tilelang.language as T
import torch
from torch.autograd import forward_ad

import ascendtile

SOURCE = """
#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void twice(GM_ADDR x, GM_ADDR y) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  GlobalTensor<float> in, out;
  in.SetGlobalBuffer((__gm__ float*)x);
  out.SetGlobalBuffer((__gm__ float*)y);
  LocalTensor<float> held(TPosition::VECCALC, 0, 16);
  DataCopy(held, in, 16);
  PipeBarrier<PIPE_ALL>();
  Muls(held, held, 2.0f, 16);
  PipeBarrier<PIPE_ALL>();
  DataCopy(out, held, 16);
}
"""


@T.prim_func
def twice(X: T.Tensor((16,), "float32"), Y: T.Tensor((16,), "float32")):
    with T.Kernel(1, threads=1):
        for i in T.Parallel(16):
            Y[i] = X[i] * 2


@pytest.fixture(scope="module", params=["tilelang", "ascendc"])
def kernel(request, tmp_path_factory):
    if request.param == "tilelang":
        return tilelang.compile(twice)
    (file := tmp_path_factory.mktemp("autograd") / "twice.cpp").write_text(SOURCE)
    return ascendtile.compile_ascendc(file, "twice")


def leaf():
    return torch.ones(16, requires_grad=True)


def test_a_returned_result_has_its_values_but_no_gradient():
    x = leaf()
    y = tilelang.compile(twice, out_idx=-1)(x * 3)
    assert y.tolist() == [6] * 16
    with pytest.raises(ascendtile.Error, match="kernel twice, which has no backward"):
        (y + x).sum().backward()
    (y.detach() * x).sum().backward()
    assert x.grad.tolist() == [6] * 16


def test_a_written_view_takes_its_base_along(kernel):
    x, out = leaf(), torch.zeros(2, 16)
    kernel(x, out[1])
    with pytest.raises(ascendtile.Error, match="no backward"):
        (out.sum() + x.sum()).backward()


def test_an_overwritten_result_loses_its_old_gradient(kernel):
    y = leaf() + 5
    kernel(torch.ones(16), y)
    with pytest.raises(ascendtile.Error, match="no backward"):
        y.sum().backward()


def test_only_a_write_makes_a_saved_tensor_stale(kernel):
    x, read, written = leaf(), torch.full((16,), 3.0), torch.ones(16)
    sound, stale = (x * read).sum(), (x * written).sum()
    with torch.no_grad():
        kernel(read, written)
    sound.backward()
    assert x.grad.tolist() == [3] * 16
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        stale.backward()


def test_a_leaf_is_written_only_without_grad(kernel):
    with pytest.raises(ascendtile.Error, match="leaf that requires grad"):
        kernel(torch.ones(16), leaf()[:])
    for mode in (torch.no_grad, torch.inference_mode):
        x = leaf()
        with mode():
            kernel(torch.ones(16), x)
        assert x.tolist() == [2] * 16 and x.is_leaf


def test_a_function_supplies_the_gradient(kernel):
    class Twice(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            kernel(x.contiguous(), y := torch.zeros(16))
            return y

        @staticmethod
        def backward(ctx, grad):
            return Twice.forward(ctx, grad)

    x = leaf()
    Twice.apply(x).sum().backward()
    assert x.grad.tolist() == [2] * 16


def test_a_profile_changes_nothing(kernel):
    y = leaf()
    kernel.profile(leaf(), y)
    assert y.is_leaf and y._version == 0


def test_other_ways_to_follow_a_call_are_refused(kernel):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Both use TorchScript, which is deprecated.
        with forward_ad.dual_level(), pytest.raises(ascendtile.Error, match="forward-mode"):
            kernel(forward_ad.make_dual(torch.ones(16), torch.ones(16)), torch.zeros(16))
        with pytest.raises(ascendtile.Error, match="for constants"):
            torch.jit.trace(lambda x: kernel(x, x) or x, torch.ones(16))


def test_an_op_can_be_traced():
    op = ascendtile.torch_op(tilelang.compile(twice, out_idx=-1), "gradients::twice")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert torch.jit.trace(lambda x: op(x), torch.ones(16))(torch.full((16,), 4.0)).tolist() == [8] * 16


def test_a_view_whose_memory_holds_other_values_is_refused(kernel):
    for view in (torch.ones(16)._neg_view(), torch.ones(8, dtype=torch.complex64).conj()):
        with pytest.raises(ascendtile.Error, match="negated or conjugated"):
            kernel(view, torch.zeros(16))


def test_an_op_compiles_and_differentiates_on_the_npu_device():
    kernel = tilelang.compile(twice, out_idx=-1)
    op = ascendtile.torch_op(
        kernel, "gradients::doubled", backward=lambda inputs, outputs, grads: grads[0] * 2
    )
    x = torch.ones(16, device="npu", requires_grad=True)
    torch.compile(lambda x: op(x).sum(), backend="aot_eager", fullgraph=True)(x).backward()
    assert x.grad.tolist() == [2] * 16 and kernel(x.detach()).is_npu and not kernel(torch.ones(16)).is_npu
