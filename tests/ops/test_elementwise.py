"""Elementwise ops, on random windows."""

from itertools import cycle

import numpy as np
import pytest
from ops_rig import case

from ascendtile.ops import OPS, Role
from ascendtile.ops.functions import ULPS

FLOATS, INTEGERS = ("float32", "float16"), ("int32", "int16")


@pytest.fixture
def windowed(rng, tile):
    """A call with `{o}`, `{a}` and `{b}` as slices of one shape, of a kind that changes from call to call."""
    kinds = cycle(["whole", "aligned", "anywhere", "run-time", "shifted", "row", "odd"])

    def make(call, dtype, low=-4, high=4, **options):
        kind, (rows, cols) = next(kinds), (int(rng.integers(1, 9)), int(rng.integers(1, 150)))
        shape = (rows, cols) if kind == "odd" else (16, 208)
        numbers = {"m": rows, "n": cols} if kind == "run-time" else {}

        def window(name):
            row, col = (
                rng.integers(0, 8),
                rng.integers(0, 3) * 16 if kind == "aligned" else rng.integers(0, 50),
            )
            if kind in ("whole", "odd", "run-time"):
                return f"{name}[:m, :n]" if numbers else name
            lines = row if kind == "row" else f"{row}:{row + rows}"
            return f"{'o' if kind == 'shifted' else name}[{lines}, {col}:{col + cols}]"

        text = "T.tile." + call.format(**{name: window(name) for name in "oab"})
        return case(text, **{name: tile(shape, dtype, low, high) for name in "oab"}, **numbers, **options)

    return make


def test_each_op_gives_its_records_reference_in_each_of_its_dtypes(check, tile):
    def called(op, dtype):
        arguments = {name: 2 if role is Role.SCALAR else name for name, role in op.roles.items()}
        tiles = {name: tile(48, dtype, 1, 3) for name, argument in arguments.items() if argument == name}
        arguments |= {"count": 37} if "count" in arguments else {}
        return case(f"T.{op.name}({', '.join(map(str, arguments.values()))})", ulps=8, floor=0.1, **tiles)

    # The functions that state an error have a closer test of their own.
    ops = [op for op in OPS.values() if op.reference and op not in ULPS]
    check(called(op, dtype.name) for op in ops for dtype in op.dtypes)


def test_arithmetic(check, windowed):
    calls = [f"{name}({{o}}, {{a}}, {x})" for name in ("add", "sub", "mul", "max", "min") for x in ("{b}", 3)]
    check(
        windowed(call, dtype)
        for call in [*calls, "fill({o}, 3)", "clear({o})"]
        for dtype in FLOATS + INTEGERS
    )


def test_float_instructions(check, windowed):
    exact = ["abs({o}, {a})", "relu({o}, {a})", "leaky_relu({o}, {a}, 0.25)"]
    close = ["exp({o}, {a})", "ln({o}, {a})", "sqrt({o}, {a})", "div({o}, {a}, {b})", "div({o}, {a}, 3.0)"]
    close += ["axpy({o}, {a}, 0.5)", "mul_add_dst({o}, {a}, {b})"]
    coarse = ["rsqrt({o}, {a})", "reciprocal({o}, {a})"]
    check(
        [
            *(windowed(call, dtype) for call in exact for dtype in FLOATS),
            *(windowed(call, dtype, 0.5, ulps=3, floor=0.1) for call in close for dtype in FLOATS),
            *(windowed(call, "float16", 0.5, ulps=8) for call in coarse),
        ]
    )


def test_bitwise(check, windowed):
    calls = [f"bitwise_{name}({{o}}, {{a}}, {x})" for name in ("and", "or", "xor") for x in ("{b}", 21)]
    shifts = ["bitwise_lshift({o}, {a}, 3)", "bitwise_rshift({o}, {a}, 2)"]
    check(
        [
            *(
                windowed(c, d, -99, 99)
                for c in [*calls, "bitwise_not({o}, {a})"]
                for d in (*INTEGERS, "uint8")
            ),
            *(windowed(call, dtype, 0, 999) for call in shifts for dtype in (*INTEGERS, "uint16")),
        ]
    )


def test_functions(check, windowed):
    limits = {"sigmoid": 6, "silu": 6, "sin": 1000, "cos": 1000}
    check(
        windowed(f"{name}({{o}}, {{a}})", dtype, -limit, limit, ulps=3, floor=0.01)
        for name, limit in limits.items()
        for dtype in (*FLOATS, "bfloat16")
    )


def test_functions_at_the_edges(check, tile):
    special = np.array([0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 2.5, np.inf], np.float32)
    base, exponent = (grid.copy() for grid in np.meshgrid(special, special))
    whole = np.meshgrid(np.arange(-6, 7, dtype=np.int32), np.arange(-3, 12, dtype=np.int32))
    wide = np.array([-1e4, -100, 100, 1e4, np.nan], np.float32)
    check(
        [
            case("T.tile.pow(a, a, b)", a=base, b=exponent, ulps=8),
            case("T.tile.pow(o, a, b)", o=tile(3000), a=tile(3000, low=0.1), b=tile(3000), ulps=16),
            case("T.tile.pow(a, a, 2)", a=tile(99, "float16"), ulps=1, floor=0.001),
            case("T.tile.pow(a, a, b)", a=whole[0].copy(), b=whole[1].copy()),
            case("T.tile.pow(a, a, b)", a=tile(99, "int32", -1, 1), b=tile(99, "int32", 0, 9999)),
            case("T.tile.pow(a, a, b)", a=tile(99, "int16", -5, 5), b=tile(99, "int16", -2, 6)),
            case("T.tile.pow(a, a, b)", a=np.full(31, 2, np.int32), b=np.arange(31, dtype=np.int32)),
            *(case(f"T.tile.{f}(a, a)", a=wide, ulps=2, floor=1e-30) for f in ("sigmoid", "silu", "sin")),
            *(
                case(f"T.tile.{f}(a, a)", a=tile(5000, low=-1e5, high=1e5), ulps=2, floor=1)
                for f in ("sin", "cos")
            ),
        ]
    )


def test_counted(check, tile):
    calls = ["round(o, a, {})", "clamp(o, a, -1, 2, {})", "clamp_min(o, a, 1, {})", "clamp_max(o, a, 1, {})"]
    calls += ["sub_experiment(o, a, o, {})", "abs_experiment(o, a, {})", "mins_experiment(o, a, 1, {})"]
    halves = {dtype: (tile((4, 50), "int32", -9, 9) / 2).astype(dtype) for dtype in FLOATS}
    check(
        case("T.tile." + call.format(count), o=tile((4, 50), dtype), a=halves[dtype], n=77)
        for call in calls
        for count, dtype in [(200, "float16"), (131, "float32"), ("n", "float16")]
    )


def test_casts(check, tile):
    modes = cycle(["CAST_RINT", "CAST_FLOOR", "CAST_CEIL", "CAST_TRUNC", "CAST_ROUND"])
    floats, integers = (*FLOATS, "bfloat16"), (*INTEGERS, "int8", "uint8", "int64")

    def converted(source, target, mode):
        values = {
            "o": tile(150, target),
            "a": tile(150, source, 0 if "uint8" in (source, target) else -99, 99),
        }
        return case(f"T.tile.cast(o, a, '{mode}', 141)", **values)

    check(
        [
            *(converted(source, target, next(modes)) for source in floats for target in integers),
            *(
                converted(source, target, "CAST_NONE")
                for source in integers
                for target in ("float32", "int32")
            ),
            *(converted(source, target, "CAST_NONE") for source in floats for target in floats),
        ]
    )


def test_compare(check, tile):
    modes = cycle(["EQ", "NE", "GT", "GE", "LT", "LE", "LT"])

    def compared(dtype, shape, arguments, count, **numbers):
        a, b = (tile(shape, "int32", -2, 2).astype(tile(1, dtype).dtype) for _ in "ab")
        spare = {"o": count // 8} if count % 8 else {}
        text = f"T.tile.compare({arguments}, '{next(modes)}')"
        return case(text, o=tile(700, "uint8"), a=a, b=b, unchecked=spare, **numbers)

    check(
        item
        for dtype in (*FLOATS, *INTEGERS, "bfloat16")
        for item in [
            compared(dtype, (4, 128), "o, a, b", 512),
            compared(dtype, 5003, "o, a, 1", 5003),
            compared(dtype, 40, "o, a, b", 40),
            compared(dtype, (9, 48), "o[3:], a[:, 1:41], b[:, 8:]", 360),
            compared(dtype, 1024, "o, a[:n], b[:n]", 777, n=777),
            compared(dtype, (4, 64), "o, a, b[2, 3]", 256),
        ]
    )


def test_select(check, tile):
    def cases(dtype):
        for shape, arguments, mode in [
            ((4, 200), "o, k, a, b", "TENSOR_TENSOR_MODE"),
            ((4, 200), "o, k[:16], a, b", "CMPMASK_SPR"),
            (5003, "a, k, a, -3", "TENSOR_SCALAR_MODE"),
            ((4, 200), "o[:, 3:70], k[5:], a[:, :67], b[:, 100:167]", "TENSOR_TENSOR_MODE"),
            ((4, 200), "o[1, :n], k, a[2, :n], b[3, 5]", "TENSOR_TENSOR_MODE"),
        ]:
            tiles = {name: tile(shape, dtype) for name in "oab"}
            yield case(
                f"T.tile.select({arguments}, 'VSEL_{mode}')", **tiles, k=tile(640, "uint8", 0, 255), n=91
            )

    check(item for dtype in (*FLOATS, "int32", "bfloat16") for item in cases(dtype))
