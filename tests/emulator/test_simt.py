"""SIMT functions on the 950: their results, and what is found in them."""

import math
from pathlib import Path

import numpy as np
import pytest

import ascendtile
from ascendtile import Error

SOURCE = Path(__file__).with_name("simt_kernels.cpp")
CHIP = "Ascend950PR_9599"
X = np.random.default_rng(0).integers(1, 100, 2048).astype(np.float32)


@pytest.fixture(scope="module")
def run():
    kernel = ascendtile.compile_ascendc(SOURCE, "run", chip=CHIP)

    def launch(which, blocks=1, x=X):
        y, n = np.zeros(2048, np.float32), np.zeros(2048, np.int32)
        with ascendtile.checking() as findings:
            kernel(x, y, n, which, blocks=blocks)
        if findings:
            error = Error(findings[0].diagnostic.kind, "")
            error.diagnostic = findings[0].diagnostic
            raise error
        return y, n

    return launch


def line_of(mark):
    return next(at for at, it in enumerate(SOURCE.read_text().splitlines(), 1) if it.endswith(f"// {mark}"))


def test_threads_know_their_places(run):
    np.testing.assert_array_equal(run(0, blocks=3)[1][:72], np.tile(np.arange(24), 3) + 3300)


def test_a_barrier_orders_threads(run):
    np.testing.assert_array_equal(run(1)[0], X[::-1])


def test_lanes_part_and_meet_again(run):
    y, n = run(3)
    np.testing.assert_array_equal(y[:64], X[:64].reshape(2, 32).sum(1).repeat(32))
    lane = np.arange(64) % 32
    looped = np.cumsum([0, 24, 16, 8])[lane % 4]
    np.testing.assert_array_equal(n[:64], 96 + 100 * (lane % 3) + 1000 * looped + 32 + lane - (lane % 8 > 0))


def test_atomics_of_all_cores_add_up(run):
    y, n = run(4, blocks=4)
    assert (y[0], *n[:6]) == (X[:100].max(), *[80] * 5, 0)


def test_a_lock_orders_threads_and_cores(run):
    assert run(5, blocks=4)[0][0] == 280


def test_a_thread_that_waits_lets_the_others_run(run):
    assert run(6)[0][0] == 7


def test_maths(run):
    y = run(7, x=np.float32([0.5]))[0]
    wanted = [
        math.exp(0.5),
        0.4769362762,
        0,
        9.759465154,
        2**0.5,
        0,
        3.25,
        1 + 2**-7,
        3,
        142,
        34,
        0,
        1,
        2,
        3,
        0.5,
    ]
    np.testing.assert_allclose(y[:16], wanted, rtol=2e-7)


def test_stores_of_one_value_do_not_race(run):
    assert run(8)[1][0] == 1


def test_one_function_follows_another(run):
    np.testing.assert_array_equal(run(20)[0][:64], np.repeat([3, 1], 32))


def test_the_c_api_around_a_function(run):
    np.testing.assert_array_equal(
        run(21)[0][:192].reshape(8, 24)[:, :8], 2 * X[:128].reshape(8, 16)[:, :8] + 1
    )


def test_flags_order_a_function_with_copies(run):
    np.testing.assert_array_equal(run(9)[0][:64], 2 * X[:64])


@pytest.mark.parametrize(
    ("which", "blocks", "kind", "marks"),
    [
        (2, 1, "race", ["takes", "shares"]),
        (10, 1, "race", ["doubles", "loads"]),
        (11, 1, "race", ["own value"]),
        (12, 2, "race", ["per thread"]),
        (13, 1, "race", ["counts", "peeks"]),
        (14, 1, "uninitialised", ["unwritten"]),
        (15, 1, "out-of-bounds", ["outside"]),
        (16, 1, "deadlock", ["hangs"]),
        (17, 1, "illegal", ["per thread"]),
        (18, 1, "out-of-bounds", ["doubles"]),
        (19, 1, "illegal", ["too many"]),
    ],
)
def test_faults_are_reported_at_their_lines(run, which, blocks, kind, marks):
    with pytest.raises(Error) as raised:
        run(which, blocks)
    assert raised.value.kind == kind, raised.value
    report = raised.value.diagnostic
    lines = {report.span.line, *(note.span.line for note in report.notes if note.span)}
    assert lines >= set(map(line_of, marks)), raised.value


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("__global__ __vector__ void run(__gm__ int* n) { n[threadIdx.x] = 0; }", "pure SIMT"),
        ("__global__ __vector__ void run(__gm__ half* x) { x[0] = x[1] + x[2]; }", "arithmetic"),
        ("__global__ __vector__ void run(__gm__ half* x) { asc_mmad(x); }", "forms of the API"),
    ],
)
def test_what_a_kernel_itself_cannot_do(tmp_path, code, words):
    (source := tmp_path / "kernel.cpp").write_text(f'#include "kernel_operator.h"\n{code}')
    with pytest.raises(Error, match=words):
        ascendtile.compile_ascendc(source, "run", chip=CHIP)
