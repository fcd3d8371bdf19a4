"""Products through `torch.compile`, against eager torch, with the checker on."""

import pytest
import torch

import ascendtile


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()
    torch.manual_seed(0)


def compiled(function):
    return torch.compile(function, backend="ascendtile", fullgraph=True, dynamic=False)


def test_float64_is_computed_in_float32_but_never_stored():
    x = torch.randn(5, 7)
    torch.testing.assert_close(compiled(lambda x: (x.double() * 3 + 1).float())(x), x * 3 + 1)
    with pytest.raises(ascendtile.Error, match="a result is float64"):
        compiled(lambda x: x.double() * 3)(x)
    with pytest.raises(ascendtile.Error, match="an input is float64"):
        compiled(lambda x: x.float() * 3)(x.double())
