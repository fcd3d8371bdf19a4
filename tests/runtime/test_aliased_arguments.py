"""Arguments that share memory give what the kernel's text says, in its order."""

import numpy as np
import pytest
import tilelang
import tilelang.language as T
import torch
from kernel_rig import whole_numbers
from npu_standin import NpuStandin

import ascendtile
from ascendtile.jit.binding import Signature

ROWS = 8


def row_by_row(flat_target=False, scalars=False):
    @T.prim_func
    def main(A: T.Tensor((ROWS, 16), "float32"), B: T.Tensor(ROWS * 16 if flat_target else (ROWS, 16))):
        with T.Kernel(1, threads=1):
            a, b = T.alloc_ub((16,), "float32"), T.alloc_ub((16,), "float32")
            for i in T.serial(ROWS):
                if scalars:
                    for j in T.serial(16):
                        a[j] = A[i, j]
                else:
                    T.copy(A[i, :], a)
                T.tile.add(b, a, 1.0)
                T.copy(b, B[i * 16] if flat_target else B[i, :])

    return main


def step_by_step(a, b):
    for i in range(ROWS):
        b[i] = a[i] + 1


def windows(memory, shift):
    start = max(-shift, 0)
    return (memory[at : at + ROWS * 16].reshape(ROWS, 16) for at in (start, start + shift))


@pytest.mark.parametrize("form", [{}, {"flat_target": True}, {"scalars": True}])
@pytest.mark.parametrize("shift", [0, 16, 8, -16, 32, ROWS * 16])
def test_a_loop_reads_what_an_earlier_iteration_wrote(form, shift):
    got, want = whole_numbers(ROWS * 32), whole_numbers(ROWS * 32)
    tilelang.compile(row_by_row(**form))(*windows(got, shift))
    step_by_step(*windows(want, shift))
    np.testing.assert_array_equal(got, want)


def test_two_stores_to_overlapping_arguments_keep_their_order():
    @T.prim_func
    def main(A: T.Tensor(64, "float32"), B: T.Tensor(64, "float32")):
        with T.Kernel(1, threads=1):
            a, b = T.alloc_ub((64,), "float32"), T.alloc_ub((64,), "float32")
            T.tile.fill(a, 1)
            T.tile.fill(b, 2)
            T.copy(a, A)
            T.copy(b, B)

    memory = np.zeros(96, np.float32)
    with ascendtile.checking() as findings:
        tilelang.compile(main)(memory[:64], memory[32:])
    assert not findings
    np.testing.assert_array_equal(memory, np.repeat([1, 2, 2], 32))


def test_a_load_stays_in_its_loop_only_for_the_calls_that_need_it():
    @T.prim_func
    def main(A: T.Tensor((2, 8), "int32"), Step: T.Tensor((2, 8), "int32"), B: T.Tensor((2, 8), "int32")):
        with T.Kernel(1) as (_, vid):
            a, step = T.alloc_ub((8,), "int32"), T.alloc_ub((8,), "int32")
            for _ in T.serial(3):
                T.copy(A[vid, :], a)
                T.copy(Step[vid, :], step)
                T.tile.add(step, a, step)
                T.copy(step, B[vid, :])

    kernel, (a, step, b) = tilelang.compile(main), torch.ones(3, 2, 8, dtype=torch.int32)
    kernel(a, a, b)
    assert (b == 2).all() and not kernel._aliased
    kernel(a, step, a)
    assert (a == 4).all()
    kernel(b, b, b)
    assert (b == 16).all()


def test_other_threads_cannot_see_the_kernel_for_aliases_until_it_is_complete(monkeypatch):
    kernel, seen = tilelang.compile(row_by_row()), []

    def signature(*arguments):
        seen.append(dict(kernel._aliased))
        return Signature(*arguments)

    monkeypatch.setattr("ascendtile.jit.kernel.Signature", signature)
    kernel(*windows(whole_numbers(ROWS * 32), 16))
    assert seen == [{}] and len(kernel._aliased) == 1


@pytest.mark.parametrize("flat", [False, True])
def test_the_cores_are_ordered_through_two_names(flat):
    @T.prim_func
    def main(
        A: T.Tensor((16, 16), "float16"),
        Product: T.Tensor((16, 16), "float32"),
        Again: T.Tensor((2, 128) if flat else (16, 16), "float32"),
        Out: T.Tensor((2, 128) if flat else (16, 16), "float32"),
    ):
        with T.Kernel(1) as (_, vid):
            a, c = T.alloc_L1((16, 16), "float16"), T.alloc_L0C((16, 16), "float32")
            half = T.alloc_ub((1, 128) if flat else (8, 16), "float32")
            T.copy(A, a)
            T.gemm_v0(a, a, c, init=True)
            T.copy(c, Product)
            T.copy(Again[vid * half.shape[0], 0], half)
            T.copy(half, Out[vid * half.shape[0], 0])

    a, shared = whole_numbers(16, 16), np.zeros((16, 16), np.float32)
    out = tilelang.compile(main, out_idx=-1)(a.astype(np.float16), shared, shared)
    np.testing.assert_array_equal(out.reshape(16, 16), a @ a)


def test_blocks_that_meet_through_an_alias_race():
    @T.prim_func
    def main(A: T.Tensor((4, 16), "float32"), B: T.Tensor((4, 16), "float32")):
        with T.Kernel(4, threads=1) as cid:
            a = T.alloc_ub((16,), "float32")
            T.copy(A[cid, :], a)
            T.copy(a, B[3 - cid, :])

    a = whole_numbers(4, 16)
    with pytest.raises(ascendtile.Error, match="race"):
        tilelang.compile(main)(a, a)


def test_host_arrays_still_overlap_on_an_npu(tmp_path, monkeypatch):
    npu = NpuStandin(tmp_path, monkeypatch)
    npu.add_tensors()
    kernel, got, want = tilelang.compile(row_by_row()), whole_numbers(ROWS * 32), whole_numbers(ROWS * 32)
    npu.run(lambda: kernel(*windows(got, 16)))
    step_by_step(*windows(want, 16))
    np.testing.assert_array_equal(got, want)
