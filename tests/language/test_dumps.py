"""A dump or a `printf` says where it is, and leaves the kernel's layout alone."""

import re

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from kernel_rig import refused

import ascendtile


def scaled(where):
    """Uses row sharing, the loop over blocks, a hoisted load, merged rows and two stages."""

    @T.prim_func
    def main(
        X: T.Tensor((30, 2, 8, 64), "float32"),
        W: T.Tensor((8, 64), "float32"),
        Y: T.Tensor((30, 2, 8, 64), "float32"),
    ):
        with T.Kernel(30, threads=2) as cid:
            x, w = T.alloc_ub((8, 64), "float32"), T.alloc_ub((8, 64), "float32")
            for k in T.serial(2):
                T.copy(W, w)
                T.copy(X[cid, k, :, :], x)
                if where == "loop" and cid == 29 and k == 1:
                    T.dump_tensor(x[3:5, :], '50% "of" x\\', 66)
                    T.dump_tensor(x[6, 2:4], 7)
                    T.printf("ends %f %f\n", x[0, 0], x[7, 63])
                    for r in T.serial(8):
                        first = x[r, 0]
                        if first > 30400:
                            T.printf("row %d starts at %f\n", r, first)
                for r in T.serial(8):
                    T.tile.mul(x[r, :], x[r, :], w[r, :])
                    if where == "rows" and cid == 0 and k == 0:
                        T.printf("%d:%f ", r, x[r, 1])
                T.copy(x, Y[cid, k, :, :])
                if where == "input":
                    T.dump_tensor(W, 1, 2)
            if where == "after" and cid == 25:
                T.dump_tensor(x, "last", 2)

    return main


def layout(kernel):
    lowered = kernel.artifact.lowered
    tiles = {tile.name: tile.shape for tile in lowered.kernel.addresses}
    remarks = [(it.source, it.text) for it in lowered.remarks if it.source != "launch_alone"]
    return lowered.kernel.blocks, tiles, remarks


def dumped(text):
    return [
        [float(word) for word in row.split(", ")] for row in re.findall(r"^\[(.*)\]$", text, re.MULTILINE)
    ]


def printed(where, capsys):
    kernel = tilelang.compile(scaled(where), out_idx=-1)
    plain = layout(tilelang.compile(scaled(None), out_idx=-1, build=False))
    assert {"loop_over_blocks", "hoist_loads", "merge_rows", "multi_buffer"} <= dict(plain[2]).keys()
    assert layout(kernel) == plain
    x = np.arange(30 * 2 * 8 * 64, dtype=np.float32).reshape(30, 2, 8, 64)
    np.testing.assert_array_equal(kernel(x, np.full((8, 64), 2, np.float32)), 2 * x)
    return x, capsys.readouterr().out


def test_each_core_prints_its_own_rows(capsys):
    x, text = printed("loop", capsys)
    tile = x[29, 1]
    assert dumped(text) == [tile[3].tolist(), tile[4, :2].tolist(), tile[6, 2:4].tolist()]
    headings = re.findall(r"^test_dumps.py:\d+: (.*)$", text, re.MULTILINE)
    assert headings == [
        '50% "of" x\\: x from element 192, on vector core 0 of block 29',
        '50% "of" x\\: x from element 256, on vector core 1 of block 29',
        "x from element 386, on vector core 1 of block 29",
    ]
    assert "DumpTensor: desc=7," in text
    assert re.findall("ends .*", text) == [f"ends {tile[0, 0]:f} ?", f"ends ? {tile[7, 63]:f}"]
    assert re.findall("row .*", text) == [f"row {r} starts at {tile[r, 0]:f}" for r in range(4, 8)]


def test_rows_are_still_merged(capsys):
    x, text = printed("rows", capsys)
    assert text.split() == [f"{r}:{2 * x[0, 0, r, 1]:f}" for r in range(8)]


def test_a_dump_of_gm(capsys):
    assert dumped(printed("input", capsys)[1]) == [[2, 2]] * 120


def test_a_dump_after_the_loop_shows_the_last_stage(capsys):
    x, text = printed("after", capsys)
    assert dumped(text) == [(2 * x[25, 1, 0, :2]).tolist()]


def test_a_dump_does_not_keep_a_tile_in_memory(capsys):
    @T.prim_func
    def main(X: T.Tensor((2, 30000), "float32"), Y: T.Tensor((2, 30000), "float32")):
        with T.Kernel(1, threads=1):
            first, second = T.alloc_ub((30000,), "float32"), T.alloc_ub((30000,), "float32")
            T.copy(X[0, :], first)
            T.copy(first, Y[0, :])
            T.copy(X[1, :], second)
            T.dump_tensor(first, "first", 2)
            T.copy(second, Y[1, :])

    x = np.arange(60000, dtype=np.float32).reshape(2, -1)
    np.testing.assert_array_equal(tilelang.compile(main, out_idx=-1)(x), x)
    assert dumped(capsys.readouterr().out) == [[0, 1]]


def test_a_print_that_costs_a_stage_says_so():
    @T.prim_func
    def main(X: T.Tensor((4, 64), "float32"), Y: T.Tensor((4, 64), "float32")):
        with T.Kernel(1, threads=1):
            x = T.alloc_ub((64,), "float32")
            for k in T.serial(4):
                if k > 0:
                    T.dump_tensor(x, "the row before")
                T.copy(X[k, :], x)
                T.copy(x, Y[k, :])

    with pytest.warns(ascendtile.KernelWarning, match="laid out otherwise"):
        tilelang.compile(main, build=False)


def test_a_print_in_a_parallel_body_leaves_the_rest_vectorised(capsys):
    @T.prim_func
    def main(X: T.Tensor((8, 64), "float32"), Y: T.Tensor((8, 64), "float32")):
        with T.Kernel(1, threads=2):
            x = T.alloc_ub((8, 64), "float32")
            T.copy(X, x)
            for i, j in T.Parallel(8, 64):
                x[i, j] = x[i, j] + 1
                if j == 5:
                    T.printf("%d:%f ", i, x[i, j])
                x[i, j] = x[i, j] * 2
            T.copy(x, Y)

    kernel, x = tilelang.compile(main, out_idx=-1), np.arange(512, dtype=np.float32).reshape(8, 64)
    assert "SetValue" not in kernel.get_kernel_source() and layout(kernel)[1]["x"] == (4, 64)
    np.testing.assert_array_equal(kernel(x), (x + 1) * 2)
    assert capsys.readouterr().out.split() == [f"{i}:{x[i, 5] + 1:f}" for i in range(8)]


def test_a_label_is_a_string_or_an_integer():
    with refused("argument", "must be a string or an integer"):

        @T.prim_func
        def main(X: T.Tensor((4,), "float32")):
            with T.Kernel(1, threads=1):
                T.dump_tensor(X, 1.5)  # here
