"""Formulas against NumPy, with the checker on, and the launches that they fuse into."""

import numpy as np
import pytest
import tilelang.language as T

import ascendtile
from ascendtile.tensor import Program, compute, placeholder, reduce


def draw(shape, dtype="float32"):
    return (np.random.default_rng(len(shape) + sum(shape)).standard_normal(shape) * 3).astype(dtype)


def run(formula, *arrays, launches=1):
    inputs = [placeholder(f"x{at}", it.shape, it.dtype.name) for at, it in enumerate(arrays)]
    made = formula(*inputs)
    program = Program(inputs, made if isinstance(made, tuple) else [made])
    assert launches in (None, len(program.steps))
    results = program(*arrays)
    return results if isinstance(made, tuple) else results[0]


def close(result, expected, tolerance=1e-5):
    assert result.shape == expected.shape
    np.testing.assert_allclose(result, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("shape", [(), (1,), (7,), (3, 5, 17), (301, 1009)])
def test_elementwise_steps_are_one_launch(shape):
    def formula(x, y):
        scaled = compute(shape, lambda *at: x[at] * 2 + y[at])
        return compute(shape, lambda *at: T.max(scaled[at], 0) * scaled[at])

    x, y = np.asarray(draw(shape)), np.asarray(draw(shape) ** 2)
    close(run(formula, x, y), np.maximum(x * 2 + y, 0) * (x * 2 + y))


@pytest.mark.parametrize(("rows", "columns"), [(3, 5), (200, 333), (5000, 3)])
def test_rows_and_columns_are_broadcast(rows, columns):
    x, row, column = draw((rows, columns)), draw((columns,)), draw((rows, 1))
    result = run(lambda x, r, c: compute(x.shape, lambda i, j: x[i, j] * r[j] + c[i, j]), x, row, column)
    close(result, x * row + column)


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8", "int64"])
@pytest.mark.parametrize("order", [(0, 2, 1), (1, 0, 2), (2, 1, 0)])
def test_a_transpose(order, dtype):
    def formula(x):
        return compute(
            [x.shape[it] for it in order], lambda *at: x[tuple(at[it] for it in np.argsort(order))]
        )

    x = draw((5, 67, 130), dtype)
    np.testing.assert_array_equal(run(formula, x), x.transpose(order))


@pytest.mark.parametrize(
    ("element", "shape", "taken"),
    [
        (lambda x, i, j: x[2 * i + 1, 3 * j], (20, 33), lambda x: x[1::2, :99:3]),
        (lambda x, i, j: x[39 - i, 99 - j], (40, 100), lambda x: x[::-1, ::-1]),
        (lambda x, i, j: x[i // 2, j % 100], (80, 300), lambda x: np.tile(x.repeat(2, 0), 3)),
        (lambda x, i, j: x[(i * 16 + j) // 100, (i * 16 + j) % 100], (250, 16), lambda x: x.reshape(250, 16)),
    ],
    ids=["strided", "flipped", "repeated", "reshaped"],
)
def test_a_view(element, shape, taken):
    x = draw((40, 100))
    np.testing.assert_array_equal(run(lambda x: compute(shape, lambda i, j: element(x, i, j)), x), taken(x))


def softmax(x):
    rows, width = x.shape
    top = reduce("max", [rows], [width], lambda i, k: x[i, k])
    raised = compute(x.shape, lambda i, j: T.exp(T.cast(x[i, j], "float32") - top[i]))
    total = reduce("sum", [rows], [width], lambda i, k: raised[i, k])
    return compute(x.shape, lambda i, j: raised[i, j] / total[i], x.dtype)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float16", 1e-3)])
@pytest.mark.parametrize("shape", [(100, 5), (97, 1000), (3, 70001)])
def test_softmax_is_one_launch(shape, dtype, tolerance):
    x = draw(shape, dtype)
    raised = np.exp(x.astype(float) - x.max(1, keepdims=True))
    close(run(softmax, x), raised / raised.sum(1, keepdims=True), tolerance)


@pytest.mark.parametrize("op", ["sum", "max", "min"])
@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (0, 2), (0, 1, 2)])
def test_a_reduction_over_any_axes(op, axes):
    x = draw((9, 130, 67))
    kept = [it for it in range(3) if it not in axes]
    place = np.argsort([*kept, *axes])

    def formula(x):
        shape, over = ([x.shape[it] for it in chosen] for chosen in (kept, axes))
        return reduce(op, shape, over, lambda *at: x[tuple(at[it] for it in place)])

    close(run(formula, x, launches=1 if kept else 2), np.asarray(getattr(x.astype(float), op)(axes)), 1e-3)


def test_add_and_rms_norm_give_two_results_from_one_launch():
    def formula(x, y, gain):
        added = compute(x.shape, lambda i, j: x[i, j] + y[i, j])
        squares = reduce("sum", [50], [777], lambda i, k: added[i, k] * added[i, k])
        return added, compute(x.shape, lambda i, j: added[i, j] / T.sqrt(squares[i] / 777) * gain[j])

    x, y, gain = draw((50, 777)), draw((50, 777)) ** 2, draw((777,))
    added, normed = run(formula, x, y, gain)
    close(added, x + y)
    close(normed, (x + y) / np.sqrt(((x + y) ** 2).mean(1, keepdims=True)) * gain)


@pytest.mark.parametrize("cut", [1, 30, 64])
def test_a_concatenation(cut):
    def formula(x, y):
        return compute((70, cut + 45), lambda i, j: T.if_then_else(j < cut, x[i, j], y[i, j - cut]))

    x, y = draw((70, cut)), draw((70, 45))
    np.testing.assert_array_equal(run(formula, x, y), np.concatenate([x, y], 1))


def test_a_gather_of_rows_and_of_elements():
    table, picks = draw((50, 130)), np.random.default_rng(0).integers(0, 50, (50, 21), np.int32)
    rows = run(lambda t, p: compute((50, 21, 130), lambda i, j, k: t[p[i, j], k]), table, picks)
    np.testing.assert_array_equal(rows, table[picks])
    elements = run(lambda t, p: compute((50, 21), lambda i, j: t[i, p[i, j]]), table, picks)
    np.testing.assert_array_equal(elements, np.take_along_axis(table, picks, 1))


@pytest.mark.parametrize("element", [lambda t, p, i, j: t[p[i, 0], j], lambda t, p, i, j: t[i, p[i, j]]])
@pytest.mark.parametrize("index", [np.int32(64), np.int32(-1), np.int64(2**32 + 1), np.int64(-(2**32))])
def test_an_index_out_of_range_is_an_error(element, index):
    table, picks = draw((8, 64)), np.full((8, 64), index)
    picks[1:] = 0
    with pytest.raises(ascendtile.Error, match="is out of range for an axis"):
        run(lambda t, p: compute((8, 64), lambda i, j: element(t, p, i, j)), table, picks)


def test_launches_that_are_alike_share_a_kernel_and_keep_their_lines():
    table, picks = placeholder("table", (8, 64)), placeholder("picks", (8,), "int32")
    first = compute((8, 64), lambda i, j: table[picks[i], j])
    second = compute((8, 64), lambda i, j: table[picks[i], j])
    other = compute((8, 64), lambda i, j: table[picks[i], 63 - j])
    programs = [Program([table, picks], [it]) for it in (first, second, other)]
    assert programs[0].steps[0].kernel is programs[1].steps[0].kernel is not programs[2].steps[0].kernel
    for program, tensor in zip(programs, (first, second), strict=False):
        with pytest.raises(ascendtile.Error) as raised:
            program(draw((8, 64)), np.full(8, 9, np.int32))
        assert raised.value.span == tensor.span


@pytest.mark.parametrize(("step", "launches"), [(1, 1), (-1, 2)], ids=["in place", "by a copy"])
def test_an_input_is_updated(step, launches):
    x, given = placeholder("x", (30000,)), draw((30000,))
    new = compute(x.shape, lambda i: x[i if step > 0 else 29999 - i] + 1)
    program, expected = Program([x], [], {x: new}), given[::step] + 1
    assert program(given) == [] and len(program.steps) == launches
    np.testing.assert_array_equal(given, expected)


def predicted(formula, *arrays):
    with ascendtile.profiling() as launches:
        result = run(formula, *arrays, launches=None)
    return result, sum(it.time_us for it in launches)


@pytest.mark.parametrize("shape", [(1, 1000003), (3, 300007), (200003, 5)])
def test_a_few_long_rows_are_shared_between_cores(shape):
    x, (kept, length) = draw(shape), sorted(shape)

    def formula(x):
        def element(i, k):
            return x[i, k] if shape[0] == kept else x[k, i]

        top = reduce("max", (kept,), (length,), element)
        return reduce("sum", (kept,), (length,), lambda i, k: T.exp(element(i, k) - top[i]))

    rows = x.astype(float) if shape[0] == kept else x.T.astype(float)
    result, time_us = predicted(formula, x)
    close(result, np.exp(rows - rows.max(1, keepdims=True)).sum(1), 1e-4)
    assert time_us < 60


@pytest.mark.parametrize("is_interleaved", [False, True])
def test_the_two_parts_of_a_rotation_share_their_copies(is_interleaved):
    x, angle = draw((301, 7, 128), "float16"), draw((301, 64))

    def formula(x, angle):
        def element(s, h, j):
            pair, is_first, apart = (j // 2, j % 2 == 0, 1) if is_interleaved else (j % 64, j < 64, 64)
            other = T.if_then_else(is_first, -x[s, h, j + apart], x[s, h, j - apart])
            return x[s, h, j] + other * angle[s, pair]

        return compute(x.shape, element, "float16")

    with ascendtile.profiling() as launches:
        result = run(formula, x, angle)
    first, second = (
        (np.s_[..., ::2], np.s_[..., 1::2]) if is_interleaved else (np.s_[..., :64], np.s_[..., 64:])
    )
    close(result[first], x[first] - x[second] * angle[:, None], 2e-3)
    close(result[second], x[second] + x[first] * angle[:, None], 2e-3)
    assert max(it.read.bytes for it in launches[0].tensors) == x.nbytes


@pytest.mark.parametrize(
    "shape, dtype", [((50, 8192), "float16"), ((97, 9001), "float32"), ((49, 20011), "float16")]
)
def test_a_row_that_is_too_long_for_a_tile_is_still_read_once(shape, dtype):
    x, y, gain = draw(shape, dtype), draw(shape, dtype)[::-1].copy(), draw(shape[1:], dtype)

    def formula(x, y, gain):
        rows, cols = shape
        added = compute(shape, lambda i, j: T.cast(x[i, j], "float32") + y[i, j])
        power = reduce("sum", (rows,), (cols,), lambda i, k: added[i, k] * added[i, k])
        scaled = compute(shape, lambda i, j: added[i, j] * T.rsqrt(power[i] / cols) * gain[j])
        peak = reduce("max", (rows,), (cols,), lambda i, k: T.abs(scaled[i, k]))
        return compute(shape, lambda i, j: scaled[i, j] / peak[i], dtype), compute(
            shape, lambda *at: added[at], dtype
        )

    with ascendtile.profiling() as launches:
        normalised, added = run(formula, x, y, gain)
    exact = x.astype(float) + y
    close(added, exact, 1e-3)
    close(normalised, exact * gain / np.abs(exact * gain).max(1, keepdims=True), 1e-3)
    assert [it.read.bytes for it in launches[0].tensors if it.name == "x0"] == [x.nbytes]


@pytest.mark.parametrize("op", ["max", "min"])
@pytest.mark.parametrize("shape", [(1, 100), (1, 30011), (49, 30011)])
def test_a_nan_wins_an_extreme_that_is_a_scalar(op, shape):
    x = draw(shape)
    x[0, -3] = np.nan

    def formula(x):
        extreme = reduce(op, shape[:1], shape[1:], lambda i, k: x[i, k])
        return compute(shape, lambda i, j: x[i, j] - getattr(T, op)(0.0, extreme[i]))

    extreme = getattr(x, op)(1, keepdims=True)
    close(run(formula, x, launches=None), x - getattr(np, op + "imum")(0, extreme))
