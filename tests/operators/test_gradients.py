"""A gradient through an operator, a plan or a project is right or refused."""

import numpy as np
import pytest
import tilelang.language as T
import torch
from project_rig import EXAMPLE
from torch.autograd import forward_ad

import ascendtile
from ascendtile.operators import Graph, each, operator, plan


@operator("Twice", inputs="x", outputs="y", supports=each("float32"))
def twice(x, y):
    @T.prim_func
    def main(X: T.Tensor((16,), "float32"), Y: T.Tensor((16,), "float32")):
        with T.Kernel(1, threads=1):
            for i in T.Parallel(16):
                Y[i] = X[i] * 2

    return main


def planned_sum(dtype="float32"):
    graph = Graph()
    graph.output(graph.node("Add", graph.input("a", [16], dtype), graph.input("b", [16], dtype)), "y")
    return plan(graph)


@pytest.fixture(scope="module")
def project():
    return ascendtile.load_operator(EXAMPLE)


@pytest.fixture(params=["operator", "plan", "project"])
def double(request):
    if request.param == "project":
        return lambda x: request.getfixturevalue("project")(x, scale=2.0)
    return twice if request.param == "operator" else lambda x: planned_sum().run(a=x, b=x)["y"]


def leaf():
    return torch.ones(16, requires_grad=True)


def test_a_result_has_its_values_but_no_gradient(double):
    x = leaf()
    y = double(x * 3)
    assert y.tolist() == [6] * 16
    with pytest.raises(ascendtile.Error, match="no backward"):
        (y.sum() + x.sum()).backward()


def test_a_function_supplies_the_gradient(double):
    class Twice(torch.autograd.Function):
        forward = backward = staticmethod(lambda ctx, x: double(x.contiguous()))

    x = leaf()
    (Twice.apply(x).sum() + x.sum()).backward()
    assert x.grad.tolist() == [3] * 16


def test_results_are_of_the_inputs_kind(double):
    assert type(double(np.ones(16, np.float32))) is np.ndarray
    with torch.no_grad():
        assert not double(leaf()).requires_grad
    assert double(torch.ones(16, device="npu")).is_npu and not double(torch.ones(16)).is_npu


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_forward_mode_is_refused(double):
    with forward_ad.dual_level(), pytest.raises(ascendtile.Error, match="forward-mode"):
        double(forward_ad.make_dual(torch.ones(16), torch.ones(16)))


def test_one_torch_input_among_arrays_is_enough():
    y = planned_sum().run(a=np.ones(16, np.float32), b=leaf())["y"]
    with pytest.raises(ascendtile.Error, match="no backward"):
        y.sum().backward()


def test_bfloat16_comes_back_as_torchs():
    x = torch.arange(16, dtype=torch.bfloat16)
    torch.testing.assert_close(planned_sum("bfloat16").run(a=x, b=x)["y"], x * 2)


def test_autograd_sees_what_a_project_writes(project):
    x, out = leaf(), torch.ones(16)
    stale = (x * out).sum()
    project(torch.ones(16), scale=2.0, out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        stale.backward()
    with pytest.raises(ascendtile.Error, match="leaf that requires grad"):
        project(torch.ones(16), scale=2.0, out=x)
