"""Formulas with symbolic sizes: one build, against NumPy at sizes on either side of a tile."""

import numpy as np
import pytest
import tilelang.language as T

import ascendtile
from ascendtile.language.values import scalar, wrap
from ascendtile.tensor import Program, Symbol, Undecided, compute, placeholder, ranges, reduce
from ascendtile.tensor.offsets import unflattened
from ascendtile.tensor.sizes import quotient, same

B, N = Symbol.named("b", typical=40), Symbol.named("n", typical=300)
SIZES = [(1, 1), (3, 7), (41, 300), (130, 1031), (2, 9001)]


@pytest.fixture(autouse=True)
def first_kernels_only(monkeypatch):
    """An export has no others, so they must serve all sizes."""
    monkeypatch.setattr(ranges, "_TILED_LATE", ())


def draw(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype("float32")


def check(formula, shapes, reference, sizes=SIZES, launches=1):
    inputs = [placeholder(f"x{at}", shape) for at, shape in enumerate(shapes(B, N))]
    program = Program(inputs, [formula(*inputs)])
    assert len(program.steps) == launches
    for b, n in sizes:
        arrays = [draw(*shape) + at for at, shape in enumerate(shapes(b, n))]
        (result,), expected = program(*arrays), reference(*(it.astype(float) for it in arrays))
        assert result.shape == expected.shape
        np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-3)


def test_polynomials_divide_exactly_or_not_at_all():
    assert same(quotient((B + 1) * (N - 2) * 6, B * 2 + 2), N * 3 - 6)
    assert quotient(B * N + 1, N) is None


def test_a_broadcast():
    def formula(x, row, col):
        return compute(x.shape, lambda i, j: x[i, j] * row[j] + col[i] + T.cast(j, "float32"))

    def reference(x, row, col):
        return x * row + col[:, None] + np.arange(len(row))

    check(formula, lambda b, n: [(b, n), (n,), (b,)], reference, [*SIZES, (0, 5), (5, 0)])


def test_a_normalisation():
    def formula(x):
        top = reduce("max", (B,), (N,), lambda i, k: x[i, k])
        total = reduce("sum", (B,), (N,), lambda i, k: T.exp(x[i, k] - top[i]))
        return compute(x.shape, lambda i, j: T.exp(x[i, j] - top[i]) / (total[i] / wrap(N)))

    check(formula, lambda b, n: [(b, n)], lambda x: np.exp(x) / np.exp(x).mean(1, keepdims=True))


def test_a_sum_of_columns():
    check(
        lambda x: reduce("sum", (N,), (B,), lambda j, k: x[k, j]), lambda b, n: [(b, n)], lambda x: x.sum(0)
    )


def test_a_long_sum_is_shared_between_cores():
    def formula(x):
        return reduce("sum", (), x.shape, lambda i, j, k: x[i, j, k])

    check(formula, lambda b, n: [(b, n, 24)], lambda x: np.asarray(x.sum()), [*SIZES[:3], (0, 3)], launches=2)


def test_a_transpose_and_a_reshape():
    def formula(x):
        turned = compute((N, B, 8), lambda j, i, k: x[i, j, k])
        return compute((N, B * 8), lambda j, at: turned[(j, *map(wrap, unflattened(scalar(at), (B, 8))))] * 2)

    check(formula, lambda b, n: [(b, n, 8)], lambda x: x.transpose(1, 0, 2).reshape(x.shape[1], -1) * 2)


def test_rows_are_merged_and_parted_again():
    def formula(x, y):
        rows = compute((B * N, 4), lambda at, k: x[at // wrap(N), at % wrap(N), k])
        return compute((B, N, 4), lambda i, j, k: rows[i * wrap(N) + j, k] + y[j])

    check(formula, lambda b, n: [(b, n, 4), (n,)], lambda x, y: x + y[:, None], SIZES[:4])


def test_a_concatenation():
    def formula(x, y):
        return compute((3, B + N), lambda i, j: T.if_then_else(j < wrap(B), x[i, j], y[i, j - wrap(B)]))

    check(formula, lambda b, n: [(3, b), (3, n)], lambda x, y: np.concatenate([x, y], 1))


def test_what_cannot_be_worked_out_says_so():
    x = placeholder("x", (B, N))
    with pytest.raises(Undecided, match="symbolic"):
        Program(
            [x], [compute((N, B), lambda j, i: x[(j * wrap(B) + i) // wrap(N), (j * wrap(B) + i) % wrap(N)])]
        )


def test_the_arguments_must_agree_on_a_symbol():
    x, y = placeholder("x", (N,)), placeholder("y", (N,))
    program = Program([x, y], [compute((N,), lambda i: x[i] + y[i])])
    with pytest.raises(ascendtile.Error, match=r"y must be float32 \(5,\), but is float32 \(6,\)"):
        program(draw(5), draw(6))


def test_a_symbol_may_be_named_like_a_tensor():
    for first, second in ("xy", "yx"):
        rows, cols = Symbol.named(first), Symbol.named(second)
        x, y = placeholder("x", (rows,)), placeholder("y", (cols,))
        program = Program([x, y], [compute((rows, cols), lambda i, j, x=x, y=y: x[i] + y[j])])
        np.testing.assert_array_equal(program(draw(3), draw(5))[0], draw(3)[:, None] + draw(5))


def test_a_position_in_64_bits_may_pass_the_limit_of_32():
    def formula(x, y):
        return compute((B, N), lambda i, j: T.cast(i, "int64") - T.cast(j, "int64") + (2**31 - 3))

    x, y = placeholder("x", (B,)), placeholder("y", (N,))
    (result,) = Program([x, y], [formula(x, y)])(draw(9), draw(4))
    np.testing.assert_array_equal(result, np.arange(9)[:, None] - np.arange(4) + 2**31 - 3)


def test_a_size_far_above_the_typical_one_takes_more_cores():
    rows = Symbol.named("rows", 256)
    x = placeholder("x", (rows, 384), "float32")
    program = Program([x], [compute(x.shape, lambda i, j: x[i, j] * 2)])
    blocks = []
    for count in (256, 20_001):
        given = np.random.default_rng(0).random((count, 384), np.float32)
        with ascendtile.profiling() as launches:
            np.testing.assert_array_equal(program(given)[0], given * 2)
        blocks.append(launches[0].blocks)
    assert blocks[0] < 16 and blocks[1] == 48
