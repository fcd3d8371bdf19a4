"""Running sums, reductions of magnitudes, and sorts of each row."""

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from ops_rig import case

from ascendtile import Error


def running_sum(tile, shape, dim, reverse, dtypes=("float32", "float32"), window="", **numbers):
    """The terms are whole, so the order of the sum cannot matter."""
    a, o = f"a{window}", f"o{window}" if dtypes[1] else f"a{window}"
    flip = f"np.flip({{}}, {dim})" if reverse else "{}"
    sums = flip.format(f"np.cumsum({flip.format(a)}.astype('int64'), {dim})")
    tiles = {"a": tile(shape, "int32", 0 if dtypes[0] == "bool" else -4).astype(tile(1, dtypes[0]).dtype)}
    tiles |= {"o": tile(shape, dtypes[1])} if dtypes[1] else {}
    text = f"T.cumsum({a}, {o if dtypes[1] else None}, {dim}, {reverse})"
    return case(text, meaning=f"{o}[...] = {sums}", **tiles, **numbers)


def test_cumsum(check, tile):
    check(
        [
            running_sum(tile, (32, 256), -1, True),
            running_sum(tile, (5, 48), 1, False, ("float16", None)),
            running_sum(tile, (4, 2048), 1, False, ("bool", "int32")),
            running_sum(tile, (500,), 0, True, ("int32", None)),
            running_sum(tile, (70, 80), 0, True, ("bfloat16", "bfloat16")),
            running_sum(tile, (2, 3, 5, 8), 1, False, ("int16", None)),
            running_sum(tile, (20, 40), 0, False, window="[:m, :n]", m=13, n=35),
        ]
    )


def test_reductions_of_magnitudes(check, tile):
    def reduced(name, shape, dtype, dim, clear=True, corner=None):
        a = tile(shape, "int32", -9, 3).astype(tile(1, dtype).dtype)
        terms = f"abs(a[:{corner[0]}, :{corner[1]}])" if corner else "abs(a)"
        result = f"{terms}.astype('float32').{name}({dim})"
        result = result if clear else f"np.{'add' if name == 'sum' else 'maximum'}(o, {result})"
        text = f"T.reduce_abs{name}(a, o, {dim}, clear={clear}, real_shape={corner})"
        o = tile(shape[1 + dim] if not corner else corner[1 + dim], "int32", 0, 12).astype(a.dtype)
        return case(text, meaning=f"o[...] = {result}", a=a, o=o)

    check(
        reduced(name, *arguments)
        for name in ("sum", "max")
        for arguments in [
            ((40, 128), "float32", -1),
            ((1, 4200), "float32", -1),
            ((5, 50), "float16", -1, False),
            ((9, 48), "bfloat16", 0),
            ((9, 48), "float32", 0, False, [7, 20]),
        ]
    )


def best_pairs(scores, count):
    order = np.argsort(-scores, axis=-1, kind="stable")[..., :count]
    return np.stack([np.take_along_axis(scores, order, -1), order], -1).reshape(*scores.shape[:-1], -1)


def test_each_row_is_sorted_by_itself(check, tile):
    def best(call, shape, count, length, dtype="float32", **numbers):
        a = tile(shape, "int32", -60, 60).astype(dtype)
        pairs = best_pairs(a[..., :length], count)
        return case(
            f"T.tile.{call}", meaning=f"o[...] = {pairs.tolist()}", a=a, o=pairs.astype(dtype) * 0, **numbers
        )

    check(
        [
            best("topk(o, a, 4, 32)", (40, 32), 4, 32),
            best("topk(o, a, 3, dim=-1)", (9, 150), 3, 150, "float16"),
            best("topk(o, a, 40, n)", (3, 256), 40, 200, n=200),
            best("topk(o, a, 8, 1100)", (2, 1100), 8, 1100),
            best("sort(o, a, 128)", (2, 3, 128), 128, 128),
            best("sort(o, a, 70)", (4, 72), 70, 70),
        ]
    )


@pytest.mark.parametrize("threads", [1, 2])
def test_a_tails_padding_enters_no_result(threads):
    rows, cols = 6, 50

    @T.prim_func
    def main(
        X: T.Tensor((rows, cols), "float32"),
        Sums: T.Tensor((2, rows, cols), "float32"),
        Sizes: T.Tensor((3, rows), "float32"),
        Best: T.Tensor((rows, 8), "float32"),
    ):
        with T.Kernel(1, threads=threads):
            x, y, z = (T.alloc_ub((8, 64), "float32") for _ in range(3))
            peak, total, least = (T.alloc_ub(8, "float32") for _ in range(3))
            best = T.alloc_ub((8, 8), "float32")
            T.copy(X[0, 0], x)
            T.tile.topk(best, x, 4, 64)
            T.tile.add(x, x, 200)
            T.reduce_absmax(x, peak)
            T.reduce_abssum(x, total)
            T.cumsum(x, y, dim=1, reverse=True)
            T.reduce_min(y, least)
            T.cumsum(x, z, dim=1)
            for at, vector in enumerate([peak, total, least]):
                T.copy(vector, Sizes[at, 0])
            T.copy(y, Sums[0, 0, 0])
            T.copy(z, Sums[1, 0, 0])
            T.copy(best, Best[0, 0])

    x = np.random.default_rng(0).integers(-150, -1, (rows, cols)).astype(np.float32)
    sums, sizes, best = tilelang.compile(main, out_idx=[1, 2, 3])(x)
    np.testing.assert_array_equal(best, best_pairs(x, 4))
    x += 200
    np.testing.assert_array_equal(sums, [x[:, ::-1].cumsum(1)[:, ::-1], x.cumsum(1)])
    np.testing.assert_array_equal(sizes, [x.max(1), x.sum(1), x[:, -1]])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("T.cumsum(a, dim=2)", "along axis 2"),
        ("T.cumsum(a, o)", "has shape"),
        ("T.tile.topk(o, a, 2, dim=0)", "along the last axis"),
        ("T.tile.topk(o, a, 5, 20, dim=-1)", "shorter than the 10"),
        ("T.tile.topk(o[:1, :], a, 2, dim=-1)", "has 1 rows"),
        ("T.tile.topk(o, a, 2, 320)", "cannot hold positions"),
    ],
)
def test_refusals(check, tile, call, cause):
    with pytest.raises(Error, match=cause):
        check([case(call, a=tile((2, 320), "bfloat16"), o=tile((2, 8), "bfloat16"))])
