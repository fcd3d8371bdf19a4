"""What users get: `kernel.profile()`, its report and its advice."""

import json
import subprocess
import sys

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from npu_standin import NpuStandin
from pytest import approx
from timing_kernels import softplus, tile_for_each_block
from timing_rig import (
    CLEAN,
    FIX,
    KIB,
    MIB,
    MTE1,
    MTE2,
    MTE3,
    PLAYER,
    M,
    V,
    add,
    arguments,
    barrier,
    load,
    load_round_l2,
    only,
    play,
    repeat,
    store,
    sync,
)

import ascendtile
import ascendtile.kernels
from ascendtile.hardware import Core, Memory, Pipe
from ascendtile.kernels.attention import flash_attention_kernel

X = np.random.default_rng(0).standard_normal((256, 4096), np.float32)


def kinds(profile):
    return [advice.kind for advice in profile.advice]


def test_a_tilelang_kernel_is_told_to_pipeline_and_gains_by_it():
    plain, staged = (softplus(*X.shape, stages).profile(X, trace=True) for stages in (1, 2))
    advice = next(it for it in plain.advice if it.kind == "overlap")
    assert advice.span.text.endswith("# the load")
    assert f"for the load at line {advice.span.line}; give this loop two stages" in advice.text
    assert "with T.Pipelined, and drop the barrier" in advice.text
    assert staged.time_us < 0.8 * plain.time_us
    assert {(it.name, it.memory) for it in plain.buffers} >= {("x", Memory.UB), ("y", Memory.UB)}


@pytest.mark.parametrize("blocks", [24, 96])
def test_a_kernel_without_a_loop_is_not_told_to_change_what_the_compiler_added(blocks):
    profile = tile_for_each_block(blocks, 32768).profile(np.zeros((blocks, 2, 32768), np.float32), warm=True)
    texts = [it.text for it in profile.advice if it.kind == "overlap"]
    assert texts and all("a block does this once" in text for text in texts)
    assert not any(word in text for text in texts for word in ("T.Pipelined", "loop", "barrier"))


@pytest.mark.parametrize(
    ("iterations", "remedy"), [(1, "cut the tile into pieces"), (8, "give this loop two stages")]
)
def test_ascend_c_is_told_of_a_loop_only_if_it_has_one(iterations, remedy):
    rows = repeat(iterations, load(0, 0, 64 * KIB) + sync(MTE2, V) + add(255) + sync(V, MTE2))
    assert remedy in next(it.text for it in play(rows, blocks=2).advice if it.kind == "overlap")


def test_a_kernel_that_has_stages_is_not_told_to_add_them():
    staged = softplus(*X.shape, 2).profile(X)
    turns = [load(at, 0, 32 * KIB) + sync(MTE2, V) + add(128) + sync(V, MTE2) for at in (0, 32 * KIB)]
    by_hand = [
        it.text for it in play(repeat(20, turns[0] + turns[1]), blocks=2).advice if it.kind == "overlap"
    ]
    assert by_hand and all("alternates between buffers already" in text for text in by_hand)
    assert not any("two stages" in it.text or "T.Pipelined" in it.text for it in staged.advice)


def test_the_report_is_labelled_and_has_the_columns_of_msprof():
    profile = softplus(*X.shape, 1).profile(X, chip="Ascend910B3")
    text = str(profile)
    assert f"predicted {profile.time_us:,.2f} us on Ascend910B3" in text
    assert "assumed for this chip: l2_bytes" in text and "not measured" in text
    assert "aiv_mte2_ratio" in text and "T.copy(X[row, :], x)" in text
    metrics = json.loads(json.dumps(profile.to_json()))["metrics"]
    assert metrics["Task Duration(us)"] == profile.time_us
    assert metrics["aiv_vec_ratio"] == approx(metrics["aiv_vec_time(us)"] / metrics["aiv_time(us)"])
    assert profile.roofline.limits_us["HBM"] == approx(X.nbytes / 1.8e6)


def test_profiling_a_block_of_code_keeps_its_results():
    kernel = softplus(*X.shape, 2)
    with ascendtile.profiling() as profiles:
        y = kernel(X)
    np.testing.assert_allclose(y, np.log1p(np.exp(X)), atol=1e-5)
    assert [it.time_us for it in profiles] == [kernel.profile(X).time_us]


@pytest.mark.parametrize(
    ("scalar", "skips"),
    [
        ([], True),
        ([("set", 0x8000, 1), ("get", 0x8000)], True),
        ([("get", 0)], False),
        ([("get_gm", 4096)], False),
        ([("set_gm", 8192, 7)], False),
    ],
)
def test_arithmetic_is_done_only_for_scalar_code_and_never_shows(scalar, skips):
    memory = np.arange(4096, dtype=np.int32)
    profile = play(load(0, 0, 256) + barrier() + store(0, 4096, 256) + barrier() + scalar, memory=memory)
    assert profile.skipped_arithmetic == skips
    np.testing.assert_array_equal(memory, np.arange(4096))


@pytest.mark.parametrize(
    ("kind", "rows", "blocks"),
    [
        ("bank-conflict", repeat(200, add(64, (0x10000, 0, 0x4000))), 48),
        ("short-vectors", repeat(2000, add(1)), 48),
        ("scalar", repeat(2000, [("set", 0, 1)]), 48),
        ("short-copies", repeat(2000, load(0, 0, 128), 128), 48),
        ("alignment", repeat(32, load(0, 4, 512, 64, 512), 64 * KIB), 48),
        ("narrow-rows", repeat(32, load(0, 0, 32, 1024, 32)), 48),
        ("l2-reuse", repeat(64, load_round_l2(0, 0, 64 * KIB)), 48),
        ("bandwidth", repeat(32, load(0, 0, 64 * KIB), 64 * KIB), 48),
        ("idle-cores", repeat(2000, add(64)), 4),
        ("imbalance", repeat(200, add(64)), 50),
        ("many-blocks", add(64), 2000),
        ("launch", add(64), 48),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_way_to_lose_time_draws_its_advice(kind, rows, blocks):
    assert kind in kinds(play(rows, blocks=blocks, stride=2 * MIB * (blocks <= 48)))


def test_a_load_that_is_stuck_behind_a_full_queue_is_named():
    moves = [*repeat(100, [("move_b", 2)]), *sync(MTE1, M), ("mmad", 128)]
    rows = repeat(50, [("load_l1", 0, 256, 256), *sync(MTE2, MTE1), *moves])
    advice = play(rows, "cube", blocks=24).advice
    assert any("issued late, behind a full MTE1 queue" in it.text for it in advice)


def test_cores_that_take_turns_are_told_so():
    cube = [("mmad", 128), *sync(M, FIX), ("set_cross", 0), ("wait_cross", 1)]
    vector = [("wait_cross", 0), *add(255), *sync(V, MTE3), ("set_cross", 1)]
    rows = repeat(50, only(-1, cube) + only(0, vector) + only(1, vector))
    advice = next(it for it in play(rows, "mixed").advice if it.kind == "take-turns")
    assert "the vector waits" in advice.text and "for the cube core, most for the Mmad" in advice.text


def test_a_short_kernel_is_not_told_to_start_more_cores():
    assert "idle-cores" not in kinds(play(repeat(100, add(64)), blocks=4))


def test_the_roofline_does_not_grow_with_the_kernels_waste():
    def copying(times):
        return play(repeat(8, repeat(times, load(0, 0, 64 * KIB) + barrier()) + add(64), 64 * KIB))

    once, often = copying(1), copying(20)
    assert often.roofline == once.roofline and once.roofline.limits_us["HBM"] == approx(512 * KIB / 1.8e6)
    advice = next(it for it in often.advice if it.kind == "avoidable-traffic")
    assert "moves 10 MiB where its arguments need 512 KiB, and memory is moved 20.0 times" in advice.text
    assert "avoidable-traffic" not in kinds(once)


@pytest.mark.parametrize("run", [128, 256, 4096])
def test_the_roofline_counts_what_a_neighbours_miss_brought_into_l2(run):
    profile = play(repeat(64 * KIB // run, load(0, 0, run), run))
    assert profile.roofline.limits_us["HBM"] == approx(64 * KIB / 1.8e6)


def test_an_update_in_place_needs_its_load_and_its_store():
    rows = repeat(8, load(0, 0, 64 * KIB) + barrier() + store(0, 0, 64 * KIB) + barrier(), 64 * KIB)
    profile = play(rows)
    assert profile.roofline.limits_us["L2"] == approx(MIB / 5.2e6, rel=0.01)
    assert "avoidable-traffic" not in kinds(profile)


def test_an_output_that_is_read_back_is_no_workspace():
    @tilelang.jit(out_idx=-1, pass_configs={"ascendtile.optimise": False})
    def two_passes():
        @T.prim_func
        def main(X: T.Tensor((2, 1024), "float32"), Y: T.Tensor((2, 1024), "float32")):
            with T.Kernel(1) as (_, vid):
                x, y = T.alloc_ub(1024, "float32"), T.alloc_ub(1024, "float32")
                T.copy(X[vid, :], x)
                T.copy(x, Y[vid, :])
                T.copy(Y[vid, :], y)
                T.tile.exp(y, y)
                T.copy(y, Y[vid, :])

        return main

    profile = two_passes().profile(np.zeros((2, 1024), np.float32))
    assert {it.name: it.needed_bytes for it in profile.tensors} == {"X": (8192, 0), "Y": (0, 8192)}


def test_a_short_launch_on_all_cores_is_told_to_use_fewer():
    many, few = (play(load(0, 0, 32), blocks=blocks) for blocks in (48, 1))
    assert ["fewer blocks" in it.advice[0].text for it in (many, few)] == [True, False]


def test_the_roofline_of_attention_counts_its_arguments_and_not_its_workspaces():
    q, k, v = np.zeros((3, 4, 1024, 128), np.float16)
    profile = flash_attention_kernel(4, 1024, 1024, 128, 128, 1024, 0.1).profile(q, k, v)
    assert any(it.is_workspace for it in profile.tensors)
    limits = profile.roofline.limits_us
    assert limits["HBM"] == approx(3 * q.nbytes / 1.8e6) and limits["L2"] == approx(4 * q.nbytes / 5.2e6)
    assert limits["cube"] == approx(2 * 4 * 1024 * 1024 * 128 / 16**3 / 24 / 1850)


def test_the_roofline_counts_only_lanes_that_compute():
    limit = play(add(64)).roofline.limits_us["vector"]
    assert limit == approx(64 / 48 / 1850)
    assert play([("add_part", *CLEAN, 16)]).roofline.limits_us["vector"] == approx(limit / 64 / 4)


def test_a_kernel_at_its_limit_draws_no_advice():
    profile = play(repeat(500, add(255)), blocks=48)
    assert profile.cores[Core.VECTOR].ratio(Pipe.V) > 0.99 and not profile.advice


def test_an_empty_kernel_takes_only_its_launch():
    profile = play([])
    assert profile.time_us == profile.launch_us and "predicted" in str(profile)


def test_misuse_is_explained(tmp_path):
    with pytest.raises(ascendtile.Error, match="unknown chip 'H100'"):
        play([], chip="H100")
    with pytest.raises(ascendtile.Error, match="trace=True"):
        play([]).save_trace(tmp_path / "trace.json")
    with pytest.raises(ascendtile.Error, match="cannot write"):
        play([], trace=True).save_html(tmp_path / "missing" / "page.html")
    assert not list(tmp_path.iterdir())


def test_memory_does_not_grow_with_the_number_of_instructions():
    script = f"""
import resource, sys
sys.path.insert(0, {str(PLAYER.parents[2])!r})
from timing_rig import *
for iterations in (100, 100_000):
    play(repeat(iterations, load(0, 0, 512) + sync(MTE2, V) + add(2) + sync(V, MTE2)), blocks=2)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
    few, many = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert many - few < 1024


def test_kernels_built_for_an_npu_are_profiled_on_the_emulator(tmp_path, monkeypatch):
    expected = play(add(64)).time_us, softplus(*X.shape, 2).profile(X).time_us
    NpuStandin(tmp_path, monkeypatch)
    by_hand = ascendtile.compile_ascendc(PLAYER, "vector").profile(*arguments(add(64)))
    assert (by_hand.time_us, softplus(*X.shape, 2).profile(X).time_us) == expected
