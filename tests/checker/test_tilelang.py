"""Reports on TileLang kernels speak of the Python source."""

import numpy as np
import pytest
import tilelang
import tilelang.language as T

import ascendtile

ROWS = T.Tensor((2, 64), "float32")
X = np.ones((2, 64), np.float32)


def findings_of(function, **options):
    with ascendtile.checking() as findings:
        tilelang.compile(function, out_idx=[1], **options)(X)
    return findings


@T.prim_func
def half_synced(X: ROWS, Y: ROWS):
    with T.Kernel(1, is_npu=True) as (_, vid):
        source = T.alloc_ub((64,), "float32")
        result = T.alloc_ub((64,), "float32")
        T.copy(X[vid, :], source)
        T.tile.abs(result, source)
        T.set_flag("v", "mte3", 0)
        T.wait_flag("v", "mte3", 0)
        T.copy(result, Y[vid, :])


@pytest.mark.parametrize("explicit", [False, True])
def test_a_race_names_python_lines_buffers_and_calls(explicit):
    (race,) = findings_of(half_synced, pass_configs={"tl.ascend_auto_sync": False} if explicit else {})
    assert [span.text for span in race.spans] == ["T.tile.abs(result, source)", "T.copy(X[vid, :], source)"]
    assert race.bytes.tensor == "source"
    assert 'put T.set_flag("mte2", "v", 0) and T.wait_flag("mte2", "v", 0) before this line' in str(race)
    assert ("turned automatic sync off" in str(race)) != explicit


def test_the_advice_ends_the_race():
    assert not findings_of(half_synced, pass_configs={"tl.ascend_auto_sync": True})


def test_a_comment_allows_one_line():
    @T.prim_func
    def main(X: ROWS, Y: ROWS):
        with T.Kernel(1, is_npu=True) as (_, vid):
            tile = T.alloc_ub((64,), "float32")
            T.copy(X[vid, :], tile)
            T.set_flag("mte2", "v", 8)  # ascendtile: allow[flag]
            T.set_flag("mte2", "mte3", 9)  # ascendtile: allow[race]
            T.wait_flag("mte2", "v", 8)
            T.wait_flag("mte2", "mte3", 9)
            T.copy(tile, Y[vid, :])

    (finding,) = findings_of(main)
    assert "MTE2_MTE3 9" in finding.diagnostic.cause


def test_an_allocated_output_starts_undefined():
    @T.prim_func
    def main(X: ROWS, Y: ROWS):
        with T.Kernel(1, is_npu=True) as (_, vid):
            tile = T.alloc_ub((64,), "float32")
            T.copy(Y[vid, :], tile)
            T.tile.abs(tile, tile)
            T.copy(tile, Y[vid, :])

    (finding,) = findings_of(main)
    assert (finding.kind, finding.bytes.tensor) == ("uninitialised", "Y")
    assert [span.text for span in finding.spans] == ["T.copy(tile, Y[vid, :])", "T.copy(Y[vid, :], tile)"]


def test_planned_memory_is_shared_across_a_barrier_where_it_can_be():
    """Three of the four tiles fit. Sharing with `second` would race, since only flags follow its last use."""
    size = 15 * 1024
    tensor = T.Tensor((2, size), "float32")

    @T.prim_func
    def main(X: tensor, Y: tensor):
        with T.Kernel(1, is_npu=True) as (_, vid):
            second = T.alloc_ub((size,), "float32")
            first = T.alloc_ub((size,), "float32")
            total = T.alloc_ub((size,), "float32")
            third = T.alloc_ub((size,), "float32")
            T.copy(X[vid, :], first)
            T.copy(X[vid, :], second)
            T.barrier_all()
            T.tile.abs(total, first)
            T.barrier_all()
            T.tile.add(total, total, second)
            T.copy(X[vid, :], third)
            T.barrier_all()
            T.tile.add(total, total, third)
            T.barrier_all()
            T.copy(total, Y[vid, :])

    kernel = tilelang.compile(main, out_idx=[1], pass_configs={"tl.ascend_memory_planning": True})
    with ascendtile.checking() as findings:
        assert np.all(kernel(np.ones((2, size), np.float32)) == 3)
    assert not findings, findings[0]
