"""Products through `torch.compile`, against eager torch, with the checker on."""

import pytest
import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_leaves

import ascendtile

# The error of a thousand additions in float32, one after the other.
SUMMING = 1000**0.5 * 2**-23


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()
    torch.manual_seed(0)


def compiled(function):
    return torch.compile(function, backend="ascendtile", fullgraph=True, dynamic=False)


def draw(*shape, dtype=torch.float16):
    return (
        torch.randint(-128, 128, shape, dtype=dtype) if dtype is torch.int8 else torch.randn(shape).to(dtype)
    )


def cores_of(profile):
    return "+".join(sorted(map(str, profile.cores)))


def check(function, *arguments, launches):
    """`launches` names the cores of each. The reference is computed in float64."""
    with ascendtile.profiling() as profiles:
        results = compiled(function)(*arguments)
    wide = (it.double() if it.is_floating_point() else it for it in arguments)
    for result, exact in zip(tree_leaves(results), tree_leaves(function(*wide)), strict=True):
        unit = torch.finfo(result.dtype).eps if result.is_floating_point() else 0
        tolerance = max(unit, SUMMING) * exact.abs().max().item() if unit else 0
        torch.testing.assert_close(result.double(), exact.double(), rtol=0, atol=tolerance)
    assert " ".join(map(cores_of, profiles)) == launches


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.int8], ids=str)
def test_each_layout_runs_on_the_cube(dtype):
    def products(a, b, c, d):
        multiply = torch._int_mm if dtype is torch.int8 else torch.mm
        return multiply(a, b), multiply(a, d.T), multiply(c.T, b[:, 3:50]), multiply(c.T, d.T)

    shapes = (37, 1101), (1101, 70), (1101, 131), (19, 1101)
    check(products, *(draw(*it, dtype=dtype) for it in shapes), launches="cube")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_a_bias_and_a_relu_need_no_vector_core(dtype):
    arguments = (draw(*it, dtype=dtype) for it in ((3, 50, 300), (270, 300), (270,)))
    check(lambda x, w, b: F.linear(x, w, b).relu(), *arguments, launches="cube")


def test_any_other_epilogue_is_in_the_same_launch():
    def gated(x, gate, up, bias, residual):
        return F.silu(F.linear(x, gate, bias)) * F.linear(x, up) + residual

    arguments = draw(333, 100), draw(210, 100), draw(210, 100), draw(210), draw(333, 210)
    check(gated, *arguments, launches="cube+vector")


def test_float64_is_computed_in_float32_but_never_stored():
    x = torch.randn(5, 7)
    torch.testing.assert_close(compiled(lambda x: (x.double() * 3 + 1).float())(x), x * 3 + 1)
    with pytest.raises(ascendtile.Error, match="a result is float64"):
        compiled(lambda x: x.double() * 3)(x)
    with pytest.raises(ascendtile.Error, match="an input is float64"):
        compiled(lambda x: x.float() * 3)(x.double())
