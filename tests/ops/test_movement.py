"""Sequences, transposes, gathers, sorting, and the ops that take an instruction's own parameters."""

import numpy as np
from ops_rig import case


def test_sequences(check, tile):
    def cases(dtype):
        yield case("T.tile.createvecindex(o, 3)", o=tile((3, 680 if dtype == "float16" else 1000), dtype))
        yield case("T.tile.createvecindex(o[1:, 3:20], n)", o=tile((3, 40), dtype), n=5)
        yield case("T.tile.arith_progression(o, 100, 3, 9)", o=tile(20, dtype))
        yield case("T.tile.arith_progression(o, 2, n, n)", o=tile(300, dtype), n=130)

    dtypes = ("float32", "float16", "int32", "int16", "uint32", "uint16", "int64")
    check(item for dtype in dtypes for item in cases(dtype))


def test_transpose(check, tile):
    def cases(dtype):
        for rows, cols in [(16, 16), (48, 16), (32, 80), (40, 24), (7, 37), (1, 50)]:
            yield case(
                "T.tile.transpose(o, a)", o=tile((cols, rows), dtype), a=tile((rows, cols), dtype, 0, 99)
            )
        square = {"o": tile((64, 64), dtype), "a": tile((64, 64), dtype, 0, 99)}
        yield case("T.tile.transpose(a, a)", **square)
        yield case("T.tile.transpose(o[2:39, 16:51], a[5:40, :37])", **square)
        yield case("T.tile.transpose(o[:n, :m], a[:m, :n])", **square, m=19, n=50)

    check(item for dtype in ("float32", "bfloat16", "int8") for item in cases(dtype))


def test_transposing_twice(check, tile):
    text = "T.tile.transpose(o, a)\nT.tile.transpose(a, o)"
    check([case(text, meaning="o[...] = a.T", o=tile((24, 40)), a=tile((40, 24)))])


def test_unaligned_copies(check, tile, rng):
    def copied(dtype):
        rows, cols = rng.integers(1, 6), rng.choice([1, 2, 9, 70, 1100])
        first, second = (f"[:{rows}, {col}:{col + cols}]" for col in rng.integers(0, 30, 2))
        return case(f"T.copy(a{first}, o{second})", o=tile((6, 1131), dtype), a=tile((6, 1136), dtype))

    check(copied(dtype) for dtype in ("float32", "float16", "int8") for _ in range(7))


def test_gather(check, tile):
    def cases(dtype):
        values = {"o": tile((3, 100), dtype), "a": tile((4, 250), dtype, 0, 99)}
        indices = tile((3, 100), "uint32", 0, 199)
        size = values["a"].itemsize
        for arguments in [
            "o, a, k, 0",
            f"o, a, k[1, :], {size * 9}",
            "o[:, 1:8], a[1, 3:], k, 0",
            "a, a, k, 0",
        ]:
            yield case(f"T.tile.gather({arguments})", **values, k=indices * size)
        yield case("T.tile.gather(o[0, :n], a[:, :60], k, 0)", **values, k=indices * size, n=41)
        yield case("T.tile.gather_mask(o, a, k)", **values, k=indices)
        for pattern in ("P0101", "P1010", "P0001", "P0010", "P0100", "P1000", "P1111"):
            yield case(f"T.tile.gather_mask(o, a, '{pattern}')", **values)
        yield case("T.tile.gather_mask(a, a, 'P1010')", **values)
        yield case("T.tile.gather_mask(o, a[1, :n], 'P0100')", **values, n=43)

    check(item for dtype in ("float32", "int16") for item in cases(dtype))


def _pairs(tile, count, first=0):
    scores = -np.sort(tile(count, "int32", -200, 200))
    return np.stack([scores, first + np.arange(count)], 1).astype(np.float32).ravel()


def test_sort(check, tile):
    def scores(count, dtype="float32"):
        return tile(count, "int32", -300, 300).astype(dtype)

    check(
        [
            *(
                case(f"T.tile.sort(o, a, {n})", o=tile(2 * n), a=scores(n))
                for n in (1, 32, 70, 160, 2048, 2100)
            ),
            case("T.tile.sort(o, a, 8992)", o=tile(17984), a=scores(8992)),
            case("T.tile.sort(o, a, 131)", o=tile(400, "float16"), a=scores(160, "float16")),
            case("T.tile.sort(a, a[3:], 64)", a=scores(200)),
            *(case("T.tile.sort(o, a, n)", o=tile(1280), a=scores(640), n=n) for n in (0, 20, 129, 230, 640)),
        ]
    )


def test_topk_and_merging(check, tile):
    def best(top, count, size, dtype="float32", **numbers):
        a = tile(size, "int32", -999, 999).astype(dtype)
        return case(f"T.tile.topk(o, a, {top}, {count})", o=tile(600, dtype), a=a, **numbers)

    lists = {
        name: _pairs(tile, count, 1000 * k)
        for k, (name, count) in enumerate(zip("abcd", (64, 5, 300, 33), strict=True))
    }
    records = {"a": tile((3, 64), "int32").astype(np.float32), "k": tile((3, 64), "uint32", 0, 999)}
    check(
        [
            best(10, 51, 64, "float16"),
            best(300, 1000, 1000),
            best(300, 20000, 20000),
            *(best("k", "n", 9000, k=k, n=n) for k, n in [(7, 40), (300, 2049), (123, 8999)]),
            case("T.tile.topk(o, a, 100)", o=_pairs(tile, 100), a=_pairs(tile, 128, 100)),
            *(
                case(f"T.tile.merge_sort(o, {x})", o=tile(900), **lists)
                for x in ("a, b", "a, c[2:], d", "d, c, b, a")
            ),
            case(
                "T.tile.merge_sort(o, a, b)", o=tile(10000), a=_pairs(tile, 4500), b=_pairs(tile, 500, 4500)
            ),
            case("T.tile.merge_sort(c, c[:200], a)", **lists),
            case("T.tile.sort32(o, a, k)", o=tile(384), **records),
            case("T.tile.sort32(o, a, k)", o=tile(768, "float16"), a=tile(192, "float16"), k=records["k"]),
            *(
                case(f"T.tile.init_sort_buf(o, {n}, 0)", o=tile(20000, "int32"), n=70)
                for n in (20000, 10, "n")
            ),
        ]
    )


def test_instructions(check, tile):
    def cases(dtype):
        def call(text, **more):
            whole = tile(2048, "int32", -9, 9).astype(dtype)
            return case(f"T.tile.{text}", o=tile(2048, dtype), a=whole, **more)

        for kind in ("sum", "max", "min"):
            yield call(f"wholereduce{kind}(o, a, 50, 5, 2, 2, 3)")
            yield call(f"block_reduce_{kind}(o, a, n, 48, 2, 1, 9)", n=3)
        yield call("wholereducemax(o, a, 64, n, 1, 1, 8, 'ORDER_ONLY_VALUE')", n=4)
        yield call("brcb(o, a, 3, 2, 17)")
        yield call("brcb_experiment(o, a[32:], 4, 1, 8)")
        yield call("gatherb(o, a, k, 3, 1, 9)", k=tile(24, "uint32", 0, 60) * 32)
        yield call("fill_experiment(o, 7, [0xF0F1], 3, 2, 16)")
        bits = tile(64, "uint16" if dtype == "float16" else "uint32", 0, 65535)
        yield call("gathermask_experiment(o, a, k, False, 0, [1, 3, 8, 1], 0)", k=bits)
        yield call("gathermask_experiment(o, a, k, True, 5, [1, n, 1, 0], 0)", k=bits, n=6)
        yield call("reduce_sum_experiment(o, a, n)", n=1999)
        yield call("reduce_sum_mask_experiment(o, a, 3, n, 1)", n=20)
        yield call("sum_experiment(o, a, [5, 48, n])", n=41)
        if dtype == "float16":
            operands = {"k": tile(48, "uint32", 0, 99) * 32, "w": tile(48, "int32").astype(dtype)}
            yield call("bilinear_interpolation(o, a, k, w, 128, 3, False, 1, 128, 2)", **operands)
            yield call("bilinear_interpolation(o, a, k, w, 100, 2, True, 1, 160, 3)", **operands)

    check(item for dtype in ("float32", "float16") for item in cases(dtype))
