"""The bodies that `parallel_bodies.py` times, each with the same work in tile ops.

`x` is the tile that was loaded, the `n`-th, and `y` is stored. `z` is a fixed tile, `u` has a value for each
row and `v` for each column. `order`, `rows`, `ends` and `k` are indices from data.
"""

from dataclasses import dataclass, field


@dataclass
class Form:
    plain: str
    by_hand: str
    tables: dict = field(default_factory=dict)
    """The formulas of what the host makes: `mask...` as bits, `offsets...` in bytes, and others as floats."""
    shape: tuple = (32, 128)
    range: str = "shape"


def value(formula, *by_hand, shape=(32, 128), **tables):
    return Form(f"y[{', '.join('hij'[-len(shape) :])}] = {formula}", "\n".join(by_hand), tables, shape)


def masked(condition):
    return value(
        f"x[i, j] if {condition} else 0", "T.tile.select(y, mask, x, 0, SCALAR)", mask=in_numpy(condition)
    )


def in_numpy(condition):
    return f"({condition.replace(' and ', ') & (').replace(' or ', ') | (')})"


def gathered(row, col, shape=(32, 128)):
    offsets = f"({row}) * C + ({col})"
    return value(f"x[{row}, {col}]", "T.tile.gather(y, x, offsets, 0)", shape=shape, offsets=offsets)


def function(name, argument="x[i, j]", *before):
    return value(f"T.{name}({argument})", *before, f"T.tile.{name}({'yw, a' if before else 'y, x'})")


_POSITIVE = "T.abs(x[i, j])", "T.tile.abs(a, xw)"
_ROWS = "for r in range(R):\n    "
_PAIRS = (
    "e, o, p, q = [T.alloc_ub((R, C // 2), work) for _ in range(4)]",
    "T.tile.gather_mask(e, xw, 'P0101')",
    "T.tile.gather_mask(o, xw, 'P1010')",
)

FORMS = {
    # Conditions on data.
    "relu by a condition": value("x[i, j] if x[i, j] > 0 else 0", "T.tile.relu(yw, xw)"),
    "leaky relu": value(
        "T.if_then_else(x[i, j] >= 0, x[i, j], x[i, j] * 0.25)", "T.tile.leaky_relu(yw, xw, 0.25)"
    ),
    "two tiles compared": value(
        "x[i, j] if x[i, j] < z[i, j] else 1",
        "T.tile.compare(bits, xw, zw, 'LT')",
        "T.tile.select(y, bits, x, 1, SCALAR)",
    ),
    "a threshold for each row": value(
        "x[i, j] if x[i, j] > u[i] else 0",
        "T.tile.compare(bits, xw, limits, 'GT')",
        "T.tile.select(y, bits, x, 0, SCALAR)",
        limits="u[i]",
    ),
    "if, elif and else": Form(
        "if x[i, j] > 1:\n    y[i, j] = 1\nelif x[i, j] < -1:\n    y[i, j] = -1\n"
        "else:\n    y[i, j] = x[i, j]",
        "T.tile.clamp(yw, xw, -1, 1, R * C)",
    ),
    "if alone": Form(
        "y[i, j] = x[i, j] * 2\nif x[i, j] < 0:\n    y[i, j] = z[i, j]",
        "T.tile.mul(yw, xw, 2)\nT.tile.compare(bits, xw, 0, 'LT')\nT.tile.select(yw, bits, zw, yw, EACH)",
    ),
    "and, not": value(
        "x[i, j] if x[i, j] > -1 and not x[i, j] > z[i, j] else 0",
        "more = T.alloc_ub(R * C // 8, 'uint8')",
        "T.tile.compare(bits, xw, -1, 'GT')",
        "T.tile.compare(more, xw, zw, 'LE')",
        "T.tile.bitwise_and(bits, bits, more)",
        "T.tile.select(y, bits, x, 0, SCALAR)",
    ),
    "a comparison as a factor": value(
        "(x[i, j] > 0) * z[i, j]", "T.tile.compare(bits, xw, 0, 'GT')", "T.tile.select(y, bits, z, 0, SCALAR)"
    ),
    # Conditions on indices.
    "causal mask": masked("j <= i"),
    "length mask": masked("j < 100"),
    "band mask": masked("j <= i + 40 and j > i + 8"),
    "parity mask": masked("j % 2 == 0"),
    "checkerboard or diagonal": masked("(i + j) % 2 == 0 or i + 1 == j"),
    "a length for each row": masked("j < ends[i]"),
    "causal mask that moves": value(
        "x[i, j] if j <= i + n * 8 else 0",
        "T.tile.compare(bits, ahead, n * 8, 'LE')",
        "T.tile.select(y, bits, x, 0, SCALAR)",
        ahead="j - i",
    ),
    "length at run time": value(
        "x[i, j] if j < n * 9 + 3 else 0", "T.copy(x, y)", "T.tile.fill(y[:, n * 9 + 3 :], 0)"
    ),
    "rows at run time": value("x[i, j] if i < n + 9 else 0", "T.copy(x, y)", "T.tile.fill(y[n + 9 :, :], 0)"),
    # Indices as operands, and integers.
    "position bias": value(
        "x[i, j] + T.cast(j - i, dtype) * u[i]", "T.tile.add(yw, xw, bias)", bias="(j - i) * u[i].astype('f')"
    ),
    "position that moves": value(
        "x[i, j] * T.cast(n + j, dtype)", "T.tile.add(a, column, n)", "T.tile.mul(yw, xw, a)", column="j"
    ),
    "integer quotient": value(
        "T.cast(T.cast(x[i, j] * 16, 'int32') // 7, dtype)",
        "T.tile.mul(a, xw, 16)",
        "w = T.alloc_ub(shape, 'int32')",
        "T.tile.cast(w, a, 'CAST_TRUNC', R * C)",
        "T.tile.floordiv(w, w, 7)",
        "T.copy(w, y)",
    ),
    "unpacked nibbles": value(
        "T.cast(k[i, j] >> n % 2 * 4 & 15, dtype) * x[i, j]",
        "w = T.alloc_ub(shape, 'int32')",
        "T.tile.bitwise_rshift(w, k, n % 2 * 4)",
        "T.tile.bitwise_and(w, w, 15)",
        "T.copy(w, a)",
        "T.tile.mul(yw, a, xw)",
    ),
    # Reads.
    "reversed columns": gathered("i", "C - 1 - j"),
    "reversed rows": value("x[R - 1 - i, j]", f"{_ROWS}T.copy(x[R - 1 - r, :], y[r, :])"),
    "swapped pairs": gathered("i", "j ^ 1"),
    "swapped halves": value(
        "-x[i, j + 64] if j < 64 else x[i, j - 64]",
        "T.tile.mul(yw[:, :64], xw[:, 64:], -1)",
        "T.copy(xw[:, :64], yw[:, 64:])",
    ),
    "shifted by one": value(
        "x[i, j - 1] if j > 0 else 0",
        "T.tile.gather(y, x, offsets, 0)",
        "T.tile.fill(y[:, :1], 0)",
        offsets="i * C + abs(j - 1)",
    ),
    "rolled at run time": value(
        "x[i, (j + n) % C]",
        "line, at = T.alloc_ub(C, 'int32'), T.alloc_ub(C, 'uint32')",
        "T.tile.createvecindex(line, n)",
        "T.tile.bitwise_and(line, line, C - 1)",
        "T.copy(line, at)",
        f"{_ROWS}T.tile.gather_mask(y[r, :], x[r, :], at)",
    ),
    "even and odd columns": Form(
        "y[i, j] = x[i, 2 * j] + x[i, 2 * j + 1]\ny[i, j + 64] = x[i, 2 * j] - x[i, 2 * j + 1]",
        "\n".join([*_PAIRS, "T.tile.add(yw[:, :64], e, o)", "T.tile.sub(yw[:, 64:], e, o)"]),
        range="(R, 64)",
    ),
    "a scale for each group": value(
        "x[i, j] * z[i, j // 32]", "T.tile.mul(yw, xw, scales)", scales="z[i, j // 32]"
    ),
    "groups of the tile": value(
        "x[i, j] * x[i, j // 32]",
        "firsts = T.alloc_ub((R, 4), work)",
        "T.copy(xw[:, :4], firsts)",
        "into, groups = T.reshape(yw, (R * 4, 32)), T.reshape(xw, (R * 4, 32))",
        "T.tile.row_expand_mul(into, groups, T.reshape(firsts, (R * 4,)))",
    ),
    "periodic": value("x[i, j % 64]", "T.copy(x[:, :64], y[:, :64])", "T.copy(x[:, :64], y[:, 64:])"),
    "transposed read": value("x[j, i]", "T.tile.transpose(y, x)", shape=(64, 64)),
    "columns by index": gathered("i", "order[j]"),
    "rows by index": value("x[rows[i], j]", f"{_ROWS}T.copy(x[rows[r], :], y[r, :])"),
    "an index for each element": gathered("i", "k[i, j]"),
    "table lookup": value(
        "v[T.cast(T.abs(x[i, j]) * 32, 'int32')]",
        "T.tile.abs(a, xw)",
        "T.tile.mul(a, a, 32)",
        "w = T.alloc_ub(shape, 'int32')",
        "T.tile.cast(w, a, 'CAST_TRUNC', R * C)",
        "T.tile.gather_mask(y, v, w)",
    ),
    # Writes.
    "reversed write": Form(
        "y[i, C - 1 - j] = x[i, j]", "T.tile.gather(y, x, offsets, 0)", {"offsets": "i * C + C - 1 - j"}
    ),
    "interleaved write": Form(
        "y[i, 2 * j] = x[i, j]\ny[i, 2 * j + 1] = x[i, j + 64]",
        "T.tile.gather(y, x, offsets, 0)",
        {"offsets": "i * C + j // 2 + j % 2 * 64"},
        range="(R, 64)",
    ),
    "rotary pairs": Form(
        "y[i, 2 * j] = x[i, 2 * j] * v[j] - x[i, 2 * j + 1] * v[j + 64]\n"
        "y[i, 2 * j + 1] = x[i, 2 * j + 1] * v[j] + x[i, 2 * j] * v[j + 64]",
        "s = T.alloc_ub(shape, dtype)\nT.tile.gather(s, x, offsets, 0)\nT.copy(s, a)\n"
        "T.tile.mul(yw, xw, cos)\nT.tile.mul_add_dst(yw, a, sin)",
        {"offsets": "i * C + (j ^ 1)", "cos": "v[j // 2]", "sin": "v[j // 2 + 64] * (j % 2 * 2 - 1)"},
        range="(R, 64)",
    ),
    "transposed write": Form("y[j, i] = x[i, j]", "T.tile.transpose(y, x)", shape=(64, 64)),
    "scattered rows": Form("y[rows[i], j] = x[i, j]", f"{_ROWS}T.copy(x[r, :], y[rows[r], :])"),
    "scattered columns": Form(
        "y[i, order[j]] = x[i, j]",
        "T.tile.gather(y, x, offsets, 0)",
        {"offsets": "i * C + order.argsort()[j]"},
    ),
    # More axes, and other rows.
    "three axes": value(
        "x[h, i, j] * v[j] + u[i]",
        "T.tile.mul(yw, xw, factors)",
        "T.tile.add(yw, yw, terms)",
        shape=(16, 4, 64),
        factors="v[j]",
        terms="u[i]",
    ),
    "three axes, permuted": value(
        "x[i, h, j]", "for r in range(8):\n    T.copy(x[:, r, :], y[r, :, :])", shape=(8, 8, 64)
    ),
    "unaligned rows": value(
        "x[i, j] * u[i] + v[j]",
        "T.tile.mul(yw, xw, factors)",
        "T.tile.add(yw, yw, terms)",
        shape=(40, 100),
        factors="u[i]",
        terms="v[j]",
    ),
    "unaligned causal mask": value(
        "x[i, j] if j <= i else 0", "T.tile.select(y, mask, x, 0, SCALAR)", shape=(40, 100), mask="j <= i"
    ),
    "narrow rows": value("x[i, j] * v[j]", "T.tile.mul(yw, xw, factors)", shape=(1024, 3), factors="v[j]"),
    # Functions.
    **{name: function(name) for name in ("tanh", "erf", "sin", "cos", "expm1", "floor", "ceil")},
    **{name: function(name, *_POSITIVE) for name in ("log", "log1p")},
    "round": value("T.round(x[i, j])", "T.tile.round(y, x)"),
    "gelu by tanh": value(
        "0.5 * x[i, j] * (1 + T.tanh(0.797885 * (x[i, j] + 0.044715 * x[i, j] * x[i, j] * x[i, j])))",
        "T.tile.mul(a, xw, xw)",
        "T.tile.mul(a, a, 0.035677)",
        "T.tile.add(a, a, 0.797885)",
        "T.tile.mul(a, a, xw)",
        "T.tile.tanh(a, a)",
        "T.tile.mul(yw, xw, 0.5)",
        "T.tile.mul_add_dst(yw, yw, a)",
    ),
}
