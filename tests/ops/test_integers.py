"""Integer arithmetic and casts on the vector unit, over the whole range of each dtype."""

import re
from itertools import cycle

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from ops_rig import BF16, build, case

from ascendtile import Error
from ascendtile.language.calls import _function
from ascendtile.ops import integers

WORDS = ("int16", "uint16", "int32", "uint32", "int64", "uint64")
DTYPES = ("bool", "int8", "uint8", *WORDS, "float16", "bfloat16", "float32")
MEANINGS = {
    "add": "{} + {}",
    "sub": "{} - {}",
    "mul": "{} * {}",
    "min": "np.minimum({}, {})",
    "max": "np.maximum({}, {})",
    "floordiv": "{} // {}",
    "floormod": "{} % {}",
}


def any_integers(rng, shape, dtype):
    """Numbers of every length, and many next to a power of two."""
    bits = np.dtype(dtype).itemsize * 8
    places = rng.integers(0, bits, shape).astype(np.uint64)
    edges = (np.uint64(1) << places) + rng.integers(-2, 3, shape).astype(np.uint64)
    sizes = np.where(rng.random(shape) < 0.4, edges, rng.integers(0, 2**bits, shape, np.uint64) >> places)
    return np.where(rng.random(shape) < 0.5, sizes, -sizes).astype(dtype)


def operands(rng, shape, dtype):
    a, b = any_integers(rng, shape, dtype), any_integers(rng, shape, dtype)
    limits = np.iinfo(dtype)
    edges = np.array([limits.min, limits.max, 0, 1], dtype)
    edges = np.concatenate([edges, ~edges[2:]])
    a.flat[:36], b.flat[:36] = np.repeat(edges, 6), np.tile(edges, 6)
    b[b == 0] = 3
    # A quotient is hardest to get right next to a multiple of the divisor.
    with np.errstate(all="ignore"):
        a.flat[40::3] = (a // b * b + rng.integers(-1, 2, shape).astype(dtype)).flat[40::3]
    return {"o": np.zeros(shape, dtype), "a": a, "b": b}


def test_arithmetic_is_exact(check, rng):
    calls = {
        "int16": "floordiv b, floormod -7",
        "uint16": "floormod b, max b, mul b[7]",
        "int32": "floordiv b, floormod b, floordiv b[7], floormod 7, floordiv 64, floormod 64",
        "uint32": "floordiv b, min b, sub b",
        "int64": "add b, sub b[7], mul b, min b, floormod b, floordiv 64",
        "uint64": "max b",
    }

    def called(dtype, name, right):
        meaning = f"o[...] = {MEANINGS[name].format('a', right)}"
        tiles = operands(rng, 256 if "64" in dtype else 1024, dtype)
        return case(f"T.tile.{name}(o, a, {right})", meaning=meaning, **tiles)

    def magnitudes(dtype):
        return case("T.tile.abs(a, a)", meaning="a[...] = abs(a)", a=operands(rng, 40, dtype)["a"])

    cases = [called(dtype, *call.split()) for dtype, text in calls.items() for call in text.split(", ")]
    check([*cases, magnitudes("int32"), magnitudes("int64")])


def test_a_shift_past_the_width_shifts_every_bit_out(check, rng):
    def shifted(dtype, symbol, count=None):
        a, name = any_integers(rng, 256, dtype), "lshift" if symbol == "<<" else "rshift"
        counts = np.concatenate([np.resize(np.arange(-2, 68), 246).astype(dtype), a[:10]])
        meaning = f"o[...] = a {symbol} {'n' if count is None else min(count, 64)}"
        return case(f"T.tile.bitwise_{name}(o, a, n)", meaning=meaning, o=a, a=a, n=count or counts)

    by_tile = [("int16", ">>"), ("uint16", "<<"), ("int32", "<<"), ("uint32", ">>"), ("int64", ">>")]
    by_scalar = [("int16", "<<", 65536), ("int32", ">>", 37), ("int64", "<<", 37), ("uint64", ">>", 5)]
    check(shifted(*arguments) for arguments in by_tile + by_scalar)


def test_windows_and_broadcasts(check, rng):
    def windowed(dtype, name, window, **numbers):
        left, right = f"a{window}", f"b{window}"
        meaning = f"{left} = {MEANINGS[name].format(left, right)}"
        tiles = operands(rng, (5, 48), dtype)
        return case(f"T.tile.{name}({left}, {left}, {right})", meaning=meaning, **tiles, **numbers)

    def broadcast(dtype, value, meaning):
        text = f"for i, j in T.Parallel(5, 48):\n    o[i, j] = {value}"
        return case(text, meaning=f"o[...] = {meaning}", **operands(rng, (5, 48), dtype))

    check(
        [
            windowed("int32", "floormod", "[1:4, 3:40]"),
            windowed("int64", "add", "[:m, :n]", m=3, n=21),
            broadcast("int32", "a[i, j] // b[i, 0]", "a // b[:, :1]"),
            broadcast("int64", "b[i, 0] - a[i, j] + b[0, j]", "b[:, :1] - a + b[:1]"),
        ]
    )


def test_casts_mean_what_the_scalar_cast_does(check, rng, monkeypatch):
    monkeypatch.setattr(T.tile, "convert", _function(integers.convert), raising=False)
    windows = cycle(["[:, :]", "[:, :]", "[:, :]", "[1:, :21]", "[:, :]", "[:, 3:40]", "[:, :]"])

    def source(dtype, target):
        if "int" in dtype:
            return any_integers(rng, (3, 48), dtype)
        scales = 2.0 ** rng.integers(
            -3, 13 if dtype == "float16" else 28 if target == "int32" else 59, (3, 48)
        )
        values = rng.normal(size=(3, 48)) * scales * rng.integers(0, 3, (3, 48)).astype(bool)
        values[1, 5] = np.nan if target == "bool" else 0.75
        return values.astype(BF16 if dtype == "bfloat16" else dtype)

    def converted(dtype, target):
        by_float = "float" in dtype or "float" in target
        steps = ["float32"] * by_float + ["int64"] * (by_float and "int" in target)
        window = next(windows)
        meaning = f"o{window} = a{window}" + "".join(f".astype('{step}')" for step in steps)
        tiles = {"o": source(target, dtype), "a": source(dtype, target)}
        return case(f"T.tile.convert(o{window}, a{window})", meaning=meaning, **tiles)

    # Each dtype is the source of three pairs, and the target of three.
    check(converted(dtype, DTYPES[at - gap]) for at, dtype in enumerate(DTYPES) for gap in (2, 5, 9))


def test_the_upper_half_of_uint64_converts_to_floats_and_back(check, rng):
    whole = any_integers(rng, 128, "uint64")
    whole[:4] = [2**63 + 2**39 + offset for offset in (-1, 0, 1, 2**32)]
    floats = (whole - (whole >> 8)).astype("float32")
    check(
        case(f"for i in {loop}(128):\n    o[i] = a[i]", meaning="o[...] = a", o=np.zeros_like(o), a=a)
        for loop in ("T.Parallel", "range")
        for o, a in ((floats, whole), (whole, floats))
    )


def test_no_element_goes_through_the_scalar_unit(check, rng, tmp_path):
    def tiles(dtype, size=101):
        return {"o": np.zeros(size, dtype), "a": any_integers(rng, size, dtype)}

    cases = [
        case("T.tile.bitwise_and(o, a, 77)", meaning="o[...] = a & 77", **tiles("int8")),
        case("T.tile.bitwise_or(o, a, 77)", meaning="o[...] = a | 77", **tiles("uint8", 64)),
        case("T.tile.bitwise_xor(o, a, a[3])", meaning="o[...] = a ^ a[3]", **tiles("int64")),
        case("T.tile.fill(o, -(2**40) - 5)", meaning="o[...] = -(2**40) - 5", **tiles("int64")),
        case("T.tile.createvecindex(o, -7)", meaning="o[...] = np.arange(101) - 7", **tiles("int64")),
        case(
            "T.tile.arith_progression(o, a[0], a[1], 101)",
            meaning="o[...] = a[0] + a[1] * np.arange(101)",
            **tiles("int64"),
        ),
        case("T.copy(a, f)", meaning="f[...] = a", f=np.zeros(101, "float32"), **tiles("uint32")),
    ]
    check(cases)
    assert not re.search(r"\.SetValue", build(cases, tmp_path)[1].get_kernel_source())


def test_an_integer_op_takes_less_scratch_where_ub_is_nearly_full(rng):
    size = (192 - 6) * 256

    @T.prim_func
    def main(X: T.Tensor((size,), "int32"), Y: T.Tensor((size,), "int32")):
        with T.Kernel(1, threads=1):
            x = T.alloc_ub((size,), "int32")
            T.copy(X, x)
            for i in T.Parallel(size):
                x[i] = x[i] // 7
            T.copy(x, Y)

    x = any_integers(rng, size, "int32")
    np.testing.assert_array_equal(tilelang.compile(main, out_idx=-1)(x), x // 7)


@pytest.mark.parametrize(
    ("call", "cause"), [("floordiv(a, a, 0)", "divided by zero"), ("bitwise_lshift(a, a, -1)", "shift by -1")]
)
def test_refusals(check, call, cause):
    with pytest.raises(Error, match=cause):
        check([case(f"T.tile.{call}", a=np.ones(8, "int32"))])
