"""The elementwise high-level calls, against NumPy and torch in double precision."""

import ml_dtypes
import numpy as np
import pytest
from library_rig import CPP, Out, Rig, assert_close, uniform

from ascendtile import Error

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FLOATS = (np.float32, np.float16)
SPECIAL = [0.0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 2.5, -3.5, np.inf, -np.inf, np.nan]


def from_torch(name):
    def function(x):
        torch = pytest.importorskip("torch")
        return getattr(torch, name)(torch.from_numpy(x)).numpy()

    return function


def swish(x, beta=1.0):
    return x / (1 + np.exp(-beta * x))


def gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def faster_gelu_v2(x):
    return x * (np.sign(x) * (-0.1444 * (np.minimum(abs(0.7071 * x), 1.769) - 1.769) ** 2 + 0.5) + 0.5)


# The reference, the largest argument, the float roundings allowed, and the size below which that is absolute.
UNARY = {
    "Acos": (np.arccos, 2, 4, 0),
    "Acosh": (np.arccosh, 65504, 4, 0),
    "Asin": (np.arcsin, 2, 4, 0),
    "Asinh": (np.arcsinh, 65504, 4, 0),
    "Atan": (np.arctan, 1e38, 4, 0),
    "Atanh": (np.arctanh, 2, 4, 0),
    "Ceil": (np.ceil, 1e38, 0, 0),
    "Cos": (np.cos, 65504, 4, 0),
    "Cosh": (np.cosh, 100, 4, 0),
    "Digamma": (from_torch("digamma"), 1e38, 16, 1),
    "Erf": (from_torch("erf"), 1e38, 4, 0),
    "Erfc": (from_torch("erfc"), 1e38, 8, 0),
    "Floor": (np.floor, 1e38, 0, 0),
    "Frac": (lambda x: x - np.trunc(x), 1e38, 0, 0),
    "Lgamma": (from_torch("lgamma"), 1e35, 16, 1),
    "Log": (np.log, 1e38, 2, 0),
    "Log10": (np.log10, 1e38, 2, 0),
    "Log2": (np.log2, 1e38, 2, 0),
    "Round": (np.rint, 1e38, 0, 0),
    "Sigmoid": (lambda x: 1 / (1 + np.exp(-x)), 80, 4, 0),
    "Sign": (np.sign, 1e38, 0, 0),
    "Silu": (swish, 10, 4, 0),
    "Sin": (np.sin, 65504, 4, 0),
    "Sinh": (np.sinh, 100, 4, 0),
    "Tan": (np.tan, 65504, 8, 0),
    "Tanh": (np.tanh, 1e38, 4, 0),
    "Trunc": (np.trunc, 1e38, 0, 0),
    "Gelu": (gelu, 1e4, 4, 1),
    "FasterGelu": (lambda x: swish(x, 1.702), 1e4, 4, 1),
    "FasterGeluV2": (faster_gelu_v2, 1e4, 4, 1),
}
IN_HALF_ARITHMETIC = {"Log10": 2, "Silu": 4}

DST, X, Y = "TENSOR(T, 0)", "TENSOR(T, 1)", "TENSOR(T, 2)"
CALLS = {
    **{name: (f"{name}({DST}, {X}, tmp, a)", FLOATS) for name in UNARY},
    "whole": (f"Tanh<T, false>({DST}, {X})", FLOATS),
    "in place": (f"Sinh({DST}, {DST}, tmp); Floor({DST}, {DST}, tmp)", FLOATS),
    "floor in place": (f"Floor({DST}, {DST}, tmp)", (np.float32,)),
    "Swish": (f"Swish({DST}, {X}, a, T(s))", FLOATS),
    "Clamp": (f"ClampMax({Y}, {X}, tmp, T(s), a); ClampMin({DST}, {Y}, T(-s), a)", FLOATS),
    "Exp": (f"b ? Exp<T, 10>({DST}, {X}, tmp, a) : Exp<T, 0, false>({DST}, {X}, a)", FLOATS),
    "Axpy": (f"Axpy({DST}, TENSOR(half, 1), half(s), tmp, a)", FLOATS),
    "Arange": (f"Arange<T>({DST}, b, c, a)", (*FLOATS, np.int16, np.int32)),
    "short Arange": (f"Arange<T>({DST}, 0, 1, 3); Arange<T>({DST}[3], b, c, a)", (np.int32,)),
    "Fmod": (f"Fmod({DST}, {X}, {Y}, tmp, a)", FLOATS),
    "GeGLU": (f"GeGLU({DST}, {X}, {Y}, tmp, a)", FLOATS),
    "ReGlu": (f"ReGlu({DST}, {X}, {Y}, a)", (*FLOATS, ml_dtypes.bfloat16)),
    "SwiGLU": (f"SwiGLU({DST}, {X}, {Y}, s, tmp, a)", FLOATS),
    "Power": (f"Power({DST}, {X}, {Y}, tmp, a)", (*FLOATS, np.int32)),
    "power of": (f"Power({DST}, {X}, T(s), tmp, a)", (*FLOATS, np.int32)),
    "power to": (f"Power({DST}, T(s), {X}, tmp, a)", (*FLOATS, np.int32)),
    "Xor": (f"Xor({DST}, {X}, {Y}, tmp, a)", (np.int16, np.uint16)),
    "integer sine": (f"Sin({DST}, {X}, a)", (np.int32,)),
    "shifted": (f"Sin({DST}[b], {DST}, tmp, a)", (np.float32,)),
    "shared": (f"Sin({DST}, {X}, TENSOR(uint8_t, 1), a)", (np.float32,)),
}
rig = Rig(
    {
        (name, dtype): f"using T = {CPP[dtype]}; {call}"
        for name, (call, dtypes) in CALLS.items()
        for dtype in dtypes
    }
)


def run(name, *sources, **options):
    x = sources[0]
    return rig((name, x.dtype.type), Out(x.shape, x.dtype), *sources, a=x.size, **options)[0]


def wide(x):
    return x.astype(np.float64)


def arguments(largest, dtype):
    """Of every size and both signs, and many of them near 1."""
    rng = np.random.default_rng(1)
    sizes = np.exp(rng.uniform(np.log(1e-30), np.log(largest), 600)) * rng.choice([-1, 1], 600)
    samples = [rng.uniform(-limit, limit, 500) for limit in (1.1, min(largest, 12), min(largest, 65504))]
    return np.concatenate([sizes, *samples, SPECIAL]).astype(dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", UNARY)
def test_a_function_of_one_tensor(name, dtype):
    reference, largest, roundings, floor = UNARY[name]
    x = arguments(largest, dtype)
    if name in ("Lgamma", "Digamma", "Gelu"):
        x = x[~np.isneginf(x)]
    if dtype is np.float16:
        roundings = IN_HALF_ARITHMETIC.get(name, min(roundings, 1))
    assert_close(run(name, x), reference(wide(x)), roundings, floor)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_result_does_not_depend_on_the_temporary_space(dtype):
    x = uniform(1008, dtype)
    results = [run("Tanh", x, tmp=size) for size in (512, 1056, 100_000)] + [run("whole", x, tmp=0)]
    assert all(np.array_equal(result, results[0]) for result in results)


@pytest.mark.parametrize("name", ["Ceil", "Floor", "Frac", "Log", "Log2", "Log10", "Round", "Silu", "Trunc"])
def test_the_simplest_functions_need_no_temporary_space(name):
    x = uniform(100, low=1)
    assert_close(run(name, x, tmp=0), UNARY[name][0](wide(x)), 4)


def test_the_destination_may_be_the_source_with_a_warning():
    x, warns = uniform(256), ["in place"]
    np.testing.assert_array_equal(
        rig(("in place", np.float32), x, warns=warns)[0], np.floor(np.sinh(wide(x)))
    )
    np.testing.assert_array_equal(rig(("floor in place", np.float32), x, tmp=0, warns=warns)[0], np.floor(x))


@pytest.mark.parametrize("dtype", FLOATS)
def test_functions_with_a_scalar(dtype):
    x = uniform(333, dtype)
    assert_close(run("Swish", x, s=1.5), swish(wide(x), 1.5), 6)
    np.testing.assert_array_equal(run("Clamp", x, Out(x.shape, dtype), s=1.5, tmp=0), np.clip(x, -1.5, 1.5))
    for series in (0, 1):
        assert_close(run("Exp", x, b=series), np.exp(wide(x)), 4 if dtype is np.float32 else 1)
    term = uniform(333, np.float16, seed=1)
    assert_close(rig(("Axpy", dtype), x, term, a=333, s=2.5)[0], wide(x) + 2.5 * wide(term))


@pytest.mark.parametrize("dtype", [*FLOATS, np.int16, np.int32])
def test_a_sequence(dtype):
    result = rig(("Arange", dtype), Out(301, dtype), a=301, b=-7, c=3)[0]
    np.testing.assert_array_equal(result, -7 + 3 * np.arange(301))


def test_a_sequence_of_one_block_may_start_anywhere():
    result = rig(("short Arange", np.int32), Out(11, np.int32), a=8, b=20, c=-2)[0]
    np.testing.assert_array_equal(result, [0, 1, 2, *range(20, 4, -2)])
    with pytest.raises(Error, match="Arange needs the destination at a multiple of 32 bytes"):
        rig(("short Arange", np.int32), Out(12, np.int32), a=9, b=20, c=-2)


@pytest.mark.parametrize("dtype", FLOATS)
def test_functions_of_two_tensors(dtype):
    x, y = uniform(777, dtype), uniform(777, dtype, seed=1)
    roundings = 4 if dtype is np.float32 else 1
    assert_close(run("Fmod", x, y), np.fmod(wide(x), wide(y)), roundings, floor=1)
    assert_close(run("GeGLU", x, y), wide(x) * gelu(wide(y)), roundings, floor=1)
    assert_close(run("SwiGLU", x, y, s=0.5), wide(x) * swish(wide(y), 0.5), roundings)


@pytest.mark.parametrize("dtype", [*FLOATS, ml_dtypes.bfloat16])
def test_reglu(dtype):
    x, y = uniform(777, dtype), uniform(777, dtype, seed=1)
    assert_close(run("ReGlu", x, y), wide(x) * np.maximum(wide(y), 0), 0.5)


@pytest.mark.parametrize("dtype", FLOATS)
def test_powers_of_floats(dtype):
    base, exponent = (
        grid.ravel().astype(dtype) for grid in np.meshgrid([*SPECIAL, 3, -3], [*SPECIAL, 3, -3])
    )
    base, exponent = (
        np.append(base, uniform(500, dtype, 0, 9)),
        np.append(exponent, uniform(500, dtype, seed=1)),
    )
    roundings = 16 if dtype is np.float32 else 1
    exact = np.array([np.float64(x) ** np.float64(y) for x, y in zip(base, exponent, strict=True)])
    assert_close(run("Power", base, exponent), exact, roundings)
    x = uniform(100, dtype)
    assert_close(run("power of", x, s=3), wide(x) ** 3, roundings)
    assert_close(run("power to", x, s=3), 3 ** wide(x), roundings)


def test_powers_of_integers_wrap_and_are_cut():
    base, exponent = (
        it.ravel().astype(np.int32) for it in np.meshgrid(range(-5, 6), [*range(-3, 22), 2**31 - 1])
    )
    exact = base ** np.abs(exponent) * ((exponent >= 0) | (abs(base) == 1))
    np.testing.assert_array_equal(run("Power", base, exponent), exact)
    np.testing.assert_array_equal(run("power of", base, s=3), base**3)
    np.testing.assert_array_equal(run("power to", abs(base), s=-3), (-3) ** abs(base))


@pytest.mark.parametrize("dtype", [np.int16, np.uint16])
def test_xor(dtype):
    x, y = np.random.default_rng(0).integers(0, 1 << 16, (2, 999)).astype(dtype)
    np.testing.assert_array_equal(run("Xor", x, y), x ^ y)


def test_bad_calls_are_refused_at_their_line():
    x, sine = uniform(64), ("Sin", np.float32)
    rig.fails("illegal", "Sin.*int32", ("integer sine", np.int32), x, x, a=64)
    rig.fails("illegal", "Sin.*count", sine, x, x, a=-1)
    rig.fails("out-of-bounds", "Sin needs 65 elements", sine, x, x, a=65)
    rig.fails("overflow", r"Sin needs at least \d+ bytes of temporary space", sine, x, x, a=64, tmp=32)
    rig.fails("illegal", "cannot write over its source", ("shifted", np.float32), x, a=32, b=8)
    rig.fails("misaligned", "multiple of 32", ("shifted", np.float32), x, a=32, b=1)
    rig.fails("illegal", "temporary buffer that overlaps the source", ("shared", np.float32), x, x, a=64)
