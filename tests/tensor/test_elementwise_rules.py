"""The elementwise operators of `torch.compile(backend="ascendtile")`, against eager torch."""

import math

import pytest
import torch

import ascendtile

SPECIAL = [math.nan, math.inf, -math.inf, 0, -0.0, 1e-45, -1e-45, 3e38, -3e38, 0.1, -0.5, 1, -3, 7.25]


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()
    torch.manual_seed(0)


def compiled(function):
    return torch.compile(function, backend="ascendtile", fullgraph=True)


def test_floor_division_of_floats_at_the_special_values():
    def divide(x, y):
        return x // y, x // 4, x // 1, x // 0.25, x % 4, x % 0.25

    x, y = torch.cartesian_prod(torch.tensor(SPECIAL), torch.tensor(SPECIAL)).T.contiguous()
    ours = compiled(divide)(x, y)

    exact = [*divide(x, y)[:4], (x.double() % 4).float(), (x.double() % 0.25).float()]
    torch.testing.assert_close(ours, tuple(exact), equal_nan=True, rtol=2e-7, atol=0)
    for quotient, wanted in zip(ours[:4], exact, strict=False):
        assert (quotient.signbit() == wanted.signbit())[wanted == 0].all()


@pytest.mark.parametrize("shape", [(3, 5001), (3, 1), ()], ids=str)
def test_an_integer_division_by_zero_is_an_error_at_its_line(shape):
    def divide(x, y):
        return x % (y - 1) + 1

    x, y = torch.randint(-99, 99, (3, 5001), dtype=torch.int32), torch.full(shape, 5, dtype=torch.int32)
    # A tile's padding is 1, so this would divide by zero there.
    torch.testing.assert_close(compiled(divide)(x, y), divide(x, y))
    y.view(-1)[-1] = 1
    line = divide.__code__.co_firstlineno + 1
    with pytest.raises(ascendtile.Error, match=rf"(?s)rules.py:{line}\b.*divided by zero"):
        compiled(divide)(x, y)
