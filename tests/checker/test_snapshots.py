"""`capturing` and `watching`."""

import inspect
from functools import cache

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from kernel_rig import remarks, whole_numbers

import ascendtile


@T.prim_func
def running(X: T.Tensor((50, 3, 8, 24), "float32"), Y: T.Tensor((50, 8, 24), "float32")):
    with T.Kernel(50, threads=2) as cid:
        x, total = T.alloc_ub((8, 24), "float32"), T.alloc_ub((8, 24), "float32")
        T.tile.fill(total, 0.0)
        for k in T.serial(3):
            T.copy(X[cid, k, :, :], x)
            for i, j in T.Parallel(8, 24):
                x[i, j] = x[i, j] + 1
                x[i, j] = x[i, j] * 2
            for r in T.serial(8):
                T.tile.add(total[r, :], total[r, :], x[r, :])
        T.copy(total, Y[cid, :, :])


@T.prim_func
def product(
    A: T.Tensor((40, 96), "float16"), B: T.Tensor((96, 48), "float16"), C: T.Tensor((40, 48), "float32")
):
    with T.Kernel(1, threads=1):
        a, b = T.alloc_L1((40, 32), "float16"), T.alloc_L1((32, 48), "float16")
        c = T.alloc_L0C((40, 48), "float32")
        for k in T.serial(3):
            T.copy(A[0, k * 32], a)
            T.copy(B[k * 32, 0], b)
            T.gemm_v0(a, b, c, init=k == 0)
        T.copy(c, C)


X = whole_numbers(50, 3, 8, 24)
STEPS = (X + 1) * 2


@cache
def compiled(func):
    return tilelang.compile(func, out_idx=-1)


def line_of(text):
    lines = inspect.getsource(inspect.getmodule(line_of)).splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.strip().startswith(text))


def test_a_tile_is_the_users_whatever_the_layout():
    kernel = compiled(running)
    assert all(text in str(remarks(kernel)) for text in ("x has 2 stages", "share the grid", "done together"))
    with ascendtile.capturing("x") as tiles:
        y = kernel(X)
    np.testing.assert_array_equal(y, STEPS.sum(1))
    lines = [line_of(text) for text in ("T.copy(X[cid", "x[i, j] = x[i, j] +", "x[i, j] = x[i, j] *")]
    places = [(line, block, (k,)) for line in lines for block in range(50) for k in range(3)]
    assert [(tile.span.line, tile.block, tile.iteration) for tile in tiles] == places
    values = np.stack([tile.value for tile in tiles]).reshape(3, *X.shape)
    np.testing.assert_array_equal(values, [X, X + 1, STEPS])
    assert str(tiles[4]).splitlines()[0].endswith(f":{lines[0]}: x on block 1, iteration 1:")


def test_choosing_by_line_block_and_iteration():
    after_rows = ascendtile.capturing("total", line=line_of("for r in"), block=41, iteration=1)
    in_rows = ascendtile.capturing(line=line_of("T.tile.add"), block=41, iteration=(None, 5))
    with after_rows as sums, in_rows as rows:
        compiled(running)(X)
    [tile] = sums
    np.testing.assert_array_equal(tile.value, STEPS[41, :2].sum(0))
    assert [tile.iteration for tile in rows] == [(0, 5), (1, 5), (2, 5)]
    # Row 5 is the second core's, and the first core has no part in this iteration.
    assert rows[0].value.mask[:4].all() and not rows[0].value[6:].any()
    np.testing.assert_array_equal(rows[0].value[4:6], STEPS[41, 0, 4:6])


def test_cube_tiles_come_in_rows():
    a, b = whole_numbers(40, 96, dtype=np.float16), whole_numbers(96, 48, dtype=np.float16, seed=1)
    with ascendtile.capturing("a") as lefts, ascendtile.capturing("c", iteration=1) as sums:
        compiled(product)(a, b)
    assert lefts[0].value.dtype == np.float16 and lefts[0].core.name == "CUBE"
    np.testing.assert_array_equal(np.hstack([tile.value for tile in lefts]), a)
    np.testing.assert_array_equal(sums[0].value, a[:, :64].astype(np.float32) @ b[:64].astype(np.float32))


def test_the_store_to_an_element():
    with ascendtile.watching("Y", (47, 6, -1)) as stores:
        y = compiled(running)(X)
    [store] = stores
    assert (store.span.line, store.block, store.sub_block) == (line_of("T.copy(total"), 47, 1)
    assert store.value == y[47, 6, -1]


@pytest.mark.parametrize(
    ("ask", "kind", "says"),
    [
        (lambda: ascendtile.capturing("totl"), "argument", "did you mean `total`"),
        (lambda: ascendtile.capturing("x", line=1), "argument", "is on line 1"),
        (lambda: ascendtile.capturing(line=1), "argument", "nothing on line 1"),
        (lambda: ascendtile.capturing(), "argument", "needs a tile's name"),
        (lambda: ascendtile.capturing("x", block=-1), "argument", "block must be"),
        (lambda: ascendtile.capturing("x", limit=5000), "overflow", "limit is 5,000"),
        (lambda: ascendtile.watching("Z", 0), "argument", "the tensors are X, Y"),
        (lambda: ascendtile.watching("Y", (50, 0, 0)), "argument", "has no element"),
    ],
)
def test_refusals(ask, kind, says):
    with pytest.raises(ascendtile.Error, match=says) as raised, ask():
        compiled(running)(X)
    assert raised.value.kind == kind


SOURCE = """#include "kernel_operator.h"
using namespace AscendC; constexpr TPosition kUb = TPosition::VECCALC;
extern "C" __global__ __aicore__ void grow(__gm__ float* x, __gm__ float* y) {
  GlobalTensor<float> from, to;
  from.SetGlobalBuffer(x), to.SetGlobalBuffer(y);
  LocalTensor<float> tile(kUb, 0, 128), top(kUb, 512, 8), work(kUb, 1024, 64);
  DataCopy(tile, from[128 * GetBlockIdx()], 128);
  PipeBarrier<PIPE_ALL>();
  for (int k = 0; k < 3; ++k) { Adds(tile, tile, 1.f, 128); PipeBarrier<PIPE_V>(); }
  for (int k = 1; k < 3; ++k) { ReduceMax(top, tile, work, 64 * k); PipeBarrier<PIPE_ALL>(); }
  SetAtomicAdd<float>();
  DataCopy(to, tile, 128);
  SetAtomicNone();
}
"""


def test_ascend_c_by_line(tmp_path):
    (tmp_path / "grow.cpp").write_text(SOURCE)
    kernel = ascendtile.compile_ascendc(tmp_path / "grow.cpp", "grow")
    x, y = whole_numbers(2, 2, 64), np.zeros((2, 64), np.float32)
    with (
        ascendtile.capturing(line=9, file="grow.cpp", block=1, shape=(2, 64)) as tiles,
        ascendtile.capturing(line=10, block=0) as tops,
        ascendtile.watching("y", (1, 5)) as stores,
    ):
        kernel(x, y, blocks=2)
    assert [(tile.name, tile.iteration) for tile in tiles] == [("Adds", (k,)) for k in range(3)]
    np.testing.assert_array_equal([tile.value for tile in tiles], [x[1] + k for k in (1, 2, 3)])
    assert [tile.value[0] for tile in tops] == [x[0, 0].max() + 3, x[0].max() + 3]
    assert sorted((store.span.line, store.block) for store in stores) == [(12, 0), (12, 1)]
    assert stores[-1].value == x[:, 1, 5].sum() + 6
    with pytest.raises(ascendtile.Error, match="pass the `line`"), ascendtile.capturing("tile"):
        kernel(x, y, blocks=2)
