"""The elementwise operators of `torch.compile(backend="ascendtile")`, against eager torch."""

import math

import pytest
import torch
import torch.nn.functional as F

import ascendtile
from ascendtile.tensor import gelus

SPECIAL = [math.nan, math.inf, -math.inf, 0, -0.0, 1e-45, -1e-45, 3e38, -3e38, 0.1, -0.5, 1, -3, 7.25]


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


def test_remainders_of_floats_are_exact_for_any_quotient():
    def remainders(x, y):
        return x.fmod(y), x % -5

    x, y = torch.randint(-(2**31), 2**31, (2, 3000)).int().view(torch.float32)
    x[:196], y[:196] = torch.cartesian_prod(torch.tensor(SPECIAL), torch.tensor(SPECIAL)).T
    exact = [it.float() for it in remainders(x.double(), y.double())]
    torch.testing.assert_close(compiled(remainders)(x, y), exact, equal_nan=True, rtol=0, atol=0)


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


def every(dtype):
    """Each value of a 16-bit float, or as many float32 of all sizes."""
    halves = torch.arange(-(2**15), 2**15).to(torch.int16)
    if dtype is not torch.float32:
        return halves.view(dtype)
    return torch.cat([halves.view(torch.bfloat16)[::4].float(), torch.randn(3 * 2**14) * 4])


def assert_within(ours, exact, ulps, slack=0.0, name=""):
    """`exact` is float64. NaNs and infinities must agree."""
    info, rounded = torch.finfo(ours.dtype), exact.to(ours.dtype)
    spacing = 2 ** exact.abs().clamp(min=info.tiny).log2().floor() * info.eps
    is_close = (ours.double() - exact).abs() <= ulps * spacing + slack
    wrong = ~((is_close & exact.isfinite()) | (ours == rounded) | (ours.isnan() & exact.isnan()))
    assert not wrong.any(), (name, wrong.sum(), wrong.nonzero()[0], ours[wrong][:4], exact[wrong][:4])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_activations_keep_their_stated_errors(dtype):
    def activations(x):
        sums = 1 + x.tanh(), 1 + x.erf(), 0.5 * x * (1 + (x * 0.75).tanh()), x * (x * 2).sigmoid()
        return F.gelu(x), F.gelu(x, approximate="tanh"), F.mish(x), *sums

    x = every(dtype)
    wide, (gelu, tanh_gelu, mish, *sums) = x.double(), compiled(activations)(x)
    ulps, slack = 4 if dtype is torch.float32 else 0.8, wide.abs() * 2**-24
    angle = math.sqrt(2 / math.pi) * (wide + 0.044715 * wide**3)
    assert_within(gelu, wide * (torch.erfc(-wide / math.sqrt(2)) / 2), ulps, slack, "gelu")
    assert_within(tanh_gelu, wide * torch.sigmoid(2 * angle), ulps, slack, "gelu by tanh")
    assert_within(mish, F.mish(wide), ulps + 1, wide.abs() * 2**-148, "mish")
    for ours, exact in zip(sums, activations(wide)[3:], strict=True):
        assert_within(ours, exact, ulps, wide.abs().clamp(1, 32) * 2**-23, "sums")
    assert (gelu.signbit() == x.signbit())[x.isfinite()].all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_a_gelu_that_is_written_out_is_exact_to_its_last_bits(dtype, monkeypatch):
    def spellings(x):
        half, root = x * 0.5, math.sqrt(2)
        forms = x * 0.5 * (1 + (x / root).erf()), half + half * (x * 0.75).erf(), (0.5 - (-x).erf() / 2) * x
        near_misses = x * (1 - (x * 0.5).erf()), x * (2 + (x * 0.625).erf()), (x + 1) * (1 + (x * 1.5).erf())
        return *forms, *near_misses, x * (1 + (x * 1.25).erf()) - 2 * x

    found, normal_gated = set(), gelus.normal_gated
    monkeypatch.setattr(gelus, "normal_gated", lambda *it: found.add(it[1:]) or normal_gated(*it))
    x = every(dtype)
    x = x[(x.abs() < 1e4) | x.isnan()]
    for at, pair in enumerate(zip(compiled(spellings)(x), spellings(x.double()), strict=True)):
        slack = (x.double().abs() + (at > 2)) * 2 ** (-24 if at < 3 else -20)
        assert_within(*pair, 5 if dtype is torch.float32 else 0.8, slack, at)
    # The last one's leading bits cancel, so it needs all those of float32.
    name = str(dtype).removeprefix("torch.")
    assert {(it.name, round(slope / math.sqrt(2), 2)) for it, slope in found} == {
        *((name, it) for it in (0.71, 0.75, 1)),
        ("float32", 1.25),
    }


def test_special_functions():
    def functions(x, p):
        special = torch.special
        gammas = x.lgamma(), x.digamma(), special.polygamma(1, x.abs()), special.polygamma(2, p - 3)
        bessels = special.i0e(x), special.i1e(x), x.clamp(-80, 80).i0(), special.i1(x.clamp(-80, 80))
        return *gammas, *bessels, (p * 2 - 1).erfinv(), special.ndtri(p), special.erfcx(x.clamp(min=-3))

    x = torch.cat([torch.tensor(SPECIAL), torch.tensor([2, -1, 1e-20, 1e20]), torch.randn(1982) * 8])
    p = torch.cat([torch.tensor([0, 1, 0.5, 1e-40, 1e-20, 1 - 2**-24]), torch.rand(1994)])
    for at, (ours, theirs) in enumerate(zip(compiled(functions)(x, p), functions(x, p), strict=True)):
        # Torch's own float32 loses digits next to the poles.
        exact = functions(x.double(), p.double())[at] if at in (0, 1) else theirs.double()
        keep = (p > 1e-3) & (p < 1) if at == 3 else slice(None)
        assert_within(ours[keep], exact[keep], 24, 4e-6 if at < 2 else 1e-4 if at == 3 else 0, at)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_operators_on_the_bits_of_floats(dtype):
    def bits(x, y):
        return x.nextafter(y), *x.frexp(), x.signbit(), x.angle(), x.sqrt() == x**0.5

    x, y = torch.cartesian_prod(torch.tensor(SPECIAL), torch.tensor(SPECIAL)).T.contiguous().to(dtype)
    torch.testing.assert_close(compiled(bits)(x, y), bits(x, y), equal_nan=True, rtol=0, atol=0)


def integers(shape, dtype):
    """Numbers of every length."""
    info = torch.iinfo(dtype)
    values = torch.randint(info.min, info.max, shape, dtype=dtype)
    return values >> torch.randint(0, info.bits, shape, dtype=dtype)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16], ids=str)
def test_operators_on_narrow_integers(dtype):
    def operators(x, y, z):
        narrow = (x * y + 3).clamp(2, 100), torch.where(x > y, x, y - z), ((x >> 4) & 15).float()
        return *narrow, x.maximum(y), x << z, x >> z, x.gcd(y)

    x, y, z = integers((300,), dtype), integers((300,), dtype), torch.randint(0, 18, (300,), dtype=dtype)
    torch.testing.assert_close(compiled(operators)(x, y, z), operators(x, y, z))


def test_divisors_and_truncated_quotients():
    def operators(x, y, z):
        return x.gcd(y), z.lcm(z[0]), x.div(z | 2, rounding_mode="trunc")

    x, y = integers((2, 9, 70), torch.int32)
    x[0, :3], y[0, 1:3] = torch.tensor([0, 0, 5]), 0
    x[1, 0], y[1, 0], z = -(2**31), 6, torch.randint(-12, 12, (9, 70), dtype=torch.int32)
    # Torch's own gcd overflows at the least int32.
    expected = [it.int() for it in operators(x.long(), y.long(), z.long())]
    torch.testing.assert_close(compiled(operators)(x, y, z), expected)


def test_divisors_of_int64_of_any_size():
    function, (x, y) = compiled(torch.gcd), integers((2, 200), torch.int64)
    for pair in ((x, y), (x >> 34, y >> 34)):
        torch.testing.assert_close(function(*pair), torch.gcd(*pair))


def test_products_and_totals():
    def totals(x):
        return x.prod(1), x.prod(0), x[:, :5].prod(1), x[0].amax(), 1 / (x * -0.0).sum(1)

    x = torch.rand(70, 300) * 0.2 + 0.9
    torch.testing.assert_close(compiled(totals)(x), totals(x), rtol=1e-5, atol=0)


def test_reductions_of_int64():
    def reductions(x):
        return x.sum(1), x.amax(0), x.amin(1)

    x = integers((9, 70), torch.int64)
    torch.testing.assert_close(compiled(reductions)(x), reductions(x))


def test_powers_of_int64():
    def powers(x, y):
        return x**19, x**y

    x, y = torch.randint(-9, 9, (200,)), torch.randint(-3, 64, (200,))
    torch.testing.assert_close(compiled(powers)(x, y), powers(x, y))


def test_a_quotient_is_exact_where_its_last_bit_shows():
    def quotients(x, rows):
        return (x / 49).floor(), x / 49, (x / rows.sqrt()).int(), x / (rows * 1e-44) * 1e-10

    x, rows = torch.arange(0.0, 49 * 300, 49).reshape(3, 100), torch.full((3, 1), 49.0**2)
    torch.testing.assert_close(
        compiled(quotients)(x, rows), quotients(x, rows), rtol=0, atol=0, equal_nan=True
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_shorter_forms_keep_every_bit(dtype):
    def forms(x, y):
        rounded = x.nan_to_num().round().clamp(-128, 127), (y.nan_to_num().floor() + 3).clamp(-100, 200)
        halves = (x + y).relu(), x * y, torch.where(x > 0.5, -x, y.abs()), F.leaky_relu(x), x.maximum(y)
        halves += x.float() * 3 - y.float(), -x.float() * y + x, ((x > 0) ^ (y > 0)) | ~(x > y) * (y > 1)
        return rounded[0].to(torch.int8), rounded[1].to(torch.int16), *halves

    x = every(dtype)
    y = x[torch.randperm(len(x))]
    torch.testing.assert_close(compiled(forms)(x, y), forms(x, y), equal_nan=True, rtol=0, atol=0)
