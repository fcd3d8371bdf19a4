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
INTEGERS = [
    "a[i, j] = a[i, j] // 3 + b[i, j] % 5 - abs(a[i, j])",
    "a[i, j] = a[i, j] // b[i, j] if b[i, j] != 0 else b[i, j]",
    "a[i, j] = (a[i, j] ^ b[i, j]) & 6 | a[i, j] >> 1",
    "a[i, j] = T.max(a[i, j], b[i, j]) if a[i, j] * b[i, j] < a[i, j] else b[i, j]",
    "a[i, j] = b[i, j] if a[i, j] == b[i, 0] else b[i, C - 1 - j]",
    "flags[i, j] = a[i, j] > b[i, j]\nb[i, j] = a[i, j] if flags[i, j] else b[i, j]",
    "flags[i, j] = flags[i, j] ^ (a[i, j] != 0)",
    "y[i, j] = T.cast(a[i, j] >= b[i, j], 'float32') + T.cast(flags[i, j], 'float32')",
]
SHAPES = [(16, 64), (6, 200), (10, 13), (260, 4)]


def looped(body, head="for i, j in T.Parallel(R, C):", **constants):
    text = "\n".join([head, *(f"  {line}" for line in body.split("\n"))])
    return re.sub(r"\b(R|C|dtype)\b", lambda name: repr(constants[name[0]]), text)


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
        (SHAPES[1], "float16", {}),
        (SHAPES[2], "bfloat16", {"threads": 2}),
        (SHAPES[3], "float32", {"by_hand": True}),
    ],
)
@pytest.mark.parametrize("bodies", [CONDITIONS, INDICES], ids=["conditions", "indices"])
def test_floats(check, rng, bodies, shape, dtype, options):
    rows, cols = shape
    listed = list(cases(bodies, operands(rng, rows, cols, dtype), R=rows, C=cols, dtype=dtype))
    # With hand-written sync no buffer is reused, so UB holds only some of the cases at a time.
    for part in (listed[::2], listed[1::2]) if "by_hand" in options else (listed,):
        check(part, **options)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"])
def test_integers(check, rng, dtype):
    limits, shape = np.iinfo(dtype), (4, 32)
    dtype_limit = min(limits.max, 2**40)
    a, b = rng.integers(max(limits.min, -dtype_limit), dtype_limit, (2, *shape), dtype, endpoint=True)
    b[1], b[2] = a[1], b[2] % 3
    values = {"a": a, "b": b, "flags": rng.random(shape) < 0.5, "y": np.zeros(shape, np.float32)}
    # The vector unit divides no 64-bit integers.
    check(cases(INTEGERS[2 * (dtype == "int64") :], values, R=shape[0], C=shape[1]))


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_a_choice_of_wide_integers_does_not_use_the_elements_that_it_leaves(check, rng, dtype):
    a = rng.integers(0, 2**62, (5, 21), dtype)
    halves = [f"if a[i, j] & 1 == {bit}:\n  fresh[i, j] = a[i, j] + {bit}" for bit in (0, 1)]
    text = "\n".join(looped(body, R=5, C=21) for body in (*halves, "a[i, j] = fresh[i, j]"))
    check([case(f"fresh = T.alloc_ub((5, 21), '{dtype}')\n{text}", meaning="a += a & 1", a=a)])
