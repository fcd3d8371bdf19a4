"""What must hold of every program."""

import random

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from timing_rig import (
    ALL,
    FIX,
    FREE_START,
    KIB,
    MIB,
    MTE1,
    MTE2,
    MTE3,
    M,
    S,
    V,
    add,
    arguments,
    barrier,
    chip_with,
    load,
    load_round_l2,
    play,
    player,
    repeat,
    store,
)

import ascendtile
import ascendtile.kernels
from ascendtile.hardware import CHIPS

PIPES = {"vector": (S, V, MTE2, MTE3), "cube": (M, MTE1, MTE2, FIX)}
SEEDS = st.integers(0, 1 << 32)
CORES = st.sampled_from(list(PIPES))
repeatable = settings(max_examples=150, deadline=None, derandomize=True, database=None)


def vector_work(draw):
    def ub():
        return draw.randrange(10) * 0x4100

    def copy():
        size = draw.choice([4, 32, 100, 512, 2048])
        return (
            ub(),
            draw.randrange(64) * draw.choice([4, 512, 4096]),
            size,
            draw.randint(1, 8),
            draw.choice([0, 4, 512]),
        )

    return draw.choice(
        [
            load(*copy()),
            load_round_l2(*copy()),
            store(*copy()),
            add(draw.randint(1, 64), (ub(), ub(), ub())),
            [("exp", ub(), ub(), draw.randint(1, 64))],
            [("get", ub())],
            [("set", ub(), 1)],
            [("get_gm", 4 * draw.randrange(4096))],
        ]
    )


def cube_work(draw):
    side, gm = 16 * draw.randint(1, 8), 512 * draw.randrange(256)
    return draw.choice(
        [
            [("load_l1", gm, side, side)],
            [("move_a", side // 4)],
            [("move_b", side // 4)],
            [("mmad", side)],
            [("fixpipe", gm, side)],
            [("mmad", 64, 3), ("fixpipe", gm, 64, 3)],
        ]
    )


def program(draw, cores, length=40):
    """Work, barriers, and flags whose waits come some way after their sets."""
    rows, waits = [], []
    for _ in range(draw.randint(1, length)):
        roll = draw.random()
        if roll < 0.15:
            flag = (*draw.sample(PIPES[cores], 2), draw.randrange(4))
            rows.append(("set_flag", *flag))
            waits.append(("wait_flag", *flag))
        elif roll < 0.3 and waits:
            rows.append(waits.pop(0))
        elif roll < 0.35:
            rows += any_barrier(draw, cores)
        else:
            rows += (vector_work if cores == "vector" else cube_work)(draw)
    return rows + waits


def any_barrier(draw, cores):
    return barrier(draw.choice([ALL, *(pipe for pipe in PIPES[cores] if pipe != S)]))


@repeatable
@given(SEEDS, CORES, st.sampled_from([2, 32]))
def test_a_barrier_never_makes_a_core_faster(seed, cores, depth):
    """But for the fetching of code, which a new line may move to where it is hidden."""
    draw, chip = random.Random(seed), chip_with(queue_depth=depth, l2_bytes=64 * KIB, **FREE_START)
    rows = program(draw, cores)
    before = play(rows, cores, chip=chip).time_us
    for _ in range(4):
        at = draw.randint(0, len(rows))
        rows[at:at] = any_barrier(draw, cores)
        after = play(rows, cores, chip=chip).time_us
        assert after >= before - 1e-9
        before = after


@repeatable
@given(
    SEEDS,
    CORES,
    st.sampled_from([chip for chip in CHIPS if chip.has_times]),
    st.sampled_from([1, 20, 48, 70]),
)
def test_no_launch_beats_the_roofline_and_its_figures_add_up(seed, cores, chip, blocks):
    draw = random.Random(seed)
    rows = repeat(
        draw.choice([1, 30]), program(draw, cores, draw.choice([2, 12])), draw.choice([0, 32 * KIB])
    )
    profile = play(rows, cores, blocks, draw.choice([0, 2 * MIB]), chip=chip)
    assert profile.time_us - profile.lead_us >= profile.roofline.time_us
    assert sum(line.time_us for line in profile.critical_path) == approx(profile.time_us)
    for times in profile.cores.values():
        assert max(times.busy_us.values()) <= times.active_us + 1e-6 <= profile.time_us


def test_skipping_the_arithmetic_changes_no_prediction(monkeypatch):
    monkeypatch.setenv("ASCENDTILE_CHECK", "off")
    for seed in range(30):
        cores = ("vector", "cube")[seed % 2]
        rows = program(random.Random(seed), cores)
        with ascendtile.profiling() as computed:
            player(cores)(*arguments(rows, MIB), blocks=5)
        assert computed[0].metrics == play(rows, cores, 5, MIB).metrics


def test_seeded_programs_keep_their_times():
    """Any change to the model shows here. If it is meant, fit again, and update these and the manual."""
    recorded = [21.7, 10.79, 7.278, 32.06, 27.82, 80.33, 102.8, 129.3]
    times = []
    for seed in range(8):
        cores = ("vector", "cube")[seed % 2]
        rows = repeat(20, program(random.Random(seed), cores), 32 * KIB)
        times.append(play(rows, cores, (1, 24, 48, 100)[seed // 2], MIB).time_us)
    assert times == approx(recorded, rel=0.002)


def test_ready_kernels_keep_their_times():
    """The compiler shows here too, so the bound is looser."""
    square, rows, heads = (np.zeros(it, np.float16) for it in [(2048, 2048), (4096, 2048), (1, 8, 1024, 128)])
    with ascendtile.profiling(fast=True) as profiles:
        ascendtile.kernels.matmul(square, square)
        ascendtile.kernels.softmax(rows)
        ascendtile.kernels.flash_attention(heads, heads, heads)
    assert [it.time_us for it in profiles] == approx([68.6, 28.9, 46.7], rel=0.05)
