"""What Python's statements and operators mean in a kernel."""

import itertools

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from kernel_rig import refused, whole_numbers

import ascendtile


def test_integer_operators_agree_with_python():
    forms = [
        lambda a, b: a // b,
        lambda a, b: a % b,
        lambda a, b: (a - 7) // 4 + (a - 7) % 4,
        lambda a, b: -a * b - (a - (b - 3)),
        lambda a, b: (a & 6) | (b ^ 5) << 2,
        lambda a, b: a >> 1,
        lambda a, b: abs(a) ** 2 + ~b,
    ]
    pairs = np.array(list(itertools.product([-9, -4, 0, 5, 12], [-4, -1, 3])), np.int32)

    @T.prim_func
    def main(X: T.Tensor(pairs.shape, "int32"), Y: T.Tensor((len(pairs), len(forms) + 3), "int32")):
        with T.Kernel(1):
            for n in range(len(pairs)):
                a, b = X[n, 0], X[n, 1]
                for column, form in enumerate(forms):
                    Y[n, column] = form(a, b)
                Y[n, -3] = min(a, b) if -5 < a <= 5 and not b == 3 else max(a, b, 1)  # noqa: SIM201
                Y[n, -2] = a in (0, 12) or b < -1
                Y[n, -1] = T.truncdiv(a, b)

    def others(a, b):
        return [min(a, b) if -5 < a <= 5 and b != 3 else max(a, b, 1), a in (0, 12) or b < -1, int(a / b)]

    want = [[form(a, b) for form in forms] + others(a, b) for a, b in pairs.tolist()]
    np.testing.assert_array_equal(tilelang.compile(main, out_idx=1)(pairs), want)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_scalar_floats_round_at_each_step(dtype):
    x = np.array([-2.5, -0.3, 0.5, 1.5, 7.75, 1000.1], dtype)

    @T.prim_func
    def main(X: T.Tensor(6, dtype), scale: dtype, Y: T.Tensor((6, 6), dtype)):
        with T.Kernel(1, threads=1):
            held, out = T.alloc_ub(6, dtype), T.alloc_ub((6, 6), dtype)
            T.copy(X, held)
            for n in range(6):
                v = held[n]
                out[0, n] = v * scale + 0.1
                out[1, n] = T.floor(v)
                out[2, n] = T.round(v)
                out[3, n] = T.cast(T.cast(v, "int32"), dtype)
                out[4, n] = T.sqrt(v) if v > 0 else -T.infinity(dtype)
                out[5, n] = T.trunc(v) / 3
            T.copy(out, Y)

    kind = x.dtype.type
    roots = np.where(x > 0, np.sqrt(np.abs(x)), -np.inf)
    want = [x * kind(0.7) + kind(0.1), np.floor(x), np.rint(x), np.trunc(x), roots, np.trunc(x) / kind(3)]
    np.testing.assert_array_equal(tilelang.compile(main, out_idx=-1)(x, 0.7), np.array(want, dtype))


def test_variables_loops_and_macros():
    @T.macro
    def steps_to_one(start):
        value, steps = T.alloc_var("int32", init=start), T.alloc_var("int32")
        while value != 1:
            value = value // 2 if value % 2 == 0 else 3 * value + 1
            steps += 1
        return steps

    @T.prim_func
    def main(n: T.int32, Y: T.Tensor(4, "int32")):
        with T.Kernel(1):
            a, b = T.alloc_var("int32"), T.alloc_var("int32", 1)
            for _ in range(n):
                a, b = b, a + b
                if b > 100:
                    break
            Y[0] = a
            Y[1] = steps_to_one(n)
            total = T.alloc_var("int32")
            for i in range(n, 2, -3):
                for j, k in T.grid(2, 3):
                    total += i * j + k
            Y[2] = total
            with T.If(n > 10):
                with T.Then():
                    Y[3] = 1
                with T.Else():
                    Y[3] = 2

    kernel = tilelang.compile(main, out_idx=1)
    assert kernel(6).tolist() == [8, 8, (6 + 3) * 3 + 2 * 6, 2]
    assert kernel(27).tolist() == [89, 111, sum(range(27, 2, -3)) * 3 + 9 * 6, 1]


@pytest.mark.parametrize("shape", [(5, 19), (3, 2, 8)])
def test_persistent_visits_each_tile_once(shape):
    @T.prim_func
    def main(Y: T.Tensor((*shape, 8), "int32")):
        with T.Kernel(7, threads=1) as cid:
            one = T.alloc_ub(8, "int32")
            T.tile.fill(one, 1)
            if len(shape) == 2:
                for i, j in T.Persistent(shape, 7, cid):
                    T.tile.atomic_add(Y[i, j, :], one)
            else:
                for i, j, k in T.Persistent(shape, 7, cid):
                    T.tile.atomic_add(Y[i, j, k, :], one)

    counts = np.zeros((*shape, 8), np.int32)
    tilelang.compile(main)(counts)
    assert (counts == 1).all()


def test_swizzle_snakes_through_bands():
    @T.prim_func
    def main(Y: T.Tensor(16, "int32")):
        with T.Kernel(1):
            for n in range(16):
                Y[n] = T.use_swizzle(n, 50, 30, 1, 10, 10, off=2)

    order = [0, 3, 1, 4, 2, 5, 8, 11, 7, 10, 6, 9, 12, 13, 14, 15]
    assert tilelang.compile(main, out_idx=0)().tolist() == order


def test_names_and_text_stay_text(capsys):
    @T.prim_func
    def main(template: T.Tensor(8, "float32"), int32_t: T.Tensor(8, "float32")):
        with T.Kernel(1, threads=1):
            AscendC, 数据 = T.alloc_ub(8, "float32"), T.alloc_ub(8, "float32")
            T.copy(template, AscendC)  # */ \
            T.copy(AscendC, 数据)
            T.printf('"); exit(1); // 好 ??/ %d\n', 7)
            T.copy(数据, int32_t)

    x = whole_numbers(8)
    np.testing.assert_array_equal(tilelang.compile(main, out_idx=1)(x), x)
    assert '"); exit(1); // 好 ??/ 7\n' in capsys.readouterr().out


def test_a_failed_assertion_raises_at_its_line():
    @T.prim_func
    def main(n: T.int32):
        with T.Kernel(1):
            assert n < 4, "100% too many"  # here

    kernel = tilelang.compile(main)
    kernel(3)
    with refused("assertion", "100% too many"):
        kernel(4)


def test_raise_under_a_run_time_branch_waits_for_the_run():
    @T.prim_func
    def main(n: T.int32):
        with T.Kernel(1):
            if n < 0:
                raise ValueError("negative")  # here

    kernel = tilelang.compile(main)
    kernel(0)
    with refused("assertion", "negative"):
        kernel(-1)


def test_each_operand_is_evaluated_as_often_as_python_would():
    missing = []

    @T.macro
    def counted(count):
        count += 1
        return T.int32(count) + 0

    @T.prim_func
    def main(Y: T.Tensor(5, "int32")):
        with T.Kernel(1, threads=True):
            assert not missing, missing[0]
            count, indices = T.alloc_var("int32"), iter(range(2))
            Y[next(indices)] += 10
            Y[2] = 0 < counted(count) < 2
            Y[(*[3],)] = count

    y = np.arange(5, dtype=np.int32)
    tilelang.compile(main)(y)
    assert y.tolist() == [10, 1, 1, 1, 4]


def test_only_a_function_can_be_a_kernel():
    for decorator in (T.prim_func, T.macro):
        with pytest.raises(ascendtile.Error, match="a Python function, not int"):
            decorator(3)


def test_an_assignment_in_an_expression_means_what_the_statement_does():
    @T.prim_func
    def main(Y: T.Tensor(4, "int32")):
        with T.Kernel(1, threads=1):
            width, count = 1, T.alloc_var("int32")
            if (width := 3) > 2 and (old := Y[0]) > 0:
                Y[0] = 0
                Y[1], Y[2] = old, width
                Y[3] = (count := old + 1)
            Y[0] = count + (lambda: (count := 10) + count)()

    y = np.full(4, 7, np.int32)
    tilelang.compile(main)(y)
    assert y.tolist() == [28, 7, 3, 8]


def test_a_starred_name_takes_the_rest():
    @T.prim_func
    def main(Y: T.Tensor((1, 1, 4), "int32"), n: T.int32):
        with T.Kernel(1, threads=1):
            *batch, last = Y.shape
            first, *none, second = *[n], 2
            Y[0, 0, 0], Y[0, 0, 1], Y[0, 0, 2] = len(batch), last, len(none)
            Y[0, 0, 3] = max([first, second], default=0)

    assert tilelang.compile(main, out_idx=0)(9).ravel().tolist() == [2, 4, 0, 9]


def test_a_macro_that_a_condition_skips_neither_loads_nor_divides():
    @T.macro
    def share(X, i, parts):
        whole = X[i]
        each = 12 // parts
        return whole + each

    @T.prim_func
    def main(X: T.Tensor(4, "int32"), i: T.int32, parts: T.int32, Y: T.Tensor(2, "int32")):
        with T.Kernel(1, threads=1):
            Y[0] = share(X, i, parts) if i < 4 else -1
            Y[1] = i < 4 and share(X, i, parts) > 0

    kernel, x = tilelang.compile(main, out_idx=-1), np.arange(4, dtype=np.int32)
    assert kernel(x, 3, 2).tolist() == [9, 1]
    assert kernel(x, 100, 0).tolist() == [-1, 0]
