"""The LayerNorm family and Welford's method, against NumPy in float64."""

import numpy as np
import pytest
from library_rig import CPP, Out, Rig, assert_close, uniform

# `a` rows of `b` elements, of which `c` count.
PRELUDE = """
#include "tiling/tiling_api.h"
template <typename Tiling> Tiling Rows(int a, int b, int c) {
  Tiling tiling{};
  tiling.bLength = 1, tiling.sLength = a, tiling.hLength = b, tiling.originalHLength = c;
  return tiling;
}
constexpr LayerNormConfig kBare{true, true, false, false};
constexpr WelfordUpdateConfig kWhole{true};
#define X(index) TENSOR(T, index)
#define F(index) TENSOR(float, index)
#define ROWS(name) Rows<name##Tiling>(a, b, c)
#define U(value) uint32_t(value)
#define PARA {U(a), U(c), U(b)}
"""
CALLS = {
    "rms": "RmsNorm(X(0), X(1), X(2), tmp, T(s), ROWS(RmsNorm))",
    "layer": "LayerNorm(X(0), X(1), X(2), X(3), X(4), X(5), tmp, T(s), ROWS(LayerNorm))",
    "in place": "LayerNorm(X(0), X(1), X(2), X(0), X(3), X(4), tmp, T(s), ROWS(LayerNorm))",
    "rstd": "LayerNorm(X(0), F(1), F(2), X(3), F(4), F(5), s, tmp, PARA, {})",
    "bare": "LayerNorm<T, T, false, kBare>(X(0), F(1), F(2), X(3), {}, {}, s, tmp, PARA, {})",
    "given": "Normalize(X(0), F(1), F(2), F(3), X(4), X(5), X(6), tmp, s, PARA)",
    "deep": "DeepNorm(X(0), X(1), X(2), X(3), X(4), X(5), X(6), tmp, T(1.5), T(s), ROWS(DeepNorm))",
    "grad": "LayerNormGrad(X(0), X(1), X(2), X(3), X(4), X(5), X(6), tmp, T(s), ROWS(LayerNormGrad))",
    "weights": "LayerNormGradBeta(X(0), X(1), X(2), X(3), tmp, ROWS(LayerNormGradBeta))",
    "update": "WelfordUpdate<T, float, false, kWhole>(F(0), F(1), F(2), F(3), X(4), tmp, {1, U(b), U(c), s})",
    "merge": "WelfordFinalize(F(0), F(1), F(2), F(3), tmp, "
    "{U(a), U(b), U(a), U(c), U(a - 1), U(b - c), 1.f / b, s})",
    "counts": "WelfordFinalize(F(0), F(1), F(2), F(3), TENSOR(int, 4), tmp, {0, U(b), 0, 0, 0, 0, 0, s})",
    "least": "uint32_t most, least; const ge::Shape shape({1, a, b, c});"
    " GetLayerNormMaxMinTmpSize(shape, sizeof(T), false, most, least);"
    " LayerNormTiling tiling; GetLayerNormNDTilingInfo(shape, least, sizeof(T), false, tiling);"
    " tmp.SetSize(least); LayerNorm(X(0), X(1), X(2), X(3), X(4), X(5), tmp, T(s), tiling)",
}
DTYPES = (np.float32, np.float16)
RIG = Rig(
    {(name, dtype): f"using T = {CPP[dtype]}; {call}" for name, call in CALLS.items() for dtype in DTYPES},
    PRELUDE,
)
EPSILON = 2**-10
each_dtype = pytest.mark.parametrize("dtype", DTYPES)
each_shape = pytest.mark.parametrize(
    ("rows", "columns", "used", "tmp"),
    [(1, 16, 16, 1024), (11, 80, 75, 1500), (20, 48, 48, 20000), (3, 2064, 2050, 40000)],
)


class Case:
    def __init__(self, dtype, rows, columns, used, tmp):
        self.dtype, self.used = dtype, used
        self.options = {"a": rows, "b": columns, "c": used, "tmp": tmp, "s": EPSILON}
        self.x, self.other = (uniform((rows, columns), dtype, -2, 4, seed) for seed in (1, 2))
        self.gamma, self.beta = (uniform(used, dtype, seed=seed) for seed in (3, 4))
        self.matrix, self.column, self.floats = (
            Out((rows, columns), dtype),
            Out(rows, dtype),
            Out(rows, np.float32),
        )

    def run(self, name, *tensors):
        results = RIG((name, self.dtype), *tensors, **self.options)
        return [self.exact(result).astype(result.dtype) if result.ndim == 2 else result for result in results]

    def exact(self, matrix):
        return matrix[:, : self.used].astype(np.float64)


def standardise(x):
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + EPSILON)


def assert_near(actual, exact):
    assert_close(actual, exact, 8 if actual.dtype == np.float32 else 1, floor=np.abs(exact).max())


@pytest.fixture
def case(dtype, rows, columns, used, tmp):
    return Case(dtype, rows, columns, used, tmp)


@each_dtype
@each_shape
def test_rms_norm(case):
    x = case.exact(case.x)
    result = case.run("rms", case.matrix, case.x, case.gamma)[0]
    assert_near(result, x / np.sqrt((x * x).mean(1, keepdims=True) + EPSILON) * case.gamma)


@each_dtype
@each_shape
def test_each_form_of_layer_norm(case):
    x, weights = case.exact(case.x), (case.gamma, case.beta)
    y, rstd = standardise(x) * case.gamma + case.beta, 1 / np.sqrt(x.var(1) + EPSILON)
    narrow, wide = (case.column, case.column), (case.floats, case.floats)
    forms = [
        (case.run("layer", case.matrix, *narrow, case.x, *weights), y, x.var(1)),
        (case.run("least", case.matrix, *narrow, case.x, *weights), y, x.var(1)),
        (case.run("in place", case.x, *narrow, *weights), y, x.var(1)),
        (case.run("rstd", case.matrix, *wide, case.x, *np.float32(weights)), y, rstd),
        (case.run("bare", case.matrix, *wide, case.x), standardise(x), x.var(1)),
    ]
    for results, rows, variance_or_rstd in forms:
        for actual, exact in zip(results, (rows, x.mean(1), variance_or_rstd), strict=False):
            assert_near(actual, exact)
    given = case.run("given", case.matrix, case.floats, *np.float32([x.mean(1), x.var(1)]), case.x, *weights)
    assert_near(given[0], y)
    assert_near(given[1], rstd)


@each_dtype
@each_shape
def test_deep_norm(case):
    x = 1.5 * case.exact(case.x) + case.exact(case.other)
    results = case.run(
        "deep", case.matrix, case.column, case.column, case.x, case.other, case.beta, case.gamma
    )
    for actual, exact in zip(
        results, (standardise(x) * case.gamma + case.beta, x.mean(1), x.var(1)), strict=False
    ):
        assert_near(actual, exact)


@each_dtype
@pytest.mark.parametrize(("rows", "columns", "used", "tmp"), [(11, 80, 75, 4000), (9, 32, 32, 20000)])
def test_the_gradients_are_those_of_torch(case):
    torch = pytest.importorskip("torch")
    x, gamma, beta = (
        torch.tensor(np.float64(it), requires_grad=True) for it in (case.exact(case.x), case.gamma, case.beta)
    )
    torch.layer_norm(x, [case.used], gamma, beta, EPSILON).backward(torch.tensor(case.exact(case.other)))
    statistics = (case.exact(case.x).var(1).astype(case.dtype), case.exact(case.x).mean(1).astype(case.dtype))
    tensors = case.matrix, case.matrix, case.other, case.x, *statistics, case.gamma
    dx, normalised, *_ = RIG(("grad", case.dtype), *tensors, **case.options)
    row = Out(case.x.shape[1], case.dtype)
    d_gamma, d_beta, *_ = case.run("weights", row, row, normalised, case.other)
    for actual, leaf in ((dx, x), (d_gamma, gamma), (d_beta, beta)):
        assert_close(actual[..., : case.used], leaf.grad.numpy(), 8, floor=leaf.grad.abs().max().item())


@each_dtype
@pytest.mark.parametrize("last", [80, 35])
def test_welford_finds_the_mean_and_variance_in_pieces(dtype, last):
    values = uniform(3 * 80 + last, dtype, 5, 9)
    mean, variance, lanes = np.zeros(80, np.float32), np.zeros(80, np.float32), Out(80, np.float32)
    for step in range(4):
        piece = values[80 * step : 80 * step + 80]
        tensors = lanes, lanes, mean, variance, np.resize(piece, 80)
        mean, variance, *_ = RIG(("update", dtype), *tensors, b=80, c=len(piece), s=1 / (step + 1), tmp=256)
    one, counts = Out(1, np.float32), np.int32(3 + (np.arange(80) < last))
    for name in ("merge", "counts"):
        results = RIG((name, dtype), one, one, mean, variance, counts, a=4, b=80, c=last, s=1 / len(values))
        assert_near(results[0], np.float64(values).mean())
        assert_near(results[1], np.float64(values).var())


@pytest.mark.parametrize(
    ("kind", "match", "options"),
    [
        ("illegal", "not told the shape", {"b": 0}),
        ("illegal", "whole blocks", {"b": 12, "c": 12}),
        ("illegal", "unpadded length", {"c": 17}),
        ("out-of-bounds", "48 elements in the destination", {"a": 3}),
        ("overflow", "temporary space", {"tmp": 64}),
    ],
)
def test_a_bad_call_is_refused(kind, match, options):
    x = uniform((2, 16))
    RIG.fails(kind, match, ("rms", np.float32), x, x, x[0], **{"a": 2, "b": 16, "c": 16} | options)
