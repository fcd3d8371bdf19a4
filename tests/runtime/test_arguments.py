"""Tensors of another shape than declared, and outputs that the caller passes."""

import numpy as np
import pytest
import tilelang
import tilelang.language as T
import torch
from kernel_rig import whole_numbers

import ascendtile

N = T.symbolic("n")


def difference(rows, used=None):
    @T.prim_func
    def main(
        A: T.Tensor((rows, 8), "float32"),
        B: T.Tensor((rows, 8), "float32"),  # here
        C: T.Tensor((rows, 8), "float32"),
    ):
        with T.Kernel(T.ceildiv(used or rows, 2)) as (cid, vid):
            for j in T.Parallel(8):
                C[cid * 2 + vid, j] = A[cid * 2 + vid, j] - B[cid * 2 + vid, j]

    return main


@pytest.mark.parametrize(
    ("rows", "shape", "why"),
    [
        (6, (6, 16), "wrong pitch"),
        (6, (12, 6), "wrong pitch"),
        (6, (2, 5, 5), "wrong pitch"),
        (6, (8, 6), "another order"),
        (6, (1, 8, 6), "another order"),
        (6, (8, 8), "end would be left out"),
        (6, (2, 6, 8), "end would be left out"),
        (6, (50,), "end would be left out"),
        (N, (8, 8), "n = 6.*two values"),
        (N, (4, 8), "n = 6.*two values"),
        (N, (64,), "n = 6.*two values"),
        (N, (6, 9), "wrong pitch"),
    ],
)
def test_a_misfit_is_refused_at_its_parameter(rows, shape, why):
    with pytest.raises(ascendtile.Error, match=why) as caught:
        tilelang.compile(difference(rows), out_idx=-1)(whole_numbers(6, 8), whole_numbers(*shape))
    assert caught.value.kind == "argument" and caught.value.span.text.endswith("# here")


def test_a_given_symbol_must_agree_with_the_tensors():
    a = whole_numbers(6, 8)
    with pytest.raises(ascendtile.Error, match="two values"):
        tilelang.compile(difference(N), out_idx=-1)(a, a, symbols={"n": 4})


@pytest.mark.parametrize("rows", [6, N])
@pytest.mark.parametrize("shape", [(48,), (6, 8, 1), (1, 6, 8), (2, 3, 8), (6, 2, 4)])
def test_a_reshape_is_legal_and_gives_its_symbol(rows, shape):
    a, b = whole_numbers(6, 8), whole_numbers(6, 8, seed=1)
    kernel = tilelang.compile(difference(rows), out_idx=-1)
    np.testing.assert_array_equal(kernel(a.reshape(shape), b.reshape(shape)), a - b)


@pytest.mark.parametrize("shape", [(1, 4, 16), (2, 8, 4), (4, 16, 1), (2, 16, 2)])
def test_a_symbol_is_not_solved_from_rows_of_another_length(shape):
    with pytest.raises(ascendtile.Error, match="wrong pitch"):
        tilelang.compile(difference(N), out_idx=-1)(whole_numbers(*shape), whole_numbers(*shape))


def second_rows(first, second):
    @T.prim_func
    def main(A: T.Tensor(first, "float32"), B: T.Tensor(second, "float32"), Y: T.Tensor((1,), "float32")):
        with T.Kernel(1, threads=1):
            Y[0] = A[1, 0] + B[(0,) * (len(second) - 2) + (1, 0)]

    return tilelang.compile(main, out_idx=-1)


@pytest.mark.parametrize(
    ("shape", "why"),
    [((8, 8), "two values"), ((1, 64), "two values"), ((64, 1), "two values"), ((1, 8, 8), "wrong pitch")],
)
def test_an_equal_number_of_elements_gives_no_symbol_a_second_value(shape, why):
    declared = (T.symbolic("m"), N)
    with pytest.raises(ascendtile.Error, match=f"m = 4.*{why}"):
        second_rows(declared, declared)(whole_numbers(4, 16), whole_numbers(*shape))


@pytest.mark.parametrize("shape", [(6, 2, 2, 4), (6, 16), (3, 2, 16, 1), (96,)])
def test_some_axes_may_be_joined_while_others_are_split(shape):
    a, b = whole_numbers(2, 16), whole_numbers(3, 2, 16, seed=1)
    assert second_rows((2, N), (3, 2, N))(a, b.reshape(shape)) == a[1, 0] + b[0, 1, 0]


def test_a_symbolic_vector_may_lie_either_way():
    a, b = whole_numbers(4, 8), whole_numbers(1, 4, seed=1)
    assert second_rows((N, 8), (N, 1))(a, b) == a[1, 0] + b[0, 1]


def test_an_op_predicts_the_shape_that_a_reshape_gives():
    op = ascendtile.torch_op(tilelang.compile(difference(N), out_idx=-1), "arguments::difference")
    with torch._subclasses.FakeTensorMode():
        assert op(torch.empty(2, 3, 8), torch.empty(48)).shape == (6, 8)


def test_fewer_rows_than_a_bound_and_room_to_spare_in_a_result_are_legal():
    a, b, c = whole_numbers(4, 8), whole_numbers(4, 2, 4), np.full((200, 8), 9, np.float32)
    tilelang.compile(difference(100, used=4))(a, b, c)
    np.testing.assert_array_equal(c[:4], a - b.reshape(4, 8))
    assert (c[4:] == 9).all()


def test_a_tensor_that_is_updated_in_place_has_no_room_to_spare():
    @T.prim_func
    def main(A: T.Tensor((2, 8), "float32")):
        with T.Kernel(1) as (_, vid):
            for j in T.Parallel(8):
                A[vid, j] = A[vid, j] + 1

    with pytest.raises(ascendtile.Error, match="left out"):
        tilelang.compile(main)(whole_numbers(3, 8))


@pytest.mark.parametrize("wrap", [np.array, torch.tensor])
@pytest.mark.parametrize("rows", [6, N])
def test_a_passed_output_is_filled_and_returned(rows, wrap):
    a, b = whole_numbers(6, 8), whole_numbers(6, 8, seed=1)
    kernel, c = tilelang.compile(difference(rows), out_idx=-1), wrap(np.ones_like(a))
    assert kernel(wrap(a), wrap(b), c) is c
    np.testing.assert_array_equal(c, a - b)
    kernel(c, wrap(b), c)
    np.testing.assert_array_equal(c, a - b - b)


@T.prim_func
def halves(Y: T.Tensor((16,), "float16"), X: T.Tensor((16,), "float32"), W: T.Tensor((16,), "int32")):
    with T.Kernel(1) as (_, vid):
        x, y = T.alloc_ub((8,), "float32"), T.alloc_ub((8,), "float16")
        T.copy(X[vid * 8], x)
        T.copy(x, y)
        T.copy(y, Y[vid * 8])


@pytest.mark.parametrize("order", ["yx", "xy", "yxw", "xyw", "xw"])
def test_outputs_and_workspaces_go_where_they_are_declared_or_last(order):
    given = {"x": whole_numbers(16), "y": np.zeros(16, np.float16), "w": np.zeros(16, np.int32)}
    result = tilelang.compile(halves, out_idx=0, workspace_idx=2)(*(given[name] for name in order))
    np.testing.assert_array_equal(given["y"] if "y" in order else result, given["x"])


@pytest.mark.parametrize(
    ("out_idx", "surplus", "match"),
    [
        (-1, [2.0], "C must be a torch tensor"),
        (-1, [np.zeros((6, 8), np.float16)], "C must be float32"),
        (-1, [np.zeros((4, 8), np.float32)], "it is an output"),
        (-1, [np.zeros((6, 8), np.float32)] * 2, "is given 4 arguments"),
        (0, [np.zeros((6, 8), np.float32)], r"fit \(A, B, C\) and \(B, C, A\)"),
    ],
)
def test_a_surplus_that_has_no_one_meaning_is_refused(out_idx, surplus, match):
    with pytest.raises(ascendtile.Error, match=match):
        tilelang.compile(difference(6), out_idx=out_idx)(whole_numbers(6, 8), whole_numbers(6, 8), *surplus)
