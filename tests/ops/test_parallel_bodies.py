"""Bodies of `T.Parallel`, against the same text run by Python one element at a time."""

import re
import warnings

import numpy as np
import pytest
from ops_rig import case

from ascendtile import KernelWarning

# `x`, `z` and `y` are R by C, `u` has a value for each row and `v` for each column. `n` is known at run time.
CONDITIONS = [
    "y[i, j] = T.if_then_else(x[i, j] > 0, x[i, j], 0)",
    "y[i, j] = x[i, j] if x[i, j] <= z[i, j] else z[i, j] * 2",
    "y[i, j] = 1 if x[i, j] != u[i] else v[j]",
    "y[i, j] = x[i, j] if j <= i else -4",
    "x[i, j] = x[i, j] * 2 if j + n <= i + 20 else -4",
    "x[i, j] = x[i, j] * 2 if j <= i + n + C else -4",
    "x[i, j] = x[i, j] if j < n else 0",
    "x[i, j] = x[i, j] + 1 if j >= n else z[i, j]",
    "x[i, j] = z[i, j] if 2 * j > n else x[i, j] * 2",
    "x[i, j] = x[i, j] + 1 if i < n else u[i]",
    "y[i, j] = x[i, j] if i - n < j and j <= i + 1 else 0",
    "y[i, j] = x[i, j] if j % 2 == 0 else -x[i, j]",
    "y[i, j] = x[i, j] if (i + j) % 3 == 1 or not x[i, j] < 2 else z[i, j]",
    "y[i, j] = x[i, j] if j < ends[i] else 0",
    "y[i, j] = x[i, j] if k[i, j] >= ends[i] else 0",
    "y[i, j] = x[i, j] if n > 2 else z[i, j]",
    "y[i, j] = (x[i, j] > 0) * z[i, j] + ((x[i, j] < 1) & (z[i, j] > 0))",
    "y[i, j] = x[i, j] if (x[i, j] > 0) != (z[i, j] > 0) else 3",
    "if x[i, j] > 0:\n  x[i, j] = -x[i, j]\n  y[i, j] = x[i, j] + 1",
    "if x[i, j] > 1:\n  y[i, j] = 1\nelif x[i, j] < -1:\n  y[i, j] = -1\nelse:\n  y[i, j] = x[i, j]",
    "t = x[i, j] + 1\nif t > 0:\n  s = t * y[i, j]\n  y[i, j] = s\n  x[i, j] = s\nelse:\n  z[i, j] = t",
    "if j + 1 < C:\n  y[i, j + 1] = x[i, j]",
    "if i > 0 and j > 0:\n  y[i, j] = x[i - 1, j - 1]",
    "y[i, j] = x[i, j - 1] if j > 0 else 0",
    "y[i, j] = z[i, j] + (-x[i, j + C // 2] if j < C - C // 2 else x[i, j - (C - C // 2)])",
    "y[i, j] = v[k[i, j] - 2] if k[i, j] >= 2 else 0",
    "y[i, j] = v[n + 5000] if x[i, j] > 100 else 1",
]
INDICES = [
    "y[i, j] = x[i, j] + T.cast(i % 7 - j % 5, dtype)",
    "y[i, j] = x[i, j] * T.cast((i * C + j + n) % 4, dtype)",
    "y[i, j] = x[i, C - 1 - j] + x[R - 1 - i, j]",
    "y[i, j] = x[i, j] * z[i, j // 4] + v[j % 2]",
    "y[i, j] = x[i, (j + n) % C]",
    "y[i, j] = x[(i * j) % R, (i + j) % C]",
    "y[i, j] = x[i, order[j]] + x[rows[i], j]",
    "y[i, j] = x[i, k[i, j]] - v[k[i, j]]",
    "y[i, j] = x[rows[i], order[j]]",
    "y[i, j] = across[j, i] + x[i, 0]",
    "across[j, i] = x[i, j] + 1",
    "y[i, C - 1 - j] = x[i, j] * 2",
    "y[rows[i], j] = x[i, j] * 2",
    "y[rows[i] // 2, j] += x[i, j]",
    "y[i, order[j]] = x[i, j] + 1",
    "if j % 2 == 0 and j + 1 < C:\n  y[i, j + 1] = x[i, j]",
    "wide[i, 2 * j] = x[i, j]\nwide[i, 2 * j + 1] = z[i, j]",
    "y[i, j] = wide[i, 2 * j] - wide[i, 2 * j + 1] + wide[i, j ^ 1]",
    "y[i, j] = wide[i, j + rows[i] % 2]",
    "u[i] = T.max(u[i], x[i, j])",
    "if x[i, j] > 3:\n  v[j] += z[i, j] * 0.25 * (i < 4)",
    "t = T.alloc_var(dtype, init=x[i, j])\nfor r in range(2):\n  if t < 2:\n    t += v[j]\ny[i, j] = t",
]
# `g` has a value for each group of G columns. `ends` and `k` are int32.
REDUCTIONS = [
    "g[i, j // G] = T.max(g[i, j // G], abs(x[i, j]))",
    "if x[i, j] > 2 and j < n + 4:\n  g[i, j // G] += z[i, j] * 0.25",
    "u[i] *= -1 if x[i, j] > 1 else 1",
    "v[j] *= -1 if x[i, j] > 1 else 1",
    "g[0, j // G] = T.min(g[0, j // G], x[i, j])",
    "if x[i, j] > u[i]:\n  u[i] = x[i, j]",
    "v[j] = x[i, j] if v[j] >= x[i, j] else v[j]",
    "u[i] = u[i] + x[i, j] - z[i, j] if j < n else u[i]",
    "if x[i, j] > 3 and z[i, j] > 3:\n  u[i] = 7",
    "if x[i, j] > 100:\n  u[0] = 7",
    "if x[i, j] > 2:\n  u[rows[i] // 4] = i",
    "if x[i, j] == 4:\n  ends[i] = T.min(ends[i], j)",
    "ends[i] += k[i, j] * 12345679",
    "order[j] -= k[i, j] * 12345679",
    "ends[i] = T.max(ends[i], k[i, j] * 7654321 - 1)",
    "if j < n:\n  ends[0] = T.min(ends[0], 1 - k[i, j] * 7654321)",
    "flags[i] = flags[i] or x[i, j] + z[i, j] > 7",
    "flags[i] &= x[i, j] + z[i, j] < 8",
]
INTEGERS = [
    "a[i, j] = a[i, j] // 3 + b[i, j] % 5 - abs(a[i, j])",
    "a[i, j] = a[i, j] // b[i, j] if b[i, j] != 0 else b[i, j]",
    "a[i, j] = (a[i, j] ^ b[i, j]) & 6 | a[i, j] >> 1",
    "a[i, j] = T.max(a[i, j], b[i, j]) if a[i, j] * b[i, j] < a[i, j] else b[i, j]",
    "a[i, j] = b[i, j] if a[i, j] == b[i, 0] else b[i, C - 1 - j]",
    "flags[i, j] = a[i, j] > b[i, j]\nb[i, j] = a[i, j] if flags[i, j] else b[i, j]",
    "flags[i, j] = flags[i, j] ^ (a[i, j] != 0)",
    "total[i] = T.max(total[i], T.cast(a[i, j], 'int16')) if b[i, j] < 2 else total[i]",
    "y[i, j] = T.cast(a[i, j] >= b[i, j], 'float32') + T.cast(flags[i, j], 'float32')",
]
SHAPES = [(16, 64), (6, 200), (10, 13), (260, 4)]


def looped(body, head="for i, j in T.Parallel(R, C):", **constants):
    text = "\n".join([head, *(f"  {line}" for line in body.split("\n"))])
    return re.sub(r"\b(R|C|G|dtype)\b", lambda name: repr(constants[name[0]]), text)


def cases(bodies, values, **constants):
    for text in (looped(body, **constants) for body in bodies):
        named = {name: value for name, value in values.items() if re.search(rf"\b{name}\b", text)}
        yield case(text, **named)


def operands(rng, rows, cols, dtype):
    shapes = dict.fromkeys("xyz", (rows, cols)) | {"u": rows, "v": cols}
    shapes |= {"across": (cols, rows), "wide": (rows, 2 * cols)}
    values = {name: rng.integers(-4, 5, shape).astype(dtype) for name, shape in shapes.items()}
    indices = {"order": rng.permutation(cols), "rows": rng.permutation(rows)}
    indices |= {"ends": rng.integers(-1, cols + 2, rows), "k": rng.integers(0, cols, (rows, cols))}
    return values | {name: index.astype(np.int32) for name, index in indices.items()} | {"n": 3}


@pytest.fixture(autouse=True)
def no_scalar_loops():
    with warnings.catch_warnings():
        warnings.simplefilter("error", KernelWarning)
        yield


@pytest.mark.parametrize(
    ("shape", "dtype", "options"),
    [
        (SHAPES[0], "float32", {"threads": 2}),
        (SHAPES[1], "float16", {"by_hand": True}),
        (SHAPES[2], "bfloat16", {"threads": 2}),
        (SHAPES[3], "float32", {}),
    ],
)
@pytest.mark.parametrize("bodies", [CONDITIONS, INDICES], ids=["conditions", "indices"])
def test_floats(check, rng, bodies, shape, dtype, options):
    rows, cols = shape
    listed = list(cases(bodies, operands(rng, rows, cols, dtype), R=rows, C=cols, dtype=dtype))
    # With hand-written sync no buffer is reused, so UB holds only some of the cases at a time.
    for part in (listed[::2], listed[1::2]) if "by_hand" in options else (listed,):
        check(part, **options)


@pytest.mark.parametrize(
    ("shape", "group", "dtype", "options"),
    [
        (SHAPES[0], 16, "float32", {"threads": 2}),
        (SHAPES[1], 25, "float16", {"by_hand": True}),
        ((70, 12), 3, "bfloat16", {"threads": 2}),
    ],
)
def test_reductions(check, rng, shape, group, dtype, options):
    rows, cols = shape
    values = operands(rng, rows, cols, dtype) | {"flags": rng.random(rows) < 0.5}
    values["g"] = values["z"][:, ::group].copy()
    constants = {"R": rows, "C": cols, "G": group}
    split = looped(
        "g[i, j] += x[i, j * G + r] * 0.25", "for i, j, r in T.Parallel(R, C // G, G):", **constants
    )
    check([*cases(REDUCTIONS, values, **constants), case(split, g=values["g"], x=values["x"])], **options)


def test_a_comparison_never_chooses_a_nan(check, rng):
    values = operands(rng, 4, 64, "float32")
    values["x"][:, ::5] = values["u"][0] = np.nan
    check(cases(["if x[i, j] > u[i]:\n  u[i] = x[i, j]"], values, R=4, C=64))


def test_the_last_store_under_a_condition_wins(check, rng):
    body = "if x[i, j] > 2:\n  u[order[j] % 4] = j"
    check(cases([body], operands(rng, 4, 32, "float32"), R=4, C=32))


def test_a_reduction_by_columns_warns(check, rng):
    with pytest.warns(KernelWarning, match="one column at a time"):
        check(cases(["u[i] = x[i, j] - u[i]"], operands(rng, 4, 65, "float32"), R=4, C=65))


def test_activations_and_divisors_in_a_body_and_on_scalars(check, tile):
    angle = "(2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)"
    each, floats = (
        "for j in T.Parallel(40):\n  y[j] = ",
        {"x": tile(40), "y": tile(40), "ulps": 8, "floor": 1},
    )
    whole = {name: tile(40, "int16", -99, 99) for name in "xy"}
    check(
        [
            case(each + "T.gelu(x[j], 'tanh')", meaning=f"y[...] = x * (1 + np.tanh({angle})) / 2", **floats),
            case("y[0] = T.mish(x[0])", meaning="y[0] = x[0] * np.tanh(np.log1p(np.exp(x[0])))", **floats),
            case(each + "T.gcd(x[j], y[j])", meaning="y[...] = np.gcd(x, y)", **whole),
            case("y[0] = T.gcd(x[0], 36)", meaning="y[0] = np.gcd(x[0], 36)", **whole),
        ]
    )


def test_operators_mean_what_they_do_in_numpy(check, rng):
    x = np.float32([1, -1, 6, 0.3, 1e5, -7.5, 2047, -0.0] * 4)
    d = np.float32([0.1, -0.1, 2 * np.pi, np.inf]).repeat(8)
    bytes_ = {"a": rng.integers(0, 256, 32, np.uint8), "b": rng.integers(-128, 128, 32, np.int8)}
    floats = {"x": x, "d": d, "y": x}
    halves = {name: value.clip(-2047, 2047).astype(np.float16) for name, value in floats.items()}
    each = "for j in T.Parallel(32):\n  y[j] = "
    check(
        [
            *(case(each + f"x[j] {op} d[j]", **it) for op in ("%", "//") for it in (floats, halves)),
            case("y[0] = x[0] // d[0]\ny[1] = x[1] % d[1]\ny[2] = x[5] % 2", **floats),
            case(each + "abs(x[j]) ** 0.5 + 2 ** (j / 8) + (j + 1.0) ** -2", ulps=16, x=x, y=x),
            case(each + "(a[j] - b[j]) * (a[j] > b[j])", y=x, **bytes_),
            case("for j in T.vectorized(n, 20):\n  y[j] = j", meaning="y[n:20] = range(n, 20)", y=x, n=3),
        ]
    )


def test_tile_reductions_of_int32(check, rng):
    def whole(*shape):
        return rng.integers(-(2**31), 2**31, shape, np.int32)

    check(
        case(f"T.reduce_{how}(a, o, dim={dim}, clear={cols != 5})", a=whole(rows, cols), o=whole(size))
        for how, rows, cols in (("sum", 3, 200), ("max", 70, 5), ("min", 9, 40), ("sum", 8, 1))
        for dim, size in ((-1, rows), (0, cols))
    )


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"])
def test_integers(check, rng, dtype):
    limits, shape = np.iinfo(dtype), (4, 32)
    dtype_limit = min(limits.max, 2**40)
    a, b = rng.integers(max(limits.min, -dtype_limit), dtype_limit, (2, *shape), dtype, endpoint=True)
    b[1], b[2] = a[1], b[2] % 3
    values = {"a": a, "b": b, "flags": rng.random(shape) < 0.5, "y": np.zeros(shape, np.float32)}
    values["total"] = np.full(shape[0], -(2**40), np.int64)
    # The vector unit divides no 64-bit integers.
    check(cases(INTEGERS[2 * (dtype == "int64") :], values, R=shape[0], C=shape[1]))


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_a_choice_of_wide_integers_does_not_use_the_elements_that_it_leaves(check, rng, dtype):
    a = rng.integers(0, 2**62, (5, 21), dtype)
    halves = [f"if a[i, j] & 1 == {bit}:\n  fresh[i, j] = a[i, j] + {bit}" for bit in (0, 1)]
    text = "\n".join(looped(body, R=5, C=21) for body in (*halves, "a[i, j] = fresh[i, j]"))
    check([case(f"fresh = T.alloc_ub((5, 21), '{dtype}')\n{text}", meaning="a += a & 1", a=a)])


def test_an_update_in_place_at_an_origin_from_data(check, rng):
    x, c = rng.standard_normal(256, np.float32), rng.standard_normal(64, np.float32)
    text = (
        "at = n[0]\nfor j in T.Parallel(64):\n"
        "  x[at * 8 + j] = T.if_then_else(c[j] > 0, x[at * 8 + j] + 1, 0)"
    )
    meaning = "x[16:80] = (x[16:80] + 1) * (c > 0)"
    check([case(text, meaning=meaning, x=x, c=c, n=np.full(8, 2, np.int32))])


def test_a_total_stays_filled_if_its_loop_is_left_before_the_reduction(check):
    text = (
        "for s in T.serial(4):\n  T.tile.fill(m, -T.infinity('float32'))\n  if s == n[0]:\n    break\n"
        "  for i, j in T.Parallel(8, 64):\n    m[i] = T.max(m[i], x[i, j])"
    )
    x, m, n = np.ones((8, 64), np.float32), np.zeros(8, np.float32), np.full(8, 2, np.int32)
    check([case(text, meaning="m[:] = -float('inf')", x=x, m=m, n=n)])
