"""Each mechanism of the model, against what the chip's figures give by hand."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from timing_rig import (
    CLEAN,
    COSTS,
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
    cycles,
    cycles_each,
    load,
    load_round_l2,
    only,
    play,
    play_bare,
    player,
    repeat,
    store,
    sync,
)

import ascendtile
from ascendtile.hardware import CHIPS, DEFAULT_CHIP, Core, Pipe

CYCLES_PER_NS = DEFAULT_CHIP.megahertz / 1000
HBM_BYTES_PER_US = COSTS.hbm_bytes_per_ns * COSTS.hbm_efficiency * 1000
START = COSTS.vector_start_cycles


def add_cycles(repeats):
    return repeats * COSTS.vector_slowdown + START


@pytest.mark.parametrize(
    ("rows", "repeats", "conflicts", "start"),
    [
        (add(64), 64, 0, START),
        (add(64, (0x10000, 0, 0x4000)), 64, 64, START),
        (add(64, (0x4020, 0, 0x10100)), 64, 63, START),
        (add(64, (0x10100, 0, 0x10100)), 64, 0, START),
        (add(64, (0x20000, 0, 0)), 64, 0, START),
        ([("add_strided", 0x20000, 0, 16, 8)], 8, 56, START),
        ([("add_part", *CLEAN, 4095)], 64, 0, START + COSTS.partial_block_cycles),
        ([("exp", 0x20000, 0, 64)], 128, 0, COSTS.slow_start_cycles),
        ([("reduce", 0x20000, 0, 64)], 192, 0, COSTS.slow_start_cycles),
    ],
    ids=[
        "clean",
        "two reads",
        "read and write",
        "in place",
        "one source twice",
        "stride",
        "tail",
        "exp",
        "reduce",
    ],
)
def test_dependent_vector_instructions(rows, repeats, conflicts, start):
    assert cycles_each(rows) == approx(repeats * COSTS.vector_slowdown + conflicts + start)


def test_independent_vector_instructions_overlap_until_a_barrier():
    pair = add(32) + add(32, (0x24000, 0, 0x10100))
    apart = [*pair[:1], *barrier(V), *pair[1:]]
    assert cycles(play_bare(apart)) - cycles(play_bare(pair)) == approx(COSTS.vector_start_cycles)


@pytest.mark.parametrize(
    ("rows", "each"),
    [
        ([("mmad", 64)], 64 + COSTS.mmad_start_cycles),
        ([("mmad_float", 64)], 256 + COSTS.mmad_start_cycles),
        ([("move_a", 32)], 64 * COSTS.l0_slowdown),
        ([("move_b", 32)], 128 * COSTS.l0_slowdown),
        ([("move_b", 32), *barrier(MTE1)], 128 * COSTS.l0_slowdown + 28),
    ],
)
def test_cube_instructions(rows, each):
    assert cycles_each(rows, "cube") == approx(each)


def test_unit_flags_overlap_a_fixpipe_with_its_product():
    flagged = [("mmad", 128, 3), ("fixpipe", 0, 128, 3)]
    ordered = [("mmad", 128), *sync(M, FIX), ("fixpipe", 0, 128), *sync(FIX, M)]
    product, fixpipe = cycles_each(ordered[:1], "cube"), cycles_each([("fixpipe", 0, 128)], "cube")
    assert cycles_each(flagged, "cube") == approx(max(product, fixpipe))
    assert cycles_each(ordered, "cube") == approx(product + fixpipe + 2 * COSTS.flag_cycles)


def test_pipes_overlap_unless_a_flag_orders_them():
    copy, work = load(0x8000, 0, 16 * KIB), add(128)
    copying = cycles(play_bare(copy))
    requests = 32 * (COSTS.request_cycles + COSTS.miss_cycles) + COSTS.missed_run_cycles
    sending = requests + 16 * KIB / COSTS.ub_load_bytes_per_cycle
    assert copying == approx(COSTS.copy_issue_cycles + sending + COSTS.hbm_latency_ns * CYCLES_PER_NS)
    assert cycles(play_bare(copy + work)) == approx(copying)
    assert cycles(play_bare(copy + sync(MTE2, V) + work)) == approx(
        copying + COSTS.flag_cycles + add_cycles(128)
    )


def test_a_full_queue_holds_up_other_pipes():
    rows = repeat(64, add(128)) + load(0x8000, 0, 32)

    def load_starts(depth):
        events = play_bare(rows, costs={"queue_depth": depth}, trace=True).events
        return events["start"][events["pipe"] == MTE2][0]

    assert load_starts(256) == approx(64 * COSTS.issue_cycles + COSTS.copy_issue_cycles)
    assert load_starts(32) > 31 * (128 + COSTS.vector_start_cycles)


def test_a_wait_issued_long_before_its_set_does_not_hang_the_model():
    rows = [("wait_flag", MTE2, V, 0), *repeat(200, add(1)), *load(0x8000, 0, 32), ("set_flag", MTE2, V, 0)]
    assert cycles(play_bare(rows)) > 200 * COSTS.vector_start_cycles


def test_a_scalar_read_waits_for_the_vector_result():
    assert (
        cycles(play_bare([*add(200), ("get", CLEAN[0]), *load(0x8000, 0, 32)]))
        > cycles(play_bare(load(0, 0, 32))) + 200
    )


def test_scalar_reads_of_gm_pay_once_a_line():
    def time(stride):
        return cycles(play_bare(repeat(16, [("get_gm", 0)], stride)))

    assert time(4) < time(64) / 4 and time(64) < time(512)


def stream(rows_of, blocks=48, tiles=32, **options):
    return play_bare(
        repeat(tiles, rows_of(0, 0, 64 * KIB), 64 * KIB), blocks=blocks, stride=tiles * 64 * KIB, **options
    )


def test_cores_share_hbm():
    one, two, full = (stream(load, blocks) for blocks in (1, 2, 48))
    assert cycles(two) == approx(cycles(one), rel=0.01)
    assert full.time_us - full.launch_us == approx(96 * MIB / HBM_BYTES_PER_US, rel=0.02)
    assert full.roofline.bound == "HBM"
    assert stream(load, costs={"hbm_bytes_per_ns": 900}).time_us > 1.9 * full.time_us


@pytest.mark.parametrize(("l2_bytes", "hits"), [(16 * MIB, 0.75), (2 * MIB, 0)])
def test_l2_serves_what_fits(l2_bytes, hits):
    sweep = repeat(4, repeat(256, load(0, 0, 16 * KIB), 16 * KIB))
    assert play_bare(sweep, costs={"l2_bytes": l2_bytes}).l2_hit_ratio == approx(hits)


def test_reading_round_l2_keeps_results_in_it():
    def written_back(read):
        rows = repeat(64, read(0, 0, 32 * KIB) + store(0, 8 * MIB, 32 * KIB), 32 * KIB)
        profile = play_bare(rows, costs={"l2_bytes": 3 * MIB, "l2_share": 1})
        return sum(it.traffic.written_back_bytes for it in profile.instructions)

    assert (written_back(load), written_back(load_round_l2)) == (MIB // 2, 0)


def test_narrow_short_and_misaligned_copies_cost_more():
    def time(size, rows, gap, start=0, blocks=48):
        span = rows * (size + gap)
        loop = repeat(MIB // (size * rows), load(0, start, size, rows, gap), span)
        return play_bare(loop, blocks=blocks, stride=4 * MIB).time_us

    wide = time(512, 64, 512)
    assert time(512, 64, 512, start=4) > 1.7 * wide
    assert time(128, 1, 0) > 2 * wide
    assert time(32, 1024, 32) > 2 * wide


def test_cores_that_read_the_same_lines_round_l2_take_turns():
    rows = repeat(16, load_round_l2(0, 0, 128, 128, 896), 128 * KIB)
    together, apart = cycles(play_bare(rows, blocks=48)), cycles(play_bare(rows, blocks=48, stride=2 * MIB))
    assert apart < together == approx(48 * 16 * 128 * COSTS.shared_line_cycles, rel=0.02)


def test_the_prediction_does_not_depend_on_where_the_host_put_a_tensor():
    memory = np.zeros(MIB, np.uint8)
    assert (
        len({play_bare(load(0, 0, 512, 64, 512), memory=memory[skip:]).time_us for skip in (0, 4, 64)}) == 1
    )


def test_blocks_run_in_waves():
    one = cycles(play_bare(add(200)))
    assert cycles(play_bare(add(200), blocks=48)) == approx(one)
    assert cycles(play_bare(add(200), blocks=49)) == approx(
        2 * one + (COSTS.hand_over_ns + COSTS.block_start_ns) * CYCLES_PER_NS
    )


def test_the_next_block_takes_the_first_free_core():
    rows = only(0, repeat(100, add(200))) + add(200)
    assert cycles(play_bare(rows, blocks=96)) == approx(cycles(play_bare(rows)))


def test_cross_core_flags_order_the_cube_and_both_vector_cores():
    product = [*repeat(8, [("mmad", 128)]), *sync(M, FIX)]
    waits = [("wait_cross", 0)]
    rows = only(-1, [*product, ("set_cross", 0), ("wait_cross", 1), *product])
    rows += only(0, [*waits, ("set_cross", 1)])
    rows += only(1, [*waits, *repeat(10, add(200)), *sync(V, MTE3), ("set_cross", 1)])
    profile = play_bare(rows, "mixed")
    crossing = COSTS.cross_flag_ns * CYCLES_PER_NS
    assert cycles(profile) == approx(2 * 8 * 527 + 10 * add_cycles(200) + 2 * crossing, rel=0.01)
    assert profile.cores[Core.VECTOR].busy_us[Pipe.V] * 1850 == approx(10 * add_cycles(200) / 2)


def test_all_cores_wait_at_a_grid_barrier():
    work = repeat(50, add(200))
    rows = [*only(3, work), ("sync_all",), *only(5, work)]
    meeting = (COSTS.cross_flag_ns + 8 * COSTS.grid_flag_ns) * CYCLES_PER_NS
    assert cycles(play_bare(rows, blocks=8)) == approx(2 * cycles(play_bare(work)) + meeting, rel=0.01)


@pytest.mark.parametrize(("writer", "reader"), [(0, 1), (1, 0)])
def test_a_poll_ends_when_the_store_lands(writer, reader):
    work = [("repeat", 20, 1, 0), *add(255)]
    signal = [("set", 0x8000, 1), *work, *sync(V, MTE3), *store(0x8000, 0, 32)]
    rows = only(writer, signal) + only(reader, [("poll", 0), *work])
    assert 0 < cycles(play_bare(rows, blocks=2)) - 2 * cycles(play_bare(work)) < 1500


@pytest.mark.parametrize(
    ("rows", "kind"),
    [
        ([("wait_flag", MTE2, V, 0), *repeat(100, add(1))], "deadlock"),
        ([("wait_flag", MTE2, S, 0)], "deadlock"),
        ([("wait_cross", 0)], "deadlock"),
        ([("poll", 0)], "deadlock"),
        ([("sync_all",)], "deadlock"),
        (only(50, load(0, 256 * MIB - 32, 64)), "out-of-bounds"),
    ],
)
def test_faults_are_raised_as_without_a_profile(rows, kind):
    with pytest.raises(ascendtile.Error) as plain:
        player("vector")(*arguments(rows), blocks=60)
    with pytest.raises(ascendtile.Error) as timed:
        play(rows, blocks=60)
    assert (timed.value.kind, timed.value.span) == (kind, plain.value.span)


def test_the_system_clock_follows_the_model(capsys):
    play([("clock",), *repeat(100, add(64)), *barrier(), ("clock",)])
    before, after = map(int, capsys.readouterr().out.split())
    assert after - before == approx(100 * add_cycles(64) / 1850 * 50, abs=4)


@pytest.mark.parametrize("chip", [chip for chip in CHIPS if chip.has_times], ids=lambda chip: chip.name)
def test_each_chip_has_its_own_clock_and_cores(chip):
    bare = replace(chip, costs=replace(chip.costs, **FREE_START))
    profile = play(repeat(100, [("mmad", 128)]), "cube", blocks=chip.cube_cores, chip=bare)
    assert profile.roofline.time_us == approx(100 * 512 / chip.megahertz)
    assert profile.time_us - profile.launch_us == approx(100 * 527 / chip.megahertz, rel=0.001)
