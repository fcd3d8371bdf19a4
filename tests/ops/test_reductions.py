"""Reductions and broadcasts."""

from itertools import cycle

from ops_rig import case

KINDS = ("sum", "max", "min")
SHAPES = [(1, 1), (3, 5), (16, 8), (64, 64), (7, 72), (40, 200), (300, 16), (2, 5000), (5, 2112), (37, 37)]


def reduction(kind, arguments, **values):
    rounding = {"ulps": 4, "floor": 64 if values["o"].itemsize == 4 else 8} if kind == "sum" else {}
    return case(f"T.reduce_{kind}({arguments})", **rounding, **values)


def test_whole_tiles(check, tile):
    kinds = cycle(KINDS)
    check(
        reduction(next(kinds), f"a, o, dim={dim}", a=tile(shape, dtype), o=tile(shape[dim + 1], dtype))
        for shape in SHAPES
        for dtype in ("float32", "float16")
        for dim in (-1, 0)
    )


def test_windows_and_merging(check, tile):
    def cases(kind, dtype):
        a = tile((24, 208), dtype)
        for arguments, shape in [
            ("a[2:19, 16:150], o, -1, False", 17),
            ("a[:, 3:140], o[:, 1]", (24, 3)),
            ("a[:, :32], o[:, 1], clear=False", (24, 16)),
            ("a[5:, 1:38], o[1, 2:39], 0, False", (2, 40)),
            ("a[:, :24], o[:, 0], 0", (24, 2)),
            ("a, o, real_shape=[5, 20]", 208),
            ("a, o, dim=0, real_shape=[5, 0]", (1, 208)),
            ("a[3, :], o[2:3]", 4),
            ("a[:, :64], a[:, 0]", 1),
        ]:
            yield reduction(kind, arguments, a=a, o=tile(shape, dtype))
        yield reduction(kind, "a, o", a=tile((3, 8, 40), dtype), o=tile((3, 8), dtype))
        yield reduction(kind, "a, o, -2", a=tile((3, 8, 48), dtype), o=tile(144, dtype))

    windows = [*cases("sum", "float32"), *cases("max", "float16"), *cases("min", "bfloat16")]
    check([*windows, case("T.reduce(a, o, 'reduce_max', 0)", a=tile((4, 8)), o=tile(8))])


def test_run_time_lengths(check, tile):
    kinds = cycle(KINDS)
    check(
        reduction(next(kinds), arguments, a=tile((40, 272), dtype), o=tile(272, dtype), m=m, n=n)
        for m, n, dtype in [(0, 9, "float32"), (3, 0, "float32"), (33, 201, "float32"), (40, 129, "float16")]
        for arguments in (
            "a[:m, :n], o[:m]",
            "a[:m, :n], o[:n], 0",
            "a[2, m:m + n], o[:1]",
            "a[:, :n], o[:40]",
        )
    )


def test_broadcast(check, tile):
    def cases(dtype):
        for rows, cols in [(16, 8), (24, 200), (5, 37), (300, 16), (2, 4200)]:
            yield case("T.tile.broadcast(o, a)", o=tile((rows, cols), dtype), a=tile((rows, 1), dtype))
            yield case("T.tile.broadcast(o, a)", o=tile((rows, cols), dtype), a=tile(cols, dtype))

    square = {"o": tile((32, 32)), "a": tile((32, 32))}
    check(
        [
            *cases("float32"),
            *cases("bfloat16"),
            *(
                case(f"T.tile.broadcast({text})", **square)
                for text in ("o, a", "o, a[1, :], 1", "o, a[1, :]")
            ),
            case("T.tile.broadcast(o[3:20, 1:30], a[:17, 5:6])", **square),
            case("T.tile.broadcast(o, o[:, 2:3])", **square),
            case("T.tile.broadcast(o, o[4:5, :])", **square),
            case("T.tile.broadcast(o[:m, :n], a[0, :m], axis=1)", **square, m=11, n=21),
            case("T.tile.broadcast(o[:m, :n], a[0, :n])", **square, m=11, n=21),
            case("T.tile.broadcast(o, a[3:4])", o=tile(777), a=tile(8)),
            case("T.tile.broadcast(o, a)", o=tile((5, 64), "int8"), a=tile((5, 1), "int8")),
            case("T.tile.broadcast(o, a)", o=tile((5, 12), "int64"), a=tile((1, 12), "int64")),
        ]
    )


def test_arithmetic_by_row(check, tile):
    def cases(name, dtype):
        values = {"o": tile((16, 208), dtype), "a": tile((16, 208), dtype), "ulps": 1}
        call, block = f"T.tile.row_expand_{name}", 32 // values["o"].itemsize
        yield case(f"{call}(o, a, s)", **values, s=tile(16, dtype, 1))
        yield case(f"{call}(o[:5, 1:9], a[3:8, 2:10], s)", **values, s=tile((5, 1), dtype, 1))
        yield case(
            f"{call}(o[:, 16:80], o[:, 16:80], s)", **values, s=tile((16, 1), dtype, 1).repeat(block, 1)
        )
        spare = {"t": tile((16, block), dtype), "unchecked": {"t": ...}}
        yield case(f"{call}(o, a, s, t)", **values, s=tile(16, dtype, 1), **spare)

    names = ("mul", "mul_experiment", "sub_experiment", "div_experiment")
    check(item for name, dtype in zip(names, cycle(("float32", "float16"))) for item in cases(name, dtype))
