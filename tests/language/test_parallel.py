"""`T.Parallel` against NumPy."""

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from kernel_rig import instructions, whole_numbers

from ascendtile import ir

# Each is given the matrix, a value per row, a value per column, and the counters.
VECTORISED = [
    (lambda x, u, v, i, j: (x[i, j] - u[i]) * v[j] + 1, lambda x, u, v, i, j: (x - u) * v + 1),
    (lambda x, u, v, i, j: 2 - T.abs(x[i, j]) * -x[i, j], lambda x, u, v, i, j: 2 - abs(x) * -x),
    (lambda x, u, v, i, j: u[i] * u[i] - v[j], lambda x, u, v, i, j: u * u - v + 0 * x),
    (lambda x, u, v, i, j: T.max(x[i, j], x[0, j]) + u[2], lambda x, u, v, i, j: np.maximum(x, x[0]) + u[2]),
    (lambda x, u, v, i, j: x[i, j] + T.float32(3 * i - j), lambda x, u, v, i, j: x + 3 * i - j),
    (lambda x, u, v, i, j: T.float32(T.int32(x[i, j] * 0.75)), lambda x, u, v, i, j: np.trunc(x * 0.75)),
]
BY_ELEMENT = [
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
    got = tilelang.compile(each_form(VECTORISED + BY_ELEMENT, rows, cols), out_idx=-1)(x, u, v)
    for found, (_, reference) in zip(got, VECTORISED + BY_ELEMENT, strict=True):
        want = reference(x, u[:, None], v, np.arange(rows)[:, None], np.arange(cols))
        np.testing.assert_array_equal(found, [want, want])


def test_broadcasts_need_no_scalar_loop():
    assert not instructions(tilelang.lower(each_form(VECTORISED, 16, 64)), ir.Store)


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
