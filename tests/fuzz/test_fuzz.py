"""A quick slice of the fuzzers, and each kernel that once showed a fault."""

from pathlib import Path

import pytest

from fuzz.generator import generate
from fuzz.model import meaning_of
from fuzz.mutation import mutant
from fuzz.shrinking import shrink
from fuzz.verdicts import judge

REGRESSIONS = sorted(Path(__file__).with_name("regressions").glob("*.py"))


def faults(verdicts):
    return {seed: verdict for seed, verdict in enumerate(verdicts) if verdict.is_fault}


def test_random_kernels_keep_their_meaning():
    verdicts = judge([generate(seed) for seed in range(24)])
    assert not faults(verdicts)
    assert sum(verdict.kind == "right" for verdict in verdicts) >= 0.8 * len(verdicts)


def test_damaged_kernels_compile_or_are_refused_at_a_line():
    assert not faults(judge([(mutant(seed), None) for seed in range(100)]))


def test_kernels_that_once_failed_are_right():
    sources = [path.read_text() for path in REGRESSIONS]
    verdicts = judge([(source, meaning_of(source)) for source in sources])
    assert not {path.name: v for path, v in zip(REGRESSIONS, verdicts, strict=True) if v.kind != "right"}


@pytest.fixture
def copying():
    return """
import ascendtile.language as T
@T.prim_func
def kernel(A: T.Tensor((2, 8), "float32"), O: T.Tensor((2, 8), "float32")):
    with T.Kernel(1) as (cid, vid):
        x = T.alloc_ub((8,), "float32")
        T.copy(A[vid, 0], x)
        for k in range(2):
            T.tile.add(x, x, k + 1)
        T.copy(x, O[vid, 0])
"""


def test_the_model_computes_what_the_text_says(copying):
    meaning = meaning_of(copying)
    assert (meaning.results["O"] == meaning.arguments["A"] + 3).all()


def test_the_judge_sees_a_wrong_result_and_a_race(copying):
    cases = [copying.replace("k + 1", "k"), copying.replace("O[vid, 0]", "O[0, 0]")]
    verdicts = judge([(source, meaning_of(copying)) for source in cases], ("plain",))
    assert [verdict.kind for verdict in verdicts] == ["wrong result", "race"]


def test_shrinking_leaves_only_what_the_fault_needs(copying):
    small = shrink(copying, lambda source: "T.tile.add" in source)
    assert small.splitlines()[-2:] == ["    with T.Kernel(1) as (cid, vid):", "        T.tile.add(x, x, 0)"]


def test_a_guarded_load_does_not_limit_a_parallel_range():
    source = """
import ascendtile.language as T
@T.prim_func
def kernel(A: T.Tensor((8,), "float32"), O: T.Tensor((2, 64), "float32")):
    with T.Kernel(1) as (cid, vid):
        short, y = T.alloc_ub((8,), "float32"), T.alloc_ub((64,), "float32")
        T.copy(A, short)
        for i in T.Parallel(64):
            y[i] = T.if_then_else(i < 8, short[i], 1.0) * 2
        T.copy(y, O[vid, 0])
"""
    assert judge([(source, meaning_of(source))], ("plain",))[0].kind == "right"


def test_a_parallel_in_place_with_no_room_for_a_copy_is_refused():
    source = """
import ascendtile.language as T
@T.prim_func
def kernel(A: T.Tensor((30000,), "float32"), O: T.Tensor((30000,), "float32")):
    with T.Kernel(1, threads=1) as cid:
        x = T.alloc_ub((30000,), "float32")
        T.copy(A, x)
        for i in T.Parallel(30000):
            x[i] = x[29999 - i]
        T.copy(x, O)
"""
    assert "error[overflow]" in judge([(source, meaning_of(source))], ("plain",), run=False)[0].details
