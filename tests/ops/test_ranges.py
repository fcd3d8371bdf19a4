"""Numbers at and beyond the ends of an op's range: each result is right, or the line is refused."""

import numpy as np
import pytest
from ops_rig import case

import ascendtile

SPECIAL = [0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 2.5, 33, -33, 1e30, -1e30, np.inf, -np.inf, np.nan]


def grids(first, second, dtype):
    return [grid.astype(dtype).ravel() for grid in np.meshgrid(first, second)]


@pytest.fixture
def refusal(check):
    """The error of a case, which must be at its last line."""

    def run(item):
        with pytest.raises(ascendtile.Error) as caught:
            check([item])
        assert caught.value.span.text.startswith(item.text.splitlines()[-1].strip().partition("(")[0])
        return caught.value

    return run


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_a_far_angle_keeps_its_digits_while_floats_can_tell_angles_apart(check, rng, name):
    far = (2.0 ** rng.uniform(-10, 24, 6000) * rng.choice([-1, 1], 6000)).astype(np.float32)
    beyond = np.array([2.0**24, -1e9, 3e38, np.inf, np.nan], np.float32)
    exact = f"a[...] = np.{name}(a.astype('float64'))"
    check(
        [
            case(f"T.tile.{name}(a, a)", a=far, meaning=exact, ulps=2, floor=1),
            case(f"T.tile.{name}(a, a)", a=beyond, meaning="a[...] = np.nan"),
        ]
    )


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_powers_agree_with_numpy_in_tiles_in_parallel_and_as_scalars(check, dtype):
    with np.errstate(over="ignore"):
        a, b = grids(SPECIAL, SPECIAL, dtype)
    forms = [f"for i in {loop}({a.size}):\n    a[i] = T.pow(a[i], b[i])" for loop in ("T.Parallel", "range")]
    exact = "a[...] = np.power(a.astype('float64'), b.astype('float64'))"
    check(case(text, a=a, b=b, meaning=exact, ulps=32) for text in ["T.tile.pow(a, a, b)", *forms])


def test_powers_with_a_constant_on_either_side(check):
    a = np.array(SPECIAL, np.float32)
    pairs = [
        ("a[i]", -1),
        ("a[i]", -2.0),
        ("a[i]", 19),
        ("a[i]", 41),
        ("a[i]", 1.5),
        (-2.0, "a[i]"),
        (0, "a[i]"),
    ]
    check(
        case(
            f"for i in T.Parallel({a.size}):\n    a[i] = T.pow({x}, {y})",
            meaning=f"i = slice(None); a[i] = np.power(np.float64({x}), np.float64({y}))",
            a=a,
            ulps=32,
        )
        for x, y in pairs
    )


def test_whole_powers_are_exact(check):
    a, b = grids([-3, -1, 0, 2, 3], range(20), "int32")
    forms = {"T.pow(a[i], b[i])": "a**b", "T.pow(2, b[i])": "2**b", "T.exp2(b[i])": "2**b"}
    forms |= {"T.pow(a[i], 17)": "a**17", "T.pow(3, i % 20)": "3 ** (np.arange(a.size) % 20)"}
    check(
        case(f"for i in {loop}({a.size}):\n    a[i] = {form}", a=a, b=b, meaning=f"a[...] = {exact}")
        for form, exact in forms.items()
        for loop in ("T.Parallel", "T.serial")
    )


def test_a_quotient_by_a_scalar_is_rounded_once(check):
    multiples, tiny = np.arange(64, dtype=np.float32) * 49, np.arange(64, dtype=np.float32) * 1e-40
    rows = "for i in range(2):\n    T.tile.div(a[i, :], a[i, :], b[i])"
    check(
        [
            case("T.tile.div(a, a, 49.0)", a=multiples, meaning="a /= 49"),
            case("for i in T.Parallel(64):\n    a[i] = a[i] // 49.0", a=multiples, meaning="a //= 49"),
            case("T.tile.div(a, a, b[1])", a=tiny, b=tiny, meaning="a /= b[1]"),
            case(rows, a=tiny.reshape(2, 32), b=tiny[1:9], meaning="a /= b[:2, None]"),
        ]
    )


def test_float16_is_scaled_by_a_number_that_it_cannot_hold(check):
    small, large = (np.linspace(0, most, 32).astype(np.float16) for most in (0.25, 60000))
    wide = {"b": np.array([1e-7], np.float32), "n": 200_000}
    forms = [("mul", "*", small, 1e5), ("mul", "*", large, 1e-8), ("mul", "*", small, -1e30)]
    forms += [("div", "/", large, 100_000), ("div", "/", large, "n"), ("div", "/", small / 100, "b[0]")]
    forms += [("mul", "*", large, "b[0]"), ("mul", "*", small, "n")]
    check(
        case(text, a=a, **wide, ulps=2, meaning=f"a[...] = a.astype('float64') {symbol} {scalar}")
        for name, symbol, a, scalar in forms
        for text in (
            f"T.tile.{name}(a, a, {scalar})",
            f"for i in T.Parallel(32):\n    a[i] = a[i] {symbol} {scalar}",
        )
    )


@pytest.mark.parametrize(
    ("call", "dtype"),
    [
        ("mul(a, a, 0.5)", "int32"),
        ("add(a, a, b[0])", "int16"),
        ("min(a, a, 40_000)", "int16"),
        ("max(a, a, n)", "int16"),
        ("clamp(a, a, 0, 2.5, 32)", "int32"),
        ("pow(a, a, 0.5)", "int32"),
        ("compare(k, a, 2.5, 'GE')", "int32"),
        ("compare(k, a, 300, 'LT')", "uint8"),
        ("axpy(a, a, 1e5)", "float16"),
        ("leaky_relu(a, a, 1e-9)", "float16"),
        ("createvecindex(a, 2040)", "float16"),
        ("createvecindex(a, n // 100)", "bfloat16"),
        ("createvecindex(a, n * 1000)", "float32"),
        ("arith_progression(a, 0, 2000, 32)", "int16"),
        ("arith_progression(a, 0, 0.5, 32)", "int32"),
    ],
)
def test_a_number_that_the_tile_would_change_is_refused(refusal, tile, call, dtype):
    values = {"a": tile(32, dtype), "k": tile(32, "uint8"), "b": np.full(8, 1.5, np.float32), "n": 70_000}
    assert "cannot hold" in str(refusal(case(f"T.tile.{call}", **values)))


def test_a_number_that_the_tile_holds_is_taken(check, tile):
    two = np.full(8, 2, np.float32)
    check(
        [
            case("T.tile.mul(a, a, 2.0)\nT.tile.add(a, a, b[0])", a=tile(32, "int32"), b=two),
            case("T.tile.max(a, a, n)", a=tile(32, "int16"), n=-2),
            case("T.tile.createvecindex(a, n)", a=tile(32, "float16"), n=2017),
            case("T.tile.arith_progression(a, 0, 128, 32)", a=tile(32, "bfloat16")),
        ]
    )


def test_only_not_equal_is_true_of_a_nan(check, tile):
    def compared(dtype, second):
        a = np.resize(np.array([1, np.nan, 2], dtype), 256)
        meaning = f"k[...] = np.packbits(a != {second}, bitorder='little')"
        return case(f"T.tile.compare(k, a, {second}, 'NE')", k=tile(32, "uint8"), a=a, meaning=meaning)

    check(compared(dtype, second) for dtype in ("float32", "float16") for second in ("a", 1))


def test_a_shift_past_the_width_leaves_only_the_sign(check):
    a, b = grids([-1000, 77], [0, 5, 31, 32, 40, 64], "int32")
    check(
        case(f"for i in {loop}(12):\n    a[i] = a[i] {symbol} {count}", a=a, b=b, n=40, meaning=meaning)
        for symbol in ("<<", ">>")
        for loop, count in (("range", "b[i]"), ("T.Parallel", "n"))
        for meaning in [f"i = slice(None); a {symbol}= {count}"]
    )


@pytest.mark.parametrize(
    ("call", "dtype", "size"),
    [
        ("topk(o, a, 4, 2100)", "float16", 2100),
        ("sort(o, a, 300)", "bfloat16", 300),
        ("sort(o, a, n)", "bfloat16", 300),
    ],
)
def test_positions_that_a_short_float_would_round_are_refused(refusal, tile, call, dtype, size):
    item = case(f"T.tile.{call}", o=tile(2 * size, dtype), a=tile(size, dtype), n=258)
    assert f"{dtype} cannot hold positions" in str(refusal(item))


def test_a_long_row_of_short_floats_is_ranked_where_no_position_rounds(check, rng, tile):
    a = rng.permutation(np.arange(-1500, 1500)).astype(np.float16)
    pairs = "at = np.argsort(-a[:{}])[:4]; o[0::2], o[1::2] = a[at], at"
    scores = "p = T.alloc_ub(16, 'float16')\nT.tile.topk(p, a, 8, 3000)\nT.tile.gather_mask(o, p, 'P0101')"
    check(
        [
            case("T.tile.topk(o, a, 4, 3000)", o=tile(8), a=a, meaning=pairs.format(3000)),
            case("T.tile.topk(o, a, 4, n)", o=tile(8, "float16"), a=a, n=2049, meaning=pairs.format("n")),
            case(scores, o=tile(8, "float16"), a=a, meaning="o[...] = np.sort(a)[::-1][:8]"),
        ]
    )


def test_a_float16_sum_does_not_saturate_on_the_way(check, tile):
    a = np.resize(np.repeat(np.array([60000, -60000, 1, 2], np.float16), 4), (4, 16))
    meaning = "o[...] = a.astype('float64').sum(1)"
    check([case("T.reduce_sum(a, o, dim=-1)", a=a, o=tile(4, "float16"), meaning=meaning)])


def test_a_count_past_the_source_may_not_leave_the_destination_short(refusal, tile):
    assert refusal(case("T.tile.clamp(o, a, 0, 1, 64)", o=tile(64), a=tile(32))).kind == "shape"
