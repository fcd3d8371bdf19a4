"""`T.Parallel` against NumPy."""

import importlib.util
import itertools
import textwrap
import warnings

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from kernel_rig import instructions, refused, whole_numbers
from ml_dtypes import bfloat16

from ascendtile import KernelWarning, ir

# Each is given the matrix, a value per row, a value per column, and the counters.
FORMS = [
    (lambda x, u, v, i, j: (x[i, j] - u[i]) * v[j] + 1, lambda x, u, v, i, j: (x - u) * v + 1),
    (lambda x, u, v, i, j: 2 - T.abs(x[i, j]) * -x[i, j], lambda x, u, v, i, j: 2 - abs(x) * -x),
    (lambda x, u, v, i, j: u[i] * u[i] - v[j], lambda x, u, v, i, j: u * u - v + 0 * x),
    (lambda x, u, v, i, j: T.max(x[i, j], x[0, j]) + u[2], lambda x, u, v, i, j: np.maximum(x, x[0]) + u[2]),
    (lambda x, u, v, i, j: x[i, j] + T.float32(3 * i - j), lambda x, u, v, i, j: x + 3 * i - j),
    (lambda x, u, v, i, j: T.float32(T.int32(x[i, j] * 0.75)), lambda x, u, v, i, j: np.trunc(x * 0.75)),
    (
        lambda x, u, v, i, j: T.if_then_else(i >= j, x[i, j], 0) * 2,
        lambda x, u, v, i, j: np.where(i >= j, x, 0) * 2,
    ),
    (lambda x, u, v, i, j: x[i, j] + v[j // 2], lambda x, u, v, i, j: x + v[j // 2]),
]


def each_form(forms, rows, cols):
    """Each form is computed into a buffer of its own, and then in place."""

    @T.prim_func
    def main(
        X: T.Tensor((rows, cols), "float32"),
        U: T.Tensor(rows, "float32"),
        V: T.Tensor(cols, "float32"),
        Y: T.Tensor((len(forms), 2, rows, cols), "float32"),
    ):
        with T.Kernel(1, threads=1):
            x, y = T.alloc_ub((rows, cols), "float32"), T.alloc_ub((rows, cols), "float32")
            u, v = T.alloc_ub(rows, "float32"), T.alloc_ub(cols, "float32")
            T.copy(U, u)
            T.copy(V, v)
            for n, (form, _) in enumerate(forms):
                T.copy(X, x)
                for i, j in T.Parallel(rows, cols):
                    y[i, j] = form(x, u, v, i, j)
                    x[i, j] = form(x, u, v, i, j)
                T.copy(y, Y[n, 0, :, :])
                T.copy(x, Y[n, 1, :, :])

    return main


@pytest.mark.parametrize(("rows", "cols"), [(9, 72), (5, 13)])
def test_expressions(rows, cols):
    x, u, v = whole_numbers(rows, cols), whole_numbers(rows), whole_numbers(cols)
    got = tilelang.compile(each_form(FORMS, rows, cols), out_idx=-1)(x, u, v)
    for found, (_, reference) in zip(got, FORMS, strict=True):
        want = reference(x, u[:, None], v, np.arange(rows)[:, None], np.arange(cols))
        np.testing.assert_array_equal(found, [want, want])


def test_none_needs_a_scalar_loop():
    assert not instructions(tilelang.lower(each_form(FORMS, 16, 64)), ir.Store)


def test_global_operands_and_a_swap():
    n = T.symbolic("n")

    @T.prim_func
    def main(A: T.Tensor(n, "int32"), B: T.Tensor(n, "int32")):
        with T.Kernel(T.ceildiv(n, 200)) as (cid, vid):
            for i in T.Parallel(100):
                at = (cid * 2 + vid) * 100 + i
                held = A[at]
                A[at] = B[at] + 1
                B[at] = held

    kernel = tilelang.compile(main)
    for size in (1, 333):
        a, b = whole_numbers(size, dtype=np.int32), whole_numbers(size, dtype=np.int32, seed=1)
        want = [b + 1, a.copy()]
        kernel(a, b)
        np.testing.assert_array_equal([a, b], want)


def kernel_from(tmp_path, body, threads="threads=1", **options):
    """A kernel over the tensors that its body names, whose shapes the call's keywords give."""

    def call(**arrays):
        tensors = ", ".join(f"{name}: T.Tensor({it.shape}, '{it.dtype}')" for name, it in arrays.items())
        head = f"import tilelang.language as T\n@T.prim_func\ndef main({tensors}):\n"
        opening = f"  with T.Kernel(1, {threads}) as {'cid' if threads else '(cid, vid)'}:\n"
        path = tmp_path / f"kernel_{len(list(tmp_path.glob('*.py')))}.py"
        path.write_text(head + opening + textwrap.indent(textwrap.dedent(body), "    "))
        spec = importlib.util.spec_from_file_location(path.stem, path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        kernel = tilelang.compile(module.main, **options)
        kernel(*arrays.values())
        return kernel

    return call


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCENDTILE_CHECK", "error")
    with warnings.catch_warnings():
        warnings.simplefilter("error", KernelWarning)
        yield lambda body, threads="threads=1", **arrays: kernel_from(tmp_path, body, threads)(**arrays)


def count(kernel, name):
    return sum(instr.name == name for instr in instructions(kernel, ir.Instr))


def test_a_condition_keeps_rows_from_data_inside_their_tensor(run):
    x, y, ids = whole_numbers(6, 16), np.ones((6, 16), np.float32), np.int32([9, 3, 0, 0])
    body = """
        first, x = T.clamp(Ids[0], 0, 99), T.alloc_ub((4, 16), 'float32')
        for i, j in T.Parallel(4, 16):
            x[i, j] = X[first + i, j] if Ids[i] > 50 else X[i, j]
            if first + i < 6:
                Y[first + i, j] = 5
        for i, j in T.Parallel(T.min(Ids[1], 4), 16):
            if 4 + i < 6:
                Y[4 + i, j] = x[i, j]
    """
    run(body, X=x, Ids=ids, Y=y)
    np.testing.assert_array_equal(y, [*np.ones((4, 16)), *x[:2]])


def test_tensors_are_read_and_written_in_any_pattern(run):
    x, ids = whole_numbers(12, 80), np.array([3, -1, 0, 11, -1, 5], np.int32)
    picks = np.random.default_rng(0).integers(0, 80, (6, 40)).astype(np.int64)
    y = np.full((7, 6, 40), 9, np.float32)
    body = """
        for i, j in T.Parallel(6, 40):
            Y[0, i, j] = X[2 * i, 2 * j + 1] + X[i, 79 - j]
            Y[1, i, j] = X[Ids[i], j] if Ids[i] >= 0 else 0
            Y[2, i, j] = X[1, Picks[i, j]] * X[i, (Ids[0] + j) // 8]
            Y[3, i, j] = X[i, j - 2] if j >= 2 else 0
            Y[4, i, 39 - j] = X[j % 12, i]
            if i < Ids[0] and j < 33:
                Y[5, i, j] = X[i, j]
        for i, j in T.Parallel(6, 20):
            Y[6, i, 2 * j] = X[i, j]
            Y[6, i, 2 * j + 1] = -X[i, j]
    """
    run(body, X=x, Ids=ids, Picks=picks, Y=y)
    i, j = np.indices((6, 40))
    want = [
        x[2 * i, 2 * j + 1] + x[i, 79 - j],
        x[ids[i], j] * (ids[i] >= 0),
        x[1, picks] * x[i, (3 + j) // 8],
        x[i, j - 2] * (j >= 2),
        x[(39 - j) % 12, i],
        np.where((i < 3) & (j < 33), x[i, j], 9),
        x[i, j // 2] * (1 - j % 2 * 2),
    ]
    np.testing.assert_array_equal(y, want)


@pytest.mark.parametrize("threads", ["threads=1", "threads=2", ""])
def test_a_guarded_update_of_a_tensor_is_made_once(run, threads):
    x = whole_numbers(10, 50)
    want = x * 2 + 1
    body = """
        for i, j in T.Parallel(16, 64):
            if i < 10 and j < 50:
                X[i, j] = X[i, j] * 2 + 1
    """
    run(body, threads, X=x)
    np.testing.assert_array_equal(x, want)


def test_more_axes_and_nested_loops(run):
    x, s, y = whole_numbers(4, 3, 2, 16), whole_numbers(4, 16), np.zeros((3, 4, 2, 16), np.float32)
    sums = np.zeros((2, 4), np.float32)
    body = """
        x, y = T.alloc_ub(X.shape, 'float32'), T.alloc_ub(Y.shape, 'float32')
        s, sums = T.alloc_ub(S.shape, 'float32'), T.alloc_ub(Sums.shape, 'float32')
        T.copy(X, x), T.copy(S, s)
        for a, b, c, d in T.Parallel(4, 3, 2, 16):
            y[b, a, c, d] = x[a, b, c, d] * s[a, d] if b >= c else 1
        for a in T.Parallel(4):
            first = s[a, 0]
            for d in T.Parallel(16):
                s[a, d] = s[a, d] - first
        for a in T.Parallel(4):
            total = T.alloc_var('float32')
            for d in range(16):
                total += s[a, d]
            sums[0, a] = total
        above = T.alloc_var('int32')
        for d, a in T.Parallel(16, 4):
            above += s[a, d] > 0
        T.tile.fill(sums[1, :], above)
        T.copy(y, Y), T.copy(sums, Sums)
    """
    kernel = run(body, X=x, S=s, Y=y, Sums=sums)
    keeps = (np.arange(3)[:, None] >= np.arange(2))[None, :, :, None]
    np.testing.assert_array_equal(y, np.where(keeps, x * s[:, None, None], 1).swapaxes(0, 1))
    np.testing.assert_array_equal(sums, [(s - s[:, :1]).sum(1), [(s > s[:, :1]).sum()] * 4])
    assert len(instructions(kernel, ir.Store)) <= 2


@pytest.mark.parametrize(
    "statement",
    [
        "x[i, j] = x[i, j] if j <= i else 0",
        "x[i, j] = T.tanh(x[i, j]) * T.exp(x[i, j]) + x[i, j] * 3 if x[i, j] > 9 else x[i, j] * (j <= i)",
        "x[i, j] = x[i, 255 - j] * 0 + x[i, j ^ 1] * 0 + x[i, j // 32] * 0 + x[i, j] * (j <= i)",
    ],
)
def test_a_tile_that_fills_both_cores_still_fits(run, statement):
    x = whole_numbers(320, 256)
    want = np.tril(x)
    body = f"""
        x = T.alloc_ub((320, 256), 'float32')
        T.copy(X, x)
        for i, j in T.Parallel(320, 256):
            {statement}
        T.copy(x, X)
    """
    assert not instructions(run(body, "threads=2", X=x), ir.Store)
    np.testing.assert_array_equal(x, want)


def test_a_range_of_any_size_goes_in_bands():
    n = T.symbolic("n")

    @T.prim_func
    def main(X: T.Tensor(n, "float32"), Y: T.Tensor(n, "float32")):
        with T.Kernel(1, threads=1):
            for i in T.Parallel(n):
                Y[i] = X[i] * 2 if i % 3 == 0 else X[i]

    kernel, x = tilelang.compile(main, out_idx=-1), whole_numbers(70001)
    np.testing.assert_array_equal(kernel(x), np.where(np.arange(70001) % 3, x, x * 2))
    assert not instructions(kernel, ir.Store)


def test_bfloat16_is_widened_once_and_rounded_once(run):
    x, y = np.full((8, 64), 1 + 2**-7, bfloat16), np.zeros((8, 64), bfloat16)
    body = """
        x, y = T.alloc_ub(X.shape, 'bfloat16'), T.alloc_ub(X.shape, 'bfloat16')
        T.copy(X, x)
        for i, j in T.Parallel(8, 64):
            square = x[i, j] * x[i, j]
            y[i, j] = square - x[i, j] - x[i, j] + 1
        T.copy(y, Y)
    """
    assert count(run(body, X=x, Y=y), "Cast") == 2
    np.testing.assert_array_equal(y, 2**-14)


def test_a_float_saturates_on_its_way_to_an_integer(run):
    x, y = np.linspace(-300, 300, 64, dtype=np.float32), np.zeros((2, 64), np.int8)
    body = """
        for j in T.Parallel(64):
            Y[0, j] = T.cast(X[j], 'int8')
            Y[1, j] = T.cast(T.round(X[j]), 'int8')
    """
    run(body, X=x, Y=y)
    np.testing.assert_array_equal(y, np.clip([np.trunc(x), np.rint(x)], -128, 127))


def test_masks_and_tables_are_built_outside_the_loop(run):
    x, y = whole_numbers(5, 16, 64), np.zeros((5, 16, 64), np.float32)
    body = """
        x, y = T.alloc_ub((16, 64), 'float32'), T.alloc_ub((16, 64), 'float32')
        for n in range(5):
            T.copy(X[n, :, :], x)
            for i, j in T.Parallel(16, 64):
                y[i, j] = x[i, j * 3 % 64] if j <= i else 0
            T.copy(y, Y[n, :, :])
    """
    loops = instructions(run(body, X=x, Y=y), ir.For)
    np.testing.assert_array_equal(y, np.tril(x[..., np.arange(64) * 3 % 64]))
    (loop,) = (loop for loop in loops if loop.var.name == "n")
    assert {it.name for it in ir.find(loop, ir.Instr) if it.pipe.name == "V"} == {"Gather", "Select"}


@pytest.mark.parametrize(
    "statement", ["y[i, j] = x[i, k[j]]", "y[i, k[j]] = x[i, j]", "y[i, j] = X[0, k[j]]"]
)
@pytest.mark.parametrize("index", [-1, 64, 2**30])
def test_an_index_out_of_range_is_reported(run, statement, index):
    k = np.arange(64, dtype=np.int32)
    k[17] = index
    body = f"""
        x, y, k = T.alloc_ub((8, 64), 'float32'), T.alloc_ub((8, 64), 'float32'), T.alloc_ub(64, 'int32')
        T.copy(X, x), T.copy(X, y), T.copy(K, k)
        for i, j in T.Parallel(8, 64):
            {statement}  # here
        T.copy(y, X)
    """
    with refused("out-of-bounds", f"index {index} is outside axis 1 of [xyX], of length 64"):
        run(body, X=whole_numbers(8, 64), K=k)


@pytest.mark.parametrize(
    ("lines", "cause", "want"),
    [
        (["y[k[j]] += x[j]  # here"], "scatters", lambda x, k: np.bincount(k, x, 64)),
        (["last = last * 0.5 + x[j]  # here", "y[j] = last"], "last passes from each iteration", None),
        (
            ["if x[j] > y[0]:", "    y[0] = x[j]  # here", "    y[1] = j"],
            "an earlier one wrote",
            lambda x, k: [x.max(), x.argmax()] + [0] * 62,
        ),
    ],
)
def test_what_stays_scalar_draws_a_warning(run, lines, cause, want):
    x, k, y = whole_numbers(64), np.arange(64, dtype=np.int32) // 3, np.zeros(64, np.float32)
    body = """
        x, y, k = T.alloc_ub(64, 'float32'), T.alloc_ub(64, 'float32'), T.alloc_ub(64, 'int32')
        T.copy(X, x), T.copy(Y, y), T.copy(K, k)
        last = T.alloc_var('float32')
        for j in T.Parallel(64):
            {}
        T.copy(y, Y)
    """.format("\n            ".join(lines))
    with pytest.warns(KernelWarning, match=rf"warning\[slow\].*{cause}.*\n.*# here\nremedy: ") as caught:
        run(body, X=x, K=k, Y=y)
    assert len(caught) == 1
    running = list(itertools.accumulate(x, lambda last, value: np.float32(last * 0.5 + value)))
    np.testing.assert_array_equal(y, want(x, k) if want else running)


@pytest.mark.parametrize(
    "lines",
    [
        ["best[i, j] = x[i, j] if x[i, j] > best[i, j] else best[i, j]"],
        ["if best[i, j] < x[i, j]:", "    best[i, j] = x[i, j]", "    at[i, j] = n"],
    ],
)
def test_a_running_choice_leaves_a_tail_out(run, lines):
    x, y = -abs(whole_numbers(4, 100)) - 1, np.zeros(4, np.float32)
    body = """
        x, best, at = [T.alloc_ub((4, 64), 'float32') for _ in range(3)]
        peak = T.alloc_ub(4, 'float32')
        T.tile.fill(best, -100), T.tile.fill(at, 0)
        for n in range(2):
            T.copy(X[0, n * 64], x)
            for i, j in T.Parallel(4, 64):
                {}
        T.reduce_max(best, peak)
        T.copy(peak, Y)
    """.format("\n                ".join(lines))
    run(body, X=x, Y=y)
    np.testing.assert_array_equal(y, x.max(1))
