"""Indices that are out of range, and sizes and offsets that pass 32 bits."""

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from kernel_rig import instructions, refused, whole_numbers

import ascendtile
from ascendtile import ir


def ints(*values, dtype=np.int32):
    return np.array(values, dtype)


def scatter(axis, dtype="int32"):
    @T.prim_func
    def main(X: T.Tensor((8,), "float32"), Id: T.Tensor((1,), dtype), Y: T.Tensor((3, 3, 3, 8), "float32")):
        with T.Kernel(1, threads=1):
            x = T.alloc_ub((8,), "float32")
            T.copy(X, x)
            place = [Id[0] if at == axis else 1 for at in range(3)]
            T.copy(x, Y[place[0], place[1], place[2], :])  # here

    return tilelang.compile(main)


@pytest.mark.parametrize(("axis", "dtype"), [(0, "int32"), (1, "int64"), (2, "int16")])
def test_a_stray_index_is_reported_and_stores_nothing(axis, dtype):
    kernel, x = scatter(axis, dtype), np.ones(8, np.float32)
    for index in (-1, 3, 100, *[2**32 + 1] * (dtype == "int64")):
        y = np.zeros((3, 3, 3, 8), np.float32)
        with refused("out-of-bounds", f"index {index} is outside axis {axis} of Y, of length 3"):
            kernel(x, ints(index, dtype=dtype), y)
        assert not y.any()
    kernel(x, ints(2, dtype=dtype), y)
    assert np.argwhere(y[..., 0]).tolist() == [[2 if at == axis else 1 for at in range(3)]]


def test_pad_makes_a_warning_of_it():
    y = np.zeros((3, 3, 3, 8), np.float32)
    with ascendtile.checking(pad=32) as findings:
        scatter(1)(np.ones(8, np.float32), ints(-1), y)
    assert [(it.kind, it.is_error) for it in findings] == [("out-of-bounds", False)]
    assert not y.any()


def test_an_allowed_index_pads_and_is_not_asserted_on_the_chip():
    @T.prim_func
    def main(X: T.Tensor((5, 2, 8), "float32"), Id: T.Tensor((4,), "int32"), Y: T.Tensor((4, 8), "float32")):
        with T.Kernel(1, threads=1):
            x = T.alloc_ub((8,), "float32")
            for i in T.serial(4):
                T.copy(X[Id[i], 1, :], x, pad_value=9)  # ascendtile: allow[out-of-bounds]
                T.copy(x, Y[i, :])

    kernel, x = tilelang.compile(main, out_idx=-1), whole_numbers(5, 2, 8)
    np.testing.assert_array_equal(kernel(x, ints(4, -1, 5, 0)), [x[4, 1], [9] * 8, [9] * 8, x[0, 1]])
    assert "assert" not in kernel.get_kernel_source()


def lookup(how):
    @T.prim_func
    def main(
        X: T.Tensor((4, 8), "float32"), Id: T.Tensor((8,), "int32"), at: T.int32, Y: T.Tensor((8,), "float32")
    ):
        with T.Kernel(1, threads=1):
            x, y, ids = T.alloc_ub((4, 8), "float32"), T.alloc_ub(8, "float32"), T.alloc_ub(8, "int32")
            T.copy(X, x)
            T.copy(Id, ids)
            if how == "element":
                for i in T.serial(8):
                    y[i] = X[1, Id[i]]  # here
            elif how == "parallel":
                for i in T.Parallel(8):
                    y[i] = x[1, ids[i]]  # here
            elif how == "argument":
                T.tile.fill(y, X[1, at])  # here
            elif how == "variable":
                last = T.alloc_var("int32")
                for i in T.serial(8):
                    last = T.max(last, ids[i]) if at >= 0 else T.min(last, ids[i])
                T.tile.fill(y, x[1, last])  # here
            else:
                T.copy(X[1, Id[0] : Id[0] + 1], y[0:1])  # here
                T.tile.fill(y, y[0])
            T.copy(y, Y)

    return tilelang.compile(main, out_idx=-1)


@pytest.mark.parametrize("how", ["element", "parallel", "argument", "variable", "slice"])
def test_no_column_lands_in_another_row(how):
    kernel, x = lookup(how), whole_numbers(4, 8)
    np.testing.assert_array_equal(kernel(x, ints(*[7] * 8), 7), [x[1, 7]] * 8)
    for index in (8, -1):
        with refused("out-of-bounds", f"index {index} is outside axis 1"):
            kernel(x, ints(*[index] * 8), index)


def test_an_index_that_is_tested_first_draws_nothing():
    @T.prim_func
    def main(X: T.Tensor((4,), "float32"), Id: T.Tensor((3,), "int32"), Y: T.Tensor((3,), "float32")):
        with T.Kernel(1):
            for i in T.serial(3):
                Y[i] = X[Id[i]] if 0 <= Id[i] < 4 else -1.0

    got = tilelang.compile(main, out_idx=-1)(np.arange(4, dtype=np.float32), ints(-1, 3, 4))
    np.testing.assert_array_equal(got, [-1, 3, -1])


def test_counters_may_take_a_tile_from_data_past_the_edge():
    @T.prim_func
    def main(X: T.Tensor((50,), "float32"), First: T.Tensor((1,), "int32"), Y: T.Tensor((64,), "float32")):
        with T.Kernel(2) as (cid, vid):
            x = T.alloc_ub((16,), "float32")
            start = First[0] + cid * 32
            T.copy(X[start + vid * 16], x)  # here
            T.copy(x, Y[cid * 32 + vid * 16])

    kernel, x = tilelang.compile(main, out_idx=-1), whole_numbers(50)
    np.testing.assert_array_equal(kernel(x, ints(30)), np.pad(x[30:], (0, 44)))
    with refused("out-of-bounds", "the slice 50:66 is outside axis 0"):
        kernel(x, ints(50))


def test_a_length_from_data_is_held_to_its_tensor():
    @T.prim_func
    def main(X: T.Tensor((20,), "float32"), Count: T.Tensor((1,), "int32"), Y: T.Tensor((1,), "float32")):
        with T.Kernel(1):
            total = T.alloc_var("float32")
            for i in T.serial(Count[0]):
                total += X[i]  # here
            Y[0] = total

    kernel, x = tilelang.compile(main, out_idx=-1), whole_numbers(20)
    assert kernel(x, ints(20)) == x.sum()
    with refused("out-of-bounds", "index 20 "):
        kernel(x, ints(21))


@pytest.mark.parametrize(
    "how", ["middle axis", "left of a row", "columns of UB", "rows of L1", "never inside"]
)
def test_counters_spill_into_no_other_axis(how):
    @T.prim_func
    def main(X: T.Tensor((2, 3, 16, 16), "float16"), Y: T.Tensor((16, 32), "float16")):
        with T.Kernel(1, threads=1):
            x, a = T.alloc_ub((16, 32), "float16"), T.alloc_L1((32, 32), "float16")
            T.tile.fill(x, 0)
            for k in T.serial(4):
                if how == "middle axis":
                    T.copy(X[0, k, :, :], x[:, 0:16])  # here
                elif how == "left of a row":
                    T.copy(X[0, 0, 1, k - 1 : k + 7], x[k, 0:8])  # here
                elif how == "columns of UB":
                    T.tile.fill(x[0:2, k * 16 : k * 16 + 16], 1)  # here
                elif how == "rows of L1":
                    T.copy(X[0, 0, :, :], a[k * 8 : k * 8 + 16, 0:16])  # here
                else:
                    T.copy(X[0, 0, 16 + k, :], x[k, 0:16])  # here
            T.copy(x, Y)

    with refused("out-of-bounds", "is outside axis"):
        tilelang.compile(main, out_idx=-1)(whole_numbers(2, 3, 16, 16, dtype=np.float16))


def test_what_loops_and_branches_prove_is_not_checked():
    n, m = T.symbolic("n"), T.symbolic("m")

    @T.prim_func
    def main(X: T.Tensor((n, m, 2, 8), "float32")):
        with T.Kernel(n) as (cid, vid):
            x = T.alloc_ub((2, 8), "float32")
            T.tile.fill(x, 1)
            for k in T.serial(T.ceildiv(m, 2)):
                if k * 2 + vid < m:
                    T.copy(x, X[cid, k * 2 + vid, :, :])

    assert not instructions(tilelang.engine.lower(main), ir.Assert)


def test_sizes_pass_32_bits():
    n, m = T.symbolic("n"), T.symbolic("m")

    @T.prim_func
    def main(X: T.Tensor((n, m), "int8"), rows: T.int32, Y: T.Tensor((n * m // 2**30 + 5,), "int64")):
        with T.Kernel(T.ceildiv(n * m, 2**30)) as (cid, _):
            if cid == 0:
                size = n * m
                Y[0] = size
                Y[1] = T.min(size, 2**31 - 1) + T.ceildiv(m, 1 << 20)
                Y[2] = T.cast(T.cast(rows * rows, "float32"), "int64")
                Y[3] = size > 0
                for k in T.serial(4):
                    Y[4 + k] = (k + 3) * 2**30

    # The zeros are never touched, so they take no memory.
    got = tilelang.compile(main, out_idx=-1)(np.zeros((2, 2**31 - 1), np.int8), 2**20)
    assert got.tolist() == [2**32 - 2, 2**31 - 1 + 2048, 2**40, 1, *(k * 2**30 for k in range(3, 7))]


@pytest.mark.parametrize("symbolic", [False, True])
def test_offsets_and_pitches_pass_32_bits(symbolic):
    width = 2**30 + 64
    declared = T.symbolic("m") if symbolic else width

    @T.prim_func
    def main(
        X: T.Tensor((2, declared), "int32"), Page: T.Tensor((1,), "int32"), Y: T.Tensor((2, 8), "int32")
    ):
        with T.Kernel(1, threads=1):
            x = T.alloc_ub((2, 8), "int32")
            first = Page[0] * 4096 // 4
            T.copy(X[0, first], x)
            T.copy(x, Y)

    x = np.zeros((2, width), np.int32)
    x[:, 2**30 : 2**30 + 8] = want = whole_numbers(2, 8, dtype=np.int32)
    np.testing.assert_array_equal(tilelang.compile(main, out_idx=-1)(x, ints(2**20)), want)


def test_a_hash_of_data_still_wraps():
    @T.prim_func
    def main(X: T.Tensor((7,), "int32"), Key: T.Tensor((4,), "int32"), Y: T.Tensor((4,), "int32")):
        with T.Kernel(1):
            for i in T.serial(4):
                mixed = Key[i] * 1103515245 + 12345
                Y[i] = X[mixed % 7] + mixed

    x, keys = ints(*range(7)), ints(3, 77, -5, 123456)
    mixed = keys * np.int32(1103515245) + np.int32(12345)
    np.testing.assert_array_equal(tilelang.compile(main, out_idx=-1)(x, keys), x[mixed % 7] + mixed)


def test_a_row_from_data_plus_a_counter_is_held_to_its_tensor():
    @T.prim_func
    def main(
        New: T.Tensor((4, 16), "float32"), At: T.Tensor((1,), "int32"), Y: T.Tensor((10, 16), "float32")
    ):
        with T.Kernel(1, threads=1):
            rows, first = T.alloc_ub((4, 16), "float32"), At[0]
            T.copy(New, rows)
            for i in T.serial(4):
                T.copy(rows[i, :], Y[first + i, :])  # here

    kernel, new, y = tilelang.compile(main), whole_numbers(4, 16), np.zeros((10, 16), np.float32)
    kernel(new, ints(6), y)
    np.testing.assert_array_equal(y[6:], new)
    with refused("out-of-bounds", "index 10 is outside axis 0"):
        kernel(new, ints(8), y)


def test_a_negative_index_from_a_grid_of_one_does_not_count_from_the_end():
    @T.prim_func
    def main(X: T.Tensor((8,), "float32"), Y: T.Tensor((8,), "float32")):
        with T.Kernel(1, threads=1) as cid:
            x = T.alloc_ub((8,), "float32")
            T.copy(X[cid * 8 - 1], x)  # here
            T.copy(x, Y)

    with refused("out-of-bounds", "X"):
        tilelang.compile(main, out_idx=-1)(whole_numbers(8))


def test_an_offset_in_a_variable_does_not_wrap_and_a_hash_does():
    @T.prim_func
    def main(X: T.Tensor((8,), "int32"), Id: T.Tensor((1,), "int32"), Y: T.Tensor((8,), "int32")):
        with T.Kernel(1, threads=1):
            at = T.alloc_var("int32")
            at = Id[0] * 65536
            for i in T.serial(8):
                Y[i] = ((i * 1103515245 + 12345) >> 16) % 1000 + X[at]  # here

    kernel, counters = tilelang.compile(main, out_idx=-1), np.arange(8, dtype=np.int32)
    want = ((counters * np.int32(1103515245) + 12345) >> 16) % 1000
    np.testing.assert_array_equal(kernel(counters, ints(0)), want)
    with refused("out-of-bounds", "index 4294967296"):
        kernel(counters, ints(65536))
