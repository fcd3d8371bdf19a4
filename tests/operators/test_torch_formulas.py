"""Operators whose formula is a PyTorch function."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from operator_rig import sample

from ascendtile import Error, torch_formula
from ascendtile.jit import observing
from ascendtile.operators import Graph, Library, compute, each, operator, plan

WEIGHT = torch.ones(100)


def planned_for(op, *shapes, **attributes):
    graph = Graph(library=Library(op))
    inputs = [graph.input(f"x{at}", shape, "float32") for at, shape in enumerate(shapes)]
    for at, value in enumerate(graph.add_node(op.op_type, inputs, attributes)):
        graph.output(value, f"y{at}")
    return plan(graph)


def test_it_is_traced_and_built_once_for_all_sizes():
    traces = []

    def normalise(x, gain, *, eps: float = 1e-6):
        traces.append(x.shape)
        rows = x.flatten(0, -2)
        return F.rms_norm(rows, gain.shape, gain, eps).view(x.shape), x.amax(-1) > 1

    op = operator("Normalise", outputs="y high", supports=each("float32"))(torch_formula(normalise))
    assert [it.dtype for it in op.combinations[0].outputs] == ["float32", "bool"]
    traces.clear()
    planned, lowered = planned_for(op, ("b", "s", 40), (40,), eps=0.1), []
    for shape in ((3, 5, 40), (1, 1, 40)):
        x, gain = torch.randn(shape), torch.randn(40)
        with observing(lowered.append):
            y, high = planned.run(x0=x, x1=gain).values()
        torch.testing.assert_close((y, high), (F.rms_norm(x, (40,), gain, 0.1), x.amax(-1) > 1))
    assert len(traces) == len(lowered) == 1


def test_a_branch_on_a_size_holds_for_each_call():
    def function(x):
        x = x.clone().add_(torch.tensor([1.0, 2.0, 4.0]))
        return x.flip(0) if len(x) == 1 or x.shape[0] > 4 else -x

    planned = planned_for(operator("Branch", supports=each("float32"))(torch_formula(function)), ("n", 3))
    for rows in (1, 2, 7):
        x = torch.randn(rows, 3)
        torch.testing.assert_close(planned.run(x0=x)["y0"], function(x))


def test_a_formula_may_call_torch():
    @operator("Mixed", supports=each("float32"))
    def mixed(x):
        return torch_formula(torch.cumsum)(compute(x.shape, lambda *at: x[at] * at[-1]), dim=-1)

    x = sample((3, 20))
    np.testing.assert_allclose(mixed(x), (x * np.arange(20)).cumsum(-1), atol=1e-4)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x + torch.rand_like(x), "no seed"),
        (lambda x: x * WEIGHT, "not among the function's arguments"),
        (lambda x: x.add_(1) * 2, "cannot change an input in place"),
        (lambda x: x * x.sum().item(), "needs the host"),
        (lambda x: x if x.sum() > 0 else -x, "needs a tensor's values"),
        (lambda x: x[x > 0], "depends on data"),
        (lambda x: x @ x[:7], "raised RuntimeError"),
        (lambda x: torch.fft.fft(x).real, "cannot be compiled"),
        (lambda x: 3, "must return tensors"),
    ],
)
def test_what_no_operator_can_do_is_refused_at_its_line(function, cause):
    declare = operator("Faulty", supports=[("float32", "float32")], keys={"opInterface.value": "faulty"})
    with pytest.raises(Error) as raised:
        planned_for(declare(torch_formula(function)), (100,))
    assert cause in raised.value.diagnostic.cause
    assert (raised.value.span.file, raised.value.span.line) == (__file__, function.__code__.co_firstlineno)
