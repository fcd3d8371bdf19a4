"""Integer arithmetic and casts on the vector unit, over the whole range of each dtype."""

import re
from itertools import cycle, product

import numpy as np
import pytest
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


@pytest.mark.parametrize("dtypes", [WORDS[:4], WORDS[4:]])
def test_arithmetic_is_exact(check, rng, dtypes):
    def cases(dtype):
        for name, meaning in MEANINGS.items():
            for right in ("b", "b[7]", 7, 64)[: 4 if "floor" in name else 2]:
                text, result = f"T.tile.{name}(o, a, {right})", meaning.format("a", right)
                tiles = operands(rng, 1100 if right == "b" and "floor" in name else 160, dtype)
                yield case(text, meaning=f"o[...] = {result}", **tiles)
        yield case("T.tile.abs(a, a)", meaning="a[...] = abs(a)", a=operands(rng, 40, dtype)["a"])

    for dtype in dtypes:
        check(cases(dtype))


def test_a_shift_past_the_width_shifts_every_bit_out(check, rng):
    def cases(dtype):
        a = any_integers(rng, 280, dtype)
        counts = np.concatenate([np.resize(np.arange(-2, 68), 270).astype(dtype), a[:10]])
        for name, symbol in (("lshift", "<<"), ("rshift", ">>")):
            text, tiles = f"T.tile.bitwise_{name}(o, a, n)", {"o": a, "a": a}
            yield case(text, meaning=f"o[...] = a {symbol} n", n=counts, **tiles)
            for n in (5, 37, 65536):
                yield case(text, meaning=f"o[...] = a {symbol} min(n, 64)", n=n, **tiles)

    check(item for dtype in WORDS for item in cases(dtype))


def test_windows_and_broadcasts(check, rng):
    def cases(dtype):
        for window in ("[1:4, 3:40]", "[:m, :n]"):
            text, meaning = "T.tile.floormod(a{0}, a{0}, b{0})", "a{0} %= b{0}"
            tiles = operands(rng, (5, 48), dtype)
            yield case(text.format(window), meaning=meaning.format(window), m=3, n=21, **tiles)
        for place, index in (("i, 0", ":, :1"), ("0, j", ":1")):
            text = f"for i, j in T.Parallel(5, 48):\n    o[i, j] = 1000 // b[{place}] + a[i, j] // b[{place}]"
            meaning = f"o[...] = 1000 // b[{index}] + a // b[{index}]"
            yield case(text, meaning=meaning, **operands(rng, (5, 48), dtype))

    check(item for dtype in ("uint16", "int32", "int64") for item in cases(dtype))


def test_casts_between_all_dtypes(check, rng, monkeypatch):
    monkeypatch.setattr(T.tile, "convert", _function(integers.convert), raising=False)
    windows = cycle(["[:, :]", "[:, :]", "[:, :]", "[1:, :21]", "[:, :]", "[:, 3:40]", "[:, :]"])

    def source(dtype, target):
        if "int" in dtype:
            values = any_integers(rng, (3, 48), dtype)
            return values >> 1 if dtype == "uint64" and "float" in target else values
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

    check(converted(*pair) for pair in product(DTYPES, DTYPES))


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


@pytest.mark.parametrize(
    ("call", "cause"), [("floordiv(a, a, 0)", "divided by zero"), ("bitwise_lshift(a, a, -1)", "shift by -1")]
)
def test_refusals(check, call, cause):
    with pytest.raises(Error, match=cause):
        check([case(f"T.tile.{call}", a=np.ones(8, "int32"))])
