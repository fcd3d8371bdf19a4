"""The functions of floats keep the errors that they state, over the whole range of each dtype."""

import functools
from itertools import cycle

import ml_dtypes
import numpy as np
import pytest
import tilelang
from ops_rig import case

import ascendtile.language as T
from ascendtile import Error
from ascendtile.ops import functions
from ascendtile.ops.functions import ULPS

DTYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16, "float32": np.float32}
OPS = {op.name.removeprefix("tile."): op for op in (*ULPS, functions.sigmoid, functions.silu)}
COUNT, TILE = 2**16, 4096
SPECIAL = [0.0, 1.0, 0.5, 2.0, 3.0, 1e-45, 6e-8, 65504, 3.4028235e38, np.inf, np.nan]


def is_binary(name):
    return len(OPS[name].param_names) == 3


@functools.cache
def kernel(dtype):
    @T.prim_func
    def main(X: T.Tensor((3, COUNT), dtype), Y: T.Tensor((len(OPS), COUNT), dtype)):
        with T.Kernel(COUNT // TILE, threads=1) as cid:
            tiles, y = T.alloc_ub((3, TILE), dtype), T.alloc_ub((TILE,), dtype)
            T.copy(X[:, cid * TILE : (cid + 1) * TILE], tiles)
            for at, name in list(enumerate(OPS)):
                sources = (tiles[1, :], tiles[2, :]) if is_binary(name) else (tiles[0, :],)
                getattr(T.tile, name)(y, *sources)
                T.copy(y, Y[at, cid * TILE : (cid + 1) * TILE])

    return tilelang.compile(main, out_idx=-1)


def arguments(dtype, seed=0):
    """A row for the functions of one float, which has every 16-bit value, and two for the others."""
    rng, kind = np.random.default_rng(seed), DTYPES[dtype]
    words = np.dtype(f"uint{8 * np.dtype(kind).itemsize}")
    values = rng.integers(0, np.iinfo(words).max, (3, COUNT), words).view(kind)
    special = np.array([*SPECIAL, *np.negative(SPECIAL)]).astype(kind)
    values[:, COUNT // 4 :] = rng.standard_normal((3, COUNT * 3 // 4)) * 2.0 ** rng.integers(
        -3, 7, COUNT * 3 // 4
    )
    values[1:, : special.size**2] = np.reshape(np.meshgrid(special, special), (2, -1))
    if dtype == "float32":
        edges = [
            special,
            2.0 ** np.arange(-149, 128),
            np.arange(-160, 140),
            np.arange(1, 3000) ** 2 * np.pi / 2,
            1 + np.arange(-500, 500) * 2.0**-23,
            np.linspace(88, 90, 200),
        ]
        values[0, : sum(map(len, edges))] = np.concatenate(edges)
    else:
        values[0] = np.arange(COUNT, dtype=words).view(kind)
    return values


def expected(name, dtype, *sources):
    """The exact result, with the exceptions that the op's documentation makes."""
    exact, x = OPS[name].reference(*sources), sources[0]
    if name in ("sin", "cos", "tan"):
        return np.where(abs(x) < 2**24, exact, np.nan)
    if name == "fmod" and dtype != "float16":
        return np.where(np.float32(abs(x / sources[1])) < 2**33, exact, np.nan)
    if name in ("sigmoid", "silu"):
        return np.where(
            np.isinf(np.exp(-x).astype(DTYPES[dtype if dtype == "float16" else "float32"])), exact * 0, exact
        )
    return exact


def errors_in_ulps(actual, exact):
    """It is infinite where a NaN, an infinity or a sign is wrong."""
    info, rounded = ml_dtypes.finfo(actual.dtype), exact.astype(actual.dtype).astype(np.float64)
    actual = actual.astype(np.float64)
    spacing = np.maximum(2.0 ** (np.floor(np.log2(abs(exact))) - info.nmant), float(info.smallest_subnormal))
    errors = np.nan_to_num(abs(actual - exact) / spacing, nan=np.inf, posinf=np.inf)
    errors[np.isinf(rounded) & (actual == rounded)] = 0
    errors[np.signbit(actual) != np.signbit(exact)] = np.inf
    return np.where(np.isnan(exact) & np.isnan(actual), 0, errors)


def measure(dtype, values):
    """For each function, its sources, its results and their errors."""
    for name, actual in zip(OPS, kernel(dtype)(values), strict=True):
        sources = (values[1:] if is_binary(name) else values[:1]).astype(np.float64)
        yield name, sources, actual, errors_in_ulps(actual, expected(name, dtype, *sources))


@pytest.mark.parametrize("dtype", DTYPES)
@np.errstate(all="ignore")
def test_each_function_keeps_its_stated_error(dtype):
    faults = []
    for name, sources, actual, errors in measure(dtype, arguments(dtype)):
        stated = ULPS.get(OPS[name])
        limit = 3 if stated is None else stated if dtype == "float32" else min(stated, 1)
        if errors[at := errors.argmax()] > limit:
            faults.append(f"{name}{sources[:, at]} = {actual[at]} is off by {errors[at]:.2f} ulp")
    assert not faults, "\n".join(faults)


def test_scalars_constants_and_parallel_bodies_agree_with_the_tile_ops():
    names = [name for name in OPS if name != "log"] + ["ln"]
    x = np.array([[0.3, -0.0, 1.75, -2.5, 60, np.inf, np.nan, -1], [2, 1, -3, 0.5, 7, 1, 1, 0]], np.float32)

    def apply(name, a, b):
        return getattr(T, name)(*((a, b) if name in OPS and is_binary(name) else (a,)))

    @T.prim_func
    def main(X: T.Tensor((2, 8), "float32"), Y: T.Tensor((len(names), 4, 8), "float32")):
        with T.Kernel(1, threads=1):
            a, y = T.alloc_ub((2, 8), "float32"), T.alloc_ub((4, 8), "float32")
            T.copy(X, a)
            for at, name in list(enumerate(names)):
                sources = (a[0, :], a[1, :]) if name in OPS and is_binary(name) else (a[0, :],)
                getattr(T.tile, name)(y[0, :], *sources)
                for j in T.Parallel(8):
                    y[1, j] = apply(name, a[0, j], a[1, j])
                for j in T.serial(8):
                    y[2, j] = apply(name, a[0, j], a[1, j])
                for j, pair in list(enumerate(x.T.tolist())):
                    y[3, j] = apply(name, *pair)
                T.copy(y, Y[at, :, :])

    for name, (tile, parallel, scalar, constant) in zip(
        names, tilelang.compile(main, out_idx=-1)(x), strict=True
    ):
        np.testing.assert_array_equal([parallel, scalar], [tile, tile], err_msg=name)
        np.testing.assert_allclose(constant, tile, rtol=1e-6, err_msg=name)
        signs = np.signbit([parallel, scalar, constant]) == np.signbit(tile)
        assert signs[:, ~np.isnan(tile)].all(), name


def test_a_scalar_may_be_either_source(check, tile):
    names = ("add", "sub", "mul", "div", "max", "min", "pow", "atan2", "copysign", "fmod", "hypot")
    check(
        case(
            text, o=tile((3, 40), dtype), a=tile((3, 40), dtype, 0.5), s=tile(8, dtype, 1), ulps=8, floor=0.1
        )
        for name, dtype in zip(names, cycle(["float32", "float16"]))
        for text in (f"T.tile.{name}(a, 2.5, a)", f"T.tile.{name}(o[:, 1:30], s[2], a[:, 8:37])")
    )


def test_an_element_of_a_large_buffer_still_starts_a_tile(check, tile):
    values = {"o": tile(16), "a": tile(64), "b": tile(16)}
    check([case("T.tile.sub(o, a[8], b)", meaning="o[...] = a[8:24] - b", **values)])


def test_two_scalars_are_refused(check, tile):
    with pytest.raises(Error, match="must be a tile, but both are scalars"):
        check([case("T.tile.sub(o, 1.0, 2.0)", o=tile(16))])


def test_round_needs_no_count(check, tile):
    check([case("T.tile.round(o, a)", o=tile((4, 50), "float16"), a=tile((4, 50), "float16"))])
